//! The log folder's copy of the rows, in the format of orizu 0.3.7.

use super::format::RedactedRow;
use crate::data::{Dataset, Row, Rows};
use crate::error::{Code, Result};
use crate::json;
use crate::search::{RowId, Split};
use crate::secrets::{REDACTED, Secrets};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::HashMap;
use std::path::Path;

/// Of train, validation and test. A split with no rows has no file.
pub const FILES: [&str; 3] = ["trainset.json", "valset.json", "testset.json"];

#[derive(Serialize, Deserialize)]
pub struct RowsFile {
    pub rows: Rows,
}

/// A file that has been lost gives an empty split, which the journal's fingerprint then shows.
pub fn read(folder: &Path) -> Result<Dataset> {
    let [train, validation, test] = FILES.map(|name| {
        let file = folder.join(name);
        let damaged = |cause: String| {
            Code::CannotResume.cannot("read", &file, cause, "Restore it, or start a new run.")
        };
        match std::fs::read(&file) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(damaged(cause.to_string())),
            Ok(bytes) => serde_json::from_slice(&bytes)
                .map(|RowsFile { rows }| rows)
                .map_err(|cause| damaged(cause.to_string())),
        }
    });
    Ok(Dataset {
        train: train?,
        validation: validation?,
        test: test?,
        ..Dataset::default()
    })
}

/// The rows that a run began with, which must be unchanged.
pub fn read_checked(folder: &Path, start: &super::Start) -> Result<Dataset> {
    let mut data = read(folder)?;
    let fingerprints = data.fingerprint().into_iter().zip(&start.data_fingerprint);
    if let Some((_, name)) = fingerprints
        .zip(FILES)
        .find(|((now, then), _)| now != *then)
    {
        let file = folder.join(name);
        let cause = if file.exists() {
            "its rows have changed since the run began"
        } else {
            "it is missing"
        };
        return Err(Code::CannotResume.cannot(
            "use",
            &file,
            cause,
            "Restore it, or start a new run.",
        ));
    }
    data.left_out = start.left_out_rows;
    Ok(data)
}

fn each(data: &Dataset) -> impl Iterator<Item = (RowId, &Row)> {
    let splits = [
        (Split::Train, &data.train),
        (Split::Validation, &data.validation),
        (Split::Test, &data.test),
    ];
    splits.into_iter().flat_map(|(split, rows)| {
        rows.iter()
            .enumerate()
            .map(move |(index, row)| (split.row(index), &**row))
    })
}

/// The rows that hold one of these secrets, without it.
pub fn redacted(data: &Dataset, secrets: &Secrets) -> Vec<RedactedRow> {
    let holding = each(data)
        .filter(|(_, row)| secrets.are_in(&row.id) || secrets.are_in(&row.value.to_string()));
    holding
        .map(|(place, row)| RedactedRow {
            row: place,
            id: secrets.scrubbed(&row.id),
            value: secrets.scrubbed_value(&row.value),
        })
        .collect()
}

/// The same for a journal that does not list them, from the log that has each scored row without its secrets.
pub(super) fn redacted_in_log(folder: &Path, data: &Dataset) -> Vec<RedactedRow> {
    let places: HashMap<_, _> = each(data)
        .map(|(place, row)| ((json::name(place.split), row.id.as_str()), place))
        .collect();
    let redacted = |line: Value| {
        let id = line["row_id"].as_str()?;
        let split = json::as_text(&line["split"]);
        let has_this_id = |((of, whole), _): &(&(String, &str), _)| {
            *of == split
                && id
                    .split_once(REDACTED)
                    .is_some_and(|(start, end)| whole.starts_with(start) && whole.ends_with(end))
        };
        let row = *places.get(&(split.to_string(), id)).or_else(|| {
            id.contains(REDACTED)
                .then(|| places.iter().find(has_this_id))
                .flatten()
                .map(|(_, row)| row)
        })?;
        line["row"]
            .to_string()
            .contains(REDACTED)
            .then(|| RedactedRow {
                row,
                id: id.into(),
                value: line["row"].clone(),
            })
    };
    super::import::lines(folder, "evaluations.jsonl")
        .filter_map(redacted)
        .collect()
}

pub(super) fn replace(data: &mut Dataset, rows: Vec<RedactedRow>) {
    for RedactedRow { row, id, value } in rows {
        let split = match row.split {
            Split::Train => &mut data.train,
            Split::Validation => &mut data.validation,
            Split::Test => &mut data.test,
        };
        if let Some(place) = split.get_mut(row.index) {
            *place = Row::new(id, value, None);
        }
    }
}

pub fn changed(rows: &str, source: &str) -> crate::error::Error {
    Code::CannotResume.error(format!("the {rows} ({source}) have changed since the run began, so its scores no longer hold. Restore the data, or start a new run."))
}
