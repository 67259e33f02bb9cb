//! The options of a run that reports to Orizu, and those that imitate Orizu's own optimizers.

use super::values::{JsonObject, Parsed, Seconds};
use super::{CHANGEABLE, heading};
use crate::flag::Flag;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::str::FromStr;

pub const DEFAULT_TRAIN_SPLIT: &str = "train";
pub const DEFAULT_VAL_SPLIT: &str = "validation";
pub const DEFAULT_SERVER_WAIT: Seconds = Seconds(20.0);

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::ORIZU)]
pub struct OrizuOptions {
    /// The server [default: ORIZU_API_URL, or where you are logged in]
    #[arg(long, value_name = "URL", group = CHANGEABLE)]
    pub server: Option<String>,
    /// The project [default: ORIZU_PROJECT]
    #[arg(long, value_name = "TEAM/PROJECT")]
    pub project: Option<String>,
    /// The optimizer version to record the run under
    #[arg(long, value_name = "ID")]
    pub optimizer_version_id: Option<String>,
    /// The prompt version to start from
    #[arg(long, value_name = "ID")]
    pub candidate_version_id: Option<String>,
    /// The instruction set whose profile to start from, in place of a prompt version: NAME, or NAME/PROVIDER/MODEL[@v3]
    #[arg(long, value_name = "NAME")]
    pub instruction_set: Option<String>,
    /// The model whose profile that is
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub model_config: Option<String>,
    /// The profile's version, as 3 or v3 [default: the one in production]
    #[arg(long, value_name = "N")]
    pub profile_version: Option<ProfileVersion>,
    /// The version of the runner in --candidate-runner-dir
    #[arg(long, value_name = "ID")]
    pub runner_version_id: Option<String>,
    /// The scorer version
    #[arg(long, value_name = "ID")]
    pub scorer_version_id: Option<String>,
    /// The version of the runner in --scorer-runner-dir
    #[arg(long, value_name = "ID")]
    pub scorer_runner_version_id: Option<String>,
    /// The dataset version
    #[arg(long, value_name = "ID")]
    pub dataset_version_id: Option<String>,
    /// The dataset's split set
    #[arg(long, value_name = "ID")]
    pub split_set_id: Option<String>,
    #[arg(long, value_name = "NAME",
        help = format!("The split that the reflector learns from [default: {DEFAULT_TRAIN_SPLIT}]"))]
    pub train_split: Option<String>,
    #[arg(long, value_name = "NAME",
        help = format!("The split that candidates are ranked on [default: {DEFAULT_VAL_SPLIT}]"))]
    pub val_split: Option<String>,
    /// Save the winner as a new prompt version
    #[arg(long, group = CHANGEABLE)]
    pub auto_promote: bool,
    /// A label for that version
    #[arg(long, value_name = "LABEL")]
    pub promotion_label: Option<String>,
    /// End as succeeded, and promote, when the budget is spent. Otherwise the run is paused
    #[arg(long, group = CHANGEABLE)]
    pub finish_on_budget: bool,
    /// A JSON object stored with the run
    #[arg(long, value_name = "JSON")]
    pub metadata: Option<Parsed<JsonObject>>,
    /// Send rows and reflection prompts in events, in place of their hashes
    #[arg(long)]
    pub log_row_snapshots: bool,
    /// rows still sends outputs and feedback, which can quote a row. all sends only ids, hashes and numbers [default: rows]
    #[arg(long, value_name = "WHAT")]
    pub redact: Option<Redact>,
    #[arg(long, value_name = "SECONDS", group = CHANGEABLE,
        help = format!("At the end, how long to wait for a server that does not answer [default: {}]", DEFAULT_SERVER_WAIT.0))]
    pub server_wait_seconds: Option<Seconds>,
}

impl OrizuOptions {
    /// The ids that a run with a server needs whatever its seed, each with its value if it is not blank.
    pub fn ids(&self) -> [(Flag<'static>, Option<&str>); 6] {
        [
            ("optimizerVersionId", &self.optimizer_version_id),
            ("runnerVersionId", &self.runner_version_id),
            ("scorerVersionId", &self.scorer_version_id),
            ("scorerRunnerVersionId", &self.scorer_runner_version_id),
            ("datasetVersionId", &self.dataset_version_id),
            ("splitSetId", &self.split_set_id),
        ]
        .map(|(name, id)| (Flag(name), filled(id)))
    }

    /// A local run gives no id, and names no instruction set.
    pub fn is_served(&self) -> bool {
        let seeds = [&self.candidate_version_id, &self.instruction_set].map(filled);
        self.ids()
            .iter()
            .map(|(_, id)| id)
            .chain(&seeds)
            .any(Option::is_some)
    }
}

pub fn filled(given: &Option<String>) -> Option<&str> {
    given.as_deref().filter(|text| !text.trim().is_empty())
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct ProfileVersion(pub u32);

impl FromStr for ProfileVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text
            .trim()
            .strip_prefix('v')
            .unwrap_or(text.trim())
            .parse()
            .ok();
        number
            .filter(|number| *number > 0)
            .map(Self)
            .ok_or(format!("must be a version such as 3 or v3, not {text}"))
    }
}

impl TryFrom<Value> for ProfileVersion {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        crate::json::as_text(&value).parse()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Redact {
    Rows,
    All,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::COMPAT)]
pub struct CompatOptions {
    /// Reproduce that version's optimizer exactly
    #[arg(long, value_name = "VERSION")]
    pub compat: Option<Compat>,
    /// The newer Orizu CLI's defaults: a medium budget, more threads, and no row text for the reflector. legacy adds 0.3.7's search rules
    #[arg(long, value_name = "ENGINE")]
    pub engine: Option<OrizuEngine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
pub enum Compat {
    #[serde(rename = "0.3.7")]
    #[value(name = "0.3.7")]
    V037,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum OrizuEngine {
    Official,
    Legacy,
}
