//! What each candidate scored on each row, out of `evaluations.jsonl`.

use super::files;
use super::lineage::Lineage;
use crate::json;
use crate::search::metrics::{COST, LATENCY};
use crate::search::{MetricMeans, Metrics, Split};
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashMap;
use std::path::Path;

pub struct Row {
    pub id: String,
    pub split: Split,
    /// A line that has its fields.
    pub place: u64,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub row: usize,
    /// `None` if the scorer skipped the row, or if it crashed on an unbounded scale.
    pub score: Option<f64>,
    pub has_error: bool,
    pub place: u64,
}

#[derive(Default)]
pub struct Scores {
    pub rows: Vec<Row>,
    /// For each candidate, in the order of the rows. Only a test row can have several, its repeats.
    pub calls: Vec<Vec<Call>>,
    /// For each candidate, on its validation rows if it has any.
    pub metrics: Vec<Metrics>,
    /// What the rows here cost, for a log that has no total.
    pub cost_usd: Option<f64>,
    positions: HashMap<(Split, String), usize>,
}

/// A line's numbers.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ScoreLine {
    stage: String,
    split: String,
    candidate_id: String,
    row_id: Value,
    score: Option<f64>,
    error: Option<serde::de::IgnoredAny>,
    metrics: Metrics,
    cost_usd: Option<f64>,
    latency_ms: Option<f64>,
    skipped: bool,
    cached: bool,
}

/// A line's texts.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CallLine {
    pub row: Value,
    pub output: Value,
    pub feedback: Value,
    pub error: Value,
    pub trace: Value,
}

impl ScoreLine {
    /// A server's splits can have any name, so the stage goes first.
    fn split(&self) -> Split {
        match self.stage.as_str() {
            "test_set" => Split::Test,
            "parent_minibatch" | "child_minibatch" => Split::Train,
            "race" if self.split == "train" => Split::Train,
            _ => Split::Validation,
        }
    }
}

impl Scores {
    pub fn read(folder: &Path, lineage: &Lineage) -> Self {
        let count = lineage.candidates.len();
        let mut scores = Self {
            calls: vec![Vec::new(); count],
            ..Self::default()
        };
        let mut means: HashMap<(usize, Split), MetricMeans> = HashMap::new();
        let mut seen = HashMap::new();
        for (line, place) in files::lines::<ScoreLine>(folder, "evaluations.jsonl") {
            let Some(candidate) = lineage.position(&line.candidate_id) else {
                continue;
            };
            let split = line.split();
            let call = Call {
                row: scores.add_row(split, json::as_text(&line.row_id).into(), place),
                score: line.score.filter(|_| !line.skipped),
                has_error: line.error.is_some(),
                place,
            };
            if let (Some(cost), false) = (line.cost_usd, line.cached) {
                *scores.cost_usd.get_or_insert(0.0) += cost;
            }
            // A call is logged again each time that it is used.
            let calls = &mut scores.calls[candidate];
            let at = *seen.entry((candidate, call.row)).or_insert(calls.len());
            if at < calls.len() && split != Split::Test {
                calls[at] = call;
                continue;
            }
            calls.push(call);
            let built_in = [(COST, line.cost_usd), (LATENCY, line.latency_ms)];
            let means = means.entry((candidate, split)).or_default();
            for (name, value) in built_in
                .into_iter()
                .filter(|(name, _)| !line.metrics.contains_key(*name))
            {
                value
                    .into_iter()
                    .for_each(|value| means.add_figure(name, value));
            }
            for (name, value) in &line.metrics {
                means.add_figure(name, *value);
            }
        }
        for (candidate, calls) in scores.calls.iter_mut().enumerate() {
            calls.sort_by_key(|call| call.row);
            let splits = [Split::Validation, Split::Train, Split::Test];
            let found = splits
                .into_iter()
                .find_map(|split| means.get(&(candidate, split)));
            scores
                .metrics
                .push(found.map(MetricMeans::means).unwrap_or_default());
        }
        scores
    }

    fn add_row(&mut self, split: Split, id: String, place: u64) -> usize {
        *self
            .positions
            .entry((split, id))
            .or_insert_with_key(|(_, id)| {
                self.rows.push(Row {
                    id: id.clone(),
                    split,
                    place,
                });
                self.rows.len() - 1
            })
    }

    /// On a fixed set of tasks, the train rows are the validation rows.
    pub fn train_row(&self, id: &str) -> Option<usize> {
        [Split::Train, Split::Validation]
            .into_iter()
            .find_map(|split| self.positions.get(&(split, id.into())).copied())
    }

    pub fn of(&self, candidate: usize, row: usize) -> &[Call] {
        let calls = &self.calls[candidate];
        &calls[calls.partition_point(|call| call.row < row)
            ..calls.partition_point(|call| call.row <= row)]
    }
}
