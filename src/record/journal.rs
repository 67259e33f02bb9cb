//! The append-only record of a run, and the lock that keeps a second process out of it.

use super::lines::{Place, Reader, Tip, VERSION};
use super::upgrade::Upgrade;
use super::{Record, unwritable};
use crate::error::{Error, Result, refuse};
use crate::flag::RESUME;
use crate::search::Step;
use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

pub const FILE: &str = "journal.jsonl";
/// A file of its own, because on Windows a lock would keep readers out of the journal.
const LOCK_FILE: &str = "journal.lock";

pub struct Journal {
    path: PathBuf,
    file: File,
    _lock: File,
    tip: Tip,
    /// After a failed write the file may end in half a line, and nothing may follow that.
    broken: Option<Error>,
}

/// A journal that is locked and readable, with nothing in its folder changed yet.
pub struct LockedJournal {
    folder: PathBuf,
    lock: File,
    upgrade: Option<Upgrade>,
    pub reader: Reader,
}

impl LockedJournal {
    pub fn new(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.is_file() {
            refuse!(
                CannotResume,
                "{RESUME}: {} has no {FILE}. Give the log folder of one run, such as logs/<run id>. Runs of orizu 0.3.7 have no journal.",
                folder.display()
            );
        }
        let lock = lock_folder(folder)?;
        let mut reader = Reader::open(&path)?;
        let mut upgrade = None;
        if reader.version < VERSION {
            reader = Reader::open(upgrade.insert(Upgrade::draft(folder)?).path())?;
        }
        Ok(Self {
            folder: folder.into(),
            lock,
            upgrade,
            reader,
        })
    }

    /// Once every record has been read. It completes an upgrade, and cuts off a torn last line.
    pub fn into_journal(self) -> Result<Journal> {
        let Self {
            folder,
            lock,
            upgrade,
            reader,
        } = self;
        let (path, tip) = (folder.join(FILE), reader.tip);
        drop(reader);
        if let Some(upgrade) = upgrade {
            upgrade.commit()?;
        }
        // On Windows a handle that appends may not truncate.
        let cut = File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_len(tip.bytes));
        let file = cut.and_then(|()| File::options().append(true).open(&path));
        let file = file.map_err(|cause| unwritable(&path, cause))?;
        Ok(Journal {
            path,
            file,
            _lock: lock,
            tip,
            broken: None,
        })
    }
}

fn lock_folder(folder: &Path) -> Result<File> {
    let path = folder.join(LOCK_FILE);
    let lock = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(&path);
    let lock = lock.map_err(|cause| unwritable(&path, cause))?;
    // Any other error is a file system without locks, which should not keep a run from starting.
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        refuse!(
            CannotResume,
            "another process is already running in {}. Wait for it to end, or stop it first.",
            folder.display()
        );
    }
    Ok(lock)
}

