//! Whether one candidate really beats another on the same rows.

use super::labels::LabelBreakdown;
use super::statistics::Clusters;
use crate::search::{Direction, Evaluation, Metrics};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

/// With fewer, even a clean sweep is more than 5% likely by chance, whatever the interval says.
const FEWEST_DIFFERING_ROWS: usize = 6;
/// A gain of this many standard errors is found four times in five.
const ERRORS_TO_SETTLE: f64 = 2.8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Better,
    Worse,
    Unclear,
    Unchanged,
}

/// The seed and the winner, or a baseline and a candidate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub rows: usize,
    /// Rows that are in none of these figures, because a failure on them is neither side's own.
    #[serde(default)]
    pub left_out: usize,
    pub seed_score: f64,
    pub best_score: f64,
    pub gain: f64,
    pub interval: Option<[f64; 2]>,
    pub verdict: Conclusion,
    /// The rows on which the two scored differently.
    #[serde(default)]
    pub differing_rows: Option<usize>,
    /// About how many distinct rows would prove a gain of this size, if it is real.
    #[serde(default)]
    pub rows_to_settle: Option<u64>,
    #[serde(default)]
    pub noise: Option<Noise>,
    #[serde(default)]
    pub labels: Option<LabelBreakdown>,
    /// An earlier winner of this run was tested on the same rows.
    #[serde(default)]
    pub reused: bool,
    #[serde(default)]
    pub seed_metrics: Metrics,
    #[serde(default)]
    pub best_metrics: Metrics,
}

impl Comparison {
    /// The interval leaves out zero, but rests on too few rows to be believed.
    pub fn has_too_few_rows(&self) -> bool {
        self.verdict == Conclusion::Unclear
            && self
                .interval
                .is_some_and(|[low, high]| low > 0.0 || high < 0.0)
    }
}

/// How much one candidate's score on one row varies between repeats.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
            let pairs = scores
                .iter()
                .flat_map(|a| scores.iter().map(move |b| (a - b).powi(2)));
            variances.push(pairs.sum::<f64>() / (2 * scores.len() * (scores.len() - 1)) as f64);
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

/// `originals` has, for each row, the first row with the same content.
pub fn paired_comparison(
    seed: &Evaluation,
    best: &Evaluation,
    direction: Direction,
    originals: &[usize],
) -> Comparison {
    let (seed, best) = &with_finite_crashes(seed, best, direction);
    let pairs: Vec<_> = seed.comparable_rows(best).collect();
    let gains = Clusters::new(pairs.iter().map(|(seed, best)| {
        (
            originals[seed.cell.row.index],
            direction.gain(seed.score, best.score),
        )
    }));
    let interval = gains.interval().map(|ends| {
        if direction.is_bounded() {
            ends.map(|end| end.clamp(-1.0, 1.0))
        } else {
            ends
        }
    });
    let is_enough = gains.count_nonzero() >= FEWEST_DIFFERING_ROWS;
    let verdict = match interval {
        _ if seed.candidate.id == best.candidate.id => Conclusion::Unchanged,
        Some([low, _]) if is_enough && low > 0.0 => Conclusion::Better,
        Some([_, high]) if is_enough && high < 0.0 => Conclusion::Worse,
        _ => Conclusion::Unclear,
    };
    let compared: HashSet<_> = pairs.iter().map(|(row, _)| row.cell.row.index).collect();
    let (seed_total, best_total) = seed.paired_totals(best);
    Comparison {
        rows: compared.len(),
        left_out: originals.len() - compared.len(),
        seed_score: seed_total / pairs.len().max(1) as f64,
        best_score: best_total / pairs.len().max(1) as f64,
        gain: gains.mean(),
        interval,
        verdict,
        differing_rows: Some(gains.count_nonzero()),
        rows_to_settle: if verdict == Conclusion::Unclear {
            rows_to_settle(&gains)
        } else {
            None
        },
        noise: Noise::of(best),
        labels: None,
        reused: false,
        seed_metrics: seed.metrics(),
        best_metrics: best.metrics(),
    }
}

/// An interval needs numbers, so a crash counts as the worst score that either side got.
fn with_finite_crashes(
    a: &Evaluation,
    b: &Evaluation,
    direction: Direction,
) -> (Evaluation, Evaluation) {
    let scores = a
        .scores()
        .chain(b.scores())
        .filter(|score| score.is_finite());
    let worst = scores
        .min_by(|a, b| direction.gain(*b, *a).total_cmp(&0.0))
        .unwrap_or(0.0);
    let (mut a, mut b) = (a.clone(), b.clone());
    for row in a
        .rows
        .iter_mut()
        .chain(&mut b.rows)
        .filter(|row| row.is_crash())
    {
        row.score = worst;
    }
    (a, b)
}

/// `None` if there is no gain to prove.
fn rows_to_settle(gains: &Clusters) -> Option<u64> {
    let (rows, gain) = (gains.count() as f64, gains.mean());
    if gain.abs() < 1e-9 {
        return None;
    }
    let by_spread = (ERRORS_TO_SETTLE * gains.standard_error().unwrap_or(0.0) / gain).powi(2);
    let by_differing = FEWEST_DIFFERING_ROWS as f64 / gains.count_nonzero() as f64;
    let needed = (rows * by_spread.max(by_differing)).ceil();
    // Two digits are all that it is good for.
    let unit = 10f64.powf((needed.log10().floor() - 1.0).max(0.0));
    Some(((needed / unit).ceil() * unit) as u64)
}
