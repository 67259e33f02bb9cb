//! A page with all of its numbers, and none of its long texts yet.

use super::data::{Candidate, Finding, Page, Row};
use crate::report::findings;
use crate::report::reading::{Call, Log};
use crate::report::summary::Summary;
use crate::search::metrics::CHARS;
use crate::search::{Direction, chars};
use crate::text::excerpt;
use serde_json::Number;

/// Of a row's id, or a field's name.
pub const NAME_CHARS: usize = 100;

pub fn shown_calls<'a>(
    log: &'a Log,
    places: &'a [Option<usize>],
    candidate: usize,
) -> impl Iterator<Item = (usize, &'a Call)> {
    log.scores.calls[candidate]
        .iter()
        .filter_map(|call| Some((places[call.row]?, call)))
}

/// As short as the page's own rounding allows, since there may be a quarter of a million.
fn short(score: f64, direction: Direction) -> Option<Number> {
    let digits = if direction.is_bounded() { 2 } else { 5 };
    let rounded: f64 = format!("{score:.digits$e}").parse().ok()?;
    match rounded.fract() == 0.0 && rounded.abs() < 1e15 {
        true => Some((rounded as i64).into()),
        false => Number::from_f64(rounded),
    }
}

fn candidate<'a>(log: &'a Log, places: &[Option<usize>], at: usize) -> Candidate<'a> {
    let entry = &log.candidates[at];
    let calls = || shown_calls(log, places, at);
    let mut metrics = log.scores.metrics[at].clone();
    metrics
        .entry(CHARS.into())
        .or_insert(chars(&entry.texts) as f64);
    let mut previous = 0;
    Candidate {
        id: &entry.id,
        parents: &entry.parents,
        iteration: entry.iteration,
        score: entry.score,
        estimate: entry.estimate,
        rejection: entry.rejection,
        calls: entry.calls,
        metrics,
        edits: None,
        examples: entry
            .example_ids
            .iter()
            .filter_map(|id| places[log.scores.train_row(id)?])
            .collect(),
        reflections: Vec::new(),
        gaps: calls()
            .map(|(row, _)| row - std::mem::replace(&mut previous, row))
            .collect(),
        scores: calls()
            .map(|(_, call)| short(call.score?, log.direction))
            .collect(),
        answers: calls()
            .map(|(_, call)| usize::from(call.has_error))
            .collect(),
    }
}

pub fn page<'a>(log: &'a Log, found: &[findings::Finding], places: &[Option<usize>]) -> Page<'a> {
    let shown_rows = log
        .scores
        .rows
        .iter()
        .zip(places)
        .filter(|(_, place)| place.is_some());
    let trade_offs = log.run().into_iter().flat_map(|result| &result.trade_offs);
    Page {
        is_eval: log.run().is_none(),
        run_id: log.run().map_or(&log.start["task"]["run_id"], |result| {
            &result.optimization_run_id
        }),
        summary: Summary::of(log),
        higher_is_better: log.direction.gain(0.0, 1.0) > 0.0,
        unbounded: !log.direction.is_bounded(),
        components: log.component_names(),
        before: log.before,
        after: log.after,
        after_edits: None,
        candidates: (0..log.candidates.len())
            .map(|at| candidate(log, places, at))
            .collect(),
        rows: shown_rows
            .map(|(row, _)| Row {
                id: excerpt(&row.id, NAME_CHARS),
                split: row.split,
                expected: None,
                fields: None,
            })
            .collect(),
        findings: found
            .iter()
            .map(|finding| Finding {
                kind: finding.kind,
                title: finding.title(log),
                count: finding.rows.len(),
                rows: finding.rows.iter().filter_map(|&row| places[row]).collect(),
            })
            .collect(),
        answers: Vec::new(),
        texts: Vec::new(),
        failed_reflections: Vec::new(),
        trade_offs: trade_offs
            .filter_map(|one| log.candidates.iter().position(|entry| entry.id == one.id))
            .collect(),
        timeline: &log.timeline,
        left_out: Vec::new(),
    }
}
