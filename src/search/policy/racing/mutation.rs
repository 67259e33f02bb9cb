//! What a race reflects on: the best estimate as the parent, and train rows that it fails.

use super::standings::{CandidateStats, Standings};
use super::{edit_choice, outsider, train_rows};
use crate::search::policy::proposal::{self, Proposer, Results, Selection};
use crate::search::policy::{iteration_rng, merge, parent};
use crate::search::{CandidateId, Merge, Mutation, Rng, Round, View};

/// A survey has this many rows, if they are no more than this share of those that are left.
const SURVEY_ROWS: f64 = 30.0;
const SURVEY_SHARE: f64 = 0.1;
/// A score is not told until the seed has this many validation rows, or all of them.
const ROWS_FOR_A_SCORE: usize = 40;
/// Iterations between two merges.
const MERGE_GAP: u32 = 3;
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
pub struct RaceProposer<'a> {
    pub standings: &'a Standings,
    /// The rows that the round is waiting for have taken far longer than usual.
    pub is_overdue: bool,
    /// What the limits still allow.
    pub rows_left: f64,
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
        let minibatch = view.rules.trial_rows();
        let survey_rows =
            (SURVEY_ROWS.min(SURVEY_SHARE * self.rows_left) as usize).min(view.rules.train_rows);
        // A survey of a parent that is mostly right would show no more mistakes than a minibatch does.
        let known_score = self
            .score(view, parent.id)
            .filter(|_| view.rules.direction.is_bounded());
        let shortfall =
            known_score.map_or(1.0, |score| 1.0 - view.rules.direction.normalized(score));
        let may_survey = shortfall * survey_rows as f64 > (2 * minibatch) as f64;
        let edit = edit_choice::choose(view, self.standings, parent, may_survey, &mut rng);
        let rows = if edit_choice::needs_survey(view, edit) {
            train_rows::survey(view, self.standings, parent, survey_rows.max(minibatch))
        } else {
            let components = proposal::components(view, parent.id, edit);
            train_rows::likely_mistakes(view, self.standings, parent, &components, &mut rng)
        };
        Selection {
            parent: parent.id,
            others: parent::unrelated(view, parent.id, above_seed.map(|stats| stats.id)),
            rows,
            edit,
        }
    }

    /// Every estimate rests on the seed's mean, and an unbounded one is the candidate's own.
    fn score(&self, view: View, candidate: CandidateId) -> Option<f64> {
        let stats = self.standings.get(candidate)?;
        let basis = if view.rules.direction.is_bounded() {
            &self.standings.candidates[0]
        } else {
            stats
        };
        let mean = self.standings.likely_mean(stats)?;
        (basis.validation_rows >= ROWS_FOR_A_SCORE.min(view.rules.validation_rows))
            .then(|| view.rules.direction.normalized(mean))
    }

    /// A survey has all of its rows. Otherwise they are tried in turn, until the parent has made enough mistakes.
    fn results<'a>(
        &self,
        view: View,
        round: &Round,
        mutation: &'a Mutation,
    ) -> Option<Results<'a>> {
        let rows = &mutation.rows;
        let wanted = if edit_choice::needs_survey(view, mutation.edit) {
            rows.len()
        } else {
            view.rules.trial_rows()
        };
        let Some(batch) = &round.parent_trial else {
            return Some(Results::Needed(&rows[..wanted.min(rows.len())]));
        };
        if view.rules.reproducible && !batch.is_complete() {
            return None;
        }
        let mut tried = view.table.so_far(batch).rows;
        let running = batch.row_count() - tried.len();
        tried.retain(|row| proposal::is_relevant(view, mutation, row));
        let (mut examples, others): (Vec<_>, Vec<_>) = tried
            .into_iter()
            .partition(|row| row.is_mistake(view.rules.direction));
        if examples.len() < wanted {
            // A straggler is not waited for, if other rows can take its place.
            let expected = if self.is_overdue && running <= view.rules.trial_rows() {
                0
            } else {
                running
            };
            let missing = (wanted - examples.len()).saturating_sub(expected);
            let untried = &rows[batch.row_count()..];
            if missing > 0 && !untried.is_empty() {
                return Some(Results::Needed(&untried[..missing.min(untried.len())]));
            }
            if running > 0 && (expected > 0 || examples.is_empty()) {
                return None;
            }
            examples.extend(others);
        }
        examples.truncate(wanted);
        Some(Results::Ready(examples))
    }
}

pub fn siblings_in_flight<'a>(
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
