//! Accuracy by label, and the commonest confusions, for a task whose answers are a few labels.

use super::score::distinct_rows;
use crate::evaluate::UNREADABLE;
use crate::record::RunRecord;
use crate::search::{Cell, Evaluation, LabelResult, ScoredRow, Split};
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

/// A result that has a score, with its labels and its row's group.
pub struct Labelled<'a> {
    pub row: &'a ScoredRow,
    pub group: usize,
    pub result: LabelResult,
}

/// It is empty unless the answers are labels or JSON fields.
pub fn labelled<'a>(record: &RunRecord, evaluation: &'a Evaluation) -> Vec<Labelled<'a>> {
    let Some(reader) = record.labels else {
        return Vec::new();
    };
    let groups = match evaluation.split {
        Split::Test => record.data.test_groups(),
        split => Vec::from_iter(record.data.groups(split).into_iter().map(Some)),
    };
    let one = |row: &'a ScoredRow| {
        let output = || Some(record.outputs.answer(row.cell)?.output.clone());
        // Older journals have no labels.
        let read = || {
            reader.read(
                record.data.row(row.cell.row),
                row.measurement.measured,
                output,
            )
        };
        Some(Labelled {
            row,
            group: groups[row.cell.row.index]?,
            result: row.measurement.labels.clone().unwrap_or_else(read),
        })
    };
    evaluation
        .rows
        .iter()
        .filter(|row| row.counts())
        .filter_map(one)
        .collect()
}

/// What was expected and what was given, each as one name.
pub fn confusion_of(result: &LabelResult) -> [String; 2] {
    [
        Vec::from_iter(result.expected()),
        Vec::from_iter(result.given()),
    ]
    .map(|mut labels| {
        labels.sort();
        match &labels[..] {
            [] => NO_LABEL.into(),
            labels => Vec::from_iter(labels.iter().map(|label| label.as_str())).join(", "),
        }
    })
}

impl LabelBreakdown {
    /// `None` unless the expected answers are labels.
    pub fn of(record: &RunRecord, evaluation: &Evaluation) -> Option<Self> {
        record.labels.filter(|reader| !reader.reads_fields())?;
        let direction = record.task.direction();
        let mut by_label: BTreeMap<String, Vec<&ScoredRow>> = BTreeMap::new();
        let mut confusions: BTreeMap<[String; 2], usize> = BTreeMap::new();
        for Labelled { row, result, .. } in labelled(record, evaluation) {
            let [expected, got] = confusion_of(&result);
            if got != expected && !row.measurement.call_failed() {
                *confusions.entry([expected.clone(), got]).or_default() += 1;
            }
            if row.is_evidence() {
                by_label.entry(expected).or_default().push(row);
            }
        }
        let mut accuracy = Vec::new();
        for (label, rows) in by_label {
            let total: f64 = rows.iter().map(|row| direction.normalized(row.score)).sum();
            accuracy.push(LabelAccuracy {
                label,
                accuracy: total / rows.len() as f64,
                rows: distinct_rows(rows.into_iter()),
            });
        }
        accuracy.sort_by(|a, b| a.accuracy.total_cmp(&b.accuracy));
        let confusion = |([expected, got], count): ([String; 2], usize)| Confusion {
            expected,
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
