//! Which candidate gets the next few rows, and which rows.

use super::standings::{CandidateStats, Standings};
use crate::search::{Rng, RoundPlan, RowBatch, Split, View};
use std::collections::HashSet;

/// The most rows that are considered for one batch.
const ROWS_WEIGHED: usize = 128;
/// The most rivals that are tried for one, if the first have no rows left.
const RIVALS_TRIED: usize = 8;

/// How many rows ahead the value of a batch is judged.
const HORIZON: f64 = 20.0;
const MIN_TRIAL_ROWS: f64 = 8.0;
/// This many of a child's first rows are split evenly between hard and easy ones.
const BALANCED_ROWS: usize = 8;
/// An expected gain below this share of a step is worth no rows.
const NEGLIGIBLE: f64 = 1e-4;

/// The mean of max(0, x), for a normal x with this mean and standard deviation.
fn expected_excess(mean: f64, deviation: f64) -> f64 {
    let z = mean / deviation;
    let density = (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
    deviation * density + mean * libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0
}

/// The candidates whose next rows could change the leader, most worthwhile first. A candidate that
/// was dropped comes back when the others' estimates fall to meet its own.
pub fn contenders<'a>(view: View, standings: &'a Standings) -> Vec<&'a CandidateStats> {
    let estimator = &standings.estimator;
    let mut pending = vec![0.0; standings.candidates.len()];
    for round in view.in_flight() {
        let (id, rows) = match &round.plan {
            RoundPlan::RowBatch(batch) => (batch.candidate, batch.rows.len()),
            RoundPlan::Validate(id) => (*id, view.rules.validation_rows),
            _ => continue,
        };
        if let Some(stats) = standings.get(id) {
            pending[stats.place] += rows as f64;
        }
    }
    // How far the next rows would move a gap that has this covariance with the candidate's skill.
    let movement = |stats: &CandidateStats, covariance: f64| {
        let variance = standings.skill(stats).variance;
        let explained = |rows: f64| {
            let information = rows * estimator.typical_information();
            covariance.powi(2) * information / (1.0 + information * variance)
        };
        let pending = pending[stats.place];
        (explained(pending + HORIZON) - explained(pending))
            .max(1e-12)
            .sqrt()
    };
    let leader = standings.leader();
    let lead = standings.skill(leader);
    let covariances = estimator.covariances(leader.place);
    let mut worth = Vec::new();
    let mut leaders_worth = 0.0f64;
    for rival in standings
        .candidates
        .iter()
        .filter(|rival| rival.place != leader.place)
        .filter(|rival| {
            rival.violations <= leader.violations || rival.scores.len() < HORIZON as usize
        })
    {
        let (skill, shared) = (standings.skill(rival), covariances[rival.place]);
        // A rival that misses a requirement may be ahead in skill. More rows then show whether it really
        // misses it.
        let gap = -(skill.mean - lead.mean).abs();
        worth.push((
            rival,
            expected_excess(gap, movement(rival, skill.variance - shared)),
        ));
        leaders_worth = leaders_worth.max(expected_excess(
            gap,
            movement(leader, lead.variance - shared),
        ));
    }
    if super::outsider::has_stalled(standings) {
        // An outsider's children are too far behind to earn rows, so they are given some.
        for (stats, worth) in &mut worth {
            if stats.family != leader.family
                && stats.scores.len() as f64 + pending[stats.place] < MIN_TRIAL_ROWS
            {
                *worth = f64::MAX;
            }
        }
    }
    worth.push((leader, leaders_worth));
    worth.retain(|(_, worth)| *worth > NEGLIGIBLE * estimator.step_size());
    worth.sort_by(|a, b| b.1.total_cmp(&a.1));
    worth
        .into_iter()
        .take(RIVALS_TRIED)
        .map(|(stats, _)| stats)
        .collect()
}

