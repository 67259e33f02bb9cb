//! Who runs a row and who scores it, and by what rules.

use super::PlanBuilder;
use crate::error::Code;
use crate::evaluate::{BuiltInScorer, RowRules};
use crate::flag::*;
use crate::json;
use crate::options::OptimizeOptions;
use crate::options::rows::{
    ANTHROPIC_ROW_TOKENS, DEFAULT_CANDIDATE_FIELD, MODEL_TIMEOUT, RUNNER_TIMEOUT,
};
use crate::options::values::{ScoreRange, Seconds, value};
use crate::process::{Folder, Passed};
use crate::provider::{Model, ModelChoice, ModelRole};
use crate::retry::Price;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// A runner or a reflector.
#[derive(Clone)]
pub enum Caller {
    Function,
    Folder(Folder),
    Model(Arc<Model>),
    /// The column that has each row's output already.
    Column(String),
}

impl Caller {
    pub fn model(&self) -> Option<&Model> {
        match self {
            Self::Model(model) => Some(model),
            _ => None,
        }
    }
}

pub enum ScorerSpec {
    /// With its source text.
    Function(String),
    Folder(Folder),
    Judge {
        model: Arc<Model>,
        rubric: String,
    },
    BuiltIn(BuiltInScorer),
    /// Only the outputs are wanted.
    None,
}

impl ScorerSpec {
    pub fn model(&self) -> Option<&Model> {
        match self {
            Self::Judge { model, .. } => Some(model),
            _ => None,
        }
    }
}

/// What a row asks of this machine.
#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Programs,
    /// Only calls to models.
    Models,
    Queue,
}

pub struct RowPlan {
    pub runner: Caller,
    pub scorer: ScorerSpec,
    pub workload: Workload,
    pub rules: RowRules,
    /// For one call to a task model or a judge.
    pub model_timeout: Duration,
    pub passed: Passed,
    pub flat_row_field: Option<String>,
    pub higher_is_better: bool,
    pub unbounded: bool,
    pub cache_dir: Option<PathBuf>,
    pub cache_key: Option<String>,
    /// A queue's Redis, unless the host has a queue of its own.
    pub redis: Option<String>,
}

/// The runner folders that were named, and could be read.
pub(super) struct Folders {
    pub runner: Option<Folder>,
    pub scorer: Option<Folder>,
    pub reflector: Option<Folder>,
}

