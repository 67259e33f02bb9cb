//! Whether an accepted child is validated now, or waits for a larger budget.

use super::cost_budget::{self, CallCounts, CostBudget};
use super::{Conditions, admission};
use crate::search::{CandidateId, Round, RoundPlan, Step, Verdict, View};

pub fn validate_or_defer(view: View, conditions: &Conditions, round: &Round) -> Option<Step> {
    let child = round.candidate.as_ref()?;
    let cost = view
        .table
        .validation_cost(round.id, child, view.rules.validation_rows);
    // A reproducible run reserved the validation when the iteration began.
    if view.rules.reproducible || is_affordable(view, conditions, child.id, cost) {
        Some(Step::validate(round.id))
    } else {
        Some(Step::decide(round.id, Verdict::Deferred))
    }
}

/// However many are in flight, a limit in metric calls is passed by less than one iteration's worst case.
fn is_affordable(view: View, conditions: &Conditions, child: CandidateId, cost: u64) -> bool {
    let rows = admission::rows_promised(view) + cost;
    let within_calls = view.limits.metric_calls.is_none_or(|limit| {
        admission::calls_used(view) + rows < limit.saturating_add(view.rules.worst_iteration())
    });
    within_calls && affords_dollars(view, conditions, child, cost)
}

/// Whether `cost` more rows can be paid for at the child's own price.
pub fn affords_dollars(view: View, conditions: &Conditions, child: CandidateId, cost: u64) -> bool {
    let due = CallCounts {
        rows: (admission::rows_promised(view) + cost) as f64,
        reflections: cost_budget::reflections_due(view),
    };
    let dollars = CostBudget::new(view, conditions, child);
    dollars.is_none_or(|dollars| dollars.price(due) <= dollars.left + dollars.slack)
}

/// The oldest deferred child that no round has taken up.
pub fn next_deferred(view: View) -> Option<CandidateId> {
    let is_taken = |child| {
        view.in_flight()
            .any(|round| matches!(round.plan, RoundPlan::Revisit(id) if id == child))
    };
    let mut deferred = view.population.deferred.iter().copied();
    deferred.find(|&child| !is_taken(child))
}
