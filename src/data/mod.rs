//! Rows, from the files that people really save or from arrays.

pub mod chat;
mod deal;
mod decode;
mod delimited;
pub mod groups;
pub mod images;
mod json_rows;
mod labels;
pub mod path;
mod sheet;
mod size;
mod splits;
mod table;
#[cfg(test)]
mod tests;
pub mod verdicts;

pub use decode::{ExactText, read_text};
pub use labels::labels;
pub use size::Size;
pub use splits::{Dataset, Shares};

use crate::error::{Code, Error, Result};
use crate::warnings::Warnings;
use crate::{json, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::Path;
use std::sync::{Arc, OnceLock};

/// The column with the right answer, if none is named.
pub const USUAL_EXPECTED_FIELD: &str = "expected";

#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    #[serde(rename = "row")]
    pub value: Value,
    /// Where the caller's own object is, so that their functions get it back and not a copy.
    #[serde(skip)]
    pub origin: Option<usize>,
    #[serde(skip)]
    hash: OnceLock<String>,
    #[serde(skip)]
    input_key: OnceLock<groups::Key>,
}

pub type Rows = Vec<Arc<Row>>;

impl Row {
    pub fn new(id: String, value: Value, origin: Option<usize>) -> Arc<Self> {
        Arc::new(Self {
            id,
            value,
            origin,
            hash: OnceLock::new(),
            input_key: OnceLock::new(),
        })
    }

    /// What events carry in place of the row.
    pub fn hash(&self) -> &str {
        self.hash
            .get_or_init(|| text::sha256(json::python_compact(&self.value)))
    }
}

/// What the run needs from a file. It settles which line is the header and how its names are spelled.
#[derive(Default)]
pub struct Wanted<'a> {
    pub fields: Vec<String>,
    pub sheet: Option<&'a str>,
    /// Fields such as `inputs.text` that get a column of their own, if they are nested.
    pub lifted: Vec<String>,
}

/// A row's id is its `id` field, or else its position. `first_origin` is given for the caller's own objects.
pub fn identify(values: Vec<Value>, wanted: &Wanted, first_origin: Option<usize>) -> Rows {
    let row = |(position, mut value): (usize, Value)| {
        respell(&mut value, &wanted.fields);
        for field in &wanted.lifted {
            if let Some(nested) = path::lookup(&value, field)
                .filter(|_| value.is_object())
                .map(std::borrow::Cow::into_owned)
            {
                value[field] = nested;
            }
        }
        let id = json::optional_text(&value["id"]).filter(|id| !id.trim().is_empty());
        Row::new(
            id.unwrap_or_else(|| position.to_string()),
            value,
            first_origin.map(|first| first + position),
        )
    };
    values.into_iter().enumerate().map(row).collect()
}

/// `Expected Answer`, `expected_answer` and `expectedAnswer` are one name.
pub fn same_field(a: &str, b: &str) -> bool {
    let letters = |name: &str| {
        name.to_lowercase()
            .replace(|c: char| c.is_whitespace() || c == '_' || c == '-', "")
    };
    letters(a) == letters(b)
}

/// Gives a field the spelling that the run asks for, if exactly one matches.
fn respell(row: &mut Value, fields: &[String]) {
    let Value::Object(row) = row else { return };
    for field in fields {
        if !row.contains_key(field) && row.keys().filter(|key| same_field(key, field)).count() == 1
        {
            let rename = |(key, value): (String, Value)| {
                (
                    if same_field(&key, field) {
                        field.clone()
                    } else {
                        key
                    },
                    value,
                )
            };
            *row = std::mem::take(row).into_iter().map(rename).collect();
        }
    }
}

/// The format is taken from the content, since extensions mislead.
pub fn read_rows(path: &Path, wanted: &Wanted, warnings: &Warnings) -> Result<Rows> {
    let bytes = decode::read_bytes(path, size::MAX_BYTES as u64, Code::InvalidData)?;
    let source = Source { path, warnings };
    if bytes.starts_with(b"version https://git-lfs") {
        return Err(source.unreadable(
            "it is a Git LFS pointer, and not the data",
            "Run `git lfs pull`.",
        ));
    }
    let values = if bytes.starts_with(b"PK\x03\x04") {
        table::rows(sheet::records(&bytes, wanted, &source)?, wanted, &source)?
    } else {
        let text = without_wrapping(decode::decode(&bytes, path, Code::InvalidData)?);
        match looks_like_json(&text) {
            true => json_rows::read(&text, wanted, &source)?,
            false => table::rows(delimited::records(&text, wanted, &source)?, wanted, &source)?,
        }
    };
    Ok(identify(values, wanted, None))
}

/// Drops the fence of text pasted from a chat, and comments above JSON. Their lines stay, so that numbers are right.
fn without_wrapping(mut text: String) -> String {
    let is_fence = |line: &str| line.starts_with("```");
    let is_preamble = |line: &&str| {
        is_fence(line) || line.trim().is_empty() || line.starts_with("//") || line.starts_with('#')
    };
    let fenced = is_fence(text.trim_start());
    if fenced && text.trim_end().ends_with("\n```") {
        text.truncate(text.trim_end().len() - 3);
    }
    let preamble: usize = text
        .split_inclusive('\n')
        .take_while(is_preamble)
        .map(str::len)
        .sum();
    let first_line = || {
        text.find("```")
            .and_then(|start| Some(start + text[start..].find('\n')?))
            .filter(|_| fenced)
    };
    let end = if looks_like_json(&text[preamble..]) {
        preamble
    } else {
        first_line().unwrap_or(0)
    };
    let blank_lines = "\n".repeat(text[..end].matches('\n').count());
    text.replace_range(..end, &blank_lines);
    text
}

/// A header such as `[draft] text,label` also starts with a bracket.
fn looks_like_json(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some('{'), _) | (Some('['), Some('{' | '[' | '"' | ']' | '0'..='9') | None)
    )
}

/// The file being read, for messages about it.
struct Source<'a> {
    path: &'a Path,
    warnings: &'a Warnings,
}

impl Source<'_> {
    fn at(&self, line: usize, problem: impl std::fmt::Display) -> Error {
        Code::InvalidData.error(format!("{}, line {line}: {problem}.", self.path.display()))
    }

    fn unreadable(&self, cause: impl std::fmt::Display, fix: &str) -> Error {
        Code::InvalidData.cannot("read", self.path, cause, fix)
    }

    fn check_size(&self, size: &Size) -> Result<()> {
        size.check().map_err(|problem| {
            Code::InvalidData.error(format!("{}: {problem}.", self.path.display()))
        })
    }

    fn warn(&self, note: impl std::fmt::Display) {
        self.warnings
            .add(format!("{}: {note}.", self.path.display()));
    }
}
