//! A runner folder as the candidate runner or the scorer: Orizu's input and output contracts.

use super::grade::reported_error;
use super::{Grade, Job, Runner, Scorer};
use crate::json;
use crate::process::{InstructionSet, Program};
use crate::retry::{Fault, Severity, says_quota_is_spent, says_service_is_unavailable};
use crate::search::Answer;
use crate::search::{Usage, join};
use crate::task::PromptVersion;
use async_trait::async_trait;
use serde_json::{Value, json};

#[async_trait]
impl Runner for Program {
    async fn run(&self, job: &Job) -> Result<Answer, Fault> {
        let set = job.task.instruction_set_with(&job.texts);
        let output = self
            .call(&candidate_input(job), set.as_ref(), job.rules.timeout)
            .await?;
        read_answer(job, output, job.rules.errors_are_failures)
    }

    fn input(&self, job: &Job) -> Value {
        candidate_input(job)
    }
}

pub(super) fn candidate_input(job: &Job) -> Value {
    let (task, set) = (&job.task, job.task.instruction_set_with(&job.texts));
    let mut input = envelope(job, &task.prompt, job.row.value.clone(), set.as_ref());
    if task.is_whole_set() {
        return input;
    }
    input["prompt"]["body"] = join(&job.texts).into();
    if let Some(components) = task.named_texts(&job.texts) {
        input["prompt"]["components"] = components;
    }
    if task.is_chat {
        input["prompt"]["messages"] = task.candidate_value(&job.texts);
    }
    input
}

pub(super) fn read_answer(job: &Job, mut output: Value, retry: bool) -> Result<Answer, Fault> {
    let (error, usage) = error_and_usage(&output, retry)?;
    Ok(Answer {
        components_run: job
            .components_run(&output)
            .map_err(|fault| fault.costing(usage))?,
        output: output["model_response"].take(),
        raw_response: output["raw_api_response"].take(),
        trace: output["trace"].take(),
        spans: output["spans"].take(),
        error,
        usage,
        cut_off: false,
    })
}

#[async_trait]
impl Scorer for Program {
    async fn score(&self, job: &Job, answer: &Answer) -> Result<Grade, Fault> {
        let (input, set) = (
            Scorer::input(self, job, answer),
            job.task.scorer.instruction_set.as_ref(),
        );
        let output = self.call(&input, set, job.rules.timeout).await?;
        let (_, usage) = error_and_usage(&output, job.rules.errors_are_failures)?;
        Grade::read(&output)
            .map(|grade| Grade { usage, ..grade })
            .map_err(|fault| fault.costing(usage))
    }

    fn is_told_of_errors(&self) -> bool {
        true
    }

    fn input(&self, job: &Job, answer: &Answer) -> Value {
        let (scorer, source) = (&job.task.scorer, &job.row.value);
        let with_row = |row| envelope(job, scorer, row, scorer.instruction_set.as_ref());
        let mut about_candidate = json!({
            "candidate_id": job.candidate_name,
            "candidate_raw_response": answer.raw_response,
            "candidate_error": answer.error,
        });
        for (field, value) in [
            ("candidate_trace", &answer.trace),
            ("candidate_spans", &answer.spans),
        ] {
            if !value.is_null() {
                about_candidate[field] = value.clone();
            }
        }
        let Some(field) = &job.task.flat_row_field else {
            return with_row(json::merged(
                json!({ "source_row": source, "candidate_output": answer.output }),
                about_candidate,
            ));
        };
        let row = if source.is_object() {
            source.clone()
        } else {
            json!({ "value": source })
        };
        let beside = json!({
            "model_output": answer.output,
            "subject": {
                "type": "scorer_row",
                "row_id": job.row.id,
                "scorer_version_id": scorer.scorer_version_id,
                "prompt_version_id": scorer.prompt_version_id,
            },
            "scorer": {
                "version_id": scorer.scorer_version_id,
                "metric_key": scorer.metric_key,
                "higher_is_better": scorer.higher_is_better,
            },
            "gepa": about_candidate,
        });
        json::merged(
            with_row(json::merged(
                row,
                json!({ field: answer.output, "candidate_error": answer.error }),
            )),
            beside,
        )
    }
}

fn envelope(job: &Job, context: &PromptVersion, row: Value, set: Option<&InstructionSet>) -> Value {
    let mut input = context.runner_input(&job.task.run_id, row);
    if let Some(set) = set {
        input["instruction_set"] = set.runner_input();
    }
    input
}

impl PromptVersion {
    pub fn runner_input(&self, run_id: &str, row: Value) -> Value {
        let body = self
            .body
            .as_ref()
            .map_or(json!({}), |body| json!({ "body": body }));
        let prompt = json::merged(
            body,
            json!({ "body_kind": self.body_kind, "provider_settings": self.provider_settings }),
        );
        let mut input = json!({
            "row": null,
            "prompt": prompt,
            "prompt_version_id": self.prompt_version_id,
            "runner_version_id": self.runner_version_id,
            "run_id": run_id,
        });
        input["row"] = row;
        input
    }
}

/// A runner that sets `error` has still answered, unless the error is one to try again after.
pub fn error_and_usage(output: &Value, retry: bool) -> Result<(Option<String>, Usage), Fault> {
    let figure = |field: &str| {
        json::as_text(&output[field])
            .parse::<f64>()
            .ok()
            .filter(|n| (0.0..1e15).contains(n))
    };
    let count = |field| figure(field).map(|count| count.round() as u64);
    let usage = Usage {
        token_in: count("token_in"),
        token_out: count("token_out"),
        cost_usd: figure("cost_usd"),
        latency_ms: count("latency_ms"),
        ..Usage::NONE
    };
    let marked = output["retryable"]
        .as_bool()
        .or(output["error"]["retryable"].as_bool());
    let Some(error) = reported_error(output) else {
        return Ok((None, usage));
    };
    let severity = match (Severity::of_text(&error), marked) {
        _ if !retry => return Ok((Some(error), usage)),
        (Severity::Permanent, _) if says_quota_is_spent(&error) => Severity::Permanent,
        (Severity::RateLimited, None | Some(true)) => Severity::RateLimited,
        (_, Some(true)) => Severity::Transient,
        (_, None) if says_service_is_unavailable(&error) => Severity::Transient,
        _ => return Ok((Some(error), usage)),
    };
    Err(severity.fault(format!("reported: {error}")).costing(usage))
}
