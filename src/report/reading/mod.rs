//! Reads a log folder. It may be an old one, or one whose run was killed, so whatever is missing is left out.

mod files;
mod lineage;
mod scores;
mod timeline;

pub use files::LineReader;
pub use lineage::{Entry, ReflectionLine};
pub use scores::{Call, CallLine, Scores};
pub use timeline::Timeline;

use super::result::UsageByRole;
use super::{EVAL_KIND, EvalResult, RunResult};
use crate::error::{Result, refuse};
use crate::json;
use crate::search::{BASELINE_ID, Direction, SEED_ID, Status};
use lineage::Lineage;
use serde_json::Value;
use std::path::{Path, PathBuf};

pub enum Outcome {
    Run(Box<RunResult>),
    /// An eval that was killed has no result.
    Eval(Option<Box<EvalResult>>),
}

pub struct Log {
    pub folder: PathBuf,
    pub outcome: Outcome,
    /// The journal's first record, which an older log has less of, or none.
    pub start: Value,
    /// `run.json`'s.
    pub metadata: Value,
    pub usage: Option<UsageByRole>,
    pub elapsed_ms: Option<f64>,
    pub direction: Direction,
    /// Oldest first, so a parent comes before its children.
    pub candidates: Vec<Entry>,
    /// The seed or the baseline, if the winner or the candidate has one to be compared with.
    pub before: Option<usize>,
    pub after: usize,
    /// Where `reflections.jsonl` has those that gave no candidate.
    pub failed_reflections: Vec<u64>,
    pub scores: Scores,
    pub timeline: Timeline,
}

impl Outcome {
    /// The candidate that the other is compared with, if there is one, and the other.
    fn sides(&self, lineage: &Lineage) -> (Option<usize>, usize) {
        match self {
            Self::Eval(_) => (lineage.position(BASELINE_ID), 0),
            Self::Run(result) => {
                let best = lineage.position(&result.best_candidate_id).unwrap_or(0);
                (lineage.position(SEED_ID).filter(|seed| *seed != best), best)
            }
        }
    }

    fn usage(&self) -> Option<UsageByRole> {
        match self {
            Self::Run(result) => result.usage.clone(),
            Self::Eval(result) => Some(result.as_ref()?.usage.clone()),
        }
    }

    fn direction(&self, start: &Value) -> Direction {
        let task = &start["task"];
        match self {
            Self::Run(result) => Direction::new(result.is_higher_better(), result.unbounded),
            Self::Eval(Some(result)) => Direction::new(result.higher_is_better, result.unbounded),
            Self::Eval(None) => Direction::new(
                task["scorer"]["higher_is_better"] != false,
                task["unbounded"] == true,
            ),
        }
    }
}

impl Log {
    pub fn read(folder: &Path) -> Result<Self> {
        let first_record = files::lines::<Value>(folder, "journal.jsonl").nth(1);
        let start = first_record.map_or(Value::Null, |(line, _)| line["record"]["start"].clone());
        let saved = files::json(folder, "result.json");
        let is_eval = saved["kind"] == EVAL_KIND || start["options"]["evaluating"] == true;
        let mut lineage = if is_eval {
            Lineage::of_eval(&start, &saved)
        } else {
            Lineage::read(folder, &start)
        };
        if lineage.candidates.is_empty() {
            refuse!(
                LogFolder,
                "{} has no events.jsonl with a run in it. Give the log folder of one run, such as logs/<run id>.",
                folder.display()
            );
        }
        let timeline = Timeline::read(folder);
        let so_far = saved
            .is_null()
            .then(|| crate::log::totals_so_far(folder))
            .flatten();

        let outcome = if is_eval {
            Outcome::Eval(files::parse(&saved))
        } else {
            Outcome::Run(run_result(folder, &lineage.result, &start, saved).into())
        };
        let (before, after) = outcome.sides(&lineage);
        if let Outcome::Eval(Some(result)) = &outcome {
            lineage.add_eval_scores(result);
        }
        Ok(Self {
            usage: so_far
                .as_ref()
                .map(|totals| UsageByRole::new(totals, None))
                .or_else(|| outcome.usage()),
            direction: outcome.direction(&start),
            folder: folder.into(),
            outcome,
            metadata: files::json(folder, "run.json")["metadata"].clone(),
            start,
            elapsed_ms: so_far.map(|totals| totals.elapsed_ms).or(timeline.end_ms),
            before,
            after,
            scores: Scores::read(folder, &lineage),
            candidates: lineage.candidates,
            failed_reflections: lineage.failed_reflections,
            timeline,
        })
    }

    pub fn run(&self) -> Option<&RunResult> {
        match &self.outcome {
            Outcome::Run(result) => Some(result),
            Outcome::Eval(_) => None,
        }
    }

    /// Empty for a plain text.
    pub fn component_names(&self) -> Vec<String> {
        files::parse(&self.start["task"]["components"]).unwrap_or_default()
    }

    /// The column that holds the right answer, if the run was told of one or the rows have the usual one.
    pub fn expected_field(&self, row: &Value) -> Option<&str> {
        let usual =
            Some(crate::data::USUAL_EXPECTED_FIELD).filter(|field| row.get(field).is_some());
        self.start["options"]["expectedField"].as_str().or(usual)
    }

    pub fn open(&self, name: &str) -> LineReader {
        LineReader::open(&self.folder, name)
    }
}

/// `result.json`, over what the events say, which is all that a killed run has.
fn run_result(folder: &Path, from_events: &RunResult, start: &Value, saved: Value) -> RunResult {
    let is_killed = saved.is_null() && from_events.status == Some(Status::Running);
    let stand_in = RunResult {
        status: from_events
            .status
            .filter(|status| is_killed || *status != Status::Running),
        test_pending: is_killed && folder.join("testset.json").exists(),
        unbounded: start["task"]["unbounded"] == true,
        fixed_tasks: start["task"]["fixed_tasks"] == true,
        ..from_events.clone()
    };
    files::parse(&json::merged(json::to_value(&stand_in), saved)).unwrap_or(stand_in)
}
