//! Why no further iteration should start.

use crate::search::state::StallCounters;
use crate::search::{FailureKind, SearchKind, StopReason, View, Violations};

const FAILED_REFLECTIONS_IN_A_ROW: u64 = 5;
const UNUSABLE_REPLIES_IN_A_ROW: u64 = 10;
const IDLE_IN_A_ROW: u64 = 10;
/// A limit in dollars would never end a run whose calls have stopped costing anything.
const MOST_FREE_REFLECTIONS: u64 = 100;

pub fn reason(view: View) -> Option<StopReason> {
    let View {
        rules,
        limits,
        population,
        ..
    } = view;
    let (spent, stalls) = (&population.spent, &population.stalls);
    let reached = |limit: Option<u64>, used: u64| limit.is_some_and(|limit| used >= limit);
    // A run that was given a number of iterations is never ended as stuck.
    let open_ended = rules.stop_when_stuck && limits.iterations.is_none();
    let unusable = stalls.unusable_replies - stalls.excused_replies >= UNUSABLE_REPLIES_IN_A_ROW;
    // A reflector that only repeats itself has run out of ideas, which is not a fault.
    let last_kind = stalls.last_failure.as_ref().map(|failure| failure.kind);
    let repeats_itself = unusable && last_kind == Some(FailureKind::Duplicate);
    // A race validates few of its leaders, and so judges a gain in its own way.
    let is_gepa = rules.search == SearchKind::Gepa;

    Some(
        if let Some(objection) = view.seed_evidence.objection(limits) {
            objection
        } else if stalls.failed_calls >= FAILED_REFLECTIONS_IN_A_ROW {
            StopReason::ReflectionFailures
        } else if unusable && !repeats_itself {
            StopReason::UnusableReplies
        } else if limits
            .target_score
            .is_some_and(|goal| best_reaches(view, goal))
        {
            StopReason::TargetScore
        } else if reached(limits.iterations, spent.iterations) {
            StopReason::MaxIterations
        } else if reached(limits.metric_calls, spent.metric_units())
            || reached(limits.proposals, spent.proposals)
            || (is_limited_only_in_dollars(view)
                && stalls.free_reflections >= MOST_FREE_REFLECTIONS)
        {
            StopReason::BudgetExhausted
        } else if limits.cost_usd.is_some_and(|limit| spent.cost_usd >= limit) {
            StopReason::MaxCost
        } else if is_gepa && is_out_of_patience(view, || stalls.begun_at_best) {
            StopReason::Patience
        } else if open_ended && best_reaches(view, rules.direction.perfect()) {
            StopReason::PerfectScore
        } else if repeats_itself || (rules.stop_when_stuck && is_stuck(view, stalls)) {
            StopReason::NoProgress
        } else {
            return None;
        },
    )
}

/// Iterations count from when they begin, or overlap would pay for many more than the limit. Those that were
/// in flight at the last gain could not build on it, and do not count.
pub fn is_out_of_patience(view: View, begun_at_gain: impl Fn() -> u32) -> bool {
    let since_gain = || u64::from(view.iterations_begun() - begun_at_gain());
    view.limits
        .patience
        .is_some_and(|limit| since_gain() >= limit)
}

fn is_limited_only_in_dollars(view: View) -> bool {
    let limits = view.limits;
    let others = [
        limits.metric_calls,
        limits.proposals,
        limits.iterations,
        limits.duration_ms,
    ];
    limits.cost_usd.is_some() && others == [None; 4]
}

fn best_reaches(view: View, goal: f64) -> bool {
    let frontier = &view.population.frontier;
    let best = frontier
        .best()
        .filter(|best| best.violations == Violations::default());
    best.is_some_and(|best| {
        view.rules.direction.gain(goal, frontier.sure_mean(best)) >= -view.rules.tolerance
    })
}

fn is_stuck(view: View, stalls: &StallCounters) -> bool {
    // Idle iterations cost nothing, so each row gets several turns with each likely parent. A race
    // goes straight to the rows that a parent fails, and needs no turns.
    let turns = match view.rules.search {
        SearchKind::Gepa => 4 * view.rules.train_rows.div_ceil(view.rules.minibatch_size) as u64,
        SearchKind::Racing => 0,
    };
    stalls.idle_reflections >= IDLE_IN_A_ROW || stalls.idle_iterations >= IDLE_IN_A_ROW + turns
}
