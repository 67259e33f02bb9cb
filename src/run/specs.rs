//! Who runs, scores and reflects, as far as that can be checked before any data is read.

use super::Context;
use crate::config::{Options, defaults, flat_row_field};
use crate::error::{Result, refuse};
use crate::evaluate::BuiltInScorer;
use crate::process::{self, Folder};
use crate::provider::{Hosted, Model, ModelChoice, Providers};
use crate::secrets::Secrets;
use serde_json::Value;
use std::path::PathBuf;

pub enum RunnerSpec {
    Function,
    Folder(Folder),
    Model(Box<Model>),
}

pub enum ScorerSpec {
    Function,
    Folder(Folder),
    Judge { model: Box<Model>, rubric: String },
    BuiltIn(BuiltInScorer),
}

pub enum ReflectorSpec {
    Function,
    Folder(Folder),
    Model(Box<Model>),
}

pub struct RoleSpecs {
    pub runner: RunnerSpec,
    /// The runner of an eval's baseline, if that is a model.
    pub baseline: Option<RunnerSpec>,
    pub scorer: ScorerSpec,
    pub reflector: ReflectorSpec,
    pub flat_row_field: Option<String>,
    pub secrets: Secrets,
}

impl RoleSpecs {
    pub fn read(context: &Context) -> Result<Self> {
        let Context {
            config,
            functions,
            host,
            ..
        } = context;
        let (o, env) = (&config.options, &host.env);
        if config.server.is_none() && o.seed_candidate.is_none() {
            refuse!(
                InvalidOption,
                "there is no prompt. Give --prompt and --dataset for a local run, or the server's ids (see --help)."
            );
        }
        let is_gone =
            |path: &PathBuf| config.server.is_some() && o.resume.is_some() && !path.exists();
        let folder = |flag, path: &Option<PathBuf>, is_function: bool| match path {
            Some(path) if !is_function && is_gone(path) => refuse!(
                InvalidRunner,
                "{flag}: {} is gone. If the Orizu CLI started this run, that was its own copy of the folder. Repeat the first command, with --resume added.",
                path.display()
            ),
            Some(path) if !is_function => Folder::read_verified(flag, path, env).map(Some),
            _ => Ok(None),
        };
        let runner = folder(
            "--candidate-runner-dir",
            &o.candidate_runner_dir,
            functions.runner,
        )?;
        let scorer = folder(
            "--scorer-runner-dir",
            &o.scorer_runner_dir,
            functions.scorer,
        )?;
        let reflector_dir = o.reflector_dir.as_ref().filter(|_| !functions.reflector);
        let reflector = reflector_dir
            .map(|path| Folder::read("--reflector-dir", path))
            .transpose()?;
        let mut secrets = process::secrets(
            [&runner, &scorer, &reflector].into_iter().flatten(),
            &o.runner_env,
            env,
        );
        super::hiding::add_from_options(&mut secrets, o)?;
        let manifest = scorer
            .as_ref()
            .map_or(&Value::Null, |folder| &folder.manifest);
        let flat_row_field = flat_row_field(o, manifest)?;
        let providers = Providers {
            env,
            secrets: &secrets,
            decline_storage: config.profile.private,
        };
        Ok(Self {
            runner: RunnerSpec::new(context, runner, &providers)?,
            baseline: RunnerSpec::for_baseline(context, &providers)?,
            scorer: ScorerSpec::new(context, scorer, &providers)?,
            reflector: ReflectorSpec::new(context, reflector, &providers)?,
            flat_row_field,
            secrets,
        })
    }
}

fn for_rows<'a>(role: &'a str, model: &'a str) -> ModelChoice<'a> {
    ModelChoice {
        role,
        model,
        fallback_max_tokens: Some(defaults::ANTHROPIC_ROW_TOKENS),
        ..ModelChoice::default()
    }
}

fn model(context: &Context, providers: &Providers, choice: &ModelChoice) -> Result<Box<Model>> {
    let is_hosted = context
        .functions
        .models
        .iter()
        .any(|role| role == choice.role);
    let hosted = is_hosted.then(|| Hosted {
        callbacks: context.host.callbacks.clone(),
        role: choice.role.into(),
    });
    providers.model(choice, hosted)
}

