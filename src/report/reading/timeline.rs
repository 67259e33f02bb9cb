//! What each slot was doing over the run, out of `timeline.jsonl`.

use super::files;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

/// A lane is drawn in this many steps, however many calls it has.
const STEPS: usize = 720;
const MOST_SLOTS: usize = 128;

#[derive(Deserialize)]
struct Line {
    stage: String,
    slot: usize,
    start_ms: f64,
    duration_ms: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    pub end_ms: Option<f64>,
    /// A letter for each step: `v` for validation, `m` for a minibatch, `t` for a test, `r` for a
    /// reflection, or a space. The rows' slots come first.
    lanes: Vec<String>,
    #[serde(skip)]
    pub has_more_slots: bool,
}

impl Line {
    fn letter(&self) -> char {
        match self.stage.as_str() {
            "reflection" => 'r',
            "test_set" => 't',
            stage if stage.ends_with("minibatch") => 'm',
            _ => 'v',
        }
    }
}

impl Timeline {
    pub fn read(folder: &Path) -> Self {
        let calls: Vec<_> = files::lines::<Line>(folder, "timeline.jsonl")
            .map(|(call, _)| {
                (
                    call.letter(),
                    call.slot,
                    call.start_ms,
                    call.start_ms + call.duration_ms,
                )
            })
            .collect();
        let end_ms = calls.iter().map(|(.., stop_ms)| *stop_ms).reduce(f64::max);
        let step = |ms: f64| ((ms / end_ms.unwrap_or(1.0) * STEPS as f64) as usize).min(STEPS - 1);
        let (mut lanes, mut has_more_slots) = (BTreeMap::new(), false);
        for (letter, slot, start_ms, stop_ms) in calls {
            if slot >= MOST_SLOTS {
                has_more_slots = true;
                continue;
            }
            let lane = lanes.entry((letter == 'r', slot)).or_insert([' '; STEPS]);
            let busy = lane.get_mut(step(start_ms)..=step(stop_ms));
            busy.unwrap_or_default().fill(letter);
        }
        Self {
            end_ms,
            lanes: lanes.values().map(String::from_iter).collect(),
            has_more_slots,
        }
    }
}
