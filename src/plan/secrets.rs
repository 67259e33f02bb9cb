//! The secrets in the environment and the options, which are kept out of every log.

use super::PlanBuilder;
use super::rows::Folders;
use crate::error::Code;
use crate::flag::{JUDGE_PROVIDER_SETTINGS, REFLECTION_PROVIDER_SETTINGS, TASK_PROVIDER_SETTINGS};
use crate::options::{ModeOptions, Options};
use crate::secrets::{REDACTED, Secrets};

/// Hiding the name of a model, a column or a file would leave a journal that cannot be resumed.
const NEVER_SECRET: &str = "taskModel judgeModel reflectionModel baselineModel inputField expectedField groupBy \
    otherTaskModels match outputField humanField reasonFields metric \
    promptFiles baselineFiles config task cacheKey project instructionSet modelConfig dataset trainset valset testset cacheDir candidateRunnerDir scorerRunnerDir reflectorDir";

impl PlanBuilder<'_> {
    /// The journal hides the keys in URLs and provider settings, so a resume has to be given those again.
    pub(super) fn find_secrets(&mut self, options: &Options, folders: &Folders) -> Secrets {
        let (runner, scorer) = (&self.common.runner, &self.common.scorer);
        let folders = [&folders.runner, &folders.scorer, &folders.reflector];
        let mut secrets = crate::process::secrets(
            folders.into_iter().flatten(),
            &runner.runner_env,
            &self.host.env,
        );
        let mut urls = vec![&runner.task_base_url, &scorer.judge_base_url];
        let mut settings = vec![
            (TASK_PROVIDER_SETTINGS, &runner.task_provider_settings),
            (JUDGE_PROVIDER_SETTINGS, &scorer.judge_provider_settings),
        ];
        if let ModeOptions::Optimize(run) = &options.mode {
            urls.extend([&run.reflector.reflection_base_url, &run.orizu.server]);
            settings.push((
                REFLECTION_PROVIDER_SETTINGS,
                &run.reflector.reflection_provider_settings,
            ));
        }
        let mut not_kept = |place: &str, fix: &str| {
            let message =
                format!("the journal does not keep the key in {place}. Give {fix} again, in full.");
            self.problems.add(Code::CannotResume.error(message));
        };
        for url in urls.into_iter().flatten() {
            if url.contains(REDACTED) {
                not_kept(url, "that URL");
            }
            secrets.add_from_url(url);
        }
        for (flag, settings) in settings {
            let Some(settings) = settings else { continue };
            if settings.text.contains(REDACTED) {
                not_kept(&flag.to_string(), "those settings");
            }
            secrets.add_from_settings(&settings.value.clone().into());
        }
        let stored = options.for_journal();
        for name in NEVER_SECRET
            .split_whitespace()
            .filter_map(|option| stored.get(option))
        {
            secrets.forget_those_in(&name.to_string());
        }
        secrets
    }
}
