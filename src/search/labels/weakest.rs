//! The labels that a candidate does worst on, for its reflector.

use super::{LabelCounts, LabelResult, MetricRules};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_LABELS: usize = 8;
const MOST_CONFUSIONS: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WeakLabel {
    pub label: String,
    pub hits: usize,
    pub misses: usize,
    pub extras: usize,
    /// The labels that were given in its place, commonest first.
    pub taken_for: Vec<(String, usize)>,
}

/// Those whose mistakes cost most come first.
pub fn weakest(results: &[&LabelResult], metric: Option<&MetricRules>) -> Vec<WeakLabel> {
    let counts = LabelCounts::of(results.iter().copied());
    let mut costs = Vec::new();
    for (label, count) in counts.iter() {
        let mistakes = LabelResult {
            hits: Vec::new(),
            misses: vec![label.into(); count.misses as usize],
            extras: vec![label.into(); count.extras as usize],
        };
        let cost = metric.map_or(count.misses, |metric| metric.loss(&mistakes));
        if cost > 0.0 {
            costs.push((label, count, cost));
        }
    }
    costs.sort_by(|a, b| b.2.total_cmp(&a.2));
    costs.truncate(MOST_LABELS);
    let weak = costs.into_iter().map(|(label, count, _)| WeakLabel {
        label: label.into(),
        hits: count.hits as usize,
        misses: count.misses as usize,
        extras: count.extras as usize,
        taken_for: taken_for(results, label),
    });
    weak.collect()
}

fn taken_for(results: &[&LabelResult], label: &str) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::<String, usize>::new();
    for result in results {
        if let ([missed], [given]) = (&result.misses[..], &result.extras[..])
            && missed == label
            && given != label
        {
            *counts.entry(given.clone()).or_default() += 1;
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.truncate(MOST_CONFUSIONS);
    counts
}
