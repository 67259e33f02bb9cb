//! What a race reflects on: the best estimate as the parent, and train rows that it fails.

use super::outsider;
use super::standings::{CandidateStats, Standings};
use crate::search::policy::proposal::{Examples, Proposer, Selection};
use crate::search::policy::{iteration_rng, merge, parent};
use crate::search::{CandidateId, Merge, Mutation, Rng, Round, Split, View};

/// The most train rows that are weighed for one reflection, beside the parent's known mistakes.
const ROWS_WEIGHED: usize = 256;
/// The most rows that are tried for each mistake that is wanted.
const TRIES_PER_MISTAKE: usize = 5;
/// Iterations between two merges.
const MERGE_GAP: u32 = 5;
/// When the search has stalled, the parent is drawn from this many of the best.
const CHOICES_WHEN_STALLED: usize = 5;
/// The share of proposals that an outsider gets while the leader's family is stalled.
const OUTSIDERS_SHARE: f64 = 0.8;

/// Penalties on a parent's estimated skill. The first is in its standard deviations. The others are in
/// typical steps from a parent to a child, for each proposal in flight from it and for each child that it has
/// had.
const UNCERTAINTY_PENALTY: f64 = 0.2;
const PER_SIBLING_PENALTY: f64 = 0.1;
const PER_CHILD_PENALTY: f64 = 0.03;
/// A row's value to the reflector is multiplied by these each time that it has been shown to an ancestor, or
/// to a sibling.
const ALREADY_SHOWN: f64 = 0.3;
const SHOWN_TO_SIBLING: f64 = 0.7;

pub struct RaceProposer<'a> {
    pub standings: &'a Standings,
    /// The rows that the round is waiting for have taken far longer than usual.
    pub is_overdue: bool,
}

impl Proposer for RaceProposer<'_> {
    /// A merge costs no reflection, and simply joins the race.
    fn merge(&self, view: View) -> Option<Merge> {
        if !view.rules.merge || view.iterations_begun() < view.last_merge().iteration + MERGE_GAP {
            return None;
        }
        let standings = self.standings;
        let best: Vec<_> = standings
            .ranked()
            .iter()
            .take(merge::MOST_PAIRED)
            .map(|stats| stats.id)
            .collect();
        let skill = |id| Some(standings.skill(standings.get(id)?).mean);
        let combination = merge::best_combination(view, &best, skill)?;
        if combination.likely_score <= skill(best[0])? {
            return None;
        }
        Some(Merge {
            parents: combination.parents,
            ancestor: combination.ancestor,
            texts: combination.texts,
            rows: Vec::new(),
            bar: 0.0,
        })
    }

    fn select(&self, view: View) -> Selection {
        let ranked = self.standings.ranked();
        let mut rng = iteration_rng(view);
        let parent = choose_parent(view, self.standings, &ranked, &mut rng);
        let above_seed = ranked.iter().take_while(|stats| stats.parent.is_some());
        Selection {
            parent: parent.id,
            others: parent::unrelated(view, parent.id, above_seed.map(|stats| stats.id)),
            rows: likely_mistakes(view, self.standings, parent, &mut rng),
        }
    }

    fn score(&self, view: View, candidate: CandidateId) -> Option<f64> {
        let mean = self.standings.likely_mean(self.standings.get(candidate)?)?;
        Some(view.rules.direction.normalized(mean))
    }

    /// Tries the rows in turn, until the parent has made enough mistakes.
    fn examples<'a>(&self, view: View, round: &Round, rows: &'a [usize]) -> Option<Examples<'a>> {
        let wanted = view.rules.trial_rows();
        let Some(batch) = &round.parent_trial else {
            return Some(Examples::Needed(&rows[..wanted.min(rows.len())]));
        };
        if view.rules.reproducible && !batch.is_complete() {
            return None;
        }
        let tried = view.table.so_far(batch).rows;
        let running = batch.row_count() - tried.len();
        let (mut examples, others): (Vec<_>, Vec<_>) = tried
            .into_iter()
            .partition(|row| row.is_mistake(view.rules.direction));
        if examples.len() < wanted {
            // A straggler is not waited for, if other rows can take its place.
            let expected = if self.is_overdue { 0 } else { running };
            let missing = (wanted - examples.len()).saturating_sub(expected);
            let untried = &rows[batch.row_count()..];
            if missing > 0 && !untried.is_empty() {
                return Some(Examples::Needed(&untried[..missing.min(untried.len())]));
            }
            if running > 0 && (expected > 0 || examples.is_empty()) {
                return None;
            }
            examples.extend(others);
        }
        examples.truncate(wanted);
        Some(Examples::Ready(examples))
    }
}

