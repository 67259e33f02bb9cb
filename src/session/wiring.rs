//! Wires an opened run to its logs, its server and its engine.

use super::Context;
use super::event_sinks::{EventSinks, Sources};
use super::inputs::Inputs;
use super::opening::Opening;
use super::remote_runner::{self, RemoteRunner};
use super::roles::Roles;
use super::server_closing::ServerClosing;
use crate::data::Dataset;
use crate::engine::{
    AdaptiveSlots, CallMaker, Concurrency, Dispatcher, Engine, InputSizes, Settings, Sinks, Slots,
};
use crate::error::{Code, Result, refuse};
use crate::evaluate::LabelReader;
use crate::flag::MAX_COST_USD;
use crate::log::Recorder;
use crate::options::values::Threads;
use crate::orizu::{Delivery, Dialect, Encoder, Outbox};
use crate::plan::threads::ThreadPlan;
use crate::plan::{Caller, Plan, Redaction, ScorerSpec, Workload};
use crate::record::{LockedJournal, Record, Replay};
use crate::retry::Price;
use crate::search::{Candidate, Ending, Pipeline, Step};
use std::sync::{Arc, Mutex};

/// A run or an eval whose engine is ready to go.
pub struct ActiveRun {
    pub engine: Engine,
    pub server: Option<ServerClosing>,
    pub remote_runner: Option<RemoteRunner>,
    /// The ending that the journal has. It is set from the start if nothing given to a resume can change it.
    pub recorded: Option<Ending>,
    /// What a resumed run does first.
    pub resumption: Option<Step>,
    _spool: Option<tempfile::TempDir>,
}

/// Where a run comes from.
#[expect(clippy::large_enum_variant, reason = "there is one of it in a run")]
pub enum Opened {
    New,
    Resumed((Replay, LockedJournal)),
    /// One part of a run over several models, which has opened it.
    Part(Opening),
}

/// The prices of the runner, and of the baseline's if there is one.
fn runner_prices(plan: &Plan) -> impl Iterator<Item = Option<Price>> {
    let baseline = plan.baseline().map(|baseline| baseline.price);
    [plan.rows.rules.task_price].into_iter().chain(baseline)
}

/// Only a task model with a built-in scorer is known to be sent, and to charge for, a given part of a row.
fn input_sizes(plan: &Plan, data: &Dataset) -> Result<InputSizes> {
    let cheapest = runner_prices(plan)
        .flatten()
        .map(|price| price.rates.input)
        .reduce(f64::min);
    let reflection = plan
        .optimize()
        .and_then(|run| run.reflection.price)
        .map_or(0.0, |price| price.rates.input);
    let sizes = match (cheapest, &plan.rows.runner, &plan.rows.scorer) {
        (Some(price), Caller::Model(_), ScorerSpec::BuiltIn(_)) => {
            InputSizes::new(data.grouping.input_columns.clone(), price, reflection)
        }
        _ => InputSizes::new(Vec::new(), 0.0, reflection),
    };
    if let Some(limit) = plan.limits.named.cost_usd
        && let Some((split, row, usd)) = sizes.row_dearer_than(limit, data)
    {
        refuse!(
            InvalidData,
            "{split} row {} is so long that sending it once would cost about ${usd:.2}, which is more than {MAX_COST_USD}. Shorten or drop the row, or raise the limit.",
            row.id
        );
    }
    Ok(sizes)
}

fn slots(plan: &Plan, threads: &ThreadPlan) -> Slots {
    let most = plan.slots.most;
    let adaptive = match (plan.slots.threads, plan.rows.workload) {
        (Threads::Adaptive, Workload::Models) => {
            AdaptiveSlots::within_server(most, plan.rows.model_timeout)
        }
        (Threads::Adaptive, _) => AdaptiveSlots::within_machine(most, threads),
        (fixed, _) => return Slots::new(threads.slots(), None, fixed == Threads::Auto),
    };
    Slots::new(threads.slots().min(most), Some(adaptive), false)
}

pub fn concurrency(plan: &Plan, pipeline: Pipeline, threads: &ThreadPlan) -> Concurrency {
    Concurrency::new(pipeline, slots(plan, threads))
}

fn settings(
    Context { plan, warnings, .. }: &Context,
    data: &Arc<Dataset>,
    labels: Option<Arc<LabelReader>>,
    sizes: &InputSizes,
    seed: &Candidate,
) -> Settings {
    let test_calls = data.test.len() as f64 * f64::from(plan.gates.repeats());
    Settings {
        data: data.clone(),
        labels,
        warnings: warnings.clone(),
        score_range: plan.rows.rules.score_range,
        clamps_scores: plan.profile.clamps_scores || plan.server().is_some(),
        failure_ends_run: plan.profile.failure_ends_run,
        is_runner_free: runner_prices(plan).all(|price| price.is_some_and(Price::is_free)),
        has_cache: plan.rows.cache_dir.is_some(),
        test_weight: test_calls * sizes.test_row_weight(data, seed),
        is_eval: plan.optimize().is_none(),
    }
}

