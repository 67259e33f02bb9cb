//! What an eval comes to.

use super::comparison::{Comparison, Noise, compare_results};
use super::score::{Score, distinct_rows};
use super::{Breakdown, ErrorCounts, Gate, LabelBreakdown, UsageByRole};
use crate::record::RunRecord;
use crate::search::{CandidateId, Evaluation, Metrics, Requirement, Status, StopReason};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

/// This is an eval's `result.json`.
#[derive(Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct EvalResult {
    #[ts(type = "'eval'")]
    pub kind: &'static str,
    pub run_id: String,
    /// `paused` if a limit or the signal stopped it short. `failed` is seen only on an error's `result`.
    pub status: Status,
    /// Why it stopped short, if it did.
    pub stop_reason: Option<StopReason>,
    pub error: Option<String>,
    #[ts(type = "Candidate")]
    pub candidate: Value,
    /// The mean or the metric of the rows that were scored, and its 95% confidence interval.
    pub score: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub higher_is_better: bool,
    pub unbounded: bool,
    #[ts(type = "Metrics")]
    pub metrics: Metrics,
    pub requirements: Vec<String>,
    /// Those that the candidate misses, or could miss on rows that have no score.
    pub unmet_requirements: Vec<String>,
    pub total_rows: usize,
    pub scored_rows: usize,
    /// Rows for which the scorer gave a null score.
    pub skipped_rows: usize,
    /// Outputs that state no single answer, and so score 0 with a built-in scorer.
    pub unreadable_outputs: usize,
    pub noise: Option<Noise>,
    pub labels: Option<LabelBreakdown>,
    #[serde(flatten)]
    pub breakdown: Breakdown,
    /// The baseline is its seed, and the candidate is its best.
    pub comparison: Option<Comparison>,
    /// Null unless a score to fail under, a verdict to fail on or a requirement was given.
    pub gate: Option<Gate>,
    pub usage: UsageByRole,
    pub errors: ErrorCounts,
}

impl EvalResult {
    pub fn of(record: &RunRecord) -> Self {
        let RunRecord {
            state, task, data, ..
        } = *record;
        let so_far = state.test_so_far(CandidateId::SEED);
        let baseline = state.test_so_far(CandidateId::BASELINE);
        let score = match &so_far {
            Some(so_far) => Score::of(
                so_far,
                baseline.as_ref(),
                task.direction(),
                &data.test_groups(),
            ),
            None => Score::default(),
        };
        let metrics = so_far.as_ref().map(Evaluation::metrics).unwrap_or_default();
        let sides =
            (state.test_result(CandidateId::BASELINE)).zip(state.test_result(CandidateId::SEED));
        let comparison = sides.map(|(old, new)| compare_results(record, old, new, 1));
        let (finished, requirements) = (
            state.test_result(CandidateId::SEED),
            &state.rules().requirements,
        );
        let breakdown = Breakdown::of(record, baseline.as_ref(), so_far.as_ref());
        let missed = match finished {
            Some(finished) => finished.unmet(
                requirements,
                state.test_result(CandidateId::BASELINE).unwrap_or(finished),
            ),
            None => requirements.iter().collect(),
        };
        let too_few = |required: &Requirement| breakdown.too_few(&required.to_string());
        let is_unmet =
            |required: &&Requirement| missed.contains(required) || too_few(required).is_some();
        let unmet = Vec::from_iter(requirements.iter().filter(is_unmet));
        let why_unmet = unmet
            .iter()
            .map(|required| match metrics.get(&required.metric) {
                _ if finished.is_none() => {
                    format!("not every row was scored, so it is unknown whether {required} is met")
                }
                _ if too_few(required).is_some() => too_few(required).unwrap_or_default(),
                Some(_) if required.is_met(&metrics) => {
                    format!("the rows with no score could make the prompt miss {required}")
                }
                Some(mean) => format!("the prompt does not meet {required}, as it has {mean:.3}"),
                None => format!("the rows have no metric for {required}"),
            });
        let has_gate = record.gates.can_fail_on_score() || !requirements.is_empty();
        let results = so_far.iter().flat_map(|so_far| &so_far.rows);
        Self {
            kind: "eval",
            run_id: task.run_id.clone(),
            status: record.status(),
            stop_reason: record
                .ending
                .filter(|ending| ending.status != Status::Succeeded)
                .map(|ending| ending.reason),
            error: record.ending.and_then(|ending| ending.error.clone()),
            candidate: task.candidate_value(&state.seed().texts),
            score: score.value,
            interval: score.interval,
            higher_is_better: task.scorer.higher_is_better,
            unbounded: task.unbounded,
            requirements: requirements.iter().map(ToString::to_string).collect(),
            unmet_requirements: unmet.iter().map(ToString::to_string).collect(),
            total_rows: data.test.len(),
            scored_rows: score.scored_rows,
            unreadable_outputs: super::labels::unreadable_outputs(
                record,
                results.clone().map(|row| row.cell),
            ),
            skipped_rows: distinct_rows(results.filter(|row| row.is_skipped())),
            noise: so_far.as_ref().and_then(Noise::of),
            labels: so_far
                .as_ref()
                .and_then(|so_far| LabelBreakdown::of(record, so_far)),
            gate: has_gate.then(|| {
                Gate::judge(
                    record,
                    finished.and(Some(&score)),
                    comparison.as_ref(),
                    why_unmet.collect(),
                )
            }),
            metrics,
            breakdown,
            comparison,
            usage: UsageByRole::of(record),
            errors: ErrorCounts::of(record),
        }
    }
}

/// One call's result.
#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename = "EvaluatedRow")]
pub struct EvalRow {
    pub id: String,
    /// From 0.
    pub repeat: u32,
    #[ts(type = "Jsonified<Row>")]
    pub row: Value,
    /// Null if the runner failed.
    #[ts(type = "Jsonified<Output> | null")]
    pub output: Value,
    /// Null if the scorer skipped the row or failed on it, or if it crashed on an unbounded scale.
    pub score: Option<f64>,
    #[ts(type = "Metrics")]
    pub metrics: Metrics,
    pub feedback: Option<String>,
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional, type = "any")]
    pub trace: Option<Value>,
}

impl EvalRow {
    /// The results so far of the candidate or the baseline. `None` if it has not been asked for.
    pub fn all(record: &RunRecord, candidate: CandidateId) -> Option<Vec<Self>> {
        let mut rows = Vec::new();
        for scored in record.state.test_so_far(candidate)?.rows {
            let row = record.data.row(scored.cell.row);
            let answer = record.outputs.answer(scored.cell).unwrap_or_default();
            rows.push(Self {
                id: row.id.clone(),
                repeat: scored.cell.sample,
                row: row.value.clone(),
                output: answer.output.clone(),
                score: scored.shown_score(),
                metrics: scored.measurement.metrics.clone(),
                feedback: record.outputs.notes(scored.cell).feedback.clone(),
                error: scored
                    .measurement
                    .error
                    .as_ref()
                    .map(|error| error.message.clone()),
                trace: Some(answer.trace.clone()).filter(|trace| !trace.is_null()),
            });
        }
        Some(rows)
    }
}
