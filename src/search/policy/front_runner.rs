//! Makes up for stale parents. Proposals in flight cannot build on each other, so an overlapped run
//! has time for far fewer generations than a sequential one, and cannot spread them evenly over the
//! frontier. It instead extends whichever surviving winner, or accepted child, has the best outlook.
//! A lineage whose children stop fixing rows loses its outlook, so a leader that is a dead end does
//! not hold the search.
//!
//! The constants were tuned on simulated tasks like those in `bench/tasks.mjs`, where results vary
//! little around them.

use crate::search::state::Repairs;
use crate::search::{CandidateId, Round, View};

/// What an untried lineage is taken to have done.
const PRIOR: Repairs = Repairs {
    gained: 2.0,
    room: 4.0,
};
/// The weight of a parent's record, against its child's.
const INHERITANCE: f64 = 0.85;
/// Every lineage shares the seed's record, and a first rewrite is the easiest, so it says little.
const SEED_WEIGHT: f64 = 0.25;
/// The share of its room that a lineage would still gain if its children fixed every row.
const REACH: f64 = 0.85;
/// Below this repair rate, a lineage loses `STALL_COST` of outlook for each point that it falls
/// short. Otherwise a stalled leader would keep its turn until a rival's outlook passed its score.
const STALLS_BELOW: f64 = 0.4;
const STALL_COST: f64 = 0.6;
/// What an accepted child is assumed to gain on the validation rows that have not landed yet.
const ASSUMED_GAIN: f64 = 0.2;
/// Taken off for each proposal already being made from a candidate, since siblings tend to overlap.
const PER_SIBLING_PENALTY: f64 = 0.03;

/// `None` leaves the choice to the paper's draw. Iterations that get no child to try change no
/// outlook, so they would otherwise pick the same parent for good.
pub fn choose(view: View) -> Option<CandidateId> {
    if !view.rules.favour_front_runner || view.population.stalls.is_stalled() {
        return None;
    }
    let survivors = view.population.frontier.survivors().into_iter();
    let scores = survivors
        .map(|(member, _)| {
            (
                member.candidate.id,
                view.rules.direction.normalized(member.score),
            )
        })
        .chain(under_validation(view));
    let outlooks = scores.map(|(id, score)| (id, outlook(view, id, score)));
    outlooks
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(id, _)| id)
}

/// The children under validation, each with its likely normalized score.
pub fn under_validation(view: View) -> impl Iterator<Item = (CandidateId, f64)> {
    view.watched()
        .filter_map(move |round| likely_score(view, round))
}

fn outlook(view: View, id: CandidateId, score: f64) -> f64 {
    let rate = repair_rate(view, id);
    let stalling = STALL_COST * (STALLS_BELOW - rate).max(0.0);
    // How far an iteration has got depends on timing, so a reproducible run counts them all.
    let siblings = view
        .in_flight()
        .filter(|round| edits(round, id) && (view.rules.reproducible || round.is_on_trial()));
    score + (1.0 - score) * REACH * rate - stalling - PER_SIBLING_PENALTY * siblings.count() as f64
}

fn edits(round: &Round, parent: CandidateId) -> bool {
    round
        .plan
        .mutation()
        .is_some_and(|mutation| mutation.parent == parent)
}

/// A child under validation: its rows so far, and its nearest validated ancestor's for the rest.
fn likely_score(view: View, round: &Round) -> Option<(CandidateId, f64)> {
    let (child, direction) = (round.validating()?.id, view.rules.direction);
    let mut line = view.lineage.first_parents(child).enumerate();
    let (generations, ancestor) =
        line.find_map(|(up, id)| Some((up, view.population.frontier.get(id)?)))?;
    let assumed = ASSUMED_GAIN * generations as f64;
    let mut surprise = 0.0;
    for row in view.table.so_far(round.validation.as_ref()?).rows {
        surprise += direction.gain(ancestor.scores[row.cell.row.index], row.score) - assumed;
    }
    let rows = ancestor.scores.len() as f64;
    Some((
        child,
        direction.normalized(ancestor.score) + assumed + surprise / rows,
    ))
}

/// The share of the score that was missing on a minibatch which the children of this candidate, or
/// lately of its ancestors, have made up. It is known long before their validations, and rejected
/// children count too.
fn repair_rate(view: View, candidate: CandidateId) -> f64 {
    let mut total = PRIOR;
    let mut weight = 1.0;
    // Older ancestors weigh next to nothing.
    for id in view.lineage.first_parents(candidate).take(50) {
        let finished = view.population.repairs.get(&id).copied();
        let rounds = view.watched().filter(|round| edits(round, id));
        for repairs in finished
            .into_iter()
            .chain(rounds.filter_map(|round| repairs(view, round)))
        {
            total.add(
                repairs,
                if id == CandidateId::SEED {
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

fn repairs(view: View, round: &Round) -> Option<Repairs> {
    let child = view.table.result(round.trial.as_ref()?)?;
    let parent = view.table.result(round.parent_trial.as_ref()?)?;
    Some(Repairs::of(&parent, &child, view.rules.direction))
}

#[cfg(test)]
mod tests {
    use crate::search::simulation::{Simulation, World, rules};
    use crate::search::*;

    /// The seed's two children are a leader and a rival that wins other rows. Their own children
    /// are no better, or are never made.
    struct DeadEnd {
        direction: Direction,
        replies: bool,
    }

    impl World for DeadEnd {
        fn measure(&mut self, request: &RowRequest) -> Measured {
            let score = match (&request.candidate.texts[0][..1], request.cell.row.index % 4) {
                ("0", _) => 0.2,
                ("L", 1..) | ("r", 0) => 0.7,
                _ => 0.4,
            };
            Measured::Scored(self.direction.normalized(score))
        }

        fn reflect(&mut self, request: &ReflectionRequest) -> Result<String, Failure> {
            match request.round.0 {
                1 => Ok("Leader".into()),
                2 => Ok("rival".into()),
                round if self.replies => {
                    Ok(format!("{} {round}", request.parent.candidate.texts[0]))
                }
                _ => Err(FailureKind::CutOff.because("cut")),
            }
        }
    }

    /// The first letter of each parent after the seed.
    fn parents(direction: Direction, replies: bool) -> String {
        let iterations = |count| Limits {
            iterations: Some(count),
            ..Limits::default()
        };
        let mut simulation = Simulation::new(
            Rules {
                direction,
                ..rules()
            },
            iterations(2),
            1,
            2,
        );
        simulation.world = Box::new(DeadEnd { direction, replies });
        let mut simulation = simulation.run();
        simulation.apply(Step::Resume {
            limits: iterations(10),
            after_failure: false,
        });
        simulation.iterations_at_once = 1.into();
        let done = simulation.run();
        let trials = done
            .iterations()
            .filter_map(|report| report.work.parent_trial.as_ref());
        trials
            .skip(2)
            .map(|trial| &trial.candidate.texts[0][..1])
            .collect()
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
