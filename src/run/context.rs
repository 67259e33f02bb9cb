//! What every stage of a run is given.

use crate::config::Config;
use crate::engine::Observer;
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
