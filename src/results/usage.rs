//! The calls, tokens, dollars and errors of a run.

use crate::record::{RoleTotals, RunRecord};
use crate::search::Usage;
use serde::Serialize;
use ts_rs::TS;

#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct UsageByRole {
    pub task: RoleUsage,
    pub scorer: RoleUsage,
    pub reflection: RoleUsage,
    pub cost_usd: Option<f64>,
    /// The roles that made calls of unknown cost, which the total therefore leaves out.
    #[ts(type = "('task' | 'baseline' | 'scorer' | 'reflection')[]")]
    pub unpriced: Vec<String>,
    /// The date of the price list, if a model's price came from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub prices_date: Option<String>,
}

/// A figure is null if nothing reported it.
#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename = "Usage", rename_all = "camelCase")]
pub struct RoleUsage {
    pub calls: u64,
    /// Results that came from the cache folder. They are not among the calls.
    pub cache_hits: u64,
    /// Calls that did not say what they used, and whose tokens or cost here are an estimate.
    pub estimated_calls: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// The input tokens that were read from the provider's prompt cache, and written to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub cached_input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub cache_write_tokens: Option<u64>,
    /// How much lower the cost is for that. It is negative if the cache was written and seldom read.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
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
    /// Every one that was made, whether or not a budget counts it.
    pub fn metric_calls(&self) -> u64 {
        self.scorer.calls + self.scorer.cache_hits
    }

    pub fn of(record: &RunRecord) -> Self {
        let totals = &record.totals;
        let baseline = totals.baseline.unwrap_or_default();
        let has_runner = record.columns.output_field.is_none();
        let roles = [
            ("task", has_runner && totals.task.is_unpriced()),
            (
                "baseline",
                has_runner && baseline.is_unpriced() && !totals.task.is_unpriced(),
            ),
            // A scorer that reports no tokens is taken to be code, which is free.
            (
                "scorer",
                totals.scorer.is_unpriced() && totals.scorer.usage.has_tokens(),
            ),
            ("reflection", totals.reflection.is_unpriced()),
        ];
        Self {
            task: match has_runner {
                true => RoleUsage::new(totals.rows, &[totals.task, baseline]),
                false => RoleUsage::new(0, &[]),
            },
            scorer: RoleUsage::new(totals.rows - totals.unscored_rows, &[totals.scorer]),
            reflection: RoleUsage::new(totals.reflections, &[totals.reflection]),
            cost_usd: rounded(totals.cost_usd()),
            unpriced: roles
                .into_iter()
                .filter(|(_, is_left_out)| *is_left_out)
                .map(|(role, _)| role.into())
                .collect(),
            prices_date: record.prices_date.map(String::from),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct ErrorCounts {
    /// Rows with an error, and those of them that got no score of their own.
    pub rows: u64,
    pub failed_rows: u64,
    /// The failed rows on which it was the scorer that failed, if there are any.
    #[serde(skip_serializing_if = "is_zero")]
    #[ts(as = "Option<u64>", optional)]
    pub scorer_failures: u64,
    /// Reflections that gave no candidate.
    pub reflections: u64,
}

impl ErrorCounts {
    pub fn of(record: &RunRecord) -> Self {
        Self {
            rows: record.totals.errored_rows,
            failed_rows: record.totals.failed_rows,
            scorer_failures: record.totals.scorer_failures,
            reflections: record.state.budget().spent.failed_reflections,
        }
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
