//! Requirements on a label that too few rows have for them to mean anything.

use super::labels::Labelled;
use super::statistics::FEWEST_ROWS;
use crate::search::{LabelCounts, Requirement};
use serde::Serialize;
use std::collections::HashSet;
use ts_rs::TS;

/// A prompt that only just misses the bound may get every row right this often.
const BY_LUCK: f64 = 0.05;
/// No number of rows could prove a bound of 1.
const HIGHEST_BOUND: f64 = 0.95;

/// A requirement that even a perfect record on so few rows would not prove.
#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct TooFewRows {
    pub requirement: String,
    /// The distinct rows that expect the label, for a recall, or that were given it, for a precision.
    pub rows: usize,
    pub rows_needed: usize,
}

impl TooFewRows {
    pub fn among(requirements: &[Requirement], results: &[Labelled]) -> Vec<Self> {
        let check = |required: &Requirement| {
            let (rate, label) = required.label_rate()?;
            let has_part =
                |one: &&Labelled| rate.of(LabelCounts::of([&one.result]).get(label)).is_some();
            let rows =
                HashSet::<_>::from_iter(results.iter().filter(has_part).map(|one| one.group)).len();
            let bound = if required.at_least {
                required.bound
            } else {
                1.0 - required.bound
            };
            let needed = BY_LUCK.ln() / bound.min(HIGHEST_BOUND).ln();
            let rows_needed = (needed.ceil() as usize).max(FEWEST_ROWS);
            (rows < rows_needed).then(|| Self {
                requirement: required.to_string(),
                rows,
                rows_needed,
            })
        };
        requirements.iter().filter_map(check).collect()
    }

    pub fn reason(&self) -> String {
        format!(
            "{} rests on {}, too few to tell, as that takes at least {}",
            self.requirement,
            crate::text::count(self.rows, "row"),
            self.rows_needed
        )
    }
}