impl PlanBuilder<'_> {
    pub(super) fn folders(&mut self, run: Option<&OptimizeOptions>, is_served: bool) -> Folders {
        let (common, objects) = (self.common, self.objects);
        let mut verified = |flag: Flag, path: &Option<PathBuf>, is_function: bool| {
            let path = path.as_ref().filter(|_| !is_function)?;
            if is_served && common.logs.resume.is_some() && !path.exists() {
                self.problems.add(Code::InvalidRunner.error(format!(
                    "{flag}: {} is gone. If the Orizu CLI started this run, that was its own copy of the folder. Repeat the first command, with {RESUME} added.",
                    path.display()
                )));
                return None;
            }
            self.problems
                .check(Folder::read_verified(flag, path, &self.host.env))
        };
        let runner = verified(
            CANDIDATE_RUNNER_DIR,
            &common.runner.candidate_runner_dir,
            objects.runner,
        );
        let scorer = verified(
            SCORER_RUNNER_DIR,
            &common.scorer.scorer_runner_dir,
            objects.scorer,
        );
        let reflector = match run.and_then(|run| run.reflector.reflector_dir.as_ref()) {
            Some(path) if !objects.reflector => {
                self.problems.check(Folder::read(REFLECTOR_DIR, path))
            }
            _ => None,
        };
        Folders {
            runner,
            scorer,
            reflector,
        }
    }

    pub(super) fn is_unbounded(&self) -> bool {
        value(&self.common.scorer.score_range) == Some(ScoreRange::Unbounded)
    }

    pub(super) async fn rows(&mut self, folders: &Folders) -> Option<RowPlan> {
        let (common, profile) = (self.common, self.profile);
        let runner = self.runner(folders);
        let scorer = self.scorer(folders);
        let flat_row_field = self.flat_row_field(folders.scorer.as_ref());
        let task_price = match &runner {
            Some(Caller::Column(_)) => Some(Price::FREE),
            runner => {
                self.price("task", runner.as_ref().and_then(Caller::model))
                    .await
            }
        };
        let scorer_price = self
            .price("scorer", scorer.as_ref().and_then(ScorerSpec::model))
            .await;
        let (runner, scorer) = (runner?, scorer?);
        let has_queue = self.objects.evaluator || common.concurrency.redis.is_some();
        let workload = match (&runner, &scorer) {
            _ if has_queue && !common.logs.dry_run => Workload::Queue,
            (
                Caller::Model(_) | Caller::Column(_),
                ScorerSpec::BuiltIn(_) | ScorerSpec::Judge { .. },
            ) => Workload::Models,
            _ => Workload::Programs,
        };
        let timeout = |usual: Seconds| common.runner.runner_timeout_seconds.unwrap_or(usual).into();
        Some(RowPlan {
            runner,
            scorer,
            workload,
            rules: RowRules {
                timeout: timeout(RUNNER_TIMEOUT),
                retries: common
                    .runner
                    .runner_retries
                    .map_or(profile.runner_retries, |retries| retries.0),
                waits_out_rate_limits: profile.waits_out_rate_limits,
                errors_are_failures: profile.errors_are_failures,
                cut_offs_are_failures: profile.cut_offs_are_failures,
                score_range: match value(&common.scorer.score_range) {
                    Some(ScoreRange::Between(min, max)) => (min, max),
                    _ => (0.0, 1.0),
                },
                task_price,
                scorer_price,
            },
            model_timeout: timeout(MODEL_TIMEOUT),
            passed: Passed {
                names: common.runner.runner_env.clone(),
                inherited: profile.inherited,
            },
            flat_row_field,
            higher_is_better: !common.scorer.lower_is_better,
            unbounded: self.is_unbounded(),
            cache_dir: common.runner.cache_dir.clone(),
            cache_key: common.runner.cache_key.clone(),
            redis: common
                .concurrency
                .redis
                .as_ref()
                .map(|redis| redis.text.clone()),
        })
    }

    /// The task model's server and settings, for the model `name`.
    pub(super) fn task_choice(&self, role: ModelRole, name: &str) -> ModelChoice {
        let runner = &self.common.runner;
        ModelChoice {
            base_url: runner.task_base_url.clone(),
            max_tokens: runner.task_max_tokens.map(|tokens| tokens.0),
            settings: value(&runner.task_provider_settings).unwrap_or_default(),
            ..ModelChoice::new(role, name, Some(ANTHROPIC_ROW_TOKENS))
        }
    }

    fn runner(&mut self, folders: &Folders) -> Option<Caller> {
        let options = &self.common.runner;
        if let Some(column) = &self.common.columns.output_field {
            return Some(Caller::Column(column.clone()));
        }
        if let Some(name) = &options.task_model {
            return self
                .model(self.task_choice(ModelRole::TASK, name))
                .map(Caller::Model);
        }
        if self.objects.runner {
            return Some(Caller::Function);
        }
        if options.candidate_runner_dir.is_none() && self.common.columns.human_field.is_none() {
            let message =
                format!("nothing runs the rows. Give {TASK_MODEL} or {CANDIDATE_RUNNER_DIR}.");
            self.problems
                .missing(&[TASK_MODEL, CANDIDATE_RUNNER_DIR, OUTPUT_FIELD], message);
        }
        folders.runner.clone().map(Caller::Folder)
    }

    fn scorer(&mut self, folders: &Folders) -> Option<ScorerSpec> {
        let options = &self.common.scorer;
        match options.scorer {
            Some(BuiltInScorer::Judge) => self.judge(),
            Some(kind) => Some(ScorerSpec::BuiltIn(kind)),
            None if self.objects.scorer => {
                Some(ScorerSpec::Function(self.objects.scorer_source.clone()))
            }
            None if options.scorer_runner_dir.is_some() => {
                folders.scorer.clone().map(ScorerSpec::Folder)
            }
            None => {
                let message =
                    format!("nothing scores the rows. Give {SCORER} or {SCORER_RUNNER_DIR}.");
                // For a task model, it would have been worked out from the prompt and the rows.
                let instead = if self.common.runner.task_model.is_some() {
                    PROMPT
                } else {
                    SCORER
                };
                self.problems
                    .missing(&[SCORER, SCORER_RUNNER_DIR, instead], message);
                None
            }
        }
    }

    fn judge(&mut self) -> Option<ScorerSpec> {
        let options = &self.common.scorer;
        let (Some(name), Some(rubric)) = (&options.judge_model, &options.rubric) else {
            let message = format!("the judge scorer needs {JUDGE_MODEL} and {RUBRIC}.");
            self.problems.missing(&[JUDGE_MODEL, RUBRIC], message);
            return None;
        };
        let choice = ModelChoice {
            base_url: options.judge_base_url.clone(),
            max_tokens: options.judge_max_tokens.map(|tokens| tokens.0),
            settings: value(&options.judge_provider_settings).unwrap_or_default(),
            ..ModelChoice::new(ModelRole::JUDGE, name, Some(ANTHROPIC_ROW_TOKENS))
        };
        Some(ScorerSpec::Judge {
            model: self.model(choice)?,
            rubric: rubric.clone(),
        })
    }

    /// The shape of a scorer folder's input, from the options or else its manifest. `None` is the `gepa` contract.
    fn flat_row_field(&mut self, scorer: Option<&Folder>) -> Option<String> {
        let given = |option: &Option<String>, key: &str| {
            option
                .clone()
                .or_else(|| json::optional_text(&scorer?.manifest[key]))
        };
        let contract = given(
            &self.common.scorer.scorer_input_contract,
            "scorer_input_contract",
        );
        let field = given(
            &self.common.scorer.scorer_candidate_field,
            "candidate_output_field",
        );
        let source = format!(
            "{SCORER_CANDIDATE_FIELD} (or candidate_output_field in the scorer's manifest)"
        );
        let problem = match (
            contract.as_deref().unwrap_or("gepa"),
            field.as_deref().map(str::trim),
        ) {
            ("gepa", None) => return None,
            ("gepa", Some(_)) => format!(
                "{source} applies only to flat_row. Leave it out, or set {SCORER_INPUT_CONTRACT} flat_row."
            ),
            ("flat_row", Some("" | "candidate_error")) => {
                format!("{source} cannot be blank or candidate_error. Choose another name.")
            }
            ("flat_row", field) => return Some(field.unwrap_or(DEFAULT_CANDIDATE_FIELD).into()),
            (other, _) => format!(
                "{SCORER_INPUT_CONTRACT} (or scorer_input_contract in the manifest) is \"{other}\". Use gepa or flat_row."
            ),
        };
        self.problems.invalid(problem);
        None
    }
}
