//! Which rows count as one: those with the same input, and those of one `--group-by` value.

use super::path::lookup;
use super::{Row, chat};
use crate::{json, text};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::collections::{BTreeSet, HashSet};
use unicode_normalization::UnicodeNormalization;

/// A column of sentences with this many different values is no fixed instruction or label.
const VARIED: usize = 20;

/// A hash of an input or a group. It decides a row's split, so how it is made must never change.
pub type Key = u128;

#[derive(Clone, Default)]
pub struct Grouping {
    /// In order of name. With none, a row is its own input.
    pub input_columns: Vec<String>,
    pub group_by: Option<String>,
}

pub fn key(text: &str) -> Key {
    let digest = Sha256::digest(text);
    digest[..16]
        .iter()
        .fold(0, |key, byte| key << 8 | Key::from(*byte))
}

/// Without what differs between copies: case, spacing, the order of fields, and a conversation's answer.
fn plain(cell: &Value) -> String {
    let mut cell = chat::without_final_answer(cell).unwrap_or_else(|| cell.clone());
    cell.sort_all_objects();
    json::for_each_string(&mut cell, &mut |text| {
        *text = text
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase();
        if !text.is_ascii() {
            *text = text.nfc().collect();
        }
    });
    json::optional_text(&cell).unwrap_or_default()
}

/// Three words, or a few letters of a script that may have no spaces.
fn is_sentence(cell: &Value) -> bool {
    let cell = json::as_text(cell);
    let start = text::head(&cell, 200);
    let words = start
        .split_whitespace()
        .filter(|word| word.contains(char::is_alphabetic));
    let letters = start.chars().filter(|c| c.is_alphabetic() && !c.is_ascii());
    words.count() >= 3 || letters.count() >= 6
}

fn holds_varied_sentences(rows: &[&Row], column: &str) -> bool {
    let cells = || rows.iter().map(|row| &row.value[column]);
    let enough = VARIED.min(rows.len().div_ceil(2));
    let mut different = HashSet::new();
    2 * cells().filter(|cell| is_sentence(cell)).count() > rows.len()
        && cells().any(|cell| different.insert(cell) && different.len() >= enough)
}

/// For a runner that gets whole rows: the column `input`, or else the columns of free text, or else
/// every column but the id and the expected answer.
pub fn likely_input_columns(rows: &[&Row], expected_field: &str) -> Vec<String> {
    let objects = rows.iter().filter_map(|row| row.value.as_object());
    let mut columns: BTreeSet<&str> = objects
        .flat_map(|row| row.keys().map(String::as_str))
        .collect();
    columns.remove(expected_field);
    let has_id = columns.remove("id");
    if columns.contains("input") {
        return vec!["input".into()];
    }
    if columns.is_empty() && has_id {
        return vec!["id".into()];
    }
    let (sentences, others): (Vec<_>, Vec<_>) = columns
        .into_iter()
        .map(String::from)
        .partition(|column| holds_varied_sentences(rows, column));
    if sentences.is_empty() {
        others
    } else {
        sentences
    }
}

impl Grouping {
    /// What the rows of a group share, for messages.
    pub fn described(&self) -> String {
        let columns = match &self.group_by {
            Some(column) => column.clone(),
            None => self.input_columns.join("\" and \""),
        };
        if columns.is_empty() {
            "content".into()
        } else {
            format!("\"{}\"", text::excerpt(&columns, 200))
        }
    }
    /// The start of what this row shares with its group, for messages.
    pub fn example(&self, row: &Row) -> String {
        let column = self.group_by.as_ref().or(self.input_columns.first());
        let cell = column
            .and_then(|column| lookup(&row.value, column))
            .unwrap_or(&row.value);
        format!("such as {}", text::excerpt(&cell.to_string(), 60))
    }

    pub fn input(&self, row: &Row) -> Key {
        *row.input_key.get_or_init(|| {
            let cell = |column: &String| lookup(&row.value, column).map(plain).unwrap_or_default();
            let cells: Vec<_> = self.input_columns.iter().map(cell).collect();
            if cells.iter().all(String::is_empty) {
                key(&plain(&row.value))
            } else {
                // Blank cells are left off, so that a column that only new rows have moves no old row.
                key(&cells
                    .into_iter()
                    .filter(|cell| !cell.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n"))
            }
        })
    }

    /// A row whose `--group-by` cell is blank goes by its input.
    pub fn group(&self, row: &Row) -> Key {
        let cell = self
            .group_by
            .as_ref()
            .and_then(|column| lookup(&row.value, column));
        match cell.map(plain).filter(|group| !group.is_empty()) {
            Some(group) => key(&format!("\n{group}")),
            None => self.input(row),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn input(value: Value) -> Key {
        let grouping = Grouping {
            input_columns: vec!["ask".into()],
            group_by: None,
        };
        grouping.input(&Row::new("0".into(), value, None))
    }

    #[test]
    fn copies_have_one_key_that_never_changes() {
        let plain = input(json!({ "ask": "where is my café order?", "gold": "a" }));
        assert_eq!(
            plain,
            input(json!({ "no": 7, "ask": " Where is  my cafe\u{301} order?\n", "gold": "b" }))
        );
        assert_ne!(plain, input(json!({ "ask": "where is my order?" })));
        assert_eq!(
            input(json!({ "ask": "abc" })),
            0xba7816bf8f01cfea414140de5dae2223
        );

        let chat = |answer| json!({ "ask": [{ "role": "user", "content": "Hi" }, { "role": "assistant", "content": answer }] });
        assert_eq!(input(chat("Hello")), input(chat("Go away")));
    }

    #[test]
    fn an_unnamed_input_is_the_free_text() {
        let columns = |make: &dyn Fn(usize) -> Value| {
            let rows: Vec<_> = (0..60)
                .map(|n| Row::new(n.to_string(), make(n), None))
                .collect();
            likely_input_columns(&rows.iter().map(|row| &**row).collect::<Vec<_>>(), "gold")
        };
        let ticket = |n| json!({ "id": n, "no": n, "who": format!("Ann Lee{n}"), "text": format!("my order {} is late", n % 30), "gold": "a" });
        assert_eq!(columns(&ticket), ["text"]);
        assert_eq!(
            columns(&|n| json!({ "ask": "What is the sum?", "a": n, "b": 2, "gold": n + 2 })),
            ["a", "ask", "b"]
        );
        assert_eq!(
            columns(&|n| json!({ "input": n, "note": format!("seen on day {n}") })),
            ["input"]
        );
        assert_eq!(columns(&|n| json!({ "id": n, "gold": "cat" })), ["id"]);
    }
}
