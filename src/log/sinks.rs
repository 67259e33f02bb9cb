//! The logs of paid calls, which are derived from events.

use super::{EventSink, LogFile};
use crate::data::{Dataset, Row};
use crate::error::Result;
use crate::json;
use crate::record::Outputs;
use crate::search::{
    Answer, Blame, ErrorSource, Evaluation, Event, Failure, Measured, Notes, RoundPlan, ScoredRow,
    Span, Split, Work,
};
use crate::task::Task;
use serde::Serialize;
use serde_json::{Value, json};
use std::sync::Arc;

/// A row's result with nothing left out.
#[derive(Serialize)]
pub struct RowDetails<'a> {
    row_id: &'a str,
    pub row: Option<&'a Value>,
    output: &'a Value,
    score: f64,
    feedback: &'a Option<String>,
    raw_response: &'a Value,
    scorer_response: &'a Value,
    latency_ms: u64,
    token_in: Option<u64>,
    token_out: Option<u64>,
    cost_usd: Option<f64>,
    error: Option<&'a str>,
    error_source: Option<ErrorSource>,
    cached: bool,
}

impl<'a> RowDetails<'a> {
    pub fn new(row: &'a Row, scored: &'a ScoredRow, answer: &'a Answer, notes: &'a Notes) -> Self {
        let measurement = &scored.measurement;
        let (usage, error) = (measurement.usage(), measurement.error.as_ref());
        Self {
            row_id: &row.id,
            row: Some(&row.value),
            output: &answer.output,
            score: scored.score,
            feedback: &notes.feedback,
            raw_response: &answer.raw_response,
            scorer_response: &notes.scorer_response,
            latency_ms: usage
                .latency_ms
                .unwrap_or(measurement.span.duration_ms.round() as u64),
            token_in: usage.token_in,
            token_out: usage.token_out,
            cost_usd: usage.cost_usd,
            error: error.map(|error| error.message.as_str()),
            error_source: error.map(|error| error.source),
            cached: scored.cached,
        }
    }
}

#[derive(Serialize)]
struct EvaluationLine<'a> {
    stage: &'a str,
    split: Split,
    iteration: Option<u32>,
    candidate_id: &'a str,
    parent_candidate_id: Option<&'a String>,
    #[serde(flatten)]
    result: RowDetails<'a>,
    #[serde(skip_serializing_if = "Value::is_null")]
    trace: &'a Value,
    #[serde(skip_serializing_if = "crate::search::Metrics::is_empty")]
    metrics: &'a crate::search::Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    blame: Option<Blame>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    skipped: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
}

#[derive(Serialize)]
struct TimelineLine {
    stage: &'static str,
    iteration: Option<u32>,
    #[serde(flatten)]
    span: Span,
}

/// An evaluation, and where it stands in the run.
struct Staged<'a> {
    stage: &'static str,
    iteration: Option<u32>,
    evaluation: &'a Evaluation,
}

fn stages_of(work: &Work) -> Vec<Staged<'_>> {
    let trial = match work.plan {
        RoundPlan::Merge(_) => "merge_minibatch",
        RoundPlan::RowBatch(_) => "race",
        _ => "child_minibatch",
    };
    let is_seed = work
        .validation
        .as_ref()
        .is_some_and(|validation| validation.candidate.is_seed());
    let validation = if is_seed {
        "seed_val_set"
    } else {
        "child_val_set"
    };
    let stages = [
        ("parent_minibatch", &work.parent_trial),
        (trial, &work.trial),
        (validation, &work.validation),
    ];
    let iteration = (!is_seed).then_some(work.iteration);
    let staged = stages.into_iter().filter_map(|(stage, evaluation)| {
        Some(Staged {
            stage,
            iteration,
            evaluation: evaluation.as_ref()?,
        })
    });
    staged.collect()
}

fn evaluations(event: &Event) -> Vec<Staged<'_>> {
    let test = |evaluation| Staged {
        stage: "test_set",
        iteration: None,
        evaluation,
    };
    match event {
        Event::Round(report) => stages_of(&report.work),
        Event::Tested(evaluation) => vec![test(evaluation)],
        Event::Unfinished(rounds, tests) => rounds
            .iter()
            .flat_map(stages_of)
            .chain(tests.iter().map(test))
            .collect(),
        Event::Started(_) | Event::Resumed | Event::Ended(..) => Vec::new(),
    }
}

