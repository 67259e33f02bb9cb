//! Every option, as the user gave it. The flags and the API's camelCase options are this one struct, and the
//! journal stores it, so a field's name never changes. The doc comments are the text of `--help`.

use super::values::*;
use crate::evaluate::BuiltInScorer;
use crate::search::{Acceptance, ComponentSelector, Preset, SearchKind, Strategy, TargetMode};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const INPUT: &str = "Prompt and data (no account needed)";
const RUNNING: &str = "Running and scoring a row";
pub(super) const REFLECTION: &str = "Reflection";
const LIMITS: &str = "Limits (the first one reached ends the run)";
const CHECKS: &str = "Comparing and gating";
pub(super) const SEARCH: &str = "Search";
const SPEED: &str = "Concurrency";
const OUTPUT: &str = "Logs, output and resuming";
pub(super) const ORIZU: &str = "Reporting to Orizu";
pub(super) const COMPAT: &str = "Compatibility";

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Options {
    /// The file with your prompt. Repeat it as NAME=FILE for several texts that work together
    #[arg(long, value_name = "[NAME=]FILE", help_heading = INPUT)]
    #[serde(skip)]
    pub prompt: Vec<String>,
    #[arg(skip)]
    pub seed_candidate: Option<SeedCandidate>,
    /// Whether this is an eval, and not a search.
    #[arg(skip)]
    pub evaluating: bool,
    /// The rows, as CSV, TSV, xlsx, JSON Lines or JSON. A run splits them three ways
    #[arg(long, value_name = "FILE", help_heading = INPUT)]
    pub dataset: Option<PathBuf>,
    /// The shares of --dataset for train, validation and test
    #[arg(long, value_name = "T,V,T", help_heading = INPUT)]
    pub split: Option<String>,
    /// Keep the rows that share this column's value in one split, such as a customer's or a conversation's
    #[arg(long, value_name = "COLUMN", help_heading = INPUT)]
    pub group_by: Option<String>,
    /// Rows that the reflector learns from
    #[arg(long = "train", value_name = "FILE", help_heading = INPUT)]
    pub trainset: Option<PathBuf>,
    /// Rows that candidates are ranked on
    #[arg(long = "val", value_name = "FILE", help_heading = INPUT)]
    pub valset: Option<PathBuf>,
    /// Rows that the seed and the winner are compared on at the end, outside the budget
    #[arg(long = "test", value_name = "FILE", help_heading = INPUT)]
    pub testset: Option<PathBuf>,
    /// The sheet to read, if a workbook has several
    #[arg(long, value_name = "NAME", help_heading = INPUT)]
    pub sheet: Option<String>,

    /// Send each row to this model, with no runner of your own
    #[arg(long, value_name = "PROVIDER/MODEL", help_heading = RUNNING)]
    pub task_model: Option<String>,
    /// The column sent as the user's message, when the prompt has no {{field}}
    #[arg(long, value_name = "COLUMN", help_heading = RUNNING)]
    pub input_field: Option<String>,
    /// A column with the paths of image files, which are sent as images. Repeatable
    #[arg(long = "image-field", value_name = "COLUMN", help_heading = RUNNING)]
    pub image_fields: Vec<String>,
    /// The task model's cap on output tokens
    #[arg(long, value_name = "N", help_heading = RUNNING)]
    pub task_max_tokens: Option<u64>,
    /// A JSON object merged into the task model's requests
    #[arg(long, value_name = "JSON|@FILE", help_heading = RUNNING)]
    pub task_provider_settings: Option<String>,
    /// The task model's Chat Completions server
    #[arg(long, value_name = "URL", help_heading = RUNNING)]
    pub task_base_url: Option<String>,
    /// How each output is scored. For a scorer of your own, see --scorer-runner-dir
    #[arg(long, value_name = "NAME", help_heading = RUNNING)]
    pub scorer: Option<BuiltInScorer>,
    /// The column with the right answer. The task model never sees it
    #[arg(long, value_name = "COLUMN", help_heading = RUNNING)]
    pub expected_field: Option<String>,
    /// The model behind `--scorer judge`
    #[arg(long, value_name = "PROVIDER/MODEL", help_heading = RUNNING)]
    pub judge_model: Option<String>,
    /// What the judge should reward
    #[arg(long, value_name = "TEXT|@FILE", help_heading = RUNNING)]
    pub rubric: Option<String>,
    /// The judge's cap on output tokens, thinking included
    #[arg(long, value_name = "N", help_heading = RUNNING)]
    pub judge_max_tokens: Option<u64>,
    /// A JSON object merged into the judge's requests
    #[arg(long, value_name = "JSON|@FILE", help_heading = RUNNING)]
    pub judge_provider_settings: Option<String>,
    /// The judge's Chat Completions server
    #[arg(long, value_name = "URL", help_heading = RUNNING)]
    pub judge_base_url: Option<String>,
    /// A folder with your own program that runs a prompt on a row, in place of --task-model
    #[arg(long, value_name = "DIR", help_heading = RUNNING)]
    pub candidate_runner_dir: Option<PathBuf>,
    /// A runner folder that scores the output
    #[arg(long, value_name = "DIR", help_heading = RUNNING)]
    pub scorer_runner_dir: Option<PathBuf>,
    /// The shape of the scorer's input [default: the manifest's, or gepa]
    #[arg(long, value_name = "gepa|flat_row", help_heading = RUNNING)]
    pub scorer_input_contract: Option<String>,
    /// Under flat_row, the field that holds the candidate's output
    #[arg(long, value_name = "FIELD", help_heading = RUNNING)]
    pub scorer_candidate_field: Option<String>,
    /// Treat 0 as the best score
    #[arg(long, help_heading = RUNNING)]
    pub lower_is_better: bool,
    /// The scale that your scorer uses. Scores are rescaled to 0..1, unless it is unbounded
    #[arg(long, value_name = "MIN,MAX|unbounded", help_heading = RUNNING)]
    pub score_range: Option<String>,
    /// How long one try of a runner may take
    #[arg(long, value_name = "SECONDS", help_heading = RUNNING)]
    pub runner_timeout_seconds: Option<f64>,
    /// Further tries after a runner fails
    #[arg(long, value_name = "N", help_heading = RUNNING)]
    pub runner_retries: Option<u32>,
    /// Pass this environment variable to runners too. Repeatable
    #[arg(long, value_name = "NAME", help_heading = RUNNING)]
    pub runner_env: Vec<String>,
    /// Go on even if the seed errs or gets the worst score on every validation row
    #[arg(long, help_heading = RUNNING)]
    pub allow_degenerate_seed: bool,

    /// Share answers and scores with other runs and evals through this folder
    #[arg(long, value_name = "DIR", help_heading = RUNNING)]
    pub cache_dir: Option<PathBuf>,
    /// Cache your own runners too. Change it whenever code that they import changes
    #[arg(long, value_name = "TEXT", help_heading = RUNNING)]
    pub cache_key: Option<String>,

    /// A prompt to compare with, on the same rows. Repeat it as NAME=FILE for several components
    #[arg(id = "baseline_files", long = "baseline", value_name = "[NAME=]FILE", help_heading = CHECKS)]
    #[serde(skip)]
    pub baseline_files: Vec<String>,
    #[arg(skip)]
    pub baseline: Option<SeedCandidate>,
    /// A task model to compare with, on the same rows
    #[arg(long, value_name = "PROVIDER/MODEL", help_heading = CHECKS)]
    pub baseline_model: Option<String>,
    /// Run each row of an eval, or of a run's test split, this many times [default: 1]
    #[arg(long, value_name = "N", help_heading = CHECKS)]
    pub repeats: Option<u32>,
    /// Exit with 3 if the score is worse than this. A run goes by its test split, if it has one
    #[arg(long, value_name = "SCORE",  help_heading = CHECKS)]
    pub fail_under: Option<f64>,
    /// Exit with 3 on this verdict against the baseline, or on a run's test split
    #[arg(long, value_name = "VERDICT", help_heading = CHECKS)]
    pub fail_if: Option<FailIf>,

    /// The model that rewrites the prompt. Providers: anthropic, openai, openai-compatible, ollama, openrouter, gemini
    #[arg(long, value_name = "PROVIDER/MODEL", help_heading = REFLECTION)]
    pub reflection_model: Option<String>,
    /// A runner folder that reflects, in place of a model
    #[arg(long, value_name = "DIR", help_heading = REFLECTION)]
    pub reflector_dir: Option<PathBuf>,
    /// The cap on output tokens, thinking included. A run that reports to Orizu must give it for Anthropic
    #[arg(long, value_name = "N", help_heading = REFLECTION)]
    pub reflection_max_tokens: Option<u64>,
    /// Not sent unless given
    #[arg(long, value_name = "T", help_heading = REFLECTION)]
    pub reflection_temperature: Option<f64>,
    /// A JSON object merged into each request
    #[arg(long, value_name = "JSON|@FILE", help_heading = REFLECTION)]
    pub reflection_provider_settings: Option<String>,
    /// The reflection model's Chat Completions server
    #[arg(long, value_name = "URL", help_heading = REFLECTION)]
    pub reflection_base_url: Option<String>,
    /// Your own template, with <current_candidate> and <evaluation_data>
    #[arg(long, value_name = "TEXT|@FILE", help_heading = REFLECTION)]
    pub reflection_prompt_template: Option<String>,
    /// What the reflector is told to aim for [default: a higher score, with the intended behaviour kept]
    #[arg(long, value_name = "TEXT", help_heading = REFLECTION)]
    pub objective: Option<String>,
    /// Tries of each reflection, in all
    #[arg(long, value_name = "N", help_heading = REFLECTION)]
    pub reflection_retry_attempts: Option<u32>,
    /// How long one try of a reflection may take
    #[arg(long, value_name = "SECONDS", help_heading = REFLECTION)]
    pub reflection_http_timeout_seconds: Option<f64>,
    /// A longer reply never becomes a candidate
    #[arg(long, value_name = "N", help_heading = REFLECTION)]
    pub max_candidate_chars: Option<usize>,
    /// Ask for the whole text, or for SEARCH and REPLACE blocks [default: patch for long texts and those with regions]
    #[arg(long, value_name = "HOW", help_heading = REFLECTION)]
    pub edit: Option<Edit>,
    /// Keep this component as it is. Repeatable
    #[arg(long, value_name = "NAME", help_heading = REFLECTION)]
    pub freeze: Vec<String>,
    /// Tell the reflector what a component is for. Repeatable
    #[arg(long = "describe", value_name = "NAME=TEXT", help_heading = REFLECTION)]
    pub descriptions: Vec<String>,
    /// Take a reply even if it lacks one of the seed's template variables
    #[arg(long, help_heading = REFLECTION)]
    pub allow_dropped_variables: bool,

    /// How long to search, as a number of calls that suits the data. auto is medium
    #[arg(long, value_name = "PRESET", help_heading = LIMITS)]
    pub budget: Option<Preset>,
    /// A metric call runs one prompt on one row, and scores the output
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    pub max_metric_calls: Option<u64>,
    /// As many metric calls as N passes over the train and validation rows
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    pub max_full_evals: Option<u64>,
    /// Iterations that reflect
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    pub max_candidate_proposals: Option<u64>,
    /// Iterations of any kind
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    pub max_iterations: Option<u64>,
    /// The most to spend. Well-known models need no --price
    #[arg(long, value_name = "USD", help_heading = LIMITS)]
    pub max_cost_usd: Option<f64>,
    /// USD per million input and output tokens, for a model or a role (task, scorer, reflection). A third and a fourth figure price cache reads and writes. Repeatable
    #[arg(long = "price", value_name = "MODEL=IN,OUT", help_heading = LIMITS)]
    pub prices: Vec<String>,
    /// Running time, such as 90s, 20m or 2h. A bare number is seconds
    #[arg(long, value_name = "TIME", help_heading = LIMITS)]
    pub max_duration: Option<String>,
    /// A validation score that is good enough, in 0..1 unless scores are unbounded
    #[arg(long, value_name = "SCORE",  help_heading = LIMITS)]
    pub target_score: Option<f64>,
    /// Iterations in a row without a new best
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    pub patience: Option<u64>,

    /// racing buys only the rows that it needs; gepa is the paper's rule [default: racing for local runs, else gepa]
    #[arg(long, value_name = "SEARCH", help_heading = SEARCH)]
    pub search: Option<SearchKind>,
    /// What the winner's mean metrics must meet, such as 'safety>=0.9' or 'chars<=2000'. Repeatable
    #[arg(long, value_name = "CONDITION", help_heading = SEARCH)]
    pub require: Vec<String>,
    /// Seeds the split, the minibatches and the choice of parents [default: 0]
    #[arg(long, value_name = "N", help_heading = SEARCH)]
    pub seed: Option<i128>,
    /// Train rows in each iteration
    #[arg(long, value_name = "N", help_heading = SEARCH)]
    pub minibatch_size: Option<usize>,
    /// How parents are chosen [default: pareto]
    #[arg(long, value_name = "STRATEGY", help_heading = SEARCH)]
    pub candidate_selection_strategy: Option<Strategy>,
    /// The chance that epsilon_greedy picks at random
    #[arg(long, value_name = "P", help_heading = SEARCH)]
    pub epsilon: Option<f64>,
    /// Whether a child must beat its parent on the minibatch, or may tie [default: strict]
    #[arg(long, value_name = "RULE", help_heading = SEARCH)]
    pub acceptance: Option<Acceptance>,
    /// Edit one component in each iteration, or all [default: round_robin]
    #[arg(long, value_name = "SELECTOR", help_heading = SEARCH)]
    pub component_selector: Option<ComponentSelector>,
    /// Combine candidates that improved different components [default: on, with two or more]
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = SEARCH)]
    pub merge: Option<bool>,
    /// Skip reflection when the parent is perfect on the minibatch [default: on]
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = SEARCH)]
    pub skip_perfect_parent_reflection: Option<bool>,
    /// Run a row again even if this text has already been scored on it
    #[arg(long, help_heading = SEARCH)]
    pub disable_evaluation_cache: bool,

    /// Rows at once. auto fits the machine; adaptive also grows while runners only wait [default: adaptive for --task-model with a built-in scorer, else auto]
    #[arg(long, value_name = "N|auto|adaptive", help_heading = SPEED)]
    pub num_threads: Option<String>,
    /// The most that adaptive grows to
    #[arg(long, value_name = "N", help_heading = SPEED)]
    pub max_threads: Option<usize>,
    /// The most iterations in flight. 1 is the sequential loop
    #[arg(long, value_name = "N", help_heading = SPEED)]
    pub max_proposal_jobs: Option<usize>,
    /// Candidates under full validation at once
    #[arg(long, value_name = "N", help_heading = SPEED)]
    pub max_evaluation_jobs: Option<usize>,
    /// Keep more iterations in flight than are being validated [default: on]
    #[arg(long = "controlled-oversubscription", num_args = 0, default_missing_value = "true", help_heading = SPEED)]
    pub enable_controlled_oversubscription: Option<bool>,
    /// fixed gives the same run from the same seed, whatever the timing [default: adaptive]
    #[arg(long, value_name = "MODE", help_heading = SPEED)]
    pub proposal_target_mode: Option<TargetMode>,
    /// Timings needed before the ratio of making to evaluating is trusted
    #[arg(long, value_name = "N", help_heading = SPEED)]
    pub proposal_target_min_samples: Option<usize>,
    /// The cap on that ratio, at least 1
    #[arg(long, value_name = "RATIO", help_heading = SPEED)]
    pub proposal_target_ratio_cap: Option<f64>,
    /// The most iterations in flight beyond --max-evaluation-jobs
    #[arg(long, value_name = "N", help_heading = SPEED)]
    pub proposal_buffer_max: Option<usize>,
    /// A further ceiling on iterations in flight
    #[arg(long, value_name = "N", help_heading = SPEED)]
    pub proposal_target_hard_cap: Option<usize>,
    /// The weight of the newest timing, above 0 and at most 1
    #[arg(long, value_name = "ALPHA", help_heading = SPEED)]
    pub proposal_target_ewma_alpha: Option<f64>,
    /// Threads that write the journal and the logs
    #[arg(long, value_name = "N", help_heading = SPEED)]
    pub max_db_workers: Option<usize>,
    /// Send rows to `orizu-gepa worker` processes through BullMQ on this Redis
    #[arg(long, value_name = "URL", help_heading = SPEED)]
    pub redis: Option<String>,

    /// Continue the run in this log folder. Add a limit to extend it
    #[arg(long, value_name = "LOG_FOLDER", help_heading = OUTPUT)]
    pub resume: Option<PathBuf>,
    /// Check everything, run one row, and estimate the cost
    #[arg(long, help_heading = OUTPUT)]
    pub dry_run: bool,
    /// Where each run gets its log folder
    #[arg(long, value_name = "DIR", help_heading = OUTPUT)]
    pub log_dir: Option<PathBuf>,
    /// Write no log folder. The run cannot be resumed
    #[arg(long, help_heading = OUTPUT)]
    pub no_local_log: bool,

    /// The server [default: ORIZU_API_URL, or where you are logged in]
    #[arg(long, value_name = "URL", help_heading = ORIZU)]
    pub server: Option<String>,
    /// The project [default: ORIZU_PROJECT]
    #[arg(long, value_name = "TEAM/PROJECT", help_heading = ORIZU)]
    pub project: Option<String>,
    /// The optimizer version to record the run under
    #[arg(long, value_name = "ID", help_heading = ORIZU)]
    pub optimizer_version_id: Option<String>,
    /// The prompt version to start from
    #[arg(long, value_name = "ID", help_heading = ORIZU)]
    pub candidate_version_id: Option<String>,
    /// The version of the runner in --candidate-runner-dir
    #[arg(long, value_name = "ID", help_heading = ORIZU)]
    pub runner_version_id: Option<String>,
    /// The scorer version
    #[arg(long, value_name = "ID", help_heading = ORIZU)]
    pub scorer_version_id: Option<String>,
    /// The version of the runner in --scorer-runner-dir
    #[arg(long, value_name = "ID", help_heading = ORIZU)]
    pub scorer_runner_version_id: Option<String>,
    /// The dataset version
    #[arg(long, value_name = "ID", help_heading = ORIZU)]
    pub dataset_version_id: Option<String>,
    /// The dataset's split set
    #[arg(long, value_name = "ID", help_heading = ORIZU)]
    pub split_set_id: Option<String>,
    /// The split that the reflector learns from
    #[arg(long, value_name = "NAME", help_heading = ORIZU)]
    pub train_split: Option<String>,
    /// The split that candidates are ranked on
    #[arg(long, value_name = "NAME", help_heading = ORIZU)]
    pub val_split: Option<String>,
    /// Save the winner as a new prompt version
    #[arg(long, help_heading = ORIZU)]
    pub auto_promote: bool,
    /// A label for that version
    #[arg(long, value_name = "LABEL", help_heading = ORIZU)]
    pub promotion_label: Option<String>,
    /// End as succeeded, and promote, when the budget is spent. Otherwise the run is paused
    #[arg(long, help_heading = ORIZU)]
    pub finish_on_budget: bool,
    /// A JSON object stored with the run
    #[arg(long, value_name = "JSON", help_heading = ORIZU)]
    pub metadata: Option<String>,
    /// Send rows and reflection prompts in events, in place of their hashes
    #[arg(long, help_heading = ORIZU)]
    pub log_row_snapshots: bool,
    /// rows still sends outputs and feedback, which can quote a row. all sends only ids, hashes and numbers [default: rows]
    #[arg(long, value_name = "WHAT", help_heading = ORIZU)]
    pub redact: Option<Redact>,
    /// At the end, how long to wait for a server that does not answer
    #[arg(long, value_name = "SECONDS", help_heading = ORIZU)]
    pub server_wait_seconds: Option<f64>,

    /// Reproduce that version's optimizer exactly
    #[arg(long, value_name = "VERSION", help_heading = COMPAT)]
    pub compat: Option<Compat>,
    /// The newer Orizu CLI's defaults: a medium budget, more threads, and no row text for the reflector. legacy adds 0.3.7's search rules
    #[arg(long, value_name = "ENGINE", help_heading = COMPAT)]
    pub engine: Option<OrizuEngine>,
}

impl Options {
    /// The column with the right answer, named or not.
    pub fn expected_column(&self) -> &str {
        self.expected_field
            .as_deref()
            .unwrap_or(crate::data::USUAL_EXPECTED_FIELD)
    }
    pub fn is_unbounded(&self) -> bool {
        self.score_range.as_deref() == Some("unbounded")
    }

    /// Where the run gets its log folder, if it has one.
    pub fn log_root(&self) -> Option<&std::path::Path> {
        if self.no_local_log {
            None
        } else {
            self.log_dir.as_deref()
        }
    }
}
