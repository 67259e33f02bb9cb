//! Makes up for stale parents. Proposals in flight cannot build on each other, so an overlapped run has time for far
//! fewer generations than a sequential one, and cannot spread them evenly over the frontier. It instead extends
//! whichever surviving winner, or accepted child, has the best outlook. A lineage whose children stop fixing rows loses
//! its outlook, so a leader that is a dead end does not hold the search.
//!
//! The constants were tuned on simulated tasks like those in `bench/tasks.mjs`, where results vary little around them.

use super::iteration::Iteration;
use super::knowledge::Repairs;
use super::{Candidate, Plan, SEED_ID, Search};
use std::sync::Arc;

/// What an untried lineage is taken to have done.
const PRIOR: Repairs = Repairs {
    gained: 2.0,
    room: 4.0,
};
/// The weight of a parent's record, against its child's.
const INHERITANCE: f64 = 0.85;
/// Every lineage shares the seed's record, and a first rewrite is the easiest, so it says little about any of them.
const SEED_WEIGHT: f64 = 0.25;
/// The share of its room that a lineage would still gain if its children fixed every row.
const REACH: f64 = 0.85;
/// Below this repair rate, a lineage loses this much outlook for each point that it falls short. Without that, a
/// stalled leader would keep its turn until a rival's outlook passed its score.
const STALLING: (f64, f64) = (0.4, 0.6);
/// What an accepted child is assumed to gain on the validation rows that have not landed yet.
const ASSUMED_GAIN: f64 = 0.2;
/// Taken off for each proposal already being made from a candidate, since siblings tend to overlap.
const CROWDING: f64 = 0.03;

