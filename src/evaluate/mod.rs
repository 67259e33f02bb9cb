//! One metric call: run a candidate on a row, then score the output.

mod baseline;
mod built_in;
mod cache;
mod folder;
mod function;
mod grade;
mod json_match;
mod judge;
mod label;
mod model;
mod number;
mod pair;
mod prompt;
pub mod queue;

pub use baseline::WithBaseline;
pub use built_in::{BuiltInScorer, Comparison, acceptable_answers};
pub use cache::{Cached, Store};
pub use folder::error_and_usage;
pub use function::Function;
pub use judge::{INSTRUCTIONS as JUDGE_INSTRUCTIONS, Judge};
pub use model::{Composer, KnownAnswers, ModelRunner, conversation};
pub use pair::Pair;
pub use prompt::{PromptTemplate, placeholders};

use crate::data::Row;
use crate::error::Result;
use crate::retry::{Fault, Price, Tab, Traffic};
use crate::search::{Answer, Cell, Measurement, Notes};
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
    /// A rate limit is waited out, and a reported `error` that is marked `retryable` is a failed try.
    pub patient: bool,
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
    pub go: u32,
    /// It is there to find out whether the service works.
    pub is_probe: bool,
    pub allowance: Allowance,
    pub candidate_name: String,
    pub texts: Vec<String>,
    pub row: Arc<Row>,
    /// What the runner gave on an earlier go, so that only the scorer is called.
    pub answer: Option<Answer>,
    #[serde(skip)]
    pub tabs: Tabs,
}

/// The dollars that the row may have cost before a try of each role starts. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Allowance {
    pub task: Option<f64>,
    pub scorer: Option<f64>,
}

#[derive(Clone, Default)]
pub struct Tabs {
    pub task: Tab,
    pub scorer: Tab,
}

impl RowRules {
    pub fn tabs(&self, allowance: Allowance) -> Tabs {
        Tabs {
            task: Tab::new(self.task_price, allowance.task),
            scorer: Tab::new(self.scorer_price, allowance.scorer),
        }
    }
}

/// How one go at a row ended. A failure is unexplained until the engine has weighed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub measurement: Measurement,
    pub notes: Notes,
    /// It failed twice, and another call succeeded in between.
    pub repeated: bool,
    pub timed_out: bool,
    /// It stopped short at its allowance, and has not failed.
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

/// Is given a runner's answer before it is scored.
pub type KeepAnswer<'a> = &'a (dyn Fn(&Answer) -> Result<()> + Sync);

#[async_trait]
pub trait Evaluator: Send + Sync {
    /// A row that fails is still an attempt. An error ends the run.
    async fn evaluate(&self, job: &Job, traffic: &Traffic, keep: KeepAnswer<'_>)
    -> Result<Attempt>;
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
