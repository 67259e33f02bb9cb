//! The rows whose expected answer is likely wrong, since the strong candidates all give another.

use super::overview::Overview;
use crate::json;
use std::collections::HashMap;

/// A strong candidate has at least this score, and is this close to the winner, or nearer to it than to the seed.
const LEAST_SCORE: f64 = 0.5;
const MOST_BEHIND: f64 = 0.1;

/// `None` unless it gave one answer that could be right.
fn answer(overview: &Overview, candidate: usize, row: usize) -> Option<String> {
    let call = overview
        .scores
        .of(candidate, row)
        .first()
        .filter(|call| !call.has_error())?;
    let (record, scored) = (&overview.record, &call.scored);
    let (row, output) = (
        record.data.row(scored.cell.row),
        overview.texts_of(call)[0].take(),
    );
    let answer = match record.labels.filter(|reader| !reader.reads_fields()) {
        Some(reader) => {
            let result = reader.read(row, scored.measurement.measured, || Some(output));
            Vec::from_iter(result.given().cloned()).join(", ")
        }
        None => row
            .value
            .get(record.columns.expected())
            .and(json::optional_text(&output))?,
    };
    Some(answer.trim().to_string()).filter(|answer| !answer.is_empty())
}

/// Each of these `rows` that is one, with that answer and how many gave it. The winner must be among them.
pub fn among(overview: &Overview, rows: &[usize]) -> Vec<(usize, String, usize)> {
    let standing = |candidate: usize| {
        let entry = &overview.candidates[candidate];
        let score = entry
            .score
            .or(entry.estimate)
            .filter(|_| entry.rejection.is_none());
        score.map_or(0.0, |score| overview.direction.normalized(score))
    };
    let (seed, best) = (standing(0), standing(overview.after));
    let bar = (best - MOST_BEHIND)
        .min((seed + best) / 2.0)
        .max(LEAST_SCORE);
    let strong = Vec::from_iter(
        (0..overview.candidates.len()).filter(|&candidate| standing(candidate) >= bar),
    );
    let agreed = |&row: &usize| {
        let winners =
            answer(overview, overview.after, row).filter(|_| strong.contains(&overview.after))?;
        let tried = Vec::from_iter(
            strong
                .iter()
                .filter(|&&candidate| !overview.scores.of(candidate, row).is_empty()),
        );
        let all_agree = tried
            .iter()
            .all(|&&candidate| answer(overview, candidate, row).as_ref() == Some(&winners));
        (tried.len() > 1 && all_agree).then_some((row, winners, tried.len()))
    };
    let mut suspects = Vec::from_iter(rows.iter().filter_map(agreed));
    // A text that is no label and comes back for other rows, such as "I don't know", is no answer.
    if overview.record.labels.is_none() {
        let mut times = HashMap::<String, usize>::new();
        for (_, answer, _) in &suspects {
            *times.entry(answer.clone()).or_default() += 1;
        }
        suspects.retain(|(_, answer, _)| times[answer] == 1);
    }
    suspects
}
