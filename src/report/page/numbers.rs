//! A page with all of its numbers, and none of its long texts yet.

use super::data::{ModelPoint, Page, PageCandidate, PageFinding, PageModels, PageRow};
use crate::report::findings::Finding;
use crate::report::model_words;
use crate::report::overview::Overview;
use crate::report::scores::Call;
use crate::report::summary::Summary;
use crate::results::RunResult;
use crate::results::models::{ModelResult, ModelStatus};
use crate::search::{Direction, RowId};
use crate::text::excerpt;
use serde_json::Number;

/// Of a row's id, or a field's name.
pub const NAME_CHARS: usize = 100;

pub fn shown_calls<'a>(
    overview: &'a Overview,
    places: &'a [Option<usize>],
    candidate: usize,
) -> impl Iterator<Item = (usize, &'a Call)> {
    overview.scores.calls[candidate]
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

fn candidate(overview: &Overview, places: &[Option<usize>], at: usize) -> PageCandidate {
    let entry = &overview.candidates[at];
    let calls = || shown_calls(overview, places, at);
    let mut previous = 0;
    PageCandidate {
        id: entry.candidate.name.clone(),
        parents: entry.parents.clone(),
        iteration: if entry.parents.is_empty() {
            0
        } else {
            entry.candidate.id.0
        },
        score: entry.score,
        estimate: entry.estimate,
        rejection: entry.rejection,
        calls: entry.calls,
        metrics: entry.metrics.clone(),
        edits: None,
        examples: entry
            .examples
            .iter()
            .filter_map(|&row| places[row])
            .collect(),
        reflections: Vec::new(),
        gaps: calls()
            .map(|(row, _)| row - std::mem::replace(&mut previous, row))
            .collect(),
        scores: calls()
            .map(|(_, call)| short(call.score()?, overview.direction))
            .collect(),
        answers: calls()
            .map(|(_, call)| usize::from(call.has_error()))
            .collect(),
    }
}

fn models(result: &RunResult) -> Option<PageModels> {
    let (models, decision) = (result.models.as_ref()?, result.decision.as_ref()?);
    let point = |one: &ModelResult| {
        Some(ModelPoint {
            name: one.model.clone(),
            score: one.score?,
            interval: one.interval,
            cost: one.cost_per_1000_rows_usd?,
            is_chosen: result.recommended == Some(Some(one.model.clone())),
        })
    };
    let today = models.iter().find(|one| one.status == ModelStatus::Today);
    let worse = if result.higher_is_better { -1.0 } else { 1.0 };
    Some(PageModels {
        table: model_words::table(models),
        points: models.iter().filter_map(point).collect(),
        bar: today.and_then(|today| Some(today.score? + worse * decision.margin?)),
        shown: decision.model.clone(),
    })
}

pub fn page(overview: &Overview, found: &[Finding], places: &[Option<usize>]) -> Page {
    let task = overview.record.task;
    let shown_rows = overview
        .scores
        .rows
        .iter()
        .zip(places)
        .filter(|(_, place)| place.is_some());
    let row = |row: RowId| PageRow {
        id: excerpt(&overview.record.data.row(row).id, NAME_CHARS),
        split: row.split,
        expected: None,
        fields: None,
    };
    let finding = |finding: &Finding| PageFinding {
        kind: finding.kind,
        title: finding.title(overview),
        count: finding.rows.len(),
        rows: finding.rows.iter().filter_map(|&row| places[row]).collect(),
        suspects: Vec::from_iter(finding.suspects.iter().filter_map(|(row, answer, agreed)| {
            Some((places[*row]?, excerpt(answer, NAME_CHARS), *agreed))
        })),
    };
    let trade_offs = overview
        .run()
        .into_iter()
        .flat_map(|result| &result.trade_offs);
    Page {
        is_eval: overview.run().is_none(),
        run_id: task.run_id.clone(),
        summary: Summary::of(overview),
        higher_is_better: task.scorer.higher_is_better,
        unbounded: task.unbounded,
        components: task.components.clone().unwrap_or_default(),
        before: overview.before,
        after: overview.after,
        after_edits: None,
        candidates: (0..overview.candidates.len())
            .map(|at| candidate(overview, places, at))
            .collect(),
        rows: shown_rows.map(|(id, _)| row(*id)).collect(),
        findings: found.iter().map(finding).collect(),
        labels: super::labels::of(overview, places),
        models: overview.run().and_then(models),
        today: overview.today.and(overview.before),
        copied_passage: overview
            .run()
            .and_then(|result| result.copied_passage.clone()),
        answers: Vec::new(),
        texts: Vec::new(),
        failed_reflections: Vec::new(),
        trade_offs: trade_offs
            .filter_map(|one| overview.place_of_name(&one.id))
            .collect(),
        elapsed_ms: overview.timeline.end_ms,
        timeline: overview.timeline.lines(),
        left_out: Vec::new(),
    }
}
