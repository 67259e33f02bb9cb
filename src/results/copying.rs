//! Whether a winner has copied from its training rows.

use crate::data::Dataset;
use crate::search::Candidate;
use serde_json::Value;
use std::collections::HashSet;

/// Bytes in a row that count as copied. Rows are sampled every `COPY_STRIDE` bytes, so 60 are always found.
const COPY_LENGTH: usize = 50;
const COPY_STRIDE: usize = 10;

/// A long passage that the winner shares with a training row, and that the seed did not have.
pub fn copied_passage(winner: &Candidate, seed: &Candidate, data: &Dataset) -> Option<String> {
    fn strings(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(items) => items.iter().flat_map(strings).collect(),
            Value::Object(fields) => fields.values().flat_map(strings).collect(),
            other => other.as_str().into_iter().collect(),
        }
    }
    let plain = |text: &str| {
        text.to_lowercase()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .into_bytes()
    };
    let (winner, seed) = (plain(&winner.text()), plain(&seed.text()));
    let old: HashSet<&[u8]> = seed.windows(COPY_LENGTH).collect();
    let new: HashSet<&[u8]> = winner
        .windows(COPY_LENGTH)
        .filter(|window| !old.contains(window))
        .collect();
    let texts = data
        .train
        .iter()
        .filter(|_| !new.is_empty())
        .flat_map(|row| strings(&row.value));
    texts.map(plain).find_map(|text| {
        let found = text
            .windows(COPY_LENGTH)
            .step_by(COPY_STRIDE)
            .find(|window| new.contains(window))?;
        Some(format!(
            "…{}…",
            String::from_utf8_lossy(found).trim_matches('\u{fffd}')
        ))
    })
}
