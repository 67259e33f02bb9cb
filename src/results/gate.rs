//! Whether a result should fail a CI job. A gate that cannot tell fails.

use super::comparison::{Comparison, Conclusion};
use super::score::Score;
use crate::flag::{FAIL_IF, FAIL_UNDER};
use crate::options::FailIf;
use crate::record::RunRecord;
use crate::search::Direction;
use crate::text::count;
use serde::Serialize;
use ts_rs::TS;

#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct Gate {
    pub passed: bool,
    /// Why not.
    pub reasons: Vec<String>,
}

impl Gate {
    pub(super) fn fail(&mut self, reason: &str) {
        self.passed = false;
        self.reasons.push(reason.into());
    }

    /// `score` is `None` if the scoring is unfinished. `unmet` says which requirements the prompt misses.
    pub(super) fn judge(
        record: &RunRecord,
        score: Option<&Score>,
        comparison: Option<&Comparison>,
        unmet: Vec<String>,
    ) -> Self {
        let mut reasons = Vec::new();
        if let Some(bar) = record.gates.fail_under {
            reasons.extend(why_under(bar.0, score, record.task.direction()));
        }
        if let Some(rule) = record.gates.fail_if {
            reasons.extend(why_verdict_fails(rule, comparison));
        }
        reasons.extend(unmet);
        Self {
            passed: reasons.is_empty(),
            reasons,
        }
    }
}

fn why_under(bar: f64, score: Option<&Score>, direction: Direction) -> Option<String> {
    let is_under = |score: f64| direction.gain(bar, score) < -1e-9;
    match score.map(|score| (score.value, score.worst_case)) {
        Some((Some(mean), _)) if is_under(mean) => Some(format!("the score is {mean:.3}, which is worse than {FAIL_UNDER} {bar}")),
        Some((Some(mean), Some(worst))) => is_under(worst).then(|| {
            format!("the score is {mean:.3}, but the rows that the scorer skipped or failed on could bring it to {worst:.3}, which is worse than {FAIL_UNDER} {bar}")
        }),
        _ => Some(format!("not every row was scored, so {FAIL_UNDER} has no score to go by")),
    }
}

fn why_verdict_fails(rule: FailIf, comparison: Option<&Comparison>) -> Option<String> {
    let Some(comparison) = comparison else {
        return Some(format!(
            "the comparison is not finished, so {FAIL_IF} has no verdict to go by"
        ));
    };
    let missing = match comparison.missing_rows {
        0 => String::new(),
        rows => format!(", with {} missing", count(rows, "row")),
    };
    if let (Some(margin), FailIf::Worse) = (&comparison.margin, rule) {
        let size = margin.size;
        return (!margin.is_proven).then(|| {
            format!("the new prompt is not proven to be within {size} of the old{missing}")
        });
    }
    match (comparison.verdict, rule) {
        (Conclusion::Better, _) => None,
        (Conclusion::Worse, _) => Some("the new prompt is worse".into()),
        (_, FailIf::NotBetter) => Some(format!("the new prompt is not proven better{missing}")),
        (_, FailIf::Worse) => comparison.may_be_worse.then(|| {
            format!("the new prompt may well be worse, and there are too few scored rows to tell{missing}")
        }),
    }
}
