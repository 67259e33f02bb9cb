//! The log folder's copy of the rows, in the format of orizu 0.3.7.

use crate::data::{Dataset, Rows};
use crate::error::{Code, Result};
use serde::{Deserialize, Serialize};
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
    for ((now, then), (name, _)) in data
        .fingerprint()
        .iter()
        .zip(&start.data_fingerprint)
        .zip(data.named())
    {
        if now != then {
            return Err(changed(
                &format!("{name} rows"),
                &format!("the copy in {}", folder.display()),
            ));
        }
    }
    data.left_out = start.left_out_rows;
    Ok(data)
}

pub fn changed(rows: &str, source: &str) -> crate::error::Error {
    Code::CannotResume.error(format!("the {rows} ({source}) have changed since the run began, so its scores no longer hold. Restore the data, or start a new run."))
}
