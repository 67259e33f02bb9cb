//! `--dry-run`: every check, one paid row, and no run.

use super::forecast::{Forecast, Sample};
use super::inputs::Inputs;
use super::roles::Roles;
use super::{Context, Finished, Outcome, opening};
use crate::error::{Code, Result, refuse};
use crate::evaluate::{Attempt, Evaluator, Job};
use crate::flag::SCORE_RANGE;
use crate::host::Stop;
use crate::log::LogFolder;
use crate::options::values::Threads;
use crate::retry::RateLimiters;
use crate::search::{Answer, Candidate, CandidateId, Cell, ErrorSource, Measured, Split};
use serde::Serialize;
use serde_json::{Value, json};
use std::sync::OnceLock;
use ts_rs::TS;

#[derive(Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct DryRunResult {
    #[ts(type = "{ train: number; validation: number; test: number }")]
    pub rows: Value,
    pub num_threads: u64,
    /// From the one row, unless that failed.
    pub estimate: Option<Forecast>,
    pub max_metric_calls: Option<u64>,
    pub likely_iterations: Option<u64>,
    pub row_id: String,
    #[ts(type = "{ input: unknown; output: unknown; error: string | null }")]
    pub runner: Value,
    /// Null if the runner failed.
    #[ts(
        type = "{ input: unknown; score: number | null; feedback: string | null; error: string | null } | null"
    )]
    pub scorer: Value,
    pub warnings: Vec<String>,
}

pub async fn try_one_row(context: &Context, inputs: Inputs, roles: Roles) -> Result<Outcome> {
    let (plan, secrets) = (&context.plan, &roles.secrets);
    let Inputs {
        mut task,
        seed,
        data,
        ..
    } = inputs;
    let Some(pair) = &roles.pair else {
        refuse!(
            Internal,
            "a dry run was given a queue. This is a bug in orizu-gepa."
        );
    };
    plan.logs
        .root()
        .map(LogFolder::check_writable)
        .transpose()?;
    let limits = plan.limits.resolve(&task, &data);
    let (rules, _) = plan.rules(&task, &data);
    opening::comment_on_limits(context, &limits, &rules);

    task.run_id = "dry-run".into();
    let split = if plan.optimize().is_some() {
        Split::Validation
    } else {
        Split::Test
    };
    let cell = Cell {
        candidate: CandidateId::SEED,
        row: split.row(0),
        sample: 0,
    };
    let job = Job {
        is_probe: true,
        ..Job::new(
            task.into(),
            plan.rows.rules,
            cell,
            &Candidate::seed(seed),
            data.row(cell.row).clone(),
        )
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

    let output = kept.get().map(|answer| &answer.output);
    let error_of = |source| {
        measurement
            .error
            .as_ref()
            .filter(|error| error.source == source)
            .map(|error| &error.message)
    };
    let runner = json!({ "input": pair.runner.input(&job), "output": output, "error": error_of(ErrorSource::Candidate) });
    let scorer = kept.get().map(|answer| {
        json!({
            "input": pair.scorer.input(&job, answer),
            "score": if let Measured::Scored(score) = measurement.measured { Some(score) } else { None },
            "feedback": notes.feedback,
            "error": error_of(ErrorSource::Scorer),
        })
    });
    let threads = plan.slots.resolve(&data, &context.host.env);
    let most_slots = if plan.slots.threads == Threads::Adaptive {
        plan.slots.most
    } else {
        threads.slots()
    };
    let tested = if plan.optimize().is_some() || plan.baseline().is_some() {
        2
    } else {
        1
    };
    let sample = Sample {
        measurement: &measurement,
        seconds: began.elapsed().as_secs_f64(),
        prompt_chars: job.texts.iter().map(String::len).sum(),
        example_chars: json!([job.row.value, output, notes.feedback])
            .to_string()
            .len(),
        slots: [threads.slots(), most_slots],
        test_calls: tested * data.test.len() * plan.gates.repeats() as usize,
    };
    let result = DryRunResult {
        rows: json!({ "train": data.train.len(), "validation": data.validation.len(), "test": data.test.len() }),
        num_threads: threads.resolved,
        estimate: (!measurement.failed()).then(|| Forecast::new(plan, &sample, &rules, &limits)),
        max_metric_calls: limits.metric_calls,
        likely_iterations: limits.likely_iterations(&rules),
        row_id: secrets.scrubbed(&job.row.id),
        runner: secrets.scrubbed_value(runner),
        scorer: secrets.scrubbed_value(scorer),
        warnings: context
            .warnings
            .all()
            .into_iter()
            .map(|warning| secrets.scrubbed(warning))
            .collect(),
    };
    let out_of_range = measurement.unclamped.map(|score| {
        Code::ScoresOutOfRange.error(format!("the scorer gave {score}, which is out of range. Name its scale with {SCORE_RANGE} MIN,MAX."))
    });
    let failure = measurement
        .error
        .map(|error| Code::RunnerFailed.error(secrets.scrubbed(error.message)));
    Ok(Outcome {
        finished: Finished::DryRun(result.into()),
        error: failure.or(out_of_range),
    })
}
