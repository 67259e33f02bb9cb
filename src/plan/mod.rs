//! What a run or an eval will do. The options are resolved into a [`Plan`] once, before any row is read, and
//! all that is wrong with them is reported together.

mod checks;
mod data;
mod description;
mod eval;
mod examples;
mod labels;
mod limits;
mod models;
mod profile;
mod reflection;
mod rows;
mod search;
mod secrets;
mod server;
mod server_seed;
#[cfg(test)]
mod tests;
pub mod threads;

pub use data::{DataPlan, Shape, Source};
pub use description::Redaction;
pub use eval::Baseline;
pub use profile::Profile;
pub use reflection::ReflectionPlan;
pub use rows::{Caller, RowPlan, ScorerSpec, Workload};
pub use server::ServerRun;
pub use server_seed::{NamedProfile, Seed};

use crate::data::{Dataset, Row, labels};
use crate::error::{Code, Result};
use crate::evaluate::{BuiltInScorer, LabelReader};
use crate::flag::{PROJECT, PROMPT};
use crate::host::Host;
use crate::json;
use crate::options::logs::LogOptions;
use crate::options::values::JsonObject;
use crate::options::{CommonOptions, GateOptions, ModeOptions, OptimizeOptions, Options, Problems};
use crate::prompt::Prompt;
use crate::search::{Pipeline, Rules};
use crate::secrets::Secrets;
use crate::task::Task;
use crate::warnings::Warnings;
use description::Description;
use limits::LimitPlan;
use rows::Folders;
use search::SearchPlan;
use serde::Deserialize;
use std::sync::Arc;
use threads::SlotPlan;

/// What a caller of the API gave that cannot be an option's value.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HostObjects {
    /// Whether each of these is a function.
    pub runner: bool,
    pub scorer: bool,
    pub reflector: bool,
    pub on_event: bool,
    /// The scorer function's source text.
    pub scorer_source: String,
    /// There is a queue to send rows to.
    pub evaluator: bool,
    /// The roles that have a model object: `baseline`, `judge`, `reflection`, or `task` and the model's name.
    pub models: Vec<String>,
    /// The options whose rows are an array.
    pub arrays: Vec<String>,
}

pub struct Plan {
    pub mode: Mode,
    pub profile: Profile,
    /// Empty if it comes from the server.
    pub prompt: Prompt,
    pub data: DataPlan,
    pub rows: RowPlan,
    pub slots: SlotPlan,
    pub limits: LimitPlan,
    pub gates: GateOptions,
    pub logs: LogOptions,
    pub secrets: Secrets,
    /// The date of the price list, if a price came from there.
    pub prices_date: Option<String>,
    /// The options for the journal, from which a resume makes its own plan.
    pub stored_options: JsonObject,
}

pub enum Mode {
    Optimize(Box<OptimizePlan>),
    /// With what it compares its candidate to, if anything.
    Eval(Option<Box<Baseline>>),
}

pub struct OptimizePlan {
    pub search: SearchPlan,
    pub reflection: ReflectionPlan,
    pub server: Option<ServerRun>,
    pub description: Description,
}

/// What each part of a plan is made from, and where it notes what is wrong.
struct PlanBuilder<'a> {
    common: &'a CommonOptions,
    objects: &'a HostObjects,
    host: &'a Host,
    profile: Profile,
    /// Empty if it comes from the server.
    prompt: Prompt,
    problems: Problems,
    secrets: Secrets,
    prices_date: Option<String>,
    /// The models with no known price.
    unpriced: Vec<String>,
}

