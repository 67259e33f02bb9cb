//! What the limits still allow, counted in rows, and how a race shares that out.

use super::standings::{CandidateStats, Standings};
use crate::search::policy::cost_budget::{self, CallCounts, CostBudget};
use crate::search::policy::{Conditions, admission};
use crate::search::{RoundPlan, StopReason, View};

/// The rows that the race spends for each child, if a reflection costs `USUAL_PRICE_RATIO` rows.
const ROWS_PER_CHILD: f64 = 13.0;
const USUAL_PRICE_RATIO: f64 = 10.0;

pub struct RowBudget {
    /// What the tightest limit can pay for beyond the rounds in flight. It may be infinite.
    pub rows: f64,
    /// How far past that the winner's validation may go.
    pub slack: f64,
    /// What one reflection takes of that limit.
    pub reflection: f64,
    pub limit: StopReason,
    /// The rows that the race spends for each child.
    pub rows_per_child: f64,
    /// False while a limit in dollars has no prices to go by.
    pub may_reflect: bool,
    /// A limit that the children would have used up, had each been given its rows. Without this, a
    /// race that finds no row worth buying would reflect for ever.
    pub spent_on_children: Option<StopReason>,
    /// Dollars are counted apart for a last validation, since candidates differ in price.
    most_by_other_limits: f64,
    dollars: Option<(CostBudget, CallCounts)>,
}

/// The rows that the rounds in flight will still take.
fn rows_due(view: View, standings: &Standings) -> f64 {
    let mut rows = if view.rules.reproducible {
        0
    } else {
        view.table.waiting() as usize
    };
    for round in view.in_flight() {
        rows += match &round.plan {
            RoundPlan::Mutate(_) if !view.rules.reproducible && round.reflections.is_empty() => {
                view.rules.trial_rows()
            }
            _ if !view.rules.reproducible => 0,
            RoundPlan::Mutate(mutation) => mutation.rows.len(),
            RoundPlan::RowBatch(batch) => batch.rows.len(),
            RoundPlan::Validate(id) => standings
                .get(*id)
                .map_or(0, |stats| validation_cost(view, stats)),
            RoundPlan::Merge(_) | RoundPlan::Revisit(_) => 0,
        };
    }
    rows as f64
}

/// The rows that it still lacks for a validation score.
pub fn validation_cost(view: View, stats: &CandidateStats) -> usize {
    let rows = view.rules.validation_rows;
    match view.population.frontier.get(stats.id) {
        Some(_) => 0,
        None if view.rules.cache => rows.saturating_sub(stats.validation_rows),
        None => rows,
    }
}

