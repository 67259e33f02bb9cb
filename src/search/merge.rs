//! The paper's merge: two lineages that improved different components become one candidate, with no model call.

use super::candidate::digest;
use super::plan::Merge;
use super::{Direction, Plan, Rng, Search, Validated};

const MOST_ACCEPTED: u32 = 5;
const TRIAL_ROWS: usize = 5;
const ROWS_PER_PARENT: usize = 2;

impl Search {
    pub(super) fn plan_merge(&self, rng: &mut Rng) -> Option<Merge> {
        let knowledge = self.knowledge();
        let undecided = self
            .in_flight()
            .filter(|iteration| matches!(iteration.plan, Plan::Merge(_)))
            .count() as u32;
        let due = self.rules.merge && knowledge.validated_children > self.children_at_last_merge;
        if !due || knowledge.accepted_merges + undecided >= MOST_ACCEPTED {
            return None;
        }
        let (frontier, direction) = (&knowledge.frontier, self.rules.direction);
        let survivors: Vec<&Validated> = frontier
            .survivors()
            .into_iter()
            .map(|(member, _)| &**member)
            .collect();
        let pairs = survivors
            .iter()
            .enumerate()
            .flat_map(|(i, a)| survivors[..i].iter().map(move |b| (*b, *a)));
        let options = pairs.filter_map(|(a, b)| Some((a, b, self.untried_combination(a, b)?)));
        // A merge costs a validation, so it is worth trying only if it might take the lead. That includes the children
        // under validation, which are a generation ahead of anything that can be merged.
        let best = self
            .estimates()
            .map(|(_, score)| score)
            .fold(self.goodness(frontier.best()?.mean), f64::max);
        let lead = |combination: &Combination| self.goodness(combination.likely_mean) - best;
        let (
            a,
            b,
            Combination {
                ancestor, texts, ..
            },
        ) = options
            .filter(|(.., combination)| lead(combination) >= -self.rules.tolerance)
            .max_by(|x, y| lead(&x.2).total_cmp(&lead(&y.2)))?;

        let rows = trial_rows(a, b, direction, rng);
        let [total_a, total_b] =
            [a, b].map(|parent| rows.iter().map(|&row| parent.scores[row]).sum::<f64>());
        let bar = if direction.gain(total_a, total_b) > 0.0 {
            total_b
        } else {
            total_a
        };
        Some(Merge {
            parents: [a, b].map(|parent| parent.candidate.id.clone()),
            ancestor,
            texts,
            rows,
            bar,
        })
    }

    /// From the newest common ancestor that gives one.
    fn untried_combination(&self, a: &Validated, b: &Validated) -> Option<Combination> {
        let frontier = &self.knowledge().frontier;
        let (above_a, above_b) = (
            self.lineage.ancestors(&a.candidate.id),
            self.lineage.ancestors(&b.candidate.id),
        );
        if above_a.contains(b.candidate.id.as_str()) || above_b.contains(a.candidate.id.as_str()) {
            return None;
        }
        let mut common: Vec<_> = above_a
            .intersection(&above_b)
            .filter_map(|id| frontier.get(id))
            .collect();
        common.sort_by_key(|ancestor| std::cmp::Reverse(ancestor.candidate.iteration));
        common
            .into_iter()
            .filter_map(|ancestor| combine(ancestor, a, b, self.rules.direction))
            .find(|combination| {
                let merged = digest(&combination.texts);
                !self.merges_tried.contains(&merged)
                    && frontier
                        .members()
                        .iter()
                        .all(|member| member.candidate.digest != merged)
            })
    }
}

struct Combination {
    ancestor: String,
    texts: Vec<String>,
    /// The better parent's mean, plus the other's gain over the ancestor in the share of its changes that are kept.
    likely_mean: f64,
}

/// For each component, the text that changed since `ancestor`, or the better candidate's if both did.
fn combine(
    ancestor: &Validated,
    a: &Validated,
    b: &Validated,
    direction: Direction,
) -> Option<Combination> {
    if [a, b]
        .iter()
        .any(|parent| direction.gain(parent.mean, ancestor.mean) > 0.0)
    {
        return None;
    }
    let (better, other) = if direction.gain(a.mean, b.mean) > 0.0 {
        (b, a)
    } else {
        (a, b)
    };
    let components = ancestor
        .candidate
        .texts
        .iter()
        .zip(&better.candidate.texts)
        .zip(&other.candidate.texts);
    let changes = components.clone().filter(|((old, _), other)| old != other);
    let kept = changes
        .clone()
        .filter(|((old, better), _)| old == better)
        .count();
    (kept > 0).then(|| Combination {
        ancestor: ancestor.candidate.id.clone(),
        likely_mean: better.mean
            + (other.mean - ancestor.mean) * kept as f64 / changes.count() as f64,
        texts: components
            .map(|((old, better), other)| if old == better { other } else { better }.clone())
            .collect(),
    })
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
    use crate::search::Candidate;

    fn member(texts: &str, scores: &[f64]) -> Validated {
        let candidate = Candidate::seed(texts.split(' ').map(String::from).collect()).into();
        Validated {
            candidate,
            scores: scores.to_vec(),
            mean: scores.iter().sum::<f64>() / scores.len() as f64,
        }
    }

    #[test]
    fn takes_the_changed_text_and_the_better_one_when_both_changed() {
        let (ancestor, a, b) = (
            member("x y z", &[0.2]),
            member("a y a", &[0.5]),
            member("x b b", &[0.7]),
        );
        assert_eq!(
            combine(&ancestor, &a, &b, Direction::Higher).unwrap().texts,
            ["a", "b", "b"]
        );
    }

    #[test]
    fn needs_a_weaker_ancestor_and_a_component_that_only_one_side_changed() {
        let (a, b) = (member("a y", &[0.5]), member("x b", &[0.7]));
        assert!(combine(&member("x y", &[0.6]), &a, &b, Direction::Higher).is_none());
        assert!(combine(&member("p q", &[0.1]), &a, &b, Direction::Higher).is_none());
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
