//! Runs the search and the test split, and ends the run here and on the server.

use super::closing::Closing;
use super::server_closing::Promoted;
use super::wiring::ActiveRun;
use super::{Context, Finished, Outcome};
use crate::engine::{ConcurrencyState, Halt};
use crate::error::Code;
use crate::flag::{FINISH_ON_BUDGET, MAX_COST_USD};
use crate::log::ESTIMATES_FILE;
use crate::options::orizu::OrizuEngine;
use crate::options::values::Threads;
use crate::record::RunRecord;
use crate::results::candidates::CandidateLists;
use crate::results::{RoleUsage, RunResult};
use crate::search::{CandidateId, Ending, Policy, Status, Step, StopReason};
use crate::text::{count, excerpt};
use crate::warnings::Warnings;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use ts_rs::TS;

#[derive(Serialize, TS)]
#[ts(rename = "OptimizeResult", rename_all = "camelCase")]
pub struct FinishedRun {
    #[serde(flatten)]
    pub result: RunResult,
    /// The run's own log folder.
    #[ts(rename = "logDir")]
    pub local_log_dir: Option<String>,
    pub pipeline: PipelineState,
    #[serde(flatten)]
    pub candidates: CandidateLists,
    pub warnings: Vec<String>,
    /// Present if the candidate runner is remote: its name, its deployed version, and the rows that used live data.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional, type = "Record<string, unknown>")]
    pub remote_runner: Option<Value>,
    #[serde(skip)]
    pub elapsed_ms: f64,
}

/// The scheduler's last decision.
#[derive(Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct PipelineState {
    #[serde(flatten)]
    pub concurrency: ConcurrencyState,
    pub suggest_adaptive_threads: bool,
}

pub async fn run_to_the_end(context: &Context, mut active: ActiveRun) -> Outcome {
    let is_new = active.recorded.is_none();
    let mut closing = match active.recorded.clone() {
        Some(ending) => Closing {
            ending,
            error: None,
        },
        None => closing_for(context, search_and_test(context, &mut active).await),
    };
    let estimates = Policy::estimates(active.engine.state().view());
    // The result is on disk before anything waits on the server.
    let early = RunResult::of(
        &active.record(context, &active.outcome(&closing)),
        &estimates,
    );
    active.save_result(&early.for_orizu());
    if is_new {
        end(context, &mut active, &mut closing).await;
    }
    active.flush_logs(&mut closing).await;
    let mut remote_runner = None;
    if let Some(runner) = &active.remote_runner {
        remote_runner = runner
            .describe()
            .await
            .map_err(|problem| context.warnings.add(problem))
            .ok();
    }
    tell_server(
        context,
        &active,
        &mut closing,
        is_new,
        remote_runner.as_ref(),
    )
    .await;

    let (engine, outcome) = (&active.engine, active.outcome(&closing));
    let record = active.record(context, &outcome);
    let result = RunResult::of(&record, &estimates);
    let error = closing.error.or(active.save_result(&result.for_orizu()));
    add_warnings(&context.warnings, &record, &result);
    if let Some(folder) = &engine.sinks.folder {
        let by_name = BTreeMap::from_iter(
            estimates
                .iter()
                .map(|estimate| (&estimate.candidate.name, estimate.score)),
        );
        // Nothing else depends on these files.
        let _ = folder.write_json(ESTIMATES_FILE, by_name);
        if context
            .plan
            .optimize()
            .is_some_and(|run| run.description.engine == Some(OrizuEngine::Official))
        {
            let _ = folder.write_json("lm_stats.json", lm_stats(&result.usage.reflection));
        }
    }
    let concurrency = &engine.dispatcher.concurrency;
    let finished = FinishedRun {
        result,
        local_log_dir: active.close_folder(context, &outcome),
        pipeline: PipelineState {
            concurrency: concurrency.state(record.state),
            suggest_adaptive_threads: context.plan.slots.threads == Threads::Auto
                && concurrency.slots.were_the_bottleneck(),
        },
        candidates: CandidateLists::of(&record, &estimates),
        warnings: context.warnings.all(),
        remote_runner,
        elapsed_ms: record.totals.elapsed_ms,
    };
    Outcome {
        finished: Finished::Run(finished.into()),
        error: error.map(|error| engine.maker.secrets.scrubbed_error(error)),
    }
}

fn lm_stats(usage: &RoleUsage) -> Value {
    let [read, written] = [usage.input_tokens, usage.output_tokens].map(Option::unwrap_or_default);
    let cost = usage.cost_usd.unwrap_or_default();
    json!({ "reflection": { "total_cost": cost, "total_tokens_in": read, "total_tokens_out": written, "total_tokens": read + written } })
}

async fn search_and_test(context: &Context, active: &mut ActiveRun) -> Halt {
    let engine = &mut active.engine;
    if let Err(error) = engine
        .record(Vec::from_iter(active.resumption.take()))
        .await
    {
        return error.into();
    }
    let halt = engine.search().await;
    let is_cut_short = halt.reason.is_failure() || halt.reason == StopReason::Interrupted;
    let best = match engine.state().frontier().best() {
        Some(best) if !is_cut_short && !engine.maker.data.test.is_empty() => best.candidate.id,
        _ => return halt,
    };
    let Some(test_halt) = engine
        .test(&[CandidateId::SEED, best], context.plan.gates.repeats())
        .await
    else {
        return halt;
    };
    if test_halt.reason == StopReason::MaxCost {
        context.warnings.add(format!("{MAX_COST_USD} could not pay for the test split. A resume with a higher limit scores it."));
    }
    test_halt
}

