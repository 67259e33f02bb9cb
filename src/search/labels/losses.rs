//! What each mistake costs a metric of the whole set, so that a search can go by single rows.

use super::{Count, LabelCounts, LabelResult, SetMetric};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Mistakes are priced for a prompt with this precision and this recall on every label.
const USUAL_RATE: f64 = 0.7;
const SMALL_STEP: f64 = 1e-3;
/// Even a row whose own label does not count can be given one that does.
const LEAST_STAKE: f64 = 0.02;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MetricRules {
    pub metric: SetMetric,
    /// What missing each label costs, and what giving it wrongly does. The worst row costs 1.
    losses: BTreeMap<String, [f64; 2]>,
    /// What the metric gains if the rows' mean merit rises by 1.
    pub scale: f64,
    /// How much each train row has at stake, up to 1.
    train_stakes: Vec<f64>,
}

impl MetricRules {
    /// Each row is given as if it had been answered rightly.
    pub fn new(metric: SetMetric, train: &[LabelResult], validation: &[LabelResult]) -> Self {
        let rows = || train.iter().chain(validation);
        let counts = LabelCounts::of(rows());
        let mut rules = Self {
            losses: (counts.iter())
                .map(|(label, _)| (label.into(), losses_of(&metric, &counts, label)))
                .collect(),
            metric,
            scale: 0.0,
            train_stakes: Vec::new(),
        };
        let if_missed = |rules: &Self, row: &LabelResult| rules.loss(&row.extremes()[0]);
        let worst = rows().map(|row| if_missed(&rules, row)).fold(0.0, f64::max);
        let worst = (worst + rules.usual_extra()).max(f64::MIN_POSITIVE);
        for loss in rules.losses.values_mut().flatten() {
            *loss /= worst;
        }
        rules.scale = worst * rows().count() as f64;
        rules.train_stakes = Vec::from_iter(
            train
                .iter()
                .map(|row| (if_missed(&rules, row) + rules.usual_extra()).max(LEAST_STAKE)),
        );
        rules
    }

    /// The least that any label costs when it is given wrongly, which also stands for one that no row has.
    fn usual_extra(&self) -> f64 {
        let extras = self.losses.values().map(|[_, extra]| *extra);
        extras.reduce(f64::min).unwrap_or(0.0)
    }

    pub fn loss(&self, result: &LabelResult) -> f64 {
        let missed = |label| self.losses.get(label).map_or(0.0, |losses| losses[0]);
        let extra = |label| match self.losses.get(label) {
            Some(losses) => losses[1],
            None => self.usual_extra(),
        };
        let losses = result.misses.iter().map(missed);
        losses.chain(result.extras.iter().map(extra)).sum()
    }

    /// From 0 to 1. It is 1 if the result costs the metric nothing.
    pub fn merit(&self, result: &LabelResult) -> f64 {
        (1.0 - self.loss(result)).max(0.0)
    }

    pub fn train_stake(&self, row: usize) -> f64 {
        self.train_stakes.get(row).copied().unwrap_or(1.0)
    }
}

/// How fast the metric falls as one label is missed, and as it is given wrongly.
fn losses_of(metric: &SetMetric, expected: &LabelCounts, label: &str) -> [f64; 2] {
    let value = |missed: f64, extra: f64| {
        let counts = expected.iter().map(|(name, count)| {
            let (wrong, step) = ((1.0 - USUAL_RATE) * count.hits, f64::from(name == label));
            let usual = Count {
                hits: USUAL_RATE * count.hits - step * missed,
                misses: wrong + step * missed,
                extras: wrong + step * extra,
            };
            (name, usual)
        });
        metric.of(counts).unwrap_or(0.0)
    };
    [value(SMALL_STEP, 0.0), value(0.0, SMALL_STEP)]
        .map(|after| ((value(0.0, 0.0) - after) / SMALL_STEP).max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_costs_what_the_metric_loses_by_it() {
        let row = |label: &str| LabelResult {
            hits: vec![label.into()],
            ..LabelResult::default()
        };
        let rows = [vec![row("a"); 50], vec![row("b"); 45], vec![row("rare"); 5]].concat();
        let loss = |metric, expected: &str, given: &str| {
            MetricRules::new(SetMetric::parse(metric).unwrap(), &rows, &[]).loss(&LabelResult {
                hits: Vec::new(),
                misses: vec![expected.into()],
                extras: vec![given.into()],
            })
        };
        let common = loss("macro-f1", "a", "b");
        assert!(loss("macro-f1", "rare", "a") > 6.0 * common);
        assert!(loss("macro-f1", "a", "rare") > 3.0 * common);
        assert!((loss("balanced-accuracy", "a", "rare") - 0.1).abs() < 1e-6);
        assert_eq!(loss("f1[rare]", "a", "b"), 0.0);
    }
}
