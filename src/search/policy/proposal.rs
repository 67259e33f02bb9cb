//! Proposing a child, in either search: plan an iteration, gather the parent's results, reflect, and make a
//! child of the replies. A new kind of edit is added here, and both searches get it.

use super::{briefing, example_edits};
use crate::search::{
    CandidateId, ComponentSelector, Edit, FailureKind, Merge, Mutation, Round, RoundPlan,
    ScoredRow, Split, Stage, Step, Verdict, View,
};

/// The choices in which the searches differ.
pub trait Proposer {
    /// Two candidates to combine, in place of a reflection.
    fn merge(&self, view: View) -> Option<Merge>;

    fn select(&self, view: View) -> Selection;

    /// The score that the reflector is told for a candidate.
    fn score(&self, view: View, candidate: CandidateId) -> Option<f64>;

    /// What to reflect on, out of the planned rows. `None` while results are awaited.
    fn results<'a>(&self, view: View, round: &Round, mutation: &'a Mutation)
    -> Option<Results<'a>>;
}

/// What an iteration starts from.
pub struct Selection {
    pub parent: CandidateId,
    /// Strong candidates that the reflector may take ideas from.
    pub others: Vec<CandidateId>,
    /// The train rows to try the parent on.
    pub rows: Vec<usize>,
    pub edit: Edit,
}

pub enum Results<'a> {
    /// The parent must be run on these train rows first.
    Needed(&'a [usize]),
    Ready(Vec<ScoredRow>),
}

pub fn plan(view: View, proposer: &impl Proposer) -> RoundPlan {
    // Like a merge, such a child is ready at once.
    if let Some(texts) = view.rules.carried.get(view.iterations_begun() as usize) {
        return RoundPlan::Merge(Merge {
            parents: [CandidateId::SEED; 2],
            ancestor: CandidateId::SEED,
            texts: texts.clone(),
            rows: Vec::new(),
            bar: 0.0,
        });
    }
    if let Some(merge) = proposer.merge(view) {
        return RoundPlan::Merge(merge);
    }
    let Selection {
        parent,
        others,
        rows,
        edit,
    } = proposer.select(view);
    RoundPlan::Mutate(Mutation {
        parent,
        components: components(view, parent, edit),
        briefing: briefing::write(view, parent, &others, &rows, |id| proposer.score(view, id)),
        sample: example_edits::sample(view, parent, edit),
        rows,
        others,
        edit,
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
    let results = match proposer.results(view, round, mutation)? {
        Results::Needed(rows) => {
            return Some(Step::evaluate(round.id, Stage::Parent, Split::Train, rows));
        }
        Results::Ready(results) => results,
    };
    Some(match example_edits::with_copied_rows(view, mutation) {
        Some(texts) => Step::Propose {
            round: round.id,
            texts,
        },
        None => reflect_or_skip(view, round, mutation, results),
    })
}

/// The components that the next edit of `parent` is about.
pub fn components(view: View, parent: CandidateId, edit: Edit) -> Vec<usize> {
    let Some(member) = view.lineage.get(parent) else {
        return vec![0];
    };
    let in_turn = (member.cursor..member.candidate.texts.len()).chain(0..member.cursor);
    let mut free =
        Vec::from_iter(in_turn.filter(|component| !view.rules.frozen.contains(component)));
    if !free
        .iter()
        .all(|&component| view.evidence.never_ran(component))
    {
        free.retain(|&component| !view.evidence.never_ran(component));
    }
    match (
        edit,
        view.rules.example_place(),
        view.rules.component_selector,
    ) {
        (Edit::Examples | Edit::CopiedRows, Some(place), _) if free.contains(&place.component) => {
            vec![place.component]
        }
        (Edit::Mistakes | Edit::Survey, _, ComponentSelector::All) => {
            free.sort_unstable();
            free
        }
        _ => free.into_iter().take(1).collect(),
    }
}

/// Whether one of the components that are being edited had a part in this result.
pub fn is_relevant(view: View, mutation: &Mutation, row: &ScoredRow) -> bool {
    mutation
        .components
        .iter()
        .any(|&component| view.evidence.ran_on(row, component))
}

/// There is nothing to learn from rows on which the parent is perfect.
fn reflect_or_skip(
    view: View,
    round: &Round,
    mutation: &Mutation,
    mut examples: Vec<ScoredRow>,
) -> Step {
    examples.retain(|row| is_relevant(view, mutation, row));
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
        let reply = reply.as_ref()?;
        match &reply.proposal {
            Ok(text) => texts
                .get_mut(reply.for_component.unwrap_or(*component))?
                .clone_from(text),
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
