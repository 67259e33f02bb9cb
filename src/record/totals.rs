//! Tokens, cost and errors over the whole run, resumes included.

use super::Record;
use crate::search::{CandidateId, Cell, Measurement, Span, Step, Usage};

/// What one role's calls have used.
#[derive(Clone, Copy, Default)]
pub struct RoleTotals {
    /// As it was reported.
    pub usage: Usage,
    pub costed_calls: u64,
    /// Calls that were paid for, and have no cost.
    unknown_calls: u64,
    /// Those of the costed calls that were not only estimated.
    reported_calls: u64,
}

impl RoleTotals {
    fn add(&mut self, usage: Usage) {
        self.usage = self.usage + usage;
        self.costed_calls += u64::from(usage.cost_usd.is_some());
        self.reported_calls += u64::from(usage.cost_usd > usage.estimated_usd);
        self.unknown_calls += usage.unreported.unwrap_or(0)
            + u64::from(usage.cost_usd.is_none() && usage.has_tokens());
    }

    /// Its estimates are settled first, since they go by its own model's calls.
    fn add_all(&mut self, other: Self) {
        let usage = Usage {
            cost_usd: other.cost_usd(),
            estimated: Some(other.estimated_calls()).filter(|calls| *calls > 0),
            estimated_usd: None,
            ..other.usage
        };
        self.usage = self.usage + usage;
        self.costed_calls += other.costed_calls;
        self.reported_calls += other.reported_calls;
        self.unknown_calls += if other.is_unpriced() {
            other.unknown_calls
        } else {
            0
        };
    }

    /// A reply was paid for, even if it does not say so.
    fn add_reply(&mut self, usage: Usage) {
        self.add(usage);
        self.unknown_calls += u64::from(
            usage.cost_usd.is_none() && !usage.has_tokens() && usage.cache_hits.is_none(),
        );
    }

    /// It has made calls, and nothing says what any of them cost.
    pub fn is_unpriced(&self) -> bool {
        self.costed_calls == 0 && self.unknown_calls > 0
    }

    /// Of a call whose cost is known.
    pub fn mean_usd(&self) -> Option<f64> {
        Some(self.usage.cost_usd? / self.costed_calls.max(1) as f64)
    }

    /// A call of unknown cost is taken to cost what the others do. So is one with estimated tokens, if
    /// that is more, since its text does not show the thinking that was paid for.
    pub fn cost_usd(&self) -> Option<f64> {
        let usd = self.usage.cost_usd?;
        let estimated_usd = self.usage.estimated_usd.unwrap_or(0.0);
        let reported_mean = (usd - estimated_usd) / self.reported_calls.max(1) as f64;
        let estimated_calls = self
            .usage
            .estimated_usd
            .and(self.usage.estimated)
            .unwrap_or(0);
        let hidden = (reported_mean * estimated_calls as f64 - estimated_usd).max(0.0);
        Some(usd + hidden + self.mean_usd()? * self.unknown_calls as f64)
    }

    /// `None` if none of them has a cost.
    pub fn sum_usd(parts: &[Self]) -> Option<f64> {
        parts.iter().filter_map(Self::cost_usd).reduce(|a, b| a + b)
    }

    /// The calls whose part in `cost_usd` is an estimate.
    pub fn estimated_calls(&self) -> u64 {
        let by_mean = if self.usage.cost_usd > Some(0.0) {
            self.unknown_calls
        } else {
            0
        };
        self.usage.estimated.unwrap_or(0) + by_mean
    }
}

#[derive(Clone, Default)]
pub struct Totals {
    pub task: RoleTotals,
    /// The runner's calls for an eval's baseline, which may go to another model.
    pub baseline: Option<RoleTotals>,
    pub scorer: RoleTotals,
    pub reflection: RoleTotals,
    pub rows: u64,
    /// Those of which only the output was wanted.
    pub unscored_rows: u64,
    pub reflections: u64,
    pub errored_rows: u64,
    pub failed_rows: u64,
    pub scorer_failures: u64,
    pub first_row_error: Option<String>,
    /// When the last call ended, on the run's clock.
    pub elapsed_ms: f64,
}

impl Totals {
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Answered { cell, answer } => self.runner(*cell).add_reply(answer.usage),
            Record::Step(Step::Baseline { .. }) => self.baseline = Some(RoleTotals::default()),
            Record::Step(Step::Measured { cell, measurement }) => self.add_row(*cell, measurement),
            Record::Step(Step::Replied { reflection, .. }) => {
                if reflection.was_answered() {
                    self.reflection.add_reply(reflection.usage);
                } else {
                    self.reflection.add(reflection.usage);
                }
                self.reflections += 1;
                self.reach(reflection.span);
            }
            Record::Unscored(unscored) => {
                self.task.add(unscored.task);
                self.scorer.add(unscored.scorer);
                self.reflection.add(unscored.reflection);
                self.rows += unscored.rows;
                self.elapsed_ms = self.elapsed_ms.max(unscored.at_ms);
            }
            _ => {}
        }
    }

    /// Adds those of one part of a run over several models.
    pub fn add_part(&mut self, part: &Self) {
        self.task.add_all(part.task);
        self.scorer.add_all(part.scorer);
        self.reflection.add_all(part.reflection);
        self.rows += part.rows;
        self.reflections += part.reflections;
        self.errored_rows += part.errored_rows;
        self.failed_rows += part.failed_rows;
        self.scorer_failures += part.scorer_failures;
        self.first_row_error = self.first_row_error.take().or(part.first_row_error.clone());
        self.elapsed_ms += part.elapsed_ms;
    }

    fn runner(&mut self, cell: Cell) -> &mut RoleTotals {
        match &mut self.baseline {
            Some(baseline) if cell.candidate == CandidateId::BASELINE => baseline,
            _ => &mut self.task,
        }
    }

    fn add_row(&mut self, cell: Cell, measurement: &Measurement) {
        // What an answer cost is counted with the answer, which may have been kept for long.
        if measurement.is_unanswered() {
            self.runner(cell).add(measurement.task_usage);
        }
        if measurement.failed() {
            self.scorer.add(measurement.scorer_usage);
        } else {
            self.scorer.add_reply(measurement.scorer_usage);
        }
        self.rows += u64::from(!measurement.skipped);
        self.failed_rows += u64::from(measurement.failed());
        self.scorer_failures += u64::from(measurement.scorer_failed());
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
        let baseline = self.baseline.unwrap_or_default();
        RoleTotals::sum_usd(&[self.task, baseline, self.scorer, self.reflection])
    }
}
