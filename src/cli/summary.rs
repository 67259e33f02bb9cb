//! What the user reads at the end.

use super::console::{Console, Style};
use crate::json;
use crate::report::verdict;
use crate::run::Finished;
use crate::search::{Status, StopReason};
use crate::text::{count, shell_word};
use serde_json::Value;
use std::path::Path;

/// Long texts, which are in the log folder.
const NOT_IN_THE_LAST_LINE: [&str; 4] = [
    "trade_offs",
    "candidates",
    "partial_candidates",
    "best_candidate",
];

pub fn show(console: &Console, finished: &Finished) {
    let Finished {
        result, pipeline, ..
    } = finished;
    console.say(Style::Bold, &format!("\n{}", verdict::headline(result)));
    for sentence in verdict::sentences(result) {
        console.say(None, &sentence);
    }
    if let Some(version) = &result.promoted_prompt_version_id {
        console.say(
            None,
            &format!("The winner was promoted as prompt version {version}."),
        );
    }
    for line in result.usage.iter().flat_map(verdict::usage_lines) {
        console.say(Style::Dim, &format!("  {line}"));
    }
    if let Some(used) = pipeline.pace.slot_use {
        let rows = count(pipeline.pace.slots, "row");
        console.say(
            Style::Dim,
            &format!(
                "  speed: up to {rows} at once, with that capacity {:.0}% used",
                100.0 * used
            ),
        );
    }
    // A longer run has said so already.
    let hint = "try --num-threads adaptive";
    if pipeline.suggest_adaptive_threads
        && !finished
            .warnings
            .iter()
            .any(|warning| warning.contains(hint))
    {
        console.say(None, &format!("Rows were waiting for slots most of the time. If your runners mostly wait on a model, {hint}."));
    }
    if let Some(folder) = finished.local_log_dir.as_deref().map(Path::new) {
        let best = if result.best_candidate.is_object() {
            "best.json"
        } else {
            "best.txt"
        };
        let name = if result.is_proven_worse() {
            "The prompt that lost on the test rows"
        } else if !result.unmet_requirements.is_empty() {
            "The nearest"
        } else if result.fixed_tasks {
            "Best solution"
        } else {
            "Best prompt"
        };
        console.say(None, &format!("{name}: {}", folder.join(best).display()));
        console.say(
            None,
            &format!("Report: {}", folder.join("report.html").display()),
        );
    }
}

/// With no `command`, the user's own is the only one that works.
pub fn show_resume_command(console: &Console, finished: &Finished, command: Option<&str>) {
    let (result, Some(folder)) = (&finished.result, &finished.local_log_dir) else {
        return;
    };
    let more = match result.stop_reason {
        _ if result.status == Some(Status::Succeeded)
            && result.error.is_none()
            && !result.test_pending =>
        {
            return;
        }
        Some(StopReason::ScoresOutOfRange | StopReason::UnknownMetric) => return,
        Some(reason) if reason.is_spent_budget() && result.error.is_none() => {
            " (with a higher limit)"
        }
        Some(StopReason::DegenerateSeed) if result.seed_score.is_some() => {
            " anyway (with --allow-degenerate-seed)"
        }
        _ => "",
    };
    let flag = format!("--resume {}", shell_word(folder));
    console.say(
        None,
        &match command {
            Some(command) => format!("To continue{more}: {command} {flag}"),
            None => format!("To continue{more}, run the same command again and add: {flag}"),
        },
    );
}

/// With no log folder, this line is the only place that has the winner's text.
pub fn last_line(finished: &Finished) -> Value {
    let mut line = json::to_value(finished);
    if let Some(fields) = line.as_object_mut() {
        fields.retain(|name, _| !NOT_IN_THE_LAST_LINE.contains(&name.as_str()));
        if finished.local_log_dir.is_some() {
            fields.shift_remove("best_candidate_text");
        }
    }
    line
}
