//! The user's JS functions as the runner and the scorer.

use super::{Grade, Job, Runner, Scorer};
use crate::data::Row;
use crate::host::Callbacks;
use crate::retry::{Fault, Tab, within};
use crate::search::Answer;
use async_trait::async_trait;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

pub struct Function(pub Arc<dyn Callbacks>);

impl Function {
    pub async fn call(
        &self,
        role: &str,
        argument: Value,
        timeout: Duration,
        tab: &Tab,
    ) -> Result<Value, Fault> {
        within(timeout, async {
            Ok(self.0.call(role, argument, tab).await?)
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
        Ok(Answer {
            output: self
                .call(
                    "runner",
                    Self::argument(job),
                    job.rules.timeout,
                    &job.tabs.task,
                )
                .await?,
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
        let given = self
            .call("scorer", argument, job.rules.timeout, &job.tabs.scorer)
            .await?;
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
