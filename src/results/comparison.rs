//! Whether one candidate really beats another on the same rows.

use super::bootstrap::{Bootstrap, Pair};
use super::labels::LabelBreakdown;
use super::score::{Score, distinct_rows};
use super::statistics::{Clusters, End, FEWEST_ROWS, Z_95};
use crate::record::RunRecord;
use crate::search::{CandidateId, Direction, Evaluation, Metrics, ScoredRow, SetMetric};
use serde::Serialize;
use std::collections::HashMap;
use ts_rs::TS;

/// Up to this many rows say nothing of how large a difference on another row could be.
const FEW_ROWS: f64 = 10.0;
/// A gain of this many standard errors is found four times in five.
const ERRORS_TO_SETTLE: f64 = 2.8;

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

/// What the new prompt gained on one run of one row.
struct RowGain<'a> {
    group: usize,
    /// The old result, and the new.
    results: [&'a ScoredRow; 2],
    /// Whether each of those could have gone either way.
    is_missing: [bool; 2],
    /// `None` if a side has no score.
    seen: Option<f64>,
    /// The least and the most that it could be. They differ if the row is missing.
    range: [f64; 2],
    /// On an unbounded scale: whether it could be any amount below that range, and above it.
    is_open: [bool; 2],
}

fn row_gains<'a>(
    old: &'a Evaluation,
    new: &'a Evaluation,
    direction: Direction,
    groups: &[Option<usize>],
) -> Vec<RowGain<'a>> {
    let [worst, best] = direction.extremes(old.scores().chain(new.scores()));
    let score = |result: &ScoredRow| {
        if result.is_crash() {
            worst
        } else {
            result.score
        }
    };
    let mut gains = Vec::new();
    for (before, after) in old.rows.iter().zip(&new.rows) {
        let Some(group) = groups[after.cell.row.index] else {
            continue;
        };
        if before.is_skipped() && after.is_skipped() {
            continue;
        }
        let both_count = before.counts() && after.counts();
        // A failure that both prompts have may be the row's, and so says nothing of either.
        let is_neithers = both_count && !before.is_comparable(after);
        let results = [before, after];
        let is_missing =
            results.map(|result| !result.counts() || (is_neithers && result.measurement.failed()));
        let [[old_worst, old_best], [new_worst, new_best]] =
            [0, 1].map(|side| match is_missing[side] {
                true => [worst, best],
                false => [score(results[side]); 2],
            });
        gains.push(RowGain {
            group,
            results,
            is_missing,
            is_open: [after, before]
                .map(|loser| !direction.is_bounded() && (!both_count || loser.is_crash())),
            seen: both_count.then(|| direction.gain(score(before), score(after))),
            range: [
                direction.gain(old_best, new_worst),
                direction.gain(old_worst, new_best),
            ],
        });
    }
    gains
}

/// The interval allows for one more row, as far from a tie as any was. If few rows were seen, or
/// none differed, it may be as far as the scale goes.
fn interval(least: &Clusters, most: &Clusters, direction: Direction) -> Option<[f64; 2]> {
    let largest = least
        .means()
        .chain(most.means())
        .map(f64::abs)
        .fold(0.0, f64::max);
    let (extreme, fewest_rows) = match direction.is_bounded() {
        true if largest < 1e-12 => (1.0, 2),
        true => (largest.max(FEW_ROWS / least.count() as f64).min(1.0), 2),
        false => (largest, FEWEST_ROWS),
    };
    (least.count() >= fewest_rows && extreme > 0.0).then(|| {
        [
            least.bound(End::Low, -extreme),
            most.bound(End::High, extreme),
        ]
    })
}

/// Whether these gains point to a loss, with no allowance for rows that were not seen.
fn points_to_a_loss(gains: &Clusters) -> bool {
    let is_clear = gains
        .standard_error()
        .is_some_and(|error| gains.mean() + Z_95 * error < 0.0);
    let enough_differ = gains.count_nonzero() >= FEWEST_ROWS.min(gains.count().div_ceil(2));
    gains.mean() < -1e-9 && (gains.count() < FEWEST_ROWS || (is_clear && enough_differ))
}

/// A gain, and how sure it is. The interval runs from the worst that the missing rows could be to the best, so a
/// verdict stands only if they could not overturn it.
struct Gain {
    seen: Option<f64>,
    interval: Option<[f64; 2]>,
    /// The least and the most that the missing rows could make it, each with its standard error.
    ends: [(f64, f64); 2],
    groups: usize,
    points_to_a_loss: bool,
}

fn gain_in_mean(gains: &[RowGain], seen: &Clusters, direction: Direction) -> Gain {
    let [least, most] =
        [0, 1].map(|end| Clusters::new(gains.iter().map(|gain| (gain.group, gain.range[end]))));
    Gain {
        seen: (seen.count() > 0).then(|| seen.mean()),
        interval: interval(&least, &most, direction),
        ends: [&least, &most].map(|end| (end.mean(), end.standard_error().unwrap_or(0.0))),
        groups: least.count(),
        points_to_a_loss: points_to_a_loss(&least),
    }
}

