//! One iteration of the paper's rule: select, sample, evaluate, reflect, accept, validate.

use super::{
    Conditions, acceptance, briefing, iteration_rng, merge, minibatch, parent, proposal, validation,
};
use crate::search::{Mutation, Round, RoundPlan, Split, Stage, Step, Verdict, View};

/// Select and sample. A child that is waiting for its validation goes first, and then a merge.
pub fn plan(view: View) -> RoundPlan {
    if let Some(child) = validation::next_deferred(view) {
        return RoundPlan::Revisit(child);
    }
    if let Some(merge) = merge::plan(view, &mut iteration_rng(view)) {
        return RoundPlan::Merge(merge);
    }
    let parent = parent::select(view, &mut iteration_rng(view));
    let others = parent::others(view, parent);
    let mean = |id| Some(view.population.frontier.get(id)?.mean);
    let mut rows = minibatch::sample(view.rules, view.iterations_begun() + 1);
    rows.retain(|row| !view.evidence.refused_rows.contains(row));
    RoundPlan::Mutate(Mutation {
        parent,
        components: proposal::components(view, parent),
        rows,
        briefing: briefing::write(view, parent, &others, mean),
        others,
    })
}

/// Evaluate, reflect, accept and validate. `None` while the round has to wait.
fn mutate(view: View, conditions: &Conditions, round: &Round, rows: &[usize]) -> Option<Step> {
    let Some(parent) = &round.parent_trial else {
        return Some(Step::evaluate(round.id, Stage::Parent, Split::Train, rows));
    };
    let parent = view.table.result(parent)?;
    if round.reflections.is_empty() {
        return Some(proposal::reflect_or_skip(view, round, &parent.rows));
    }
    if round.candidate.is_none() {
        return proposal::propose(view, round);
    }
    let Some(child) = &round.trial else {
        return Some(Step::evaluate(round.id, Stage::Trial, Split::Train, rows));
    };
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
        (RoundPlan::Mutate(mutation), _) => mutate(view, conditions, round, &mutation.rows),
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
