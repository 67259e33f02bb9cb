//! `--dry-run`: every check, one paid row, and no run.

use super::inputs::Inputs;
use super::team::{RowWork, Workforce};
use super::{Context, start};
use crate::error::{Code, Error, Result, refuse};
use crate::evaluate::{Answer, Evaluator, Job};
use crate::host::Stop;
use crate::log::LogFolder;
use crate::retry::Traffic;
use crate::search::{RowKey, SEED_ID, Split};
use serde_json::{Value, json};

pub struct DryRun {
    pub findings: Value,
    /// What would go wrong in a real run.
    pub error: Option<Error>,
}

pub async fn try_one_row(
    context: &Context,
    inputs: Inputs,
    workforce: Workforce,
) -> Result<DryRun> {
    let (
        config,
        Workforce {
            rows: RowWork::Here(pair),
            secrets,
            ..
        },
    ) = (&context.config, workforce)
    else {
        refuse!(
            Internal,
            "a dry run was given a queue. This is a bug in orizu-gepa."
        );
    };
    config
        .options
        .log_dir
        .as_deref()
        .filter(|_| !config.options.no_local_log)
        .map(LogFolder::check_writable)
        .transpose()?;
    config
        .limits
        .hint
        .iter()
        .for_each(|hint| context.warnings.add(hint));
    let (limits, plan) = (
        start::limits(context, &inputs),
        start::thread_plan(context, &inputs, false),
    );
    let rules = config.rules(&inputs.data, inputs.seed.len(), inputs.task.direction());
    let Inputs {
        mut task,
        seed,
        data,
        ..
    } = inputs;
    task.run_id = "dry-run".into();
    let key = RowKey {
        iteration: 0,
        candidate: SEED_ID.into(),
        split: Split::Validation,
        row: 0,
    };
    let job = Job {
        task: task.into(),
        policy: config.row_policy,
        row: data.row(key.split, key.row).clone(),
        key,
        texts: seed,
    };
    let traffic = Traffic::default();
    let outcome = tokio::select! {
        outcome = pair.evaluate(&job, &traffic) => outcome?,
        () = context.host.stopped(Stop::Gently) => refuse!(Interrupted, "the dry run was stopped."),
    };

    let candidate_erred = outcome.error_source == Some(crate::search::ErrorSource::Candidate);
    let (candidate_error, scorer_error) = if candidate_erred {
        (outcome.error.clone(), None)
    } else {
        (None, outcome.error.clone())
    };
    let answer = Answer {
        output: outcome.output.clone(),
        raw_response: outcome.raw_response.clone(),
        error: candidate_error,
        ..Answer::default()
    };
    let scored = json!({ "input": pair.scorer.input(&job, &answer), "score": (!outcome.failed).then_some(outcome.score), "feedback": outcome.feedback, "error": scorer_error });
    let findings = json!({
        "rows": { "train": data.train.len(), "validation": data.validation.len(), "test": data.test.len() },
        "num_threads": plan.resolved,
        "max_metric_calls": limits.metric_calls,
        "likely_iterations": limits.likely_iterations(rules.trial_rows(), rules.validation_rows),
        "row_id": job.row.id,
        "runner": { "input": pair.runner.input(&job), "output": answer.output, "error": answer.error },
        "scorer": (!(outcome.failed && candidate_erred)).then_some(scored),
        "warnings": context.warnings.all(),
    });
    let out_of_range = outcome.unclamped.map(|score| {
        Code::ScoresOutOfRange.error(format!(
            "the scorer gave {score}, which is out of range. Name its scale with --score-range MIN,MAX."
        ))
    });
    let error = outcome
        .error
        .map(|error| Code::RunnerFailed.error(secrets.scrubbed(error)))
        .or(out_of_range);
    Ok(DryRun {
        findings: secrets.scrubbed_value(findings),
        error,
    })
}
