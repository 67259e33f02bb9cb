//! The log folders in a `--log-dir`, and the word `latest` for the newest.

use crate::error::{Result, refuse};
use std::path::{Path, PathBuf};

pub const LATEST: &str = "latest";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Run,
    Eval,
}

/// Oldest first, by when each began. With no `kind`, runs and evals alike.
pub fn all(root: &Path, kind: Option<Kind>) -> Vec<PathBuf> {
    let began = |folder: PathBuf| {
        let time = folder.join("run.json").metadata().ok()?.modified().ok()?;
        let has_validation_rows = folder.join(super::rows::FILES[1]).exists();
        kind.is_none_or(|kind| has_validation_rows == (kind == Kind::Run))
            .then_some((time, folder))
    };
    let entries = root.read_dir().into_iter().flatten().flatten();
    let mut folders = Vec::from_iter(entries.filter_map(|entry| began(entry.path())));
    folders.sort();
    folders.into_iter().map(|(_, folder)| folder).collect()
}

/// `latest` is the newest in `root`, and `DIR/latest` the newest in that folder. Any other path stands for itself.
pub fn resolve(given: &Path, root: &Path, kind: Option<Kind>) -> Result<PathBuf> {
    if !given.ends_with(LATEST) || given.exists() {
        return Ok(given.into());
    }
    let root = given
        .parent()
        .filter(|parent| *parent != Path::new(""))
        .unwrap_or(root);
    let Some(newest) = all(root, kind).pop() else {
        let what = if kind == Some(Kind::Eval) {
            "eval"
        } else {
            "run"
        };
        refuse!(
            LogFolder,
            "there is no {what} in {}. If the logs are elsewhere, write DIR/{LATEST}.",
            root.display()
        );
    };
    Ok(newest)
}
