//! The logs of paid calls, which are derived from events.

use super::{EventSink, LogFile, Outputs};
use crate::data::{Dataset, Row};
use crate::error::Result;
use crate::json;
use crate::search::{Evaluation, Event, Failure, Plan, ScoredRow, Span, Work};
use crate::task::Task;
use serde_json::{Value, json};
use std::sync::Arc;

/// A row's result with nothing left out but the row itself.
pub fn row_result(row: &Row, scored: &ScoredRow, outputs: &Outputs) -> Value {
    let ScoredRow {
        cell,
        measurement,
        score,
        cached,
    } = scored;
    let answer = outputs.answer(*cell).unwrap_or_default();
    let notes = outputs.notes(*cell);
    let (usage, error) = (measurement.usage(), measurement.error.as_ref());
    json!({
        "row_id": row.id,
        "row": null,
        "output": answer.output,
        "score": score,
        "feedback": notes.feedback,
        "raw_response": answer.raw_response,
        "scorer_response": notes.scorer_response,
        "latency_ms": usage.latency_ms.unwrap_or(measurement.span.duration_ms.round() as u64),
        "token_in": usage.token_in,
        "token_out": usage.token_out,
        "cost_usd": usage.cost_usd,
        "error": error.map(|error| &error.message),
        "error_source": error.map(|error| error.source),
        "cached": cached,
    })
}

/// An evaluation, and where it stands in the run.
struct Staged<'a> {
    stage: &'static str,
    iteration: Option<u32>,
    evaluation: &'a Evaluation,
}

fn stages_of(work: &Work) -> Vec<Staged<'_>> {
    let trial = match work.plan {
        Plan::Merge(_) => "merge_minibatch",
        Plan::Heat(_) => "race",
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
            let mut place = json!({
                "stage": stage,
                "split": evaluation.split,
                "iteration": iteration,
                "candidate_id": candidate.name,
                "parent_candidate_id": if is_child { candidate.parent_names.first() } else { None },
            });
            if let Event::Unfinished(..) = event {
                place["unfinished"] = true.into();
            }
            self.file.append(evaluation.rows.iter().map(|scored| {
                let row = self.data.row(scored.cell.row);
                let mut line = json::merged(place.clone(), row_result(row, scored, &self.outputs));
                line["row"] = row.value.clone();
                if let crate::search::Measured::Failed(blame) = scored.measurement.measured {
                    line["blame"] = json::to_value(blame);
                }
                line
            }))?;
        }
        Ok(())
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
        let line = |stage: &str, iteration: Option<u32>, span: &Span| {
            json::merged(
                json!({ "stage": stage, "iteration": iteration }),
                json::to_value(span),
            )
        };
        for Staged {
            stage,
            iteration,
            evaluation,
        } in evaluations(event)
        {
            let spans = evaluation.paid().map(|row| &row.measurement.span);
            self.0
                .append(spans.map(|span| line(stage, iteration, span)))?;
        }
        for (work, _) in rounds(event) {
            let spans = work
                .reflections
                .iter()
                .map(|(_, reflection)| &reflection.span);
            self.0
                .append(spans.map(|span| line("reflection", Some(work.iteration), span)))?;
        }
        Ok(())
    }
}
