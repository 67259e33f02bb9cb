//! The defaults that `--compat` and `--engine` choose between, side by side.

use super::threads::AutoRule;
use crate::options::limits::{DEFAULT_BUDGET, TRIAL_ITERATIONS};
use crate::options::orizu::OrizuEngine;
use crate::options::{ModeOptions, Options, reflection, rows, search};
use crate::process::Inherited;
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
    pub waits_out_rate_limits: bool,
    /// These two are as in `RowRules`.
    pub errors_are_failures: bool,
    pub cut_offs_are_failures: bool,
    /// The first row or reflection that fails ends the run.
    pub failure_ends_run: bool,
    /// Calls to a model start with several at once, and grow from there.
    pub adapts_to_models: bool,
    /// A seed that errs on every row, or is out of range, is refused.
    pub checks_seed: bool,
    /// A reply that is empty, broken or a duplicate is no candidate.
    pub checks_replies: bool,
    pub stops_when_stuck: bool,
    /// A run may have train rows alone, or no rows.
    pub allows_fixed_tasks: bool,
    /// A prompt that holds a key is refused, and keys in the server's provider settings are hidden.
    pub guards_prompt_secrets: bool,
    pub warns_of_small_budget: bool,
    /// A score outside its range is clamped, where otherwise it stops the run.
    pub clamps_scores: bool,
    /// The reflector sees rows and outputs, and not only scores and feedback.
    pub show_rows: bool,
    /// The reflector is told of other candidates, and long rows are trimmed for it.
    pub brief_reflector: bool,
    /// Sends the events and fields that Orizu added after 0.3.7, and cuts long ones as it does.
    pub newer_events: bool,
    pub inherited: Inherited,
    /// OpenAI is asked not to store requests.
    pub declines_storage: bool,
}

const NATIVE: Profile = Profile {
    search: SearchKind::Racing,
    budget: DEFAULT_BUDGET,
    iterations: Some(TRIAL_ITERATIONS),
    always_capped: false,
    prune: true,
    best: BestRule::Mean,
    favour_front_runner: true,
    tolerance: 1e-9,
    merge: true,
    proposal_jobs: search::DEFAULT_PROPOSAL_JOBS,
    auto_threads: AutoRule::USUAL,
    runner_retries: rows::DEFAULT_RETRIES,
    reflection_attempts: reflection::DEFAULT_ATTEMPTS,
    waits_out_rate_limits: true,
    errors_are_failures: true,
    cut_offs_are_failures: true,
    failure_ends_run: false,
    adapts_to_models: true,
    checks_seed: true,
    checks_replies: true,
    stops_when_stuck: true,
    allows_fixed_tasks: true,
    guards_prompt_secrets: true,
    warns_of_small_budget: true,
    clamps_scores: false,
    show_rows: true,
    brief_reflector: true,
    newer_events: true,
    inherited: Inherited::Usual,
    declines_storage: true,
};

const OFFICIAL: Profile = Profile {
    search: SearchKind::Gepa,
    budget: Preset::Medium,
    iterations: None,
    show_rows: false,
    clamps_scores: true,
    auto_threads: AutoRule::NEWER_ORIZU,
    inherited: Inherited::Official,
    ..NATIVE
};

const LEGACY: Profile = Profile {
    prune: false,
    best: BestRule::RowsWon,
    favour_front_runner: false,
    inherited: Inherited::Usual,
    ..OFFICIAL
};

const V0_3_7: Profile = Profile {
    search: SearchKind::Gepa,
    budget: DEFAULT_BUDGET,
    iterations: Some(TRIAL_ITERATIONS),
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
    waits_out_rate_limits: false,
    errors_are_failures: false,
    cut_offs_are_failures: false,
    failure_ends_run: true,
    adapts_to_models: false,
    checks_seed: false,
    checks_replies: false,
    stops_when_stuck: false,
    allows_fixed_tasks: false,
    guards_prompt_secrets: false,
    warns_of_small_budget: false,
    clamps_scores: true,
    show_rows: true,
    brief_reflector: false,
    newer_events: false,
    inherited: Inherited::Oldest,
    declines_storage: false,
};

impl Profile {
    pub fn of(options: &Options) -> Self {
        let ModeOptions::Optimize(run) = &options.mode else {
            return NATIVE;
        };
        match (run.compat.compat, run.compat.engine) {
            (Some(_), _) => V0_3_7,
            (None, Some(OrizuEngine::Official)) => OFFICIAL,
            (None, Some(OrizuEngine::Legacy)) => LEGACY,
            (None, None) => NATIVE,
        }
    }
}
