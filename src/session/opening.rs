//! A new run gets its id, its folder and its journal. A resumed one gets its own back.

use super::inputs::Inputs;
use super::{Context, description};
use crate::error::{Result, refuse};
use crate::flag::{AUTO_PROMOTE, FINISH_ON_BUDGET};
use crate::host::Stop;
use crate::log::LogFolder;
use crate::options::values::JsonObject;
use crate::orizu;
use crate::plan::threads::ThreadPlan;
use crate::record::{Journal, LockedJournal, Record, Replay, Start};
use crate::search::{Ending, Limits, Rules, Status, Step, StopReason};
use crate::secrets::Secrets;
use serde_json::Value;
use std::path::Path;
use tokio::task::block_in_place;

/// A run that is ready to be wired up.
pub struct Opening {
    pub past: Replay,
    pub folder: Option<LogFolder>,
    pub journal: Option<Journal>,
    /// A resumed run's ending, if nothing given to the resume can change it.
    pub settled: Option<Ending>,
    /// What a resumed run does first.
    pub resumption: Option<Step>,
}

/// Says which limits were assumed, and whether they are too low to be of use.
pub fn comment_on_limits(Context { plan, warnings, .. }: &Context, limits: &Limits, rules: &Rules) {
    if let Some(hint) = &plan.limits.hint {
        warnings.add(hint);
    }
    let needed = rules.validation_rows as u64 + rules.worst_iteration();
    if let Some(limit) = limits.metric_calls
        && limit < needed
        && plan.profile.warns_of_small_budget
    {
        warnings.add(format!(
            "a budget of {limit} metric calls cannot pay for the seed and one child, which take {needed}. The run goes over it or tries no child, so name a larger one, or use fewer validation rows."
        ));
    }
}

pub fn journaled_options(context: &Context, secrets: &Secrets) -> JsonObject {
    let options = context.plan.stored_options.iter();
    options
        .map(|(name, value)| (name.clone(), secrets.scrubbed_value(value)))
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
    let (Some(client), Some(run)) = (&inputs.client, context.plan.server()) else {
        return Ok(local_id());
    };
    let (task, is_newer) = (&inputs.task, context.plan.profile.newer_events);
    tokio::select! {
        created = orizu::create_run(client, run, task, is_newer, metadata, log_root, &context.warnings) => created,
        () = context.host.stopped(Stop::Now) => {
            refuse!(Interrupted, "stopped while creating the run, which the dashboard may show as empty.")
        }
    }
}

impl Opening {
    pub async fn begin(
        context: &Context,
        inputs: &Inputs,
        threads: &ThreadPlan,
        secrets: &Secrets,
        remote_runner: Option<Value>,
    ) -> Result<Self> {
        let Inputs {
            task,
            seed,
            data,
            client,
            labels,
        } = inputs;
        let (plan, log_root) = (&context.plan, context.plan.logs.root());
        log_root.map(LogFolder::check_writable).transpose()?;
        let (rules, pipeline) = plan.rules(task, data, labels.as_deref());
        let limits = plan.limits.resolve(task, data);
        comment_on_limits(context, &limits, &rules);
        let deployed_version = remote_runner
            .as_ref()
            .map(|runner| runner["deployed_version"].clone())
            .unwrap_or_default();
        let metadata = secrets.scrubbed_value(description::metadata(
            context,
            inputs,
            threads,
            remote_runner,
        ));
        let description = plan
            .optimize()
            .map(|run| description::for_run_started(run, &rules, threads));
        let mut start = Start {
            options: journaled_options(context, secrets),
            server: client.as_ref().map(|client| secrets.scrubbed(client.url())),
            left_out_rows: data.left_out,
            deployed_version,
            description: secrets.scrubbed_value(description),
            ..Start::new(task.clone(), seed.clone(), rules, limits, pipeline)
        };
        start.task.run_id = run_id(context, inputs, &metadata, log_root).await?;
        let folder = log_root
            .map(|root| LogFolder::create(root, &start.task.run_id, secrets.clone()))
            .transpose()?;
        let mut journal = None;
        if let Some(folder) = &folder {
            let run_file = description::run_file(context, threads, &start.task.run_id, metadata);
            journal = Some(block_in_place(|| {
                fill(folder, &mut start, inputs, run_file)
            })?);
        }
        Ok(Self {
            past: Replay::new(start),
            folder,
            journal,
            settled: None,
            resumption: None,
        })
    }

    pub fn reopen(
        context: &Context,
        inputs: &Inputs,
        (mut past, journal): (Replay, LockedJournal),
        secrets: &Secrets,
    ) -> Result<Self> {
        let mut journal = journal.into_journal()?;
        let limits = context.plan.limits.resolve(&inputs.task, &inputs.data);
        let options = journaled_options(context, secrets);
        let same_limits = limits == *past.state.limits();
        let same_close = [FINISH_ON_BUDGET, AUTO_PROMOTE]
            .iter()
            .all(|flag| past.options.get(flag.0) == options.get(flag.0));
        let after_failure = past
            .ending
            .as_ref()
            .is_some_and(|ending| ending.status == Status::Failed);
        let can_go_on = after_failure || !same_limits || !same_close;
        let settled = past
            .ending
            .clone()
            .filter(|ending| !can_go_on && ending.reason != StopReason::Interrupted);
        if options != past.options {
            journal.append(&[Record::Options(options)])?;
        }
        let folder = LogFolder {
            path: context.plan.logs.resume.clone().unwrap_or_default(),
            secrets: secrets.clone(),
        };
        let mut resumption = None;
        if settled.is_none() {
            folder.forget_ending();
            if past.ending.is_some() || !same_limits {
                resumption = Some(Step::Resume {
                    limits,
                    after_failure,
                });
            }
        }
        // The journal's copy has no keys.
        past.start.task = inputs.task.clone();
        Ok(Self {
            past,
            folder: Some(folder),
            journal: Some(journal),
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
    kept.folder = std::path::absolute(&folder.path)
        .ok()
        .map(|path| path.to_string_lossy().into());
    kept.redacted_rows = Some(crate::record::rows::redacted(&inputs.data, &folder.secrets));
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