impl Plan {
    /// `problems` are those that reading the options has found.
    pub async fn new(
        options: &Options,
        objects: &HostObjects,
        host: &Host,
        warnings: &Warnings,
        problems: Problems,
    ) -> Result<Self> {
        let common = &options.common;
        let run = match &options.mode {
            ModeOptions::Optimize(run) => Some(&**run),
            ModeOptions::Eval(_) => None,
        };
        let profile = Profile::of(options);
        let mut builder = PlanBuilder {
            common,
            objects,
            host,
            profile,
            prompt: common.data.seed_candidate.clone().unwrap_or_default(),
            problems,
            secrets: Secrets::default(),
            prices_date: None,
            unpriced: Vec::new(),
        };
        builder.check_together(run);
        let is_served = run.is_some_and(|run| run.orizu.is_served());
        let data = builder.data(run, is_served);
        let folders = builder.folders(run, is_served);
        builder.secrets = builder.find_secrets(options, &folders);
        let rows = builder.rows(&folders).await;
        let limits = LimitPlan::new(&common.spending, run.map(|run| &run.limits), &profile);
        let slots = builder.slots(run, rows.as_ref());
        let mode = match &options.mode {
            ModeOptions::Optimize(run) => builder.optimize(run, &folders, &limits, warnings).await,
            ModeOptions::Eval(eval) => {
                let baseline = builder.baseline(eval, rows.as_ref()).await;
                Some(Mode::Eval(baseline.map(Box::new)))
            }
        };
        builder.check_prices(options);
        builder.problems.finish()?;
        let (Some(rows), Some(mode)) = (rows, mode) else {
            return Err(Code::Internal
                .error("a role is missing from the plan. This is a bug in orizu-gepa."));
        };
        let mut prompt = builder.prompt;
        if matches!(mode, Mode::Eval(Some(_))) {
            prompt.pad();
        }
        let mut plan = Self {
            mode,
            profile,
            prompt,
            data,
            rows,
            slots,
            limits,
            gates: common.gates.clone(),
            logs: common.logs.clone(),
            secrets: builder.secrets,
            prices_date: builder.prices_date,
            stored_options: options.for_journal(),
        };
        // The project may have come from the environment, which a resume should not need.
        if let Some(project) = plan.server().map(|server| server.project.clone()) {
            plan.stored_options.insert(PROJECT.0.into(), project.into());
        }
        Ok(plan)
    }

    /// `None` for an eval.
    pub fn optimize(&self) -> Option<&OptimizePlan> {
        match &self.mode {
            Mode::Optimize(run) => Some(run),
            Mode::Eval(_) => None,
        }
    }

    pub fn server(&self) -> Option<&ServerRun> {
        self.optimize()?.server.as_ref()
    }

    pub fn baseline(&self) -> Option<&Baseline> {
        match &self.mode {
            Mode::Optimize(_) => None,
            Mode::Eval(baseline) => baseline.as_deref(),
        }
    }

    pub fn is_resume(&self) -> bool {
        self.logs.resume.is_some()
    }

    fn seed_lacks_labels(&self, data: &Dataset) -> bool {
        let (rows, column) = (
            [&data.train[..], &data.validation].concat(),
            self.data.columns.expected(),
        );
        let seed = self.prompt.text().to_lowercase();
        let is_missing =
            |row: &Arc<Row>| !seed.contains(&json::as_text(&row.value[column]).to_lowercase());
        match self.rows.scorer {
            ScorerSpec::BuiltIn(kind) => {
                (kind == BuiltInScorer::Label || labels(&rows, column).is_some())
                    && rows.iter().any(is_missing)
            }
            _ => self.data.columns.human_field.is_some(),
        }
    }

    /// The rules and the scheduler's settings, once the rows are known.
    pub fn rules(
        &self,
        task: &Task,
        data: &Dataset,
        labels: Option<&LabelReader>,
    ) -> (Rules, Pipeline) {
        let (mut rules, pipeline) = match &self.mode {
            Mode::Optimize(run) => {
                let mut rules = Rules {
                    seed_may_score_zero: self.seed_lacks_labels(data),
                    train_labels: self.train_labels(data),
                    ..run.search.rules(task, data, &run.reflection.editing.freeze)
                };
                rules.examples = self.example_rules(task, data, &rules);
                (rules, run.search.pipeline.clone())
            }
            Mode::Eval(_) => (
                Rules::without_search(task.direction(), self.gates.requirements()),
                search::pipeline(&Default::default(), &self.profile),
            ),
        };
        if let Some(labels) = labels {
            self.add_label_rules(&mut rules, data, labels);
        }
        (rules, pipeline)
    }
}

impl PlanBuilder<'_> {
    async fn optimize(
        &mut self,
        run: &OptimizeOptions,
        folders: &Folders,
        limits: &LimitPlan,
        warnings: &Warnings,
    ) -> Option<Mode> {
        let server = self.server(run);
        let search = self.search(run, warnings);
        self.check_components(run);
        let reflection = self.reflection(run, folders).await?;
        let description = self.description(run, server.as_ref(), &search, &reflection, limits);
        Some(Mode::Optimize(Box::new(OptimizePlan {
            search,
            reflection,
            server,
            description,
        })))
    }

    /// The server's components are checked once they are fetched.
    fn check_components(&mut self, run: &OptimizeOptions) {
        if !run.orizu.is_served() {
            let is_plain = self
                .common
                .data
                .seed_candidate
                .as_ref()
                .is_none_or(|given| given.names.is_none());
            let names = self.prompt.names.clone().filter(|_| !is_plain);
            for problem in run.editing.problems_with(names.as_deref()) {
                self.problems.missing(&[PROMPT], problem);
            }
        }
    }
}