fn warn_if_unverified(
    Context {
        plan,
        host,
        warnings,
        ..
    }: &Context,
) {
    let has_folder = matches!(plan.rows.runner, Caller::Folder(_))
        || matches!(plan.rows.scorer, ScorerSpec::Folder(_));
    if has_folder && !crate::process::are_verified(&host.env) {
        warnings.add("the runner folders were not checked against their versions on the server. Only the Orizu CLI does that, and it did not list them as checked. If you meant to launch it, this package's `orizu` bin may have taken its name.");
    }
}

pub async fn start(
    context: &Context,
    inputs: Inputs,
    roles: Roles,
    opened: Opened,
) -> Result<ActiveRun> {
    let Context {
        plan,
        host,
        observer,
        warnings,
        ..
    } = context;
    let threads = plan.slots.resolve(&inputs.data, &host.env);
    let sizes = input_sizes(plan, &inputs.data)?;
    let mut remote = None;
    if let Some(runner) = &roles.remote_runner {
        remote = Some(
            runner
                .describe()
                .await
                .map_err(|problem| Code::InvalidRunner.error(problem))?,
        );
    }
    let (is_part, is_resume) = match &opened {
        Opened::Part(opening) => (true, opening.resumption.is_some()),
        _ => (false, plan.is_resume()),
    };
    if let (Some(now), Opened::Resumed((past, _))) = (&remote, &opened) {
        remote_runner::check_same_version(&past.start.deployed_version, now)?;
    }
    let Opening {
        mut past,
        folder,
        journal,
        settled,
        resumption,
    } = match opened {
        Opened::Part(opening) => opening,
        Opened::Resumed(resumed) => Opening::reopen(context, &inputs, resumed, &roles.secrets)?,
        Opened::New => Opening::begin(context, &inputs, &threads, &roles.secrets, remote).await?,
    };
    let (task, data, outputs) = (
        Arc::new(past.start.task),
        Arc::new(inputs.data),
        past.outputs,
    );
    if !is_part {
        observer.started(
            &task.run_id,
            folder.as_ref().map(|folder| folder.path.as_path()),
        );
    }

    let dialect = Dialect {
        redaction: plan
            .optimize()
            .map_or(Redaction::Rows, |run| run.description.redaction),
        newer_events: plan.profile.newer_events,
    };
    let encoder = Encoder::new(
        task.clone(),
        data.clone(),
        outputs.clone(),
        past.start.description,
        dialect,
    );
    let replayed = if is_resume {
        past.state.take_events()
    } else {
        Vec::new()
    };
    let sources = Sources {
        encoder: &encoder,
        task: &task,
        data: &data,
        outputs: &outputs,
        secrets: &roles.secrets,
    };
    let event_sinks = EventSinks::open(context, &sources, folder.as_ref(), replayed.len())?;
    let recorder = Arc::new(Recorder::new(
        journal,
        outputs,
        past.totals,
        event_sinks.sinks,
        plan.slots.db_workers,
    )?);
    if past.scorer_fingerprint.as_ref() != Some(&roles.scorer_fingerprint) {
        recorder.journal(vec![Record::Scorer(roles.scorer_fingerprint)])?;
    }
    if past.prices_date != plan.prices_date {
        recorder.journal(vec![Record::PriceList(plan.prices_date.clone())])?;
    }
    for event in replayed {
        recorder.publish(event).await;
    }

    let mut server = None;
    if let (Some(client), Some((log, written)), Some(served)) =
        (inputs.client, event_sinks.event_log, plan.server())
    {
        let outbox = Outbox {
            run_id: task.run_id.clone(),
            log,
            written,
            delivered: past.server.delivered,
            reopen: (past.server.ever_ended && settled.is_none())
                || (past.server.closed && !past.server.knows_ending),
            closed: past.server.closed,
        };
        server = Some(ServerClosing {
            delivery: Delivery::start(client.clone(), recorder.clone(), warnings.clone(), outbox),
            client,
            encoder,
            recorder: recorder.clone(),
            host: host.clone(),
            run_id: task.run_id.clone(),
            wait: served.wait,
            known: past.server,
        });
    }

    let settings = settings(
        context,
        &data,
        inputs.labels.clone(),
        &sizes,
        past.state.seed(),
    );
    let concurrency = concurrency(plan, past.start.pipeline, &threads);
    let dispatcher = Dispatcher::new(past.state, concurrency, sizes, settings);
    let maker = CallMaker {
        evaluator: roles.evaluator,
        rewriter: roles.rewriter,
        task,
        data,
        labels: inputs.labels,
        row_rules: plan.rows.rules,
        secrets: roles.secrets,
    };
    let controller_log = folder
        .as_ref()
        .map(|folder| folder.continue_file("controller.jsonl"))
        .transpose()?;
    let sinks = Sinks {
        recorder,
        folder,
        controller_log: controller_log.map(|log| Arc::new(Mutex::new(log))),
        observer: observer.clone(),
    };
    let mut engine = Engine::new(dispatcher, Arc::new(maker), sinks, host.clone());
    if let Some(server) = &server {
        engine.cancellation = server.delivery.cancellation();
        warn_if_unverified(context);
    }
    Ok(ActiveRun {
        engine,
        server,
        remote_runner: roles.remote_runner,
        recorded: settled,
        resumption,
        _spool: event_sinks.spool,
    })
}
