//! Turns a grid of cells into rows: finds the header among titles and blank lines, and names each cell.

use super::{Source, Wanted, same_field};
use crate::error::Result;
use crate::text::{count, excerpt};
use serde_json::Value;
use std::collections::{BTreeMap, HashSet};

pub const MAX_COLUMNS: usize = 1000;
const MOST_TITLE_LINES: usize = 30;

pub struct Line {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Line {
    fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cells[column].trim().is_empty())
    }

    pub fn has_text(&self) -> bool {
        self.filled().next().is_some()
    }

    fn width(&self) -> usize {
        self.filled().last().map_or(0, |column| column + 1)
    }
}

/// The most common number, and the larger on a tie.
pub fn usual(numbers: impl Iterator<Item = usize>) -> usize {
    let mut counts = BTreeMap::new();
    numbers.for_each(|number| *counts.entry(number).or_insert(0) += 1);
    counts
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .map_or(0, |(number, _)| number)
}

pub fn find_named_header(records: &[Line], wanted: &Wanted) -> Option<usize> {
    let names = |record: &Line| {
        wanted
            .fields
            .iter()
            .all(|field| record.cells.iter().any(|cell| same_field(cell, field)))
    };
    records
        .iter()
        .take(MOST_TITLE_LINES)
        .position(|record| !wanted.fields.is_empty() && names(record))
}

/// The first line as wide as the data. A title is narrower, or is a comment, or ends a block of such lines.
fn guess_header(records: &[Line]) -> usize {
    let (width, filled) = (
        usual(records.iter().map(Line::width)),
        usual(records.iter().map(|r| r.filled().count())),
    );
    let is_header = |(position, pair): (usize, &[Line])| {
        let (record, first) = (&pair[0], pair[0].cells[0].trim());
        let ends_a_block = position > 0 && pair[1].line > record.line + 1;
        let remark = first.starts_with("# ") || first.ends_with(':');
        record.width() >= width
            && record.filled().count() >= filled.min(2)
            && !remark
            && !ends_a_block
    };
    records
        .windows(2)
        .take(MOST_TITLE_LINES)
        .enumerate()
        .position(is_header)
        .unwrap_or(0)
}

pub fn rows(mut records: Vec<Line>, wanted: &Wanted, source: &Source) -> Result<Vec<Value>> {
    records.retain(Line::has_text);
    let titles = find_named_header(&records, wanted).unwrap_or_else(|| guess_header(&records));
    let mut records = records.into_iter().skip(titles);
    let Some(header) = records.next() else {
        return Ok(Vec::new());
    };
    if titles > 0 {
        let (names, skipped) = (excerpt(&header.cells.join(", "), 80), count(titles, "line"));
        source.warn(format!(
            "line {} was taken as the header ({names}), and {skipped} above it as a title",
            header.line
        ));
    }
    let records: Vec<Line> = records
        .filter(|record| record.cells != header.cells)
        .collect();
    let columns = columns(&header, &records, source)?;
    let names: usize = columns.iter().map(|(_, name)| name.len()).sum();
    source.check_size(&super::Size {
        rows: records.len(),
        cells: records.len() * columns.len(),
        bytes: 0,
        repeated_bytes: records.len() * names,
    })?;
    if let Some(short) = records
        .iter()
        .find(|record| record.cells.len() < header.width())
    {
        source.warn(format!(
            "line {} has fewer cells than the header, so the missing ones were left empty",
            short.line
        ));
    }
    let row = |mut record: Line| {
        let mut cell = |column: usize| {
            record
                .cells
                .get_mut(column)
                .map(std::mem::take)
                .unwrap_or_default()
        };
        Value::Object(
            columns
                .iter()
                .map(|(column, name)| (name.clone(), cell(*column).into()))
                .collect(),
        )
    };
    Ok(records.into_iter().map(row).collect())
}

/// Each column that has a name or any data.
fn columns(header: &Line, records: &[Line], source: &Source) -> Result<Vec<(usize, String)>> {
    if header.width() > MAX_COLUMNS {
        return Err(source.at(
            header.line,
            format!("there are more than {MAX_COLUMNS} columns. Keep those the run needs"),
        ));
    }
    if let Some(long) = records
        .iter()
        .find(|record| record.width() > header.width())
    {
        let (found, named) = (count(long.width(), "cell"), header.width());
        let fix = "Quote a cell that holds the delimiter, or name the extra column";
        return Err(source.at(
            long.line,
            format!(
                "it has {found}, but the header on line {} has {named}. {fix}",
                header.line
            ),
        ));
    }
    let used: HashSet<usize> = records
        .iter()
        .chain([header])
        .flat_map(Line::filled)
        .collect();
    let mut columns: Vec<(usize, String)> = Vec::new();
    for column in (0..header.width()).filter(|column| used.contains(column)) {
        let name = match header.cells[column].trim() {
            "" => format!("column_{}", column + 1),
            name if name.eq_ignore_ascii_case("id") => "id".into(),
            name => name.into(),
        };
        if columns.iter().any(|(_, other)| *other == name) {
            return Err(source.at(
                header.line,
                format!("two columns are named \"{name}\". Rename one"),
            ));
        }
        columns.push((column, name));
    }
    Ok(columns)
}
