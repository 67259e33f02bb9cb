//! When another iteration of the paper's rule may start.

use super::cost_budget::{self, CallCounts, CostBudget};
use super::{Conditions, stop, validation};
use crate::search::{CandidateId, View};

/// Rounds close in order. This bounds how far the search runs ahead of one that hangs.
const MOST_WAITING_TO_CLOSE: u64 = 64;

pub fn may_start(view: View, conditions: &Conditions) -> bool {
    has_room(view, conditions)
        && within_counts(view)
        && affords_calls(view)
        && affords_dollars(view, conditions)
        && stop::reason(view).is_none()
}

fn has_room(
    view: View,
    Conditions {
        iterations_at_once, ..
    }: &Conditions,
) -> bool {
    view.iterations_in_flight().count() < iterations_at_once.in_flight
        && on_trial(view) < iterations_at_once.on_trial
}

fn on_trial(view: View) -> usize {
    view.undecided().filter(|round| round.is_on_trial()).count()
}

/// Whether the limits on iterations and proposals leave room for one more.
pub fn within_counts(view: View) -> bool {
    let in_flight = view.iterations_in_flight().count() as u64;
    let below = |limit: Option<u64>, used: u64| limit.is_none_or(|limit| used + in_flight < limit);
    let spent = &view.population.spent;
    below(view.limits.iterations, spent.iterations)
        && below(view.limits.proposals, spent.proposals)
        && (view.rules.reproducible || view.waiting_to_close() < MOST_WAITING_TO_CLOSE)
}

/// Metric calls that count against the limit already. A failed reflection costs one.
pub fn calls_used(view: View) -> u64 {
    let spent = &view.population.spent;
    if view.rules.reproducible {
        spent.metric_units()
    } else {
        view.table.paid() + spent.failed_reflections
    }
}

/// Rows that are asked for or sure to be, short of validations that are not yet admitted.
pub fn rows_promised(view: View) -> u64 {
    let untried = view
        .undecided()
        .filter(|round| round.plan.mutation().is_some() && round.trial.is_none());
    view.table.waiting() + (untried.count() * view.rules.trial_rows()) as u64
}

/// What the rounds in flight will still take. A reproducible run reserves each one's worst case,
/// so it never defers a validation. Otherwise the likely case keeps the slots busy to the end.
fn rows_due(view: View) -> u64 {
    let validation = view.rules.validation_rows as u64;
    if view.rules.reproducible {
        let seed = if view.seed_is_closed() { 0 } else { validation };
        return seed + view.iterations_in_flight().count() as u64 * view.rules.worst_iteration();
    }
    let undecided = on_trial(view) as u64 * validation;
    rows_promised(view) + (undecided as f64 * view.population.acceptance_rate()) as u64
}

fn affords_calls(view: View) -> bool {
    let limit = view.limits.metric_calls;
    limit.is_none_or(|limit| calls_used(view) + rows_due(view) < limit)
}

/// Only an iteration that could be paid for to its end is begun.
fn affords_dollars(view: View, conditions: &Conditions) -> bool {
    // A deferred child goes first, and needs only its validation.
    if let Some(child) = validation::next_deferred(view).filter(|_| !view.rules.reproducible) {
        let rows = view.rules.validation_rows as u64;
        return validation::affords_dollars(view, conditions, child, rows);
    }
    let Some(dollars) = CostBudget::new(view, conditions, CandidateId::SEED) else {
        return true;
    };
    let due = CallCounts {
        rows: rows_due(view) as f64,
        reflections: cost_budget::reflections_due(view),
    };
    let another = CallCounts {
        rows: view.rules.worst_iteration() as f64,
        reflections: 1.0,
    };
    let left = dollars.left - dollars.price(due);
    // Only a first child is worth the risk that the slack is needed.
    let slack = if view.iterations_begun() == 0 {
        dollars.slack
    } else {
        0.0
    };
    dollars.can_price_another(due) && dollars.price(another) <= left + slack
}
