//! What the user reads at the end of an eval.

use super::console::{Console, Style};
use crate::json;
use crate::report::{cost_words, eval_verdict, resuming, verdict};
use crate::results::{EvalResult, EvalRow};
use crate::search::Direction;
use crate::session::FinishedEval;
use crate::text::excerpt;
use serde_json::Value;
use std::path::Path;

const WORST_ROWS: usize = 5;

fn one_line(text: &str) -> String {
    excerpt(&text.split_whitespace().collect::<Vec<_>>().join(" "), 160)
}

/// The rows that are not perfect, worst first.
fn worst_rows<'a>(rows: &'a [EvalRow], result: &EvalResult) -> Vec<&'a EvalRow> {
    let direction = Direction::of(result.higher_is_better);
    let goodness = |row: &EvalRow| {
        row.score
            .map_or(f64::MIN, |score| direction.normalized(score))
    };
    let is_imperfect = |row: &&EvalRow| match row.score {
        Some(_) => result.unbounded || goodness(row) != 1.0,
        None => row.error.is_some(),
    };
    let mut worst: Vec<_> = rows.iter().filter(is_imperfect).collect();
    worst.sort_by(|a, b| goodness(a).total_cmp(&goodness(b)));
    let mut seen = std::collections::HashSet::new();
    worst.retain(|row| seen.insert(&row.id));
    worst
}

pub fn show(console: &Console, evaluated: &FinishedEval) {
    let result = &evaluated.result;
    let worst = worst_rows(&evaluated.rows, result);
    if !worst.is_empty() {
        console.say(Style::Bold, "\nThe worst rows");
    }
    for row in worst.into_iter().take(WORST_ROWS) {
        console.say(
            None,
            &format!(
                "row {} scored {}: {}",
                row.id,
                verdict::score(row.score),
                one_line(&row.row.to_string())
            ),
        );
        let output = json::optional_text(&row.output);
        for (name, text) in [
            ("output", &output),
            ("feedback", &row.feedback),
            ("error", &row.error),
        ] {
            if let Some(text) = text {
                console.say(Style::Dim, &format!("  {name}: {}", one_line(text)));
            }
        }
    }
    console.say(
        Style::Bold,
        &format!("\n{}", eval_verdict::headline(result)),
    );
    for sentence in eval_verdict::sentences(result) {
        console.say(None, &sentence);
    }
    for line in cost_words::usage_lines(&result.usage) {
        console.say(Style::Dim, &format!("  {line}"));
    }
    if let Some(folder) = &evaluated.local_log_dir {
        console.say(
            None,
            &format!(
                "Report: {}",
                Path::new(folder).join("report.html").display()
            ),
        );
        if let Some(condition) = resuming::eval_condition(result) {
            let (words, command) =
                resuming::instruction(condition, Some(resuming::EVAL_COMMAND), folder);
            console.say(None, &format!("{words} {command}"));
        }
    }
}

/// The rows can be long, so they are in it only if `--json` asked for it.
pub fn last_line(evaluated: &FinishedEval, with_rows: bool) -> Value {
    let mut line = json::to_value(evaluated);
    if let (false, Some(fields)) = (with_rows, line.as_object_mut()) {
        fields.retain(|name, _| !["rows", "baseline_rows"].contains(&name.as_str()));
    }
    line
}
