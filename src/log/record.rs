//! What a journal holds. These types and the steps in them are the stored format.

use crate::search::{Answer, Cell, Limits, Notes, Pipeline, Promotion, Rules, Status, Step, Usage};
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
    /// The server has the events up to this sequence number.
    Delivered(u64),
    StatusSent(Status),
    PromotionIntent(String),
    PromotionRefused,
    Promoted(Promotion),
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
    /// The part of `run_started` that describes the settings and the machine.
    pub description: Value,
}