/// The rows nearest to an even chance, with enough randomness that rows which never varied get
/// their turn: the gain can be in those. `None` if it has no rows left.
pub fn choose_rows(
    view: View,
    standings: &Standings,
    stats: &CandidateStats,
    splits: &[Split],
    size: usize,
    rng: &mut Rng,
) -> Option<RowBatch> {
    let mut best: Option<(f64, RowBatch)> = None;
    for &split in splits {
        let asked = asked_for(view, stats, split)?;
        let mut size = size;
        if split == Split::Validation {
            // The last row is left to a validation, which alone makes a candidate a possible winner.
            let taken = stats.validation_rows + asked.len();
            size = size.min(view.rules.validation_rows.saturating_sub(taken + 1));
        }
        let mut weighed = Vec::new();
        for index in rng.sample(standings.pool(split), ROWS_WEIGHED + stats.scores.len()) {
            let row = split.row(index);
            let was_shown = split == Split::Train && stats.shown_rows.contains_key(&index);
            if !was_shown && !asked.contains(&index) && !stats.scores.contains_key(&row) {
                let luck = 1.0 + rng.float() / 2.0;
                weighed.push((index, standings.information(stats, row) * luck));
            }
        }
        weighed.sort_by(|a, b| b.1.total_cmp(&a.1));
        let weighed = half_from_each_side(standings, stats, split, weighed, size);
        let worth = weighed.iter().map(|(_, worth)| worth).sum::<f64>();
        if !weighed.is_empty() && best.as_ref().is_none_or(|(most, _)| worth > *most) {
            let rows = weighed.into_iter().map(|(index, _)| index).collect();
            best = Some((
                worth,
                RowBatch {
                    candidate: stats.id,
                    split,
                    rows,
                },
            ));
        }
    }
    best.map(|(_, batch)| batch)
}

/// The first of these rows, with as many on which its parent does badly as on which it does well. On rows
/// that its parent gets right, a far better child could only draw or lose.
fn half_from_each_side(
    standings: &Standings,
    stats: &CandidateStats,
    split: Split,
    best_first: Vec<(usize, f64)>,
    size: usize,
) -> Vec<(usize, f64)> {
    let Some(parent) = stats.parent.map(|place| &standings.candidates[place]) else {
        return best_first.into_iter().take(size).collect();
    };
    let is_hard = |row| standings.expected_score(parent, row) < 0.5;
    let hard_so_far = stats.scores.keys().filter(|row| is_hard(**row)).count();
    let mut counts = [stats.scores.len() - hard_so_far, hard_so_far];
    let (mut left, mut chosen) = (best_first, Vec::new());
    while chosen.len() < size && !left.is_empty() {
        let wants_hard = counts[1] <= counts[0];
        let is_early = counts[0] + counts[1] < BALANCED_ROWS;
        let place = left
            .iter()
            .position(|(index, _)| is_early && is_hard(split.row(*index)) == wants_hard);
        let row = left.remove(place.unwrap_or(0));
        counts[usize::from(is_hard(split.row(row.0)))] += 1;
        chosen.push(row);
    }
    chosen
}

/// The rows that rounds in flight may run it on. `None` while it is being validated.
fn asked_for(view: View, stats: &CandidateStats, split: Split) -> Option<HashSet<usize>> {
    let mut asked = HashSet::new();
    for round in view.in_flight() {
        match &round.plan {
            RoundPlan::Validate(id) if *id == stats.id => return None,
            RoundPlan::RowBatch(batch) if batch.candidate == stats.id && batch.split == split => {
                asked.extend(&batch.rows)
            }
            RoundPlan::Mutate(mutation)
                if mutation.parent == stats.id
                    && split == Split::Train
                    && view.is_proposing(round) =>
            {
                asked.extend(&mutation.rows);
            }
            _ => {}
        }
    }
    asked.retain(|&index| !stats.scores.contains_key(&split.row(index)));
    Some(asked)
}
