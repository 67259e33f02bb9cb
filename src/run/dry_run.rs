//! `--dry-run`: every check, one paid row, and no run.

use super::forecast::{Forecast, Sample};
use super::inputs::Inputs;
use super::roles::Cast;
use super::width::RowWidth;
use super::{Context, opening};
use crate::error::{Code, Error, Result, refuse};
use crate::evaluate::{Attempt, Evaluator, Job};
use crate::host::Stop;
use crate::log::LogFolder;
use crate::retry::RateLimiters;
use crate::search::{Answer, CandidateId, Cell, ErrorSource, Measured, SEED_ID, Split};
use serde_json::{Value, json};
use std::sync::OnceLock;

pub struct DryRun {
    pub findings: Value,
    /// `None` if the row failed.
    pub forecast: Option<Forecast>,
    pub is_eval: bool,
    /// What would go wrong in a real run.
    pub error: Option<Error>,
}

pub async fn try_one_row(context: &Context, inputs: Inputs, cast: Cast) -> Result<DryRun> {
    let config = &context.config;
    let Cast {
        pair: Some(pair),
        secrets,
        workload,
        ..
    } = cast
    else {
        refuse!(
            Internal,
            "a dry run was given a queue. This is a bug in orizu-gepa."
        );
    };
    config
        .options
        .log_root()
        .map(LogFolder::check_writable)
        .transpose()?;
    let limits = opening::limits(context, &inputs);
    let rules = config.rules(&inputs.data, inputs.seed.len(), &inputs.task)?;
    opening::comment_on_limits(context, &limits, &rules);
    let Inputs {
        mut task,
        seed,
        data,
        baseline,
        ..
    } = inputs;
    let is_eval = config.options.evaluating;
    task.run_id = "dry-run".into();
    let cell = Cell {
        candidate: CandidateId::SEED,
        row: if is_eval {
            Split::Test
        } else {
            Split::Validation
        }
        .row(0),
        sample: 0,
    };
    let job = Job {
        task: task.into(),
        rules: config.row_rules,
        cell,
        attempt_number: 0,
        is_probe: true,
        spend_limit: Default::default(),
        candidate_name: SEED_ID.into(),
        texts: seed,
        row: data.row(cell.row).clone(),
        answer: None,
        meters: config.row_rules.meters(Default::default()),
    };
    let (limiters, kept) = (RateLimiters::default(), OnceLock::new());
    let keep = |answer: &Answer| {
        kept.get_or_init(|| answer.clone());
        Ok(())
    };
    let began = std::time::Instant::now();
    let Attempt {
        measurement, notes, ..
    } = tokio::select! {
        attempt = pair.evaluate(&job, &limiters, &keep) => attempt?,
        () = context.host.stopped(Stop::Gently) => refuse!(Interrupted, "the dry run was stopped."),
    };
    let error_of = |source| {
        measurement
            .error
            .as_ref()
            .filter(|error| error.source == source)
            .map(|error| &error.message)
    };
    let scored = kept.get().map(|answer| {
        json!({
            "input": pair.scorer.input(&job, answer),
            "score": if let Measured::Scored(score) = measurement.measured { Some(score) } else { None },
            "feedback": notes.feedback,
            "error": error_of(ErrorSource::Scorer),
        })
    });
    let width = RowWidth::new(context, &data, workload);
    let tested = if is_eval && baseline.is_none() { 1 } else { 2 };
    let example = json!([
        job.row.value,
        kept.get().map(|answer| &answer.output),
        notes.feedback
    ]);
    let sample = Sample {
        measurement: &measurement,
        seconds: began.elapsed().as_secs_f64(),
        prompt_chars: job.texts.iter().map(String::len).sum(),
        example_chars: example.to_string().len(),
        slots: width.range(context),
        test_calls: tested * data.test.len() * config.repeats() as usize,
    };
    let forecast =
        (!measurement.failed()).then(|| Forecast::new(context, &sample, &rules, &limits));
    let findings = json!({
        "rows": { "train": data.train.len(), "validation": data.validation.len(), "test": data.test.len() },
        "num_threads": width.plan.resolved,
        "estimate": forecast,
        "max_metric_calls": limits.metric_calls,
        "likely_iterations": limits.likely_iterations(&rules),
        "row_id": job.row.id,
        "runner": {
            "input": pair.runner.input(&job),
            "output": kept.get().map(|answer| &answer.output),
            "error": error_of(ErrorSource::Candidate),
        },
        "scorer": scored,
        "warnings": context.warnings.all(),
    });
    let out_of_range = measurement.unclamped.map(|score| {
        Code::ScoresOutOfRange.error(format!(
            "the scorer gave {score}, which is out of range. Name its scale with --score-range MIN,MAX."
        ))
    });
    let failure = measurement
        .error
        .map(|error| Code::RunnerFailed.error(secrets.scrubbed(error.message)));
    Ok(DryRun {
        findings: secrets.scrubbed_value(findings),
        forecast,
        is_eval,
        error: failure.or(out_of_range),
    })
}
