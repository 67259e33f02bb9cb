//! Wires an opened run to its logs, its server and its engine.

use super::Context;
use super::history::History;
use super::inputs::Inputs;
use super::opening::Opening;
use super::roles::Cast;
use super::server_session::ServerSession;
use super::streams::{Sources, Streams};
use super::width::RowWidth;
use crate::config::threads::Threads;
use crate::config::{Config, Redact};
use crate::data::Dataset;
use crate::engine::{Concurrency, Dispatcher, Engine, InputSizes, Roles, Settings, Sinks};
use crate::error::{Result, refuse};
use crate::evaluate::BuiltInScorer;
use crate::log::{Record, Recorder};
use crate::orizu::{Delivery, Dialect, Encoder, Outbox, Redaction};
use crate::retry::Price;
use crate::search::{Ending, Step};
use std::sync::{Arc, Mutex};

pub struct Session {
    pub engine: Engine,
    pub server: Option<ServerSession>,
    pub threads: Threads,
    /// The texts that an eval compares with.
    pub baseline: Option<Vec<String>>,
    /// A resumed run's ending, if nothing given to the resume can change it.
    pub settled: Option<Ending>,
    /// What a resumed run does first.
    pub resumption: Option<Step>,
    _spool: Option<tempfile::TempDir>,
}

fn dialect(config: &Config) -> Dialect {
    Dialect {
        redaction: match (config.options.redact, config.options.log_row_snapshots) {
            (Some(Redact::All), _) => Redaction::All,
            (_, true) => Redaction::None,
            _ => Redaction::Rows,
        },
        newer_events: config.profile.newer_events,
    }
}

/// Only a built-in model is known to be sent, and to charge for, a given part of a row.
fn sizes(config: &Config, data: &Dataset) -> InputSizes {
    let (options, rules) = (&config.options, &config.row_rules);
    let input_price = |model: &Option<String>, price: Option<Price>| {
        model.as_ref().and(price).map(|price| price.rates.input)
    };
    let task = input_price(&options.task_model, rules.task_price);
    let cheapest = task
        .into_iter()
        .chain(input_price(&options.baseline_model, config.baseline_price))
        .reduce(f64::min);
    let reflection = config
        .reflection_price
        .map_or(0.0, |price| price.rates.input);
    match (cheapest, options.scorer) {
        (Some(price), Some(scorer)) if scorer != BuiltInScorer::Judge => {
            InputSizes::new(data.grouping.input_columns.clone(), price, reflection)
        }
        _ => InputSizes::new(Vec::new(), 0.0, reflection),
    }
}

fn warn_if_unverified(context: &Context) {
    let o = &context.config.options;
    if !crate::process::are_verified(&context.host.env)
        && (o.candidate_runner_dir.is_some() || o.scorer_runner_dir.is_some())
    {
        context.warnings.add("the runner folders were not checked against their versions on the server. Only the Orizu CLI does that, and it did not list them as checked. If you meant to launch it, this package's `orizu` bin may have taken its name.");
    }
}

pub async fn start(
    context: &Context,
    inputs: Inputs,
    cast: Cast,
    history: Option<History>,
) -> Result<Session> {
    let Context {
        config,
        host,
        observer,
        warnings,
        ..
    } = context;
    let width = RowWidth::new(context, &inputs.data, cast.workload);
    let sizes = sizes(config, &inputs.data);
    let too_dear =
        (config.options.max_cost_usd).and_then(|limit| sizes.row_dearer_than(limit, &inputs.data));
    if let Some((split, row, usd)) = too_dear {
        refuse!(
            InvalidData,
            "{split} row {} is so long that sending it once would cost about ${usd:.2}, which is more than --max-cost-usd. Shorten or drop the row, or raise the limit.",
            row.id
        );
    }
    let known_scorer = history
        .as_ref()
        .and_then(|history| history.scorer_fingerprint.clone());
    let mut run = match history {
        Some(history) => Opening::reopen(context, &inputs, history, &cast.secrets)?,
        None => Opening::begin(context, &inputs, &width.plan, &cast.secrets).await?,
    };
    let folder = run.folder;
    observer.started(
        &run.start.task.run_id,
        folder.as_ref().map(|folder| folder.path.as_path()),
    );

    let dialect = dialect(config);
    let (task, data, outputs) = (
        Arc::new(run.start.task),
        Arc::new(inputs.data),
        Arc::new(run.outputs),
    );
    let encoder = Encoder::new(
        task.clone(),
        data.clone(),
        outputs.clone(),
        run.start.description,
        dialect,
    );
    let replayed = if run.is_resumed {
        run.state.take_events()
    } else {
        Vec::new()
    };
    let sources = Sources {
        encoder: &encoder,
        task: &task,
        data: &data,
        outputs: &outputs,
        secrets: &cast.secrets,
    };
    let streams = Streams::open(context, &sources, folder.as_ref(), replayed.len())?;
    let recorder = Arc::new(Recorder::new(
        run.journal,
        outputs,
        run.totals,
        streams.sinks,
        config.db_workers,
    )?);
    if known_scorer.as_ref() != Some(&cast.scorer_fingerprint) {
        recorder.journal(vec![Record::Scorer(cast.scorer_fingerprint)])?;
    }
    for event in replayed {
        recorder.publish(event).await;
    }

    let mut server = None;
    if let (Some(client), Some((log, written)), Some(served)) =
        (inputs.client, streams.event_log, &config.server)
    {
        let outbox = Outbox {
            run_id: task.run_id.clone(),
            log,
            written,
            delivered: run.server.delivered,
            reopen: run.server.ever_ended && run.settled.is_none(),
            closed: run.server.closed,
        };
        server = Some(ServerSession {
            delivery: Delivery::start(client.clone(), recorder.clone(), warnings.clone(), outbox),
            client,
            encoder,
            recorder: recorder.clone(),
            host: host.clone(),
            run_id: task.run_id.clone(),
            wait: served.wait,
            known: run.server,
        });
    }

    let test_calls = (data.test.len() * config.repeats() as usize) as f64;
    let settings = Settings {
        data: data.clone(),
        warnings: warnings.clone(),
        score_range: config.row_rules.score_range,
        clamps_scores: config.profile.clamps_scores || config.server.is_some(),
        failure_ends_run: !config.profile.patient,
        is_runner_free: [config.row_rules.task_price]
            .into_iter()
            .chain(
                config
                    .options
                    .baseline_model
                    .as_ref()
                    .map(|_| config.baseline_price),
            )
            .all(|price| price.is_some_and(Price::is_free)),
        has_cache: config.options.cache_dir.is_some(),
        test_weight: test_calls * sizes.test_row_weight(&data, run.state.seed()),
        is_eval: config.options.evaluating,
    };
    let concurrency = Concurrency::new(run.start.pipeline, width.slots(context));
    let dispatcher = Dispatcher::new(run.state, concurrency, sizes, settings);
    let roles = Roles {
        evaluator: cast.evaluator,
        proposer: cast.proposer,
        task,
        data,
        row_rules: config.row_rules,
        secrets: cast.secrets,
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
    let mut engine = Engine::new(dispatcher, Arc::new(roles), sinks, host.clone());
    if let Some(server) = &server {
        engine.cancellation = server.delivery.cancellation();
        warn_if_unverified(context);
    }
    Ok(Session {
        engine,
        server,
        threads: width.threads,
        baseline: inputs.baseline,
        settled: run.settled,
        resumption: run.resumption,
        _spool: streams.spool,
    })
}
