//! From checked inputs to a running engine: the run's id, its folder, its logs and its link to the server.

use super::history::{History, ServerState};
use super::inputs::Inputs;
use super::server_session::ServerSession;
use super::team::{RowWork, Workforce};
use super::{Context, describe};
use crate::config::Redact;
use crate::config::threads::{Facts, ThreadPlan, Threads};
use crate::engine::{Crew, Engine, Pace, Setup, Slots, Totals};
use crate::env::Secrets;
use crate::error::{Code, Result, refuse};
use crate::host::Stop;
use crate::log::journal::{Journal, Record, Start};
use crate::log::{
    EvaluationLog, EventLog, EventSink, Listener, LogFolder, Recorder, ReflectionLog, TimelineLog,
};
use crate::orizu::{self, Delivery, Encoder, Outbox, Redaction};
use crate::search::{Ending, Event, Limits, Search, Status, Step, StopReason};
use serde_json::{Map, Value};
use std::sync::Arc;
use tokio::sync::watch;
use tokio::task::block_in_place;

pub struct Session {
    pub engine: Engine,
    pub server_session: Option<ServerSession>,
    /// A resumed run's ending, if nothing given to the resume can change it.
    pub settled: Option<Ending>,
    /// What a resumed run does first.
    pub resumption: Option<Step>,
    /// Holds the events of a run with no log folder until the server has them.
    _spool: Option<tempfile::TempDir>,
}

/// A new run or a resumed one, ready to be wired up.
struct Opening {
    start: Start,
    folder: Option<LogFolder>,
    journal: Option<Journal>,
    search: Search,
    replayed: Vec<Event>,
    totals: Totals,
    server: ServerState,
    settled: Option<Ending>,
    resumption: Option<Step>,
}

pub fn thread_plan(
    Context { config, host, .. }: &Context,
    inputs: &Inputs,
    queued: bool,
) -> ThreadPlan {
    let minibatch_size = config.options.minibatch_size.map(|size| size as u64);
    let facts = Facts {
        minibatch_size,
        validation_count: Some(inputs.data.validation.len() as u64),
        ..Facts::default()
    };
    // Rows on a queue take nothing from this machine.
    let threads = if queued && config.threads == Threads::Auto {
        Threads::Count(config.max_threads as u64)
    } else {
        config.threads
    };
    ThreadPlan::new(threads, &facts, &host.env)
}

pub fn limits(context: &Context, Inputs { data, seed, .. }: &Inputs) -> Limits {
    context
        .config
        .limits
        .resolve(data.train.len(), data.validation.len(), seed.len())
}

/// The options for the journal, with the project pinned so that a resume does not need it.
fn journaled_options(context: &Context, secrets: &Secrets) -> Map<String, Value> {
    let mut options = context.config.options.for_journal();
    options.project = context
        .config
        .server
        .as_ref()
        .map(|run| run.project.clone());
    options
        .named()
        .into_iter()
        .map(|(name, value)| (name, secrets.scrubbed_value(value)))
        .collect()
}

