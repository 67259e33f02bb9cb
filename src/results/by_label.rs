//! Precision, recall and F1 for each label or JSON field, and which of them clearly got worse.

use super::labels::Labelled;
use crate::search::{Count, LabelCounts, LabelResult};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use ts_rs::TS;

/// The chance that any label is called worse by luck.
const FALSE_ALARMS: f64 = 0.05;
/// With fewer groups of rows that differ, a label could not be called worse, and so is no further chance of an alarm.
const FEWEST_DIFFERING: u32 = 5;

#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct LabelScores {
    /// A label, or a field's path, such as `items[].price`.
    pub name: String,
    /// How often it is expected. A field that was only invented has 0.
    pub rows: usize,
    /// The seed's or the baseline's, if there is one.
    pub seed: Option<Rates>,
    /// The winner's, or an eval's candidate's.
    pub best: Rates,
    /// The rate that fell by more than chance explains.
    #[ts(type = "'recall' | 'precision' | null")]
    pub worse: Option<&'static str>,
}

/// Precision is null if it was never given, and recall if it is never expected.
#[derive(Clone, Copy, Debug, Serialize, TS)]
pub struct Rates {
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
}

impl From<Count> for Rates {
    fn from(count: Count) -> Self {
        Self {
            precision: count.precision(),
            recall: count.recall(),
            f1: count.f1(),
        }
    }
}

/// The groups of rows that have more of one kind of mistake than before, and those that have fewer.
#[derive(Clone, Copy, Default)]
struct Changes {
    worse: u32,
    better: u32,
}

impl Changes {
    fn add(&mut self, more_mistakes: f64) {
        self.worse += u32::from(more_mistakes > 0.0);
        self.better += u32::from(more_mistakes < 0.0);
    }

    /// The sign test: how often a coin would give this many worse, or more.
    fn chance(self) -> f64 {
        let all = f64::from(self.worse + self.better);
        let ways = |some: f64| {
            libm::lgamma(all + 1.0) - libm::lgamma(some + 1.0) - libm::lgamma(all - some + 1.0)
        };
        (0..=self.better)
            .map(|better| (ways(better.into()) - all * std::f64::consts::LN_2).exp())
            .sum()
    }
}

/// For each label, in its misses and in its extras.
fn changes(old: &[Labelled], new: &[Labelled]) -> BTreeMap<String, [Changes; 2]> {
    let key = |one: &Labelled| (one.row.cell.row, one.row.cell.sample);
    let old = std::collections::HashMap::<_, _>::from_iter(old.iter().map(|one| (key(one), one)));
    let mut groups = BTreeMap::<usize, [Vec<&LabelResult>; 2]>::new();
    for after in new {
        if let Some(before) = old.get(&key(after)) {
            let [olds, news] = groups.entry(after.group).or_default();
            olds.push(&before.result);
            news.push(&after.result);
        }
    }
    let mut changes = BTreeMap::<String, [Changes; 2]>::new();
    for group in groups.into_values() {
        let [old, new] = group.map(LabelCounts::of);
        for label in BTreeSet::from_iter(old.iter().chain(new.iter()).map(|(label, _)| label)) {
            let [misses, extras] = changes.entry(label.into()).or_default();
            misses.add(new.get(label).misses - old.get(label).misses);
            extras.add(new.get(label).extras - old.get(label).extras);
        }
    }
    changes
}

/// Lowest F1 first.
pub fn label_scores(old: Option<&[Labelled]>, new: &[Labelled]) -> Vec<LabelScores> {
    let counts = |side: &[Labelled]| LabelCounts::of(side.iter().map(|one| &one.result));
    let (before, after) = (old.map(counts), counts(new));
    let first_runs = new.iter().filter(|one| one.row.cell.sample == 0);
    let rows = LabelCounts::of(first_runs.map(|one| &one.result));
    let changes = old.map(|old| changes(old, new)).unwrap_or_default();
    let tests = changes
        .values()
        .flatten()
        .filter(|one| one.worse + one.better >= FEWEST_DIFFERING);
    let bar = FALSE_ALARMS / tests.count().max(1) as f64;
    let names = before.iter().chain([&after]).flat_map(LabelCounts::iter);
    let mut scores = Vec::new();
    for name in BTreeSet::from_iter(names.map(|(name, _)| name)) {
        let seed = before.as_ref().map(|counts| Rates::from(counts.get(name)));
        let best = Rates::from(after.get(name));
        let [misses, extras] = changes.get(name).copied().unwrap_or_default();
        // A label that is found far more often is also given wrongly more often, and is no worse for that.
        let is_less_precise = |seed: Rates| {
            best.precision < seed.precision.or(Some(1.0)) && best.f1 < seed.f1.or(Some(1.0))
        };
        let worse = match seed {
            Some(seed) if misses.chance() < bar && best.recall < seed.recall => Some("recall"),
            Some(seed) if extras.chance() < bar && is_less_precise(seed) => Some("precision"),
            _ => None,
        };
        scores.push(LabelScores {
            name: name.into(),
            rows: rows.get(name).expected() as usize,
            seed,
            best,
            worse,
        });
    }
    scores.sort_by(|a, b| {
        a.best
            .f1
            .unwrap_or(1.0)
            .total_cmp(&b.best.f1.unwrap_or(1.0))
    });
    scores
}
