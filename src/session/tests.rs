//! Whole runs and evals, with functions in every role.

use super::*;
use crate::json::{merged, to_value};
use crate::report;
use serde_json::{Value, json};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

const TOPICS: [&str; 4] = ["ant", "bee", "cat", "dog"];

struct Silent;

impl Observer for Silent {}

/// A candidate gets a row right if it names the row's topic, and each reflection adds one topic.
fn answer(role: &str, argument: &Value) -> Value {
    let candidate = argument["candidate"].as_str().unwrap();
    if role == "reflector" {
        let unknown = TOPICS.iter().find(|topic| !candidate.contains(*topic));
        return format!("{candidate} {}", unknown.unwrap_or(&"more")).into();
    }
    let topic = TOPICS[argument["row"]["origin"].as_u64().unwrap() as usize % TOPICS.len()];
    match role {
        "runner" => json!({ "output": if candidate.contains(topic) { topic } else { "unsure" } }),
        _ => json!({ "score": u8::from(argument["output"] == topic) }),
    }
}

/// The result, and how many times the runner was called. Each of `splits` gets 8 rows.
async fn finish(given: Value, splits: &[&str]) -> (Result<Value>, usize) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let host = Host::answering(Default::default(), move |role, argument| {
        counter.fetch_add(usize::from(role == "runner"), Ordering::Relaxed);
        answer(role, &argument)
    });
    let mut rows = GivenRows::new();
    for (nth, split) in splits.iter().enumerate() {
        let row = |index| json!({ "text": format!("{split} {index}") });
        rows.insert(split.to_string(), (nth * 8, (0..8).map(row).collect()));
    }
    let objects = HostObjects {
        runner: true,
        scorer: true,
        reflector: given["evaluating"] != true,
        arrays: rows.keys().cloned().collect(),
        ..HostObjects::default()
    };
    let mut problems = Problems::default();
    let options = Options::from_json(serde_json::from_value(given).unwrap(), &mut problems);
    let request = Request {
        options,
        problems,
        rows,
        objects,
        command: None,
    };
    let result = run(request, host, Arc::new(Silent), Warnings::default()).await;
    let result =
        result.and_then(|outcome| outcome.error.map_or(Ok(to_value(outcome.finished)), Err));
    (result, calls.load(Ordering::Relaxed))
}

async fn optimize(logs: &Path, more: Value) -> (Result<Value>, usize) {
    let given = json!({ "seedCandidate": "Know: ant", "logDir": logs, "search": "gepa" });
    finish(merged(given, more), &["trainset", "valset"]).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_finds_the_best_text_and_its_report_agrees() {
    let logs = tempfile::tempdir().unwrap();
    let (result, calls) = optimize(logs.path(), json!({ "budget": "light" })).await;
    let result = result.unwrap();
    assert_eq!([&result["seed_score"], &result["best_score"]], [0.25, 1.0]);
    assert_eq!(result["stop_reason"], "perfect_score");
    assert!(calls > 16);
    let folder = Path::new(result["local_log_dir"].as_str().unwrap());
    let page = report::markdown(folder, &Default::default()).unwrap();
    assert!(
        page.contains("seed 0.250") && page.contains("winner 1.000"),
        "{page}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_finished_run_resumes_to_the_same_winner_without_a_call() {
    let logs = tempfile::tempdir().unwrap();
    let first = optimize(logs.path(), json!({ "maxIterations": 2 }))
        .await
        .0
        .unwrap();
    let (again, calls) = finish(json!({ "resume": first["local_log_dir"] }), &[]).await;
    assert_eq!(
        (&again.unwrap()["best_candidate"], calls),
        (&first["best_candidate"], 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_run_makes_no_call_and_no_folder() {
    let logs = tempfile::tempdir().unwrap();
    let (result, calls) = optimize(logs.path(), json!({ "freeze": ["style"] })).await;
    assert_eq!((result.unwrap_err().code, calls), (Code::InvalidOption, 0));
    assert_eq!(logs.path().read_dir().unwrap().count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_tries_three_rows_and_writes_nothing() {
    let logs = tempfile::tempdir().unwrap();
    let (result, calls) = optimize(logs.path(), json!({ "dryRun": true })).await;
    result.unwrap();
    assert_eq!((calls, logs.path().read_dir().unwrap().count()), (3, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_eval_scores_both_candidates_and_fails_its_gate_on_a_requirement() {
    let given = json!({
        "evaluating": true,
        "seedCandidate": "Know: ant bee cat",
        "baseline": "Know: ant",
        "require": ["chars<=9"],
        "noLocalLog": true,
    });
    let (result, calls) = finish(given, &["dataset"]).await;
    let result = result.unwrap();
    assert_eq!(calls, 16);
    assert_eq!(
        [&result["score"], &result["comparison"]["seed_score"]],
        [0.75, 0.25]
    );
    assert_eq!(result["unmet_requirements"], json!(["chars<=9"]));
    assert_eq!(result["gate"]["passed"], false);
}
