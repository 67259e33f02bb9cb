//! Reads a log folder. It may be an old one, or one whose run was killed, so whatever is missing is left out.

use super::RunResult;
use crate::error::{Result, refuse};
use crate::search::{Direction, SEED_ID, Status};
use crate::{json, text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;
use std::path::Path;

const SHOWN_ROWS: usize = 200;
pub const SHOWN_CHARS: usize = 2000;
/// Calls that are closer than this share of the run are drawn as one bar.
const TIMELINE_GRAIN: f64 = 1.0 / 3000.0;

#[derive(Default, Serialize)]
pub struct Entry {
    pub id: String,
    pub parents: Vec<String>,
    pub iteration: u32,
    #[serde(skip)]
    text: String,
    pub rejected: bool,
    pub score: Option<f64>,
    /// Metric calls used by the end of its iteration.
    pub calls: u64,
    /// Its score on each validation row, in whole hundredths unless it is unbounded. `None` is a crash.
    pub cells: Vec<Option<serde_json::Number>>,
}

#[derive(Default, Serialize)]
pub struct Changes {
    pub count: usize,
    pub rows: Vec<Value>,
}

#[derive(Default)]
pub struct RunLog {
    pub result: RunResult,
    pub candidates: Vec<Entry>,
    pub row_ids: Vec<String>,
    pub fixed: Changes,
    pub broken: Changes,
    pub timeline: Value,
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
    #[serde(alias = "prompt_body")]
    seed_candidate_text: Option<String>,
    higher_is_better: Option<bool>,
    parent_candidate_ids: Vec<String>,
    score_mean: Option<f64>,
    used_metric_calls: u64,
}

#[derive(Deserialize)]
struct EvaluationLine {
    stage: String,
    candidate_id: String,
    row_id: Value,
    score: Option<f64>,
    #[serde(default)]
    unfinished: bool,
    #[serde(default)]
    row: Value,
    #[serde(default)]
    output: Value,
    #[serde(default)]
    feedback: Value,
    #[serde(default)]
    trace: Value,
}

#[derive(Deserialize)]
struct TimelineLine {
    stage: String,
    slot: usize,
    start_ms: f64,
    duration_ms: f64,
}

pub fn shown(value: &Value) -> String {
    text::excerpt(&json::optional_text(value).unwrap_or_default(), SHOWN_CHARS)
}

pub fn lines<T: DeserializeOwned>(folder: &Path, name: &str) -> impl Iterator<Item = T> {
    let lines = std::fs::File::open(folder.join(name))
        .into_iter()
        .flat_map(|file| std::io::BufReader::new(file).split(b'\n'));
    lines.map_while(std::io::Result::ok).filter_map(|line| {
        serde_json::from_str(&json::mend_surrogates(&String::from_utf8_lossy(&line))).ok()
    })
}

impl RunLog {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut log = Self {
            timeline: timeline(folder),
            ..Self::default()
        };
        lines(folder, "events.jsonl").for_each(|event| log.follow(event));
        if log.candidates.is_empty() {
            refuse!(
                LogFolder,
                "{} has no events.jsonl with a run in it. Give the log folder of one run, such as logs/<run id>.",
                folder.display()
            );
        }
        let saved = std::fs::read_to_string(folder.join("result.json"))
            .ok()
            .and_then(|text| json::parse(&text).ok());
        let merged = json::merged(json::to_value(&log.result), saved.unwrap_or_default());
        if let Ok(result) = serde_json::from_str(&merged.to_string()) {
            log.result = result;
        }
        log.read_scores(folder);
        Ok(log)
    }

    /// This also builds a stand-in for `result.json`, which a run that was killed lacks.
    fn follow(
        &mut self,
        EventLine {
            run_id,
            event_type,
            iteration,
            candidate_id,
            parent_candidate_id,
            payload,
        }: EventLine,
    ) {
        let (iteration, text) = (
            iteration.unwrap_or(0),
            payload.seed_candidate_text.unwrap_or_default(),
        );
        let entry = self
            .candidates
            .iter_mut()
            .rev()
            .find(|entry| Some(&entry.id) == candidate_id.as_ref());
        match (event_type.as_str(), entry) {
            ("run_started", _) => {
                self.result = RunResult {
                    optimization_run_id: run_id,
                    higher_is_better: payload.higher_is_better,
                    best_candidate_id: SEED_ID.into(),
                    ..RunResult::default()
                };
                self.candidates.push(Entry {
                    id: SEED_ID.into(),
                    text,
                    ..Entry::default()
                });
            }
            ("candidate_proposed", None) => {
                let (id, parents) = (
                    candidate_id.unwrap_or_default(),
                    parent_candidate_id.into_iter().collect(),
                );
                self.candidates.push(Entry {
                    id,
                    parents,
                    iteration,
                    text,
                    ..Entry::default()
                });
            }
            ("merge_completed", Some(entry)) => entry.parents = payload.parent_candidate_ids,
            ("candidate_rejected", Some(entry)) => entry.rejected = true,
            ("seed_val_set_completed" | "child_val_set_completed", Some(entry)) => {
                (entry.score, entry.calls) = (payload.score_mean, 0)
            }
            ("pareto_front_updated", Some(best)) => {
                self.result.best_candidate_id.clone_from(&best.id);
                self.result.best_candidate_text = Some(best.text.clone());
                self.result.best_score = best.score;
                self.result.seed_score = self.candidates[0].score;
            }
            ("budget_updated", _) => self
                .candidates
                .iter_mut()
                .filter(|entry| entry.calls == 0)
                .for_each(|entry| entry.calls = payload.used_metric_calls),
            ("run_failed", _) => self.result.status = Some(Status::Failed),
            ("run_completed" | "run_paused", _) => self.result.status = None,
            _ => {}
        }
    }

    fn read_scores(&mut self, folder: &Path) {
        let positions: HashMap<String, usize> = self
            .candidates
            .iter()
            .enumerate()
            .map(|(at, entry)| (entry.id.clone(), at))
            .collect();
        let (direction, mut seed_rows) =
            (Direction::of(self.result.is_higher_better()), Vec::new());
        let crash = direction.normalized(f64::NEG_INFINITY);

        let side = |line: &EvaluationLine| json!({ "score": line.score, "output": shown(&line.output), "feedback": shown(&line.feedback), "trace": shown(&line.trace) });
        for line in lines::<EvaluationLine>(folder, "evaluations.jsonl")
            .filter(|line| line.stage.ends_with("_val_set") && !line.unfinished)
        {
            let Some(&position) = positions.get(&line.candidate_id) else {
                continue;
            };
            let cells = &mut self.candidates[position].cells;
            cells.push(line.score.and_then(|score| match self.result.unbounded {
                true => serde_json::Number::from_f64(100.0 * score),
                false => Some(((100.0 * score).round() as i64).into()),
            }));
            if position == 0 {
                self.row_ids.push(json::as_text(&line.row_id).into());
                seed_rows.push((line.score, side(&line)));
            } else if let Some((before, seed)) = seed_rows
                .get(cells.len() - 1)
                .filter(|_| self.result.best_candidate_id == line.candidate_id)
            {
                let changes =
                    match direction.gain(before.unwrap_or(crash), line.score.unwrap_or(crash)) {
                        0.0 => continue,
                        0.0.. => &mut self.fixed,
                        _ => &mut self.broken,
                    };
                changes.count += 1;
                if changes.rows.len() < SHOWN_ROWS {
                    changes.rows.push(json!({ "id": json::as_text(&line.row_id), "row": shown(&line.row), "seed": seed, "best": side(&line) }));
                }
            }
        }
    }

    pub fn seed_text(&self) -> &str {
        &self.candidates[0].text
    }

    pub fn best_text(&self) -> &str {
        self.result
            .best_candidate_text
            .as_deref()
            .unwrap_or(self.seed_text())
    }
}

