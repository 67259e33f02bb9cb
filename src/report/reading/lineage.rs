//! Every candidate and where it came from, out of the events and the reflections.

use super::files;
use crate::json;
use crate::log::ESTIMATES_FILE;
use crate::report::{EvalResult, RunResult};
use crate::search::{BASELINE_ID, SEED_ID, Status};
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashMap;
use std::path::Path;

#[derive(Default)]
pub struct Entry {
    pub id: String,
    pub parents: Vec<usize>,
    pub iteration: u32,
    /// One for each component. A child that an ending cut short has them joined.
    pub texts: Vec<String>,
    /// If it was rejected: the total that it had to beat on the minibatch, and its own.
    pub rejection: Option<[Option<f64>; 2]>,
    /// Its mean, if it was run on every validation row.
    pub score: Option<f64>,
    pub estimate: Option<f64>,
    /// Metric calls used by the end of its iteration, or of its validation.
    pub calls: u64,
    /// The train rows that the reflector saw.
    pub example_ids: Vec<String>,
    /// Places in `reflections.jsonl`.
    pub reflections: Vec<u64>,
}

#[derive(Default)]
pub struct Lineage {
    pub candidates: Vec<Entry>,
    pub failed_reflections: Vec<u64>,
    /// As far as the events tell it.
    pub result: RunResult,
    positions: HashMap<String, usize>,
    /// Candidates that get their `calls` from the next budget.
    uncharged: Vec<usize>,
}

#[derive(Deserialize)]
struct EventLine {
    run_id: Value,
    event_type: String,
    iteration: Option<u32>,
    candidate_id: Option<String>,
    parent_candidate_id: Option<String>,
    payload: Payload,
}

/// Only the small fields, so that the rows in a payload are skipped and not built.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    #[serde(alias = "seed_candidate_text")]
    prompt_body: Option<String>,
    components: Value,
    higher_is_better: Option<bool>,
    parent_candidate_ids: Vec<String>,
    score_mean: Option<f64>,
    parent_score_total: Option<f64>,
    child_score_total: Option<f64>,
    used_metric_calls: u64,
    status: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReflectionLine {
    pub iteration: u32,
    parent_candidate_id: Option<String>,
    child_candidate_id: Option<String>,
    candidate_text: Option<String>,
    row_ids: Vec<Value>,
    pub component: Option<String>,
    pub prompt: String,
    pub response: String,
    pub error: Option<String>,
}

/// A candidate in the form that users give: a text, or named texts.
fn texts_of(candidate: &Value) -> Option<Vec<String>> {
    match candidate {
        Value::String(text) => Some(vec![text.clone()]),
        Value::Object(named) => Some(
            named
                .values()
                .map(|text| json::as_text(text).into())
                .collect(),
        ),
        _ => None,
    }
}

impl Lineage {
    pub fn read(folder: &Path, start: &Value) -> Self {
        let mut lineage = Self::default();
        let events = files::lines::<EventLine>(folder, "events.jsonl").map(|(event, _)| event);
        for event in events.skip_while(|event| event.event_type != "run_started") {
            lineage.follow(event);
        }
        let Some(seed) = lineage.candidates.first_mut() else {
            return lineage;
        };
        if let Some(texts) = files::parse(&start["seed"]) {
            seed.texts = texts;
        }
        for (reflection, place) in files::lines(folder, "reflections.jsonl") {
            lineage.add_reflection(reflection, place);
        }
        let estimates = files::json(folder, ESTIMATES_FILE);
        for entry in &mut lineage.candidates {
            entry.estimate = estimates[&entry.id].as_f64();
        }
        lineage
    }

    /// The candidate, and perhaps a baseline, which differs in its text or in its model.
    pub fn of_eval(start: &Value, result: &Value) -> Self {
        let (mut lineage, options) = (Self::default(), &start["options"]);
        let texts = files::parse(&start["seed"])
            .or_else(|| texts_of(&result["candidate"]))
            .unwrap_or_default();
        let baseline = texts_of(&options["baseline"]).or_else(|| {
            options["baselineModel"]
                .is_string()
                .then(|| Vec::clone(&texts))
        });
        lineage.add(SEED_ID.into(), &[], 0, texts);
        if let Some(texts) = baseline {
            lineage.add(BASELINE_ID.into(), &[], 0, texts);
        }
        lineage
    }

