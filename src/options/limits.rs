//! The options that limit what a run or an eval may spend.

use super::values::{Count, Dollars, NamedPrice, Number, Parsed};
use super::{CHANGEABLE, heading};
use crate::json;
use crate::search::Preset;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// These two apply if no limit is named.
pub const DEFAULT_BUDGET: Preset = Preset::Light;
pub const TRIAL_ITERATIONS: u64 = 3;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::LIMITS)]
pub struct SpendingOptions {
    /// The most to spend. Well-known models need no --price
    #[arg(long, value_name = "USD", group = CHANGEABLE)]
    pub max_cost_usd: Option<Dollars>,
    /// USD per million input and output tokens, for a model or a role (task, scorer, reflection). A third and a fourth figure price cache reads and writes. Repeatable
    #[arg(long = "price", value_name = "MODEL=IN,OUT", group = CHANGEABLE)]
    pub prices: Vec<Parsed<NamedPrice>>,
    /// Running time, such as 90s, 20m or 2h. A bare number is seconds
    #[arg(long, value_name = "TIME", group = CHANGEABLE)]
    pub max_duration: Option<Parsed<Duration>>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::LIMITS)]
pub struct SearchLimitOptions {
    #[arg(long, value_name = "PRESET", group = CHANGEABLE,
        help = format!("How long to search, as a number of calls that suits the data. auto is medium [default: with no limit at all, a trial of {TRIAL_ITERATIONS} iterations within {}]", json::name(DEFAULT_BUDGET)))]
    pub budget: Option<Preset>,
    /// A metric call runs one prompt on one row, and scores the output
    #[arg(long, value_name = "N", group = CHANGEABLE)]
    pub max_metric_calls: Option<Count>,
    /// As many metric calls as N passes over the train and validation rows
    #[arg(long, value_name = "N", group = CHANGEABLE)]
    pub max_full_evals: Option<Count>,
    /// Iterations that reflect
    #[arg(long, value_name = "N", group = CHANGEABLE)]
    pub max_candidate_proposals: Option<Count>,
    #[arg(long, value_name = "N", group = CHANGEABLE,
        help = format!("Iterations of any kind [default: {TRIAL_ITERATIONS}, if no limit is named]"))]
    pub max_iterations: Option<Count>,
    /// A validation score that is good enough, in 0..1 unless scores are unbounded
    #[arg(long, value_name = "SCORE", group = CHANGEABLE)]
    pub target_score: Option<Number>,
    /// Iterations begun since the last new best
    #[arg(long, value_name = "N", group = CHANGEABLE)]
    pub patience: Option<Count>,
    /// Go on even if the seed errs or gets the worst score on every validation row
    #[arg(long, group = CHANGEABLE)]
    pub allow_degenerate_seed: bool,
}