impl Journal {
    pub fn create(folder: &Path) -> Result<Self> {
        let (path, lock) = (folder.join(FILE), lock_folder(folder)?);
        let file = File::options().append(true).create_new(true).open(&path);
        let file = file.map_err(|cause| unwritable(&path, cause))?;
        let mut journal = Self {
            path,
            file,
            _lock: lock,
            tip: Tip::default(),
            broken: None,
        };
        let mut header = Vec::new();
        journal.tip.push_header(&mut header);
        journal.write(&header, false)?;
        Ok(journal)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A written record survives kill -9. Syncing is only for a power cut, so the caller does it now
    /// and then, and only what must never be repeated is synced here.
    pub fn append(&mut self, records: &[Record]) -> Result<Vec<Place>> {
        let (mut lines, mut body, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for record in records {
            body.clear();
            serde_json::to_writer(&mut body, record)
                .map_err(|cause| unwritable(&self.path, cause.into()))?;
            places.push(self.tip.push(&body, &mut lines));
        }
        let must_last = |record: &Record| {
            matches!(
                record,
                Record::Start(_) | Record::PromotionIntent(_) | Record::Step(Step::End(_))
            )
        };
        self.write(&lines, records.iter().any(must_last))?;
        Ok(places)
    }

    /// A second handle, to sync with while records go on being written.
    pub fn handle(&self) -> Result<File> {
        self.file
            .try_clone()
            .map_err(|cause| unwritable(&self.path, cause))
    }

    fn write(&mut self, bytes: &[u8], sync: bool) -> Result<()> {
        if self.broken.is_none() {
            let mut written = self.file.write_all(bytes);
            if sync && written.is_ok() {
                written = self.file.sync_data();
            }
            self.broken = written.err().map(|cause| unwritable(&self.path, cause));
        }
        self.broken.clone().map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::{CandidateId, Cell, Measured, Split};
    use std::sync::Arc;

    fn measured(score: f64) -> Record {
        let row = Split::Train.row(4);
        Record::Step(Step::Measured {
            cell: Cell {
                candidate: CandidateId(3),
                row,
                sample: 0,
            },
            measurement: Arc::new(Measured::Scored(score).into()),
        })
    }

    fn written(scores: &[f64]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let records: Vec<_> = scores.iter().copied().map(measured).collect();
        Journal::create(folder.path())
            .unwrap()
            .append(&records)
            .unwrap();
        folder
    }

    fn read(folder: &Path) -> Result<(Vec<Measured>, LockedJournal)> {
        let mut opened = LockedJournal::new(folder)?;
        let mut scores = Vec::new();
        while let Some((Record::Step(Step::Measured { measurement, .. }), _)) =
            opened.reader.next()?
        {
            scores.push(measurement.measured);
        }
        Ok((scores, opened))
    }

    fn change(folder: &Path, edit: impl Fn(String) -> String) {
        let path = folder.join(FILE);
        std::fs::write(&path, edit(std::fs::read_to_string(&path).unwrap())).unwrap();
    }

    #[test]
    fn every_fraction_comes_back_exactly() {
        let fractions = (1..200)
            .flat_map(|whole| (0..whole).map(move |part| f64::from(part) / f64::from(whole)));
        let scores: Vec<_> = fractions.collect();
        let expected: Vec<_> = scores.iter().copied().map(Measured::Scored).collect();
        assert_eq!(read(written(&scores).path()).unwrap().0, expected);
    }

    #[test]
    fn a_row_is_stored_in_the_known_form() {
        let text = std::fs::read_to_string(written(&[0.5]).path().join(FILE)).unwrap();
        let row = concat!(
            r#""record":{"step":{"measured":{"cell":{"candidate":3,"row":{"split":"train","index":4},"sample":0},"#,
            r#""measurement":{"measured":{"scored":0.5},"task_usage":{},"scorer_usage":{},"#,
            r#""span":{"start_ms":0.0,"duration_ms":0.0,"slot":0}}}}}}"#,
        );
        assert!(text.starts_with("{\"format\":\"orizu-gepa-journal\",\"version\":2}\n"));
        assert!(text.trim_end().ends_with(row), "{text}");
    }

    #[test]
    fn a_torn_last_line_is_dropped_and_written_over() {
        let folder = written(&[0.1, 0.2]);
        change(folder.path(), |text| text[..text.len() - 9].into());
        let (scores, opened) = read(folder.path()).unwrap();
        assert_eq!(scores, [Measured::Scored(0.1)]);
        opened
            .into_journal()
            .unwrap()
            .append(&[measured(0.3)])
            .unwrap();
        assert_eq!(
            read(folder.path()).unwrap().0,
            [0.1, 0.3].map(Measured::Scored)
        );
    }

    #[test]
    fn a_changed_line_and_a_second_process_are_refused() {
        let folder = written(&[0.1, 0.2]);
        let first = read(folder.path()).unwrap();
        assert!(
            read(folder.path())
                .err()
                .unwrap()
                .message
                .contains("another process")
        );
        drop(first);
        change(folder.path(), |text| text.replace("0.2", "0.9"));
        assert!(
            read(folder.path())
                .err()
                .unwrap()
                .message
                .contains("line 3 is damaged")
        );
    }
}
