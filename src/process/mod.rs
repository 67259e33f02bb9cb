//! Runner folders: programs in any language that answer one JSON input with one JSON output.

mod child;
#[cfg(unix)]
mod escaped;
mod instruction_set;
mod manifest;
mod one_shot;
mod persistent;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod variables;

pub use instruction_set::InstructionSet;
pub use manifest::{Folder, are_verified};
pub use platform::{cpu_time, open_file_limit};
pub use variables::{Inherited, Passed};

use crate::env::Env;
use crate::error::{Code, Result};
use crate::retry::{Fault, Severity};
use crate::secrets::Secrets;
use crate::sync::lock;
use crate::warnings::Warnings;
use serde_json::Value;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tempfile::TempDir;

/// An output file, or a persistent runner's line.
const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// What a run's processes share: a private temporary folder, and the promise that none outlives the run.
pub struct ProcessScope {
    watchdog: Arc<platform::Watchdog>,
    scratch: TempDir,
    secrets: Secrets,
}

impl ProcessScope {
    pub fn new(secrets: Secrets) -> Result<Arc<Self>> {
        let unwritable = |cause| {
            Code::InvalidRunner.cannot(
                "make a folder in",
                &std::env::temp_dir(),
                cause,
                "Set TMPDIR to a writable folder.",
            )
        };
        let scratch = platform::private(tempfile::Builder::new().prefix("orizu-gepa-"))
            .tempdir()
            .map_err(unwritable)?;
        Ok(Arc::new(Self {
            watchdog: Arc::new(platform::Watchdog::new(scratch.path())),
            scratch,
            secrets,
        }))
    }

    fn folder(&self) -> std::result::Result<TempDir, Fault> {
        TempDir::new_in(self.scratch.path()).map_err(scratch_fault)
    }
}

/// Everything secret that these runners could repeat.
pub fn secrets<'a>(
    folders: impl IntoIterator<Item = &'a Folder>,
    passed: &[String],
    env: &Env,
) -> Secrets {
    let variables = folders
        .into_iter()
        .flat_map(|folder| folder.variables(passed, env));
    Secrets::of(
        env,
        variables.filter_map(|(name, value)| Some((name, value?))),
    )
}

/// Our own disk failing says nothing about the row, so it stops the run and is never scored.
fn scratch_fault(cause: std::io::Error) -> Fault {
    let folder = std::env::temp_dir();
    Severity::Fatal.fault(format!(
        "has no room for its files in {}: {cause}. Free some space",
        folder.display()
    ))
}

pub struct Program {
    pub folder: Folder,
    executable: PathBuf,
    env: Vec<(String, String)>,
    scope: Arc<ProcessScope>,
    idle: Mutex<Vec<persistent::Worker>>,
}

impl Program {
    pub fn new(
        folder: Folder,
        env: &Env,
        passed: &Passed,
        scope: Arc<ProcessScope>,
        warnings: &Warnings,
    ) -> Result<Self> {
        Ok(Self {
            executable: folder.locate_program(env)?,
            env: folder.environment(passed, env, warnings),
            folder,
            scope,
            idle: Mutex::default(),
        })
    }

    /// The runner's output, which is a JSON object.
    pub async fn call(
        &self,
        input: &Value,
        set: Option<&InstructionSet>,
        timeout: Duration,
    ) -> std::result::Result<Value, Fault> {
        let set_folder = match set {
            Some(set) => Some(
                self.scope
                    .folder()
                    .and_then(|f| set.write(f.path()).map(|()| f).map_err(scratch_fault))?,
            ),
            None => None,
        };
        let set_path = set_folder.as_ref().map(TempDir::path);
        if !self.folder.persistent {
            return one_shot::call(self, input, set_path, timeout).await;
        }
        // A worker that fails is dropped, which ends it, and the next call starts another.
        let idle =
            std::iter::from_fn(|| lock(&self.idle).pop()).find_map(persistent::Worker::if_alive);
        let mut worker = idle.map_or_else(|| persistent::Worker::start(self), Ok)?;
        let output = worker.call(input, set_path, timeout).await?;
        lock(&self.idle).push(worker);
        Ok(output)
    }
}
