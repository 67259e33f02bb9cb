//! The limits on time and dollars, which apply to calls whatever the search has planned.

use super::{Dispatcher, GRACE_MS};
use crate::engine::cost_limit::Balance;
use crate::flag::MAX_COST_USD;
use crate::record::Totals;
use crate::search::{CandidateId, Cell, RowRequest, Split, StopReason};

/// The rows whose mean cost is trusted to foretell the rest.
const SAMPLE: u64 = 3;
/// A stop before this share of the limit is spent needs a reason.
const MOSTLY_SPENT: f64 = 0.9;

impl Dispatcher {
    fn balance(&self) -> Option<Balance> {
        Some(Balance {
            limit: self.state.limits().cost_usd?,
            spent: self.cost_usd,
        })
    }

    /// Starts the calls that are ready, in order, for as long as there are slots and money for them.
    pub(super) fn start_ready_calls(&mut self) {
        let balance = self.balance();
        while let Some(request) = self.ready_reflections.pop_front() {
            let spend_limit =
                balance.map(|balance| self.cost_limit.reserve_reflection(&request, balance));
            if spend_limit == Some(None) {
                self.ready_reflections.push_front(request);
                break;
            }
            self.reflections_running += 1;
            self.response
                .reflections
                .push((request, spend_limit.flatten()));
        }
        while self.rows_running < self.concurrency.slots.count
            && let Some(mut call) = self.ready_rows.pop_front()
        {
            if let Some(balance) = balance {
                // A first attempt may be in the cache, and looking there costs nothing.
                let may_be_cached = self.settings.has_cache && call.attempt_number == 0;
                let reserved = self.cost_limit.reserve_row(&call, balance);
                let Some(spend_limit) =
                    reserved.or(may_be_cached.then(|| self.cost_limit.spend_limit(0.0)))
                else {
                    self.ready_rows.push_front(call);
                    break;
                };
                call.spend_limit = spend_limit;
            }
            self.rows_running += 1;
            self.response.rows.push(call);
        }
    }

    /// Stops the run if the next call cannot be paid for, even with no other in flight.
    pub(super) fn stop_if_out_of_money(&mut self) {
        let is_waiting = !(self.ready_rows.is_empty() && self.ready_reflections.is_empty());
        if is_waiting
            && self.rows_running + self.reflections_running == 0
            && !self.response.has_more
        {
            self.stop(StopReason::MaxCost, f64::INFINITY);
            self.discard_held_rows();
            if let (Some(call), Some(Balance { limit, spent })) =
                (self.ready_rows.front(), self.balance())
                && spent < MOSTLY_SPENT * limit
            {
                self.settings.warnings.add(format!(
                    "row {} would cost about ${:.4}, which is more than {MAX_COST_USD} has left.",
                    self.settings.data.row(call.request.cell.row).id,
                    self.cost_limit.likely_cost(&call.request, limit)
                ));
            }
        }
    }

    pub(super) fn check_limits(&mut self, totals: &Totals) {
        let limits = self.state.limits().clone();
        let is_timed = !self.testing || self.settings.is_eval;
        if is_timed
            && limits
                .duration_ms
                .is_some_and(|limit| self.now_ms >= limit as f64)
        {
            self.stop(StopReason::MaxDuration, GRACE_MS);
        }
        let Some(limit) = limits.cost_usd else {
            return;
        };
        if let Err(error) = self.cost_limit.check_costs(totals) {
            self.stop(error, GRACE_MS);
        }
        if !self.testing {
            self.check_that_the_limit_is_of_use(limit, totals);
        }
    }

    /// Warns early if the cost limit cannot pay for one child, and stops if it cannot even pay for the seed.
    fn check_that_the_limit_is_of_use(&mut self, limit: f64, totals: &Totals) {
        let rules = self.state.rules();
        let validation = rules.validation_rows as u64;
        let is_due = !self.has_forecast
            && totals.reflections == 0
            && totals.task.costed_calls >= SAMPLE.min(validation);
        if !is_due {
            return;
        }
        self.has_forecast = true;
        let cost_of = |index| {
            let cell = Cell {
                candidate: CandidateId::SEED,
                row: Split::Validation.row(index),
                sample: 0,
            };
            self.cost_limit.likely_cost(
                &RowRequest {
                    cell,
                    candidate: self.state.seed().clone(),
                    urgent: false,
                },
                limit,
            )
        };
        let each = (0..rules.validation_rows).map(cost_of).sum::<f64>() / validation.max(1) as f64;
        let needed = each
            * ((validation + rules.worst_iteration()) as f64 + 2.0 * self.settings.test_weight);
        // One part of a run has only a share of the limit.
        if needed > limit && !rules.tests_only_the_winner {
            let test = if self.settings.test_weight > 0.0 {
                ", with the test split"
            } else {
                ""
            };
            self.settings.warnings.add(format!(
                "{MAX_COST_USD} {limit} cannot pay for the seed and one child{test}. At ${each:.4} a row those take ${needed:.4}, and a reflection more. Resume with a higher limit, or use fewer rows."
            ));
        }
        // A few rows may be dearer than the rest, so only a clear shortfall stops the run.
        let unanswered = validation.saturating_sub(totals.rows) as f64;
        if totals.task.usage.cache_hits.is_none() && each * unanswered > 1.5 * limit {
            self.stop(StopReason::MaxCost, f64::INFINITY);
        }
    }
}
