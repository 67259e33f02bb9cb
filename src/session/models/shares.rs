//! Which models the limits are spent on, and how much on each.

use super::WholeRun;

use crate::record::{Part, Purpose, used_by};
use crate::results::models::{cost_of_a_row, is_likely_to_pass, objection};
use crate::search::{Limits, StopReason, Usage};
use crate::session::Context;

/// Against today's model, a search gets this share of what is left, unless it is the last. A cheap model buys the
/// most for it, and its prompts carry over.
const SHARE_OF_A_SEARCH: f64 = 0.5;

impl WholeRun<'_> {
    /// What the other parts have left of each limit.
    pub(super) fn left(&self) -> Limits {
        let ((totals, spent), limits) = (used_by(&self.parts), &self.limits);
        let less = |limit: Option<u64>, used: u64| limit.map(|limit| limit.saturating_sub(used));
        Limits {
            metric_calls: less(limits.metric_calls, spent.metric_units()),
            proposals: less(limits.proposals, spent.proposals),
            iterations: less(limits.iterations, spent.iterations),
            duration_ms: less(limits.duration_ms, totals.elapsed_ms as u64),
            cost_usd: limits
                .cost_usd
                .map(|limit| (limit - totals.cost_usd().unwrap_or(0.0)).max(0.0)),
            ..limits.clone()
        }
    }

    /// For the search of one model, which is the first of `models_left`.
    pub(super) fn share(&self, models_left: usize) -> Limits {
        let share = match self.today() {
            Some(_) if models_left > 1 => SHARE_OF_A_SEARCH,
            _ => 1.0 / models_left as f64,
        };
        let (left, part) = (self.left(), |limit: Option<u64>| {
            limit.map(|limit| (share * limit as f64).ceil() as u64)
        });
        Limits {
            metric_calls: part(left.metric_calls),
            proposals: part(left.proposals),
            iterations: part(left.iterations),
            duration_ms: part(left.duration_ms),
            cost_usd: left.cost_usd.map(|limit| share * limit),
            ..left
        }
    }

    /// Whether the validation rows ruled it out, so that its test had no chance to prove anything.
    pub(super) fn is_ruled_out(&self, context: &Context, part: &Part) -> bool {
        let (today, whole) = (self.today(), self.record(context, None));
        today.is_some()
            && part.test().is_some()
            && objection(&whole, today, part, &self.parts).is_some()
    }

    /// Whether a limit ended its search, and a resume's share for it is more than all that it has used.
    pub(super) fn has_more_to_spend(&self, part: &Part, models_left: usize) -> bool {
        let (share, (totals, spent)) = (self.share(models_left), used_by([part]));
        let exceeds = |limit: Option<u64>, used: u64| limit.is_none_or(|limit| limit > used);
        let is_limited = match part.replay.ending.as_ref().map(|ending| ending.reason) {
            Some(StopReason::Patience) => share.patience > part.replay.state.limits().patience,
            Some(reason) => reason.is_spent_budget() || reason == StopReason::MaxIterations,
            None => false,
        };
        is_limited
            && exceeds(share.metric_calls, spent.metric_units())
            && exceeds(share.proposals, spent.proposals)
            && exceeds(share.iterations, spent.iterations)
            && exceeds(share.duration_ms, totals.elapsed_ms as u64)
            && share
                .cost_usd
                .is_none_or(|limit| Some(limit) > totals.cost_usd())
    }

    /// Not if a model is already likely to pass, unless this one could cost less. Thinking can make a cheap model dear.
    pub(super) fn is_worth_trying(&self, context: &Context) -> bool {
        let (Some(today), whole) = (self.today(), self.record(context, None)) else {
            return true;
        };
        let mean = |part: &Part, kind: usize| {
            let rows = &part
                .best()
                .map(|best| &best.evaluation)
                .or(part.test())?
                .rows;
            let counts = Vec::from_iter(
                rows.iter()
                    .filter_map(|row| Some(row.measurement.task_usage.tokens()?[kind])),
            );
            counts.iter().sum::<u64>().checked_div(counts.len() as u64)
        };
        // With that model's prompt, and with replies as long as today's, whose calls are in the first part.
        let could_cost_less = |part: &Part| {
            let usage = Usage {
                token_in: Some(mean(part, 0)?),
                token_out: Some(mean(self.parts.first()?, 1)?),
                ..Usage::NONE
            };
            Some(context.plan.rows.rules.task_price?.of(usage)? < cost_of_a_row(part, &self.parts)?)
        };
        let searched = self.parts.iter().filter(|part| part.is_searched());
        searched
            .filter(|part| is_likely_to_pass(&whole, today, part, &self.parts))
            .all(|part| could_cost_less(part) == Some(true))
    }

    /// The limit that would not even let this model's first prompt be validated and tested.
    pub(super) fn limit_that_bars(
        &self,
        context: &Context,
        begun: Option<&Part>,
    ) -> Option<StopReason> {
        let (left, data) = (self.left(), &self.inputs.data);
        let to_validate = begun
            .and_then(Part::best)
            .map_or(data.validation.len(), |_| 0);
        let calls = to_validate + data.test.len() * context.plan.gates.repeats() as usize;
        let latest = self
            .parts
            .iter()
            .rev()
            .filter(|part| part.purpose == Purpose::Search)
            .find_map(|part| part.best());
        let cost = latest
            .zip(context.plan.rows.rules.task_price)
            .map(|(best, price)| {
                let rows = &best.evaluation.rows;
                let cost_of = |usage: Usage| price.of(usage).unwrap_or(0.0);
                let each = rows.iter().map(|row| {
                    cost_of(row.measurement.task_usage)
                        + row.measurement.scorer_usage.cost_usd.unwrap_or(0.0)
                });
                each.sum::<f64>() / rows.len() as f64 * calls as f64
            });
        if left
            .cost_usd
            .is_some_and(|left| left <= 0.0 || cost.is_some_and(|cost| cost > left))
        {
            Some(StopReason::MaxCost)
        } else if left
            .metric_calls
            .is_some_and(|left| left < to_validate as u64)
        {
            Some(StopReason::BudgetExhausted)
        } else {
            (left.duration_ms == Some(0)).then_some(StopReason::MaxDuration)
        }
    }
}
