//! A run's log folder. The journal is the record; every other file in it is derived, and a resume writes it afresh.

mod folder;
pub mod journal;
mod recorder;
mod sinks;

pub use folder::{LogFile, LogFolder};
pub use recorder::{EventSink, Recorder};
pub use sinks::{EvaluationLog, EventLog, Listener, ReflectionLog, TimelineLog};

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
