//! The user's JS functions as the runner and the scorer.

use super::{Grade, Job, Runner, Scorer};
use crate::data::Row;
use crate::host::Callbacks;
use crate::retry::{Fault, UsageMeter, within};
use crate::search::Answer;
use async_trait::async_trait;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

pub struct Function {
    pub callbacks: Arc<dyn Callbacks>,
    /// The columns that a scorer gets as `input` and `expected`, if they are named.
    pub input_field: Option<String>,
    pub expected_field: Option<String>,
}

impl Function {
    pub async fn call(
        &self,
        role: &str,
        argument: Value,
        timeout: Duration,
        meter: &UsageMeter,
    ) -> Result<Value, Fault> {
        within(timeout, async {
            Ok(self.callbacks.call(role, argument, meter).await?)
        })
        .await
    }

    /// JS already holds the rows that it passed in.
    pub fn row_reference(row: &Row) -> Value {
        row.origin.map_or_else(
            || json!({ "value": row.value }),
            |origin| json!({ "origin": origin }),
        )
    }

    fn argument(job: &Job) -> Value {
        json!({ "candidate": job.task.candidate_value(&job.texts), "row": Self::row_reference(&job.row) })
    }
}

#[async_trait]
impl Runner for Function {
    async fn run(&self, job: &Job) -> Result<Answer, Fault> {
        let mut reply = self
            .call(
                "runner",
                Self::argument(job),
                job.rules.timeout,
                &job.meters.task,
            )
            .await?;
        Ok(Answer {
            output: reply["output"].take(),
            trace: reply["trace"].take(),
            components_run: job.components_run(&reply)?,
            ..Answer::default()
        })
    }

    fn input(&self, job: &Job) -> Value {
        json!({ "candidate": job.task.candidate_value(&job.texts), "row": job.row.value })
    }
}

#[async_trait]
impl Scorer for Function {
    async fn score(&self, job: &Job, answer: &Answer) -> Result<Grade, Fault> {
        let mut argument = Self::argument(job);
        argument["output"] = answer.output.clone();
        if !answer.trace.is_null() {
            argument["trace"] = answer.trace.clone();
        }
        for (name, field) in [
            ("input", &self.input_field),
            ("expected", &self.expected_field),
        ] {
            if let Some(field) = field {
                argument[name] = job.row.value[field].clone();
            }
        }
        let given = self
            .call("scorer", argument, job.rules.timeout, &job.meters.scorer)
            .await?;
        if given["abstains"] == true {
            let feedback = crate::json::optional_text(&given["feedback"]);
            return Ok(Grade {
                abstains: true,
                feedback,
                ..Grade::default()
            });
        }
        // Some libraries give a score of 0 beside the error that stopped them.
        if job.rules.errors_are_failures {
            super::error_and_usage(&given, true)?;
        }
        Grade::read(&if given.is_object() {
            given
        } else {
            json!({ "score": given })
        })
    }

    fn input(&self, job: &Job, answer: &Answer) -> Value {
        crate::json::merged(Runner::input(self, job), json!({ "output": answer.output }))
    }
}
