//! Opens, wires and closes a run, an eval or a dry run. Everything that can be refused is refused before the
//! first paid call, and before a run is created on the server.

mod answer_checks;
mod cache_keys;
mod choosing;
mod choosing_for_logs;
mod choosing_for_match;
mod closing;
mod description;
mod dry_run;
mod eval;
mod event_sinks;
mod forecast;
mod inputs;
mod models;
mod opening;
mod optimize;
mod prompt_checks;
mod prompt_secrets;
mod remote_runner;
mod roles;
mod scorer_check;
mod server_closing;
mod splitting;
#[cfg(test)]
mod tests;
mod wiring;

pub use dry_run::DryRunResult;
pub use eval::FinishedEval;
pub use forecast::{Forecast, Part};
pub use inputs::GivenRows;
pub use optimize::FinishedRun;

use crate::engine::Observer;
use crate::error::{Code, Error, Result};
use crate::host::Host;
use crate::options::logs::DEFAULT_LOG_DIR;
use crate::options::{Options, Problems};
use crate::plan::{HostObjects, Mode, Plan};
use crate::record::Replay;
use crate::record::folders::{self, Kind};
use crate::warnings::Warnings;
use inputs::Inputs;
use std::sync::Arc;
use tokio::task::block_in_place;
use wiring::Opened;

pub struct Request {
    pub options: Options,
    /// Those that reading the options has found.
    pub problems: Problems,
    pub rows: GivenRows,
    pub objects: HostObjects,
    /// The command as it was typed, for a message that adds to it.
    pub command: Option<String>,
}

#[derive(serde::Serialize)]
#[serde(untagged)]
pub enum Finished {
    Run(Box<FinishedRun>),
    Eval(Box<FinishedEval>),
    DryRun(Box<DryRunResult>),
}

/// Whatever has started has a result, even if it also has an error.
pub struct Outcome {
    pub finished: Finished,
    pub error: Option<Error>,
}

/// What every stage is given.
struct Context {
    plan: Plan,
    host: Host,
    /// The host wants each event.
    has_listener: bool,
    observer: Arc<dyn Observer>,
    warnings: Warnings,
}

impl Context {
    /// For input that would give wrong scores. A run that has begun must still open, so it is only warned.
    fn refuse_unless_resuming(&self, problem: String) -> Result<()> {
        if !self.plan.is_resume() {
            return Err(Code::InvalidData.error(problem));
        }
        self.warnings.add(problem);
        Ok(())
    }
}

/// Replaces a `resume` of `latest` by the newest folder of its kind.
pub fn find_resumed_folder(options: &mut Options) -> Result<()> {
    let kind = if options.is_eval() {
        Kind::Eval
    } else {
        Kind::Run
    };
    let logs = &mut options.common.logs;
    if let Some(folder) = &mut logs.resume {
        *folder = folders::resolve(
            folder,
            logs.log_dir.as_deref().unwrap_or(DEFAULT_LOG_DIR.as_ref()),
            Some(kind),
        )?;
    }
    Ok(())
}

pub async fn run(
    request: Request,
    host: Host,
    observer: Arc<dyn Observer>,
    warnings: Warnings,
) -> Result<Outcome> {
    let Request {
        mut options,
        mut problems,
        rows,
        objects,
        command,
    } = request;
    options.read_files(&mut problems, &warnings);
    find_resumed_folder(&mut options)?;
    let mut resumed = None;
    if let Some(folder) = options.common.logs.resume.clone() {
        let (replay, _) = resumed.insert(block_in_place(|| Replay::lock(&folder))?);
        options = options.on_top_of(&replay.options, replay.start.rules.search, &mut problems)?;
    } else {
        let choices = block_in_place(|| {
            choosing::fill_in(
                &mut options,
                &objects,
                &rows,
                command.as_deref(),
                &mut problems,
                &warnings,
            )
        });
        choices
            .into_iter()
            .for_each(|choices| observer.chose(&choices));
    }
    if options.has_several_models() {
        let plans = models::Plans {
            options,
            objects: &objects,
            host,
            observer,
            warnings,
        };
        plans.check(problems).await?;
        return Box::pin(models::run(plans, rows, resumed)).await;
    }
    let plan = Plan::new(&options, &objects, &host, &warnings, problems).await?;
    let context = &Context {
        plan,
        host,
        has_listener: objects.on_event,
        observer,
        warnings,
    };

    let past = resumed.as_ref().map(|(replay, _)| replay);
    let inputs = Inputs::load(context, rows, past).await?;
    let roles = roles::build(context, &inputs, past).await?;
    if context.plan.logs.dry_run {
        return dry_run::try_a_few_rows(context, inputs, roles).await;
    }
    if let Some(past) = past {
        scorer_check::check(context, past, &inputs, &roles).await?;
    }
    let active = wiring::start(
        context,
        inputs,
        roles,
        resumed.map_or(Opened::New, Opened::Resumed),
    )
    .await?;
    Ok(match &context.plan.mode {
        Mode::Optimize(_) => optimize::run_to_the_end(context, active).await,
        Mode::Eval(baseline) => eval::run_to_the_end(context, active, baseline.as_deref()).await,
    })
}
