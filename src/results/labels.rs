//! Accuracy by label, and the commonest confusions, for a task whose answers are a few labels.

use crate::answer::{Labels, stated};
use crate::data::labels;
use crate::evaluate::UNREADABLE;
use crate::json;
use crate::record::RunRecord;
use crate::search::{Cell, Evaluation};
use serde::Serialize;
use std::collections::BTreeMap;
use ts_rs::TS;

const MOST_CONFUSIONS: usize = 10;
const NO_LABEL: &str = "(no label)";

/// Given when the expected answers are a few labels.
#[derive(Clone, Debug, Serialize, TS)]
pub struct LabelBreakdown {
    /// Worst first.
    pub accuracy: Vec<LabelAccuracy>,
    /// Commonest first.
    pub confusions: Vec<Confusion>,
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct LabelAccuracy {
    pub label: String,
    pub rows: usize,
    pub accuracy: f64,
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct Confusion {
    pub expected: String,
    /// The label that the output gave, or `(no label)`.
    pub got: String,
    pub count: usize,
}

impl LabelBreakdown {
    /// Of an evaluation on the test rows. `None` unless the expected column holds labels.
    pub fn of(record: &RunRecord, evaluation: &Evaluation) -> Option<Self> {
        let (outputs, direction) = (record.outputs, record.task.direction());
        let labels = labels(&record.data.test, record.expected_column)?;
        let reader = Labels::of(&labels.iter().map(|label| vec![label.clone()]).collect());
        let mut scores: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        let mut confusions: BTreeMap<(&str, String), usize> = BTreeMap::new();
        for row in evaluation.rows.iter().filter(|row| row.is_evidence()) {
            let expected = labels[row.cell.row.index].as_str();
            scores
                .entry(expected)
                .or_default()
                .push(direction.normalized(row.score));
            if let (true, Some(answer)) = (row.is_mistake(direction), outputs.answer(row.cell)) {
                let mut given = stated(&json::as_text(&answer.output), &reader);
                given.sort();
                let got = match given.len() {
                    1 => given.concat(),
                    2.. if reader.are_sets => given.join(", "),
                    _ => NO_LABEL.into(),
                };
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
}

/// How many of an evaluation's outputs a built-in scorer found no single answer in.
pub fn unreadable_outputs(record: &RunRecord, cells: impl Iterator<Item = Cell>) -> usize {
    cells
        .filter(|cell| record.outputs.notes(*cell).scorer_response[UNREADABLE] == true)
        .count()
}
