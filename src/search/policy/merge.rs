//! The paper's merge: two lineages that improved different components become one candidate, with
//! no model call.

use super::front_runner;
use crate::search::{
    Candidate, CandidateId, Direction, ExamplePlace, Merge, Rng, RoundPlan, Validated, View,
};

const MOST_ACCEPTED: u32 = 5;
/// Only the best few are paired, since the pairs of all would grow faster than the run.
pub const MOST_PAIRED: usize = 8;
const TRIAL_ROWS: usize = 5;
const ROWS_PER_PARENT: usize = 2;

/// A candidate and its normalized score.
#[derive(Clone, Copy)]
pub struct Rated<'a> {
    pub candidate: &'a Candidate,
    pub score: f64,
}

pub struct Combination {
    pub parents: [CandidateId; 2],
    pub ancestor: CandidateId,
    pub texts: Vec<String>,
    /// The better parent's score, plus the other's gain over the ancestor in the share of its
    /// changes that are kept.
    pub likely_score: f64,
}

pub fn plan(view: View, rng: &mut Rng) -> Option<Merge> {
    let (population, direction) = (view.population, view.rules.direction);
    let undecided = view
        .in_flight()
        .filter(|round| matches!(round.plan, RoundPlan::Merge(_)));
    let is_due =
        view.rules.merge && population.validated_children > view.last_merge().validated_children;
    if !is_due || population.accepted_merges + undecided.count() as u32 >= MOST_ACCEPTED {
        return None;
    }
    let frontier = &population.frontier.eligible();
    let score = |id| Some(direction.normalized(frontier.get(id)?.score));
    let mut survivors: Vec<_> = frontier
        .survivors()
        .into_iter()
        .map(|(member, _)| member)
        .collect();
    survivors.sort_by(|a, b| direction.gain(a.score, b.score).total_cmp(&0.0));
    survivors.truncate(MOST_PAIRED);
    survivors.sort_by_key(|member| &member.candidate.name);
    let survivors: Vec<_> = survivors.iter().map(|member| member.candidate.id).collect();
    let combination = best_combination(view, &survivors, score)?;

    // A merge costs a validation, so it is worth trying only if it might take the lead. That includes
    // the children under validation, which are a generation ahead of anything that can be merged.
    let contenders = front_runner::under_validation(view).map(|(_, score)| score);
    let best = contenders.fold(direction.normalized(frontier.best()?.score), f64::max);
    if combination.likely_score < best - view.rules.tolerance {
        return None;
    }
    let Combination {
        parents,
        ancestor,
        texts,
        ..
    } = combination;
    let (a, b) = (frontier.get(parents[0])?, frontier.get(parents[1])?);
    let rows = trial_rows(a, b, direction, rng);
    let [total_a, total_b] =
        [a, b].map(|parent| rows.iter().map(|&row| parent.scores[row]).sum::<f64>());
    let bar = if direction.gain(total_a, total_b) > 0.0 {
        total_b
    } else {
        total_a
    };
    Some(Merge {
        parents,
        ancestor,
        texts,
        rows,
        // The journal has no number for a crash.
        bar: bar.clamp(f64::MIN, f64::MAX),
    })
}

/// The most promising untried combination of two of `ids`. `score` gives normalized scores.
pub fn best_combination(
    view: View,
    ids: &[CandidateId],
    score: impl Fn(CandidateId) -> Option<f64>,
) -> Option<Combination> {
    let rated = |id| {
        Some(Rated {
            candidate: view.lineage.candidate(id)?,
            score: score(id)?,
        })
    };
    let ancestors: Vec<_> = ids.iter().map(|&id| view.lineage.ancestors(id)).collect();
    let mut found = Vec::new();
    for second in 0..ids.len() {
        for first in 0..second {
            if ancestors[first].contains(&ids[second]) || ancestors[second].contains(&ids[first]) {
                continue;
            }
            let (a, b) = (rated(ids[first])?, rated(ids[second])?);
            let newest_first = ancestors[first].iter().rev();
            let common = newest_first.filter(|id| ancestors[second].contains(id));
            let mut combinations =
                common.filter_map(|&id| combine(rated(id)?, a, b, view.rules.example_place()));
            found.extend(
                combinations.find(|combination| is_untried(view, &combination.texts, &score)),
            );
        }
    }
    found
        .into_iter()
        .max_by(|a, b| a.likely_score.total_cmp(&b.likely_score))
}

fn is_untried(view: View, texts: &[String], score: impl Fn(CandidateId) -> Option<f64>) -> bool {
    let mut alike = view.lineage.alike(texts).map(|member| &member.candidate);
    !alike.any(|twin| twin.parents.len() > 1 || score(twin.id).is_some())
}

