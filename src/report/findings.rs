//! The rows that a reader should look at, most important first.

use super::bad_labels;
use super::overview::Overview;
use super::scores::Call;
use crate::search::Split;
use serde::Serialize;
use std::collections::{HashMap, HashSet};
use ts_rs::TS;

/// A row counts as solved by a score in the better half of the scale.
const SOLVED: f64 = 0.5;
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, PartialEq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "FindingKind")]
pub enum Kind {
    /// The judge and the person disagree.
    Disputed,
    /// The winner does worse than the seed, or the candidate than the baseline.
    Broken,
    Fixed,
    /// The winner is not perfect, and no different from the seed.
    Wrong,
    /// Several candidates tried it, and none came close.
    Unsolved,
    /// Some candidate's call had an error.
    Errored,
}

pub struct Finding {
    pub kind: Kind,
    /// `None` if its rows are from any split.
    pub split: Option<Split>,
    pub rows: Vec<usize>,
    /// Those whose label is likely wrong, each with the answer that the strong candidates give, and their number.
    pub suspects: Vec<(usize, String, usize)>,
}

pub fn findings(overview: &Overview) -> Vec<Finding> {
    let mut findings = Vec::from_iter(disputed(overview));
    for kind in [Kind::Broken, Kind::Fixed, Kind::Wrong] {
        for split in [Split::Test, Split::Validation] {
            let rows: Vec<_> = (0..overview.scores.rows.len())
                .filter(|&row| {
                    overview.scores.rows[row].split == split
                        && overview
                            .before
                            .into_iter()
                            .chain([overview.after])
                            .all(|candidate| goodness(overview, candidate, row).is_some())
                })
                .collect();
            // That nothing broke is a finding too.
            if !rows.is_empty() && (overview.before.is_some() || kind == Kind::Wrong) {
                let weighed = rows
                    .into_iter()
                    .filter_map(|row| Some((row, weight(overview, kind, row)?)));
                findings.push(Finding {
                    kind,
                    split: Some(split),
                    rows: heaviest_first(weighed),
                    suspects: Vec::new(),
                });
            }
        }
    }
    let across_candidates = [
        (Kind::Unsolved, unsolved(overview)),
        (Kind::Errored, errored(overview)),
    ];
    for (kind, mut rows) in across_candidates
        .into_iter()
        .filter(|(_, rows)| !rows.is_empty())
    {
        let mut suspects = Vec::new();
        if kind == Kind::Unsolved {
            suspects = bad_labels::among(overview, &rows);
            let first = HashSet::<usize>::from_iter(suspects.iter().map(|(row, ..)| *row));
            rows.sort_by_key(|row| !first.contains(row));
        }
        findings.push(Finding {
            kind,
            split: None,
            rows,
            suspects,
        });
    }
    findings
}

/// In the order in which the result lists them.
fn disputed(overview: &Overview) -> Option<Finding> {
    let disagreements = &overview.breakdown().alignment.as_ref()?.disagreements;
    let rows = overview.scores.rows.iter().enumerate();
    let places = HashMap::<_, _>::from_iter(
        rows.map(|(at, row)| ((row.split, &overview.record.data.row(*row).id), at)),
    );
    let rows = disagreements
        .iter()
        .filter_map(|one| places.get(&(one.split, &one.id)));
    Some(Finding {
        kind: Kind::Disputed,
        split: None,
        rows: rows.copied().collect(),
        suspects: Vec::new(),
    })
}

fn heaviest_first(rows: impl Iterator<Item = (usize, f64)>) -> Vec<usize> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    rows.into_iter().map(|(row, _)| row).collect()
}

/// Higher is better, and a crash is lowest. `None` if the scorer skipped it.
fn of_call(overview: &Overview, call: &Call) -> Option<f64> {
    let score = call
        .score()
        .map(|score| overview.direction.normalized(score));
    score.or(call.has_error().then_some(f64::MIN))
}

/// The mean over repeats.
fn goodness(overview: &Overview, candidate: usize, row: usize) -> Option<f64> {
    let calls = overview.scores.of(candidate, row).iter();
    let scores: Vec<_> = calls.filter_map(|call| of_call(overview, call)).collect();
    (!scores.is_empty()).then(|| scores.iter().map(|score| score / scores.len() as f64).sum())
}

/// How strong a case of its kind the row is, if it is one.
fn weight(overview: &Overview, kind: Kind, row: usize) -> Option<f64> {
    let after = goodness(overview, overview.after, row)?;
    let gain = match overview.before {
        Some(before) => after - goodness(overview, before, row)?,
        None => 0.0,
    };
    match kind {
        Kind::Broken => (gain < -ROUNDING).then_some(-gain),
        Kind::Fixed => (gain > ROUNDING).then_some(gain),
        _ => {
            let is_imperfect = !overview.direction.is_bounded() || after < 1.0 - ROUNDING;
            (is_imperfect && gain.abs() <= ROUNDING).then_some(-after)
        }
    }
}

/// Those that the most candidates tried come first. A call with an error says nothing of the label.
fn unsolved(overview: &Overview) -> Vec<usize> {
    if !overview.direction.is_bounded() || overview.record.task.fixed_tasks {
        return Vec::new();
    }
    let mut tries = vec![(0u32, 0.0_f64); overview.scores.rows.len()];
    for calls in &overview.scores.calls {
        for repeats in calls.chunk_by(|a, b| a.row == b.row) {
            let answered = repeats.iter().filter(|call| !call.has_error());
            if let Some(score) = answered
                .filter_map(|call| of_call(overview, call))
                .reduce(f64::max)
            {
                let (count, best) = &mut tries[repeats[0].row];
                (*count, *best) = (*count + 1, best.max(score));
            }
        }
    }
    let rows = tries
        .into_iter()
        .enumerate()
        .filter(|(_, (count, best))| *count > 1 && *best < SOLVED);
    heaviest_first(rows.map(|(row, (count, _))| (row, count.into())))
}

fn errored(overview: &Overview) -> Vec<usize> {
    let mut errors = vec![0.0; overview.scores.rows.len()];
    for call in overview
        .scores
        .calls
        .iter()
        .flatten()
        .filter(|call| call.has_error())
    {
        errors[call.row] += 1.0;
    }
    heaviest_first(
        errors
            .into_iter()
            .enumerate()
            .filter(|(_, count)| *count > 0.0),
    )
}

impl Finding {
    pub fn title(&self, overview: &Overview) -> String {
        let rows = match self.split {
            Some(Split::Test) if overview.run().is_some() => "Test rows",
            Some(Split::Validation) => "Validation rows",
            _ => "Rows",
        };
        let what = match self.kind {
            Kind::Disputed => "on which judge and person disagree",
            Kind::Broken => "broken",
            Kind::Fixed => "fixed",
            Kind::Wrong if !overview.direction.is_bounded() && overview.before.is_some() => {
                "unchanged, worst first"
            }
            Kind::Wrong if !overview.direction.is_bounded() => "from worst to best",
            Kind::Wrong if overview.before.is_some() => "still wrong",
            Kind::Wrong => "wrong, worst first",
            Kind::Unsolved => "that nothing solves",
            Kind::Errored => "on which a call failed",
        };
        format!("{rows} {what}: {}", self.rows.len())
    }
}
