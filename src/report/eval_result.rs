//! What an eval comes to, as data and in words.

use super::comparison::{Comparison, Conclusion, Noise};
use super::gate::Gate;
use super::labels::LabelBreakdown;
use super::result::{ErrorCounts, UsageByRole};
use super::verdict;
use crate::search::{Status, StopReason};
use crate::text::count;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const EVAL_KIND: &str = "eval";

/// This is an eval's `result.json`.
#[derive(Debug, Serialize, Deserialize)]
pub struct EvalResult {
    /// It tells the file from a run's.
    pub kind: String,
    pub run_id: String,
    pub status: Status,
    /// Why it stopped short, if it did.
    pub stop_reason: Option<StopReason>,
    pub error: Option<String>,
    pub candidate: Value,
    /// The mean of the rows that are scored so far.
    pub score: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub higher_is_better: bool,
    pub unbounded: bool,
    pub metrics: crate::search::Metrics,
    pub total_rows: usize,
    pub scored_rows: usize,
    /// Rows for which the scorer gave no score, on purpose.
    pub skipped_rows: usize,
    pub noise: Option<Noise>,
    pub labels: Option<LabelBreakdown>,
    /// The baseline is its seed, and the candidate its best.
    pub comparison: Option<Comparison>,
    pub gate: Option<Gate>,
    pub usage: UsageByRole,
    pub errors: ErrorCounts,
}

/// One call's result.
#[derive(Clone, Debug, Serialize)]
pub struct EvalRow {
    pub id: String,
    pub repeat: u32,
    pub row: Value,
    pub output: Value,
    /// `None` if the scorer skipped it, or failed on it.
    pub score: Option<f64>,
    pub metrics: crate::search::Metrics,
    pub feedback: Option<String>,
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub trace: Value,
}

impl EvalResult {
    pub fn headline(&self) -> String {
        let verdict = self
            .comparison
            .as_ref()
            .map(|comparison| comparison.verdict);
        let has_missing_rows = self
            .comparison
            .as_ref()
            .is_some_and(|comparison| comparison.missing_rows > 0);
        match (self.score, verdict) {
            _ if self.status == Status::Failed => "The eval failed".into(),
            _ if self.stop_reason.is_some() => "The eval is unfinished".into(),
            (_, Some(Conclusion::Better)) => "The candidate beats the baseline".into(),
            (_, Some(Conclusion::Worse)) => "Keep the baseline: the candidate is worse".into(),
            _ if has_missing_rows => {
                "Not proven: the difference from the baseline could be chance, or down to missing rows".into()
            }
            (_, Some(_)) => "Not proven: the difference from the baseline could be chance".into(),
            (score, None) => format!("Score: {}", verdict::score(score)),
        }
    }

    pub fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if let Some(score) = self.score {
            let mut sentence =
                format!("It scores {score:.3} on {}", count(self.scored_rows, "row"));
            if let Some([low, high]) = self.interval {
                sentence += &format!(", with a 95% confidence interval of {low:.3} to {high:.3}");
            }
            sentences.push(
                sentence
                    + if self.higher_is_better {
                        "."
                    } else {
                        ". Lower is better."
                    },
            );
        }
        if let Some(reason) = self.stop_reason {
            let rows = count(self.total_rows, "row");
            sentences.push(format!(
                "It stopped short of its {rows}, because {}.",
                verdict::why(reason)
            ));
        }
        if self.skipped_rows > 0 {
            sentences.push(format!(
                "The scorer skipped {}.",
                count(self.skipped_rows, "row")
            ));
        }
        if let Some(comparison) = &self.comparison {
            sentences.push(format!(
                "The baseline scores {}. {}",
                verdict::score(comparison.seed_score),
                verdict::gain(comparison)
            ));
        }
        let baseline = self
            .comparison
            .as_ref()
            .map(|comparison| comparison.seed_metrics.clone());
        sentences.extend(verdict::metrics(
            &baseline.unwrap_or_default(),
            &self.metrics,
            &[],
        ));
        sentences.extend(self.noise.as_ref().map(verdict::noise));
        sentences.extend(
            self.labels
                .iter()
                .flat_map(|labels| labels.lines(verdict::LABELS_SHOWN)),
        );
        sentences.extend(verdict::row_errors(&self.errors));
        sentences
    }
}

/// The rows that are not perfect, worst first.
pub fn worst_rows<'a>(rows: &'a [EvalRow], result: &EvalResult) -> Vec<&'a EvalRow> {
    let direction = crate::search::Direction::of(result.higher_is_better);
    let goodness = |row: &EvalRow| {
        row.score
            .map_or(f64::MIN, |score| direction.normalized(score))
    };
    let is_flawed = |row: &&EvalRow| match row.score {
        Some(_) => result.unbounded || goodness(row) != 1.0,
        None => row.error.is_some(),
    };
    let mut worst: Vec<_> = rows.iter().filter(is_flawed).collect();
    worst.sort_by(|a, b| goodness(a).total_cmp(&goodness(b)));
    let mut seen = std::collections::HashSet::new();
    worst.retain(|row| seen.insert(&row.id));
    worst
}
