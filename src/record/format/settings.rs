//! The stored form of what a run began with.

use crate::search::*;
use crate::task::{PromptVersion, Task};
use serde::{Deserialize, Serialize};

store_as!(Rules, StoredRules);
store_as!(ExampleRules, StoredExampleRules);
store_as!(Requirement, StoredRequirement);
store_as!(Limits, StoredLimits);
store_as!(Pipeline, StoredPipeline);
store_as!(Task, StoredTask);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Rules")]
struct StoredRules {
    #[serde(default)]
    search: SearchKind,
    seed: i128,
    train_rows: usize,
    validation_rows: usize,
    minibatch_size: usize,
    direction: Direction,
    strategy: Strategy,
    epsilon: f64,
    prune: bool,
    best: BestRule,
    acceptance: Acceptance,
    tolerance: f64,
    component_selector: ComponentSelector,
    merge: bool,
    cache: bool,
    skip_perfect: bool,
    refuse_duplicates: bool,
    stop_when_stuck: bool,
    show_other_candidates: bool,
    overlap: bool,
    favour_front_runner: bool,
    reproducible: bool,
    #[serde(default)]
    fixed_tasks: bool,
    #[serde(default)]
    seed_may_score_zero: bool,
    #[serde(default)]
    frozen: Vec<usize>,
    #[serde(default)]
    requirements: Vec<Requirement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    examples: Option<ExampleRules>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    train_labels: Vec<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    metric: Option<std::sync::Arc<MetricRules>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    carried: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    tests_only_the_winner: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ExampleRules")]
struct StoredExampleRules {
    place: ExamplePlace,
    rows_have_answers: bool,
    copied: Vec<(usize, WorkedExample)>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Requirement")]
struct StoredRequirement {
    metric: String,
    at_least: bool,
    strict: bool,
    bound: f64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_of_label: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Limits", default = "Limits::default")]
struct StoredLimits {
    metric_calls: Option<u64>,
    proposals: Option<u64>,
    iterations: Option<u64>,
    cost_usd: Option<f64>,
    duration_ms: Option<u64>,
    target_score: Option<f64>,
    patience: Option<u64>,
    allow_degenerate_seed: bool,
    allow_out_of_range_seed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Pipeline")]
struct StoredPipeline {
    enabled: bool,
    mode: TargetMode,
    evaluation_jobs: Option<usize>,
    proposal_jobs: usize,
    min_samples: usize,
    ratio_cap: f64,
    buffer: usize,
    hard_cap: Option<usize>,
    alpha: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Task")]
struct StoredTask {
    run_id: String,
    prompt: PromptVersion,
    scorer: PromptVersion,
    components: Option<Vec<String>>,
    #[serde(default)]
    is_chat: bool,
    #[serde(default)]
    replaces_old_prompt: bool,
    flat_row_field: Option<String>,
    #[serde(default)]
    unbounded: bool,
    #[serde(default)]
    fixed_tasks: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_profile: bool,
}
