//! One iteration of the paper's rule: select, sample, evaluate, reflect, accept, validate.

use super::proposal::{self, Proposer, Results, Selection};
use super::{
    Conditions, acceptance, example_edits, iteration_rng, merge, minibatch, parent, validation,
};
use crate::search::{
    CandidateId, Edit, Merge, Mutation, Round, RoundPlan, Split, Stage, Step, Verdict, View,
};

/// If examples are asked for, one iteration in this many edits them.
const EXAMPLES_EVERY: u32 = 3;

/// A parent from the frontier, and the next minibatch.
struct GepaProposer;

impl Proposer for GepaProposer {
    fn merge(&self, view: View) -> Option<Merge> {
        merge::plan(view, &mut iteration_rng(view))
    }

    fn select(&self, view: View) -> Selection {
        let parent = parent::select(view, &mut iteration_rng(view));
        let mut rows = minibatch::sample(view.rules, view.iterations_begun() + 1);
        rows.retain(|row| !view.evidence.refused_rows.contains(row));
        let edit = match view.iterations_begun() {
            0 if example_edits::may_copy_rows(view) => Edit::CopiedRows,
            begun if view.rules.examples.is_some() && begun.is_multiple_of(EXAMPLES_EVERY) => {
                Edit::Examples
            }
            _ => Edit::Mistakes,
        };
        Selection {
            parent,
            edit,
            others: parent::others(view, parent),
            rows,
        }
    }

    fn score(&self, view: View, candidate: CandidateId) -> Option<f64> {
        Some(view.population.frontier.get(candidate)?.score)
    }

    fn results<'a>(
        &self,
        view: View,
        round: &Round,
        mutation: &'a Mutation,
    ) -> Option<Results<'a>> {
        Some(match &round.parent_trial {
            Some(trial) => Results::Ready(view.table.result(trial)?.rows),
            None => Results::Needed(&mutation.rows),
        })
    }
}

/// A child that is waiting for its validation goes before a new one.
pub fn plan(view: View) -> RoundPlan {
    match validation::next_deferred(view) {
        Some(child) => RoundPlan::Revisit(child),
        None => proposal::plan(view, &GepaProposer),
    }
}

/// Proposes a child, tries it on its parent's minibatch, and validates it if it does better there.
fn mutate(view: View, conditions: &Conditions, round: &Round, mutation: &Mutation) -> Option<Step> {
    if round.candidate.is_none() {
        return proposal::advance(view, &GepaProposer, round, mutation);
    }
    let Some(child) = &round.trial else {
        return Some(Step::evaluate(
            round.id,
            Stage::Trial,
            Split::Train,
            &mutation.rows,
        ));
    };
    let parent = view.table.result(round.parent_trial.as_ref()?)?;
    if !acceptance::accepts(view.rules, &parent, &view.table.result(child)?) {
        return Some(Step::decide(round.id, Verdict::Rejected));
    }
    validation::validate_or_defer(view, conditions, round)
}

/// The round's next step, up to asking for its validation.
pub fn advance(view: View, conditions: &Conditions, round: &Round) -> Option<Step> {
    if !round.is_answered() {
        return None;
    }
    match (&round.plan, &round.trial) {
        (RoundPlan::Mutate(mutation), _) => mutate(view, conditions, round, mutation),
        (RoundPlan::Merge(merge), None) => Some(Step::evaluate(
            round.id,
            Stage::Trial,
            Split::Validation,
            &merge.rows,
        )),
        (RoundPlan::Merge(merge), Some(trial))
            if !acceptance::accepts_merge(view.rules, merge, &view.table.result(trial)?) =>
        {
            Some(Step::decide(round.id, Verdict::Rejected))
        }
        _ => validation::validate_or_defer(view, conditions, round),
    }
}
