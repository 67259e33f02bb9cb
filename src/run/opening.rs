//! A new run gets its id, its folder and its journal. A resumed one gets its own back.

use super::history::{History, ServerState};
use super::inputs::Inputs;
use super::{Context, describe};
use crate::config::threads::ThreadPlan;
use crate::error::{Result, refuse};
use crate::host::Stop;
use crate::log::{Journal, LogFolder, Outputs, Record, Start, Totals};
use crate::orizu;
use crate::search::{Ending, Limits, Rules, State, Status, Step, StopReason};
use crate::secrets::Secrets;
use crate::task::Task;
use serde_json::{Map, Value};
use std::path::Path;
use tokio::task::block_in_place;

/// A run that is ready to be wired up.
pub struct Opening {
    pub start: Start,
    pub folder: Option<LogFolder>,
    pub journal: Option<Journal>,
    pub state: State,
    pub is_resumed: bool,
    pub outputs: Outputs,
    pub totals: Totals,
    pub server: ServerState,
    /// A resumed run's ending, if nothing given to the resume can change it.
    pub settled: Option<Ending>,
    /// What a resumed run does first.
    pub resumption: Option<Step>,
}

pub fn limits(
    context: &Context,
    Inputs {
        task, data, seed, ..
    }: &Inputs,
) -> Limits {
    context.config.limits.resolve(
        if task.fixed_tasks {
            0
        } else {
            data.train.len()
        },
        data.validation.len(),
        seed.len(),
    )
}

/// Says which limits were assumed, and whether they are too low to be of use.
pub fn comment_on_limits(context: &Context, limits: &Limits, rules: &Rules) {
    let warnings = &context.warnings;
    if context.config.options.evaluating {
        return;
    }
    context
        .config
        .limits
        .hint
        .iter()
        .for_each(|hint| warnings.add(hint));
    let needed = rules.validation_rows as u64 + rules.worst_iteration();
    if let Some(limit) = limits
        .metric_calls
        .filter(|limit| *limit < needed && context.config.profile.guarded)
    {
        warnings.add(format!(
            "a budget of {limit} metric calls cannot pay for the seed and one child, which take {needed}. The run goes over it or tries no child, so name a larger one, or use fewer validation rows."
        ));
    }
}

/// The options for the journal, with the project pinned so that a resume does not need it.
fn journaled_options(context: &Context, secrets: &Secrets) -> Map<String, Value> {
    let mut options = context.config.options.for_journal();
    options.project = context
        .config
        .server
        .as_ref()
        .map(|run| run.project.clone());
    let named = options.named().into_iter();
    named
        .map(|(name, value)| (name, secrets.scrubbed_value(value)))
        .collect()
}

/// Sorts by time, in UTC.
fn local_id() -> String {
    let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    let time = now.replace(['-', ':', 'Z'], "").replace('T', "-");
    format!("{time}-{:06x}", rand::random_range(0..1u32 << 24))
}

async fn run_id(
    context: &Context,
    inputs: &Inputs,
    metadata: &Value,
    log_root: Option<&Path>,
) -> Result<String> {
    let (Some(client), Some(run)) = (&inputs.client, &context.config.server) else {
        return Ok(local_id());
    };
    let scorer_id = inputs
        .task
        .scorer
        .scorer_version_id
        .as_ref()
        .unwrap_or(&run.scorer_version_id);
    tokio::select! {
        created = orizu::create_run(client, run, scorer_id, metadata, log_root, &context.warnings) => created,
        () = context.host.stopped(Stop::Now) => {
            refuse!(Interrupted, "stopped while creating the run, which the dashboard may show as empty.")
        }
    }
}

