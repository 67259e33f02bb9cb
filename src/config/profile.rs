//! The defaults that `--compat` and `--engine` choose between, side by side.

use super::threads::AutoRule;
use super::values::OrizuEngine;
use super::{Options, defaults};
use crate::search::{BestRule, Preset, SearchKind};

#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// For a local run that names no option of the other search.
    pub search: SearchKind,
    /// With no limit named: this budget, and perhaps a cap on iterations.
    pub budget: Preset,
    pub iterations: Option<u64>,
    /// The cap on iterations applies beside exactly one budget, whatever is named.
    pub always_capped: bool,
    pub prune: bool,
    pub best: BestRule,
    pub favour_front_runner: bool,
    pub tolerance: f64,
    pub merge: bool,
    pub proposal_jobs: usize,
    pub auto_threads: AutoRule,
    pub runner_retries: u32,
    pub reflection_attempts: u32,
    /// Failures are waited out or recorded, where otherwise the first ends the run.
    pub patient: bool,
    /// Seeds and replies are checked, and a run that is stuck ends.
    pub guarded: bool,
    /// A score outside its range is clamped, where otherwise it stops the run.
    pub clamps_scores: bool,
    /// The reflector sees rows and outputs, and not only scores and feedback.
    pub show_rows: bool,
    /// The reflector is told of other candidates, and long rows are trimmed for it.
    pub brief_reflector: bool,
    /// Sends the events and fields that Orizu added after 0.3.7, and cuts long ones as it does.
    pub newer_events: bool,
    /// A key's base URL goes to runners with it, and OpenAI is asked not to store requests.
    pub private: bool,
}

const NATIVE: Profile = Profile {
    search: SearchKind::Racing,
    budget: defaults::BUDGET,
    iterations: Some(defaults::MAX_ITERATIONS),
    always_capped: false,
    prune: true,
    best: BestRule::Mean,
    favour_front_runner: true,
    tolerance: 1e-9,
    merge: true,
    proposal_jobs: defaults::MAX_PROPOSAL_JOBS,
    auto_threads: AutoRule::USUAL,
    runner_retries: defaults::RUNNER_RETRIES,
    reflection_attempts: defaults::REFLECTION_ATTEMPTS,
    patient: true,
    guarded: true,
    clamps_scores: false,
    show_rows: true,
    brief_reflector: true,
    newer_events: true,
    private: true,
};

const OFFICIAL: Profile = Profile {
    search: SearchKind::Gepa,
    budget: Preset::Medium,
    iterations: None,
    show_rows: false,
    clamps_scores: true,
    auto_threads: AutoRule::NEWER_ORIZU,
    ..NATIVE
};

const LEGACY: Profile = Profile {
    prune: false,
    best: BestRule::RowsWon,
    favour_front_runner: false,
    ..OFFICIAL
};

const V0_3_7: Profile = Profile {
    search: SearchKind::Gepa,
    budget: defaults::BUDGET,
    iterations: Some(defaults::MAX_ITERATIONS),
    always_capped: true,
    prune: false,
    best: BestRule::RowsWon,
    favour_front_runner: false,
    tolerance: 0.0,
    merge: false,
    proposal_jobs: 1,
    auto_threads: AutoRule::USUAL,
    runner_retries: 0,
    reflection_attempts: 1,
    patient: false,
    guarded: false,
    clamps_scores: true,
    show_rows: true,
    brief_reflector: false,
    newer_events: false,
    private: false,
};

impl Profile {
    pub fn of(options: &Options) -> Self {
        match (options.compat, options.engine) {
            (Some(_), _) => V0_3_7,
            (None, Some(OrizuEngine::Official)) => OFFICIAL,
            (None, Some(OrizuEngine::Legacy)) => LEGACY,
            (None, None) => NATIVE,
        }
    }
}
