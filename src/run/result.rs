//! What a run comes to: `result.json`, and with a little more, the summary and the API's result.

use super::Context;
use crate::config::threads::Threads;
use crate::data::Dataset;
use crate::engine::{Engine, Setup};
use crate::error::Error;
use crate::orizu::budget_json;
use crate::report::paired_comparison;
use crate::search::{Candidate, Ending, SEED_ID, Search};
use crate::{json, text};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::sync::Arc;

/// Bytes in a row that count as copied. Rows are sampled every `COPY_STRIDE` bytes, so 60 are always found.
const COPY_LENGTH: usize = 50;
const COPY_STRIDE: usize = 10;

/// The promoted candidate if there is one, else the best validated so far, else the seed.
fn winner<'a>(search: &'a Search, ending: &Ending) -> (&'a Arc<Candidate>, Option<f64>) {
    let promoted = ending
        .promotion
        .as_ref()
        .and_then(|promotion| search.frontier().get(&promotion.candidate));
    promoted
        .or(search.frontier().best())
        .map_or((search.seed(), None), |best| {
            (&best.candidate, Some(best.mean))
        })
}

/// Nothing here depends on timing, so a reproducible run always gives the same file.
pub fn build(context: &Context, engine: &Engine, ending: &Ending, error: Option<&Error>) -> Value {
    let Setup {
        search,
        totals,
        crew,
        ..
    } = &engine.run;
    let ((best, best_score), budget) = (winner(search, ending), search.budget());
    let tests = search
        .test_result(SEED_ID)
        .zip(search.test_result(&best.id));
    json!({
        "optimization_run_id": crew.task.run_id,
        "status": ending.status,
        "stop_reason": ending.reason,
        "error": error.map(|error| crew.secrets.scrubbed(&error.message)),
        "best_candidate_id": best.id,
        "best_candidate": crew.task.candidate_value(&best.texts),
        "best_candidate_text": best.text(),
        "best_score": best_score,
        "seed_score": search.frontier().get(SEED_ID).map(|seed| seed.mean),
        "higher_is_better": crew.task.scorer.higher_is_better,
        "promoted_prompt_version_id": ending.promotion.as_ref().and_then(|promotion| promotion.prompt_version_id.as_ref()),
        "test": tests.map(|(seed, best)| paired_comparison(seed, best, search.rules.direction)),
        "copied_passage": copied_passage(best, search.seed(), &crew.data),
        "budget": budget_json(&budget, context.config.newer_events),
        "usage": totals.by_role(),
        "errors": {
            "rows": totals.errored_rows,
            "failed_rows": totals.failed_rows,
            "reflections": budget.spent.failed_reflections,
        },
    })
}

pub fn with_details(context: &Context, engine: &Engine, result: Value) -> Value {
    let Setup {
        search,
        crew,
        pace,
        folder,
        warnings,
        ..
    } = &engine.run;
    let candidates = search.frontier().members().iter().map(|member| {
        let Candidate { id, parents, iteration, texts, .. } = &*member.candidate;
        json!({ "id": id, "parent_ids": parents, "iteration": iteration, "candidate": crew.task.candidate_value(texts), "score": member.mean })
    });
    let suggest_adaptive =
        context.config.threads == Threads::Auto && pace.slots.were_the_bottleneck();
    let details = json!({
        "local_log_dir": folder.as_ref().map(|folder| folder.path.to_string_lossy()),
        "pipeline": json::merged(pace.state(search), json!({ "suggest_adaptive_threads": suggest_adaptive })),
        "candidates": candidates.collect::<Value>(),
        "warnings": warnings.all(),
    });
    json::merged(result, details)
}

pub fn add_warnings(Context { warnings, .. }: &Context, engine: &Engine, ending: &Ending) {
    let Setup {
        search,
        totals,
        crew,
        ..
    } = &engine.run;
    if let Some(passage) = copied_passage(winner(search, ending).0, search.seed(), &crew.data) {
        warnings.add(format!("the winner copies a passage from a training row (\"{passage}\"). It may have memorized the example, and may leak it."));
    }
    if ending.reason.is_failure() {
        return;
    }
    if let Some(error) = &totals.first_row_error {
        warnings.add(format!(
            "{} had errors. The first: {}",
            text::count(totals.errored_rows, "row"),
            text::excerpt(error, 400)
        ));
    }
    let spent = search.budget().spent;
    if let Some(failure) = search
        .last_reflection_failure()
        .filter(|_| spent.failed_reflections == spent.proposals)
    {
        warnings.add(format!(
            "no reflection gave a new candidate. In the last one, {}.",
            failure.message
        ));
    }
    if search.deferred() > 0 {
        let children = text::count(search.deferred(), "accepted candidate");
        warnings.add(format!(
            "the budget could not validate {children}. A resume with a larger budget starts there."
        ));
    }
}

/// A long passage that the winner shares with a training row, and that the seed did not have.
fn copied_passage(winner: &Candidate, seed: &Candidate, data: &Dataset) -> Option<String> {
    fn strings(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(items) => items.iter().flat_map(strings).collect(),
            Value::Object(fields) => fields.values().flat_map(strings).collect(),
            other => other.as_str().into_iter().collect(),
        }
    }
    let plain = |text: &str| {
        text.to_lowercase()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .into_bytes()
    };
    let (winner, seed) = (plain(&winner.text()), plain(&seed.text()));
    let old: HashSet<&[u8]> = seed.windows(COPY_LENGTH).collect();
    let new: HashSet<&[u8]> = winner
        .windows(COPY_LENGTH)
        .filter(|window| !old.contains(window))
        .collect();
    let texts = data
        .train
        .iter()
        .filter(|_| !new.is_empty())
        .flat_map(|row| strings(&row.value));
    texts.map(plain).find_map(|text| {
        let found = text
            .windows(COPY_LENGTH)
            .step_by(COPY_STRIDE)
            .find(|window| new.contains(window))?;
        Some(format!(
            "…{}…",
            String::from_utf8_lossy(found).trim_matches('\u{fffd}')
        ))
    })
}