/// The rounds in an event, each with the failure that it ended in, if any.
fn rounds(event: &Event) -> Vec<(&Work, Option<&Failure>)> {
    match event {
        Event::Round(report) => vec![(&report.work, report.verdict.failure())],
        Event::Unfinished(rounds, _) => rounds.iter().map(|work| (work, None)).collect(),
        _ => Vec::new(),
    }
}

/// `evaluations.jsonl`: every scored row, in full.
pub struct EvaluationLog {
    pub file: LogFile,
    pub data: Arc<Dataset>,
    pub outputs: Arc<Outputs>,
}

impl EventSink for EvaluationLog {
    fn write(&mut self, event: &Event) -> Result<()> {
        for Staged {
            stage,
            iteration,
            evaluation,
        } in evaluations(event)
        {
            let candidate = &evaluation.candidate;
            let is_child = iteration.is_some() && stage != "parent_minibatch";
            for scored in &evaluation.rows {
                let answer = self.outputs.answer(scored.cell).unwrap_or_default();
                let notes = self.outputs.notes(scored.cell);
                self.file.append_plain([EvaluationLine {
                    stage,
                    split: evaluation.split,
                    iteration,
                    candidate_id: &candidate.name,
                    parent_candidate_id: if is_child {
                        candidate.parent_names.first()
                    } else {
                        None
                    },
                    result: RowDetails::new(
                        self.data.row(scored.cell.row),
                        scored,
                        &answer,
                        &notes,
                    ),
                    trace: &answer.trace,
                    metrics: &scored.measurement.metrics,
                    blame: if let Measured::Failed(blame) = scored.measurement.measured {
                        Some(blame)
                    } else {
                        None
                    },
                    skipped: !scored.counts(),
                    unfinished: matches!(event, Event::Unfinished(..)),
                }])?;
            }
        }
        self.file.flush()
    }
}

/// `reflections.jsonl`: every reflection, in full.
pub struct ReflectionLog {
    pub file: LogFile,
    pub data: Arc<Dataset>,
    pub task: Arc<Task>,
}

impl EventSink for ReflectionLog {
    fn write(&mut self, event: &Event) -> Result<()> {
        for (work, failure) in rounds(event) {
            let row_ids: Vec<_> = work
                .examples
                .iter()
                .map(|&row| &self.data.train[row].id)
                .collect();
            let child = work.candidate.as_ref();
            for (component, reflection) in &work.reflections {
                let mut line = json!({
                    "iteration": work.iteration,
                    "parent_candidate_id": work.parent_name(),
                    "child_candidate_id": child.map(|child| &child.name),
                    "row_ids": row_ids,
                    "prompt": reflection.prompt,
                    "response": reflection.response,
                    "candidate_text": child.map(|child| child.text()),
                });
                if self.task.components.is_some() {
                    line["component"] = self.task.component_name(*component).into();
                }
                if let Some(failure) = reflection.proposal.as_ref().err().or(failure) {
                    json::extend(
                        &mut line,
                        json!({ "error": failure.message, "error_type": failure.kind }),
                    );
                }
                self.file.append([line])?;
            }
        }
        Ok(())
    }
}

/// `timeline.jsonl`: when each paid call ran. It is apart so that the other logs do not depend on
/// timing.
pub struct TimelineLog(pub LogFile);

impl EventSink for TimelineLog {
    fn write(&mut self, event: &Event) -> Result<()> {
        let line = |stage, iteration, span: &Span| TimelineLine {
            stage,
            iteration,
            span: *span,
        };
        for Staged {
            stage,
            iteration,
            evaluation,
        } in evaluations(event)
        {
            let spans = evaluation.paid().map(|row| &row.measurement.span);
            self.0
                .append_plain(spans.map(|span| line(stage, iteration, span)))?;
        }
        for (work, _) in rounds(event) {
            let spans = work
                .reflections
                .iter()
                .map(|(_, reflection)| &reflection.span);
            self.0
                .append_plain(spans.map(|span| line("reflection", Some(work.iteration), span)))?;
        }
        self.0.flush()
    }
}
