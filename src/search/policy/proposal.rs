//! Proposing a child, in either search: plan an iteration, gather the parent's results, reflect, and make a
//! child of the replies. A new kind of edit is added here, and both searches get it.

use super::briefing;
use crate::search::{
    CandidateId, ComponentSelector, FailureKind, Merge, Mutation, Round, RoundPlan, ScoredRow,
    Split, Stage, Step, Verdict, View,
};

/// The choices in which the searches differ.
pub trait Proposer {
    /// Two candidates to combine, in place of a reflection.
    fn merge(&self, view: View) -> Option<Merge>;

    fn select(&self, view: View) -> Selection;

    /// The score that the reflector is told for a candidate.
    fn score(&self, view: View, candidate: CandidateId) -> Option<f64>;

    /// What to reflect on, out of the selected `rows`. `None` while results are awaited.
    fn examples<'a>(&self, view: View, round: &Round, rows: &'a [usize]) -> Option<Examples<'a>>;
}

/// What an iteration starts from.
pub struct Selection {
    pub parent: CandidateId,
    /// Strong candidates that the reflector may take ideas from.
    pub others: Vec<CandidateId>,
    /// The train rows to try the parent on.
    pub rows: Vec<usize>,
}

pub enum Examples<'a> {
    /// The parent must be run on these train rows first.
    Needed(&'a [usize]),
    Ready(Vec<ScoredRow>),
}

pub fn plan(view: View, proposer: &impl Proposer) -> RoundPlan {
    if let Some(merge) = proposer.merge(view) {
        return RoundPlan::Merge(merge);
    }
    let Selection {
        parent,
        others,
        rows,
    } = proposer.select(view);
    RoundPlan::Mutate(Mutation {
        parent,
        components: components(view, parent),
        rows,
        briefing: briefing::write(view, parent, &others, |id| proposer.score(view, id)),
        others,
    })
}

/// The next step of a round that has no child yet, or `None` while it has to wait.
pub fn advance(
    view: View,
    proposer: &impl Proposer,
    round: &Round,
    mutation: &Mutation,
) -> Option<Step> {
    if !round.reflections.is_empty() {
        return propose(view, round);
    }
    Some(match proposer.examples(view, round, &mutation.rows)? {
        Examples::Needed(rows) => Step::evaluate(round.id, Stage::Parent, Split::Train, rows),
        Examples::Ready(examples) => reflect_or_skip(view, round, &examples),
    })
}

fn components(view: View, parent: CandidateId) -> Vec<usize> {
    let Some(member) = view.lineage.get(parent) else {
        return vec![0];
    };
    let count = member.candidate.texts.len();
    let is_free = |component: &usize| !view.rules.frozen.contains(component);
    match view.rules.component_selector {
        ComponentSelector::All => (0..count).filter(is_free).collect(),
        ComponentSelector::RoundRobin => (member.cursor..count)
            .chain(0..member.cursor)
            .filter(is_free)
            .take(1)
            .collect(),
    }
}

/// There is nothing to learn from rows on which the parent is perfect.
fn reflect_or_skip(view: View, round: &Round, examples: &[ScoredRow]) -> Step {
    let has_mistake = examples
        .iter()
        .any(|row| row.is_mistake(view.rules.direction));
    if examples.is_empty() || (view.rules.skip_perfect && !has_mistake) {
        return Step::decide(round.id, Verdict::Skipped);
    }
    Step::Reflect {
        round: round.id,
        examples: examples.iter().map(|row| row.cell.row.index).collect(),
    }
}

/// One usable reply is enough for a child: the others were paid for, but need not sink it.
fn propose(view: View, round: &Round) -> Option<Step> {
    if round.awaited_replies() > 0 || view.waits_for_earlier_proposals(round) {
        return None;
    }
    let mut texts = round.parent_trial.as_ref()?.candidate().texts.clone();
    let mut failures = Vec::new();
    for (component, reply) in &round.reflections {
        match &reply.as_ref()?.proposal {
            Ok(text) => texts[*component].clone_from(text),
            Err(failure) => failures.push(failure.clone()),
        }
    }
    let twin = view.twin(round, &texts);
    let failure = match twin {
        _ if failures.len() == round.reflections.len() => failures.swap_remove(0),
        Some(twin) if view.rules.refuse_duplicates => FailureKind::Duplicate
            .because(format!("the reply is the same as candidate {}", twin.name)),
        _ => {
            return Some(Step::Propose {
                round: round.id,
                texts,
            });
        }
    };
    round
        .is_answered()
        .then(|| Step::decide(round.id, Verdict::Failed(failure)))
}
