//! What a run comes to. This is `result.json`, of which an old log has less.

use super::comparison::{Comparison, Conclusion};
use super::gate::Gate;
use super::trade_offs::TradeOff;
use crate::log::{RoleTotals, Totals};
use crate::search::{
    BudgetSummary, Direction, Metrics, SEED_ID, SearchKind, Status, StopReason, Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunResult {
    pub optimization_run_id: Value,
    pub status: Option<Status>,
    pub stop_reason: Option<StopReason>,
    pub error: Option<String>,
    pub search: SearchKind,
    pub best_candidate_id: String,
    /// In the form that the seed was given in.
    pub best_candidate: Value,
    pub best_candidate_text: Option<String>,
    pub best_score: Option<f64>,
    pub seed_score: Option<f64>,
    /// The winner's likely gain on unseen rows, which allows for its having been picked.
    pub estimated_gain: Option<f64>,
    pub higher_is_better: Option<bool>,
    pub unbounded: bool,
    /// The rows are the tasks to solve, and none is held out.
    pub fixed_tasks: bool,
    /// Means over the validation rows.
    pub seed_metrics: Metrics,
    pub best_metrics: Metrics,
    pub requirements: Vec<String>,
    /// Those that the winner misses, on the validation rows or on the test rows.
    pub unmet_requirements: Vec<String>,
    pub trade_offs: Vec<TradeOff>,
    pub shorter_alternative: Option<TradeOff>,
    pub promoted_prompt_version_id: Option<String>,
    pub test: Option<Comparison>,
    /// The run has test rows, and ended before they were scored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub test_pending: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    pub copied_passage: Option<String>,
    pub budget: BudgetSummary,
    pub usage: Option<UsageByRole>,
    pub errors: ErrorCounts,
}

impl RunResult {
    pub fn is_changed(&self) -> bool {
        self.best_candidate_id != SEED_ID
    }

    pub fn has_better_mean(&self) -> bool {
        let direction = Direction::of(self.is_higher_better());
        self.seed_score
            .zip(self.best_score)
            .is_none_or(|(seed, best)| direction.gain(seed, best) > 0.0)
    }

    pub fn is_proven_worse(&self) -> bool {
        self.test
            .as_ref()
            .is_some_and(|test| test.verdict == Conclusion::Worse)
    }

    pub fn is_higher_better(&self) -> bool {
        self.higher_is_better != Some(false)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageByRole {
    pub task: RoleUsage,
    pub scorer: RoleUsage,
    pub reflection: RoleUsage,
    pub cost_usd: Option<f64>,
    /// The roles that made calls of unknown cost, which the total therefore leaves out.
    #[serde(default)]
    pub unpriced: Vec<String>,
    /// The date of the price list, if a model's price came from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prices_date: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoleUsage {
    pub calls: u64,
    /// Results that came from `--cache-dir`. They are not among the calls.
    #[serde(default)]
    pub cache_hits: u64,
    /// Calls that did not say what they used, and whose tokens or cost here are an estimate.
    #[serde(default)]
    pub estimated_calls: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// The input tokens that were read from the provider's prompt cache, and written to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_saving_usd: Option<f64>,
}

/// Rounded, so that the order in which costs were added does not show.
fn rounded(cost: Option<f64>) -> Option<f64> {
    cost.map(|cost| (cost * 1e9).round() / 1e9)
}

impl RoleUsage {
    fn new(results: u64, parts: &[RoleTotals]) -> Self {
        let usage = parts.iter().fold(Usage::NONE, |sum, part| sum + part.usage);
        Self {
            calls: results.saturating_sub(usage.cache_hits.unwrap_or(0)),
            cache_hits: usage.cache_hits.unwrap_or(0),
            estimated_calls: parts.iter().map(RoleTotals::estimated_calls).sum(),
            input_tokens: usage.token_in,
            output_tokens: usage.token_out,
            cost_usd: rounded(RoleTotals::sum_usd(parts)),
            cached_input_tokens: usage.token_cached,
            cache_write_tokens: usage.token_cache_write,
            cache_saving_usd: rounded(usage.saved_usd),
        }
    }
}

impl UsageByRole {
    pub fn new(totals: &Totals, prices_date: Option<String>) -> Self {
        let baseline = totals.baseline.unwrap_or_default();
        let roles = [
            ("task", totals.task.is_unpriced()),
            (
                "baseline",
                baseline.is_unpriced() && !totals.task.is_unpriced(),
            ),
            // A scorer that reports no tokens is taken to be code, which is free.
            (
                "scorer",
                totals.scorer.is_unpriced() && totals.scorer.usage.has_tokens(),
            ),
            ("reflection", totals.reflection.is_unpriced()),
        ];
        Self {
            task: RoleUsage::new(totals.rows, &[totals.task, baseline]),
            scorer: RoleUsage::new(totals.rows, &[totals.scorer]),
            reflection: RoleUsage::new(totals.reflections, &[totals.reflection]),
            cost_usd: rounded(totals.cost_usd()),
            unpriced: roles
                .into_iter()
                .filter(|(_, is_left_out)| *is_left_out)
                .map(|(role, _)| role.into())
                .collect(),
            prices_date,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ErrorCounts {
    pub rows: u64,
    pub failed_rows: u64,
    /// Those of the failed rows on which it was the scorer that failed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub scorer_failures: u64,
    pub reflections: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
