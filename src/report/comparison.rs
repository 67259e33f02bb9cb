//! Whether the winner really beats the seed on the test rows.

use super::result::{Comparison, Conclusion};
use crate::search::{Direction, Evaluation};

/// With fewer, even a clean sweep is more than 5% likely by chance, whatever the interval says.
const FEWEST_DIFFERING_ROWS: usize = 6;

pub fn paired_comparison(seed: &Evaluation, best: &Evaluation, direction: Direction) -> Comparison {
    let gains: Vec<f64> = seed
        .pairs(best)
        .map(|(seed, best)| direction.gain(seed, best))
        .collect();
    let (seed_total, best_total) = seed.paired_totals(best);
    let rows = gains.len().max(1) as f64;
    let (gain, interval) = paired_interval(&gains);
    let enough = gains.iter().filter(|gain| **gain != 0.0).count() >= FEWEST_DIFFERING_ROWS;
    let verdict = match interval {
        _ if seed.candidate.id == best.candidate.id => Conclusion::Unchanged,
        Some([low, _]) if enough && low > 0.0 => Conclusion::Better,
        Some([_, high]) if enough && high < 0.0 => Conclusion::Worse,
        _ => Conclusion::Unclear,
    };
    Comparison {
        rows: gains.len(),
        left_out: seed.rows.len() - gains.len(),
        seed_score: seed_total / rows,
        best_score: best_total / rows,
        gain,
        interval,
        verdict,
    }
}

/// The mean of the per-row gains, and its 95% Student's t interval.
fn paired_interval(gains: &[f64]) -> (f64, Option<[f64; 2]>) {
    let count = gains.len().max(1) as f64;
    let mean = gains.iter().fold(0.0, |sum, gain| sum + gain) / count;
    let variance = gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let margin = || t_quantile(gains.len() - 1) * (variance / count).sqrt();
    (
        mean,
        (gains.len() > 1).then(|| [(mean - margin()).max(-1.0), (mean + margin()).min(1.0)]),
    )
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
    fn the_interval_is_over_the_paired_gains() {
        let (gain, interval) =
            paired_interval(&[1.0, 1.0, 1.0, 1.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        let [low, high] = interval.unwrap();
        assert!(gain == 0.3 && (low + 0.1828).abs() < 1e-3 && (high - 0.7828).abs() < 1e-3);
        assert_eq!(paired_interval(&[1.0]), (1.0, None));
    }
}
