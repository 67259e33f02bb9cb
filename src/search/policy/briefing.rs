//! What the reflector is told about the run so far, beyond the rows in front of it.

use crate::search::{Briefing, CandidateId, SearchKind, View, labels};

const MOST_MISTAKES: usize = 30;
const MOST_ATTEMPTS: usize = 2;
const MISTAKES_PER_ATTEMPT: usize = 2;

/// `score` gives a candidate's overall score, if the search has one for it.
pub fn write(
    view: View,
    parent: CandidateId,
    others: &[CandidateId],
    rows: &[usize],
    score: impl Fn(CandidateId) -> Option<f64>,
) -> Briefing {
    if !view.rules.show_other_candidates {
        return Briefing::default();
    }
    let latest_mistakes = |id, count| {
        let mistakes = view.evidence.mistakes(id);
        let mut latest = mistakes[mistakes.len().saturating_sub(count)..].to_vec();
        latest.retain(|cell| !view.evidence.refused_rows.contains(&cell.row.index));
        latest
    };
    let is_in_flight = |id| {
        view.in_flight()
            .any(|round| round.iteration == id && round.plan.is_iteration())
    };
    let has_failed = |child: CandidateId| match (score(parent), score(child)) {
        (Some(parent), Some(child)) => view.rules.direction.gain(parent, child) < 0.0,
        _ if view.rules.search == SearchKind::Racing => view.evidence.errors.contains_key(&child),
        _ => {
            !is_in_flight(child.0)
                && view
                    .lineage
                    .get(child)
                    .is_some_and(|member| member.rejected)
        }
    };
    let what_went_wrong = |child| {
        let mut cells = latest_mistakes(child, MISTAKES_PER_ATTEMPT);
        let error = view
            .evidence
            .errors
            .get(&child)
            .filter(|cell| !cells.contains(cell));
        cells.splice(0..0, error.copied());
        cells
    };
    let first_success = |row| view.evidence.train_rows.get(row)?.first_success;
    let attempts = view.evidence.children(parent).iter().rev();
    let attempts = attempts.filter(|child| !others.contains(child) && has_failed(**child));
    let shown = [parent].into_iter().chain(others.iter().copied());
    Briefing {
        scores: shown
            .filter_map(|id| Some((id, score(id).filter(|score| score.is_finite())?)))
            .collect(),
        mistakes: latest_mistakes(parent, MOST_MISTAKES),
        failed_attempts: attempts
            .take(MOST_ATTEMPTS)
            .map(|&child| (child, what_went_wrong(child)))
            .collect(),
        successes: rows.iter().filter_map(first_success).collect(),
        weak_labels: labels::weakest(
            &view.evidence.label_results(parent),
            view.rules.metric.as_deref(),
        ),
    }
}
