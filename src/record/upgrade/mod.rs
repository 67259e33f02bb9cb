//! Turns a version 1 journal into a version 2 one. The new file is drafted beside the old, and takes
//! its place in one rename, so a kill at any moment leaves a journal that opens.

mod v1_decisions;
mod v1_format;

use super::journal::FILE;
use super::lines::{Reader, Tip};
use super::{Record, unwritable};
use crate::error::Result;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use v1_decisions::{Hindsight, Translator};

const DRAFT: &str = ".journal.upgrading";
const OLD_FILE: &str = "journal.v1.jsonl";

/// Gives `take` each record of a version 1 journal, in today's form.
pub fn translate(journal: &Path, mut take: impl FnMut(Record) -> Result<()>) -> Result<()> {
    let mut hindsight = Hindsight::default();
    let mut reader = Reader::open(journal)?;
    while let Some((record, _)) = reader.next()? {
        hindsight.note(&record);
    }
    let mut translator = Translator::new(hindsight);
    let mut reader = Reader::open(journal)?;
    while let Some((record, _)) = reader.next()? {
        let records = translator
            .translate(record)
            .map_err(|cause| reader.damaged(cause))?;
        records.into_iter().try_for_each(&mut take)?;
    }
    Ok(())
}

/// Dropping it uncommitted leaves the folder as it was.
pub struct Upgrade {
    folder: PathBuf,
    draft: PathBuf,
}

impl Upgrade {
    pub fn draft(folder: &Path) -> Result<Self> {
        let upgrade = Self {
            folder: folder.into(),
            draft: folder.join(DRAFT),
        };
        let failed = |cause| unwritable(&upgrade.draft, cause);
        let mut file = File::create(&upgrade.draft).map_err(failed)?;
        let (mut tip, mut lines) = (Tip::default(), Vec::new());
        tip.push_header(&mut lines);
        translate(&folder.join(FILE), |record| {
            let body = serde_json::to_vec(&record).map_err(|cause| failed(cause.into()))?;
            tip.push(&body, &mut lines);
            file.write_all(&std::mem::take(&mut lines)).map_err(failed)
        })?;
        file.write_all(&lines)
            .and_then(|()| file.sync_data())
            .map_err(failed)?;
        Ok(upgrade)
    }

    pub fn path(&self) -> &Path {
        &self.draft
    }

    pub fn commit(self) -> Result<()> {
        let (journal, kept) = (self.folder.join(FILE), self.folder.join(OLD_FILE));
        // An upgrade that was killed may have left a part of this copy, or a link to the journal.
        let _ = fs::remove_file(&kept);
        let copy = || {
            fs::copy(&journal, &kept)?;
            File::options().write(true).open(&kept)?.sync_data()
        };
        fs::hard_link(&journal, &kept)
            .or_else(|_| copy())
            .map_err(|cause| unwritable(&kept, cause))?;
        fs::rename(&self.draft, &journal).map_err(|cause| unwritable(&journal, cause))
    }
}

impl Drop for Upgrade {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.draft);
    }
}
