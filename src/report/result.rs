//! What a run comes to. This is `result.json`, of which an old log has less.

use crate::search::{BudgetSummary, SEED_ID, SearchKind, Status, StopReason, Usage};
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
    pub promoted_prompt_version_id: Option<String>,
    pub test: Option<Comparison>,
    /// The run has test rows, and ended before they were scored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub test_pending: bool,
    pub copied_passage: Option<String>,
    pub budget: BudgetSummary,
    pub usage: Option<UsageByRole>,
    pub errors: ErrorCounts,
}

impl RunResult {
    pub fn is_changed(&self) -> bool {
        self.best_candidate_id != SEED_ID
    }

    pub fn is_higher_better(&self) -> bool {
        self.higher_is_better != Some(false)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Better,
    Worse,
    Unclear,
    Unchanged,
}

/// Two candidates on the same rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub rows: usize,
    /// Rows that are in none of these figures, because a failure on them is neither side's own.
    #[serde(default)]
    pub left_out: usize,
    pub seed_score: f64,
    pub best_score: f64,
    pub gain: f64,
    pub interval: Option<[f64; 2]>,
    pub verdict: Conclusion,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageByRole {
    pub task: RoleUsage,
    pub scorer: RoleUsage,
    pub reflection: RoleUsage,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoleUsage {
    pub calls: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

/// Rounded, so that the order in which costs were added does not show.
fn rounded(cost: Option<f64>) -> Option<f64> {
    cost.map(|cost| (cost * 1e9).round() / 1e9)
}

impl From<&crate::log::Totals> for UsageByRole {
    fn from(totals: &crate::log::Totals) -> Self {
        let role = |calls, usage: Usage| RoleUsage {
            calls,
            input_tokens: usage.token_in,
            output_tokens: usage.token_out,
            cost_usd: rounded(usage.cost_usd),
        };
        Self {
            task: role(totals.rows, totals.task),
            scorer: role(totals.rows, totals.scorer),
            reflection: role(totals.reflections, totals.reflection),
            cost_usd: rounded(totals.cost_usd()),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ErrorCounts {
    pub rows: u64,
    pub failed_rows: u64,
    pub reflections: u64,
}