fn gain_in_metric(gains: &[RowGain], metric: &SetMetric) -> Gain {
    // With an `end`, what is missing goes that way.
    let bootstrap = |end: Option<End>| {
        let pair = |gain: &RowGain| {
            let [old, new] = [0, 1].map(|side| {
                let result = gain.results[side]
                    .measurement
                    .labels
                    .clone()
                    .unwrap_or_default();
                let [worst, best] = result.extremes();
                match end.filter(|_| gain.is_missing[side]) {
                    None => result,
                    Some(end) if (end == End::Low) == (side == 1) => worst,
                    Some(_) => best,
                }
            });
            Pair {
                group: gain.group,
                old: Some(old),
                new,
            }
        };
        let rows = gains
            .iter()
            .filter(|gain| end.is_some() || gain.seen.is_some());
        Bootstrap::new(metric, &Vec::from_iter(rows.map(pair)))
    };
    let [least, most] = [End::Low, End::High].map(|end| bootstrap(Some(end)));
    let interval = least.bound(End::Low).zip(most.bound(End::High));
    let [least_gain, most_gain] = [&least, &most].map(|end| end.value().unwrap_or(0.0));
    let (low, high) = interval.unwrap_or((least_gain, most_gain));
    let is_clear_loss = || least.bound_as_seen(End::High).is_none_or(|high| high < 0.0);
    Gain {
        seen: bootstrap(None).value(),
        interval: interval.map(Into::into),
        ends: [
            (least_gain, (least_gain - low) / Z_95),
            (most_gain, (high - most_gain) / Z_95),
        ],
        groups: least.groups(),
        points_to_a_loss: least_gain < -1e-9 && (least.groups() < FEWEST_ROWS || is_clear_loss()),
    }
}

/// `None` until both have been tested.
pub fn compare(record: &RunRecord, old: CandidateId, new: CandidateId) -> Option<Comparison> {
    let (state, rules) = (record.state, record.state.rules());
    let (seed, best) = (state.test_result(old)?, state.test_result(new)?);
    let (direction, groups) = (rules.direction, &record.data.test_groups());
    let gains = row_gains(seed, best, direction, groups);
    let seen = Clusters::new(
        gains
            .iter()
            .filter_map(|gain| Some((gain.group, gain.seen?))),
    );
    let gain = match &rules.metric {
        Some(rules) => gain_in_metric(&gains, &rules.metric),
        None => gain_in_mean(&gains, &seen, direction),
    };
    let [may_fall, may_rise] = [0, 1].map(|end| gains.iter().any(|gain| gain.is_open[end]));
    let interval = gain.interval;
    let verdict = match interval {
        _ if seed.candidate.id == best.candidate.id => Conclusion::Unchanged,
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
    Some(Comparison {
        rows,
        left_out: groups.len() - rows + record.data.left_out,
        missing_rows,
        seed_score: Score::of(seed, Some(best), direction, groups).mean,
        best_score: Score::of(best, Some(seed), direction, groups).mean,
        gain: gain.seen,
        interval,
        verdict,
        differing_rows: seen.count_nonzero(),
        rows_to_settle: interval
            .filter(|_| is_unclear)
            .and_then(|interval| rows_to_settle(&gain, interval, differing)),
        noise: Noise::of(best),
        labels: LabelBreakdown::of(record, best),
        reused: state.candidates_tested() > if old == new { 1 } else { 2 },
        seed_metrics: seed.metrics(),
        best_metrics: best.metrics(),
        unmet_requirements: best
            .unmet(&rules.requirements, seed)
            .iter()
            .map(ToString::to_string)
            .collect(),
        may_be_worse: is_unclear && (gain.seen.is_none() || may_fall || gain.points_to_a_loss),
    })
}

/// `None` if there is no gain or loss to prove, or if the missing rows could turn it round.
fn rows_to_settle(found: &Gain, interval: [f64; 2], differing: usize) -> Option<u64> {
    let ((gain, error), bound) = match found.ends {
        [least, _] if least.0 > 1e-9 => (least, interval[0]),
        [_, most] if most.0 < -1e-9 => (most, interval[1]),
        _ => return None,
    };
    let by_spread = (ERRORS_TO_SETTLE * error / gain).powi(2);
    let by_interval = ((gain - bound) / gain).abs();
    let by_differing = FEWEST_ROWS as f64 / differing.max(1) as f64;
    let needed = (found.groups as f64 * by_spread.max(by_interval).max(by_differing)).ceil();
    // Two digits are all that it is good for.
    let unit = 10f64.powf((needed.log10().floor() - 1.0).max(0.0));
    Some(((needed / unit).ceil() * unit) as u64)
}
