//! Requirements on a label that too few rows have for them to mean anything.

use super::labels::Labelled;
use super::statistics::{Clusters, End, FEWEST_ROWS};
use crate::search::{LabelCounts, Requirement};
use serde::Serialize;
use ts_rs::TS;

/// A requirement that even a perfect record on so few rows would not prove, and that they do not clearly miss.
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
            let part = |one: &Labelled| {
                Some((
                    one.group,
                    rate.of(LabelCounts::of([&one.result]).get(label))?,
                ))
            };
            let parts = Clusters::new(results.iter().filter_map(part));
            let (rows, rows_needed) = (parts.count(), required.rows_needed());
            let at_best = || match required.at_least {
                true => parts.bound(End::High, 1.0),
                false => parts.bound(End::Low, 0.0),
            };
            let is_clear_miss = rows >= FEWEST_ROWS && required.shortfall(Some(at_best())) > 0.0;
            (rows < rows_needed && !is_clear_miss).then(|| Self {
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
