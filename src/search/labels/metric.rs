//! A score of a whole set of rows, which is no mean of the rows' scores.

use super::{Count, LabelCounts, LabelResult, in_brackets, share};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetMetric {
    MacroF1,
    /// Macro-F1 of a JSON answer. An output can invent any number of fields, so those are shared out among the
    /// expected ones, as wrong values.
    MacroF1OfFields,
    BalancedAccuracy,
    /// Cohen's.
    Kappa,
    F1(String),
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (total, count) = values.fold((0.0, 0.0), |sums, value| (sums.0 + value, sums.1 + 1.0));
    share(total, count)
}

impl SetMetric {
    pub fn parse(text: &str) -> Option<Self> {
        let named = [Self::MacroF1, Self::BalancedAccuracy, Self::Kappa]
            .into_iter()
            .find(|metric| metric.to_string() == text);
        named.or(in_brackets(text, "f1").map(|label| Self::F1(label.into())))
    }

    /// `None` if these rows do not define it, as when none has the label.
    pub fn of<'a>(&self, mut counts: impl Iterator<Item = (&'a str, Count)>) -> Option<f64> {
        match self {
            Self::MacroF1 => mean(counts.filter_map(|(_, count)| count.f1())),
            Self::MacroF1OfFields => {
                let (expected, invented): (Vec<_>, Vec<_>) =
                    (counts.map(|(_, count)| count)).partition(|count| count.expected() > 0.0);
                let invented: f64 = invented.iter().map(|count| count.extras).sum();
                let each = invented / expected.len() as f64;
                mean(
                    expected
                        .iter()
                        .filter_map(|count| count.with_extras(each).f1()),
                )
            }
            Self::BalancedAccuracy => mean(counts.filter_map(|(_, count)| count.recall())),
            Self::F1(label) => counts.find(|(name, _)| name == label)?.1.f1(),
            Self::Kappa => {
                let (mut rows, mut agreed, mut by_chance) = (0.0, 0.0, 0.0);
                for (_, count) in counts {
                    rows += count.expected();
                    agreed += count.hits;
                    by_chance += count.expected() * count.given();
                }
                share(agreed * rows - by_chance, rows * rows - by_chance)
            }
        }
    }

    /// The worst that a row with no result could have gone: it is given the wrong label that costs most.
    /// That is added to `counts`, which are those of the other rows.
    pub fn add_worst(&self, counts: &mut LabelCounts, row: &LabelResult) -> LabelResult {
        let [mut worst, _] = row.extremes();
        let harm = |(label, count): &(&str, Count)| match self {
            Self::F1(named) => f64::from(label == named),
            Self::Kappa => count.expected(),
            _ => count.f1().unwrap_or(0.0) - count.with_extras(1.0).f1().unwrap_or(0.0),
        };
        if worst.extras.is_empty() {
            let wrong = counts
                .iter()
                .filter(|(label, _)| !row.expected().any(|own| own == label));
            let dearest = wrong.max_by(|a, b| harm(a).total_cmp(&harm(b)));
            worst
                .extras
                .extend(dearest.map(|(label, _)| label.to_string()));
        }
        counts.add(&worst);
        worst
    }
}

impl fmt::Display for SetMetric {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MacroF1 | Self::MacroF1OfFields => out.write_str("macro-f1"),
            Self::BalancedAccuracy => out.write_str("balanced-accuracy"),
            Self::Kappa => out.write_str("kappa"),
            Self::F1(label) => write!(out, "f1[{label}]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 10 rows of a, 8 are right and 2 are given b. Of 4 of b, 1 is right, 2 are given a and 1 is given c.
    #[test]
    fn each_metric_has_its_textbook_value() {
        let count = |hits, misses, extras| Count {
            hits,
            misses,
            extras,
        };
        let counts = [
            ("a", count(8.0, 2.0, 2.0)),
            ("b", count(1.0, 3.0, 2.0)),
            ("c", count(0.0, 0.0, 1.0)),
        ];
        for (name, wanted) in [
            ("macro-f1", Some((0.8 + 2.0 / 7.0) / 3.0)),
            ("balanced-accuracy", Some(0.525)),
            ("kappa", Some(1.0 / 6.0)),
            ("f1[b]", Some(2.0 / 7.0)),
            ("f1[d]", None),
        ] {
            let found = SetMetric::parse(name).unwrap().of(counts.into_iter());
            let rounded = |value: f64| (value * 1e9).round();
            assert_eq!(found.map(rounded), wanted.map(rounded), "{name}");
        }
    }
}
