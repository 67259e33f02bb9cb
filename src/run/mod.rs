//! One run from end to end. Everything that can be refused is refused before the first paid call, and before a run
//! is created on the server.

mod closing;
mod describe;
mod dry_run;
mod fields;
mod history;
mod inputs;
mod result;
mod server_session;
mod start;
mod team;

pub use dry_run::DryRun;

use crate::config::{Config, Options};
use crate::error::{Error, Result};
use crate::host::{Host, Observer, Warnings};
use history::History;
use inputs::Inputs;
use serde::Deserialize;
use serde_json::Value;
use std::sync::Arc;
use team::Team;

pub struct Request {
    pub options: Options,
    pub rows: GivenRows,
    pub functions: Functions,
}

/// Rows that were passed as arrays, by option, each list with the origin of its first row.
pub type GivenRows = std::collections::HashMap<String, (usize, Vec<Value>)>;

/// Which roles the host's own functions play.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Functions {
    pub runner: bool,
    pub scorer: bool,
    pub reflector: bool,
    pub evaluator: bool,
    pub on_event: bool,
}

pub enum Outcome {
    Dry(DryRun),
    /// A run that started has a result, even if it also has an error.
    Ran {
        result: Value,
        error: Option<Error>,
    },
}

/// What every stage of a run is given.
struct Context {
    config: Config,
    functions: Functions,
    host: Host,
    observer: Arc<dyn Observer>,
    warnings: Warnings,
}

pub async fn run(
    request: Request,
    host: Host,
    observer: Arc<dyn Observer>,
    warnings: Warnings,
) -> Result<Outcome> {
    let Request {
        mut options,
        rows,
        functions,
    } = request;
    options.inline_files(&warnings)?;
    let history = options.resume.as_deref().map(History::open).transpose()?;
    if let Some(history) = &history {
        options = Options::resumed(&history.options, &options)?;
    }
    let config = Config::new(options, &host.env, &warnings)?;
    let context = Context {
        config,
        functions,
        host,
        observer,
        warnings,
    };

    let team = Team::gather(&context)?;
    let inputs = Inputs::load(&context, rows, &team, history.as_ref()).await?;
    let workforce = team.assign(&context, &inputs).await?;
    if context.config.options.dry_run {
        return dry_run::try_one_row(&context, inputs, workforce)
            .await
            .map(Outcome::Dry);
    }
    let session = start::start(&context, inputs, workforce, history).await?;
    Ok(closing::run_to_the_end(&context, session).await)
}
