//! A runner folder as the candidate runner or the scorer: Orizu's input and output contracts.

use super::verdict::reported_error;
use super::{Answer, Job, Runner, Scorer, Verdict};
use crate::config::{Options, defaults};
use crate::error::refuse;
use crate::json;
use crate::process::{InstructionSet, Program};
use crate::retry::{Fault, is_rate_limit};
use crate::search::{Usage, join};
use crate::task::Context;
use async_trait::async_trait;
use serde_json::{Value, json};

#[async_trait]
impl Runner for Program {
    async fn run(&self, job: &Job) -> Result<Answer, Fault> {
        let mut output = self
            .call(
                &Runner::input(self, job),
                candidate_set(job).as_ref(),
                job.policy.timeout,
            )
            .await?;
        let (error, usage) = Answer::error_and_usage(&output, job.policy.retry_reported_errors)?;
        Ok(Answer {
            output: output["model_response"].take(),
            raw_response: output["raw_api_response"].take(),
            error,
            usage,
        })
    }

    fn input(&self, job: &Job) -> Value {
        let mut input = envelope(
            job,
            &job.task.prompt,
            job.row.value.clone(),
            candidate_set(job).as_ref(),
        );
        input["prompt"]["body"] = join(&job.texts).into();
        if let Some(components) = job.task.named_texts(&job.texts) {
            input["prompt"]["components"] = components;
        }
        input
    }
}

#[async_trait]
impl Scorer for Program {
    async fn score(&self, job: &Job, answer: &Answer) -> Result<Verdict, Fault> {
        let (input, set) = (
            Scorer::input(self, job, answer),
            job.task.scorer.instruction_set.as_ref(),
        );
        let output = self.call(&input, set, job.policy.timeout).await?;
        let (_, usage) = Answer::error_and_usage(&output, job.policy.retry_reported_errors)?;
        Verdict::read(&output)
            .map(|verdict| Verdict { usage, ..verdict })
            .map_err(|fault| fault.costing(usage))
    }

    fn input(&self, job: &Job, answer: &Answer) -> Value {
        let (scorer, source) = (&job.task.scorer, &job.row.value);
        let with_row = |row| envelope(job, scorer, row, scorer.instruction_set.as_ref());
        let about_candidate = json!({
            "candidate_id": job.key.candidate,
            "candidate_raw_response": answer.raw_response,
            "candidate_error": answer.error,
        });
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

fn candidate_set(job: &Job) -> Option<InstructionSet> {
    job.task
        .prompt
        .instruction_set
        .as_ref()
        .map(|set| set.with_candidate(&join(&job.texts)))
}

fn envelope(job: &Job, context: &Context, row: Value, set: Option<&InstructionSet>) -> Value {
    let mut input = context.runner_input(&job.task.run_id, row);
    if let Some(set) = set {
        input["instruction_set"] = set.runner_input();
    }
    input
}

impl Context {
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

impl Answer {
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
        };
        let marked = output["retryable"]
            .as_bool()
            .or(output["error"]["retryable"].as_bool());
        match reported_error(output) {
            Some(error) if retry && marked.unwrap_or_else(|| is_rate_limit(&error)) => {
                Err(Fault::from_text(format!("reported: {error}")).costing(usage))
            }
            error => Ok((error, usage)),
        }
    }
}

/// The scorer's contract, from the flags or else its manifest. `None` is the `gepa` contract.
pub fn flat_row_field(options: &Options, manifest: &Value) -> crate::error::Result<Option<String>> {
    let given = |flag: &Option<String>, key: &str| {
        flag.clone().or_else(|| json::optional_text(&manifest[key]))
    };
    let contract = given(&options.scorer_input_contract, "scorer_input_contract");
    let field = given(&options.scorer_candidate_field, "candidate_output_field");
    let source = "--scorer-candidate-field (or candidate_output_field in the scorer's manifest)";
    match (
        contract.as_deref().unwrap_or("gepa"),
        field.as_deref().map(str::trim),
    ) {
        ("gepa", None) => Ok(None),
        ("gepa", Some(_)) => refuse!(
            InvalidOption,
            "{source} applies only to flat_row. Leave it out, or set --scorer-input-contract flat_row."
        ),
        ("flat_row", Some("" | "candidate_error")) => {
            refuse!(
                InvalidOption,
                "{source} cannot be blank or candidate_error. Choose another name."
            )
        }
        ("flat_row", field) => Ok(Some(
            field.unwrap_or(defaults::SCORER_CANDIDATE_FIELD).into(),
        )),
        (other, _) => refuse!(
            InvalidOption,
            "--scorer-input-contract (or scorer_input_contract in the manifest) is \"{other}\". Use gepa or flat_row."
        ),
    }
}
