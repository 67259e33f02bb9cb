//! A run's log folder. The journal is the record. Every other file in it is derived, and a resume
//! writes it afresh.

mod folder;
mod journal;
mod lines;
mod outputs;
mod record;
mod recorder;
mod sinks;
mod totals;
mod upgrade;

pub use folder::{ESTIMATES_FILE, LogFile, LogFolder};
pub use journal::{FILE as JOURNAL_FILE, Journal, Opened};
pub use outputs::Outputs;
pub use record::{Fingerprint, Record, Start, Unscored};
pub use recorder::{EventSink, Recorder};
pub use sinks::{EvaluationLog, ReflectionLog, RowDetails, TimelineLog};
pub use totals::{RoleTotals, Totals, totals_so_far};

use crate::error::{Code, Error};
use std::path::Path;

fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    use std::io::ErrorKind::*;
    let fix = match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "Free some space.",
        _ => "Check the folder's permissions, or choose another --log-dir.",
    };
    Code::LogFolder.cannot("write", path, cause, fix)
}
