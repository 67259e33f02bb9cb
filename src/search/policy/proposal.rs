//! From a parent's results to a child: what to edit, whether to reflect, and what the replies make.

use crate::search::{
    CandidateId, ComponentSelector, FailureKind, Round, ScoredRow, Step, Verdict, View,
};

pub fn components(view: View, parent: CandidateId) -> Vec<usize> {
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
pub fn reflect_or_skip(view: View, round: &Round, examples: &[ScoredRow]) -> Step {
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
pub fn propose(view: View, round: &Round) -> Option<Step> {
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
