//! What one prompt gains over another on the same rows, and how sure that is.

use super::bootstrap::{Bootstrap, Pair};
use super::statistics::{Clusters, End, FEWEST_ROWS, Z_95, deviations_beyond};
use crate::search::{Direction, Evaluation, LabelCounts, ScoredRow, SetMetric};

/// Up to this many rows say nothing of how large a difference on another row could be.
const FEW_ROWS: f64 = 10.0;
/// A gain of this many standard errors is found four times in five.
const ERRORS_TO_SETTLE: f64 = 2.8;

/// What the new prompt gained on one run of one row.
pub struct RowGain<'a> {
    pub group: usize,
    /// The old result, and the new.
    pub results: [&'a ScoredRow; 2],
    /// Whether each of those could have gone either way.
    is_missing: [bool; 2],
    /// `None` if a side has no score.
    pub seen: Option<f64>,
    /// The least and the most that it could be. They differ if the row is missing.
    pub range: [f64; 2],
    /// On an unbounded scale: whether it could be any amount below that range, and above it.
    pub is_open: [bool; 2],
}

pub fn row_gains<'a>(
    old: &'a Evaluation,
    new: &'a Evaluation,
    direction: Direction,
    groups: &[Option<usize>],
    excuses_old_failures: bool,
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
        let mut is_missing =
            results.map(|result| !result.counts() || (is_neithers && result.measurement.failed()));
        is_missing[0] |= excuses_old_failures && before.measurement.failed();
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
fn interval(
    least: &Clusters,
    most: &Clusters,
    direction: Direction,
    tail: f64,
) -> Option<[f64; 2]> {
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
            least.bound_with_tail(End::Low, -extreme, tail),
            most.bound_with_tail(End::High, extreme, tail),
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
pub struct Gain {
    pub seen: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// The least and the most that the missing rows could make it, each with its standard error.
    ends: [(f64, f64); 2],
    groups: usize,
    pub points_to_a_loss: bool,
}

pub fn seen(gains: &[RowGain]) -> Clusters {
    Clusters::new(
        gains
            .iter()
            .filter_map(|gain| Some((gain.group, gain.seen?))),
    )
}

fn gain_in_mean(gains: &[RowGain], direction: Direction, tail: f64) -> Gain {
    let seen = seen(gains);
    let [least, most] =
        [0, 1].map(|end| Clusters::new(gains.iter().map(|gain| (gain.group, gain.range[end]))));
    Gain {
        seen: (seen.count() > 0).then(|| seen.mean()),
        interval: interval(&least, &most, direction, tail),
        ends: [&least, &most].map(|end| (end.mean(), end.standard_error().unwrap_or(0.0))),
        groups: least.count(),
        points_to_a_loss: points_to_a_loss(&least),
    }
}

fn gain_in_metric(gains: &[RowGain], metric: &SetMetric, tail: f64) -> Gain {
    // With an `end`, what is missing goes that way.
    let bootstrap = |end: Option<End>| {
        let labels = |gain: &RowGain, side: usize| {
            let labels = gain.results[side].measurement.labels.clone();
            labels.unwrap_or_default()
        };
        let mut counts = [0, 1].map(|side| {
            let known = gains.iter().filter(|gain| !gain.is_missing[side]);
            LabelCounts::of(&Vec::from_iter(known.map(|gain| labels(gain, side))))
        });
        let pair = |gain: &RowGain| {
            let [old, new] = [0, 1].map(|side| {
                let result = labels(gain, side);
                let [_, best] = result.extremes();
                match end.filter(|_| gain.is_missing[side]) {
                    None => result,
                    Some(end) if (end == End::Low) == (side == 1) => {
                        metric.add_worst(&mut counts[side], &result)
                    }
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
        Bootstrap::new(metric, &Vec::from_iter(rows.map(pair))).with_tail(tail)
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
            (least_gain, (least_gain - low) / deviations_beyond(tail)),
            (most_gain, (high - most_gain) / deviations_beyond(tail)),
        ],
        groups: least.groups(),
        points_to_a_loss: least_gain < -1e-9 && (least.groups() < FEWEST_ROWS || is_clear_loss()),
    }
}

impl Gain {
    /// `tail` is the chance that the truth lies beyond each end of the interval.
    pub fn of(gains: &[RowGain], new: &Evaluation, direction: Direction, tail: f64) -> Self {
        match &new.metric {
            Some(rules) => gain_in_metric(gains, &rules.metric, tail),
            None => gain_in_mean(gains, direction, tail),
        }
    }

    /// `None` if there is no gain or loss to prove, or if the missing rows could turn it round.
    pub fn rows_to_settle(&self, differing: usize) -> Option<u64> {
        let [low, high] = self.interval?;
        let by_differing = FEWEST_ROWS as f64 / differing.max(1) as f64;
        let times = match self.ends {
            [(gain, error), _] if gain > 1e-9 => times_as_many(gain, error, gain - low),
            [_, (gain, error)] if gain < -1e-9 => times_as_many(-gain, error, high - gain),
            _ => return None,
        };
        Some(self.rows(times.max(by_differing)))
    }

    /// The same, to prove that a loss is within `margin`. `None` if it seems not to be.
    pub fn rows_to_prove_within(&self, margin: f64) -> Option<u64> {
        let ((gain, error), [low, _]) = (self.ends[0], self.interval?);
        (gain + margin > 1e-9).then(|| self.rows(times_as_many(gain + margin, error, gain - low)))
    }

    fn rows(&self, times: f64) -> u64 {
        let needed = (self.groups as f64 * times).ceil();
        // Two digits are all that it is good for.
        let unit = 10f64.powf((needed.log10().floor() - 1.0).max(0.0));
        ((needed / unit).ceil() * unit) as u64
    }
}

/// How many times the rows it takes to prove a lead, whose interval now reaches this far back.
fn times_as_many(lead: f64, error: f64, reach: f64) -> f64 {
    (ERRORS_TO_SETTLE * error / lead).powi(2).max(reach / lead)
}
