//! Accuracy by label, and the commonest confusions, for a task whose answers are a few labels.

use crate::data::{Rows, labels};
use crate::log::Outputs;
use crate::search::{Direction, Evaluation};
use crate::{json, text};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_CONFUSIONS: usize = 10;
const OUTPUT_CHARS: usize = 60;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LabelBreakdown {
    /// Worst first.
    pub accuracy: Vec<LabelAccuracy>,
    /// Commonest first.
    pub confusions: Vec<Confusion>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LabelAccuracy {
    pub label: String,
    pub rows: usize,
    pub accuracy: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confusion {
    pub expected: String,
    pub got: String,
    pub count: usize,
}

impl LabelBreakdown {
    /// `None` unless `field` holds labels.
    pub fn of(
        evaluation: &Evaluation,
        rows: &Rows,
        field: &str,
        outputs: &Outputs,
        direction: Direction,
    ) -> Option<Self> {
        let labels = labels(rows, field)?;
        let mut scores: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        let mut confusions: BTreeMap<(&str, String), usize> = BTreeMap::new();
        for row in evaluation.rows.iter().filter(|row| row.is_evidence()) {
            let expected = labels[row.cell.row.index].as_str();
            scores
                .entry(expected)
                .or_default()
                .push(direction.normalized(row.score));
            if let (true, Some(answer)) = (row.is_mistake(direction), outputs.answer(row.cell)) {
                let got = text::excerpt(json::as_text(&answer.output).trim(), OUTPUT_CHARS);
                if got != expected {
                    *confusions.entry((expected, got)).or_default() += 1;
                }
            }
        }
        let mut accuracy = Vec::new();
        for (label, scores) in scores {
            accuracy.push(LabelAccuracy {
                label: label.into(),
                rows: labels.iter().filter(|other| *other == label).count(),
                accuracy: scores.iter().sum::<f64>() / scores.len() as f64,
            });
        }
        accuracy.sort_by(|a, b| a.accuracy.total_cmp(&b.accuracy));
        let confusion = |((expected, got), count): ((&str, String), usize)| Confusion {
            expected: expected.into(),
            got,
            count,
        };
        let mut confusions: Vec<_> = confusions.into_iter().map(confusion).collect();
        confusions.sort_by_key(|confusion| std::cmp::Reverse(confusion.count));
        confusions.truncate(MOST_CONFUSIONS);
        Some(Self {
            accuracy,
            confusions,
        })
    }

    /// At most `most` of each, in words.
    pub fn lines(&self, most: usize) -> Vec<String> {
        let accuracy = self.accuracy.iter().take(most).map(
            |LabelAccuracy {
                 label,
                 rows,
                 accuracy,
             }| { format!("{label} {:.0}% of {rows}", 100.0 * accuracy) },
        );
        let rest = self.accuracy.len().saturating_sub(most);
        let rest = (rest > 0).then(|| format!("and {rest} more"));
        let mut lines = vec![format!(
            "Accuracy by label, worst first: {}.",
            accuracy.chain(rest).collect::<Vec<_>>().join(", ")
        )];
        let confusions = self.confusions.iter().take(most.min(5));
        let confusions: Vec<_> = confusions
            .map(|one| format!("{} as {:?} ({})", one.expected, one.got, one.count))
            .collect();
        if !confusions.is_empty() {
            lines.push(format!("Commonest confusions: {}.", confusions.join(", ")));
        }
        lines
    }
}