async fn begin(
    context: &Context,
    inputs: &Inputs,
    plan: &ThreadPlan,
    secrets: &Secrets,
) -> Result<Opening> {
    let (config, warnings) = (&context.config, &context.warnings);
    let log_root = config
        .options
        .log_dir
        .as_deref()
        .filter(|_| !config.options.no_local_log);
    log_root.map(LogFolder::check_writable).transpose()?;
    config
        .limits
        .hint
        .iter()
        .for_each(|hint| warnings.add(hint));
    let metadata = secrets.scrubbed_value(describe::metadata(context, inputs));
    let run_id = match inputs.client.as_ref().zip(config.server.as_ref()) {
        Some((client, run)) => {
            let scorer_id = inputs
                .task
                .scorer
                .scorer_version_id
                .as_ref()
                .unwrap_or(&run.scorer_version_id);
            tokio::select! {
                created = orizu::create_run(client, run, scorer_id, &metadata, log_root, warnings) => created?,
                () = context.host.stopped(Stop::Now) => refuse!(Interrupted, "stopped while creating the run, which the dashboard may show as empty."),
            }
        }
        None => local_id(),
    };
    let rules = config.rules(&inputs.data, inputs.seed.len(), inputs.task.direction());
    let start = Start {
        options: journaled_options(context, secrets),
        task: crate::task::Task {
            run_id,
            ..inputs.task.clone()
        },
        server: inputs.client.as_ref().map(|client| client.url().into()),
        seed: inputs.seed.clone(),
        limits: limits(context, inputs),
        pipeline: config.pipeline.clone(),
        data_fingerprint: if log_root.is_some() {
            block_in_place(|| inputs.data.fingerprint())
        } else {
            Default::default()
        },
        description: describe::for_run_started(context, &rules, plan),
        rules,
    };
    let folder = log_root
        .map(|root| LogFolder::create(root, &start.task.run_id, secrets.clone()))
        .transpose()?;
    let fill = |folder: &LogFolder| {
        folder.write_json(
            "run.json",
            describe::run_file(context, &start.rules, &start.task.run_id, metadata),
        )?;
        folder.write_json("prompt_context.json", &start.task.prompt)?;
        folder.write_json("scorer_context.json", &start.task.scorer)?;
        folder.write_data(&inputs.data)?;
        let scrubbed = serde_json::from_value(secrets.scrubbed_value(&start));
        let scrubbed = scrubbed.map_err(|cause| {
            Code::Internal.error(format!("cannot journal the options: {cause}."))
        })?;
        let mut journal = Journal::create(&folder.path)?;
        journal.append(&[Record::Start(scrubbed)]).map(|()| journal)
    };
    Ok(Opening {
        journal: block_in_place(|| folder.as_ref().map(fill).transpose())?,
        search: Search::new(
            start.rules.clone(),
            start.limits.clone(),
            start.seed.clone(),
        ),
        start,
        folder,
        replayed: Vec::new(),
        totals: Totals::default(),
        server: ServerState::default(),
        settled: None,
        resumption: None,
    })
}

/// Sorts by time, in UTC.
fn local_id() -> String {
    let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    format!(
        "{}-{:06x}",
        now.replace(['-', ':', 'Z'], "").replace('T', "-"),
        rand::random_range(0..1u32 << 24)
    )
}

fn reopen(
    context: &Context,
    inputs: &Inputs,
    history: History,
    secrets: &Secrets,
) -> Result<Opening> {
    let History {
        folder,
        mut journal,
        start,
        options,
        search,
        events,
        totals,
        ending,
        server,
    } = history;
    let (limits, now) = (limits(context, inputs), journaled_options(context, secrets));
    let same_close = ["finishOnBudget", "autoPromote"]
        .iter()
        .all(|name| options.get(*name) == now.get(*name));
    let after_failure = ending
        .as_ref()
        .is_some_and(|ending| ending.status == Status::Failed);
    let is_final = |ending: &&Ending| !after_failure && ending.reason != StopReason::Interrupted;
    let settled = ending
        .as_ref()
        .filter(is_final)
        .filter(|_| same_close && limits == search.limits)
        .cloned();
    let changes = settled.is_none() && (ending.is_some() || limits != search.limits);
    if now != options {
        journal.append(&[Record::Options(now)])?;
    }
    let folder = LogFolder {
        path: folder,
        secrets: secrets.clone(),
    };
    if settled.is_none() {
        folder.forget_ending();
    }
    let resumption = changes.then_some(Step::Resume {
        limits,
        after_failure,
    });
    Ok(Opening {
        start,
        folder: Some(folder),
        journal: Some(journal),
        search,
        replayed: events,
        totals,
        server,
        settled,
        resumption,
    })
}

