//! How well a judge agrees with a person, under the old rubric and the new.

use super::bootstrap::{Bootstrap, Pair};
use super::labels::{Labelled, labelled};
use super::score::distinct_rows;
use super::statistics::{Clusters, End};
use crate::data::verdicts::{FAIL, PASS};
use crate::record::RunRecord;
use crate::search::state::Fact;
use crate::search::{Evaluation, ScoredRow, SetMetric, Split};
use serde::Serialize;
use std::collections::HashSet;
use ts_rs::TS;

#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct Alignment {
    /// False if a run has no test of the winner, and so goes by the rows that picked it.
    pub held_out: bool,
    /// Under the rubric that was given, or the baseline.
    pub seed: Option<Agreement>,
    pub best: Agreement,
    /// Of all the rows that the best rubric was run on, test rows first.
    pub disagreements: Vec<Disagreement>,
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct Agreement {
    /// Cohen's: 1 is full agreement, and 0 is no more than by chance.
    pub kappa: Measure,
    /// The share of what the person failed that the judge passes.
    pub false_passes: Measure,
    /// The share of what the person passed that the judge fails.
    pub false_fails: Measure,
}

/// A figure with its 95% confidence interval, and the distinct rows that it rests on.
#[derive(Clone, Debug, Serialize, TS)]
pub struct Measure {
    pub value: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub rows: usize,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Disagreement {
    pub id: String,
    pub split: Split,
    /// The person's verdict. The judge gave the other.
    #[ts(type = "'pass' | 'fail'")]
    pub human: String,
    /// It has the judge's score and reasoning.
    pub feedback: Option<String>,
}

fn error_rate(results: &[Labelled], verdict: &str) -> Measure {
    let rows = results
        .iter()
        .filter(|one| one.result.expected().any(|label| label == verdict));
    let errors = Clusters::new(
        rows.clone()
            .map(|one| (one.group, f64::from(one.result.hits.is_empty()))),
    );
    Measure {
        value: (errors.count() > 0).then(|| errors.mean()),
        interval: (errors.count() > 1)
            .then(|| [errors.bound(End::Low, 0.0), errors.bound(End::High, 1.0)]),
        rows: distinct_rows(rows.map(|one| one.row)),
    }
}

impl Agreement {
    fn of(record: &RunRecord, evaluation: &Evaluation) -> Self {
        let results = labelled(record, evaluation);
        let pair = |one: &Labelled| Pair {
            group: one.group,
            old: None,
            new: one.result.clone(),
        };
        let kappa = Bootstrap::new(&SetMetric::Kappa, &Vec::from_iter(results.iter().map(pair)));
        Self {
            kappa: Measure {
                value: kappa.value(),
                interval: kappa.interval(),
                rows: distinct_rows(results.iter().map(|one| one.row)),
            },
            false_passes: error_rate(&results, FAIL),
            false_fails: error_rate(&results, PASS),
        }
    }
}

impl Alignment {
    /// `None` unless the rows have a person's verdicts.
    pub fn of(record: &RunRecord, old: Option<&Evaluation>, new: &Evaluation) -> Option<Self> {
        record.columns.human_field.as_ref()?;
        let searched = record
            .state
            .view()
            .evidence
            .facts
            .iter()
            .filter_map(|fact| match fact {
                Fact::Row(row) if row.cell.candidate == new.candidate.id => Some(row),
                _ => None,
            });
        let mut listed = HashSet::new();
        let disagreement = |row: &ScoredRow| {
            let human = row.measurement.labels.as_ref()?.misses.first()?;
            (row.counts() && listed.insert(row.cell.row)).then(|| Disagreement {
                id: record.data.row(row.cell.row).id.clone(),
                split: row.cell.row.split,
                human: human.clone(),
                feedback: record.outputs.notes(row.cell).feedback.clone(),
            })
        };
        Some(Self {
            held_out: new.split == Split::Test,
            seed: old.map(|old| Agreement::of(record, old)),
            best: Agreement::of(record, new),
            disagreements: new
                .rows
                .iter()
                .chain(searched)
                .filter_map(disagreement)
                .collect(),
        })
    }
}
