//! What a journal holds. Every later release must read it, so the stored types are declared here, apart from
//! the live ones that they mirror. A stored name never changes, and a new field needs a default.

/// Makes `$stored` the one serialized form of `$live`. The build fails if their fields drift apart.
macro_rules! store_as {
    ($live:ty, $stored:ty) => {
        impl Serialize for $live {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <$stored>::serialize(self, to)
            }
        }

        impl<'de> Deserialize<'de> for $live {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <$stored>::deserialize(from)
            }
        }
    };
}

mod results;
mod settings;
mod steps;
#[cfg(test)]
mod tests;

use crate::search::{
    Answer, Cell, Ending, Limits, Notes, Pipeline, Promotion, RowId, Rules, Status, Step, Usage,
};
use crate::task::Task;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Start(Box<Start>),
    Step(Step),
    /// A runner's answer, written before it is scored.
    Answered {
        cell: Cell,
        answer: Box<Answer>,
    },
    /// What a scorer said, written with the step that has its score.
    Noted {
        cell: Cell,
        notes: Notes,
    },
    Unscored(Box<Unscored>),
    /// The options from here on, as a resume changed them.
    Options(Map<String, Value>),
    /// What the scorer is, from here on.
    Scorer(Fingerprint),
    /// The date of the list that prices come from, from here on.
    PriceList(Option<String>),
    /// How the run ended for its user, if that is not what its last step says: the server may have failed after it.
    Outcome(Ending),
    /// The server has the events up to this sequence number.
    Delivered(u64),
    StatusSent(Status),
    PromotionIntent(String),
    PromotionRefused,
    Promoted(Promotion),
    /// In a run over several models, the records that follow are this new part's.
    Part(Box<PartStart>),
    /// They are those of the earlier part with this number, from 0.
    PartResumed(usize),
    /// How such a run ended as a whole.
    PartsEnded(Ending),
}

#[derive(Serialize, Deserialize)]
pub struct PartStart {
    pub purpose: Purpose,
    pub model: String,
    pub start: Start,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// To get today's model's outputs, as the expected answers.
    Answers,
    /// To score the seed on today's model.
    Today,
    Search,
}

/// A hash of each part of a scorer, such as a file, by its name.
pub type Fingerprint = std::collections::BTreeMap<String, String>;

/// What was paid for and gave the search nothing: a probe, a victim of an outage, or a call that
/// was abandoned.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Unscored {
    /// How many rows this stands for.
    pub rows: u64,
    pub task: Usage,
    pub scorer: Usage,
    pub reflection: Usage,
    /// When it ended, on the run's clock.
    pub at_ms: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub options: Map<String, Value>,
    pub task: Task,
    /// Where the run was created, for a resume that is told of no server.
    pub server: Option<String>,
    pub seed: Vec<String>,
    pub rules: Rules,
    pub limits: Limits,
    pub pipeline: Pipeline,
    pub data_fingerprint: [String; 3],
    /// How many of the given test rows were left out, and are not stored.
    #[serde(default)]
    pub left_out_rows: usize,
    /// Where its folder was made, which shows if the project has been moved or copied since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The rows that hold a secret, without it. A report is made later, when the secrets may not be known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redacted_rows: Option<Vec<RedactedRow>>,
    /// Of a remote runner.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub deployed_version: Value,
    /// The part of `run_started` that describes the settings and the machine.
    pub description: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RedactedRow {
    pub row: RowId,
    pub id: String,
    pub value: Value,
}

impl Start {
    pub fn new(
        task: Task,
        seed: Vec<String>,
        rules: Rules,
        limits: Limits,
        pipeline: Pipeline,
    ) -> Self {
        Self {
            task,
            seed,
            rules,
            limits,
            pipeline,
            options: Map::new(),
            server: None,
            data_fingerprint: Default::default(),
            left_out_rows: 0,
            redacted_rows: None,
            folder: None,
            deployed_version: Value::Null,
            description: Value::Null,
        }
    }
}
