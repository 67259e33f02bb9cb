//! Whether a prompt has copied from rows.

use serde_json::Value;
use std::collections::HashSet;

/// Bytes in a row that count as copied. Rows are sampled every `COPY_STRIDE` bytes, so 60 are always found.
const COPY_LENGTH: usize = 50;
const COPY_STRIDE: usize = 10;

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

/// Whether two inputs differ in nothing but case, spacing and punctuation. It finds copies of short rows.
pub fn is_same_input(one: &Value, other: &Value) -> bool {
    let letters = |value| {
        let mut letters = strings(value).concat().to_lowercase();
        letters.retain(char::is_alphanumeric);
        letters
    };
    one == other || (!letters(one).is_empty() && letters(one) == letters(other))
}
