//! The report as Markdown, for `orizu optimizations finish --report-file`. Users' text is only ever inside a fence.

use super::run_log::{Changes, RunLog};
use super::verdict;
use crate::{json, text};

const SHOWN_ROWS: usize = 10;

pub fn render(log: &RunLog) -> String {
    let list = |items: Vec<String>| {
        items
            .iter()
            .map(|item| format!("- {}\n", literal(item)))
            .collect::<String>()
    };
    let mut page = format!(
        "# {}\n\n{}",
        verdict::headline(&log.result),
        list(verdict::sentences(&log.result))
    );
    let usage = log
        .result
        .usage
        .as_ref()
        .map(verdict::usage_lines)
        .unwrap_or_default();
    if !usage.is_empty() {
        page += &format!("\n## Usage\n\n{}", list(usage));
    }
    page += &format!("\n## Winner\n\n{}", fenced("text", log.best_text()));
    if log.best_text() != log.seed_text() {
        let (seed, best) = (
            format!("{}\n", log.seed_text()),
            format!("{}\n", log.best_text()),
        );
        let diff = similar::TextDiff::configure()
            .timeout(super::DIFF_TIME)
            .diff_lines(&seed, &best)
            .unified_diff()
            .to_string();
        page += &format!(
            "\n## Changes from the seed\n\n{}",
            fenced("diff", diff.trim_end())
        );
    }
    page += "\n## Validated candidates\n\n| Candidate | Parents | Score | Calls used |\n|---|---|---|---|\n";
    let plain = |id: &str| {
        id.replace(
            |c: char| !c.is_ascii_alphanumeric() && !"-, ".contains(c),
            "_",
        )
    };
    for (entry, score) in log
        .candidates
        .iter()
        .filter_map(|entry| Some((entry, entry.score?)))
    {
        page += &format!(
            "| {} | {} | {score:.3} | {} |\n",
            plain(&entry.id),
            plain(&entry.parents.join(", ")),
            entry.calls
        );
    }
    if log.result.trade_offs.len() > 1 {
        page += "\n## Score against length and cost\n\n| Candidate | Score | Characters | Cost of a row |\n|---|---|---|---|\n";
        for entry in &log.result.trade_offs {
            let cost = entry.cost.map_or("unknown".into(), verdict::dollars);
            page += &format!(
                "| {} | {} | {} | {cost} |\n",
                plain(&entry.id),
                verdict::score(Some(entry.score)),
                entry.chars
            );
        }
    }
    if let Some(shorter) = &log.result.shorter_alternative {
        page += &format!(
            "\n## The shorter candidate\n\n{}",
            fenced("text", &shorter.text)
        );
    }
    page + &changes("fixed", &log.fixed) + &changes("broken", &log.broken)
}

fn changes(verb: &str, changes: &Changes) -> String {
    let row = |row: &serde_json::Value| {
        let show = |value| text::excerpt(&json::as_text(value), 300);
        let side = |name: &str| {
            format!(
                "({}) {}",
                verdict::score(row[name]["score"].as_f64()),
                text::excerpt(&json::as_text(&row[name]["output"]), 300)
            )
        };
        format!(
            "\n{}",
            fenced(
                "text",
                &format!(
                    "row {}: {}\nseed:   {}\nwinner: {}",
                    show(&row["id"]),
                    show(&row["row"]),
                    side("seed"),
                    side("best")
                )
            )
        )
    };
    let more = if changes.count > SHOWN_ROWS {
        format!("\nThe first {SHOWN_ROWS}:\n")
    } else {
        String::new()
    };
    format!(
        "\n## Validation rows {verb}: {}\n{more}{}",
        changes.count,
        changes
            .rows
            .iter()
            .take(SHOWN_ROWS)
            .map(row)
            .collect::<String>()
    )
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
pub fn fenced(language: &str, content: &str) -> String {
    let fence = "`".repeat(
        content
            .split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    format!("{fence}{language}\n{content}\n{fence}\n")
}
