//! What a limit in dollars can still pay for, going by the costs seen so far.

use super::Conditions;
use crate::search::{CandidateId, View};

/// What is kept back for a last validation and a test that cost more than planned: this share of the
/// limit, and this many standard deviations of their cost.
const SLACK_SHARE: f64 = 0.01;
const SLACK_DEVIATIONS: f64 = 3.0;

#[derive(Clone, Copy, Default)]
pub struct CallCounts {
    pub rows: f64,
    pub reflections: f64,
}

pub struct CostBudget {
    /// The limit, less what is spent, what the test split will take, and the slack.
    pub left: f64,
    /// A margin that may be used only to finish work that has begun.
    pub slack: f64,
    /// The mean costs, once one of each has been seen.
    pub row: Option<f64>,
    pub reflection: Option<f64>,
    /// The limit, less what is spent.
    unspent: f64,
    /// What failures and their retries multiply the price of a row by.
    overhead: f64,
    test_rows: f64,
}

/// What its rows have cost, or else its nearest ancestor's. Only the seed has met every validation
/// row, the dear ones too, so no candidate is taken to be cheaper.
fn row_price(view: View, id: CandidateId) -> Option<f64> {
    let mean = |id| view.evidence.rows_of(id).known_mean_usd();
    let own = view.lineage.first_parents(id).find_map(mean)?;
    Some(own.max(mean(CandidateId::SEED).unwrap_or(0.0)))
}

fn seeds_tests(view: View) -> f64 {
    f64::from(!view.rules.tests_only_the_winner)
}

impl CostBudget {
    /// `None` if there is no limit in dollars. Rows are priced so that `contender` can be validated and tested.
    pub fn new(view: View, conditions: &Conditions, contender: CandidateId) -> Option<Self> {
        let (limit, evidence) = (view.limits.cost_usd?, view.evidence);
        let spent = if view.rules.reproducible {
            evidence.rows.steady_total_usd()
                + evidence.reflections.steady_total_usd()
                + view.tests_usd()
        } else {
            conditions.cost_usd
        };
        let overhead = evidence
            .rows
            .overhead(spent - evidence.reflections.steady_total_usd() - view.tests_usd());
        let own_price = |id| Some(overhead * row_price(view, id)?);
        // The rows that are still to be bought are nearly all children's.
        let usual = match evidence.childrens_rows.known_mean_usd() {
            Some(_) => evidence.childrens_rows,
            None => evidence.rows,
        };
        let row = usual
            .mean_usd()
            .map(|mean| (overhead * mean).max(own_price(contender).unwrap_or(0.0)));
        let best = view
            .population
            .frontier
            .best()
            .and_then(|best| own_price(best.candidate.id));
        let winner = row.unwrap_or(0.0).max(best.unwrap_or(0.0));
        let seed = seeds_tests(view) * own_price(CandidateId::SEED).unwrap_or(winner);
        let test = conditions.test_rows * (seed + winner);
        let last_rows = view.rules.validation_rows as f64 + 2.0 * conditions.test_rows;
        let slack = SLACK_SHARE * limit
            + SLACK_DEVIATIONS
                * usual
                    .deviation_usd()
                    .max(evidence.rows_of(CandidateId::SEED).deviation_usd())
                * last_rows.sqrt();
        Some(Self {
            left: limit - spent - test - slack,
            slack,
            row,
            reflection: evidence.reflections.mean_usd(),
            unspent: limit - spent,
            overhead,
            test_rows: conditions.test_rows,
        })
    }

    /// Whether these last rows of its validation, and perhaps its test, can be paid for at its own price.
    pub fn affords_winner(
        &self,
        view: View,
        id: CandidateId,
        rows: usize,
        with_test: bool,
        due: CallCounts,
    ) -> bool {
        let price = |id| self.overhead * row_price(view, id).unwrap_or(0.0);
        let test_rows = if with_test { self.test_rows } else { 0.0 };
        let needed = (rows as f64 + test_rows) * price(id)
            + seeds_tests(view) * test_rows * price(CandidateId::SEED);
        needed + self.price(due) <= self.unspent * (1.0 + 1e-9)
    }

    pub fn price(&self, calls: CallCounts) -> f64 {
        calls.rows * self.row.unwrap_or(0.0) + calls.reflections * self.reflection.unwrap_or(0.0)
    }

    /// A second reflection does not start until the first has shown what one costs.
    pub fn can_price_another(&self, in_flight: CallCounts) -> bool {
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
