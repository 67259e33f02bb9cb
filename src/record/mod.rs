//! What a run stores, and how it is read back. The journal is the one record of a run: results, gates, the summary
//! and the report are all functions of the [`RunRecord`] that it replays to.

pub mod folders;
mod format;
mod import;
mod journal;
mod lines;
mod outputs;
mod parts;
mod replay;
pub mod rows;
mod saved;
mod totals;
mod upgrade;

pub use format::{Fingerprint, PartStart, Purpose, Record, Start, Unscored};
pub use journal::{FILE as JOURNAL_FILE, Journal, LockedJournal};
pub use outputs::Outputs;
pub use parts::{Part, used_by};
pub use replay::{Replay, ServerState};
pub use saved::SavedRun;
pub use totals::{RoleTotals, Totals};

use crate::data::Dataset;
use crate::error::{Code, Error};
use crate::evaluate::LabelReader;
use crate::flag::LOG_DIR;
use crate::options::{Columns, GateOptions};
use crate::search::{Ending, State, Status};
use crate::task::Task;
use std::path::Path;

/// A run or an eval as it stands: in the process that runs it, or replayed from its log folder.
#[derive(Clone)]
pub struct RunRecord<'a> {
    pub task: &'a Task,
    pub data: &'a Dataset,
    pub state: &'a State,
    pub outputs: &'a Outputs,
    pub totals: Totals,
    /// `None` if it was killed, or is still going.
    pub ending: Option<&'a Ending>,
    pub gates: &'a GateOptions,
    pub columns: &'a Columns,
    /// `None` unless the answers are labels or JSON fields.
    pub labels: Option<&'a LabelReader>,
    /// The date of the price list, if a price came from there.
    pub prices_date: Option<&'a str>,
    /// Budgets have the fields that Orizu added after 0.3.7.
    pub newer_events: bool,
}

impl RunRecord<'_> {
    pub fn status(&self) -> Status {
        self.ending.map_or(Status::Running, |ending| ending.status)
    }
}

pub fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    use std::io::ErrorKind::*;
    let fix = match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "Free some space.".into(),
        _ => format!("Check the folder's permissions, or choose another {LOG_DIR}."),
    };
    Code::LogFolder.cannot("write", path, cause, &fix)
}
