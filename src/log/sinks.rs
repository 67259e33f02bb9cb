//! The log files that are derived from events, and the `onEvent` callback.

use super::{EventSink, LogFile};
use crate::data::Dataset;
use crate::env::Secrets;
use crate::error::Result;
use crate::host::Callbacks;
use crate::json;
use crate::orizu::{Encoder, full_row};
use crate::search::{Evaluation, Event, IterationReport, Plan, Span, Verdict};
use crate::task::Task;
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::watch;

/// `events.jsonl`: the server's stream, in the server's order. Delivery reads it from the disk.
pub struct EventLog {
    pub file: LogFile,
    pub encoder: Encoder,
    pub written: watch::Sender<u64>,
}

impl EventSink for EventLog {
    fn write(&mut self, event: &Event) -> Result<()> {
        self.file.append(self.encoder.encode(event))?;
        self.written.send_replace(self.file.bytes);
        Ok(())
    }
}

pub struct Listener {
    pub callbacks: Arc<dyn Callbacks>,
    pub encoder: Encoder,
    pub secrets: Secrets,
    /// Events that a resume replays, which the listener had in an earlier run.
    pub replayed: usize,
}

impl EventSink for Listener {
    fn write(&mut self, event: &Event) -> Result<()> {
        let lines = self.encoder.encode(event);
        if let Some(left) = self.replayed.checked_sub(1) {
            self.replayed = left;
            return Ok(());
        }
        for mut line in lines {
            self.secrets.scrub_value(&mut line);
            self.callbacks.notify("event", line);
        }
        Ok(())
    }
}

/// Each evaluation in an event, with its stage and its iteration.
fn evaluations(event: &Event) -> Vec<(&'static str, Option<u32>, &Evaluation)> {
    match event {
        Event::SeedValidated(evaluation, _) => vec![("seed_val_set", None, evaluation)],
        Event::Tested(evaluation) => vec![("test_set", None, evaluation)],
        Event::Iteration(report) => {
            let trial = if matches!(report.plan, Plan::Merge(_)) {
                "merge_minibatch"
            } else {
                "child_minibatch"
            };
            let stages = [
                ("parent_minibatch", &report.parent_trial),
                (trial, &report.child_trial),
                ("child_val_set", &report.validation),
            ];
            stages
                .into_iter()
                .filter_map(|(stage, done)| Some((stage, Some(report.number), done.as_ref()?)))
                .collect()
        }
        Event::Started(_) | Event::Resumed | Event::Ended(..) => Vec::new(),
    }
}

/// `evaluations.jsonl`: every scored row, in full.
pub struct EvaluationLog(pub LogFile, pub Arc<Dataset>);

impl EventSink for EvaluationLog {
    fn write(&mut self, event: &Event) -> Result<()> {
        for (
            stage,
            iteration,
            Evaluation {
                candidate,
                split,
                rows,
            },
        ) in evaluations(event)
        {
            let is_child = iteration.is_some() && stage != "parent_minibatch";
            let place = json!({
                "stage": stage,
                "split": split,
                "iteration": iteration,
                "candidate_id": candidate.id,
                "parent_candidate_id": candidate.parents.first().filter(|_| is_child),
            });
            self.0.append(rows.iter().map(|scored| {
                json::merged(
                    place.clone(),
                    full_row(self.1.row(*split, scored.row), scored),
                )
            }))?;
        }
        Ok(())
    }
}

/// `reflections.jsonl`: every reflection, in full.
pub struct ReflectionLog(pub LogFile, pub Arc<Dataset>, pub Arc<Task>);

impl EventSink for ReflectionLog {
    fn write(&mut self, event: &Event) -> Result<()> {
        let Event::Iteration(report) = event else {
            return Ok(());
        };
        let IterationReport {
            number,
            plan: Plan::Mutate(mutation),
            reflections,
            verdict,
            ..
        } = &**report
        else {
            return Ok(());
        };
        let row_ids: Vec<_> = mutation
            .rows
            .iter()
            .map(|&row| &self.1.train[row].id)
            .collect();
        let failed = if let Verdict::Failed(failure) = verdict {
            Some(failure)
        } else {
            None
        };
        self.0
            .append(reflections.iter().map(|(component, reflection)| {
                let mut line = json!({
                    "iteration": number,
                    "parent_candidate_id": mutation.parent,
                    "child_candidate_id": report.child().map(|child| &child.id),
                    "row_ids": row_ids,
                    "prompt": reflection.prompt,
                    "response": reflection.response,
                    "candidate_text": report.child().map(|child| child.text()),
                });
                if self.2.components.is_some() {
                    line["component"] = self.2.component_name(*component).into();
                }
                if let Some(failure) = reflection.proposal.as_ref().err().or(failed) {
                    json::extend(
                        &mut line,
                        json!({ "error": failure.message, "error_type": failure.kind }),
                    );
                }
                line
            }))
    }
}

/// `timeline.jsonl`: when each paid call ran. It is apart so that the other logs do not depend on timing.
pub struct TimelineLog(pub LogFile);

impl EventSink for TimelineLog {
    fn write(&mut self, event: &Event) -> Result<()> {
        let line = |stage: &str, iteration: Option<u32>, span: &Span| -> Value {
            json::merged(
                json!({ "stage": stage, "iteration": iteration }),
                json::to_value(span),
            )
        };
        for (stage, iteration, evaluation) in evaluations(event) {
            self.0.append(
                evaluation
                    .paid()
                    .map(|outcome| line(stage, iteration, &outcome.span)),
            )?;
        }
        let Event::Iteration(report) = event else {
            return Ok(());
        };
        self.0.append(
            report
                .reflections
                .iter()
                .map(|(_, reflection)| line("reflection", Some(report.number), &reflection.span)),
        )
    }
}
