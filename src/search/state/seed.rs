//! Whether the seed's validation shows a setup that is worth spending a budget on.

use crate::search::{ErrorSource, Limits, Measured, Rules, ScoredRow, StopReason, metrics};
use std::collections::BTreeSet;

const NEAR: f64 = 1e-9;

/// What the seed's rows have shown so far. Each fact only ever turns true.
#[derive(Debug, Default)]
pub struct SeedEvidence {
    answered: bool,
    above_worst: bool,
    above_zero: bool,
    in_range: bool,
    has_required_metrics: bool,
    pub metrics: BTreeSet<String>,
    pub candidate_error: Option<String>,
    pub scorer_error: Option<String>,
}

impl SeedEvidence {
    pub(super) fn add(&mut self, row: &ScoredRow, rules: &Rules) {
        let (measurement, direction) = (&row.measurement, rules.direction);
        let scored = matches!(measurement.measured, Measured::Scored(_));
        self.answered |= measurement.error.is_none();
        self.above_worst |= (row.score - direction.worst()).abs() > NEAR;
        self.above_zero |= scored && row.score > NEAR;
        self.in_range |= scored && measurement.unclamped.is_none();
        // A program that solves nothing yet is a fair start, and so is a raw score of 0.
        if scored && (rules.fixed_tasks || rules.seed_may_score_zero || !direction.is_bounded()) {
            (self.above_worst, self.above_zero) = (true, true);
        }
        if !rules.requirements.is_empty() {
            let mut means = metrics::MetricMeans::default();
            means.add(measurement, 0);
            self.metrics.extend(means.means().into_keys());
        }
        self.has_required_metrics = rules
            .requirements
            .iter()
            .all(|required| required.is_of_label || self.metrics.contains(&required.metric));
        if let Some(error) = &measurement.error {
            let first = match error.source {
                ErrorSource::Candidate => &mut self.candidate_error,
                ErrorSource::Scorer => &mut self.scorer_error,
            };
            first.get_or_insert_with(|| error.message.clone());
        }
    }

    /// The reason to refuse the seed, if its remaining rows are like those so far.
    pub fn objection(&self, limits: &Limits) -> Option<StopReason> {
        if self.answered && !self.in_range && !limits.allow_out_of_range_seed {
            return Some(StopReason::ScoresOutOfRange);
        }
        if self.answered && !self.has_required_metrics {
            return Some(StopReason::UnknownMetric);
        }
        let healthy = self.answered && self.above_worst && self.above_zero;
        (!healthy && !limits.allow_degenerate_seed).then_some(StopReason::DegenerateSeed)
    }

    pub fn all_errored(&self) -> bool {
        !self.answered
    }

    pub fn all_worst(&self) -> bool {
        !self.above_worst
    }
}