impl Opening {
    pub async fn begin(
        context: &Context,
        inputs: &Inputs,
        plan: &ThreadPlan,
        secrets: &Secrets,
    ) -> Result<Self> {
        let config = &context.config;
        let log_root = config.options.log_root();
        log_root.map(LogFolder::check_writable).transpose()?;
        let rules = config.rules(&inputs.data, inputs.seed.len(), &inputs.task)?;
        let limits = limits(context, inputs);
        comment_on_limits(context, &limits, &rules);
        let metadata = secrets.scrubbed_value(describe::metadata(context, inputs, plan));
        let run_id = run_id(context, inputs, &metadata, log_root).await?;
        let mut start = Start {
            options: journaled_options(context, secrets),
            task: Task {
                run_id,
                ..inputs.task.clone()
            },
            server: inputs
                .client
                .as_ref()
                .map(|client| secrets.scrubbed(client.url())),
            seed: inputs.seed.clone(),
            limits,
            pipeline: config.pipeline.clone(),
            data_fingerprint: Default::default(),
            left_out_rows: inputs.data.left_out,
            description: secrets.scrubbed_value(describe::for_run_started(context, &rules, plan)),
            rules,
        };
        let folder = log_root
            .map(|root| LogFolder::create(root, &start.task.run_id, secrets.clone()))
            .transpose()?;
        let mut journal = None;
        if let Some(folder) = &folder {
            let run_file =
                describe::run_file(context, &start.rules, plan, &start.task.run_id, metadata);
            journal = Some(block_in_place(|| {
                fill(folder, &mut start, inputs, run_file)
            })?);
        }
        Ok(Self {
            state: State::new(
                start.rules.clone(),
                start.limits.clone(),
                start.seed.clone(),
            ),
            start,
            folder,
            journal,
            is_resumed: false,
            outputs: Outputs::default(),
            totals: Totals::default(),
            server: ServerState::default(),
            settled: None,
            resumption: None,
        })
    }

    pub fn reopen(
        context: &Context,
        inputs: &Inputs,
        history: History,
        secrets: &Secrets,
    ) -> Result<Self> {
        let History {
            folder,
            journal,
            start,
            options,
            state,
            outputs,
            totals,
            ending,
            server,
            ..
        } = history;
        let mut journal = journal.into_journal()?;
        let (limits, now) = (limits(context, inputs), journaled_options(context, secrets));
        let same_limits = limits == *state.limits();
        let same_close = ["finishOnBudget", "autoPromote"]
            .iter()
            .all(|name| options.get(*name) == now.get(*name));
        let after_failure = ending
            .as_ref()
            .is_some_and(|ending| ending.status == Status::Failed);
        let has_ended = ending.is_some();
        let can_go_on = after_failure || !same_limits || !same_close;
        let settled =
            ending.filter(|ending| !can_go_on && ending.reason != StopReason::Interrupted);
        if now != options {
            journal.append(&[Record::Options(now)])?;
        }
        let folder = LogFolder {
            path: folder,
            secrets: secrets.clone(),
        };
        let mut resumption = None;
        if settled.is_none() {
            folder.forget_ending();
            if has_ended || !same_limits {
                resumption = Some(Step::Resume {
                    limits,
                    after_failure,
                });
            }
        }
        Ok(Self {
            start: Start {
                task: inputs.task.clone(),
                ..start
            },
            folder: Some(folder),
            journal: Some(journal),
            state,
            is_resumed: true,
            outputs,
            totals,
            server,
            settled,
            resumption,
        })
    }
}

/// The files that a log folder starts with.
fn fill(
    folder: &LogFolder,
    start: &mut Start,
    inputs: &Inputs,
    run_file: Value,
) -> Result<Journal> {
    start.data_fingerprint = inputs.data.fingerprint();
    folder.write_json("run.json", run_file)?;
    folder.write_json("prompt_context.json", &start.task.prompt)?;
    folder.write_json("scorer_context.json", &start.task.scorer)?;
    folder.write_data(&inputs.data)?;
    let mut kept = start.clone();
    for context in [&mut kept.task.prompt, &mut kept.task.scorer] {
        folder.secrets.scrub_value(&mut context.provider_settings);
    }
    kept.task
        .scorer
        .body
        .iter_mut()
        .for_each(|body| folder.secrets.scrub(body));
    let mut journal = Journal::create(&folder.path)?;
    journal.append(&[Record::Start(Box::new(kept))])?;
    Ok(journal)
}
