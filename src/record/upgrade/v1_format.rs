//! The records of a version 1 journal, where they differ from today's. This file is frozen.

use crate::record::Start;
use crate::search::{
    Ending, ErrorSource, Limits, Promotion, Reflection, Span, Split, Status, Usage,
};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::sync::Arc;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Start(Box<Start>),
    Step(Step),
    Options(Map<String, Value>),
    Unscored(Box<RowOutcome>),
    Delivered(u64),
    StatusSent(Status),
    PromotionIntent(String),
    PromotionRefused,
    Promoted(Promotion),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Plan(Plan),
    Row(RowKey, Box<RowOutcome>),
    Reflection {
        iteration: u32,
        component: usize,
        reflection: Arc<Reflection>,
    },
    Close(u32),
    Test(String, usize),
    End(Ending),
    Resume {
        limits: Limits,
        after_failure: bool,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plan {
    Mutate {
        parent: String,
        others: Vec<String>,
        components: Vec<usize>,
        rows: Vec<usize>,
    },
    Merge {
        parents: [String; 2],
        ancestor: String,
        texts: Vec<String>,
        rows: Vec<usize>,
        bar: f64,
    },
    Validate(String),
}

/// Names a call by the first request for it.
#[derive(PartialEq, Eq, Hash, Deserialize)]
pub struct RowKey {
    pub iteration: u32,
    pub candidate: String,
    pub split: Split,
    pub row: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RowOutcome {
    /// For a row that failed, the worst score.
    pub score: f64,
    pub unclamped: Option<f64>,
    pub output: Value,
    pub feedback: Option<String>,
    pub raw_response: Value,
    pub scorer_response: Value,
    pub error: Option<String>,
    pub error_source: Option<ErrorSource>,
    pub failed: bool,
    pub task_usage: Usage,
    pub scorer_usage: Usage,
    pub span: Span,
}
