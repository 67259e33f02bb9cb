//! The interface through which the terminal and the API follow a run.

use crate::retry::Role;
use crate::search::{Budget, Event};
use std::path::Path;

/// Is told of a run's progress, but not of the events that a resume replays.
pub trait Observer: Send + Sync {
    fn started(&self, _run_id: &str, _log_folder: Option<&Path>) {}
    /// A run over several models has come to its next part.
    fn part(&self, _heading: &str) {}
    fn event(&self, _event: &Event) {}
    fn progress(&self, _progress: &Progress) {}
    fn warning(&self, _message: &str) {}
    /// Says which options were worked out, since none was given.
    fn chose(&self, choices: &str) {
        self.warning(choices);
    }
}

pub struct Progress {
    pub budget: Budget,
    pub elapsed_ms: f64,
    /// Of this process, which a resume starts again from zero.
    pub session_ms: f64,
    pub seed_score: Option<f64>,
    pub best_score: Option<f64>,
    /// While test rows run: how many calls are done, and how many there are.
    pub testing: Option<(usize, usize)>,
    pub stopping: bool,
    /// A role that a rate limit is holding back.
    pub held_back: Option<Role>,
    /// Rows are failing, and the run is waiting to see whether the runners come back.
    pub in_outage: bool,
    pub iterations: usize,
    pub reflections: usize,
    pub rows: usize,
    pub slots: usize,
    pub errors: u64,
    pub cost_usd: Option<f64>,
}
