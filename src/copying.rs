//! Whether a prompt has copied from rows.

use crate::json;
use serde_json::Value;
use std::collections::HashSet;

/// Bytes in a row that count as copied. Rows are sampled every `COPY_STRIDE` bytes, so 60 are always found.
const COPY_LENGTH: usize = 50;
const COPY_STRIDE: usize = 10;
/// A shorter input may be part of another by chance.
const DISTINCTIVE_LENGTH: usize = 25;

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

fn plain(text: &str) -> Vec<u8> {
    Vec::from_iter(text.to_lowercase().split_whitespace())
        .join(" ")
        .into_bytes()
}

/// A long passage that `new` shares with one of `rows`, and that `old` did not have.
pub fn copied_passage<'a>(
    new: &str,
    old: &str,
    rows: impl Iterator<Item = &'a Value>,
) -> Option<String> {
    let (new, old) = (plain(new), plain(old));
    let old: HashSet<&[u8]> = old.windows(COPY_LENGTH).collect();
    let new: HashSet<&[u8]> = new
        .windows(COPY_LENGTH)
        .filter(|window| !old.contains(window))
        .collect();
    let texts = rows.filter(|_| !new.is_empty()).flat_map(strings);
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

/// Whether an example's input is a row's, or holds all of it. This finds copies of rows that are too short
/// to have a long passage.
pub fn has_whole_input(example: &Value, row: &Value) -> bool {
    let words = |value: &Value| {
        let text = Vec::from_iter(json::as_text(value).to_lowercase().split_whitespace()).join(" ");
        text.trim_end_matches(['.', '!', '?']).to_string()
    };
    let (example, row) = (words(example), words(row));
    example == row || (row.len() >= DISTINCTIVE_LENGTH && example.contains(&row))
}
