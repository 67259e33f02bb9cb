//! What the user reads at the end.

use super::console::{Console, Style};
use crate::json;
use crate::report::verdict;
use crate::text::{count, excerpt, shell_word};
use serde_json::Value;
use std::path::Path;

/// Long texts, which are in the log folder.
const NOT_IN_THE_LAST_LINE: [&str; 2] = ["candidates", "best_candidate"];

pub fn show(console: &Console, result: &Value) {
    console.say(Style::Bold, &format!("\n{}", verdict::headline(result)));
    verdict::sentences(result)
        .iter()
        .for_each(|sentence| console.say(None, sentence));
    if let Some(version) = result["promoted_prompt_version_id"].as_str() {
        console.say(
            None,
            &format!("The winner was promoted as prompt version {version}."),
        );
    }
    verdict::usage_lines(result)
        .iter()
        .for_each(|line| console.say(Style::Dim, &format!("  {line}")));
    let pipeline = &result["pipeline"];
    if let Some(used) = pipeline["slot_use"].as_f64() {
        let times = pipeline["proposal_seconds"]
            .as_f64()
            .zip(pipeline["evaluation_seconds"].as_f64());
        let times = times
            .map(|(s, v)| format!("; S {s:.2} s to propose, V {v:.2} s to validate"))
            .unwrap_or_default();
        let slots = count(&pipeline["slots"], "slot");
        console.say(
            Style::Dim,
            &format!(
                "  pace: {slots} {:.0}% busy, target {} in flight{times}",
                100.0 * used,
                pipeline["target"]
            ),
        );
    }
    if pipeline["suggest_adaptive_threads"] == true {
        console.say(None, "Rows were waiting for slots most of the time. If your runners mostly wait on a model, try --num-threads adaptive.");
    }
    if let Some(folder) = result["local_log_dir"].as_str().map(Path::new) {
        let best = if result["best_candidate"].is_object() {
            "best.json"
        } else {
            "best.txt"
        };
        console.say(
            None,
            &format!(
                "Best prompt: {}\nReport: {}",
                folder.join(best).display(),
                folder.join("report.html").display()
            ),
        );
    }
}

pub fn show_resume_command(console: &Console, result: &Value, command: &str) {
    let Some(folder) = result["local_log_dir"].as_str() else {
        return;
    };
    let more = match result["stop_reason"].as_str() {
        _ if result["status"] == "succeeded" && result["error"].is_null() => return,
        Some("scores_out_of_range") => return,
        Some("budget_exhausted" | "max_cost" | "max_duration") if result["error"].is_null() => {
            " (with a higher limit)"
        }
        Some("degenerate_seed") if !result["seed_score"].is_null() => {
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
pub fn last_line(mut result: Value) -> Value {
    let logged = result["local_log_dir"].is_string();
    if let Some(fields) = result.as_object_mut() {
        fields.retain(|name, _| {
            !(NOT_IN_THE_LAST_LINE.contains(&name.as_str())
                || (logged && name == "best_candidate_text"))
        });
    }
    result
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
