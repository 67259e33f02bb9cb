//! What a limit in dollars can still pay for, going by the costs seen so far.

use super::Conditions;
use crate::search::View;

/// The share of the limit by which a run may plan to go over, so as to finish what it began. The
/// promise is a tenth, and costs vary.
const SLACK: f64 = 0.06;

#[derive(Clone, Copy, Default)]
pub struct Calls {
    pub rows: f64,
    pub reflections: f64,
}

pub struct Purse {
    /// After what is spent, and what the test split will take.
    pub left: f64,
    pub slack: f64,
    /// The mean costs, once one of each has been seen.
    pub row: Option<f64>,
    pub reflection: Option<f64>,
}

impl Purse {
    /// `None` if there is no limit in dollars.
    pub fn open(view: View, conditions: &Conditions) -> Option<Self> {
        let limit = view.limits.cost_usd?;
        let spent = if view.rules.reproducible {
            view.population.spent.cost_usd
        } else {
            conditions.cost_usd
        };
        let row = view.evidence.rows.mean_usd();
        let test = 2.0 * conditions.test_rows as f64 * row.unwrap_or(0.0);
        Some(Self {
            left: limit - spent - test,
            slack: SLACK * limit,
            row,
            reflection: view.evidence.reflections.mean_usd(),
        })
    }

    pub fn price(&self, calls: Calls) -> f64 {
        calls.rows * self.row.unwrap_or(0.0) + calls.reflections * self.reflection.unwrap_or(0.0)
    }

    /// A second reflection does not start until the first has shown what one costs.
    pub fn can_price_another(&self, in_flight: Calls) -> bool {
        self.row.is_some() && (self.reflection.is_some() || in_flight.reflections == 0.0)
    }
}

/// The reflections that the rounds in flight have yet to pay for.
pub fn reflections_due(view: View) -> f64 {
    let mut due = 0;
    for round in view.in_flight() {
        let Some(mutation) = round.plan.mutation() else {
            continue;
        };
        due += if view.rules.reproducible || round.reflections.is_empty() {
            mutation.components.len()
        } else {
            round.awaited_replies()
        };
    }
    due as f64
}
