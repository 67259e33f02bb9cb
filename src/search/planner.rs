//! When another iteration may start, and what it will do.

use super::iteration::Iteration;
use super::plan::Mutation;
use super::{Candidate, ComponentSelector, Knowledge, Plan, Rng, Search, Step, Width, sampler};
use std::sync::Arc;

/// Iterations close in order. This bounds how far the search runs ahead of one that hangs.
const MOST_WAITING_TO_CLOSE: usize = 64;

impl Search {
    /// The next decision, with up to `width` iterations in flight. Planning comes before closing, so in a
    /// reproducible run iteration i is planned from exactly the state after iteration i - `width`.
    pub fn next_step(&self, width: Width) -> Option<Step> {
        if self.may_start(width) {
            return Some(Step::Plan(self.plan()));
        }
        if !self.seed_closed {
            return self.seed_scored.then_some(Step::Close(0));
        }
        self.open
            .front()
            .filter(|oldest| oldest.verdict().is_some())
            .map(|oldest| Step::Close(oldest.number))
    }

    pub(super) fn knowledge(&self) -> &Knowledge {
        if self.rules.reproducible {
            &self.closed
        } else {
            &self.newest
        }
    }

    /// The iterations whose results `knowledge` lacks.
    pub(super) fn in_flight(&self) -> impl Iterator<Item = &Iteration> {
        self.open
            .iter()
            .filter(|iteration| self.rules.reproducible || iteration.verdict().is_none())
    }

    /// Accepted children whose validation is running, oldest first. Which they are depends on timing.
    pub(super) fn under_validation(&self) -> impl DoubleEndedIterator<Item = &Arc<Candidate>> {
        self.open
            .iter()
            .filter(|_| !self.rules.reproducible)
            .filter_map(Iteration::validating)
    }

    fn may_start(&self, width: Width) -> bool {
        // A seed that meets the target would make overlapping its validation a waste.
        let seed_ready =
            self.seed_closed || (self.rules.overlap && self.limits.target_score.is_none());
        let in_flight = self.in_flight().count();
        let has_room = in_flight < width.in_flight
            && self.on_trial() < width.on_trial
            && self.open.len() - in_flight < MOST_WAITING_TO_CLOSE;
        seed_ready && has_room && self.affords_another() && self.reason_to_stop().is_none()
    }

    fn on_trial(&self) -> usize {
        self.open
            .iter()
            .filter(|iteration| iteration.is_on_trial())
            .count()
    }

    fn affords_another(&self) -> bool {
        let (limits, spent, open) = (&self.limits, &self.spent, self.open.len() as u64);
        let below = |limit: Option<u64>, used: u64| limit.is_none_or(|limit| used < limit);
        let likely_cost = spent.cost_usd * (1.0 + open as f64 / (spent.iterations + 1) as f64);
        below(limits.iterations, spent.iterations + open)
            && below(limits.proposals, spent.proposals + open)
            && below(limits.metric_calls, self.likely_metric_units())
            && limits.cost_usd.is_none_or(|limit| likely_cost < limit)
    }

    /// What the iterations already started will have spent. A reproducible run reserves each one's worst case, in
    /// order, so it never defers a validation. Otherwise the likely case keeps the slots busy to the end.
    fn likely_metric_units(&self) -> u64 {
        let rows = self.rules.validation_rows as u64;
        if self.rules.reproducible {
            let closed = if self.seed_closed {
                self.spent.metric_units()
            } else {
                rows
            };
            return closed + self.open.len() as u64 * self.rules.worst_iteration();
        }
        let undecided = self.on_trial() as u64;
        self.committed_metric_units()
            + ((undecided * rows) as f64 * self.newest.acceptance_rate()) as u64
    }

    /// What is spent or promised, short of validations that are not yet admitted.
    pub(super) fn committed_metric_units(&self) -> u64 {
        let promised: u64 = self
            .open
            .iter()
            .map(|iteration| iteration.promised_units(&self.rules))
            .sum();
        self.calls.requested + self.spent.failed_reflections + promised
    }

    fn plan(&self) -> Plan {
        let number = self.next_number();
        let rng = || Rng::new(self.rules.seed.wrapping_add(number.into()));
        let taken = |id: &String| {
            self.in_flight()
                .any(|it| matches!(&it.plan, Plan::Validate(other) if other == id))
        };
        if let Some(child) = self
            .knowledge()
            .deferred
            .iter()
            .find(|child| !taken(&child.id))
        {
            return Plan::Validate(child.id.clone());
        }
        if let Some(merge) = self.plan_merge(&mut rng()) {
            return Plan::Merge(merge);
        }
        let parent = self.select_parent(&mut rng());
        let components = match self.rules.component_selector {
            ComponentSelector::All => (0..parent.texts.len()).collect(),
            ComponentSelector::RoundRobin => vec![
                self.lineage
                    .get(&parent.id)
                    .map_or(0, |member| member.cursor),
            ],
        };
        let rows = sampler::minibatch(
            self.rules.seed,
            number,
            self.rules.minibatch_size,
            self.rules.train_rows,
        );
        Plan::Mutate(Mutation {
            others: self.other_candidates(&parent),
            parent: parent.id.clone(),
            components,
            rows,
        })
    }
}
