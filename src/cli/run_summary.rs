//! What the user reads at the end of a run.

use super::console::{Console, Style};
use crate::json;
use crate::prompt::USER;
use crate::report::{cost_words, model_words, resuming, verdict};
use crate::session::FinishedRun;
use crate::text::{clock, count, in_columns};
use serde_json::Value;
use std::path::Path;

/// Long texts, which are in the log folder.
const NOT_IN_THE_LAST_LINE: [&str; 4] = [
    "trade_offs",
    "candidates",
    "partial_candidates",
    "best_candidate",
];

pub fn show(console: &Console, finished: &FinishedRun) {
    let FinishedRun {
        result, pipeline, ..
    } = finished;
    console.say(Style::Bold, &format!("\n{}", verdict::headline(result)));
    for line in result
        .models
        .iter()
        .flat_map(|models| in_columns(&model_words::table(models)))
    {
        console.say(None, &format!("  {line}"));
    }
    for sentence in verdict::sentences(result) {
        console.say(None, &sentence);
    }
    for (kind, version) in [
        ("prompt", &result.promoted_prompt_version_id),
        ("profile", &result.promoted_profile_version_id),
    ] {
        if let Some(version) = version {
            console.say(
                None,
                &format!("The winner was promoted as {kind} version {version}."),
            );
        }
    }
    for line in cost_words::usage_lines(&result.usage) {
        console.say(Style::Dim, &format!("  {line}"));
    }
    let rows = count(pipeline.concurrency.slots, "row");
    console.say(
        Style::Dim,
        &format!(
            "  time: {}, running up to {rows} at once",
            clock(finished.elapsed_ms)
        ),
    );
    // A longer run has said so already.
    let hint = "try --num-threads adaptive";
    if pipeline.suggest_adaptive_threads
        && !finished
            .warnings
            .iter()
            .any(|warning| warning.contains(hint))
    {
        console.say(None, &format!("Rows spent most of the time waiting for their turn. If your runners mostly wait on a model, {hint}."));
    }
    if let Some(folder) = finished.local_log_dir.as_deref().map(Path::new) {
        let best = if result.best_candidate.is_object() {
            "best.json"
        } else {
            "best.txt"
        };
        let model = result
            .decision
            .as_ref()
            .and_then(|decision| decision.model.as_ref());
        let for_model = model.map(|model| format!("Best prompt for {model}"));
        let name = if let Some(name) = &for_model {
            name
        } else if result.is_proven_worse() {
            "The prompt that lost on the test rows"
        } else if !result.unmet_requirements.is_empty() {
            "The nearest"
        } else if result.breakdown.alignment.is_some() {
            "Best rubric"
        } else if result.fixed_tasks {
            "Best solution"
        } else {
            "Best prompt"
        };
        console.say(None, &format!("{name}: {}", folder.join(best).display()));
        if let Some(messages) = result
            .best_candidate
            .as_array()
            .filter(|_| result.is_changed())
        {
            let has_input = messages.last().is_some_and(|last| last["role"] == USER);
            let input = if has_input {
                "with each row's fields filled in"
            } else {
                "and then the input as a user message"
            };
            console.say(
                None,
                &format!(
                    "It is a chat, in JSON. Send its {} in order, {input}.",
                    count(messages.len(), "message")
                ),
            );
        }
        console.say(
            None,
            &format!("Report: {}", folder.join("report.html").display()),
        );
    }
}

/// With no `command`, the user's own is the only one that works.
pub fn show_resume_command(console: &Console, finished: &FinishedRun, command: Option<&str>) {
    if let (Some(condition), Some(folder)) = (
        resuming::run_condition(&finished.result),
        &finished.local_log_dir,
    ) {
        let (words, command) = resuming::instruction(condition, command, folder);
        console.say(None, &format!("{words} {command}"));
    }
}

/// With no log folder, this line is the only place that has the winner's text.
pub fn last_line(finished: &FinishedRun) -> Value {
    let mut line = json::merged(json::to_value(finished), finished.result.for_orizu());
    if let Some(fields) = line.as_object_mut() {
        fields.retain(|name, _| !NOT_IN_THE_LAST_LINE.contains(&name.as_str()));
        if finished.local_log_dir.is_some() {
            fields.shift_remove("best_candidate_text");
        }
    }
    line
}
