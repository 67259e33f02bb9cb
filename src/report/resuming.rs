//! Whether a run can go on, and the words that say how.

use crate::results::{EvalResult, RunResult};
use crate::search::{Status, StopReason};

pub const RUN_COMMAND: &str = "npx orizu-gepa run";
pub const EVAL_COMMAND: &str = "npx orizu-gepa eval";
const HIGHER_LIMIT: &str = " (with a higher limit)";

/// What a resume needs beside its flag, as words to follow "To continue". `None` if it would do nothing.
pub fn run_condition(result: &RunResult) -> Option<&'static str> {
    let is_done =
        result.status == Status::Succeeded && result.error.is_none() && !result.test_pending;
    match result.stop_reason {
        _ if is_done => None,
        Some(StopReason::UnknownMetric) => None,
        Some(StopReason::ScoresOutOfRange) => Some(" (once the scorer is corrected)"),
        Some(reason) if reason.is_spent_budget() && result.error.is_none() => Some(HIGHER_LIMIT),
        Some(StopReason::DegenerateSeed) if result.seed_score.is_some() => {
            Some(" anyway (with --allow-degenerate-seed)")
        }
        _ => Some(""),
    }
}

pub fn eval_condition(result: &EvalResult) -> Option<&'static str> {
    match result.stop_reason {
        _ if result.status == Status::Succeeded => None,
        Some(reason) if reason.is_spent_budget() => Some(HIGHER_LIMIT),
        _ => Some(""),
    }
}

/// The words before `--resume`. With no `command`, the user's own is the only one that works.
pub fn instruction(condition: &str, command: Option<&str>, folder: &str) -> (String, String) {
    let flag = format!("--resume {}", crate::text::shell_word(folder));
    match command {
        Some(command) => (
            format!("To continue{condition}:"),
            format!("{command} {flag}"),
        ),
        None => (
            format!("To continue{condition}, run the same command again and add:"),
            flag,
        ),
    }
}
