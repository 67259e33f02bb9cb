//! The journal's lines. After a plain header, each is `{"crc":…,"record":…}`, and each checksum
//! continues the one before, so a changed, lost or moved line is noticed.

use crate::error::{Code, Error, Result, refuse};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

const FORMAT: &str = "orizu-gepa-journal";
pub const VERSION: u64 = 2;
const PREFIX_BYTES: usize = r#"{"crc":"00000000","record":"#.len();

/// Where a record's JSON lies in the file.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub offset: u64,
    pub length: usize,
}

/// Where the whole lines end, and the checksum that the next one continues.
#[derive(Clone, Copy, Default)]
pub struct Tip {
    pub bytes: u64,
    crc: u32,
}

impl Tip {
    pub fn push_header(&mut self, lines: &mut Vec<u8>) {
        let header = format!("{}\n", json!({ "format": FORMAT, "version": VERSION }));
        self.bytes += header.len() as u64;
        lines.extend(header.into_bytes());
    }

    pub fn push(&mut self, body: &[u8], lines: &mut Vec<u8>) -> Place {
        let place = self.pass(body);
        lines.extend_from_slice(self.prefix().as_bytes());
        lines.extend_from_slice(body);
        lines.extend_from_slice(b"}\n");
        self.bytes += (PREFIX_BYTES + body.len() + 2) as u64;
        place
    }

    fn pass(&mut self, body: &[u8]) -> Place {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.crc);
        hasher.update(body);
        self.crc = hasher.finalize();
        Place {
            offset: self.bytes + PREFIX_BYTES as u64,
            length: body.len(),
        }
    }

    fn prefix(self) -> String {
        format!("{{\"crc\":\"{:08x}\",\"record\":", self.crc)
    }
}

/// Reads one line at a time, so that a long journal takes no more memory than its longest line.
pub struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    line: Vec<u8>,
    line_number: usize,
    pub version: u64,
    pub tip: Tip,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
        let mut reader = Self {
            path: path.into(),
            file: BufReader::new(file),
            line: Vec::new(),
            line_number: 0,
            version: VERSION,
            tip: Tip::default(),
        };
        if reader.read_line()? {
            reader.version = version(path, &reader.line)?;
            reader.tip.bytes = reader.line.len() as u64;
        }
        Ok(reader)
    }

    /// False at the end, and at a last line that a kill tore.
    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.line_number += 1;
        let read = self.file.read_until(b'\n', &mut self.line);
        read.map_err(|cause| unreadable(&self.path, cause))?;
        Ok(self.line.last() == Some(&b'\n'))
    }

    pub fn next<T: DeserializeOwned>(&mut self) -> Result<Option<(T, Place)>> {
        if !self.read_line()? {
            return Ok(None);
        }
        let rest = self.line.trim_ascii_end().get(PREFIX_BYTES..);
        let body = rest
            .and_then(|rest| rest.strip_suffix(b"}"))
            .unwrap_or_default();
        let place = self.tip.pass(body);
        self.tip.bytes += self.line.len() as u64;
        if !self.line.starts_with(self.tip.prefix().as_bytes()) {
            return Err(self.damaged("its checksum is wrong"));
        }
        let record = serde_json::from_slice(body).map_err(|cause| self.damaged(cause))?;
        Ok(Some((record, place)))
    }

    /// An error about the line that was read last.
    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        let cause = format!("line {} is damaged ({cause})", self.line_number);
        let fix = format!(
            "Nothing was changed. Restore the file, or keep only its first {} lines to go on from there.",
            self.line_number - 1
        );
        Code::CannotResume.cannot("read", &self.path, cause, &fix)
    }
}

pub fn unreadable(path: &Path, cause: std::io::Error) -> Error {
    Code::CannotResume.cannot("read", path, cause, "Check the disk.")
}

fn version(path: &Path, line: &[u8]) -> Result<u64> {
    let header: Value = serde_json::from_slice(line).unwrap_or_default();
    match header["version"].as_u64() {
        Some(known @ 1..=VERSION) if header["format"] == FORMAT => Ok(known),
        Some(newer) if newer > VERSION && header["format"] == FORMAT => refuse!(
            CannotResume,
            "{} has format version {newer}, which is newer than this orizu-gepa's {VERSION}. Upgrade orizu-gepa.",
            path.display()
        ),
        _ => refuse!(
            CannotResume,
            "{} is damaged: line 1 is not a journal's header. Nothing was changed. Restore the file.",
            path.display()
        ),
    }
}
