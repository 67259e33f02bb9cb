//! One metric call: run a candidate on a row, then score the output.

mod built_in;
mod folder;
mod function;
mod judge;
mod model;
pub mod queue;
mod verdict;

pub use built_in::Comparison;
pub use folder::flat_row_field;
pub use function::Function;
pub use judge::Judge;
pub use model::{ModelRunner, placeholders};

use crate::data::Row;
use crate::error::{Code, Result};
use crate::retry::{Fault, Severity, Traffic};
use crate::search::{ErrorSource, RowKey, RowOutcome, Usage};
use crate::task::Task;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

const FIRST_RETRY_WAIT: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Policy {
    pub timeout: Duration,
    pub retries: u32,
    /// A reported `error` that is a rate limit, or is marked `retryable`, counts as a failed try.
    pub retry_reported_errors: bool,
    pub score_range: (f64, f64),
}

/// All that a row needs. It is only data, so it can go on a queue.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub task: Arc<Task>,
    pub policy: Policy,
    pub key: RowKey,
    pub texts: Vec<String>,
    pub row: Arc<Row>,
}

#[async_trait]
pub trait Evaluator: Send + Sync {
    /// A row that fails is still an outcome. An error ends the run.
    async fn evaluate(&self, job: &Job, traffic: &Traffic) -> Result<RowOutcome>;
}

#[derive(Debug, Default)]
pub struct Answer {
    pub output: Value,
    pub raw_response: Value,
    pub error: Option<String>,
    pub usage: Usage,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub score: f64,
    pub feedback: Option<String>,
    pub response: Value,
    pub error: Option<String>,
    pub usage: Usage,
}

#[async_trait]
pub trait Runner: Send + Sync {
    async fn run(&self, job: &Job) -> std::result::Result<Answer, Fault>;
    /// What it is given, for `--dry-run`.
    fn input(&self, job: &Job) -> Value;
}

#[async_trait]
pub trait Scorer: Send + Sync {
    async fn score(&self, job: &Job, answer: &Answer) -> std::result::Result<Verdict, Fault>;
    /// What it is given, for `--dry-run`.
    fn input(&self, job: &Job, answer: &Answer) -> Value;
}

/// A runner and a scorer on this machine.
pub struct Pair {
    pub runner: Box<dyn Runner>,
    pub scorer: Box<dyn Scorer>,
}

#[async_trait]
impl Evaluator for Pair {
    async fn evaluate(&self, job: &Job, traffic: &Traffic) -> Result<RowOutcome> {
        let tries = job.policy.retries.saturating_add(1);
        let (answer, task_usage) = traffic
            .retry(tries, FIRST_RETRY_WAIT, || self.runner.run(job))
            .await;
        let answer = match answer {
            Ok(answer) => answer,
            Err(fault) => {
                return failed(
                    job,
                    ErrorSource::Candidate,
                    fault,
                    RowOutcome {
                        task_usage,
                        ..RowOutcome::default()
                    },
                );
            }
        };
        let (verdict, scorer_usage) = traffic
            .retry(tries, FIRST_RETRY_WAIT, || self.scorer.score(job, &answer))
            .await;
        let Answer {
            output,
            raw_response,
            error,
            usage,
        } = answer;
        let answered = RowOutcome {
            output,
            raw_response,
            task_usage: task_usage + usage,
            scorer_usage,
            ..RowOutcome::default()
        };
        let verdict = match verdict {
            Ok(verdict) => verdict,
            Err(fault) => return failed(job, ErrorSource::Scorer, fault, answered),
        };
        let (min, max) = job.policy.score_range;
        let score = (verdict.score - min) / (max - min);
        let errors = [
            (error, ErrorSource::Candidate),
            (verdict.error, ErrorSource::Scorer),
        ];
        let (error, error_source) = errors
            .into_iter()
            .find_map(|(error, source)| Some((error?, source)))
            .unzip();
        Ok(RowOutcome {
            // Adding zero turns -0 into 0.
            score: score.clamp(0.0, 1.0) + 0.0,
            unclamped: (!(-1e-9..=1.0 + 1e-9).contains(&score)).then_some(verdict.score),
            feedback: verdict.feedback,
            scorer_response: verdict.response,
            scorer_usage: scorer_usage + verdict.usage,
            error,
            error_source,
            ..answered
        })
    }
}

fn failed(job: &Job, source: ErrorSource, fault: Fault, so_far: RowOutcome) -> Result<RowOutcome> {
    let role = if source == ErrorSource::Candidate {
        "candidate runner"
    } else {
        "scorer"
    };
    let message = format!("on row {}, the {role} {}", job.row.id, fault.message);
    if fault.severity == Severity::Fatal {
        return Err(Code::RunnerFailed
            .error(format!("{message}."))
            .caused_by(fault.message));
    }
    Ok(RowOutcome {
        score: job.task.direction().worst(),
        error: Some(message),
        error_source: Some(source),
        failed: true,
        ..so_far
    })
}
