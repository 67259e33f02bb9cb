//! Whether a column holds labels: a few short answers that keep coming back.

use super::Rows;
use crate::json;
use std::collections::HashSet;

const MOST_LABELS: usize = 100;
const LONGEST_LABEL: usize = 80;

/// Each row's label, if that is what `field` holds.
pub fn labels(rows: &Rows, field: &str) -> Option<Vec<String>> {
    let mut labels = Vec::with_capacity(rows.len());
    for row in rows {
        let value = &row.value[field];
        let label = json::optional_text(value)?.trim().to_string();
        if value.is_array() || value.is_object() || label.chars().count() > LONGEST_LABEL {
            return None;
        }
        labels.push(label);
    }
    let distinct = labels.iter().collect::<HashSet<_>>().len();
    (2..=MOST_LABELS.min(rows.len() / 2))
        .contains(&distinct)
        .then_some(labels)
}