impl RowBudget {
    pub fn new(view: View, conditions: &Conditions, standings: &Standings) -> Self {
        let due = CallCounts {
            rows: rows_due(view, standings),
            reflections: cost_budget::reflections_due(view),
        };
        let mut budget = Self {
            rows: f64::INFINITY,
            slack: 0.0,
            reflection: 0.0,
            limit: StopReason::NoProgress,
            rows_per_child: rows_per_child(view, standings),
            may_reflect: true,
            spent_on_children: None,
            most_by_other_limits: f64::INFINITY,
            dollars: None,
        };
        let proposing = view
            .in_flight()
            .filter(|round| view.is_proposing(round))
            .count();
        let childrens_rows =
            (standings.candidates.len() - 1 + proposing) as f64 * budget.rows_per_child;
        if let Some(limit) = view.limits.metric_calls {
            let left = limit as f64 - admission::calls_used(view) as f64 - due.rows;
            // As under the paper's rule, any budget that is left after the seed buys one child.
            let has_winner = view.population.frontier.members().len() > 1;
            let slack = if has_winner {
                0
            } else {
                view.rules.worst_iteration() - 1
            };
            budget.tighten(StopReason::BudgetExhausted, left, slack as f64, 0.0);
            if childrens_rows >= limit as f64 {
                budget.spent_on_children = Some(StopReason::BudgetExhausted);
            }
        }
        if let Some(dollars) = CostBudget::new(view, conditions, standings.leader().id) {
            // Rows that cost nothing are bounded by the reflections that they follow.
            let row = dollars.row.unwrap_or(0.0).max(dollars.slack * 1e-9);
            let left = (dollars.left - dollars.price(due)) / row;
            let reflection = dollars.reflection.unwrap_or(0.0) / row;
            budget.tighten(StopReason::MaxCost, left, dollars.slack / row, reflection);
            budget.may_reflect = dollars.can_price_another(due);
            let usual_row = view.evidence.rows.mean_usd().unwrap_or(0.0);
            if view
                .limits
                .cost_usd
                .is_some_and(|limit| childrens_rows * usual_row >= limit)
            {
                budget.spent_on_children = Some(StopReason::MaxCost);
            }
            budget.dollars = Some((dollars, due));
        }
        if let (Some(limit), Some(row_ms)) = (view.limits.duration_ms, view.evidence.rows.mean_ms())
        {
            // The time limit stops calls in flight, so the plan leaves room for slow ones.
            let left_ms = 0.95 * limit as f64 - conditions.elapsed_ms - 3.0 * row_ms;
            let rate = conditions.slots as f64 / row_ms.max(0.05);
            let reflection_ms = view.evidence.reflections.mean_ms().unwrap_or(0.0);
            let reflection = (reflection_ms + 3.0 * row_ms) * rate;
            let rows = left_ms * rate - due.rows;
            // A validation that is begun too late is only cut short, and a resume finishes it.
            budget.tighten(
                StopReason::MaxDuration,
                rows,
                f64::from(u32::MAX),
                reflection,
            );
        }
        budget
    }

    /// Whether it can be validated as the run ends, and perhaps tested.
    pub fn affords_winner(&self, view: View, stats: &CandidateStats, with_test: bool) -> bool {
        let rows = validation_cost(view, stats);
        let has_dollars = |(dollars, due): &(CostBudget, CallCounts)| {
            dollars.affords_winner(view, stats.id, rows, with_test, *due)
        };
        rows == 0
            || (rows as f64 <= self.most_by_other_limits
                && self.dollars.as_ref().is_none_or(has_dollars))
    }

    fn tighten(&mut self, limit: StopReason, rows: f64, slack: f64, reflection: f64) {
        if limit != StopReason::MaxCost {
            self.most_by_other_limits = self.most_by_other_limits.min(rows + slack);
        }
        if rows - reflection < self.rows - self.reflection {
            self.limit = limit;
            self.reflection = reflection;
        }
        let most = (self.rows + self.slack).min(rows + slack);
        self.rows = self.rows.min(rows);
        self.slack = (most - self.rows).max(0.0);
    }
}

/// The rows to spend for each child. The more a reflection costs, the more that is.
fn rows_per_child(view: View, standings: &Standings) -> f64 {
    let evidence = view.evidence;
    let by_price = match (evidence.rows.mean_usd(), evidence.reflections.mean_usd()) {
        (Some(row), Some(reflection)) if row > 0.0 && reflection > 0.0 => {
            ROWS_PER_CHILD
                * (reflection / row / USUAL_PRICE_RATIO)
                    .sqrt()
                    .clamp(0.5, 4.0)
        }
        _ => ROWS_PER_CHILD,
    };
    let Some(limit) = view.limits.metric_calls else {
        return by_price;
    };
    // A limit in metric calls makes reflections look free, and they are not. The paper's rule pays
    // for a validation whenever a child is accepted, and a race reflects at most twice as often.
    let children = standings.candidates.iter().filter_map(|child| {
        let parent = &standings.candidates[child.parent?];
        Some(standings.skill(child).mean > standings.skill(parent).mean)
    });
    let improved = children.filter(|improved| *improved).count() as f64;
    let acceptance = (improved + 2.0) / (standings.candidates.len() as f64 + 2.0);
    let (validation, trial) = (
        view.rules.validation_rows as f64,
        view.rules.trial_rows() as f64,
    );
    let after_seed = (limit as f64 - validation).max(0.0);
    let papers_reflections = after_seed / (2.0 * trial + acceptance * validation) + 0.5;
    by_price.max((after_seed - validation) / (2.0 * papers_reflections) - trial / 2.0)
}
