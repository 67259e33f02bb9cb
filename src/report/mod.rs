//! A result in words, and the report on a run or an eval. The report is made from the log files
//! alone, so it also works for a run that was killed, and for a log of orizu 0.3.7.

mod comparison;
mod eval_result;
mod findings;
mod gate;
mod labels;
mod markdown;
mod page;
mod reading;
mod result;
pub mod resuming;
mod score;
mod statistics;
mod summary;
mod trade_offs;
pub mod verdict;

pub use comparison::{Comparison, Conclusion, Noise, paired_comparison};
pub use eval_result::{EVAL_KIND, EvalResult, EvalRow, worst_rows};
pub use gate::Gate;
pub use labels::LabelBreakdown;

pub use result::{ErrorCounts, RunResult, UsageByRole};
pub use score::{Score, distinct_rows};
pub use trade_offs::{shorter_alternative, trade_offs};

use crate::error::Result;
use reading::Log;
use std::path::Path;

pub fn html(folder: &Path) -> Result<String> {
    Log::read(folder).map(|log| page::render(&log))
}

pub fn markdown(folder: &Path) -> Result<String> {
    Log::read(folder).map(|log| markdown::render(&log))
}
