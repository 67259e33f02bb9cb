//! The report on a run. It is made from the log files alone, so it also works for a log of orizu 0.3.7.

mod comparison;
mod eval_page;
mod eval_result;
mod gate;
mod labels;
mod markdown;
mod result;
mod run_log;
mod statistics;
mod trade_offs;
pub mod verdict;

pub use comparison::{Comparison, Noise, paired_comparison};
pub use eval_result::{EVAL_KIND, EvalResult, EvalRow, worst_rows};
pub use gate::Gate;
pub use labels::LabelBreakdown;
pub use result::{ErrorCounts, RunResult};
pub use statistics::Clusters;
pub use trade_offs::{shorter_alternative, trade_offs};

use crate::error::Result;
use eval_page::EvalLog;
use run_log::RunLog;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use std::path::Path;
use std::time::Duration;

/// After this the diff settles for a coarser one.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// One page with no network requests. Users' text is only ever data in it, set through `textContent`.
pub fn html(folder: &Path) -> Result<String> {
    if let Some(eval) = EvalLog::read(folder) {
        return Ok(eval.html());
    }
    let log = RunLog::read(folder)?;
    let data = json!({
        "runId": log.result.optimization_run_id,
        "headline": verdict::headline(&log.result),
        "sentences": verdict::sentences(&log.result),
        "error": log.result.error,
        "usage": log.result.usage.as_ref().map(verdict::usage_lines).unwrap_or_default(),
        "higherIsBetter": log.result.is_higher_better(),
        "bestId": log.result.best_candidate_id,
        "unbounded": log.result.unbounded,
        "tradeOffs": log.result.trade_offs,
        "bestText": log.best_text(),
        "diff": word_diff(log.seed_text(), log.best_text()),
        "candidates": log.candidates,
        "rowIds": log.row_ids,
        "fixed": log.fixed,
        "broken": log.broken,
        "timeline": log.timeline,
    });
    // With no `<` left, nothing in the data can end its script element.
    let data = data.to_string().replace('<', "\\u003c");
    Ok(format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        data = data
    ))
}

pub fn markdown(folder: &Path) -> Result<String> {
    if let Some(eval) = EvalLog::read(folder) {
        return Ok(eval.markdown());
    }
    RunLog::read(folder).map(|log| markdown::render(&log))
}

/// Runs of words, each marked `=`, `-` or `+`.
fn word_diff(old: &str, new: &str) -> Value {
    let mut runs: Vec<(&str, String)> = Vec::new();
    for change in TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_unicode_words(old, new)
        .iter_all_changes()
    {
        let mark = match change.tag() {
            ChangeTag::Equal => "=",
            ChangeTag::Delete => "-",
            ChangeTag::Insert => "+",
        };
        match runs.last_mut() {
            Some((last, text)) if *last == mark => *text += change.value(),
            _ => runs.push((mark, change.value().into())),
        }
    }
    json!(runs)
}
