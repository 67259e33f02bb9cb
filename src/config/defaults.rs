//! Every default, stated once. `--help` reads them from here.

use crate::search::Preset;

pub const TRAIN_SPLIT: &str = "train";
pub const VAL_SPLIT: &str = "validation";
pub const SPLIT: &str = "60,20,20";
pub const LOG_DIR: &str = "logs";
pub const SERVER_WAIT_SECONDS: f64 = 20.0;

pub const BUDGET: Preset = Preset::Light;

pub const MAX_ITERATIONS: u64 = 3;

pub const MINIBATCH_SIZE: usize = 3;
pub const EPSILON: f64 = 0.1;
pub const OBJECTIVE: &str =
    "Raise the score while keeping the behaviour that the text is meant to have.";

pub const REFLECTION_MODEL: &str = "anthropic/claude-opus-4-7";
pub const REFLECTION_ATTEMPTS: u32 = 3;
pub const REFLECTION_TIMEOUT_SECONDS: f64 = 600.0;
/// Anthropic requires a cap. Only the tokens that are used are paid for, so it is generous.
pub const ANTHROPIC_REFLECTION_TOKENS: u64 = 16_384;
pub const MAX_CANDIDATE_CHARS: usize = 100_000;

pub const RUNNER_TIMEOUT_SECONDS: f64 = 120.0;
/// For a task model or a judge. The providers' SDKs wait this long.
pub const MODEL_TIMEOUT_SECONDS: f64 = 600.0;
pub const RUNNER_RETRIES: u32 = 2;
pub const SCORER_CANDIDATE_FIELD: &str = "model_output";
/// Anthropic requires a cap, so task and judge calls to it get this one unless the user names another.
pub const ANTHROPIC_ROW_TOKENS: u64 = 4096;

pub const MAX_THREADS: usize = 64;
/// Where calls to a task model start, before their width adapts. A local server can queue this many.
pub const FIRST_MODEL_THREADS: usize = 8;
pub const MAX_PROPOSAL_JOBS: usize = 16;
pub const MAX_DB_WORKERS: usize = 2;
pub const MIN_SAMPLES: usize = 1;
pub const RATIO_CAP: f64 = 6.0;
pub const BUFFER: usize = 12;
pub const EWMA_ALPHA: f64 = 0.3;
/// Fixed mode takes nothing from the machine, and cannot narrow itself for a short run.
pub const FIXED_EVALUATION_JOBS: usize = 2;
pub const FIXED_BUFFER: usize = 2;

/// What `--help` shows after each option, by the option's field name.
pub fn shown() -> Vec<(&'static str, String)> {
    vec![
        ("train_split", TRAIN_SPLIT.into()),
        ("val_split", VAL_SPLIT.into()),
        ("split", SPLIT.into()),
        ("log_dir", LOG_DIR.into()),
        ("server_wait_seconds", SERVER_WAIT_SECONDS.to_string()),
        (
            "budget",
            format!("{}, if no limit is named", crate::json::name(BUDGET)),
        ),
        (
            "max_iterations",
            format!("{MAX_ITERATIONS}, if no limit is named"),
        ),
        ("minibatch_size", MINIBATCH_SIZE.to_string()),
        ("epsilon", EPSILON.to_string()),
        ("reflection_model", REFLECTION_MODEL.into()),
        ("reflection_retry_attempts", REFLECTION_ATTEMPTS.to_string()),
        (
            "reflection_http_timeout_seconds",
            REFLECTION_TIMEOUT_SECONDS.to_string(),
        ),
        (
            "max_candidate_chars",
            format!("{MAX_CANDIDATE_CHARS}, or twice the seed's length if that is more"),
        ),
        (
            "reflection_max_tokens",
            format!("none, or {ANTHROPIC_REFLECTION_TOKENS} for Anthropic"),
        ),
        (
            "runner_timeout_seconds",
            format!(
                "{RUNNER_TIMEOUT_SECONDS}, or {MODEL_TIMEOUT_SECONDS} for a task model or a judge"
            ),
        ),
        (
            "judge_max_tokens",
            format!("none, or {ANTHROPIC_ROW_TOKENS} for Anthropic"),
        ),
        ("runner_retries", RUNNER_RETRIES.to_string()),
        ("scorer_candidate_field", SCORER_CANDIDATE_FIELD.into()),
        (
            "task_max_tokens",
            format!("none, or {ANTHROPIC_ROW_TOKENS} for Anthropic"),
        ),
        ("max_threads", MAX_THREADS.to_string()),
        ("max_proposal_jobs", MAX_PROPOSAL_JOBS.to_string()),
        (
            "max_evaluation_jobs",
            format!("enough to fill the slots; {FIXED_EVALUATION_JOBS} in fixed mode"),
        ),
        ("max_db_workers", MAX_DB_WORKERS.to_string()),
        ("proposal_target_min_samples", MIN_SAMPLES.to_string()),
        ("proposal_target_ratio_cap", RATIO_CAP.to_string()),
        (
            "proposal_buffer_max",
            format!("{BUFFER}; {FIXED_BUFFER} in fixed mode"),
        ),
        ("proposal_target_ewma_alpha", EWMA_ALPHA.to_string()),
    ]
}