    pub fn add_eval_scores(&mut self, result: &EvalResult) {
        let baseline = result
            .comparison
            .as_ref()
            .and_then(|comparison| comparison.seed_score);
        for (entry, score) in self.candidates.iter_mut().zip([result.score, baseline]) {
            entry.score = score;
        }
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    fn positions_of(&self, ids: &[String]) -> Vec<usize> {
        ids.iter().filter_map(|id| self.position(id)).collect()
    }

    fn add(
        &mut self,
        id: String,
        parent_ids: &[String],
        iteration: u32,
        texts: Vec<String>,
    ) -> usize {
        let (position, parents) = (self.candidates.len(), self.positions_of(parent_ids));
        self.positions.insert(id.clone(), position);
        self.uncharged.push(position);
        let calls = self.result.budget.used_metric_calls;
        self.candidates.push(Entry {
            id,
            parents,
            iteration,
            texts,
            calls,
            ..Entry::default()
        });
        position
    }

    fn follow(&mut self, event: EventLine) {
        let (payload, id) = (event.payload, event.candidate_id.unwrap_or_default());
        let texts = || {
            texts_of(&payload.components)
                .unwrap_or_else(|| vec![payload.prompt_body.clone().unwrap_or_default()])
        };
        match (event.event_type.as_str(), self.position(&id)) {
            ("run_started", _) => {
                self.result = RunResult {
                    optimization_run_id: event.run_id,
                    status: Some(Status::Running),
                    higher_is_better: payload.higher_is_better,
                    best_candidate_id: SEED_ID.into(),
                    ..RunResult::default()
                };
                self.add(SEED_ID.into(), &[], 0, texts());
            }
            ("candidate_proposed", None) => {
                let parents = match &payload.parent_candidate_ids[..] {
                    [] => event.parent_candidate_id.as_slice(),
                    both => both,
                };
                self.add(id, parents, event.iteration.unwrap_or(0), texts());
            }
            ("merge_completed", Some(at)) => {
                let mut parents = self.positions_of(&payload.parent_candidate_ids);
                parents.retain(|parent| *parent < at);
                self.candidates[at].parents = parents;
            }
            ("candidate_rejected", Some(at)) => {
                self.candidates[at].rejection =
                    Some([payload.parent_score_total, payload.child_score_total]);
            }
            ("seed_val_set_completed" | "child_val_set_completed", Some(at)) => {
                self.candidates[at].score = payload.score_mean;
                self.uncharged.push(at);
            }
            ("pareto_front_updated", Some(best)) => {
                self.result.best_candidate_id = id;
                self.result.best_score = self.candidates[best].score;
                self.result.seed_score = self.candidates[0].score;
            }
            ("budget_updated", _) => {
                self.result.budget.used_metric_calls = payload.used_metric_calls;
                for at in self.uncharged.drain(..) {
                    self.candidates[at].calls = payload.used_metric_calls;
                }
            }
            ("run_completed", _) => self.result.status = Some(Status::Succeeded),
            ("run_paused", _) => self.result.status = Some(Status::Paused),
            ("run_failed", _) => self.result.status = Some(Status::Failed),
            ("run_status_updated", _) if payload.status == "running" => {
                self.result.status = Some(Status::Running)
            }
            _ => {}
        }
    }

    fn add_reflection(&mut self, line: ReflectionLine, place: u64) {
        let Some(id) = line.child_candidate_id else {
            return self.failed_reflections.push(place);
        };
        // A child whose round an ending cut short is in no event.
        let at = self.position(&id).unwrap_or_else(|| {
            let texts = vec![line.candidate_text.unwrap_or_default()];
            self.add(
                id,
                line.parent_candidate_id.as_slice(),
                line.iteration,
                texts,
            )
        });
        let entry = &mut self.candidates[at];
        entry.example_ids = line
            .row_ids
            .iter()
            .map(|id| json::as_text(id).into())
            .collect();
        entry.reflections.push(place);
    }
}
