//! The 95% interval of a metric of the whole set, or of a gain in it. Groups of rows are drawn again at random,
//! each with both sides' results.
//!
//! Five rows of a rare label that are all right would be right in every draw, and so seem certain. As for a mean,
//! each end therefore allows for one more row, which goes as far against it as one row can.

use super::statistics::{End, TAIL};
use crate::search::{Count, LabelCounts, LabelResult, Rng, SetMetric};
use std::collections::{BTreeMap, BTreeSet};

const DRAWS: usize = 2000;
/// The row that is added has one of this many of the rarest labels, or the commonest.
const RAREST: usize = 3;

/// One run of one row. With no `old` result, the metric itself is measured, and not a gain.
pub struct Pair {
    pub group: usize,
    pub old: Option<LabelResult>,
    pub new: LabelResult,
}

/// What some rows add to the counts: a side, a label's place, and its count.
type Additions = Vec<(usize, usize, Count)>;
/// By side, and by a label's place.
type Totals = [Vec<Count>; 2];

pub struct Bootstrap<'a> {
    metric: &'a SetMetric,
    labels: Vec<String>,
    groups: Vec<Additions>,
    totals: Totals,
    is_paired: bool,
    rows: usize,
    /// The share of the draws that lie beyond each end.
    tail: f64,
}

fn add(totals: &mut Totals, additions: &Additions, weight: f64) {
    for &(side, label, count) in additions {
        totals[side][label].add(count, weight);
    }
}

impl<'a> Bootstrap<'a> {
    pub fn new(metric: &'a SetMetric, pairs: &[Pair]) -> Self {
        let mut groups = BTreeMap::<usize, Vec<&Pair>>::new();
        let mut labels = BTreeSet::new();
        for pair in pairs {
            groups.entry(pair.group).or_default().push(pair);
            for result in pair.old.iter().chain([&pair.new]) {
                labels.extend(result.expected().chain(&result.extras));
            }
        }
        let mut bootstrap = Self {
            metric,
            totals: [(); 2].map(|()| vec![Count::default(); labels.len()]),
            labels: labels.into_iter().cloned().collect(),
            groups: Vec::new(),
            is_paired: pairs.iter().any(|pair| pair.old.is_some()),
            rows: pairs.len(),
            tail: TAIL,
        };
        for group in groups.values() {
            let additions = bootstrap.additions(group);
            add(&mut bootstrap.totals, &additions, 1.0);
            bootstrap.groups.push(additions);
        }
        bootstrap
    }

    fn additions(&self, pairs: &[&Pair]) -> Additions {
        let sides = [
            LabelCounts::of(pairs.iter().flat_map(|pair| &pair.old)),
            LabelCounts::of(pairs.iter().map(|pair| &pair.new)),
        ];
        let mut additions = Vec::new();
        for (side, counts) in sides.iter().enumerate() {
            for (label, count) in counts.iter() {
                let place = self.labels.partition_point(|other| other.as_str() < label);
                additions.push((side, place, count));
            }
        }
        additions
    }

    pub fn with_tail(self, tail: f64) -> Self {
        Self { tail, ..self }
    }

    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    /// A label whose own rows were not drawn is left out, or it would only ever be given wrongly.
    fn value_of(&self, totals: &Totals) -> Option<f64> {
        self.value_among(totals, |at, count| {
            count.expected() > 0.0 || self.totals[1][at].expected() == 0.0
        })
    }

    fn value_among(
        &self,
        totals: &Totals,
        counts_in: impl Fn(usize, Count) -> bool,
    ) -> Option<f64> {
        let [old, new] = totals.each_ref().map(|counts| {
            let drawn = (0..counts.len()).filter(|&at| counts_in(at, counts[at]));
            self.metric
                .of(drawn.map(|at| (self.labels[at].as_str(), counts[at])))
        });
        Some(new? - if self.is_paired { old? } else { 0.0 })
    }

    pub fn value(&self) -> Option<f64> {
        self.value_of(&self.totals)
    }

