//! Makes up for stale parents. Proposals in flight cannot build on each other, so an overlapped run has time for far
//! fewer generations than a sequential one, and cannot spread them evenly over the frontier. Most iterations instead
//! extend whichever surviving winner, or accepted child, has the best outlook. A lineage that stops yielding better
//! children loses its outlook, so a leader that is a dead end does not hold the search.
//!
//! The constants were tuned on simulated tasks like those in `bench/tasks.mjs`, where results vary little around them.

use super::iteration::Iteration;
use super::{Candidate, Plan, Rng, Search};
use std::sync::Arc;

/// The rest of the parents are drawn by the paper's rule.
const SHARE: f64 = 0.8;
/// An untried lineage counts as this many iterations, of which this share gave a better child.
const PRIOR_ITERATIONS: f64 = 4.0;
const PRIOR_YIELD: f64 = 0.6;
/// The weight of a parent's record, against its child's.
const INHERITANCE: f64 = 0.9;
/// What an accepted child is assumed to gain on the validation rows that have not landed yet.
const ASSUMED_GAIN: f64 = 0.1;
/// Taken off for each proposal already being made from a candidate, since siblings tend to overlap.
const CROWDING: f64 = 0.05;

impl Search {
    pub(super) fn front_runner(&self, rng: &mut Rng) -> Option<Arc<Candidate>> {
        if !self.rules.favour_front_runner || rng.float() >= SHARE {
            return None;
        }
        let survivors = self
            .knowledge()
            .frontier
            .survivors()
            .into_iter()
            .map(|(member, _)| (&member.candidate, self.goodness(member.mean)));
        let validating = self.in_flight().filter(|_| !self.rules.reproducible).filter_map(|it| self.estimate(it));
        let outlooks = survivors.chain(validating).map(|(candidate, score)| {
            (
                candidate,
                score + (1.0 - score) * self.lineage_yield(candidate) - CROWDING * self.proposals_from(candidate),
            )
        });
        outlooks.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(candidate, _)| candidate.clone())
    }

    /// From 0 for the worst score to 1 for the best.
    fn goodness(&self, score: f64) -> f64 {
        self.rules.direction.gain(self.rules.direction.worst(), score)
    }

    fn first_parents<'a>(&'a self, candidate: &'a Candidate) -> impl Iterator<Item = &'a String> {
        std::iter::successors(Some(&candidate.id), |id| self.lineage.get(id)?.candidate.parents.first())
    }

    /// A child under validation: its rows so far, and its nearest validated ancestor's for the rest.
    fn estimate<'a>(&self, it: &'a Iteration) -> Option<(&'a Arc<Candidate>, f64)> {
        let (child, frontier) = (it.validating()?, &self.knowledge().frontier);
        let (generations, ancestor) =
            self.first_parents(child).enumerate().find_map(|(up, id)| Some((up, frontier.get(id)?)))?;
        let assumed = ASSUMED_GAIN * generations as f64;
        let landed = self.calls.landed_rows(it.validation.as_ref()?);
        let surprise: f64 =
            landed.map(|(row, outcome)| self.rules.direction.gain(ancestor.scores[row], outcome.score) - assumed).sum();
        Some((child, self.goodness(ancestor.mean) + assumed + surprise / ancestor.scores.len() as f64))
    }

    /// How often an iteration on this candidate, or lately on its ancestors, has given a better child.
    fn lineage_yield(&self, candidate: &Candidate) -> f64 {
        let (mut better, mut iterations, mut weight) = (PRIOR_YIELD * PRIOR_ITERATIONS, PRIOR_ITERATIONS, 1.0);
        for id in self.first_parents(candidate) {
            if let Some(tally) = self.knowledge().yields.get(id) {
                better += weight * f64::from(tally.better_children);
                iterations += weight * f64::from(tally.iterations);
            }
            weight *= INHERITANCE;
        }
        better / iterations
    }

    /// How far an iteration has got depends on timing, so a reproducible run counts all that are in flight.
    fn proposals_from(&self, candidate: &Candidate) -> f64 {
        let undecided = self.in_flight().filter(|it| self.rules.reproducible || it.is_on_trial());
        undecided.filter(|it| matches!(&it.plan, Plan::Mutate(mutation) if mutation.parent == candidate.id)).count()
            as f64
    }
}
