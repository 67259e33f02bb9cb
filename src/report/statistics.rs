//! Means with intervals, where rows that are not independent count as one.

use std::collections::BTreeMap;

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

    /// The mean's 95% Student's t interval.
    pub fn interval(&self) -> Option<[f64; 2]> {
        let margin = self.standard_error()? * t_quantile(self.count() - 1);
        Some([self.mean() - margin, self.mean() + margin])
    }

    /// Wilson's 95% interval, for values that are 0 or 1. Unlike Student's, it does not claim
    /// certainty from a few rows that are all right.
    pub fn share_interval(&self) -> Option<[f64; 2]> {
        const Z: f64 = 1.959_964;
        let (share, error) = (self.mean(), self.standard_error()?);
        let by_spread = share * (1.0 - share) / error.powi(2) + 1.0;
        let rows = if error > 1e-12 {
            by_spread.min(self.size())
        } else {
            self.count() as f64
        };
        let centre = share + Z * Z / (2.0 * rows);
        let margin = Z * (share * (1.0 - share) / rows + (Z / (2.0 * rows)).powi(2)).sqrt();
        Some([centre - margin, centre + margin].map(|end| end / (1.0 + Z * Z / rows)))
    }
}

/// The 97.5% point: tabled for few degrees of freedom, and a Cornish-Fisher series beyond.
fn t_quantile(degrees: usize) -> f64 {
    let series = |v: f64| {
        1.959_964
            + 2.372_27 / v
            + 2.822_50 / v.powi(2)
            + 2.555_85 / v.powi(3)
            + 1.589_53 / v.powi(4)
    };
    [12.706, 4.303, 3.182, 2.776]
        .get(degrees - 1)
        .copied()
        .unwrap_or_else(|| series(degrees as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    const GAINS: [f64; 10] = [1.0, 1.0, 1.0, 1.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0];

    fn near(interval: Option<[f64; 2]>, expected: [f64; 2]) -> bool {
        interval
            .unwrap()
            .iter()
            .zip(expected)
            .all(|(end, expected)| (end - expected).abs() < 1e-3)
    }

    #[test]
    fn quantiles_match_the_tables() {
        for (degrees, expected) in [
            (1, 12.706),
            (5, 2.571),
            (10, 2.228),
            (30, 2.042),
            (1000, 1.962),
        ] {
            assert!((t_quantile(degrees) - expected).abs() < 1e-3, "{degrees}");
        }
    }

    #[test]
    fn listing_each_row_five_times_narrows_nothing() {
        for times in [1, 5] {
            let clusters = Clusters::new(GAINS.into_iter().enumerate().cycle().take(10 * times));
            assert!(near(clusters.interval(), [-0.1828, 0.7828]));
        }
        assert_eq!(Clusters::new([(0, 1.0), (0, 0.0)]).interval(), None);
    }

    #[test]
    fn a_share_gets_wilsons_interval() {
        let share = |right: usize| {
            Clusters::new((0..10).map(|row| (row, f64::from(row < right)))).share_interval()
        };
        assert!(near(share(10), [0.7225, 1.0]) && near(share(8), [0.4902, 0.9433]));
    }
}