    /// The one row that would move the value furthest towards `end`.
    fn extreme_row(&self, end: End) -> Additions {
        let expected = |at: &usize| self.totals[1][*at].expected();
        let mut by_rarity = Vec::from_iter((0..self.labels.len()).filter(|at| expected(at) > 0.0));
        by_rarity.sort_by(|a, b| expected(a).total_cmp(&expected(b)));
        let likely = by_rarity.iter().take(RAREST).chain(by_rarity.last());
        let mut labels = BTreeSet::from_iter(likely.map(|&at| &self.labels[at]));
        if let SetMetric::F1(named) = self.metric {
            labels.extend(self.labels.iter().find(|label| *label == named));
        }
        let mut rows = Vec::new();
        for &label in &labels {
            for &given in &labels {
                let wrong = LabelResult {
                    hits: Vec::new(),
                    misses: vec![label.clone()],
                    extras: Vec::from_iter((given != label).then(|| given.clone())),
                };
                let [wrong, right] = wrong.extremes();
                let (old, new) = match end {
                    End::Low => (right, wrong),
                    End::High => (wrong, right),
                };
                let old = self.is_paired.then_some(old);
                rows.push(self.additions(&[&Pair { group: 0, old, new }]));
            }
        }
        let reach = |row: &Additions| {
            let mut totals = self.totals.clone();
            add(&mut totals, row, 1.0);
            let value = self.value_of(&totals).unwrap_or(0.0);
            if end == End::Low { -value } else { value }
        };
        let furthest = rows
            .into_iter()
            .max_by(|a, b| reach(a).total_cmp(&reach(b)));
        furthest.unwrap_or_default()
    }

    /// `None` if there are too few rows.
    pub fn bound(&self, end: End) -> Option<f64> {
        self.quantile(end, &self.extreme_row(end))
    }

    pub fn interval(&self) -> Option<[f64; 2]> {
        Some([self.bound(End::Low)?, self.bound(End::High)?])
    }

    /// A bound with no allowance for a row that was not seen.
    pub fn bound_as_seen(&self, end: End) -> Option<f64> {
        self.quantile(end, &Vec::new())
    }

