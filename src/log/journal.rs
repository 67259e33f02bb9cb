//! The append-only record of a run. After a plain header line, each line is `{"crc":…,"record":…}`, and each
//! checksum continues the one before, so a changed, lost or moved line is noticed.

use super::unwritable;
use crate::error::{Code, Error, Result, refuse};
use crate::search::{Limits, Pipeline, Promotion, RowOutcome, Rules, Status, Step};
use crate::task::Task;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const FILE: &str = "journal.jsonl";
/// A file of its own, because on Windows a lock would keep readers out of the journal.
const LOCK_FILE: &str = "journal.lock";
const FORMAT: &str = "orizu-gepa-journal";
const VERSION: u64 = 1;
/// A written record survives kill -9. Syncing is only for a power cut, so it is batched.
const SYNC_EVERY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Start(Box<Start>),
    Step(Step),
    /// The options from here on, as a resume changed them.
    Options(Map<String, Value>),
    /// A row that was paid for but gave the search nothing: a probe, or a victim of an outage.
    Unscored(Box<RowOutcome>),
    /// The server has the events up to this sequence number.
    Delivered(u64),
    StatusSent(Status),
    PromotionIntent(String),
    PromotionRefused,
    Promoted(Promotion),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub options: Map<String, Value>,
    pub task: Task,
    /// Where the run was created, for a resume that is told of no server.
    pub server: Option<String>,
    pub seed: Vec<String>,
    pub rules: Rules,
    pub limits: Limits,
    pub pipeline: Pipeline,
    pub data_fingerprint: [String; 3],
    /// The part of `run_started` that describes the settings and the machine.
    pub description: Value,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    _lock: File,
    crc: u32,
    /// Where the whole lines end, until a torn one after them has been cut off.
    whole_bytes: Option<u64>,
    synced: Instant,
    /// After a failed write the file may end in half a line, and nothing may follow that.
    broken: Option<Error>,
}

impl Journal {
    pub fn create(folder: &Path) -> Result<Self> {
        let mut journal = Self::locked(folder, File::options().append(true).create_new(true))?;
        journal.write(
            format!("{}\n", json!({ "format": FORMAT, "version": VERSION })).as_bytes(),
            false,
        )?;
        Ok(journal)
    }

    /// Changes nothing: a torn last line is cut off only by the first append.
    pub fn open(folder: &Path) -> Result<(Self, Vec<Record>)> {
        if !folder.join(FILE).is_file() {
            refuse!(
                CannotResume,
                "--resume: {} has no {FILE}. Give the log folder of one run, such as logs/<run id>. Runs of orizu 0.3.7 have no journal.",
                folder.display()
            );
        }
        let mut journal = Self::locked(folder, File::options().read(true).append(true))?;
        let path = &journal.path;
        let (mut reader, mut line, mut records, mut bytes) =
            (BufReader::new(&journal.file), Vec::new(), Vec::new(), 0);
        for number in 1.. {
            line.clear();
            reader.read_until(b'\n', &mut line).map_err(|cause| {
                Code::CannotResume.cannot("read", path, cause, "Check the disk.")
            })?;
            if line.last() != Some(&b'\n') {
                break;
            }
            bytes += line.len() as u64;
            match number {
                1 => check_header(path, &line)?,
                _ => records.push(
                    decode(&line, &mut journal.crc)
                        .map_err(|cause| damaged(folder, number, &cause))?,
                ),
            }
        }
        journal.whole_bytes = Some(bytes);
        Ok((journal, records))
    }

    fn locked(folder: &Path, options: &std::fs::OpenOptions) -> Result<Self> {
        let (path, lock_path) = (folder.join(FILE), folder.join(LOCK_FILE));
        let lock = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&lock_path);
        let lock = lock.map_err(|cause| unwritable(&lock_path, cause))?;
        // Any other error is a file system without locks, which should not keep a run from starting.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            refuse!(
                CannotResume,
                "another process is already running in {}. Wait for it to end, or stop it first.",
                folder.display()
            );
        }
        let file = options
            .open(&path)
            .map_err(|cause| unwritable(&path, cause))?;
        Ok(Self {
            path,
            file,
            _lock: lock,
            crc: 0,
            whole_bytes: None,
            synced: Instant::now(),
            broken: None,
        })
    }

    pub fn append(&mut self, records: &[Record]) -> Result<()> {
        let mut lines = Vec::new();
        for record in records {
            let body =
                serde_json::to_vec(record).map_err(|cause| unwritable(&self.path, cause.into()))?;
            self.crc = checksum(self.crc, &body);
            lines.extend(
                prefix(self.crc)
                    .into_bytes()
                    .into_iter()
                    .chain(body)
                    .chain(*b"}\n"),
            );
        }
        let must_last = |record: &Record| {
            matches!(
                record,
                Record::Start(_) | Record::PromotionIntent(_) | Record::Step(Step::End(_))
            )
        };
        self.write(
            &lines,
            records.iter().any(must_last) || self.synced.elapsed() > SYNC_EVERY,
        )
    }

    fn write(&mut self, bytes: &[u8], sync: bool) -> Result<()> {
        if self.broken.is_none() {
            self.broken = self
                .try_write(bytes, sync)
                .err()
                .map(|cause| unwritable(&self.path, cause));
        }
        self.broken.clone().map_or(Ok(()), Err)
    }

    fn try_write(&mut self, bytes: &[u8], sync: bool) -> std::io::Result<()> {
        if let Some(length) = self.whole_bytes.take() {
            // On Windows a handle that appends may not truncate.
            File::options()
                .write(true)
                .open(&self.path)?
                .set_len(length)?;
        }
        self.file.write_all(bytes)?;
        if sync {
            self.file.sync_data()?;
            self.synced = Instant::now();
        }
        Ok(())
    }
}

pub fn damaged(folder: &Path, line: usize, cause: &str) -> Error {
    let cause = format!("line {line} is damaged ({cause})");
    let fix = format!(
        "Nothing was changed. Restore the file, or keep only its first {} lines to go on from there.",
        line - 1
    );
    Code::CannotResume.cannot("resume from", &folder.join(FILE), cause, &fix)
}

fn check_header(path: &Path, line: &[u8]) -> Result<()> {
    let header: Value = serde_json::from_slice(line).unwrap_or_default();
    match header["version"]
        .as_u64()
        .filter(|_| header["format"] == FORMAT)
    {
        Some(VERSION) => Ok(()),
        Some(newer @ VERSION..) => {
            refuse!(
                CannotResume,
                "{} has format version {newer}, which is newer than this orizu-gepa's {VERSION}. Upgrade orizu-gepa.",
                path.display()
            )
        }
        _ => refuse!(
            CannotResume,
            "{} is damaged: line 1 is not a journal's header. Nothing was changed. Restore the file.",
            path.display()
        ),
    }
}

fn prefix(crc: u32) -> String {
    format!("{{\"crc\":\"{crc:08x}\",\"record\":")
}

fn checksum(previous: u32, body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    hasher.update(body);
    hasher.finalize()
}

fn decode(line: &[u8], crc: &mut u32) -> std::result::Result<Record, String> {
    let body = line
        .trim_ascii_end()
        .get(prefix(0).len()..)
        .and_then(|rest| rest.strip_suffix(b"}"))
        .unwrap_or_default();
    *crc = checksum(*crc, body);
    if !line.starts_with(prefix(*crc).as_bytes()) {
        return Err("its checksum is wrong".into());
    }
    serde_json::from_slice(body).map_err(|cause| cause.to_string())
}
