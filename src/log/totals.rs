//! Tokens, cost and errors over the whole run, resumes included.

use super::lines::{Reader, VERSION};
use super::{Record, journal};
use crate::search::{Measurement, Span, Step, Usage};

#[derive(Clone, Default)]
pub struct Totals {
    pub task: Usage,
    pub scorer: Usage,
    pub reflection: Usage,
    pub rows: u64,
    /// How many calls `task` is the sum of. It runs ahead of `rows` while answers are being scored.
    pub runner_calls: u64,
    pub reflections: u64,
    pub errored_rows: u64,
    pub failed_rows: u64,
    pub clamped_rows: u64,
    pub first_row_error: Option<String>,
    /// When the last call ended, on the run's clock.
    pub elapsed_ms: f64,
}

/// Of a run that was killed or is still going, so this takes no lock and changes nothing. `None`
/// unless its journal is in today's format.
pub fn totals_so_far(folder: &std::path::Path) -> Option<Totals> {
    let mut reader = Reader::open(&folder.join(journal::FILE))
        .ok()
        .filter(|reader| reader.version == VERSION)?;
    let mut totals = Totals::default();
    while let Ok(Some((record, _))) = reader.next() {
        totals.add(&record);
    }
    Some(totals)
}

impl Totals {
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Answered { answer, .. } => self.add_runner_call(answer.usage),
            Record::Step(Step::Measured { measurement, .. }) => self.add_row(measurement),
            Record::Step(Step::Replied { reflection, .. }) => {
                self.reflection = self.reflection + reflection.usage;
                self.reflections += 1;
                self.reach(reflection.span);
            }
            Record::Unscored(unscored) => {
                if unscored.task != Usage::default() {
                    self.add_runner_call(unscored.task);
                }
                self.scorer = self.scorer + unscored.scorer;
                self.reflection = self.reflection + unscored.reflection;
                self.rows += unscored.rows;
                self.elapsed_ms = self.elapsed_ms.max(unscored.at_ms);
            }
            _ => {}
        }
    }

    fn add_runner_call(&mut self, usage: Usage) {
        self.task = self.task + usage;
        self.runner_calls += u64::from(usage.cache_hits.is_none());
    }

    fn add_row(&mut self, measurement: &Measurement) {
        // What an answer cost is counted with the answer, which may have been kept for long.
        if measurement.is_unanswered() && !measurement.skipped {
            self.add_runner_call(measurement.task_usage);
        }
        self.scorer = self.scorer + measurement.scorer_usage;
        self.rows += u64::from(!measurement.skipped);
        self.failed_rows += u64::from(measurement.failed());
        self.clamped_rows += u64::from(measurement.unclamped.is_some());
        if let Some(error) = &measurement.error {
            self.errored_rows += 1;
            self.first_row_error
                .get_or_insert_with(|| error.message.clone());
        }
        self.reach(measurement.span);
    }

    fn reach(&mut self, span: Span) {
        self.elapsed_ms = self.elapsed_ms.max(span.end_ms());
    }

    pub fn cost_usd(&self) -> Option<f64> {
        (self.task + self.scorer + self.reflection).cost_usd
    }
}
