//! One run from end to end. Everything that can be refused is refused before the first paid call,
//! and before a run is created on the server.

mod caching;
mod closing;
mod context;
mod copying;
mod describe;
mod dry_run;
mod eval;
mod expected;
mod fields;
mod forecast;
mod hiding;
mod history;
mod inputs;
mod opening;
mod pricing;
mod result;
mod roles;
mod scorer_check;
mod server_session;
mod specs;
mod splitting;
mod start;
mod streams;
mod width;

pub use context::Functions;
pub use dry_run::DryRun;
pub use eval::Evaluated;
pub use forecast::{Forecast, Part};
pub use inputs::GivenRows;
pub use result::Finished;

use crate::config::{Config, Options};
use crate::engine::Observer;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::warnings::Warnings;
use context::Context;
use history::History;
use inputs::Inputs;
use specs::RoleSpecs;
use std::sync::Arc;
use tokio::task::block_in_place;

pub struct Request {
    pub options: Options,
    pub rows: GivenRows,
    pub functions: Functions,
}

pub enum Outcome {
    Dry(Box<DryRun>),
    Evaluated {
        evaluated: Box<Evaluated>,
        error: Option<Error>,
    },
    /// A run that started has a result, even if it also has an error.
    Ran {
        finished: Box<Finished>,
        error: Option<Error>,
    },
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
    options.inline_files()?;
    let history = block_in_place(|| options.resume.as_deref().map(History::open).transpose())?;
    if let Some(history) = &history {
        options = Options::resumed(&history.options, &options, history.start.rules.search)?;
    }
    let config = Config::new(options, &host.env, &warnings)?;
    let mut context = Context {
        config,
        functions,
        host,
        observer,
        warnings,
    };
    let specs = RoleSpecs::read(&context)?;
    pricing::price_models(&mut context, &specs).await?;
    let mut inputs = Inputs::load(&context, rows, history.as_ref()).await?;
    if history.is_none() {
        inputs.task.flat_row_field.clone_from(&specs.flat_row_field);
    }
    let candidates = history
        .as_ref()
        .map(|history| history.state.texts())
        .unwrap_or_default();
    let cast = roles::cast(specs, &context, &inputs, &candidates).await?;
    if context.config.options.dry_run {
        return dry_run::try_one_row(&context, inputs, cast)
            .await
            .map(|dry_run| Outcome::Dry(Box::new(dry_run)));
    }
    if let Some(history) = &history {
        scorer_check::check(&context, history, &inputs, &cast).await?;
    }
    let session = start::start(&context, inputs, cast, history).await?;
    if context.config.options.evaluating {
        return Ok(eval::run_to_the_end(&context, session).await);
    }
    Ok(closing::run_to_the_end(&context, session).await)
}
