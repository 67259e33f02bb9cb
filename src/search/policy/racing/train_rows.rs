//! The train rows that a parent is tried on.

use super::mutation::siblings_in_flight;
use super::standings::{CandidateStats, Standings};
use crate::search::{Rng, Split, View};

/// The most train rows that are weighed for one reflection, beside the parent's known mistakes.
const ROWS_WEIGHED: usize = 256;
/// The most rows that are tried for each mistake that is wanted.
const TRIES_PER_MISTAKE: usize = 5;
/// A row's value to the reflector is multiplied by these each time that it has been shown to an ancestor, or
/// to a sibling.
const ALREADY_SHOWN: f64 = 0.3;
const SHOWN_TO_SIBLING: f64 = 0.7;
/// A row that nothing has got right may have a wrong label. After this many candidates, its value is multiplied
/// by this for each one more that fails it.
const FAILURES_EXCUSED: i32 = 3;
const FAILED_AGAIN: f64 = 0.6;
/// For a row on which other components ran, and none that is being edited.
const OTHER_COMPONENTS: f64 = 0.01;

/// Rows of every label, in an order that is the parent's own, so that two edits of it share their results.
pub fn survey(
    view: View,
    standings: &Standings,
    parent: &CandidateStats,
    size: usize,
) -> Vec<usize> {
    let mut rows = standings.pool(Split::Train).to_vec();
    rows.retain(|row| !view.evidence.refused_rows.contains(row));
    Rng::new(view.rules.seed.wrapping_sub(i128::from(parent.id.0) + 1)).shuffle(&mut rows);
    let mut rows = view.rules.across_labels(rows);
    rows.truncate(size);
    rows
}

/// How much less a row is worth for how all candidates have done on it.
fn discount(view: View, row: usize, components: &[usize]) -> f64 {
    let Some(history) = view.evidence.train_rows.get(&row) else {
        return 1.0;
    };
    let is_relevant = |component: &usize| {
        history.components.contains(component)
            || (history.components.is_empty() && !view.evidence.is_reported(*component))
    };
    match history.first_success {
        _ if !components.iter().any(is_relevant) => OTHER_COMPONENTS,
        None => FAILED_AGAIN.powi((history.mistakes - FAILURES_EXCUSED).max(0)),
        Some(_) => 1.0,
    }
}

/// Train rows in the order in which to try them. Known mistakes cost nothing to try, and a row that
/// the lineage has been shown, or that a sibling is being shown, has less left to teach.
pub fn likely_mistakes(
    view: View,
    standings: &Standings,
    parent: &CandidateStats,
    components: &[usize],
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
            None => {
                let metric = view.rules.metric.as_ref();
                (1.0 - standings.expected_score(parent, row))
                    * metric.map_or(1.0, |metric| metric.train_stake(index))
            }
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
            shortfall * staleness * discount(view, index, components) * (1.0 + rng.float() / 2.0),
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
