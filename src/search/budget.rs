//! What a run may spend, and what it has spent.

use super::{Rules, SearchKind};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    Auto,
    Light,
    Medium,
    #[serde(alias = "high")]
    #[value(alias = "high")]
    Heavy,
}

impl Preset {
    fn candidates(self) -> u64 {
        match self {
            Self::Light => 6,
            Self::Auto | Self::Medium => 12,
            Self::Heavy => 18,
        }
    }

    /// On a few fixed tasks nearly every call follows a reflection, so the usual number would be dear.
    pub fn calls_for_tasks(self, tasks: usize, components: usize) -> u64 {
        self.metric_calls(tasks, components)
            .min(tasks as u64 * (1 + 5 * self.candidates()))
    }

    pub fn metric_calls(self, validation_rows: usize, components: usize) -> u64 {
        let candidates = self.candidates();
        let n = candidates as f64;
        let trials = (4.0 * components as f64 * n.log2()).max(1.5 * n) as u64;
        let validations = (trials + 1) / 5 + 2 + u64::from(trials < 5);
        5 * candidates + 35 * trials + validation_rows as u64 * validations
    }
}

/// The first limit reached ends the run. A resume may change them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub metric_calls: Option<u64>,
    pub proposals: Option<u64>,
    pub iterations: Option<u64>,
    pub cost_usd: Option<f64>,
    pub duration_ms: Option<u64>,
    pub target_score: Option<f64>,
    pub patience: Option<u64>,
    pub allow_degenerate_seed: bool,
    pub allow_out_of_range_seed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spent {
    pub metric_calls: u64,
    pub full_evals: u64,
    pub proposals: u64,
    pub iterations: u64,
    pub failed_reflections: u64,
    pub cost_usd: f64,
}

impl Spent {
    pub fn add(&mut self, other: Self) {
        self.metric_calls += other.metric_calls;
        self.full_evals += other.full_evals;
        self.proposals += other.proposals;
        self.iterations += other.iterations;
        self.failed_reflections += other.failed_reflections;
        self.cost_usd += other.cost_usd;
    }

    /// A failed reflection costs one unit, or a broken reflector would never run out of budget.
    pub fn metric_units(&self) -> u64 {
        self.metric_calls + self.failed_reflections
    }
}

#[derive(Clone, Debug)]
pub struct Budget {
    pub limits: Limits,
    pub spent: Spent,
    /// The metric calls of the seed's validation, and the most of one iteration.
    pub call_counts: [u64; 2],
}

/// A budget as Orizu's events and the result give it. The optional fields are absent under `compat`.
#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct BudgetSummary {
    #[ts(type = "'max_metric_calls' | 'max_candidate_proposals' | 'max_iterations'")]
    pub budget_kind: &'static str,
    pub limit: Option<u64>,
    pub used: u64,
    pub remaining: Option<u64>,
    pub used_metric_calls: u64,
    pub used_full_evals: u64,
    pub used_candidate_proposals: u64,
    #[serde(flatten)]
    #[ts(skip)]
    pub newer: Option<NewerBudgetFields>,
}

/// What Orizu added after 0.3.7.
#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct NewerBudgetFields {
    used_iterations: u64,
    /// Metric calls, and one unit for each failed reflection.
    pub metric_budget_used: u64,
    used_reflection_failure_metric_charges: u64,
    pub metric_call_budget: Option<u64>,
    pub metric_calls_remaining: Option<u64>,
    approx_metric_call_limit: Option<u64>,
    iteration_budget: Option<u64>,
    iterations_remaining: Option<u64>,
}

impl Budget {
    pub fn summary(&self, has_newer_fields: bool) -> BudgetSummary {
        let (budget_kind, limit, used) = self.headline();
        BudgetSummary {
            budget_kind,
            limit,
            used,
            remaining: limit.map(|limit| limit.saturating_sub(used)),
            used_metric_calls: self.spent.metric_calls,
            used_full_evals: self.spent.full_evals,
            used_candidate_proposals: self.spent.proposals,
            newer: has_newer_fields.then(|| self.newer_fields()),
        }
    }

