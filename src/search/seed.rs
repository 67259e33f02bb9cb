//! Whether the seed's validation shows a setup that is worth spending a budget on.

use super::{Direction, ErrorSource, Limits, RowOutcome, StopReason};

const NEAR: f64 = 1e-9;

/// What the seed's rows have shown so far. Each fact only ever turns true.
#[derive(Debug, Default)]
pub struct SeedEvidence {
    answered: bool,
    above_worst: bool,
    above_zero: bool,
    in_range: bool,
    pub candidate_error: Option<String>,
    pub scorer_error: Option<String>,
}

impl SeedEvidence {
    pub fn add(&mut self, outcome: &RowOutcome, direction: Direction) {
        self.answered |= outcome.error.is_none();
        self.above_worst |= (outcome.score - direction.worst()).abs() > NEAR;
        self.above_zero |= outcome.score > NEAR && !outcome.failed;
        self.in_range |= outcome.unclamped.is_none() && !outcome.failed;
        let first = match outcome.error_source {
            Some(ErrorSource::Candidate) => &mut self.candidate_error,
            Some(ErrorSource::Scorer) => &mut self.scorer_error,
            None => return,
        };
        if first.is_none() {
            first.clone_from(&outcome.error);
        }
    }

    /// Why the run may not go on, were these all of the seed's rows.
    pub fn objection(&self, limits: &Limits) -> Option<StopReason> {
        if self.answered && !self.in_range && !limits.allow_out_of_range_seed {
            return Some(StopReason::ScoresOutOfRange);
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
