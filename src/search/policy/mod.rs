//! Every decision of the search, one to a file. A policy only reads, and its decisions are
//! journaled as steps, so any of it may change in any release.

mod acceptance;
mod admission;
mod briefing;
mod cost_budget;
mod example_edits;
mod front_runner;
mod gepa;
mod merge;
mod minibatch;
mod parent;
mod proposal;
mod racing;
mod stop;
mod validation;

pub use racing::Estimate;

use super::{
    IterationsAtOnce, Rng, Round, RoundPlan, Rules, SearchKind, Step, StopReason, Verdict, View,
};
use racing::Race;

/// What only the engine knows. A reproducible run heeds nothing in it that depends on timing.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub iterations_at_once: IterationsAtOnce,
    pub slots: usize,
    pub elapsed_ms: f64,
    /// All that the run has spent, calls that gave nothing included.
    pub cost_usd: f64,
    /// How many validation rows cost as much as one candidate's test.
    pub test_rows: f64,
}

pub enum Policy {
    Gepa,
    /// What it holds is worked out from the view, and kept only to save time.
    Racing(Box<Race>),
}

impl Policy {
    pub fn new(rules: &Rules) -> Self {
        match rules.search {
            SearchKind::Gepa => Self::Gepa,
            SearchKind::Racing => Self::Racing(Box::new(Race::new(rules))),
        }
    }

    /// The next decision, or `None` until another result lands. Beginning comes before closing, so
    /// a reproducible run plans each round from the same closed rounds whatever the timing.
    pub fn next(&mut self, view: View, conditions: &Conditions) -> Option<Step> {
        for round in view.undecided() {
            if let Some(step) = self.advance(view, conditions, round) {
                return Some(step);
            }
        }
        if let Some(plan) = self.plan(view, conditions) {
            return Some(Step::Begin(plan));
        }
        let oldest = view.open().next()?;
        oldest.verdict.is_some().then_some(Step::Close(oldest.id))
    }

    fn advance(&mut self, view: View, conditions: &Conditions, round: &Round) -> Option<Step> {
        if let Some(validation) = &round.validation {
            return validation
                .is_complete()
                .then(|| Step::decide(round.id, Verdict::Validated));
        }
        match (&round.plan, self) {
            (RoundPlan::Validate(_), _) => Some(Step::validate(round.id)),
            (_, Self::Gepa) => gepa::advance(view, conditions, round),
            (_, Self::Racing(race)) => race.advance(view, conditions, round),
        }
    }

    fn plan(&mut self, view: View, conditions: &Conditions) -> Option<RoundPlan> {
        // A seed that meets the target would make overlapping its validation a waste.
        let may_overlap = view.rules.overlap && view.limits.target_score.is_none();
        let seed_is_ready = view.seed_is_closed() || may_overlap;
        if !seed_is_ready || view.seed_evidence.objection(view.limits).is_some() {
            return None;
        }
        match self {
            Self::Gepa if admission::may_start(view, conditions) => Some(gepa::plan(view)),
            Self::Gepa => None,
            Self::Racing(race) => race.plan(view, conditions),
        }
    }

    /// Why the search is over, if it is.
    pub fn finished(&mut self, view: View, conditions: &Conditions) -> Option<StopReason> {
        if view.open().next().is_some() || self.plan(view, conditions).is_some() {
            return None;
        }
        let population = view.population;
        if population.spent.failed_reflections > 0 && !population.stalls.any_reply {
            return Some(StopReason::ReflectionFailures);
        }
        match self {
            Self::Gepa => stop::reason(view).or(view.limits.cost_usd.map(|_| StopReason::MaxCost)),
            Self::Racing(race) => race.reason_to_stop(view, conditions),
        }
    }

    /// Each candidate's likely score, from all the rows that it and its relatives were run on.
    pub fn estimates(view: View) -> Vec<Estimate> {
        Race::estimates(view)
    }
}

/// An iteration's random choices follow from its number, so a resume makes the same ones.
fn iteration_rng(view: View) -> Rng {
    let number = view.iterations_begun() + 1;
    Rng::new(view.rules.seed.wrapping_add(number.into()))
}