fn task_choice<'a>(o: &'a Options, role: &'a str, name: &'a str) -> ModelChoice<'a> {
    ModelChoice {
        base_url: o.task_base_url.as_deref(),
        max_tokens: o.task_max_tokens,
        settings: o.task_provider_settings.as_deref(),
        ..for_rows(role, name)
    }
}

impl RunnerSpec {
    /// The task model's server and settings are the baseline's too, if both are of one provider.
    fn for_baseline(context: &Context, providers: &Providers) -> Result<Option<Self>> {
        let o = &context.config.options;
        let (Some(task), true) = (
            &o.task_model,
            o.baseline.is_some() || o.baseline_model.is_some(),
        ) else {
            return Ok(None);
        };
        let choice = match &o.baseline_model {
            None => task_choice(o, "task", task),
            Some(name) if name.split('/').next() == task.split('/').next() => {
                task_choice(o, "baseline", name)
            }
            Some(name) => ModelChoice {
                max_tokens: o.task_max_tokens,
                ..for_rows("baseline", name)
            },
        };
        Ok(Some(Self::Model(model(context, providers, &choice)?)))
    }

    fn new(context: &Context, folder: Option<Folder>, providers: &Providers) -> Result<Self> {
        let Context {
            config, functions, ..
        } = context;
        let o = &config.options;
        Ok(match (folder, &o.task_model) {
            (Some(folder), _) => Self::Folder(folder),
            (None, Some(name)) => {
                Self::Model(model(context, providers, &task_choice(o, "task", name))?)
            }
            (None, None) if functions.runner => Self::Function,
            (None, None) => refuse!(
                InvalidOption,
                "nothing runs the rows. Give --task-model or --candidate-runner-dir."
            ),
        })
    }
}

impl ScorerSpec {
    fn new(context: &Context, folder: Option<Folder>, providers: &Providers) -> Result<Self> {
        let Context {
            config, functions, ..
        } = context;
        let o = &config.options;
        Ok(match (folder, o.scorer) {
            (Some(folder), _) => Self::Folder(folder),
            (None, Some(BuiltInScorer::Judge)) => {
                let (Some(name), Some(rubric)) = (&o.judge_model, &o.rubric) else {
                    refuse!(
                        InvalidOption,
                        "the judge scorer needs --judge-model and --rubric."
                    );
                };
                let choice = ModelChoice {
                    base_url: o.judge_base_url.as_deref(),
                    max_tokens: o.judge_max_tokens,
                    settings: o.judge_provider_settings.as_deref(),
                    ..for_rows("judge", name)
                };
                Self::Judge {
                    model: model(context, providers, &choice)?,
                    rubric: rubric.clone(),
                }
            }
            (None, Some(kind)) => Self::BuiltIn(kind),
            (None, None) if functions.scorer => Self::Function,
            (None, None) => refuse!(
                InvalidOption,
                "nothing scores the rows. Give --scorer or --scorer-runner-dir."
            ),
        })
    }
}

impl ReflectorSpec {
    fn new(context: &Context, folder: Option<Folder>, providers: &Providers) -> Result<Self> {
        let Context {
            config, functions, ..
        } = context;
        let o = &config.options;
        Ok(match folder {
            Some(folder) => Self::Folder(folder),
            // An eval never calls it.
            None if functions.reflector || o.evaluating => Self::Function,
            None => Self::Model(model(
                context,
                providers,
                &ModelChoice {
                    role: "reflection",
                    model: &config.reflection_model,
                    base_url: o.reflection_base_url.as_deref(),
                    max_tokens: o.reflection_max_tokens,
                    // Orizu's own optimizer requires the cap, and a run that reports to it does too.
                    fallback_max_tokens: config
                        .server
                        .is_none()
                        .then_some(defaults::ANTHROPIC_REFLECTION_TOKENS),
                    temperature: o.reflection_temperature,
                    settings: o.reflection_provider_settings.as_deref(),
                },
            )?),
        })
    }
}
