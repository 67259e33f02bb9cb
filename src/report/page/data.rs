//! What the page is drawn from. `web/data.d.ts` is generated from these types.

use super::edits::Edit;
use crate::report::findings::Kind;
use crate::report::summary::Summary;
use crate::results::LabelScores;
use crate::search::{Metrics, Split};
use serde::Serialize;
use serde_json::Number;
use ts_rs::TS;

/// A candidate or a row is named by its place in `candidates` or `rows`.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub is_eval: bool,
    pub run_id: String,
    pub summary: Summary,
    pub higher_is_better: bool,
    pub unbounded: bool,
    /// Empty for a plain text.
    pub components: Vec<String>,
    /// The seed or the baseline, if there is one to compare with.
    pub before: Option<usize>,
    /// The winner, or an eval's candidate.
    pub after: usize,
    /// From the text of `before` to that of `after`.
    pub after_edits: Option<Vec<Vec<Edit>>>,
    /// Oldest first.
    pub candidates: Vec<PageCandidate>,
    pub rows: Vec<PageRow>,
    pub findings: Vec<PageFinding>,
    pub labels: PageLabels,
    pub models: Option<PageModels>,
    /// The candidate that stands for today's model, in a run that is to match one.
    pub today: Option<usize>,
    /// What the winner copies from a train row, in lower case and between two ellipses.
    pub copied_passage: Option<String>,
    /// The places in `texts` of an output, feedback, error and trace. The first two stand for a call whose
    /// texts are left out, without an error and with one.
    pub answers: Vec<[usize; 4]>,
    pub texts: Vec<String>,
    pub failed_reflections: Vec<PageReflection>,
    pub trade_offs: Vec<usize>,
    pub elapsed_ms: f64,
    /// For each slot, a letter for each step of time: v, m, t, r or a space.
    pub timeline: Vec<String>,
    pub left_out: Vec<String>,
}

#[derive(Serialize, TS)]
#[ts(rename = "Candidate")]
pub struct PageCandidate {
    pub id: String,
    pub parents: Vec<usize>,
    pub iteration: u32,
    /// Null unless it was run on every validation row.
    pub score: Option<f64>,
    pub estimate: Option<f64>,
    /// The total that it had to beat on the minibatch, and its own. A crash makes one null.
    #[ts(as = "Option<[Option<f64>; 2]>")]
    pub rejection: Option<[f64; 2]>,
    /// The metric calls that the run had used by then.
    pub calls: u64,
    #[ts(type = "Record<string, number>")]
    pub metrics: Metrics,
    /// For each component, from the first parent's text. Null if it is left out.
    pub edits: Option<Vec<Vec<Edit>>>,
    /// The rows that the reflector saw.
    pub examples: Vec<usize>,
    pub reflections: Vec<PageReflection>,
    /// For each of its calls: how far its row is from the last one's, its score, and its place in `answers`.
    pub gaps: Vec<usize>,
    pub scores: Vec<Option<Number>>,
    pub answers: Vec<usize>,
}

#[derive(Serialize, TS)]
#[ts(rename = "Row")]
pub struct PageRow {
    pub id: String,
    pub split: Split,
    pub expected: Option<String>,
    /// Each field's name and value. Null if they are left out.
    pub fields: Option<Vec<(String, String)>>,
}

#[derive(Serialize, TS)]
#[ts(rename = "Finding")]
pub struct PageFinding {
    pub kind: Kind,
    pub title: String,
    /// It is more than the length of `rows` if some are left out.
    pub count: usize,
    pub rows: Vec<usize>,
    /// The rows whose label is likely wrong, each with the answer that the strong candidates give, and their number.
    pub suspects: Vec<(usize, String, usize)>,
}

#[derive(Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "Labels")]
pub struct PageLabels {
    pub are_fields: bool,
    pub scores: Vec<LabelScores>,
    /// The rows that they are of.
    pub split: Option<Split>,
    /// For each side, with its candidate. It is empty if there is no confusion matrix.
    pub matrices: Vec<(usize, Vec<MatrixCell>)>,
    /// Why there is none.
    pub no_matrix: Option<&'static str>,
}

#[derive(Serialize, TS)]
#[ts(rename = "Models")]
pub struct PageModels {
    /// With its heading.
    pub table: Vec<[String; 6]>,
    pub points: Vec<ModelPoint>,
    /// The worst score that is within the margin of today's.
    pub bar: Option<f64>,
    /// The model that the rest of the page is about.
    pub shown: Option<String>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ModelPoint {
    pub name: String,
    pub score: f64,
    pub interval: Option<[f64; 2]>,
    /// Of 1,000 rows.
    pub cost: f64,
    pub is_chosen: bool,
}

#[derive(Serialize, TS)]
pub struct MatrixCell {
    pub expected: String,
    pub got: String,
    /// Of calls. It is more than the length of `rows` if rows are repeated, or left out.
    pub count: usize,
    pub rows: Vec<usize>,
}

#[derive(Serialize, TS)]
#[ts(rename = "Reflection")]
pub struct PageReflection {
    pub iteration: u32,
    pub component: Option<String>,
    pub prompt: String,
    /// Null if it is just the candidate's text.
    pub reply: Option<String>,
    pub error: Option<String>,
}