/// For each component, the text that changed since `ancestor`, or the better candidate's if both did. Worked
/// examples count as one more.
fn combine(
    ancestor: Rated,
    a: Rated,
    b: Rated,
    place: Option<ExamplePlace>,
) -> Option<Combination> {
    if ancestor.score > a.score.min(b.score) {
        return None;
    }
    let (better, other) = if b.score > a.score { (b, a) } else { (a, b) };
    let [
        (old, old_examples),
        (mut texts, mut examples),
        (theirs, their_examples),
    ] = [ancestor, better, other].map(|rated| match place {
        Some(place) => place.take(&rated.candidate.texts),
        None => (rated.candidate.texts.clone(), Vec::new()),
    });
    let mut changes = Vec::from_iter(take_change(&old_examples, &mut examples, their_examples));
    for ((old, ours), theirs) in old.iter().zip(&mut texts).zip(theirs) {
        changes.extend(take_change(old, ours, theirs));
    }
    if let Some(place) = place {
        texts[place.component] = place.join(&texts[place.component], &examples);
    }
    let kept = changes.iter().filter(|is_kept| **is_kept).count() as f64;
    (kept > 0.0).then(|| Combination {
        parents: [a.candidate.id, b.candidate.id],
        ancestor: ancestor.candidate.id,
        texts,
        likely_score: better.score + (other.score - ancestor.score) * kept / changes.len() as f64,
    })
}

/// Takes their version of a part that only they changed. If they changed it, this says whether it was taken.
fn take_change<T: PartialEq>(old: &T, ours: &mut T, theirs: T) -> Option<bool> {
    let is_taken = (theirs != *old).then_some(ours == old)?;
    if is_taken {
        *ours = theirs;
    }
    Some(is_taken)
}

/// Up to two rows that each parent wins, then ties, then whatever is left.
fn trial_rows(a: &Validated, b: &Validated, direction: Direction, rng: &mut Rng) -> Vec<usize> {
    let mut rows: Vec<usize> = (0..a.scores.len()).collect();
    rng.shuffle(&mut rows);
    let lead = |row: &usize| direction.gain(b.scores[*row], a.scores[*row]);
    let preferred = (rows
        .iter()
        .filter(|row| lead(row) > 0.0)
        .take(ROWS_PER_PARENT))
    .chain(
        rows.iter()
            .filter(|row| lead(row) < 0.0)
            .take(ROWS_PER_PARENT),
    )
    .chain(rows.iter().filter(|row| lead(row) == 0.0))
    .chain(&rows);
    let mut chosen = Vec::new();
    for &row in preferred {
        if chosen.len() < TRIAL_ROWS && !chosen.contains(&row) {
            chosen.push(row);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(texts: &str, scores: &[f64]) -> Validated {
        let candidate = Candidate::seed(texts.split('|').map(String::from).collect()).into();
        Validated {
            metrics: Default::default(),
            violations: Default::default(),
            unscored: Default::default(),
            evaluation: crate::search::simulation::evaluation(&[]),
            candidate,
            scores: scores.to_vec(),
            score: scores.iter().sum::<f64>() / scores.len() as f64,
        }
    }

    /// The ancestor comes first.
    fn combined(family: [(&str, f64); 3]) -> Option<Vec<String>> {
        let members = family.map(|(texts, score)| member(texts, &[score]));
        let [ancestor, a, b] = members.each_ref().map(|member| Rated {
            candidate: &member.candidate,
            score: member.score,
        });
        combine(
            ancestor,
            a,
            b,
            Some(ExamplePlace {
                form: crate::search::ExampleForm::Text,
                component: 0,
            }),
        )
        .map(|combination| combination.texts)
    }

    #[test]
    fn takes_the_changed_text_and_the_better_one_when_both_changed() {
        let texts = combined([("x|y|z", 0.2), ("a|y|a", 0.5), ("x|b|b", 0.7)]);
        assert_eq!(texts.unwrap(), ["a", "b", "b"]);
    }

    #[test]
    fn one_text_gets_the_instructions_of_one_and_the_examples_of_the_other() {
        let block = "\n\nExamples:\n\nuser\na\nassistant\nb\n\n---";
        let texts = combined([("Old.", 0.2), ("New.", 0.5), (&format!("Old.{block}"), 0.7)]);
        assert_eq!(texts.unwrap(), [format!("New.{block}")]);
    }

    #[test]
    fn needs_a_weaker_ancestor_and_a_component_that_only_one_side_changed() {
        assert!(combined([("x|y", 0.6), ("a|y", 0.5), ("x|b", 0.7)]).is_none());
        assert!(combined([("p|q", 0.1), ("a|y", 0.5), ("x|b", 0.7)]).is_none());
    }

    #[test]
    fn tries_two_wins_of_each_parent_and_a_tie() {
        let a = member("a", &[1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.5, 0.5]);
        let b = member("b", &[0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.5, 0.5]);
        let rows = trial_rows(&a, &b, Direction::Higher, &mut Rng::new(0));
        assert_eq!(
            rows.iter().map(|row| row / 3).collect::<Vec<_>>(),
            [0, 0, 1, 1, 2]
        );
    }
}