fn closing_for(context: &Context, halt: Halt) -> Closing {
    // Outside a server run, a spent budget is a normal finish.
    let pauses = context
        .plan
        .server()
        .is_some_and(|server| !server.finish_on_budget);
    let status = match halt.reason {
        reason if reason.is_failure() => Status::Failed,
        StopReason::Interrupted => Status::Paused,
        reason if reason.is_spent_budget() && pauses => Status::Paused,
        _ => Status::Succeeded,
    };
    let message = halt.error.as_ref().map(|error| error.message.clone());
    let at_fault = halt.error.as_ref().and_then(|error| error.at_fault);
    Closing {
        ending: Ending {
            seed_fault: at_fault.filter(|_| halt.reason == StopReason::DegenerateSeed),
            ..Ending::new(status, halt.reason, message)
        },
        error: halt.error,
    }
}

/// Rounds that are decided are reported first, even behind one that hangs, so that the events and
/// the promotion have the same winner as the result.
async fn end(context: &Context, active: &mut ActiveRun, closing: &mut Closing) {
    let reports = active
        .engine
        .state()
        .unreported()
        .into_iter()
        .map(Step::Report);
    if let Err(unwritten) = active.engine.record(reports.collect()).await {
        closing.fail(unwritten);
    }
    match promote(context, active, &closing.ending).await {
        Some(Promoted::Sent(promotion)) => closing.ending.promotion = Some(promotion),
        Some(Promoted::Refused(refusal)) => closing.fail(refusal),
        // With no ending recorded, the run stays open for a resume to close.
        Some(Promoted::NotYet(error)) => return closing.error = Some(error),
        None => {}
    }
    active.record_ending(closing).await;
}

async fn promote(context: &Context, active: &ActiveRun, ending: &Ending) -> Option<Promoted> {
    let server = active.server.as_ref()?;
    let best = active.engine.state().frontier().best()?;
    if !context.plan.server()?.auto_promote
        || best.candidate.is_seed()
        || best.violations.shortfall > 0.0
    {
        return None;
    }
    let result = RunResult::of(&active.record(context, ending), &[]);
    if result.is_proven_worse() || !result.unmet_requirements.is_empty() {
        context.warnings.add("promotion was skipped, because on the test rows the winner is worse than the seed, or misses a requirement.");
        return None;
    }
    if ending.status == Status::Paused && ending.reason.is_spent_budget() {
        context.warnings.add(format!("promotion was skipped, because the budget ran out and the run is paused. Resume it with {FINISH_ON_BUDGET} to promote the winner."));
    }
    if ending.status != Status::Succeeded {
        return None;
    }
    server.promote(&best.candidate).await
}

async fn tell_server(
    context: &Context,
    active: &ActiveRun,
    Closing { ending, error }: &mut Closing,
    is_new: bool,
    remote_runner: Option<&Value>,
) {
    if let (Some(server), Some(_)) = (&active.server, &active.recorded)
        && let Err(undelivered) = server
            .close(
                ending,
                &active.engine.state().snapshot(),
                is_new,
                remote_runner,
            )
            .await
    {
        // A cancellation may be what ended the run, and is then told already.
        let is_told = error
            .as_ref()
            .is_some_and(|error| error.message == undelivered.message);
        if error.is_none() && ending.reason != StopReason::Interrupted {
            *error = Some(undelivered);
        } else if !is_told {
            context.warnings.add(undelivered.message);
        }
    }
    if ending
        .promotion
        .as_ref()
        .is_some_and(|promotion| !promotion.is_confirmed())
    {
        error.get_or_insert(Code::Server.error(
            "it is unknown whether the promotion went through, and it is never sent twice. Look for the new version in the dashboard, and if it is missing, promote the winner there.",
        ));
    }
}

pub fn add_warnings(
    warnings: &Warnings,
    RunRecord {
        state,
        totals,
        task,
        ..
    }: &RunRecord,
    result: &RunResult,
) {
    if let Some(passage) = &result.copied_passage {
        warnings.add(format!("the winner copies a passage from a training row (\"{passage}\"). It may have memorized the example, and may leak it."));
    }
    if result.status == Status::Failed {
        return;
    }
    if let Some(error) = &totals.first_row_error {
        let rows = count(totals.errored_rows, "row");
        warnings.add(format!(
            "{rows} had errors. The first: {}",
            excerpt(error, 400)
        ));
    }
    if let Some(passed_over) = state.frontier().passed_over() {
        warnings.add(format!(
            "candidate {} has a better validation mean ({:.3}) than the winner, but rows with no score could overturn that. Have the scorer give a score on every row.",
            passed_over.candidate.name, passed_over.score
        ));
    }
    let (population, evidence) = (state.view().population, state.view().evidence);
    for component in (0..state.seed().texts.len()).filter(|at| !state.rules().frozen.contains(at)) {
        if evidence.never_ran(component) {
            warnings.add(format!(
                "the runner never reported that the component \"{}\" ran, so it had no rows to be rewritten from.",
                task.component_name(component)
            ));
        }
    }
    if let Some(failure) = &population.stalls.last_failure
        && population.spent.failed_reflections == population.spent.proposals
    {
        warnings.add(format!(
            "no reflection gave a new candidate. In the last one, {}.",
            failure.message
        ));
    }
    if !population.deferred.is_empty() {
        let children = count(population.deferred.len(), "accepted candidate");
        warnings.add(format!(
            "the budget could not validate {children}. A resume with a larger budget starts there."
        ));
    }
}
