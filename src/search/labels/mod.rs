//! Results by label, or by field of a JSON answer, and the metrics of a whole set of them.

mod losses;
mod metric;
mod weakest;

pub use losses::MetricRules;
pub use metric::SetMetric;
pub use weakest::{WeakLabel, weakest};

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How one output's labels compare with those that were expected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LabelResult {
    /// Expected, and given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hits: Vec<String>,
    /// Expected, and not given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub misses: Vec<String>,
    /// Given, and not expected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extras: Vec<String>,
}

impl LabelResult {
    pub fn expected(&self) -> impl Iterator<Item = &String> {
        self.hits.iter().chain(&self.misses)
    }

    pub fn given(&self) -> impl Iterator<Item = &String> {
        self.hits.iter().chain(&self.extras)
    }

    /// Its row with every label missed, and with every label right.
    pub fn extremes(&self) -> [Self; 2] {
        let expected = Vec::from_iter(self.expected().cloned());
        let worst = Self {
            hits: Vec::new(),
            misses: expected.clone(),
            extras: self.extras.clone(),
        };
        let best = Self {
            hits: expected,
            ..Self::default()
        };
        [worst, best]
    }
}

/// One label's results, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub hits: f64,
    pub misses: f64,
    pub extras: f64,
}

fn share(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

impl Count {
    pub fn expected(self) -> f64 {
        self.hits + self.misses
    }

    pub fn given(self) -> f64 {
        self.hits + self.extras
    }

    pub fn precision(self) -> Option<f64> {
        share(self.hits, self.given())
    }

    pub fn recall(self) -> Option<f64> {
        share(self.hits, self.expected())
    }

    pub fn f1(self) -> Option<f64> {
        share(2.0 * self.hits, self.expected() + self.given())
    }

    fn with_extras(self, more: f64) -> Self {
        Self {
            extras: self.extras + more,
            ..self
        }
    }

    pub fn add(&mut self, other: Self, weight: f64) {
        self.hits += weight * other.hits;
        self.misses += weight * other.misses;
        self.extras += weight * other.extras;
    }
}

#[derive(Clone, Debug, Default)]
pub struct LabelCounts(BTreeMap<String, Count>);

impl LabelCounts {
    pub fn of<'a>(results: impl IntoIterator<Item = &'a LabelResult>) -> Self {
        let mut counts = Self::default();
        results.into_iter().for_each(|result| counts.add(result));
        counts
    }

    pub fn add(&mut self, result: &LabelResult) {
        for label in &result.hits {
            self.entry(label).hits += 1.0;
        }
        for label in &result.misses {
            self.entry(label).misses += 1.0;
        }
        for label in &result.extras {
            self.entry(label).extras += 1.0;
        }
    }

    fn entry(&mut self, label: &str) -> &mut Count {
        self.0.entry(label.into()).or_default()
    }

    pub fn get(&self, label: &str) -> Count {
        self.0.get(label).copied().unwrap_or_default()
    }

    /// In order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Count)> {
        self.0.iter().map(|(label, count)| (label.as_str(), *count))
    }
}

/// A share that a requirement may name, as in `recall[spam]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    Precision,
    Recall,
}

impl Rate {
    /// The rate and the label that a metric's name stands for.
    pub fn named(name: &str) -> Option<(Self, &str)> {
        let precision = in_brackets(name, "precision").map(|label| (Self::Precision, label));
        precision.or(in_brackets(name, "recall").map(|label| (Self::Recall, label)))
    }

    pub fn of(self, count: Count) -> Option<f64> {
        share(count.hits, self.cases(count))
    }

    /// How many cases it is a share of.
    pub fn cases(self, count: Count) -> f64 {
        match self {
            Self::Precision => count.given(),
            Self::Recall => count.expected(),
        }
    }
}

/// The label of a text such as `f1[spam]`.
fn in_brackets<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let label = text.strip_prefix(name)?.strip_prefix('[')?;
    Some(label.strip_suffix(']')?.trim()).filter(|label| !label.is_empty())
}
