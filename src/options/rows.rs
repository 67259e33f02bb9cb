//! The options for running a row and scoring its output.

use super::values::{Count, JsonObject, Parsed, ScoreRange, Seconds, Size, Threads, WholeNumber};
use super::{CHANGEABLE, heading};
use crate::evaluate::BuiltInScorer;
use crate::provider::{Schema, Tools};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

pub const RUNNER_TIMEOUT: Seconds = Seconds(120.0);
/// For a task model or a judge. The providers' SDKs wait this long.
pub const MODEL_TIMEOUT: Seconds = Seconds(600.0);
pub const DEFAULT_RETRIES: u32 = 2;
/// Anthropic requires a cap on output tokens, so a task model or a judge of theirs gets this one.
pub const ANTHROPIC_ROW_TOKENS: u64 = 4096;
pub const DEFAULT_CANDIDATE_FIELD: &str = "model_output";
pub const DEFAULT_MAX_THREADS: usize = 64;
pub const DEFAULT_DB_WORKERS: usize = 2;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::RUNNER)]
pub struct RunnerOptions {
    /// The first that is named.
    #[arg(skip)]
    pub task_model: Option<String>,
    /// Send each row to this model, with no runner of your own. Repeat it in a run to compare models
    #[arg(long = "task-model", value_name = "PROVIDER/MODEL")]
    pub other_task_models: Vec<String>,
    #[arg(long, value_name = "N",
        help = format!("The task model's cap on output tokens [default: none, or {ANTHROPIC_ROW_TOKENS} for Anthropic]"))]
    pub task_max_tokens: Option<Count>,
    /// A JSON object merged into the task model's requests
    #[arg(long, value_name = "JSON|@FILE")]
    pub task_provider_settings: Option<Parsed<JsonObject>>,
    /// A JSON schema that the task model's replies must follow
    #[arg(long, value_name = "FILE")]
    pub schema: Option<Parsed<Schema>>,
    /// A JSON list of the tools that the task model may call. A call is then its output
    #[arg(long, value_name = "FILE")]
    pub tools: Option<Parsed<Tools>>,
    /// The task model's Chat Completions server
    #[arg(long, value_name = "URL", group = CHANGEABLE)]
    pub task_base_url: Option<String>,
    /// A folder with your own program that runs a prompt on a row, in place of --task-model
    #[arg(long, value_name = "DIR", group = CHANGEABLE)]
    pub candidate_runner_dir: Option<PathBuf>,
    #[arg(long, value_name = "SECONDS", group = CHANGEABLE,
        help = format!("How long one try may take [default: {}, or {} for a task model or a judge]", RUNNER_TIMEOUT.0, MODEL_TIMEOUT.0))]
    pub runner_timeout_seconds: Option<Seconds>,
    #[arg(long, value_name = "N", group = CHANGEABLE,
        help = format!("Further tries after a runner fails [default: {DEFAULT_RETRIES}]"))]
    pub runner_retries: Option<WholeNumber>,
    /// Pass this environment variable to runners too. Repeatable
    #[arg(long, value_name = "NAME", group = CHANGEABLE)]
    pub runner_env: Vec<String>,
    /// Share answers and scores with other runs and evals through this folder
    #[arg(long, value_name = "DIR", group = CHANGEABLE)]
    pub cache_dir: Option<PathBuf>,
    /// Cache your own runners too. Change it whenever code that they import changes
    #[arg(long, value_name = "TEXT", group = CHANGEABLE)]
    pub cache_key: Option<String>,
}

impl RunnerOptions {
    pub fn task_models(&self) -> Vec<&str> {
        let all = self.task_model.iter().chain(&self.other_task_models);
        all.map(String::as_str).collect()
    }
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::SCORER)]
pub struct ScorerOptions {
    /// How each output is scored. For a scorer of your own, see --scorer-runner-dir
    #[arg(long, value_name = "NAME")]
    pub scorer: Option<BuiltInScorer>,
    /// The model behind `--scorer judge`
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub judge_model: Option<String>,
    /// What the judge should reward
    #[arg(long, value_name = "TEXT|@FILE")]
    pub rubric: Option<String>,
    #[arg(long, value_name = "N", group = CHANGEABLE,
        help = format!("The judge's cap on output tokens, thinking included [default: none, or {ANTHROPIC_ROW_TOKENS} for Anthropic]"))]
    pub judge_max_tokens: Option<Count>,
    /// A JSON object merged into the judge's requests
    #[arg(long, value_name = "JSON|@FILE")]
    pub judge_provider_settings: Option<Parsed<JsonObject>>,
    /// The judge's Chat Completions server
    #[arg(long, value_name = "URL", group = CHANGEABLE)]
    pub judge_base_url: Option<String>,
    /// A runner folder that scores the output
    #[arg(long, value_name = "DIR", group = CHANGEABLE)]
    pub scorer_runner_dir: Option<PathBuf>,
    /// The shape of that folder's input [default: the manifest's, or gepa]
    #[arg(long, value_name = "gepa|flat_row")]
    pub scorer_input_contract: Option<String>,
    #[arg(long, value_name = "FIELD",
        help = format!("Under flat_row, the field that holds the output [default: {DEFAULT_CANDIDATE_FIELD}]"))]
    pub scorer_candidate_field: Option<String>,
    /// Treat 0 as the best score
    #[arg(long)]
    pub lower_is_better: bool,
    /// The scale that your scorer or rubric uses. Scores are rescaled to 0..1, unless it is unbounded
    #[arg(long, value_name = "MIN,MAX|unbounded")]
    pub score_range: Option<Parsed<ScoreRange>>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::CONCURRENCY)]
pub struct ConcurrencyOptions {
    /// Rows at once. auto fits the machine; adaptive also grows while runners only wait [default: adaptive for --task-model with a built-in scorer, else auto]
    #[arg(long, value_name = "N|auto|adaptive", group = CHANGEABLE)]
    pub num_threads: Option<Parsed<Threads>>,
    #[arg(long, value_name = "N", group = CHANGEABLE,
        help = format!("The most that adaptive grows to [default: {DEFAULT_MAX_THREADS}]"))]
    pub max_threads: Option<Size>,
    /// Send rows to `orizu-gepa worker` processes through BullMQ on this Redis
    #[arg(long, value_name = "URL", group = CHANGEABLE)]
    pub redis: Option<Parsed<reqwest::Url>>,
    #[arg(long, value_name = "N", group = CHANGEABLE, help_heading = heading::SCHEDULER,
        help = format!("Threads that write the journal and the logs [default: {DEFAULT_DB_WORKERS}]"))]
    pub max_db_workers: Option<Size>,
}
