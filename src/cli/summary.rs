//! What the user reads at the end.

use super::console::{Console, Style};
use crate::json;
use crate::report::verdict;
use crate::run::Finished;
use crate::search::{Status, StopReason};
use crate::text::{count, excerpt, shell_word};
use serde_json::Value;
use std::path::Path;

/// Long texts, which are in the log folder.
const NOT_IN_THE_LAST_LINE: [&str; 3] = ["candidates", "partial_candidates", "best_candidate"];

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
    for line in verdict::usage_lines(result) {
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
        console.say(
            None,
            &format!("Best prompt: {}", folder.join(best).display()),
        );
        console.say(
            None,
            &format!("Report: {}", folder.join("report.html").display()),
        );
    }
}

pub fn show_resume_command(console: &Console, finished: &Finished, command: &str) {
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
        Some(StopReason::ScoresOutOfRange) => return,
        Some(reason) if reason.is_spent_budget() && result.error.is_none() => {
            " (with a higher limit)"
        }
        Some(StopReason::DegenerateSeed) if result.seed_score.is_some() => {
            " anyway (with --allow-degenerate-seed)"
        }
        _ => "",
    };
    console.say(
        None,
        &format!(
            "To continue{more}: {command} --resume {}",
            shell_word(folder)
        ),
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

pub fn show_dry_run(console: &Console, findings: &Value) {
    let rows = &findings["rows"];
    console.say(
        None,
        &format!(
            "Rows: {} train, {} validation, {} test. Up to {} run at once.",
            rows["train"], rows["validation"], rows["test"], findings["num_threads"]
        ),
    );
    let budget = findings["max_metric_calls"]
        .as_u64()
        .map_or("no limit on metric calls".into(), |calls| {
            count(calls, "metric call")
        });
    let buys = findings["likely_iterations"]
        .as_u64()
        .map(|iterations| format!(", for about {}", count(iterations, "iteration")));
    console.say(
        None,
        &format!("Budget: {budget}{}.", buys.unwrap_or_default()),
    );
    for role in ["runner", "scorer"] {
        let Some(mut gave) = findings[role].as_object().cloned() else {
            continue;
        };
        let got = gave.shift_remove("input").unwrap_or_default();
        gave.retain(|_, value| !value.is_null());
        for (verb, value) in [("got", got), ("gave", gave.into())] {
            console.say(
                Style::Bold,
                &format!(
                    "\nOn row {}, the {role} {verb}:",
                    json::as_text(&findings["row_id"])
                ),
            );
            console.say(None, &excerpt(&format!("{value:#}"), 4000));
        }
    }
    console.say(
        None,
        "\nThis was a dry run: the reflector was not called, and no run was created.",
    );
}
