//! A result in words, shared by the terminal and both reports. It reads `result.json`, which in an old log has less.

use crate::search::{SEED_ID, StopReason};
use crate::text::count;
use serde_json::Value;

pub fn score(value: &Value) -> String {
    value
        .as_f64()
        .map_or("none".into(), |score| format!("{score:.3}"))
}

pub fn dollars(cost: f64) -> String {
    if cost < 1.0 {
        format!("${cost:.4}")
    } else {
        format!("${cost:.2}")
    }
}

pub fn headline(result: &Value) -> &'static str {
    match result["test"]["verdict"].as_str() {
        _ if result["status"] == "failed" => "The run failed",
        _ if result["best_score"].is_null() => "No result yet",
        _ if result["best_candidate_id"] == SEED_ID => {
            "The prompt is unchanged: no candidate beat the seed"
        }
        Some("better") => "The winner beats the seed on held-out rows",
        Some("worse") => "Keep the seed: the winner is worse on held-out rows",
        Some(_) => "Not proven: on held-out rows the difference could be chance",
        None => "The winner leads on validation, but is untested on held-out rows",
    }
}

fn why(reason: StopReason) -> &'static str {
    match reason {
        StopReason::MaxIterations => "the iteration limit was reached",
        StopReason::BudgetExhausted => "the budget is spent",
        StopReason::MaxCost => "the cost limit was reached",
        StopReason::MaxDuration => "the time limit was reached",
        StopReason::TargetScore => "the target score was reached",
        StopReason::Patience => "patience ran out with no new best",
        StopReason::PerfectScore => "the validation score is perfect, so nothing can beat it",
        StopReason::NoProgress => {
            "nothing new is left to try: minibatches are perfect or cached, or the reflector repeats itself"
        }
        StopReason::Interrupted => "it was interrupted",
        StopReason::DegenerateSeed => "the seed's scores are degenerate",
        StopReason::ScoresOutOfRange => "the scores are out of range",
        StopReason::ReflectionFailures => "reflections keep failing",
        StopReason::UnusableReplies => "the reflector's replies are unusable",
        StopReason::RunnerOutage => "the runners are down",
        StopReason::Error => "of an error",
    }
}

pub fn sentences(result: &Value) -> Vec<String> {
    let (test, errors, changed) = (
        &result["test"],
        &result["errors"],
        result["best_candidate_id"] != SEED_ID,
    );
    let direction = if result["higher_is_better"] == false {
        " Lower is better."
    } else {
        ""
    };
    let scores = |of: &Value| match changed {
        true => format!(
            "seed {}, winner {}",
            score(&of["seed_score"]),
            score(&of["best_score"])
        ),
        false => format!("seed {}", score(&of["seed_score"])),
    };
    let mut sentences = Vec::new();
    if !result["best_score"].is_null() {
        sentences.push(format!("Validation: {}.{direction}", scores(result)));
    }
    if let Some(gain) = test["gain"].as_f64() {
        let interval = test["interval"][0]
            .as_f64()
            .zip(test["interval"][1].as_f64());
        let interval = interval.map(|(low, high)| {
            format!(", with a 95% paired confidence interval of {low:+.3} to {high:+.3}")
        });
        let gain = if changed {
            format!(" The gain is {gain:+.3}{}.", interval.unwrap_or_default())
        } else {
            String::new()
        };
        sentences.push(format!(
            "Test ({}): {}.{gain}",
            count(&test["rows"], "row"),
            scores(test)
        ));
    } else if changed {
        sentences.push("The validation gain is optimistic, because the winner was picked on those rows. A test split would measure it.".into());
    }
    if let Ok(reason) = serde_json::from_value(result["stop_reason"].clone()) {
        let calls = count(&result["budget"]["used_metric_calls"], "metric call");
        sentences.push(format!(
            "The run stopped after {calls}, because {}.",
            why(reason)
        ));
    }
    if errors["rows"].as_u64().max(errors["reflections"].as_u64()) > Some(0) {
        let (rows, reflections) = (
            count(&errors["rows"], "row error"),
            count(&errors["reflections"], "failed reflection"),
        );
        sentences.push(format!(
            "It had {rows} ({} with no answer, and so the worst score) and {reflections}.",
            errors["failed_rows"]
        ));
    }
    if result["copied_passage"].is_string() {
        sentences.push("The winner copies a long passage from a training row.".into());
    }
    sentences
}

/// Calls, tokens and cost, by role.
pub fn usage_lines(result: &Value) -> Vec<String> {
    let line =
        |role: &str| {
            let usage = result["usage"].get(role)?;
            let mut parts = vec![count(&usage["calls"], "call")];
            let tokens = [("input_tokens", "in"), ("output_tokens", "out")];
            parts.extend(tokens.into_iter().filter_map(|(field, way)| {
                Some(format!("{} tokens {way}", usage[field].as_u64()?))
            }));
            parts.extend(usage["cost_usd"].as_f64().map(dollars));
            Some(format!("{role}: {}", parts.join(", ")))
        };
    let total = result["usage"]["cost_usd"]
        .as_f64()
        .map(|cost| format!("total: {}", dollars(cost)));
    ["task", "scorer", "reflection"]
        .into_iter()
        .filter_map(line)
        .chain(total)
        .collect()
}
