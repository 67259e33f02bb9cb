//! The report as Markdown, for `orizu optimizations finish --report-file`. Users' text is only ever inside a fence.

use super::findings::{Finding, findings};
use super::reading::{CallLine, LineReader, Log};
use super::summary::Summary;
use super::{RunResult, verdict};
use crate::search::join;
use crate::{json, text};
use serde_json::Value;
use std::time::Duration;

const SHOWN_ROWS: usize = 10;
const SHOWN_CHARS: usize = 300;
/// After this the diff settles for a coarser one.
const DIFF_TIME: Duration = Duration::from_secs(1);

pub fn render(log: &Log) -> String {
    let mut page = summary(&Summary::of(log)) + &texts(log);
    if let Some(result) = log.run() {
        page += &(validated(log) + &trade_offs(result));
    }
    let mut lines = log.open("evaluations.jsonl");
    page.extend(
        findings(log)
            .iter()
            .map(|finding| rows(log, finding, &mut lines)),
    );
    page
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items
        .into_iter()
        .map(|item| format!("- {}\n", literal(item.as_ref())))
        .collect()
}

fn summary(summary: &Summary) -> String {
    let mut page = format!("# {}\n\n", summary.headline);
    if let Some(unfinished) = &summary.unfinished {
        page += &format!("{} {}\n\n", unfinished.why, unfinished.instruction);
        page.extend(
            unfinished
                .command
                .iter()
                .map(|command| fenced("text", command) + "\n"),
        );
    }
    page += &list(&summary.sentences);
    page.extend(
        summary
            .error
            .iter()
            .map(|error| format!("\n{}", fenced("text", &format!("Error: {error}")))),
    );
    let figures = summary
        .figures
        .iter()
        .map(|figure| format!("{}: {} ({})", figure.name, figure.value, figure.note));
    page += &format!("\n## Figures\n\n{}", list(figures));
    if !summary.usage.is_empty() {
        page += &format!("\n## Usage\n\n{}", list(&summary.usage));
    }
    page
}

/// What the two sides of a comparison are called.
fn names(log: &Log) -> [&'static str; 2] {
    match log.run() {
        Some(_) => ["seed", "winner"],
        None => ["baseline", "candidate"],
    }
}

fn texts(log: &Log) -> String {
    let text = |candidate: usize| join(&log.candidates[candidate].texts);
    let title = if log.run().is_some() {
        "Winner"
    } else {
        "Candidate"
    };
    let after = text(log.after);
    let mut page = format!("\n## {title}\n\n{}", fenced("text", &after));
    if let Some(before) = log.before.map(text).filter(|before| *before != after) {
        let (before, after) = (before + "\n", after + "\n");
        let diff = similar::TextDiff::configure()
            .timeout(DIFF_TIME)
            .diff_lines(&before, &after)
            .unified_diff()
            .to_string();
        page += &format!(
            "\n## Changes from the {}\n\n{}",
            names(log)[0],
            fenced("diff", diff.trim_end())
        );
    }
    page
}

/// An id as a cell of a table.
fn plain(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn validated(log: &Log) -> String {
    let mut table = "\n## Validated candidates\n\n| Candidate | Parents | Score | Calls used |\n|---|---|---|---|\n".to_string();
    for (entry, score) in log
        .candidates
        .iter()
        .filter_map(|entry| Some((entry, entry.score?)))
    {
        let parents: Vec<_> = entry
            .parents
            .iter()
            .map(|&parent| plain(&log.candidates[parent].id))
            .collect();
        table += &format!(
            "| {} | {} | {score:.3} | {} |\n",
            plain(&entry.id),
            parents.join(", "),
            entry.calls
        );
    }
    table
}

fn trade_offs(result: &RunResult) -> String {
    let mut page = String::new();
    if result.trade_offs.len() > 1 {
        page += "\n## Score against length and cost\n\n| Candidate | Score | Characters | Cost of a row |\n|---|---|---|---|\n";
        for entry in &result.trade_offs {
            let cost = entry.cost.map_or("unknown".into(), verdict::dollars);
            page += &format!(
                "| {} | {} | {} | {cost} |\n",
                plain(&entry.id),
                verdict::score(Some(entry.score)),
                entry.chars
            );
        }
    }
    if let Some(shorter) = &result.shorter_alternative {
        page += &format!(
            "\n## The shorter candidate\n\n{}",
            fenced("text", &shorter.text)
        );
    }
    page
}

fn rows(log: &Log, finding: &Finding, lines: &mut LineReader) -> String {
    let mut page = format!("\n## {}\n", finding.title(log));
    if finding.rows.len() > SHOWN_ROWS {
        page += &format!("\nThe first {SHOWN_ROWS}:\n");
    }
    for &row in finding.rows.iter().take(SHOWN_ROWS) {
        page += &format!(
            "\n{}",
            fenced("text", &row_lines(log, row, lines).join("\n"))
        );
    }
    page
}

/// Each field apart, and then what each side gave. An error is shown whoever's call it was.
fn row_lines(log: &Log, row: usize, lines: &mut LineReader) -> Vec<String> {
    let show = |value: &Value| text::shortened(&json::as_text(value), SHOWN_CHARS);
    let entry = &log.scores.rows[row];
    let mut fields = lines.at::<CallLine>(entry.place).unwrap_or_default().row;
    crate::data::images::take(&mut fields);
    let mut shown = vec![format!("row {}", entry.id)];
    match &fields {
        Value::Object(fields) => shown.extend(
            fields
                .iter()
                .map(|(name, value)| format!("  {name}: {}", show(value))),
        ),
        other => shown.push(format!("  {}", show(other))),
    }
    let has_error = |&candidate: &usize| {
        log.scores
            .of(candidate, row)
            .iter()
            .any(|call| call.has_error)
    };
    let mut sides: Vec<_> = [log.before, Some(log.after)]
        .into_iter()
        .zip(names(log))
        .filter_map(|(side, name)| Some((side?, name)))
        .collect();
    if !sides.iter().any(|(side, _)| has_error(side)) {
        sides.extend(
            (0..log.candidates.len())
                .find(has_error)
                .map(|other| (other, log.candidates[other].id.as_str())),
        );
    }
    for (candidate, name) in sides {
        for call in log.scores.of(candidate, row) {
            let line: CallLine = lines.at(call.place).unwrap_or_default();
            shown.push(format!("{name} scored {}", verdict::score(call.score)));
            let parts = [
                ("output", line.output),
                ("feedback", line.feedback),
                ("error", line.error),
            ];
            shown.extend(
                parts
                    .iter()
                    .filter(|(_, value)| !value.is_null())
                    .map(|(part, value)| format!("  {part}: {}", show(value))),
            );
        }
    }
    shown
}

/// A sentence can quote a label, which must not become markup.
fn literal(sentence: &str) -> String {
    let mut literal = String::new();
    for c in sentence.chars() {
        if "\\`*[]<>&".contains(c) {
            literal.push('\\');
        }
        literal.push(if c == '\n' { ' ' } else { c });
    }
    literal
}

/// The fence is longer than any run of backticks inside it.
fn fenced(language: &str, content: &str) -> String {
    let longest = content.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{content}\n{fence}\n")
}
