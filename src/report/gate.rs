//! `--fail-under` and `--fail-if`: whether a result should fail a CI job.

use super::Score;
use super::comparison::{Comparison, Conclusion};
use crate::config::{FailIf, Options};
use crate::search::Direction;
use crate::text::count;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    pub passed: bool,
    /// Why not.
    pub reasons: Vec<String>,
}

impl Gate {
    /// `None` if no gate was asked for. A gate that cannot tell fails. `score` is `None` if the
    /// scoring is unfinished, and `unmet` are the requirements that the prompt misses.
    pub fn judge(
        options: &Options,
        score: Option<&Score>,
        comparison: Option<&Comparison>,
        unmet: &[String],
        direction: Direction,
    ) -> Option<Self> {
        if options.fail_under.is_none() && options.fail_if.is_none() {
            return None;
        }
        let mut reasons = Vec::new();
        reasons.extend(
            options
                .fail_under
                .and_then(|bar| why_under(bar, score, direction)),
        );
        reasons.extend(
            options
                .fail_if
                .and_then(|rule| why_verdict_fails(rule, comparison)),
        );
        reasons.extend(
            unmet
                .iter()
                .map(|required| format!("the winner does not meet {required}")),
        );
        Some(Self {
            passed: reasons.is_empty(),
            reasons,
        })
    }
}

fn why_under(bar: f64, score: Option<&Score>, direction: Direction) -> Option<String> {
    let is_under = |score: f64| direction.gain(bar, score) < -1e-9;
    match score.map(|score| (score.mean, score.worst_case)) {
        Some((Some(mean), _)) if is_under(mean) => Some(format!("the score is {mean:.3}, which is worse than --fail-under {bar}")),
        Some((Some(mean), Some(worst))) => is_under(worst).then(|| {
            format!("the score is {mean:.3}, but the rows that the scorer skipped or failed on could bring it to {worst:.3}, which is worse than --fail-under {bar}")
        }),
        _ => Some("not every row was scored, so --fail-under has no score to go by".into()),
    }
}

fn why_verdict_fails(rule: FailIf, comparison: Option<&Comparison>) -> Option<String> {
    let Some(comparison) = comparison else {
        return Some("the comparison is not finished, so --fail-if has no verdict to go by".into());
    };
    let missing = match comparison.missing_rows {
        0 => String::new(),
        rows => format!(", with {} missing", count(rows, "row")),
    };
    match (comparison.verdict, rule) {
        (Conclusion::Better, _) => None,
        (Conclusion::Worse, _) => Some("the new prompt is worse".into()),
        (_, FailIf::NotBetter) => Some(format!("the new prompt is not proven better{missing}")),
        (_, FailIf::Worse) => comparison.may_be_worse.then(|| {
            format!("the new prompt may well be worse, and there are too few scored rows to tell{missing}")
        }),
    }
}
