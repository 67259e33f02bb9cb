//! Outputs that are already in the data, and a judge of them that is scored against a person.

use super::{Grade, Job, Judge, Runner, Scorer};
use crate::data::chat;
use crate::data::verdicts::{FAIL, PASS};
use crate::retry::Fault;
use crate::search::Answer;
use async_trait::async_trait;
use serde_json::{Value, json};

/// `--output-field`. A conversation's output is its final assistant turn.
pub struct LoggedOutput(pub String);

#[async_trait]
impl Runner for LoggedOutput {
    async fn run(&self, job: &Job) -> Result<Answer, Fault> {
        Ok(Answer {
            output: chat::expected_answer(&job.row.value, Some(&self.0)),
            ..Answer::default()
        })
    }

    fn input(&self, _: &Job) -> Value {
        json!({ "column": self.0 })
    }
}

/// For outputs that will themselves be the expected answers.
pub struct NoScorer;

#[async_trait]
impl Scorer for NoScorer {
    async fn score(&self, job: &Job, _: &Answer) -> Result<Grade, Fault> {
        Ok(Grade {
            score: job.rules.score_range.1,
            ..Grade::default()
        })
    }

    fn input(&self, _: &Job, _: &Answer) -> Value {
        Value::Null
    }
}

/// `--human-field`. The candidate is the judge's rubric, and scores by whether the judge then agrees.
pub struct JudgeAgreement {
    pub judge: Judge,
    pub human_field: String,
}

#[async_trait]
impl Scorer for JudgeAgreement {
    async fn score(&self, job: &Job, answer: &Answer) -> Result<Grade, Fault> {
        let grade = self.judge.grade(&job.texts[0], job, answer).await?;
        let (lowest, highest) = job.rules.score_range;
        let verdict = if grade.score > (lowest + highest) / 2.0 {
            PASS
        } else {
            FAIL
        };
        let human = job.row.value[&self.human_field]
            .as_str()
            .unwrap_or_default();
        let reasoning = grade.feedback.as_deref().unwrap_or("nothing");
        Ok(Grade {
            score: if verdict == human { highest } else { lowest },
            feedback: Some(format!(
                "The person's verdict is {human}. The judge gave {}, which is a {verdict}, and said: {reasoning}",
                grade.score
            )),
            ..grade
        })
    }

    fn input(&self, job: &Job, answer: &Answer) -> Value {
        self.judge.request(&job.texts[0], job, answer)
    }
}
