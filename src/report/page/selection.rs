//! Which rows and candidates matter most, for a run that is too large to show whole.

use crate::report::findings::Finding;
use crate::report::overview::Overview;

const MOST_ROWS: usize = 3000;
const MOST_SCORES: usize = 250_000;

/// The winner and its ancestors, the seed, the validated candidates from the best down, and then the rest.
pub fn candidates_by_rank(overview: &Overview) -> Vec<usize> {
    let mut is_ancestor = vec![false; overview.candidates.len()];
    for side in overview.before.into_iter().chain([overview.after]) {
        is_ancestor[side] = true;
    }
    for (at, entry) in overview.candidates.iter().enumerate().rev() {
        if is_ancestor[at] {
            entry
                .parents
                .iter()
                .for_each(|&parent| is_ancestor[parent] = true);
        }
    }
    let rank = |at: usize| {
        let entry = &overview.candidates[at];
        let score = entry
            .score
            .or(entry.estimate)
            .map(|score| overview.direction.normalized(score));
        (
            (is_ancestor[at], entry.score.is_some()),
            score.unwrap_or(f64::MIN),
        )
    };
    let mut order: Vec<_> = (0..overview.candidates.len()).collect();
    order.sort_by(|&a, &b| {
        let (a, b) = (rank(a), rank(b));
        b.0.cmp(&a.0).then(b.1.total_cmp(&a.1))
    });
    order
}

/// For each row of the log, its place on the page if it has one. The findings take turns, so that
/// a long one does not crowd out the others.
pub fn places_of_rows(
    overview: &Overview,
    findings: &[Finding],
    ranked: &[usize],
) -> Vec<Option<usize>> {
    let mut scores_on = vec![0; overview.scores.rows.len()];
    for call in overview.scores.calls.iter().flatten() {
        scores_on[call.row] += 1;
    }
    let examples: Vec<_> = ranked
        .iter()
        .flat_map(|&at| &overview.candidates[at].examples)
        .copied()
        .collect();
    let lists: Vec<_> = findings
        .iter()
        .map(|finding| &finding.rows)
        .chain([&examples])
        .collect();
    let in_turn = (0..MOST_ROWS)
        .flat_map(|turn| lists.iter().filter_map(move |rows| rows.get(turn).copied()));

    let mut is_shown = vec![false; scores_on.len()];
    let (mut rows, mut scores) = (0, 0);
    for row in in_turn.chain(0..scores_on.len()) {
        if !is_shown[row] && rows < MOST_ROWS && scores + scores_on[row] <= MOST_SCORES {
            is_shown[row] = true;
            (rows, scores) = (rows + 1, scores + scores_on[row]);
        }
    }
    let mut places = 0..;
    is_shown
        .into_iter()
        .map(|shown| shown.then(|| places.next()).flatten())
        .collect()
}
