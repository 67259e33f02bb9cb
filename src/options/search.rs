//! The options that shape the search, and those of the scheduler that overlaps its iterations.

use super::heading;
use super::values::{Number, Ratio, Seed, Size, Weight, WholeNumber};
use crate::search::{Acceptance, ComponentSelector, SearchKind, Strategy, TargetMode};
use serde::{Deserialize, Serialize};

pub const DEFAULT_MINIBATCH_SIZE: usize = 3;
pub const DEFAULT_EPSILON: f64 = 0.1;

pub const DEFAULT_PROPOSAL_JOBS: usize = 16;
pub const DEFAULT_MIN_SAMPLES: usize = 1;
pub const DEFAULT_RATIO_CAP: f64 = 6.0;
pub const DEFAULT_BUFFER: usize = 12;
pub const DEFAULT_EWMA_ALPHA: f64 = 0.3;
/// Fixed mode may not go by the machine or by timings, so it overlaps less.
pub const FIXED_EVALUATION_JOBS: usize = 2;
pub const FIXED_BUFFER: usize = 2;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::SEARCH)]
pub struct SearchOptions {
    /// racing buys only the rows that it needs; gepa is the paper's rule [default: racing for local runs, else gepa]
    #[arg(long, value_name = "SEARCH")]
    pub search: Option<SearchKind>,
    /// Seeds the split, the minibatches and the choice of parents [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<Seed>,
    #[arg(long, value_name = "N", help = format!("Train rows in each iteration [default: {DEFAULT_MINIBATCH_SIZE}]"))]
    pub minibatch_size: Option<Size>,
    /// How parents are chosen [default: pareto]
    #[arg(long, value_name = "STRATEGY")]
    pub candidate_selection_strategy: Option<Strategy>,
    #[arg(long, value_name = "P",
        help = format!("The chance that epsilon_greedy picks at random [default: {DEFAULT_EPSILON}]"))]
    pub epsilon: Option<Number>,
    /// Whether a child must beat its parent on the minibatch, or may tie [default: strict]
    #[arg(long, value_name = "RULE")]
    pub acceptance: Option<Acceptance>,
    /// Edit one component in each iteration, or all [default: round_robin]
    #[arg(long, value_name = "SELECTOR")]
    pub component_selector: Option<ComponentSelector>,
    /// Combine candidates that improved different components [default: on, with two or more]
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub merge: Option<bool>,
    /// Skip reflection when the parent is perfect on the minibatch [default: on]
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub skip_perfect_parent_reflection: Option<bool>,
    /// Run a row again even if this text has already been scored on it
    #[arg(long)]
    pub disable_evaluation_cache: bool,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::SCHEDULER)]
pub struct SchedulerOptions {
    #[arg(long, value_name = "N",
        help = format!("The most iterations in flight. 1 is the sequential loop [default: {DEFAULT_PROPOSAL_JOBS}]"))]
    pub max_proposal_jobs: Option<Size>,
    #[arg(long, value_name = "N",
        help = format!("Candidates under full validation at once [default: enough to fill the slots; {FIXED_EVALUATION_JOBS} in fixed mode]"))]
    pub max_evaluation_jobs: Option<Size>,
    /// Keep more iterations in flight than are being validated [default: on]
    #[arg(
        long = "controlled-oversubscription",
        num_args = 0,
        default_missing_value = "true"
    )]
    pub enable_controlled_oversubscription: Option<bool>,
    /// fixed gives the same run from the same seed, whatever the timing [default: adaptive]
    #[arg(long, value_name = "MODE")]
    pub proposal_target_mode: Option<TargetMode>,
    #[arg(long, value_name = "N",
        help = format!("Timings needed before the ratio of making to evaluating is trusted [default: {DEFAULT_MIN_SAMPLES}]"))]
    pub proposal_target_min_samples: Option<Size>,
    #[arg(long, value_name = "RATIO", help = format!("The cap on that ratio, at least 1 [default: {DEFAULT_RATIO_CAP}]"))]
    pub proposal_target_ratio_cap: Option<Ratio>,
    #[arg(long, value_name = "N",
        help = format!("The most iterations in flight beyond --max-evaluation-jobs [default: {DEFAULT_BUFFER}; {FIXED_BUFFER} in fixed mode]"))]
    pub proposal_buffer_max: Option<WholeNumber>,
    /// A further ceiling on iterations in flight
    #[arg(long, value_name = "N")]
    pub proposal_target_hard_cap: Option<Size>,
    #[arg(long, value_name = "ALPHA",
        help = format!("The weight of the newest timing, above 0 and at most 1 [default: {DEFAULT_EWMA_ALPHA}]"))]
    pub proposal_target_ewma_alpha: Option<Weight>,
}
