//! Typed events in Orizu's wire format. One typed event becomes several numbered lines.

mod ending;
mod iteration;
mod payloads;
mod proposal;
#[cfg(test)]
mod tests;

use crate::data::Dataset;
use crate::json;
use crate::plan::Redaction;
use crate::record::Outputs;
use crate::search::{Budget, Event, Promotion, SEED_ID, Snapshot};
use crate::task::Task;
use serde_json::{Value, json};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub redaction: Redaction,
    /// Has the events and fields that Orizu added after 0.3.7, and cuts long outputs and frontiers.
    pub newer_events: bool,
}

#[derive(Clone)]
pub struct Encoder {
    task: Arc<Task>,
    data: Arc<Dataset>,
    /// The settings and the machine, for `run_started`.
    description: Arc<Value>,
    outputs: Arc<Outputs>,
    dialect: Dialect,
    sequence: u64,
    ended: bool,
    promotion: Option<Promotion>,
}

/// One event on the wire, before it has a number.
struct Line {
    layer: &'static str,
    kind: &'static str,
    iteration: Option<u32>,
    candidate: Option<String>,
    parent: Option<String>,
    child: Option<String>,
    payload: Value,
}

fn core(kind: &'static str, payload: Value) -> Line {
    Line {
        layer: "core",
        kind,
        iteration: None,
        candidate: None,
        parent: None,
        child: None,
        payload,
    }
}

fn extension(kind: &'static str, payload: Value) -> Line {
    Line {
        layer: "extension",
        ..core(kind, payload)
    }
}

/// In the local log only.
fn system(kind: &'static str, payload: Value) -> Line {
    Line {
        layer: "system",
        ..core(kind, payload)
    }
}

impl Line {
    fn about<'a>(self, candidate: impl Into<Option<&'a str>>) -> Self {
        Self {
            candidate: candidate.into().map(String::from),
            ..self
        }
    }
}

impl Encoder {
    pub fn new(
        task: Arc<Task>,
        data: Arc<Dataset>,
        outputs: Arc<Outputs>,
        description: Value,
        dialect: Dialect,
    ) -> Self {
        Self {
            task,
            data,
            description: description.into(),
            outputs,
            dialect,
            sequence: 0,
            ended: false,
            promotion: None,
        }
    }

    /// As lines of `events.jsonl`.
    pub fn encode(&mut self, event: &Event) -> Vec<Value> {
        let lines = match event {
            Event::Started(budget) => vec![self.run_started(budget)],
            Event::Round(report) => self.round(report),
            Event::Unfinished(..) => return Vec::new(),
            Event::Ended(ending, snapshot) => self.ending(ending, snapshot),
            // A run that was killed never closed, so its stream goes on as if nothing had happened.
            Event::Resumed if self.ended => {
                vec![system("run_status_updated", json!({ "status": "running" }))]
            }
            Event::Resumed | Event::Tested(_) => Vec::new(),
        };
        self.ended = matches!(event, Event::Ended(..));
        lines.into_iter().map(|line| self.number(line)).collect()
    }

    fn number(&mut self, line: Line) -> Value {
        self.sequence += 1;
        let mut numbered = json!({
            "run_id": self.task.run_id,
            "sequence": self.sequence,
            "event_type": line.kind,
            "event_layer": line.layer,
            "optimizer_family": "gepa",
            "iteration": line.iteration,
            "candidate_id": line.candidate,
            "parent_candidate_id": line.parent,
            "child_candidate_id": line.child,
        });
        numbered["payload"] = line.payload;
        numbered
    }

    fn budget(&self, snapshot: &Snapshot) -> Value {
        self.summary(&snapshot.budget)
    }

    fn summary(&self, budget: &Budget) -> Value {
        json::to_value(budget.summary(self.dialect.newer_events))
    }

    fn setting(&self, name: &str) -> &Value {
        &self.description["config"][name]
    }

    /// Every text by its key, if the run is of a profile. It has keys even for one component.
    fn profile_components(&self, texts: &[String]) -> Option<Value> {
        let set = self
            .task
            .prompt
            .instruction_set
            .as_ref()
            .filter(|_| self.task.is_profile)?;
        Some(
            set.shape
                .iter()
                .cloned()
                .zip(texts.iter().cloned())
                .collect(),
        )
    }

    fn run_started(&self, budget: &Budget) -> Line {
        let Task { prompt, scorer, .. } = &*self.task;
        let mut payload = json!({
            "prompt_version_id": prompt.prompt_version_id,
            "runner_version_id": prompt.runner_version_id,
            "scorer_version_id": scorer.scorer_version_id,
            "scorer_prompt_version_id": scorer.prompt_version_id,
            "scorer_runner_version_id": scorer.runner_version_id,
            "seed_candidate_id": SEED_ID,
            "seed_candidate_text": prompt.body,
            "body_kind": prompt.body_kind,
            "inference_lm": prompt.model(),
            "reflection_lm": self.setting("reflection_model"),
            "scorer_lm": scorer.model(),
            "metric_key": scorer.metric_key,
            "higher_is_better": scorer.higher_is_better,
            "train_count": self.data.train.len(),
            "validation_count": self.data.validation.len(),
        });
        let set = prompt
            .instruction_set
            .as_ref()
            .filter(|_| self.task.is_profile);
        if let Some(texts) = set.and_then(|set| set.texts().ok()) {
            payload["seed_candidate_text"] = json!(texts.first());
            payload["seed_components"] = json!(self.profile_components(&texts));
        }
        json::extend(&mut payload, Value::clone(&self.description));
        payload["budget"] = self.summary(budget);
        core("run_started", payload)
    }
}
