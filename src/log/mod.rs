//! Writes a run's log folder. Every file beside the journal and the rows is derived, and a resume writes it afresh.

mod folder;
mod recorder;
mod sinks;

pub use folder::{ESTIMATES_FILE, LogFile, LogFolder};
pub use recorder::{EventSink, Recorder};
pub use sinks::{EvaluationLog, ReflectionLog, RowDetails, TimelineLog};
