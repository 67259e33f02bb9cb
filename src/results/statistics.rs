//! Means with intervals, where rows that are not independent count as one.

use std::collections::BTreeMap;

pub const Z_95: f64 = 1.959_964;
/// The chance that the truth lies beyond one end of a 95% interval.
pub const TAIL: f64 = 0.025;
/// With fewer, even a clean sweep is more than 5% likely by chance.
pub const FEWEST_ROWS: usize = 6;

/// How many standard deviations a normal value exceeds with the chance `tail`.
pub fn deviations_beyond(tail: f64) -> f64 {
    let (mut low, mut high) = (0.0, 10.0);
    while high - low > 1e-9 {
        let middle = (low + high) / 2.0;
        if libm::erfc(middle / std::f64::consts::SQRT_2) / 2.0 > tail {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Low,
    High,
}

/// Values that belong together: the repeats of one row, and the copies of it.
pub struct Clusters {
    /// Each one's total and size.
    clusters: Vec<(f64, f64)>,
}

impl Clusters {
    /// From each value, and the cluster that it is in.
    pub fn new(values: impl IntoIterator<Item = (usize, f64)>) -> Self {
        let mut clusters = BTreeMap::new();
        for (cluster, value) in values {
            let (total, size) = clusters.entry(cluster).or_insert((0.0, 0.0));
            *total += value;
            *size += 1.0;
        }
        Self {
            clusters: clusters.into_values().collect(),
        }
    }

    pub fn count(&self) -> usize {
        self.clusters.len()
    }

    pub fn count_nonzero(&self) -> usize {
        self.clusters
            .iter()
            .filter(|(total, _)| total.abs() > 1e-12)
            .count()
    }

    fn size(&self) -> f64 {
        self.clusters
            .iter()
            .map(|(_, size)| size)
            .sum::<f64>()
            .max(1.0)
    }

    pub fn mean(&self) -> f64 {
        self.clusters
            .iter()
            .fold(0.0, |sum, (total, _)| sum + total)
            / self.size()
    }

    /// `None` with fewer than two clusters.
    pub fn standard_error(&self) -> Option<f64> {
        let (count, mean) = (self.count() as f64, self.mean());
        let squares: f64 = self
            .clusters
            .iter()
            .map(|(total, size)| (total - size * mean).powi(2))
            .sum();
        (count > 1.0).then(|| (squares * count / (count - 1.0)).sqrt() / self.size())
    }

    /// Each cluster's own mean.
    pub fn means(&self) -> impl Iterator<Item = f64> {
        self.clusters.iter().map(|(total, size)| total / size)
    }

    /// The low end of the mean's 95% interval, if values can be as low as `extreme`, or the high end if
    /// they can be that high.
    ///
    /// Student's interval takes the spread that it saw for the true one, and so claims certainty from a
    /// few rows that agree. This is Gaffke's bound: one more row is assumed, at the extreme, and the
    /// bound is a quantile of the mean under random weights. For values of 0 and 1 it is the
    /// Clopper-Pearson interval, and for their differences it agrees with the sign test.
    pub fn bound(&self, end: End, extreme: f64) -> f64 {
        self.bound_with_tail(end, extreme, TAIL)
    }

    pub fn bound_with_tail(&self, end: End, extreme: f64, tail: f64) -> f64 {
        let (mean, usual_size) = (self.mean(), self.size() / self.count().max(1) as f64);
        // A large cluster moves the mean more than a small one does.
        let weighted = self
            .clusters
            .iter()
            .map(|(total, size)| mean + (total - size * mean) / usual_size);
        let values: Vec<f64> = weighted.chain([extreme]).collect();
        let count = values.len() as f64;
        let centre = values.iter().sum::<f64>() / count;
        let moment = |power| {
            values
                .iter()
                .map(|value| (value - centre).powi(power))
                .sum::<f64>()
                / count
        };
        let deviation = (moment(2) / (count + 1.0)).sqrt();
        if deviation <= 1e-12 * centre.abs() {
            return centre;
        }
        // The Cornish-Fisher expansion, to the third moment.
        let skew = 2.0 * moment(3) / ((count + 1.0) * (count + 2.0)) / deviation.powi(3);
        let z = deviations_beyond(tail) * if end == End::Low { -1.0 } else { 1.0 };
        let bound = centre + deviation * (z + (z * z - 1.0) * skew / 6.0);
        match end {
            End::Low => bound.max(extreme).min(mean),
            End::High => bound.min(extreme).max(mean),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Rng;

    fn interval(values: impl IntoIterator<Item = f64>, least: f64) -> [f64; 2] {
        let clusters = Clusters::new(values.into_iter().enumerate());
        [
            clusters.bound(End::Low, least),
            clusters.bound(End::High, 1.0),
        ]
    }

    #[test]
    fn a_share_gets_the_clopper_pearson_interval() {
        for (right, rows, expected) in [
            (10, 10, [0.692, 1.0]),
            (8, 10, [0.444, 0.975]),
            (30, 100, [0.212, 0.400]),
        ] {
            let found = interval((0..rows).map(|row| f64::from(row < right)), 0.0);
            assert!(
                (0..2).all(|end| (found[end] - expected[end]).abs() < 0.02),
                "{found:?}"
            );
        }
    }

    #[test]
    fn six_wins_prove_a_gain_and_five_do_not_however_many_rows_tie() {
        for rows in [6, 10, 100, 5000] {
            let low = |wins| interval((0..rows).map(|row| f64::from(row < wins)), -1.0)[0];
            assert!(low(5) < 0.0 && low(6) > 0.0, "{rows}");
        }
    }

    #[test]
    fn listing_each_row_five_times_narrows_nothing() {
        let gains = [1.0, 1.0, 1.0, 1.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        let low = |times: usize| {
            Clusters::new(gains.into_iter().enumerate().cycle().take(10 * times))
                .bound(End::Low, -1.0)
        };
        assert!((low(1) - low(5)).abs() < 1e-12);
    }

    #[test]
    fn ten_high_scoring_rows_are_covered() {
        let mut rng = Rng::new(1);
        for (failing, spread) in [
            (0.05, 0.0),
            (0.15, 0.0),
            (0.3, 0.0),
            (0.1, 0.1),
            (0.25, 0.2),
        ] {
            let mut score = |failing| {
                if rng.float() < failing {
                    0.0
                } else {
                    1.0 - spread * rng.float()
                }
            };
            let truth = |failing: f64| (1.0 - failing) * (1.0 - spread / 2.0);
            let mut covered = [0, 0];
            for _ in 0..2000 {
                let scores = interval((0..10).map(|_| score(failing)), 0.0);
                let gains = interval((0..10).map(|_| score(0.02) - score(failing)), -1.0);
                covered[0] += usize::from((scores[0]..=scores[1]).contains(&truth(failing)));
                covered[1] +=
                    usize::from((gains[0]..=gains[1]).contains(&(truth(0.02) - truth(failing))));
            }
            assert!(
                covered.iter().all(|count| *count >= 1900),
                "{failing}: {covered:?}"
            );
        }
    }
}