    fn quantile(&self, end: End, extreme_row: &Additions) -> Option<f64> {
        let seen = self.value().filter(|_| self.groups.len() > 1)?;
        let usual_size = self.rows as f64 / self.groups.len() as f64;
        let (mut rng, mut values, mut as_drawn) = (Rng::new(0), Vec::new(), Vec::new());
        for _ in 0..DRAWS {
            let mut totals = [(); 2].map(|()| vec![Count::default(); self.labels.len()]);
            for _ in &self.groups {
                add(&mut totals, rng.choose(&self.groups)?, 1.0);
            }
            as_drawn.extend(self.value_among(&totals, |_, _| true));
            add(
                &mut totals,
                extreme_row,
                -usual_size * (1.0 - rng.float()).ln(),
            );
            values.extend(self.value_of(&totals));
        }
        values.sort_by(f64::total_cmp);
        let tail = (self.tail * values.len() as f64) as usize;
        // With few rows of each label, draws fall short of the rows' F1, as that does of the truth.
        as_drawn.sort_by(f64::total_cmp);
        let shortfall = 2.0 * (seen - as_drawn.get(as_drawn.len() / 2)?);
        let lowest = if *self.metric == SetMetric::Kappa {
            -1.0
        } else {
            0.0
        };
        let (least, most) = match self.is_paired {
            true => (lowest - 1.0, 1.0 - lowest),
            false => (lowest, 1.0),
        };
        Some(match end {
            End::Low => (values.get(tail)? + shortfall.min(0.0))
                .max(least)
                .min(seen),
            End::High => (values.iter().nth_back(tail)? + shortfall.max(0.0))
                .min(most)
                .max(seen),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shares of the labels, and how often each side gets the first label right, and the others.
    struct World {
        shares: Vec<usize>,
        rates: [[f64; 2]; 2],
    }

    impl World {
        /// The two sides share their luck on half of the rows.
        fn row(&self, group: usize, rng: &mut Rng) -> Pair {
            let label = rng
                .weighted(self.shares.iter().copied().enumerate().collect())
                .unwrap();
            let shared = (rng.float() < 0.5).then(|| rng.float());
            let [old, new] = self.rates.map(|rates| {
                let luck = shared.unwrap_or_else(|| rng.float());
                let other = (label + 1 + rng.index(self.shares.len() - 1)) % self.shares.len();
                let wrong = LabelResult {
                    hits: Vec::new(),
                    misses: vec![label.to_string()],
                    extras: vec![other.to_string()],
                };
                let [wrong, right] = wrong.extremes();
                if luck < rates[label.min(1)] {
                    right
                } else {
                    wrong
                }
            });
            Pair {
                group,
                old: Some(old),
                new,
            }
        }

        /// The shares of trials in which the intervals hold the true gain, and the true score.
        fn coverage(&self, metric: &str, rows: usize, trials: usize) -> [f64; 2] {
            let (metric, mut rng) = (SetMetric::parse(metric).unwrap(), Rng::new(1));
            let mut sample = |rows| {
                let pairs = Vec::from_iter((0..rows).map(|group| self.row(group, &mut rng)));
                let alone = pairs.iter().map(|pair| Pair {
                    group: pair.group,
                    old: None,
                    new: pair.new.clone(),
                });
                [
                    Bootstrap::new(&metric, &pairs),
                    Bootstrap::new(&metric, &Vec::from_iter(alone)),
                ]
            };
            let truths = sample(200 * trials.max(100)).map(|all| all.value().unwrap());
            let (mut covered, mut counted) = ([0.0; 2], 0.0);
            while counted < trials as f64 {
                let found = sample(rows);
                // A score says nothing of a label that its rows lack.
                if found[0].totals[1][0].expected() == 0.0 || found[0].labels[0] != "0" {
                    continue;
                }
                counted += 1.0;
                for (at, bootstrap) in found.iter().enumerate() {
                    let [low, high] = bootstrap.interval().unwrap();
                    covered[at] += f64::from((low..=high).contains(&truths[at]));
                }
            }
            covered.map(|covered| covered / counted)
        }
    }

    fn rare(rates: [[f64; 2]; 2]) -> World {
        World {
            shares: vec![5, 50, 45],
            rates,
        }
    }

    #[test]
    fn a_few_rows_of_a_rare_label_are_covered() {
        let covered = rare([[0.5, 0.95], [0.85, 0.95]]).coverage("f1[0]", 40, 30);
        assert!(covered.iter().all(|share| *share >= 0.93), "{covered:?}");
    }

    /// `cargo test --release coverage_table -- --ignored --nocapture` gives the figures of docs/metrics.md.
    #[test]
    #[ignore = "it takes minutes"]
    fn coverage_table() {
        let even = |labels, rates| World {
            shares: vec![1; labels],
            rates,
        };
        for (name, world, rows) in [
            ("2 even labels", even(2, [[0.6, 0.8], [0.9, 0.9]]), 24),
            ("a rare label", rare([[0.3, 0.9], [0.8, 0.9]]), 100),
            ("a rare label, no gain", rare([[0.9, 0.95]; 2]), 100),
            ("a rare label", rare([[0.3, 0.9], [0.8, 0.9]]), 400),
            ("15 labels", even(15, [[0.7; 2], [0.9; 2]]), 75),
            ("77 labels", even(77, [[0.6; 2], [0.8; 2]]), 231),
        ] {
            for metric in ["macro-f1", "balanced-accuracy", "kappa", "f1[0]"] {
                let covered = world.coverage(metric, rows, 400);
                println!("{name}, {rows} rows, {metric}: {covered:?}");
            }
        }
    }

    #[test]
    fn listing_each_row_three_times_narrows_nothing() {
        let (metric, world) = (SetMetric::MacroF1, rare([[0.3, 0.7], [0.8, 0.9]]));
        let low = |times| {
            let rows = (0..times).flat_map(|_| {
                let (mut rng, world) = (Rng::new(2), &world);
                (0..40).map(move |group| world.row(group, &mut rng))
            });
            Bootstrap::new(&metric, &Vec::from_iter(rows))
                .bound(End::Low)
                .unwrap()
        };
        assert!((low(1) - low(3)).abs() < 1e-9);
    }
}
