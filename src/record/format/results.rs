//! The stored form of what calls came back with.

use crate::search::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

store_as!(Usage, StoredUsage);
store_as!(RowError, StoredRowError);
store_as!(Answer, StoredAnswer);
store_as!(Notes, StoredNotes);
store_as!(Measured, StoredMeasured);
store_as!(Measurement, StoredMeasurement);
store_as!(Reflection, StoredReflection);
store_as!(Failure, StoredFailure);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Usage")]
struct StoredUsage {
    #[serde(skip_serializing_if = "Option::is_none")]
    token_in: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token_out: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token_cached: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token_cache_write: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    saved_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latency_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_hits: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_hits_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_hit_tokens: Option<[u64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    estimated: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    estimated_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unreported: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RowError")]
struct StoredRowError {
    source: ErrorSource,
    message: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Answer", default = "Answer::default")]
struct StoredAnswer {
    output: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    raw_response: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cut_off: bool,
    #[serde(skip_serializing_if = "Value::is_null")]
    trace: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    spans: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    components_run: Vec<usize>,
    usage: Usage,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Notes", default = "Notes::default")]
struct StoredNotes {
    #[serde(skip_serializing_if = "Option::is_none")]
    feedback: Option<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    scorer_response: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Measured", rename_all = "snake_case")]
enum StoredMeasured {
    Scored(f64),
    Failed(Blame),
    Abstained,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Measurement")]
struct StoredMeasurement {
    measured: Measured,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unclamped: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<RowError>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    skipped: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cut_off: bool,
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    metrics: Metrics,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labels: Option<LabelResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    components_run: Vec<usize>,
    task_usage: Usage,
    scorer_usage: Usage,
    span: Span,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Reflection")]
struct StoredReflection {
    prompt: String,
    response: String,
    proposal: Result<String, Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    for_component: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    refused_rows: Vec<usize>,
    usage: Usage,
    span: Span,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Failure")]
struct StoredFailure {
    kind: FailureKind,
    message: String,
}
