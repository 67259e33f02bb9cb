//! Who runs, scores and reflects.

use super::inputs::Inputs;
use super::{Context, fields};
use crate::config::{BuiltInScorer, defaults};
use crate::env::Secrets;
use crate::error::{Code, Result, refuse};
use crate::evaluate::queue::{Remote, queue_name};
use crate::evaluate::{
    Comparison, Evaluator, Function, Judge, ModelRunner, Pair, Runner, Scorer, flat_row_field,
};
use crate::process::{self, Folder, ProcessScope, Program};
use crate::provider::{Model, ModelChoice, Providers};
use crate::reflect::{Proposer, Reflector};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::Arc;

/// What can be checked before any data is read.
pub struct Team {
    candidate: Option<Folder>,
    scorer: Option<Folder>,
    reflector: Option<Folder>,
    task_model: Option<Model>,
    judge: Option<Model>,
    reflection_model: Option<Model>,
    pub flat_row_field: Option<String>,
    secrets: Secrets,
}

pub enum RowWork {
    Here(Pair),
    Queued(Remote),
}

pub struct Workforce {
    pub rows: RowWork,
    pub proposer: Proposer,
    pub secrets: Secrets,
}

impl RowWork {
    pub fn into_evaluator(self) -> Box<dyn Evaluator> {
        match self {
            Self::Here(pair) => Box::new(pair),
            Self::Queued(remote) => Box::new(remote),
        }
    }
}

impl Team {
    pub fn gather(
        Context {
            config,
            functions,
            host,
            warnings,
            ..
        }: &Context,
    ) -> Result<Self> {
        let (o, env) = (&config.options, &host.env);
        if config.server.is_none() && o.seed_candidate.is_none() {
            refuse!(
                InvalidOption,
                "there is nothing to optimize. Give --prompt and --dataset for a local run, or the server's ids (see --help)."
            );
        }
        if !functions.runner && o.candidate_runner_dir.is_none() && o.task_model.is_none() {
            refuse!(
                InvalidOption,
                "nothing runs the rows. Give --task-model or --candidate-runner-dir (or, in the API, a runner function)."
            );
        }
        if !functions.scorer && o.scorer_runner_dir.is_none() && o.scorer.is_none() {
            refuse!(
                InvalidOption,
                "nothing scores the rows. Give --scorer or --scorer-runner-dir (or, in the API, a scorer function)."
            );
        }
        let folder = |flag, path: &Option<PathBuf>, replaced: bool| {
            path.as_ref()
                .filter(|_| !replaced)
                .map(|path| Folder::read(flag, path, env, warnings))
                .transpose()
        };
        let candidate = folder(
            "--candidate-runner-dir",
            &o.candidate_runner_dir,
            functions.runner,
        )?;
        let scorer = folder(
            "--scorer-runner-dir",
            &o.scorer_runner_dir,
            functions.scorer,
        )?;
        let reflector = folder("--reflector-dir", &o.reflector_dir, functions.reflector)?;
        let secrets = process::secrets(
            [&candidate, &scorer, &reflector].into_iter().flatten(),
            &o.runner_env,
            env,
        );

        let mut providers = Providers::new(env, &secrets);
        let mut model =
            |choice: Option<ModelChoice>| choice.map(|choice| providers.model(&choice)).transpose();
        let for_rows = |role, model| ModelChoice {
            role,
            model,
            fallback_max_tokens: Some(defaults::ANTHROPIC_ROW_TOKENS),
            ..ModelChoice::default()
        };
        let reflection_model =
            model(
                (!functions.reflector && reflector.is_none()).then(|| ModelChoice {
                    role: "reflection",
                    model: &config.reflection_model,
                    base_url: o.reflection_base_url.as_deref(),
                    max_tokens: o.reflection_max_tokens,
                    fallback_max_tokens: None,
                    temperature: o.reflection_temperature,
                    settings: o.reflection_provider_settings.as_deref(),
                }),
            )?;
        let task_model = model(o.task_model.as_deref().map(|name| ModelChoice {
            base_url: o.task_base_url.as_deref(),
            max_tokens: o.task_max_tokens,
            settings: o.task_provider_settings.as_deref(),
            ..for_rows("task", name)
        }))?;
        let judging = o.scorer == Some(BuiltInScorer::Judge);
        if judging && (o.judge_model.is_none() || o.rubric.is_none()) {
            refuse!(
                InvalidOption,
                "the judge scorer needs --judge-model and --rubric."
            );
        }
        let judge = o.judge_model.as_deref().filter(|_| judging);
        let judge = model(judge.map(|name| ModelChoice {
            base_url: o.judge_base_url.as_deref(),
            ..for_rows("judge", name)
        }))?;

        let flat_row_field = flat_row_field(
            o,
            scorer
                .as_ref()
                .map_or(&Value::Null, |folder| &folder.manifest),
        )?;
        Ok(Self {
            candidate,
            scorer,
            reflector,
            task_model,
            judge,
            reflection_model,
            flat_row_field,
            secrets,
        })
    }

