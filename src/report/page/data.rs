//! What the page is drawn from. `browser/data.d.ts` is the same, with each field explained.

use super::edits::Edit;
use crate::report::findings::Kind;
use crate::report::reading::Timeline;
use crate::report::summary::Summary;
use crate::search::{Metrics, Split};
use serde::Serialize;
use serde_json::{Number, Value};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<'a> {
    pub is_eval: bool,
    pub run_id: &'a Value,
    pub summary: Summary,
    pub higher_is_better: bool,
    pub unbounded: bool,
    pub components: Vec<String>,
    pub before: Option<usize>,
    pub after: usize,
    pub after_edits: Option<Vec<Vec<Edit>>>,
    pub candidates: Vec<Candidate<'a>>,
    pub rows: Vec<Row>,
    pub findings: Vec<Finding>,
    pub answers: Vec<[usize; 4]>,
    pub texts: Vec<String>,
    pub failed_reflections: Vec<Reflection>,
    pub trade_offs: Vec<usize>,
    pub timeline: &'a Timeline,
    pub left_out: Vec<String>,
}

#[derive(Serialize)]
pub struct Candidate<'a> {
    pub id: &'a str,
    pub parents: &'a [usize],
    pub iteration: u32,
    pub score: Option<f64>,
    pub estimate: Option<f64>,
    pub rejection: Option<[Option<f64>; 2]>,
    pub calls: u64,
    pub metrics: Metrics,
    pub edits: Option<Vec<Vec<Edit>>>,
    pub examples: Vec<usize>,
    pub reflections: Vec<Reflection>,
    pub gaps: Vec<usize>,
    pub scores: Vec<Option<Number>>,
    pub answers: Vec<usize>,
}

#[derive(Serialize)]
pub struct Row {
    pub id: String,
    pub split: Split,
    pub expected: Option<String>,
    pub fields: Option<Vec<(String, String)>>,
}

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub title: String,
    pub count: usize,
    pub rows: Vec<usize>,
}

#[derive(Serialize)]
pub struct Reflection {
    pub iteration: u32,
    pub component: Option<String>,
    pub prompt: String,
    pub reply: Option<String>,
    pub error: Option<String>,
}
