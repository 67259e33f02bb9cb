//! A runner and a scorer on this machine.

use super::{Attempt, Evaluator, Grade, Job, KeepAnswer, Runner, Scorer};
use crate::error::{Code, Result};
use crate::retry::{Fault, GaveUp, OnRateLimit, RateLimiters, Role, Severity, Tries};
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
        limiters: &RateLimiters,
        keep: KeepAnswer<'_>,
    ) -> Result<Attempt> {
        let attempt = self.run_and_score(job, limiters, keep).await?;
        Ok(Attempt {
            under_rate_limit: limiters.is_under_a_limit(Role::Runner)
                || limiters.is_under_a_limit(Role::Scorer),
            ..attempt
        })
    }
}

impl Pair {
    async fn run_and_score(
        &self,
        job: &Job,
        limiters: &RateLimiters,
        keep: KeepAnswer<'_>,
    ) -> Result<Attempt> {
        let tries = |role| Tries {
            role,
            most: job.rules.retries.saturating_add(1),
            on_rate_limit: match (job.rules.waits_out_rate_limits, job.is_probe) {
                (false, _) => OnRateLimit::Fail,
                (true, true) => OnRateLimit::Wait,
                (true, false) => OnRateLimit::WaitUnlessSingledOut,
            },
        };
        let fresh;
        let (answer, spent_usd) = match &job.answer {
            Some(kept) => (kept, 0.0),
            None => {
                let meter = &job.meters.task;
                let answer = match limiters
                    .retry(tries(Role::Runner), meter, || self.run(job))
                    .await
                {
                    Ok(answer) => answer,
                    Err(gave_up) => return failed(job, Role::Runner, gave_up, Usage::default()),
                };
                meter.add(answer.usage);
                fresh = Answer {
                    usage: meter.take(),
                    ..answer
                };
                keep(&fresh)?;
                (&fresh, fresh.usage.cost_usd.unwrap_or(0.0))
            }
        };
        if answer.cut_off {
            return Ok(cut_off(answer));
        }
        let meter = job.meters.scorer.after_spending(spent_usd);
        match limiters
            .retry(tries(Role::Scorer), &meter, || {
                self.scorer.score(job, answer)
            })
            .await
        {
            Ok(grade) => Ok(scored(job, answer, grade)),
            Err(gave_up) => failed(job, Role::Scorer, gave_up, answer.usage),
        }
    }

    /// An error with no output is an answer only to a scorer that is told of it.
    async fn run(&self, job: &Job) -> std::result::Result<Answer, Fault> {
        let answer = self.runner.run(job).await?;
        match &answer.error {
            Some(error)
                if answer.output.is_null()
                    && job.rules.errors_are_failures
                    && !self.scorer.is_told_of_errors() =>
            {
                Err(Severity::Permanent
                    .fault(format!("reported: {error}"))
                    .costing(answer.usage))
            }
            _ => Ok(answer),
        }
    }
}

/// The model did reply, so the failure is the candidate's own, and needs no second try to show it.
fn cut_off(answer: &Answer) -> Attempt {
    let measurement = Measurement {
        error: (answer.error.clone()).map(|message| RowError {
            source: ErrorSource::Candidate,
            message,
        }),
        cut_off: true,
        task_usage: answer.usage,
        ..Measured::Failed(Blame::Candidate).into()
    };
    Attempt::new(measurement, Notes::default())
}

fn scored(job: &Job, answer: &Answer, grade: Grade) -> Attempt {
    let (min, max) = job.rules.score_range;
    let score = (grade.score - min) / (max - min);
    let in_range =
        grade.abstains || job.task.unbounded || (-ROUNDING..=1.0 + ROUNDING).contains(&score);
    let from = |source| move |message| RowError { source, message };
    let runners_error = answer.error.clone().map(from(ErrorSource::Candidate));
    job.meters.scorer.add(grade.usage);
    // Adding zero turns -0 into 0.
    let measured = if grade.abstains {
        Measured::Abstained
    } else if job.task.unbounded {
        Measured::Scored(grade.score + 0.0)
    } else {
        Measured::Scored(score.clamp(0.0, 1.0) + 0.0)
    };
    let measurement = Measurement {
        unclamped: (!in_range).then_some(grade.score),
        metrics: grade.metrics,
        components_run: answer.components_run.clone(),
        error: runners_error.or(grade.error.map(from(ErrorSource::Scorer))),
        task_usage: answer.usage,
        scorer_usage: job.meters.scorer.take(),
        ..measured.into()
    };
    let notes = Notes {
        feedback: grade.feedback,
        scorer_response: grade.response,
    };
    Attempt::new(measurement, notes)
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
    let source = if role == Role::Runner {
        ErrorSource::Candidate
    } else {
        ErrorSource::Scorer
    };
    if fault.severity == Severity::Fatal {
        let error = Code::RunnerFailed.error(format!("{message}."));
        return Err(error.caused_by(fault.message).blaming(source));
    }
    let measurement = Measurement {
        error: Some(RowError { source, message }),
        task_usage: answered + job.meters.task.take(),
        scorer_usage: job.meters.scorer.take(),
        ..Measured::Failed(Blame::Unexplained).into()
    };
    Ok(Attempt {
        repeated,
        timed_out: fault.severity == Severity::TimedOut,
        over_limit: fault.severity == Severity::OverLimit,
        ..Attempt::new(measurement, Notes::default())
    })
}
