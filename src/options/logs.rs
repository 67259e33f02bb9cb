//! The options for the log folder, resuming and dry runs.

use super::{CHANGEABLE, heading};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// On the command line. The API writes no logs unless it is told where.
pub const DEFAULT_LOG_DIR: &str = "logs";

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::OUTPUT)]
pub struct LogOptions {
    /// A file of options, which flags overrule [default: orizu-gepa.config.mjs, .json or .ts, if it is there]
    #[arg(long, value_name = "FILE", group = CHANGEABLE)]
    pub config: Option<PathBuf>,
    /// Which of that file's tasks to take
    #[arg(long, value_name = "NAME")]
    pub task: Option<String>,
    /// Continue the run in this log folder, or the latest. Add a limit to extend it
    #[arg(long, value_name = "LOG_FOLDER", group = CHANGEABLE)]
    pub resume: Option<PathBuf>,
    /// Check everything, run three rows, and estimate the cost
    #[arg(long, group = CHANGEABLE)]
    pub dry_run: bool,
    #[arg(long, value_name = "DIR", group = CHANGEABLE,
        help = format!("Where each run gets its log folder [default: {DEFAULT_LOG_DIR}]"))]
    pub log_dir: Option<PathBuf>,
    /// Write no log folder. The run cannot be resumed
    #[arg(long)]
    pub no_local_log: bool,
}

impl LogOptions {
    /// Where the run gets its log folder, if it has one.
    pub fn root(&self) -> Option<&Path> {
        if self.no_local_log {
            None
        } else {
            self.log_dir.as_deref()
        }
    }
}
