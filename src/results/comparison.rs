//! Whether one candidate really beats another on the same rows.

use super::gain::{Gain, RowGain, row_gains, seen};
use super::labels::LabelBreakdown;
use super::score::{Score, distinct_rows};
use super::statistics::{Clusters, TAIL};
use crate::record::RunRecord;
use crate::search::{Evaluation, Metrics};
use serde::Serialize;
use std::collections::HashMap;
use ts_rs::TS;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Better,
    Worse,
    Unclear,
    Unchanged,
}

/// The seed and the winner, or a baseline and a candidate, on the test rows.
#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename = "TestComparison", rename_all = "camelCase")]
pub struct Comparison {
    /// The rows that were compared.
    pub rows: usize,
    /// Rows that are not in the gain: a side has no score, or the search could learn from them.
    pub left_out: usize,
    /// Rows that could have gone either way: the scorer gave a side no score, or both sides failed.
    pub missing_rows: usize,
    /// Each side's own score, as an eval would give it. These three are null if no row has a score.
    pub seed_score: Option<f64>,
    pub best_score: Option<f64>,
    /// Positive if the winner is better, in either direction of score.
    pub gain: Option<f64>,
    /// The gain's 95% paired confidence interval, which allows for the missing rows. Too few rows give none.
    pub interval: Option<[f64; 2]>,
    pub verdict: Conclusion,
    /// The rows on which the two scored differently. A verdict of better or worse takes at least six.
    pub differing_rows: usize,
    /// If it is unclear: about how many distinct rows would prove a gain of this size.
    pub rows_to_settle: Option<u64>,
    /// Present if a margin was given, or a model to match.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub margin: Option<Margin>,
    /// The winner's, if rows were repeated.
    pub noise: Option<Noise>,
    pub labels: Option<LabelBreakdown>,
    /// An earlier winner of this run was tested on the same rows.
    pub reused: bool,
    #[ts(type = "Metrics")]
    pub seed_metrics: Metrics,
    #[ts(type = "Metrics")]
    pub best_metrics: Metrics,
    /// The requirements that the winner misses on these rows.
    pub unmet_requirements: Vec<String>,
    /// A loss is not proven, but only for want of rows.
    #[serde(skip)]
    pub may_be_worse: bool,
}

/// Whether the new prompt is no worse than the old by more than a margin.
#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct Margin {
    pub size: f64,
    pub is_proven: bool,
    /// The low end of the gain's interval, allowing for more than two models, and for calls of the old prompt that failed.
    pub least_gain: Option<f64>,
    /// If it is not proven and seems true: about how many distinct rows would prove it.
    pub rows_to_settle: Option<u64>,
}

/// How much one candidate's score on one row varies between repeats.
#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct Noise {
    pub repeats: u32,
    /// The share of rows whose score was not always the same.
    pub varying_share: f64,
    pub deviation: f64,
}

impl Noise {
    /// `None` without repeats.
    pub fn of(evaluation: &Evaluation) -> Option<Self> {
        let mut by_row: HashMap<usize, Vec<f64>> = HashMap::new();
        for row in evaluation
            .rows
            .iter()
            .filter(|row| row.is_evidence() && !row.is_crash())
        {
            by_row
                .entry(row.cell.row.index)
                .or_default()
                .push(row.score);
        }
        let mut variances = Vec::new();
        for scores in by_row.values().filter(|scores| scores.len() > 1) {
            // Measured from the first score, so that equal scores give exactly 0.
            let count = scores.len() as f64;
            let sum = |power| {
                scores
                    .iter()
                    .map(|score| (score - scores[0]).powi(power))
                    .sum::<f64>()
            };
            variances.push((sum(2) - sum(1).powi(2) / count) / (count - 1.0));
        }
        variances.sort_by(f64::total_cmp);
        let rows = variances.len() as f64;
        (rows > 0.0).then(|| Self {
            repeats: by_row.values().map(Vec::len).max().unwrap_or(0) as u32,
            varying_share: variances.iter().filter(|variance| **variance > 0.0).count() as f64
                / rows,
            deviation: (variances.iter().sum::<f64>() / rows).sqrt(),
        })
    }
}

