//! The log's files, read so that a damaged line or a missing file costs only itself.

use crate::json;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

pub fn json(folder: &Path, name: &str) -> Value {
    let text = std::fs::read_to_string(folder.join(name)).unwrap_or_default();
    json::parse(&text).unwrap_or_default()
}

/// By way of text, since a `Value` that keeps big numbers cannot fill a struct's floats directly.
pub fn parse<T: DeserializeOwned>(value: &Value) -> Option<T> {
    serde_json::from_str(&value.to_string()).ok()
}

/// Each line, and where it starts. A log can be far larger than the memory, so long texts are
/// passed over at first, and fetched from that place if they are shown.
pub fn lines<T: DeserializeOwned>(
    folder: &Path,
    name: &str,
) -> impl Iterator<Item = (T, u64)> + use<T> {
    let mut reader = LineReader::open(folder, name);
    std::iter::from_fn(move || {
        let place = reader.position;
        reader.advance()?;
        Some(reader.parsed().map(|line| (line, place)))
    })
    .flatten()
}

pub struct LineReader {
    file: Option<BufReader<File>>,
    position: u64,
    line: Vec<u8>,
}

impl LineReader {
    pub fn open(folder: &Path, name: &str) -> Self {
        Self {
            file: File::open(folder.join(name)).ok().map(BufReader::new),
            position: 0,
            line: Vec::new(),
        }
    }

    pub fn at<T: DeserializeOwned>(&mut self, place: u64) -> Option<T> {
        let distance = place.checked_signed_diff(self.position)?;
        self.file.as_mut()?.seek_relative(distance).ok()?;
        self.position = place;
        self.advance()?;
        self.parsed()
    }

    fn advance(&mut self) -> Option<()> {
        self.line.clear();
        let length = self.file.as_mut()?.read_until(b'\n', &mut self.line).ok()?;
        self.position += length as u64;
        (length > 0).then_some(())
    }

    fn parsed<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&json::mend_surrogates(&String::from_utf8_lossy(&self.line))).ok()
    }
}
