//! One prompt's score on the test rows, which is the same in a run and in an eval.

use super::bootstrap::{Bootstrap, Pair};
use super::statistics::{Clusters, End, FEWEST_ROWS};
use crate::search::{Direction, Evaluation, ScoredRow};
use std::collections::HashSet;

#[derive(Default)]
pub struct Score {
    /// The mean, or the metric of the whole set, over the rows that have a score. A row on which the prompt failed has the worst.
    pub value: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// The mean if each missing row had the worst score. `None` if the scale has no worst.
    pub worst_case: Option<f64>,
    pub scored_rows: usize,
}

pub fn distinct_rows<'a>(results: impl Iterator<Item = &'a ScoredRow>) -> usize {
    results
        .map(|result| result.cell.row)
        .collect::<HashSet<_>>()
        .len()
}

impl Score {
    /// A row that the scorer skips for `other` too is not missing. `groups` is `Dataset::test_groups`.
    pub fn of(
        evaluation: &Evaluation,
        other: Option<&Evaluation>,
        direction: Direction,
        groups: &[Option<usize>],
    ) -> Self {
        let skipped_for_other: HashSet<_> = (other.iter().flat_map(|other| &other.rows))
            .filter(|result| result.is_skipped())
            .map(|result| (result.cell.row, result.cell.sample))
            .collect();
        let (mut scored, mut missing) = (Vec::new(), 0);
        for result in &evaluation.rows {
            let Some(group) = groups[result.cell.row.index] else {
                continue;
            };
            if result.counts() && !result.is_crash() {
                scored.push((group, result));
            } else if !(result.is_skipped()
                && skipped_for_other.contains(&(result.cell.row, result.cell.sample)))
            {
                missing += 1;
            }
        }
        if scored.is_empty() {
            return Self::default();
        }
        let scored_rows = distinct_rows(scored.iter().map(|(_, result)| *result));
        if let Some(rules) = &evaluation.metric {
            let pairs = scored.iter().map(|(group, result)| Pair {
                group: *group,
                old: None,
                new: result.measurement.labels.clone().unwrap_or_default(),
            });
            let bootstrap = Bootstrap::new(&rules.metric, &Vec::from_iter(pairs));
            let [worst, _] = evaluation.label_extremes(other, &rules.metric);
            return Self {
                value: bootstrap.value(),
                interval: bootstrap.interval(),
                worst_case: rules.metric.of(worst.iter()),
                scored_rows,
            };
        }
        let scores = Clusters::new(scored.iter().map(|(group, result)| (*group, result.score)));
        let mean = scores.mean();
        let missing_share = missing as f64 / (missing + scored.len()) as f64;
        Self {
            value: Some(mean),
            interval: interval(&scores, direction),
            worst_case: match missing {
                0 => Some(mean),
                _ => direction
                    .is_bounded()
                    .then(|| mean + missing_share * (direction.worst() - mean)),
            },
            scored_rows,
        }
    }
}

/// On an unbounded scale, only the scores that were seen say how far a row can go.
fn interval(scores: &Clusters, direction: Direction) -> Option<[f64; 2]> {
    let [a, b] = direction.extremes(scores.means());
    let fewest = if direction.is_bounded() {
        2
    } else {
        FEWEST_ROWS
    };
    (scores.count() >= fewest && a != b).then(|| {
        [
            scores.bound(End::Low, a.min(b)),
            scores.bound(End::High, a.max(b)),
        ]
    })
}
