//! The report on an eval, as HTML with no script or as Markdown.

use super::eval_result::{EVAL_KIND, EvalResult, EvalRow, worst_rows};
use super::markdown::fenced;
use super::run_log::{SHOWN_CHARS, lines, shown};
use super::verdict;
use crate::search::SEED_ID;
use crate::{json, text};
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashMap;
use std::path::Path;

const SHOWN_ROWS: usize = 200;

pub struct EvalLog {
    result: EvalResult,
    rows: Vec<EvalRow>,
    baseline: HashMap<String, EvalRow>,
}

#[derive(Deserialize)]
struct Line {
    candidate_id: String,
    row_id: String,
    row: Value,
    output: Value,
    score: Option<f64>,
    #[serde(default)]
    metrics: crate::search::Metrics,
    #[serde(default)]
    skipped: bool,
    feedback: Option<String>,
    error: Option<String>,
    #[serde(default)]
    trace: Value,
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>\n", escaped(text))
}

/// Each field of a row apart, so that a long one does not hide the rest.
fn fields(row: &Value) -> Vec<(&str, String)> {
    match row {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.as_str(), shown(value)))
            .collect(),
        other => vec![("row", shown(other))],
    }
}

fn remarks(row: &EvalRow) -> String {
    let texts = [&row.feedback, &row.error].into_iter().flatten();
    let texts: Vec<_> = texts
        .map(|remark| text::excerpt(remark, SHOWN_CHARS))
        .collect();
    format!("{} {}", verdict::score(row.score), texts.join(" "))
}

fn cell(row: &EvalRow) -> String {
    let mut cell = element("pre", &shown(&row.output)) + &element("p", &remarks(row));
    if !row.trace.is_null() {
        cell += &format!(
            "<details><summary>Trace</summary>{}</details>",
            element("pre", &shown(&row.trace))
        );
    }
    format!("<td>{cell}</td>")
}

impl EvalLog {
    /// `None` if the folder is not that of an eval that has ended.
    pub fn read(folder: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(folder.join("result.json")).ok()?;
        let result = serde_json::from_str::<EvalResult>(&text)
            .ok()
            .filter(|result| result.kind == EVAL_KIND)?;
        let mut log = Self {
            result,
            rows: Vec::new(),
            baseline: HashMap::new(),
        };
        for line in lines::<Line>(folder, "evaluations.jsonl") {
            let row = EvalRow {
                id: line.row_id,
                repeat: 0,
                row: line.row,
                output: shown(&line.output).into(),
                score: line.score.filter(|_| !line.skipped),
                metrics: line.metrics,
                feedback: line.feedback,
                error: line.error,
                trace: line.trace,
            };
            if line.candidate_id == SEED_ID {
                log.rows.push(row);
            } else {
                log.baseline.entry(row.id.clone()).or_insert(row);
            }
        }
        Some(log)
    }

    fn worst(&self) -> Vec<&EvalRow> {
        worst_rows(&self.rows, &self.result)
    }

    fn summary(&self) -> Vec<String> {
        let gate = self.result.gate.iter().flat_map(|gate| &gate.reasons);
        let mut sentences = self.result.sentences();
        sentences.extend(gate.map(|reason| format!("The gate fails: {reason}.")));
        sentences.extend(
            self.result
                .error
                .iter()
                .map(|error| format!("Error: {error}")),
        );
        sentences.extend(verdict::usage_lines(&self.result.usage));
        sentences
    }

    pub fn html(&self) -> String {
        let mut body = format!(
            "<header id=\"verdict\">{}",
            element("h1", &self.result.headline())
        );
        body.extend(self.summary().iter().map(|sentence| element("p", sentence)));
        body += &format!(
            "</header><section><h2>The prompt</h2>{}</section>",
            element("pre", &json::as_text(&self.result.candidate))
        );
        let worst = self.worst();
        let heading = format!(
            "Rows that are not perfect, worst first: {} of {}",
            worst.len().min(SHOWN_ROWS),
            worst.len()
        );
        body += &format!(
            "<section>{}<table><tr><th>Row</th><th>Output</th>",
            element("h2", &heading)
        );
        body += if self.baseline.is_empty() {
            "</tr>"
        } else {
            "<th>Baseline</th></tr>"
        };
        for row in worst.into_iter().take(SHOWN_ROWS) {
            let fields = fields(&row.row)
                .into_iter()
                .map(|(name, value)| element("b", name) + &element("pre", &value));
            let baseline = self.baseline.get(&row.id).map(cell).unwrap_or_default();
            body += &format!(
                "<tr><td>{}</td>{}{baseline}</tr>\n",
                fields.collect::<String>(),
                cell(row)
            );
        }
        format!(
            include_str!("eval_page.html"),
            style = include_str!("page.css"),
            body = body + "</table></section>"
        )
    }

    pub fn markdown(&self) -> String {
        let mut page = format!(
            "# {}\n\n{}",
            self.result.headline(),
            fenced("text", &self.summary().join("\n"))
        );
        page += "\n## The worst rows\n";
        for row in self.worst().into_iter().take(10) {
            let text = format!(
                "row {}: {}\noutput: {}\n{}",
                row.id,
                shown(&row.row),
                shown(&row.output),
                remarks(row)
            );
            page += &format!("\n{}", fenced("text", &text));
        }
        page
    }
}