/// Of two results on the test rows. `finalists` is how many prompts get such a chance to be within a margin.
pub fn compare_results(
    record: &RunRecord,
    seed: &Evaluation,
    best: &Evaluation,
    finalists: usize,
) -> Comparison {
    let (state, rules) = (record.state, record.state.rules());
    let (direction, groups) = (rules.direction, &record.data.test_groups());
    let gains = row_gains(seed, best, direction, groups, false);
    let (gain, is_same) = (
        Gain::of(&gains, best, direction, TAIL),
        std::ptr::eq(seed, best),
    );
    let [may_fall, may_rise] = [0, 1].map(|end| gains.iter().any(|gain| gain.is_open[end]));
    let interval = gain.interval;
    let verdict = match interval {
        _ if is_same => Conclusion::Unchanged,
        Some([low, _]) if low > 0.0 && !may_fall => Conclusion::Better,
        Some([_, high]) if high < 0.0 && !may_rise => Conclusion::Worse,
        _ => Conclusion::Unclear,
    };
    let interval = interval.filter(|_| verdict != Conclusion::Unclear || !(may_fall || may_rise));
    let rows = distinct_rows(
        gains
            .iter()
            .filter(|gain| gain.seen.is_some())
            .map(|gain| gain.results[1]),
    );
    let is_missing =
        |gain: &&RowGain| gain.seen.is_none() || gain.range[0] != gain.range[1] || gain.is_open[0];
    let missing_rows = distinct_rows(gains.iter().filter(is_missing).map(|gain| gain.results[1]));
    let may_differ = gains.iter().filter(|gain| gain.range != [0.0; 2]);
    let differing = Clusters::new(may_differ.map(|gain| (gain.group, 1.0))).count();
    let is_unclear = verdict == Conclusion::Unclear;
    let margin = record.gates.margin().map(|size| {
        // An outage of the old model must not make the new one seem as good.
        let gains = row_gains(seed, best, direction, groups, true);
        let may_fall =
            may_fall || (!direction.is_bounded() && seed.rows.iter().any(|row| row.is_crash()));
        // Together, the finalists have a 5% chance of passing by luck.
        let gain = Gain::of(
            &gains,
            best,
            direction,
            2.0 * TAIL / finalists.max(2) as f64,
        );
        // The new prompt may be wrong on every row that has no expected answer.
        let lost = record.data.unanswered as f64 / (record.data.unanswered + rows).max(1) as f64;
        let may_fall = may_fall || (lost > 0.0 && !direction.is_bounded());
        let least_gain = gain
            .interval
            .filter(|_| !may_fall)
            .map(|[low, _]| low * (1.0 - lost) - lost);
        let is_proven = is_same || least_gain.is_some_and(|least| least >= -size);
        Margin {
            size,
            is_proven,
            least_gain,
            rows_to_settle: gain
                .rows_to_prove_within((size - lost) / (1.0 - lost))
                .filter(|_| !is_proven && !may_fall),
        }
    });
    Comparison {
        rows,
        left_out: groups.len() - rows + record.data.left_out,
        missing_rows,
        seed_score: Score::of(seed, Some(best), direction, groups).value,
        best_score: Score::of(best, Some(seed), direction, groups).value,
        gain: gain.seen,
        interval,
        verdict,
        differing_rows: seen(&gains).count_nonzero(),
        rows_to_settle: (gain.rows_to_settle(differing))
            .filter(|_| is_unclear && interval.is_some()),
        margin,
        noise: Noise::of(best),
        labels: LabelBreakdown::of(record, best),
        reused: state.candidates_tested() > if is_same { 1 } else { 2 },
        seed_metrics: seed.metrics(),
        best_metrics: best.metrics(),
        unmet_requirements: best
            .unmet(&rules.requirements, seed)
            .iter()
            .map(ToString::to_string)
            .collect(),
        may_be_worse: is_unclear && (gain.seen.is_none() || may_fall || gain.points_to_a_loss),
    }
}
