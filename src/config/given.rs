//! Work on options before they become a `Config`: reading the files they name, and joining them with a journal's.

use super::Options;
use super::values::SeedCandidate;
use crate::data::read_text;
use crate::error::{Code, Result, refuse};
use crate::host::Warnings;
use crate::json;
use clap::Args;
use serde_json::{Map, Value};
use std::path::Path;

const METRIC_LIMITS: [&str; 3] = ["budget", "maxMetricCalls", "maxFullEvals"];
/// What a resume may change: limits, and how calls are made. Anything else would make the journal's results wrong.
const CHANGEABLE: &str = "budget maxMetricCalls maxFullEvals maxCandidateProposals maxIterations maxCostUsd prices \
    maxDuration targetScore patience allowDegenerateSeed finishOnBudget autoPromote server serverWaitSeconds \
    numThreads maxThreads maxDbWorkers redis runnerTimeoutSeconds runnerRetries runnerEnv candidateRunnerDir \
    scorerRunnerDir taskBaseUrl judgeBaseUrl reflectionModel reflectorDir reflectionMaxTokens reflectionTemperature \
    reflectionProviderSettings reflectionBaseUrl reflectionPromptTemplate reflectionRetryAttempts \
    reflectionHttpTimeoutSeconds maxCandidateChars dataset trainset valset testset logDir resume dryRun";

impl Options {
    /// Replaces each reference to a text file with its text, so that a resume does not depend on the file.
    pub fn inline_files(&mut self, warnings: &Warnings) -> Result<()> {
        let texts = [
            &mut self.reflection_prompt_template,
            &mut self.reflection_provider_settings,
            &mut self.task_provider_settings,
            &mut self.rubric,
        ];
        for text in texts.into_iter().flatten() {
            if let Some(path) = text
                .strip_prefix('@')
                .or_else(|| Path::new(text).is_file().then_some(text.as_str()))
            {
                *text = read_text(Path::new(path), Code::InvalidOption, warnings)?;
            }
        }
        let read = |path: &str| {
            Ok(read_text(Path::new(path), Code::InvalidOption, warnings)?
                .trim_end()
                .to_string())
        };
        match self.prompt.as_slice() {
            [] => {}
            [file] if !file.contains('=') || Path::new(file).is_file() => {
                self.seed_candidate = Some(SeedCandidate::Text(read(file)?));
            }
            several => {
                let mut components = Map::new();
                for given in several {
                    let Some((name, file)) =
                        given.split_once('=').filter(|(name, _)| !name.is_empty())
                    else {
                        refuse!(
                            InvalidOption,
                            "with several components each needs a name: --prompt NAME={given}"
                        );
                    };
                    if components.insert(name.into(), read(file)?.into()).is_some() {
                        refuse!(
                            InvalidOption,
                            "--prompt names the component \"{name}\" twice. Give each its own name."
                        );
                    }
                }
                self.seed_candidate = Some(SeedCandidate::Components(components));
            }
        }
        Ok(())
    }

    /// As the journal keeps them: good from any working folder, and without the Redis password.
    pub fn for_journal(&self) -> Self {
        let mut kept = Self {
            resume: None,
            log_dir: None,
            ..self.clone()
        };
        let paths = [
            &mut kept.dataset,
            &mut kept.trainset,
            &mut kept.valset,
            &mut kept.testset,
            &mut kept.candidate_runner_dir,
            &mut kept.scorer_runner_dir,
            &mut kept.reflector_dir,
        ];
        for path in paths.into_iter().flatten() {
            *path = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
        }
        kept.redis = self
            .redis
            .as_deref()
            .and_then(|url| reqwest::Url::parse(url).ok())
            .map(|mut url| {
                let _ = url.set_password(None);
                url.set_query(None);
                url.into()
            });
        kept
    }

    /// The options that were given, by their API names.
    pub fn named(&self) -> Map<String, Value> {
        let Value::Object(mut fields) = json::to_value(self) else {
            return Map::new();
        };
        let unset = json::to_value(Self::default());
        fields.retain(|name, value| unset[name] != *value);
        fields
    }

