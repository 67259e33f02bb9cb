//! A runner and a scorer on this machine.

use super::{Attempt, Evaluator, Grade, Job, KeepAnswer, Runner, Scorer};
use crate::error::{Code, Result};
use crate::retry::{GaveUp, Role, Severity, Traffic, Tries};
use crate::search::{Answer, Blame, ErrorSource, Measured, Measurement, Notes, RowError, Usage};
use async_trait::async_trait;
use std::sync::Arc;

/// A score may miss its range by a rounding error without being called out of range.
const ROUNDING: f64 = 1e-9;

#[derive(Clone)]
pub struct Pair {
    pub runner: Arc<dyn Runner>,
    pub scorer: Arc<dyn Scorer>,
}

#[async_trait]
impl Evaluator for Pair {
    async fn evaluate(
        &self,
        job: &Job,
        traffic: &Traffic,
        keep: KeepAnswer<'_>,
    ) -> Result<Attempt> {
        let tries = |role| Tries {
            role,
            most: job.rules.retries.saturating_add(1),
            wait_out_limits: job.rules.patient,
        };
        let fresh;
        let answer = match &job.answer {
            Some(kept) => kept,
            None => {
                let tab = &job.tabs.task;
                let answer = match traffic
                    .retry(tries(Role::Runner), tab, || self.runner.run(job))
                    .await
                {
                    Ok(answer) => answer,
                    Err(gave_up) => return failed(job, Role::Runner, gave_up, Usage::default()),
                };
                tab.add(answer.usage);
                fresh = Answer {
                    usage: tab.take(),
                    ..answer
                };
                keep(&fresh)?;
                &fresh
            }
        };
        let score = || self.scorer.score(job, answer);
        match traffic
            .retry(tries(Role::Scorer), &job.tabs.scorer, score)
            .await
        {
            Ok(grade) => Ok(scored(job, answer, grade)),
            Err(gave_up) => failed(job, Role::Scorer, gave_up, answer.usage),
        }
    }
}

fn scored(job: &Job, answer: &Answer, grade: Grade) -> Attempt {
    let (min, max) = job.rules.score_range;
    let score = (grade.score - min) / (max - min);
    let in_range =
        grade.abstains || job.task.unbounded || (-ROUNDING..=1.0 + ROUNDING).contains(&score);
    let from = |source| move |message| RowError { source, message };
    let runners_error = answer.error.clone().map(from(ErrorSource::Candidate));
    job.tabs.scorer.add(grade.usage);
    // Adding zero turns -0 into 0.
    let measured = if grade.abstains {
        Measured::Abstained
    } else if job.task.unbounded {
        Measured::Scored(grade.score + 0.0)
    } else {
        Measured::Scored(score.clamp(0.0, 1.0) + 0.0)
    };
    Attempt {
        measurement: Measurement {
            unclamped: (!in_range).then_some(grade.score),
            metrics: grade.metrics,
            error: runners_error.or(grade.error.map(from(ErrorSource::Scorer))),
            task_usage: answer.usage,
            scorer_usage: job.tabs.scorer.take(),
            ..measured.into()
        },
        notes: Notes {
            feedback: grade.feedback,
            scorer_response: grade.response,
        },
        repeated: false,
        timed_out: false,
    }
}

fn failed(
    job: &Job,
    role: Role,
    GaveUp { fault, repeated }: GaveUp,
    answered: Usage,
) -> Result<Attempt> {
    let message = format!(
        "on row {}, the {} {}",
        job.row.id,
        role.name(),
        fault.message
    );
    if fault.severity == Severity::Fatal {
        return Err(Code::RunnerFailed
            .error(format!("{message}."))
            .caused_by(fault.message));
    }
    let source = if role == Role::Runner {
        ErrorSource::Candidate
    } else {
        ErrorSource::Scorer
    };
    Ok(Attempt {
        measurement: Measurement {
            error: Some(RowError { source, message }),
            task_usage: answered + job.tabs.task.take(),
            scorer_usage: job.tabs.scorer.take(),
            ..Measured::Failed(Blame::Unexplained).into()
        },
        notes: Notes::default(),
        repeated,
        timed_out: fault.severity == Severity::TimedOut,
    })
}
