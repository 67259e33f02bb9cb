//! The folder itself, and the ways that files in it are written.

use crate::data::Dataset;
use crate::error::Result;
use crate::record::rows::{self, RowsFile};
use crate::record::unwritable;
use crate::secrets::Secrets;
use serde::Serialize;
use serde_json::Value;
use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

/// Each candidate's estimated validation score, by its id.
pub const ESTIMATES_FILE: &str = "estimates.json";
/// Held back during the run and given up at its end, so that a full disk still has room for the result.
const RESERVE: (&str, usize) = (".reserve", 128 << 10);

#[derive(Clone)]
pub struct LogFolder {
    pub path: PathBuf,
    pub secrets: Secrets,
}

fn safe_name(name: &str) -> String {
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    name.chars().take(128).map(safe).collect()
}

impl LogFolder {
    /// A folder in its subfolder `group`, which may be there already.
    pub fn inner(&self, group: &str, name: &str) -> Result<Self> {
        let path = self.path.join(group).join(safe_name(name));
        fs::create_dir_all(&path).map_err(|cause| unwritable(&path, cause))?;
        Ok(Self {
            path,
            secrets: self.secrets.clone(),
        })
    }

    /// Before a run is created, so that none is created that could not be logged.
    pub fn check_writable(root: &Path) -> Result<()> {
        let probe = || tempfile::tempfile_in(root)?.write_all(b"probe");
        fs::create_dir_all(root)
            .and_then(|()| probe())
            .map_err(|cause| unwritable(root, cause))
    }

    /// The id may come from the server, so it is made safe as a name. An earlier run's folder is never reused.
    pub fn create(root: &Path, run_id: &str, secrets: Secrets) -> Result<Self> {
        let name = safe_name(run_id);
        let mut path = root.join(&name);
        for copy in 2.. {
            match fs::create_dir(&path) {
                Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => {
                    path = root.join(format!("{name}-{copy}"))
                }
                other => {
                    other.map_err(|cause| unwritable(&path, cause))?;
                    break;
                }
            }
        }
        crate::private_folder::mark(&path).map_err(|cause| unwritable(&path, cause))?;
        Ok(Self { path, secrets })
    }

    /// Atomically: a reader sees the old content or the new.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path.join(name);
        let write = || {
            let mut draft =
                tempfile::Builder::new().make_in(&self.path, |path| File::create_new(path))?;
            draft.write_all(content.as_ref())?;
            draft.as_file().sync_all()?;
            draft
                .persist(&path)
                .map(drop)
                .map_err(|failure| failure.error)
        };
        let written = write().or_else(|cause| match cause.kind() {
            // Windows does not replace a file that another program has open, but may let it be written.
            ErrorKind::PermissionDenied if cfg!(windows) => fs::write(&path, &content),
            _ => Err(cause),
        });
        written.map_err(|cause| unwritable(&path, cause))
    }

    pub fn write_json(&self, name: &str, value: impl Serialize) -> Result<()> {
        self.write(name, format!("{:#}\n", self.secrets.scrubbed_value(value)))
    }

    /// A plain text as `best.txt`, and named components as `best.json`.
    pub fn write_best(&self, text: &str, components: Option<Value>) -> Result<()> {
        self.write("best.txt", format!("{text}\n"))?;
        components.map_or(Ok(()), |components| {
            self.write_json("best.json", components)
        })
    }

    pub fn write_data(&self, data: &Dataset) -> Result<()> {
        for (file, (_, rows)) in rows::FILES.into_iter().zip(data.named()) {
            if !rows.is_empty() {
                self.write(
                    file,
                    serde_json::to_vec(&RowsFile { rows: rows.clone() }).unwrap_or_default(),
                )?;
            }
        }
        Ok(())
    }

    /// If a resumed run is killed, the earlier ending must not pass for its own.
    pub fn forget_ending(&self) {
        for name in ["result.json", "report.html", ESTIMATES_FILE] {
            // On Windows, an open file keeps its name until it is closed, and would take its successor with it.
            let aside = self.path.join(format!(".old-{name}"));
            let _ = fs::rename(self.path.join(name), &aside);
            let _ = fs::remove_file(aside);
        }
    }

    pub fn hold_reserve(&self) {
        let _ = fs::write(self.path.join(RESERVE.0), vec![b' '; RESERVE.1]);
    }

    pub fn release_reserve(&self) {
        let _ = fs::remove_file(self.path.join(RESERVE.0));
    }

    pub fn start_file(&self, name: &str) -> Result<LogFile> {
        self.open(
            name,
            File::options().write(true).create(true).truncate(true),
        )
    }

    pub fn continue_file(&self, name: &str) -> Result<LogFile> {
        self.open(name, File::options().append(true).create(true))
    }

    fn open(&self, name: &str, options: &fs::OpenOptions) -> Result<LogFile> {
        let path = self.path.join(name);
        let file = BufWriter::with_capacity(
            64 << 10,
            options
                .open(&path)
                .map_err(|cause| unwritable(&path, cause))?,
        );
        Ok(LogFile {
            path,
            file,
            secrets: self.secrets.clone(),
        })
    }
}

/// A JSON Lines file.
pub struct LogFile {
    pub path: PathBuf,
    file: BufWriter<File>,
    secrets: Secrets,
}

impl LogFile {
    /// How much has been written, if it was started afresh.
    pub fn bytes(&mut self) -> Result<u64> {
        self.file
            .stream_position()
            .map_err(|cause| unwritable(&self.path, cause))
    }

    /// For many short lines. Only one that holds a secret is taken apart to scrub it.
    pub fn append_plain(&mut self, lines: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        for line in lines {
            let mut text = serde_json::to_string(&line).unwrap_or_default();
            if self.secrets.are_in(&text) {
                text = self.secrets.scrubbed_value(line).to_string();
            }
            text.push('\n');
            self.file
                .write_all(text.as_bytes())
                .map_err(|cause| unwritable(&self.path, cause))?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.file
            .flush()
            .map_err(|cause| unwritable(&self.path, cause))
    }

    pub fn append(&mut self, lines: impl IntoIterator<Item = Value>) -> Result<()> {
        for mut line in lines {
            self.secrets.scrub_value(&mut line);
            let written =
                serde_json::to_writer(&mut self.file, &line).map_err(std::io::Error::from);
            written
                .and_then(|()| self.file.write_all(b"\n"))
                .map_err(|cause| unwritable(&self.path, cause))?;
        }
        self.flush()
    }
}
