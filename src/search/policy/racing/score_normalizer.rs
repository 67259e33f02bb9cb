//! Brings unbounded scores into 0..1, which is all that the estimator takes.

use crate::search::RowId;
use std::collections::HashMap;

#[derive(Default)]
pub struct ScoreNormalizer {
    /// The first score on each row, which stands for a half.
    centres: HashMap<RowId, f64>,
    /// The first difference that was seen between two scores on a row.
    unit: Option<f64>,
}

impl ScoreNormalizer {
    /// It grows as a logarithm, so that a poor guess at the unit still keeps scores apart.
    pub fn apply(&mut self, row: RowId, score: f64) -> f64 {
        if !score.is_finite() {
            return 0.0;
        }
        let difference = score - *self.centres.entry(row).or_insert(score);
        if difference == 0.0 {
            return 0.5;
        }
        let units = difference / *self.unit.get_or_insert(difference.abs());
        0.5 + (units.asinh() / 3.0).atan() / std::f64::consts::PI
    }

    pub fn has_seen(&self, row: RowId) -> bool {
        self.centres.contains_key(&row)
    }
}