/// For each lane, bars of `[start, end, kind]`.
fn timeline(folder: &Path) -> Value {
    let mut calls: Vec<TimelineLine> = lines(folder, "timeline.jsonl").collect();
    calls.sort_by(|a, b| a.start_ms.total_cmp(&b.start_ms));
    let end = calls
        .iter()
        .map(|call| call.start_ms + call.duration_ms)
        .fold(0.0, f64::max);
    let mut lanes: BTreeMap<_, Vec<(f64, f64, &str)>> = BTreeMap::new();
    for call in &calls {
        let kind = match call.stage.as_str() {
            "reflection" => "reflection",
            "test_set" => "test",
            stage if stage.ends_with("minibatch") => "minibatch",
            _ => "validation",
        };
        let (bars, stop) = (
            lanes.entry((kind == "reflection", call.slot)).or_default(),
            call.start_ms + call.duration_ms,
        );
        match bars.last_mut() {
            Some(last)
                if last.2 == kind
                    && kind != "reflection"
                    && call.start_ms - last.1 < end * TIMELINE_GRAIN =>
            {
                last.1 = stop
            }
            _ => bars.push((call.start_ms, stop, kind)),
        }
    }
    let lanes = lanes
        .into_iter()
        .map(|((reflects, _), bars)| json!({ "reflects": reflects, "bars": bars }));
    json!({ "endMs": end, "lanes": lanes.collect::<Value>() })
}