fn siblings_in_flight<'a>(
    view: View<'a>,
    parent: &CandidateStats,
) -> impl Iterator<Item = &'a Mutation> {
    let proposing = view
        .in_flight()
        .filter(move |round| view.is_proposing(round));
    let parent = parent.id;
    proposing
        .filter_map(|round| round.plan.mutation())
        .filter(move |mutation| mutation.parent == parent)
}

fn choose_parent<'a>(
    view: View,
    standings: &'a Standings,
    ranked: &[&'a CandidateStats],
    rng: &mut Rng,
) -> &'a CandidateStats {
    let fewest_violations =
        ranked.partition_point(|stats| stats.violations <= ranked[0].violations);
    let best = &ranked[..fewest_violations.clamp(1, CHOICES_WHEN_STALLED)];
    if view.population.stalls.is_stalled() {
        return best[rng.index(best.len())];
    }
    if outsider::has_stalled(standings)
        && rng.float() < OUTSIDERS_SHARE
        && let Some(outsider) = outsider::choose(standings)
    {
        return outsider;
    }
    let step = standings.estimator.step_size();
    let outlook = |stats: &CandidateStats| {
        let skill = standings.skill(stats);
        let siblings = siblings_in_flight(view, stats).count() as f64;
        let children = view.evidence.children(stats.id).len() as f64;
        skill.mean
            - UNCERTAINTY_PENALTY * skill.variance.sqrt()
            - step * (PER_SIBLING_PENALTY * siblings + PER_CHILD_PENALTY * children)
    };
    let oldest_on_a_tie = best.iter().rev();
    oldest_on_a_tie
        .max_by(|a, b| outlook(a).total_cmp(&outlook(b)))
        .unwrap_or(&ranked[0])
}

/// Train rows in the order in which to try them. Known mistakes cost nothing to try, and a row that
/// the lineage has been shown, or that a sibling is being shown, has less left to teach.
fn likely_mistakes(
    view: View,
    standings: &Standings,
    parent: &CandidateStats,
    rng: &mut Rng,
) -> Vec<usize> {
    let wanted = view.rules.trial_rows();
    let mut rows = rng.sample(standings.pool(Split::Train), ROWS_WEIGHED.max(wanted));
    rows.extend(
        view.evidence
            .mistakes(parent.id)
            .iter()
            .map(|cell| cell.row.index),
    );
    rows.retain(|row| !view.evidence.refused_rows.contains(row));
    rows.sort_unstable();
    rows.dedup();
    let siblings: Vec<_> = siblings_in_flight(view, parent).collect();
    let children: Vec<_> = (view.evidence.children(parent.id).iter().rev().take(20))
        .filter_map(|&id| standings.get(id))
        .collect();
    let is_mistake = |index| {
        view.evidence
            .mistakes(parent.id)
            .iter()
            .any(|cell| cell.row.index == index)
    };
    let mut weighed = Vec::new();
    for index in rows {
        let row = Split::Train.row(index);
        let shortfall = match parent.scores.get(&row) {
            // A row with a perfect score can still miss a requirement.
            Some(Some(1.0)) if is_mistake(index) => 1.0,
            Some(score) => 1.0 - score.unwrap_or(1.0),
            None => 1.0 - standings.expected_score(parent, row),
        };
        let times_shown = parent.shown_rows.get(&index).copied().unwrap_or(0);
        let in_flight = siblings.iter().filter(|sibling| {
            sibling
                .rows
                .iter()
                .take(wanted)
                .any(|&other| other == index)
        });
        let tried = children.iter().filter(|child| {
            child
                .shown_rows
                .get(&index)
                .is_some_and(|&count| count > times_shown)
        });
        let staleness = ALREADY_SHOWN.powi(times_shown)
            * SHOWN_TO_SIBLING.powi((in_flight.count() + tried.count()) as i32);
        weighed.push((
            index,
            shortfall * staleness * (1.0 + rng.float() / 2.0),
            rng.float(),
        ));
    }
    weighed.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.2.total_cmp(&b.2)));
    weighed
        .into_iter()
        .take(wanted * TRIES_PER_MISTAKE)
        .map(|(index, ..)| index)
        .collect()
}
