//! What a set of decided rounds adds up to.

use super::Round;
use super::stalls::StallCounters;
use super::table::{ChargedCalls, ScoreTable};
use crate::search::{
    Budget, CandidateId, Direction, Evaluation, Frontier, Limits, Requirement, RoundPlan,
    RoundReport, Rules, Snapshot, Spent, Validated, Verdict, Work,
};
use std::collections::HashMap;
use std::sync::Arc;

/// On minibatches: the score that children gained over their parent, and the most that they could.
#[derive(Clone, Copy, Default)]
pub struct Repairs {
    pub gained: f64,
    pub room: f64,
}

impl Repairs {
    pub fn of(parent: &Evaluation, child: &Evaluation, direction: Direction) -> Self {
        let (before, after) = parent.paired_totals(child);
        let perfect = direction.perfect() * parent.pairs(child).count() as f64;
        Self {
            gained: direction.gain(before, after),
            room: direction.gain(before, perfect),
        }
    }

    pub fn add(&mut self, other: Self, weight: f64) {
        self.gained += weight * other.gained;
        self.room += weight * other.room;
    }
}

pub struct Population {
    direction: Direction,
    charged: ChargedCalls,
    requirements: Vec<Requirement>,
    pub frontier: Frontier,
    pub spent: Spent,
    pub stalls: StallCounters,
    /// Accepted children that the budget could not validate.
    pub deferred: Vec<CandidateId>,
    /// By parent.
    pub repairs: HashMap<CandidateId, Repairs>,
    pub validated_children: u32,
    pub accepted_merges: u32,
    trials: u32,
    call_counts: [u64; 2],
}

impl Population {
    pub(super) fn new(rules: &Rules) -> Self {
        Self {
            direction: rules.direction,
            charged: ChargedCalls::default(),
            requirements: rules.requirements.clone(),
            frontier: Frontier::new(rules),
            spent: Spent::default(),
            stalls: StallCounters::default(),
            deferred: Vec::new(),
            repairs: HashMap::new(),
            validated_children: 0,
            accepted_merges: 0,
            trials: 0,
            call_counts: rules.call_counts(),
        }
    }

    /// The share of iterations that go on to a validation, starting from a half.
    pub fn acceptance_rate(&self) -> f64 {
        f64::from(self.validated_children + 1) / f64::from(self.trials + 2)
    }

    pub(super) fn snapshot(&self, limits: &Limits) -> Snapshot {
        Snapshot {
            frontier: self.frontier.clone(),
            budget: Budget {
                limits: limits.clone(),
                spent: self.spent,
                call_counts: self.call_counts,
            },
        }
    }

    pub(super) fn charged(&self) -> ChargedCalls {
        self.charged.clone()
    }

    /// Takes in a round that has `verdict`, and says what it changed.
    pub(super) fn learn(
        &mut self,
        round: &Round,
        verdict: &Verdict,
        table: &ScoreTable,
        limits: &Limits,
        iterations_begun: u32,
    ) -> RoundReport {
        let before = self.snapshot(limits);
        let work = round.work(table, &mut self.charged);
        self.charge(&work, verdict);
        self.remember(&work, verdict);
        let report = RoundReport {
            work,
            verdict: verdict.clone(),
            before,
            after: self.snapshot(limits),
        };
        if round.plan.is_iteration() {
            self.stalls.record(&report, iterations_begun);
        }
        report
    }

    fn charge(&mut self, work: &Work, verdict: &Verdict) {
        let spent = &mut self.spent;
        for row in work.evaluations().flat_map(Evaluation::paid) {
            spent.metric_calls += 1;
            spent.cost_usd += row.measurement.usage().cost_usd.unwrap_or(0.0);
        }
        for (_, reflection) in &work.reflections {
            spent.cost_usd += reflection.usage.cost_usd.unwrap_or(0.0);
        }
        spent.iterations += u64::from(work.plan.is_iteration());
        spent.proposals += u64::from(!work.reflections.is_empty());
        spent.failed_reflections += u64::from(verdict.failure().is_some());
        spent.full_evals += u64::from(work.validation.is_some());
    }

    fn remember(&mut self, work: &Work, verdict: &Verdict) {
        match &work.plan {
            RoundPlan::Mutate(mutation) => {
                if let (Some(parent), Some(child)) = (&work.parent_trial, &work.trial) {
                    let repairs = self.repairs.entry(mutation.parent).or_default();
                    repairs.add(Repairs::of(parent, child, self.direction), 1.0);
                }
                self.trials += 1;
                self.validated_children += u32::from(*verdict == Verdict::Validated);
            }
            RoundPlan::Merge(_) => self.accepted_merges += u32::from(verdict.accepted()),
            RoundPlan::Revisit(id) => self.deferred.retain(|child| child != id),
            RoundPlan::RowBatch(..) | RoundPlan::Validate(_) => {}
        }
        if let Some(validation) = &work.validation {
            self.frontier
                .add(Arc::new(Validated::new(validation, &self.requirements)));
        }
        if let (Verdict::Deferred, Some(child)) = (verdict, &work.candidate) {
            self.deferred.push(child.id);
        }
    }
}
