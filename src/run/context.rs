//! What every stage of a run is given.

use crate::config::Config;
use crate::engine::Observer;
use crate::error::{Code, Result};
use crate::host::Host;
use crate::warnings::Warnings;
use serde::Deserialize;
use std::sync::Arc;

/// Which roles the host's own functions play.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Functions {
    pub runner: bool,
    pub scorer: bool,
    /// The scorer function's source text.
    pub scorer_source: String,
    pub reflector: bool,
    pub evaluator: bool,
    pub on_event: bool,
    /// The roles that have a model object: `task`, `baseline`, `judge` or `reflection`.
    pub models: Vec<String>,
}

pub struct Context {
    pub config: Config,
    pub functions: Functions,
    pub host: Host,
    pub observer: Arc<dyn Observer>,
    pub warnings: Warnings,
}

impl Context {
    /// For input that would give wrong scores. A run that has begun must still open, so it is only warned.
    pub fn refuse_unless_resuming(&self, problem: String) -> Result<()> {
        if self.config.options.resume.is_none() {
            return Err(Code::InvalidData.error(problem));
        }
        self.warnings.add(problem);
        Ok(())
    }
}