pub async fn start(
    context: &Context,
    inputs: Inputs,
    workforce: Workforce,
    history: Option<History>,
) -> Result<Session> {
    let Context {
        config,
        functions,
        host,
        observer,
        warnings,
    } = context;
    let Workforce {
        rows,
        proposer,
        secrets,
    } = workforce;
    let plan = thread_plan(context, &inputs, matches!(rows, RowWork::Queued(_)));
    let Opening {
        start,
        folder,
        journal,
        search,
        replayed,
        totals,
        server,
        settled,
        resumption,
    } = match history {
        Some(history) => reopen(context, &inputs, history, &secrets)?,
        None => begin(context, &inputs, &plan, &secrets).await?,
    };
    let (task, data) = (Arc::new(start.task), Arc::new(inputs.data));
    observer.started(
        &task.run_id,
        folder.as_ref().map(|folder| folder.path.as_path()),
    );

    let redaction = match (config.options.redact, config.options.log_row_snapshots) {
        (Some(Redact::All), _) => Redaction::All,
        (_, true) => Redaction::None,
        _ => Redaction::Rows,
    };
    let encoder = Encoder::new(
        task.clone(),
        data.clone(),
        start.description,
        redaction,
        config.newer_events,
    );
    let spool = (folder.is_none() && inputs.client.is_some())
        .then(tempfile::tempdir)
        .transpose();
    let spool = spool.map_err(|cause| {
        Code::LogFolder.cannot(
            "make a folder in",
            &std::env::temp_dir(),
            cause,
            "Check TMPDIR.",
        )
    })?;
    let event_folder = folder.clone().or(spool.as_ref().map(|spool| LogFolder {
        path: spool.path().into(),
        secrets: secrets.clone(),
    }));
    let event_file = event_folder
        .map(|folder| folder.start_file("events.jsonl"))
        .transpose()?;
    let (event_log, (progress, written)) = (
        event_file.as_ref().map(|file| file.path.clone()),
        watch::channel(0),
    );

    let mut sinks: Vec<Box<dyn EventSink>> = Vec::new();
    if let Some(file) = event_file {
        sinks.push(Box::new(EventLog {
            file,
            encoder: encoder.clone(),
            written: progress,
        }));
    }
    if let Some(folder) = &folder {
        folder.hold_reserve();
        sinks.push(Box::new(EvaluationLog(
            folder.start_file("evaluations.jsonl")?,
            data.clone(),
        )));
        sinks.push(Box::new(ReflectionLog(
            folder.start_file("reflections.jsonl")?,
            data.clone(),
            task.clone(),
        )));
        sinks.push(Box::new(TimelineLog(folder.start_file("timeline.jsonl")?)));
    }
    if functions.on_event {
        let callbacks = host.callbacks.clone();
        sinks.push(Box::new(Listener {
            callbacks,
            encoder: encoder.clone(),
            secrets: secrets.clone(),
            replayed: replayed.len(),
        }));
    }
    let controller_log = folder
        .as_ref()
        .map(|folder| folder.continue_file("controller.jsonl"))
        .transpose()?;
    let recorder = Arc::new(Recorder::new(journal, sinks, config.db_workers)?);
    for event in replayed {
        recorder.publish(event).await;
    }

    let server_session = inputs
        .client
        .zip(event_log)
        .zip(config.server.as_ref())
        .map(|((client, log), run)| {
            let (run_id, reopen) = (task.run_id.clone(), server.ever_ended && settled.is_none());
            let outbox = Outbox {
                run_id: run_id.clone(),
                log,
                written,
                delivered: server.delivered,
                reopen,
                closed: server.closed,
            };
            let delivery =
                Delivery::start(client.clone(), recorder.clone(), warnings.clone(), outbox);
            ServerSession {
                client,
                delivery,
                encoder,
                recorder: recorder.clone(),
                host: host.clone(),
                run_id,
                wait: run.wait,
                known: server,
            }
        });
    let (policy, prices, failure_ends_run) =
        (config.row_policy, config.prices, config.failure_ends_run);
    let crew = Arc::new(Crew {
        evaluator: rows.into_evaluator(),
        proposer,
        task,
        data,
        policy,
        prices,
        secrets,
        failure_ends_run,
    });
    let slots = Slots::new(
        &plan,
        (config.threads == Threads::Adaptive).then_some(config.max_threads),
    );
    let (pace, host, observer, warnings) = (
        Pace::new(start.pipeline, slots, controller_log),
        host.clone(),
        observer.clone(),
        warnings.clone(),
    );
    let engine = Engine::new(Setup {
        search,
        totals,
        crew,
        pace,
        recorder,
        folder,
        host,
        observer,
        warnings,
    });
    Ok(Session {
        engine,
        server_session,
        settled,
        resumption,
        _spool: spool,
    })
}
