//! Which rows count as one: those with the same input, and those of one `--group-by` value.

use super::path::lookup;
use super::{Row, chat};
use crate::{json, text};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use unicode_normalization::UnicodeNormalization;

/// A column of sentences with this many different values is no fixed instruction or label.
const VARIED: usize = 20;
/// A cell is common if this many rows have it, and this share of them.
const COMMON_ROWS: usize = 10;
const COMMON_SHARE: f64 = 0.05;
/// Above this share of rows, copies in one column of a guessed input leave the guess in doubt.
const DOUBTFUL_SHARE: f64 = 0.1;

/// A hash of an input or a group. It decides a row's split, so how it is made must never change.
pub type Key = u128;

#[derive(Clone, Default)]
pub struct Grouping {
    /// The columns that make up a row's input, in order of name. With none, a row is its own input.
    pub input_columns: Vec<String>,
    /// The input columns were guessed, since no option names them.
    pub is_guessed: bool,
    pub group_by: Option<String>,
}

pub fn key(text: &str) -> Key {
    let digest = Sha256::digest(text);
    digest[..16]
        .iter()
        .fold(0, |key, byte| key << 8 | Key::from(*byte))
}

/// A cell's text, without what differs between copies: case, spacing, the order of fields, and a
/// conversation's answer.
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
            .unwrap_or(std::borrow::Cow::Borrowed(&row.value));
        format!("such as {}", text::excerpt(&cell.to_string(), 60))
    }

    fn input_cells(&self, row: &Row) -> impl Iterator<Item = String> {
        (self.input_columns.iter()).map(|column| {
            lookup(&row.value, column)
                .as_deref()
                .map(plain)
                .unwrap_or_default()
        })
    }

    pub fn input(&self, row: &Row) -> Key {
        *row.input_key.get_or_init(|| {
            let cells: Vec<_> = self.input_cells(row).collect();
            if cells.iter().all(String::is_empty) {
                key(&plain(&row.value))
            } else {
                key(&cells.join("\n"))
            }
        })
    }

    /// What decides each row's split. Of an input with several columns, that is the cell with the most
    /// text, leaving out common ones. So rows stay put if the input gains a column such as a language.
    pub fn dealing_keys(&self, rows: &[Arc<Row>]) -> Vec<Key> {
        if self.input_columns.len() < 2 || self.group_by.is_some() {
            return rows.iter().map(|row| self.group(row)).collect();
        }
        let weigh = |cell: String| {
            (
                cell.chars().filter(|c| c.is_alphabetic()).count(),
                cell.len(),
                key(&cell),
            )
        };
        let cells: Vec<Vec<_>> = (rows.iter())
            .map(|row| {
                self.input_cells(row)
                    .filter(|cell| !cell.is_empty())
                    .map(weigh)
                    .collect()
            })
            .collect();
        let mut counts: HashMap<Key, usize> = HashMap::new();
        for (.., cell) in cells.iter().flatten() {
            *counts.entry(*cell).or_default() += 1;
        }
        let common = COMMON_ROWS
            .min(rows.len() / 4)
            .max((COMMON_SHARE * rows.len() as f64) as usize);
        let chief = |(row, cells): (&Arc<Row>, Vec<(usize, usize, Key)>)| {
            let longest = cells
                .into_iter()
                .filter(|(.., cell)| counts[cell] <= common)
                .max();
            longest.map_or_else(|| self.input(row), |(.., cell)| cell)
        };
        rows.iter().zip(cells).map(chief).collect()
    }

    /// A column that may be the real input, and whose copies these keys would put in different splits.
    pub fn doubtful_column(&self, rows: &[Arc<Row>], keys: &[Key]) -> Option<&String> {
        let is_doubtful = |column: &&String| {
            let mut first_keys = HashMap::new();
            let mut scattered = 0;
            for (row, key) in rows.iter().zip(keys) {
                let cell = &row.value[column];
                if cell.as_str().is_some_and(|text| {
                    text.trim().parse::<f64>().is_err() && !text.trim().is_empty()
                }) {
                    scattered += usize::from(*first_keys.entry(plain(cell)).or_insert(key) != key);
                }
            }
            first_keys.len() >= VARIED && scattered as f64 > DOUBTFUL_SHARE * rows.len() as f64
        };
        let is_open = self.is_guessed && self.group_by.is_none() && self.input_columns.len() > 1;
        self.input_columns
            .iter()
            .filter(|_| is_open)
            .find(is_doubtful)
    }

    /// A row whose `--group-by` cell is blank goes by its input.
    pub fn group(&self, row: &Row) -> Key {
        let cell = self
            .group_by
            .as_ref()
            .and_then(|column| lookup(&row.value, column));
        match cell.as_deref().map(plain).filter(|group| !group.is_empty()) {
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
            ..Grouping::default()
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