impl Search {
    /// `None` leaves the choice to the paper's draw. Iterations that get no child to try change no outlook, so they
    /// would otherwise pick the same parent for good.
    pub(super) fn front_runner(&self) -> Option<Arc<Candidate>> {
        if !self.rules.favour_front_runner || self.streaks.is_in_a_rut() {
            return None;
        }
        let survivors = self.knowledge().frontier.survivors().into_iter();
        let scores = survivors
            .map(|(member, _)| (&member.candidate, self.goodness(member.mean)))
            .chain(self.estimates());
        let outlooks = scores.map(|(candidate, score)| (candidate, self.outlook(candidate, score)));
        outlooks
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(candidate, _)| candidate.clone())
    }

    /// The children under validation, each with its likely `goodness`.
    pub(super) fn estimates(&self) -> impl Iterator<Item = (&Arc<Candidate>, f64)> {
        self.in_flight()
            .filter(|_| !self.rules.reproducible)
            .filter_map(|it| self.estimate(it))
    }

    fn outlook(&self, candidate: &Candidate, score: f64) -> f64 {
        let (rate, (stalls_below, stall_cost)) = (self.repair_rate(candidate), STALLING);
        score + (1.0 - score) * REACH * rate
            - stall_cost * (stalls_below - rate).max(0.0)
            - CROWDING * self.proposals_from(candidate)
    }

    /// From 0 for the worst score to 1 for the best.
    pub(super) fn goodness(&self, score: f64) -> f64 {
        self.rules
            .direction
            .gain(self.rules.direction.worst(), score)
    }

    fn first_parents<'a>(&'a self, candidate: &'a Candidate) -> impl Iterator<Item = &'a String> {
        std::iter::successors(Some(&candidate.id), |id| {
            self.lineage.get(id)?.candidate.parents.first()
        })
    }

    /// A child under validation: its rows so far, and its nearest validated ancestor's for the rest.
    fn estimate<'a>(&self, it: &'a Iteration) -> Option<(&'a Arc<Candidate>, f64)> {
        let (child, frontier) = (it.validating()?, &self.knowledge().frontier);
        let (generations, ancestor) = self
            .first_parents(child)
            .enumerate()
            .find_map(|(up, id)| Some((up, frontier.get(id)?)))?;
        let assumed = ASSUMED_GAIN * generations as f64;
        let landed = self.calls.landed_rows(it.validation.as_ref()?);
        let surprise: f64 = landed
            .map(|(row, outcome)| {
                self.rules
                    .direction
                    .gain(ancestor.scores[row], outcome.score)
                    - assumed
            })
            .sum();
        Some((
            child,
            self.goodness(ancestor.mean) + assumed + surprise / ancestor.scores.len() as f64,
        ))
    }

    /// The share of the score that was missing on a minibatch which the children of this candidate, or lately of its
    /// ancestors, have made up. It is known long before their validations, and rejected children count too.
    fn repair_rate(&self, candidate: &Candidate) -> f64 {
        let (mut total, mut weight) = (PRIOR, 1.0);
        for id in self.first_parents(candidate) {
            let finished = self.knowledge().repairs.get(id).copied();
            let validating = self
                .iterations_on(id)
                .filter(|_| !self.rules.reproducible)
                .map(|it| it.repairs);
            for repairs in finished.into_iter().chain(validating) {
                total.add(
                    repairs,
                    if id == SEED_ID {
                        weight * SEED_WEIGHT
                    } else {
                        weight
                    },
                );
            }
            weight *= INHERITANCE;
        }
        total.gained / total.room
    }

    /// How far an iteration has got depends on timing, so a reproducible run counts all that are in flight.
    fn proposals_from(&self, candidate: &Candidate) -> f64 {
        self.iterations_on(&candidate.id)
            .filter(|it| self.rules.reproducible || it.is_on_trial())
            .count() as f64
    }

    fn iterations_on<'a>(&'a self, parent: &'a str) -> impl Iterator<Item = &'a Iteration> {
        self.in_flight().filter(
            move |it| matches!(&it.plan, Plan::Mutate(mutation) if mutation.parent == parent),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::super::simulation::rules;
    use super::super::*;

    /// The seed's two children are a leader and a rival that wins other rows. Their own children are no better, or
    /// are never made. Gives the first letter of each later parent.
    fn parents(direction: Direction, replies: bool) -> String {
        let limits = Limits {
            iterations: Some(10),
            ..Limits::default()
        };
        let mut search = Search::new(
            Rules {
                direction,
                ..rules()
            },
            limits,
            vec!["seed".into()],
        );
        let mut parents = String::new();
        while search.finished().is_none() {
            let width = if search.next_number() <= 2 { 2 } else { 1 };
            while let Some(step) = search.next_step(width.into()) {
                search.apply(step).unwrap();
            }
            let (rows, reflections) = search.take_requests();
            for RowRequest { key, candidate, .. } in rows {
                let goodness = match (&candidate.texts[0][..1], key.row % 4) {
                    ("s", _) => 0.2,
                    ("L", 1..) | ("r", 0) => 0.7,
                    _ => 0.4,
                };
                let score = direction.gain(direction.worst(), goodness);
                search
                    .apply(Step::Row(
                        key,
                        RowOutcome {
                            score,
                            ..RowOutcome::default()
                        }
                        .into(),
                    ))
                    .unwrap();
            }
            for ReflectionRequest {
                iteration,
                component,
                parent,
                ..
            } in reflections
            {
                let text = &parent.candidate.texts[0];
                let proposal = match iteration {
                    1 => Ok("Leader".into()),
                    2 => Ok("rival".into()),
                    _ if replies => Ok(format!("{text} {iteration}")),
                    _ => Err(FailureKind::CutOff.because("cut")),
                };
                parents.extend(text.chars().take(usize::from(iteration > 2)));
                let (prompt, response, usage, span) = Default::default();
                let reflection = Reflection {
                    prompt,
                    response,
                    proposal,
                    usage,
                    span,
                }
                .into();
                search
                    .apply(Step::Reflection {
                        iteration,
                        component,
                        reflection,
                    })
                    .unwrap();
            }
        }
        parents
    }

    #[test]
    fn a_leader_whose_children_fix_nothing_loses_its_turn() {
        let chosen = parents(Direction::Higher, true);
        assert!(chosen.starts_with("LL") && chosen.contains('r'), "{chosen}");
        assert_eq!(parents(Direction::Lower, true), chosen);
    }

    #[test]
    fn a_leader_that_gets_no_usable_reply_does_not_hold_the_search() {
        let chosen = parents(Direction::Higher, false);
        assert!(chosen.starts_with("LL") && chosen.contains('r'), "{chosen}");
    }
}