    /// A journal's options, with those given to the resume on top.
    pub fn resumed(earlier: &Map<String, Value>, given: &Self) -> Result<Self> {
        let (mut all, changes) = (earlier.clone(), given.named());
        for rivals in [&METRIC_LIMITS[..], &["reflectionModel", "reflectorDir"]] {
            if rivals.iter().any(|name| changes.contains_key(*name)) {
                all.retain(|name, _| !rivals.contains(&name.as_str()));
            }
        }
        for (name, value) in changes {
            if all.get(&name) != Some(&value)
                && !CHANGEABLE.split_whitespace().any(|other| other == name)
            {
                let flag = flags()
                    .into_iter()
                    .find(|(_, option)| *option == name)
                    .map_or(name, |(flag, _)| flag);
                refuse!(
                    CannotResume,
                    "{flag} differs from the run being resumed, and cannot change. Leave it out, or start a new run."
                );
            }
            all.insert(name, value);
        }
        serde_json::from_value(all.into()).map_err(|cause| {
            Code::CannotResume.error(format!(
                "the journal's options are unreadable: {cause}. Upgrade orizu-gepa."
            ))
        })
    }
}

/// Each flag, and the API's name for it.
fn flags() -> Vec<(String, String)> {
    let command = Options::augment_args(clap::Command::new(""));
    let option = |field: &str| match field {
        "prompt" => "seedCandidate".into(),
        "candidate_runner_dir" => "runner.dir".into(),
        "task_model" => "runner.model".into(),
        "scorer_runner_dir" => "scorer.dir".into(),
        "reflector_dir" => "reflector.dir".into(),
        "reflection_model" => "reflector".into(),
        _ => json::camel_case(field),
    };
    command
        .get_arguments()
        .filter_map(|arg| {
            Some((
                format!("--{}", arg.get_long()?),
                option(arg.get_id().as_str()),
            ))
        })
        .collect()
}

/// Messages name flags. This rewrites one for a caller of the API, who knows them as options.
pub fn in_api_terms(message: &str) -> String {
    let (flags, mut rest, mut out) = (flags(), message, String::new());
    while let Some(start) = rest.find("--") {
        let length = rest[start..]
            .find(|c: char| c != '-' && !c.is_ascii_lowercase())
            .unwrap_or(rest.len() - start);
        let word = &rest[start..start + length];
        out += &rest[..start];
        out += &flags
            .iter()
            .find(|(flag, _)| flag == word)
            .map_or(word.into(), |(_, option)| format!("`{option}`"));
        rest = &rest[start + length..];
    }
    out + rest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Preset;

    #[test]
    fn a_resume_replaces_the_budget_and_refuses_another_seed() {
        let earlier = Options {
            max_metric_calls: Some(50),
            seed: Some(4),
            ..Options::default()
        }
        .named();
        let raised = Options {
            budget: Some(Preset::Heavy),
            seed: Some(4),
            ..Options::default()
        };
        let resumed = Options::resumed(&earlier, &raised).unwrap();
        assert_eq!(
            (resumed.max_metric_calls, resumed.budget),
            (None, Some(Preset::Heavy))
        );
        let error = Options::resumed(
            &earlier,
            &Options {
                seed: Some(5),
                ..Options::default()
            },
        )
        .unwrap_err();
        assert!(error.message.starts_with("--seed differs"));
    }

    #[test]
    fn the_journal_never_holds_the_redis_password() {
        let options = Options {
            redis: Some("redis://me:pw@host:1/2?password=pw".into()),
            ..Options::default()
        };
        assert_eq!(options.for_journal().redis.unwrap(), "redis://me@host:1/2");
    }

    #[test]
    fn api_callers_read_option_names() {
        assert_eq!(
            in_api_terms("Set --max-metric-calls or --val, not --other."),
            "Set `maxMetricCalls` or `valset`, not --other."
        );
    }
}
