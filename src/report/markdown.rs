//! The report as Markdown, for `orizu optimizations finish --report-file`. Users' text is only ever inside a fence.

use super::findings::{Finding, Kind, findings};
use super::overview::Overview;
use super::summary::Summary;
use super::{cost_words, verdict};
use crate::results::{Rates, RunResult};
use crate::search::join;
use crate::{json, text};
use serde_json::Value;
use std::time::Duration;

const SHOWN_ROWS: usize = 10;
const SHORT_DIFF_CHARS: usize = 20_000;
const SHOWN_CHARS: usize = 300;
/// After this the diff settles for a coarser one.
const DIFF_TIME: Duration = Duration::from_secs(1);

pub fn render(overview: &Overview) -> String {
    let mut page = summary(&Summary::of(overview)) + &models(overview) + &texts(overview);
    if let Some(result) = overview.run() {
        page += &(validated(overview) + &trade_offs(result));
    }

    page += &by_label(overview);
    page.extend(
        findings(overview)
            .iter()
            .map(|finding| rows(overview, finding)),
    );
    page
}

pub fn render_short(overview: &Overview) -> String {
    let summary = Summary::of(overview);
    let mut page = format!(
        "# {}\n\n{}{}",
        summary.headline,
        list(&summary.sentences) + &models(overview),
        changes(overview, SHORT_DIFF_CHARS)
    );
    let broken = findings(overview)
        .into_iter()
        .find(|finding| finding.kind == Kind::Broken);
    page.extend(broken.map(|finding| rows(overview, &finding)));
    page + "\n"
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
fn names(overview: &Overview) -> [&'static str; 2] {
    match overview.run() {
        Some(_) if overview.today.is_some() => ["present model", "winner"],
        Some(_) => ["seed", "winner"],
        None => ["baseline", "candidate"],
    }
}

fn texts(overview: &Overview) -> String {
    let title = if overview.run().is_some() {
        "Winner"
    } else {
        "Candidate"
    };
    let text = overview
        .record
        .task
        .candidate_text(overview.texts(overview.after));
    if text.is_empty() {
        return String::new();
    }
    format!(
        "\n## {title}\n\n{}{}",
        fenced("text", &text),
        changes(overview, usize::MAX)
    )
}

fn changes(overview: &Overview, most_chars: usize) -> String {
    let text = |candidate: usize| join(overview.texts(candidate)) + "\n";
    let after = text(overview.after);
    let Some(before) = overview.before.map(text).filter(|before| *before != after) else {
        return String::new();
    };
    let diff = similar::TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(&before, &after)
        .unified_diff()
        .to_string();
    format!(
        "\n## Changes from the {}\n\n{}",
        names(overview)[0],
        fenced("diff", &text::shortened(diff.trim_end(), most_chars))
    )
}

/// An id as a cell of a table.
fn plain(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn validated(overview: &Overview) -> String {
    let mut table = "\n## Validated candidates\n\n| Candidate | Parents | Score | Calls used |\n|---|---|---|---|\n".to_string();
    for (entry, score) in overview
        .candidates
        .iter()
        .filter_map(|entry| Some((entry, entry.score?)))
    {
        let parents: Vec<_> = entry
            .parents
            .iter()
            .map(|&parent| plain(&overview.candidates[parent].candidate.name))
            .collect();
        table += &format!(
            "| {} | {} | {score:.3} | {} |\n",
            plain(&entry.candidate.name),
            parents.join(", "),
            entry.calls
        );
    }
    table
}

fn models(overview: &Overview) -> String {
    let Some(models) = overview.run().and_then(|result| result.models.as_ref()) else {
        return String::new();
    };
    let line =
        |cells: [String; 6]| format!("| {} |\n", cells.map(|cell| table_cell(&cell)).join(" | "));
    let mut lines = Vec::from_iter(super::model_words::table(models).into_iter().map(line));
    lines.insert(1, "|---|---|---|---|---|---|\n".into());
    format!("\n## Models\n\n{}", lines.concat())
}

fn table_cell(text: &str) -> String {
    literal(text).replace('|', "\\|")
}

fn by_label(overview: &Overview) -> String {
    let breakdown = overview.breakdown();
    if breakdown.scores().is_empty() {
        return String::new();
    }
    let noun = if breakdown.by_field.is_some() {
        "field"
    } else {
        "label"
    };
    let mut table = format!(
        "\n## By {noun}\n\n| Name | Rows | Precision | Recall | F1 |\n|---|---|---|---|---|\n"
    );
    for label in breakdown.scores() {
        let cells = |rates: Rates| [rates.precision, rates.recall, rates.f1].map(verdict::score);
        let mut rates = cells(label.best);
        for (after, before) in rates.iter_mut().zip(label.seed.into_iter().flat_map(cells)) {
            *after = format!("{before} → {after}");
        }
        let name = table_cell(&label.name);
        table += &format!("| {name} | {} | {} |\n", label.rows, rates.join(" | "));
    }
    table
}

fn trade_offs(result: &RunResult) -> String {
    let mut page = String::new();
    if result.trade_offs.len() > 1 {
        page += "\n## Score against length and cost\n\n| Candidate | Score | Characters | Cost of a row |\n|---|---|---|---|\n";
        for entry in &result.trade_offs {
            let cost = entry.cost.map_or("unknown".into(), cost_words::dollars);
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

fn rows(overview: &Overview, finding: &Finding) -> String {
    let mut page = format!("\n## {}\n", finding.title(overview));
    if finding.rows.len() > SHOWN_ROWS {
        page += &format!("\nThe first {SHOWN_ROWS}:\n");
    }
    for &row in finding.rows.iter().take(SHOWN_ROWS) {
        page += &format!("\n{}", fenced("text", &row_lines(overview, row).join("\n")));
    }
    page
}

/// Each field apart, and then what each side gave. An error is shown whoever's call it was.
fn row_lines(overview: &Overview, row: usize) -> Vec<String> {
    let show = |value: &Value| text::shortened(&json::as_text(value), SHOWN_CHARS);
    let entry = overview.record.data.row(overview.scores.rows[row]);
    let mut fields = entry.value.clone();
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
        overview
            .scores
            .of(candidate, row)
            .iter()
            .any(|call| call.has_error())
    };
    let mut sides: Vec<_> = [overview.before, Some(overview.after)]
        .into_iter()
        .zip(names(overview))
        .filter_map(|(side, name)| Some((side?, name)))
        .collect();
    if !sides.iter().any(|(side, _)| has_error(side)) {
        sides.extend(
            (0..overview.candidates.len())
                .find(has_error)
                .map(|other| (other, overview.candidates[other].candidate.name.as_str())),
        );
    }
    for (candidate, name) in sides {
        for call in overview.scores.of(candidate, row) {
            shown.push(format!("{name} scored {}", verdict::score(call.score())));
            for (part, value) in ["output", "feedback", "error"]
                .into_iter()
                .zip(overview.texts_of(call))
            {
                if !value.is_null() {
                    shown.push(format!("  {part}: {}", show(&value)));
                }
            }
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
