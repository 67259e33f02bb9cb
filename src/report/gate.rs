//! `--fail-under` and `--fail-if`: whether a result should fail a CI job.

use super::comparison::{Comparison, Conclusion};
use crate::config::{FailIf, Options};
use crate::search::Direction;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    pub passed: bool,
    /// Why not.
    pub reasons: Vec<String>,
}

impl Gate {
    /// A winner that misses a requirement passes no gate.
    pub fn and_meets(mut self, unmet: &[String]) -> Self {
        self.reasons.extend(
            unmet
                .iter()
                .map(|required| format!("no candidate met {required}")),
        );
        self.passed = self.reasons.is_empty();
        self
    }

    /// `None` if no gate was asked for. A score or a comparison that is missing passes nothing.
    pub fn judge(
        options: &Options,
        score: Option<f64>,
        comparison: Option<&Comparison>,
        direction: Direction,
    ) -> Option<Self> {
        if options.fail_under.is_none() && options.fail_if.is_none() {
            return None;
        }
        let mut reasons = Vec::new();
        match (options.fail_under, score) {
            (Some(bar), Some(score)) if direction.gain(bar, score) < -1e-9 => {
                reasons.push(format!(
                    "the score is {score:.3}, which is worse than --fail-under {bar}"
                ));
            }
            (Some(_), None) => reasons
                .push("not every row was scored, so --fail-under has no score to go by".into()),
            _ => {}
        }
        match (
            options.fail_if,
            comparison.map(|comparison| comparison.verdict),
        ) {
            (Some(_), None) => reasons.push(
                "the comparison is not finished, so --fail-if has no verdict to go by".into(),
            ),
            (Some(_), Some(Conclusion::Worse)) => reasons.push("the new prompt is worse".into()),
            (Some(FailIf::NotBetter), Some(Conclusion::Unclear | Conclusion::Unchanged)) => {
                reasons.push("the new prompt is not proven better".into());
            }
            _ => {}
        }
        Some(Self {
            passed: reasons.is_empty(),
            reasons,
        })
    }
}
