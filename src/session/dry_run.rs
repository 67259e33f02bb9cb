//! `--dry-run`: every check, a few paid rows, and no run.

use super::forecast::{Forecast, Sample};
use super::inputs::Inputs;
use super::roles::Roles;
use super::{Context, Finished, Outcome, opening};
use crate::data::{Row, Rows, images};
use crate::error::{Code, Result, refuse};
use crate::evaluate::{Attempt, Evaluator, Job};
use crate::flag::{MAX_COST_USD, PRICE, SCORE_RANGE};
use crate::host::Stop;
use crate::log::LogFolder;
use crate::retry::{Price, RateLimiters};
use crate::search::{
    Answer, Candidate, CandidateId, Cell, ErrorSource, Measured, Measurement, Split, Usage,
};
use serde::Serialize;
use serde_json::{Value, json};
use std::sync::{Arc, OnceLock};
use ts_rs::TS;

#[derive(Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct DryRunResult {
    #[ts(type = "{ train: number; validation: number; test: number }")]
    pub rows: Value,
    pub num_threads: u64,
    /// From the rows that were run, unless the first failed.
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

fn length(row: &Row) -> usize {
    let mut value = row.value.clone();
    images::take(&mut value);
    value.to_string().len()
}

/// After the first row: one of middling length, and a long one.
fn others_to_try(rows: &Rows) -> Vec<usize> {
    let mut others = Vec::from_iter(1..rows.len());
    others.sort_by_cached_key(|index| length(&rows[*index]));
    let mut picked = Vec::from_iter(
        [others.len() / 2, others.len() * 9 / 10]
            .into_iter()
            .filter_map(|at| others.get(at).copied()),
    );
    picked.dedup();
    picked
}

/// The mean of these calls, for an input that is `length_ratio` times as long as theirs.
fn typical(calls: Vec<Usage>, length_ratio: f64, price: Option<Price>) -> Usage {
    let (count, total) = (
        calls.len() as f64,
        calls.into_iter().fold(Usage::NONE, |sum, call| sum + call),
    );
    let input = total.token_in.map(|tokens| tokens as f64 / count);
    let with_length = |cost: f64| match price.zip(input) {
        Some((price, input)) => (cost + input * (length_ratio - 1.0) * price.rates.input / 1e6)
            .max(cost * length_ratio.min(1.0)),
        None => cost * length_ratio,
    };
    Usage {
        token_in: input.map(|tokens| (tokens * length_ratio).round() as u64),
        token_out: total
            .token_out
            .map(|tokens| (tokens as f64 / count).round() as u64),
        cost_usd: total.cost_usd.map(|cost| with_length(cost / count)),
        ..Usage::NONE
    }
}

pub async fn try_a_few_rows(context: &Context, inputs: Inputs, roles: Roles) -> Result<Outcome> {
    let (plan, secrets) = (&context.plan, &roles.secrets);
    let Inputs {
        mut task,
        seed,
        data,
        labels,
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
    let (rules, _) = plan.rules(&task, &data, labels.as_deref());
    opening::comment_on_limits(context, &limits, &rules);

    task.run_id = "dry-run".into();
    let split = if plan.optimize().is_some() {
        Split::Validation
    } else {
        Split::Test
    };
    let (task, seed) = (Arc::new(task), Candidate::seed(seed));
    let job_on = |index| {
        let cell = Cell {
            candidate: CandidateId::SEED,
            row: split.row(index),
            sample: 0,
        };
        Job {
            is_probe: true,
            ..Job::new(
                task.clone(),
                plan.rows.rules,
                cell,
                &seed,
                data.row(cell.row).clone(),
            )
        }
    };
    let job = job_on(0);
    let (limiters, kept) = (RateLimiters::default(), OnceLock::new());
    let keep = |answer: &Answer| {
        kept.get_or_init(|| answer.clone());
        Ok(())
    };
    let began = std::time::Instant::now();
    let Attempt {
        measurement, notes, ..
    } = unless_stopped(
        pair.evaluate(&job, &limiters, &keep),
        context.host.stopped(Stop::Gently),
    )
    .await?;

    let mut tried = vec![(length(&job.row), measurement.clone(), began.elapsed())];
    let rows = if split == Split::Test {
        &data.test
    } else {
        &data.validation
    };
    for index in others_to_try(rows)
        .into_iter()
        .filter(|_| !measurement.failed())
    {
        let (job, began) = (job_on(index), std::time::Instant::now());
        let attempt = unless_stopped(
            pair.evaluate(&job, &limiters, &|_| Ok(())),
            context.host.stopped(Stop::Gently),
        )
        .await?;
        tried.extend(
            (!attempt.measurement.failed())
                .then(|| (length(&job.row), attempt.measurement, began.elapsed())),
        );
    }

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
    let tested = if plan.optimize().is_some() || plan.baseline().is_some() {
        2
    } else {
        1
    };
    let prompt_chars = job.texts.iter().map(String::len).sum();
    let mean = |lengths: Vec<usize>| lengths.iter().sum::<usize>() as f64 / lengths.len() as f64;
    let (of_all, of_tried) = (
        mean(data.all_rows().map(|(_, row)| length(row)).collect()),
        mean(tried.iter().map(|(length, ..)| *length).collect()),
    );
    let length_ratio = (prompt_chars as f64 + of_all) / (prompt_chars as f64 + of_tried);
    let usage = |of: fn(&Measurement) -> Usage, price| {
        typical(
            Vec::from_iter(tried.iter().map(|(_, measurement, _)| of(measurement))),
            length_ratio,
            price,
        )
    };
    let sample = Sample {
        task: usage(
            |measurement| measurement.task_usage,
            plan.rows.rules.task_price,
        ),
        scorer: usage(
            |measurement| measurement.scorer_usage,
            plan.rows.rules.scorer_price,
        ),
        seconds: tried
            .iter()
            .map(|(.., time)| time.as_secs_f64())
            .sum::<f64>()
            / tried.len() as f64,
        prompt_chars,
        example_chars: of_all as usize + json!([output, notes.feedback]).to_string().len(),
        worked_example_chars: roles
            .rewriter
            .as_ref()
            .filter(|_| rules.examples.is_some())
            .map_or(0, |rewriter| {
                rewriter.reader.example_count * rewriter.reader.example_chars
            }),
        slots: threads.slots(),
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
    let has_no_cost = !measurement.failed() && sample.task.cost_usd.is_none();
    let unkept_limit = (has_no_cost && limits.cost_usd.is_some()).then(|| Code::InvalidOption.error(format!("{MAX_COST_USD} cannot be kept, because the runner reports no cost, and no tokens that have a price. Have it report its cost, or give {PRICE} for the role task.")));
    let failure = measurement
        .error
        .map(|error| Code::RunnerFailed.error(secrets.scrubbed(error.message)));
    Ok(Outcome {
        finished: Finished::DryRun(result.into()),
        error: failure.or(out_of_range).or(unkept_limit),
    })
}

async fn unless_stopped(
    attempt: impl Future<Output = Result<Attempt>>,
    stopped: impl Future<Output = ()>,
) -> Result<Attempt> {
    tokio::select! {
        attempt = attempt => attempt,
        () = stopped => refuse!(Interrupted, "the dry run was stopped."),
    }
}