    pub fn newer_fields(&self) -> NewerBudgetFields {
        let Self {
            limits,
            spent,
            call_counts: [seed, iteration],
        } = self;
        let by_proposals = limits
            .proposals
            .map(|proposals| proposals.saturating_mul(*iteration).saturating_add(*seed));
        let calls = limits.metric_calls.or(by_proposals);
        NewerBudgetFields {
            used_iterations: spent.iterations,
            metric_budget_used: spent.metric_units(),
            used_reflection_failure_metric_charges: spent.failed_reflections,
            metric_call_budget: calls,
            metric_calls_remaining: calls.map(|limit| limit.saturating_sub(spent.metric_units())),
            approx_metric_call_limit: calls,
            iteration_budget: limits.iterations,
            iterations_remaining: limits
                .iterations
                .map(|limit| limit.saturating_sub(spent.iterations)),
        }
    }

    /// The kind, limit and use that Orizu's dashboard shows, which has room for one.
    fn headline(&self) -> (&'static str, Option<u64>, u64) {
        let Self { limits, spent, .. } = self;
        match (limits.metric_calls, limits.proposals, limits.iterations) {
            (None, limit @ Some(_), _) => ("max_candidate_proposals", limit, spent.proposals),
            (None, None, limit @ Some(_)) => ("max_iterations", limit, spent.iterations),
            (limit, ..) => ("max_metric_calls", limit, spent.metric_units()),
        }
    }

    /// The limit that is nearest to ending the run, as its unit, use and size.
    pub fn binding(&self, elapsed_ms: Option<f64>) -> Option<(&'static str, f64, f64)> {
        let Self { limits, spent, .. } = self;
        let count = |unit, used: u64, limit: Option<u64>| {
            limit.map(|limit| (unit, used as f64, limit as f64))
        };
        let all = [
            count("iterations", spent.iterations, limits.iterations),
            count("proposals", spent.proposals, limits.proposals),
            limits.cost_usd.map(|limit| ("USD", spent.cost_usd, limit)),
            elapsed_ms
                .zip(limits.duration_ms)
                .map(|(used, limit)| ("seconds", used / 1000.0, limit as f64 / 1000.0)),
            count("calls", spent.metric_units(), limits.metric_calls),
        ];
        all.into_iter()
            .flatten()
            .max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)))
    }
}

impl Limits {
    /// About how many iterations these limits allow, if half of the children are validated. A race
    /// spends about half as much on each.
    pub fn likely_iterations(&self, rules: &Rules) -> Option<u64> {
        let validation_rows = rules.validation_rows;
        let each = match rules.search {
            _ if rules.fixed_tasks => (rules.trial_rows() + validation_rows).div_ceil(2),
            SearchKind::Gepa => 2 * rules.trial_rows() + validation_rows.div_ceil(2),
            SearchKind::Racing => {
                rules.trial_rows() + validation_rows.div_ceil(4).max(16.min(validation_rows))
            }
        };
        let each = each.max(1) as u64;
        let by_calls = self
            .metric_calls
            .map(|limit| limit.saturating_sub(validation_rows as u64).div_ceil(each));
        [by_calls, self.proposals, self.iterations]
            .into_iter()
            .flatten()
            .min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn presets_give_the_known_limits() {
        let known = [
            (Preset::Light, [384, 540, 1915]),
            (Preset::Medium, [695, 890, 2565]),
            (Preset::Heavy, [1042, 1315, 3040]),
            (Preset::Auto, [695, 890, 2565]),
        ];
        for (preset, limits) in known {
            assert_eq!(
                [(1, 1), (40, 1), (100, 3)].map(|(rows, parts)| preset.metric_calls(rows, parts)),
                limits
            );
        }
    }

    #[test]
    fn progress_follows_the_limit_that_binds() {
        let limits = Limits {
            metric_calls: Some(100),
            iterations: Some(4),
            ..Limits::default()
        };
        let spent = Spent {
            metric_calls: 30,
            iterations: 2,
            ..Spent::default()
        };
        assert_eq!(
            Budget {
                limits,
                spent,
                call_counts: [0; 2]
            }
            .binding(None),
            Some(("iterations", 2.0, 4.0))
        );
    }
}