    /// A cost limit is only as good as the costs behind it.
    fn check_costs(
        &self,
        Context {
            config, warnings, ..
        }: &Context,
    ) -> Result<()> {
        if config.options.max_cost_usd.is_none() {
            return Ok(());
        }
        let prices = config.prices;
        let models = [
            (&self.task_model, prices.task),
            (&self.judge, prices.scorer),
            (&self.reflection_model, prices.reflection),
        ];
        let (counted, uncounted): (Vec<_>, Vec<_>) = (models.iter())
            .filter_map(|(model, price)| Some((model.as_ref()?, price)))
            .partition(|(model, price)| price.is_some() || model.reports_cost());
        if counted.is_empty()
            && [&self.candidate, &self.scorer, &self.reflector]
                .iter()
                .all(|folder| folder.is_none())
        {
            refuse!(
                InvalidOption,
                "--max-cost-usd has no costs to go by. Give --price for each model, or use runner folders that report cost_usd."
            );
        }
        for (model, _) in uncounted {
            warnings.add(format!(
                "--max-cost-usd does not count {}, which has no --price.",
                model.label
            ));
        }
        Ok(())
    }

    pub async fn assign(mut self, context: &Context, inputs: &Inputs) -> Result<Workforce> {
        self.check_costs(context)?;
        let Context {
            config,
            functions,
            host,
            warnings,
            ..
        } = context;
        let o = &config.options;
        if let Some(client) = &inputs.client {
            self.secrets.add(&client.token());
        }
        let mut scope: Option<Arc<ProcessScope>> = None;
        let secrets = self.secrets.clone();
        let mut program = |folder| {
            let scope = scope.insert(
                scope
                    .clone()
                    .map_or_else(|| ProcessScope::new(secrets.clone()), Ok)?,
            );
            Program::new(folder, &host.env, &o.runner_env, scope.clone(), warnings).map(Box::new)
        };
        let function = || Box::new(Function(host.callbacks.clone()));

        let reflector: Box<dyn Reflector> =
            match (self.reflector.take(), self.reflection_model.take()) {
                (Some(folder), _) => program(folder)?,
                (_, Some(model)) => Box::new(model),
                _ => function(),
            };
        let rules = config.reply_rules(&inputs.seed);
        let proposer = Proposer {
            reflector,
            rules,
            template: config.template.clone(),
            attempts: config.reflection_attempts,
            timeout: config.reflection_timeout,
        };
        if (functions.evaluator || o.redis.is_some()) && !o.dry_run {
            return Ok(Workforce {
                rows: RowWork::Queued(self.connect(context).await?),
                proposer,
                secrets: self.secrets,
            });
        }

        let runner: Box<dyn Runner> = match (self.candidate, self.task_model) {
            (Some(folder), _) => program(folder)?,
            (_, Some(model)) => {
                let (fields, input_field) = fields::for_task_model(o, inputs)?;
                Box::new(ModelRunner {
                    model,
                    fields,
                    input_field,
                })
            }
            _ => function(),
        };
        let scorer: Box<dyn Scorer> = match (self.scorer, self.judge, o.scorer) {
            (Some(folder), ..) => program(folder)?,
            (_, Some(model), _) => {
                o.expected_field.iter().try_for_each(|field| {
                    fields::require(&inputs.data, field, "--expected-field")
                })?;
                Box::new(Judge {
                    model,
                    rubric: o.rubric.clone().unwrap_or_default(),
                    expected_field: o.expected_field.clone(),
                })
            }
            (.., Some(kind)) => {
                let comparison = Comparison {
                    kind,
                    expected_field: o.expected_field.clone().unwrap_or_default(),
                };
                fields::check_expected(&comparison, &inputs.data, warnings)?;
                Box::new(comparison)
            }
            _ => function(),
        };
        Ok(Workforce {
            rows: RowWork::Here(Pair { runner, scorer }),
            proposer,
            secrets: self.secrets,
        })
    }

    async fn connect(&self, Context { config, host, .. }: &Context) -> Result<Remote> {
        let (Some(candidate), Some(scorer)) = (&self.candidate, &self.scorer) else {
            refuse!(
                InvalidOption,
                "rows on a queue need --candidate-runner-dir and --scorer-runner-dir, with the same content as the workers' folders."
            );
        };
        let queue =
            json!({ "queue": queue_name(candidate, scorer)?, "redis": config.options.redis });
        host.callbacks
            .call("connect", queue)
            .await
            .map_err(|thrown| Code::Queue.error(thrown.message))?;
        Ok(Remote {
            callbacks: host.callbacks.clone(),
            secrets: self.secrets.clone(),
        })
    }
}
