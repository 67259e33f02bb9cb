//! One metric call: run a candidate on a row, then score the output.

mod baseline;
mod bridge;
mod built_in;
mod cache;
mod folder;
mod function;
mod grade;
mod json_match;
mod judge;
mod label_reader;
mod logged;
mod model;
mod pair;
mod prompt;
pub mod queue;
pub mod rubric_scale;

pub use baseline::WithBaseline;
pub use bridge::Bridge;
pub use built_in::{AnswerMatcher, BuiltInScorer, members};
pub use cache::{Cached, Store};
pub use folder::error_and_usage;
pub use function::Function;
pub use grade::UNREADABLE;
pub use json_match::expected_json;
pub use judge::{
    INSTRUCTIONS as JUDGE_INSTRUCTIONS, Judge, MATERIAL as JUDGE_MATERIAL, rubric_fields,
};
pub use label_reader::LabelReader;
pub use logged::{JudgeAgreement, LoggedOutput, NoScorer};
pub use model::{Composer, KnownAnswers, ModelRunner, conversation};
pub use pair::Pair;
pub use prompt::{PromptTemplate, placeholders};

use crate::data::Row;
use crate::error::Result;
use crate::retry::{Fault, Price, RateLimiters, Severity, UsageMeter};
use crate::search::{Answer, Candidate, Cell, Measurement, Notes};
use crate::task::Task;
use async_trait::async_trait;
use grade::Grade;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RowRules {
    pub timeout: Duration,
    pub retries: u32,

    pub waits_out_rate_limits: bool,
    /// An `error` that a runner or a scorer reports can make its try a failure.
    pub errors_are_failures: bool,
    /// A reply that is cut off gets the worst score, and is not shown to the scorer.
    pub cut_offs_are_failures: bool,
    pub score_range: (f64, f64),
    pub task_price: Option<Price>,
    pub scorer_price: Option<Price>,
}

/// All that a row needs. It is only data, so it can go on a queue.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub task: Arc<Task>,
    pub rules: RowRules,
    pub cell: Cell,
    /// Tells one row's calls apart. The first is 0.
    pub attempt_number: u32,
    /// The call only tests whether the service works.
    pub is_probe: bool,
    pub spend_limit: SpendLimits,
    pub candidate_name: String,
    pub texts: Vec<String>,
    pub row: Arc<Row>,
    /// What the runner gave in an earlier attempt, so that only the scorer is called.
    pub answer: Option<Answer>,
    #[serde(skip)]
    pub meters: RowMeters,
}

impl Job {
    /// A first attempt, with no limit on what it may spend.
    pub fn new(
        task: Arc<Task>,
        rules: RowRules,
        cell: Cell,
        candidate: &Candidate,
        row: Arc<Row>,
    ) -> Self {
        Self {
            task,
            rules,
            cell,
            attempt_number: 0,
            is_probe: false,
            spend_limit: SpendLimits::default(),
            candidate_name: candidate.name.clone(),
            texts: candidate.texts.clone(),
            row,
            answer: None,
            meters: rules.meters(SpendLimits::default()),
        }
    }

    /// A wrong name would be wrong on every row, so it ends the run.
    fn components_run(&self, reply: &Value) -> std::result::Result<Vec<usize>, Fault> {
        let named = self.task.components_named(&reply["components_run"]);
        named.map_err(|problem| Severity::Fatal.fault(problem))
    }
}

/// The dollars that the row may have cost before a try of each role starts. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SpendLimits {
    pub task: Option<f64>,
    pub scorer: Option<f64>,
}

#[derive(Clone, Default)]
pub struct RowMeters {
    pub task: UsageMeter,
    pub scorer: UsageMeter,
}

impl RowRules {
    pub fn meters(&self, spend_limit: SpendLimits) -> RowMeters {
        RowMeters {
            task: UsageMeter::new(self.task_price, spend_limit.task),
            scorer: UsageMeter::new(self.scorer_price, spend_limit.scorer),
        }
    }
}

/// How one attempt at a row ended. The engine decides later whether a failure is the candidate's or an
/// outage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub measurement: Measurement,
    pub notes: Notes,
    /// It failed twice, and another call succeeded in between.
    pub repeated: bool,
    pub timed_out: bool,
    /// It stopped at its spend limit, which is not a failure.
    pub over_limit: bool,
    /// A rate limit is known to be in force.
    pub under_rate_limit: bool,
}

impl Attempt {
    pub fn new(measurement: Measurement, notes: Notes) -> Self {
        Self {
            measurement,
            notes,
            repeated: false,
            timed_out: false,
            over_limit: false,
            under_rate_limit: false,
        }
    }
}

/// Stores a runner's answer before it is scored, so that it is never paid for twice.
pub type KeepAnswer<'a> = &'a (dyn Fn(&Answer) -> Result<()> + Sync);

#[async_trait]
pub trait Evaluator: Send + Sync {
    /// A row that fails is still an attempt. An error ends the run.
    async fn evaluate(
        &self,
        job: &Job,
        limiters: &RateLimiters,
        keep: KeepAnswer<'_>,
    ) -> Result<Attempt>;
}

#[async_trait]
pub trait Runner: Send + Sync {
    async fn run(&self, job: &Job) -> std::result::Result<Answer, Fault>;

    /// What it is given, for `--dry-run`.
    fn input(&self, job: &Job) -> Value;
}

#[async_trait]
pub trait Scorer: Send + Sync {
    async fn score(&self, job: &Job, answer: &Answer) -> std::result::Result<Grade, Fault>;

    /// What it is given, for `--dry-run`.
    fn input(&self, job: &Job, answer: &Answer) -> Value;
    /// Whether it is told of an error that the runner reported.
    fn is_told_of_errors(&self) -> bool {
        false
    }
}
