//! The options that say what a prompt is compared with, and when it fails a build.

use super::values::{NonNegative, Number, Parsed, Repeats};
use super::{CHANGEABLE, heading};
use crate::prompt::Prompt;
use crate::search::{Requirement, SetMetric};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::GATES)]
pub struct GateOptions {
    /// What a score means: mean, macro-f1, balanced-accuracy, kappa or 'f1[LABEL]' [default: mean]
    #[arg(long, value_name = "NAME")]
    pub metric: Option<Parsed<Option<SetMetric>>>,
    /// Run each row of an eval, or of a run's test split, this many times [default: 1]
    #[arg(long, value_name = "N")]
    pub repeats: Option<Repeats>,
    /// Exit with 3 if the score is worse than this. A run goes by its test split, if it has one
    #[arg(long, value_name = "SCORE", group = CHANGEABLE)]
    pub fail_under: Option<Number>,
    /// Exit with 3 on this verdict against the baseline, or on a run's test split
    #[arg(long, value_name = "VERDICT", group = CHANGEABLE)]
    pub fail_if: Option<FailIf>,
    /// How much worse than the baseline, or than the model to match, is still good enough [default: 0.02 with --match]
    #[arg(long, value_name = "SCORE")]
    pub margin: Option<NonNegative>,
    /// What the mean metrics must meet, such as 'safety>=0.9', 'recall[LABEL]>=0.9' or 'chars<=2000'. A run picks a winner that does, and an eval exits with 3 otherwise. Repeatable
    #[arg(long, value_name = "CONDITION")]
    pub require: Vec<Parsed<Requirement>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum FailIf {
    Worse,
    NotBetter,
}

impl GateOptions {
    /// `None` for the mean.
    pub fn metric(&self) -> Option<&SetMetric> {
        self.metric.as_ref()?.value.as_ref()
    }

    pub fn margin(&self) -> Option<f64> {
        self.margin.map(|margin| margin.0)
    }

    pub fn repeats(&self) -> u32 {
        self.repeats.map_or(1, |repeats| repeats.0)
    }

    pub fn can_fail_on_score(&self) -> bool {
        self.fail_under.is_some() || self.fail_if.is_some()
    }

    pub fn requirements(&self) -> Vec<Requirement> {
        self.require
            .iter()
            .map(|parsed| parsed.value.clone())
            .collect()
    }
}

pub const DEFAULT_MARGIN: NonNegative = NonNegative(0.02);

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::GATES)]
pub struct MatchOptions {
    /// The model that runs your prompt today. The run looks for the cheapest --task-model that is proven as good
    #[arg(long = "match", value_name = "PROVIDER/MODEL")]
    #[serde(rename = "match")]
    pub matched: Option<String>,
    /// The rows have no expected answers, so that model's own are taken.
    #[arg(skip)]
    pub measures_agreement: bool,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::GATES)]
pub struct EvalOptions {
    /// A prompt to compare with, on the same rows. Repeat it as NAME=FILE for several components
    #[arg(long = "baseline", value_name = "[NAME=]FILE")]
    pub baseline_files: Vec<String>,
    #[arg(skip)]
    pub baseline: Option<Prompt>,
    /// A task model to compare with, on the same rows
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub baseline_model: Option<String>,
}
