//! Named numbers beside a score, and the requirements that a winner must meet on their means.

use super::{LabelCounts, Measured, Measurement, Rate};
use std::collections::BTreeMap;
use std::fmt;

pub type Metrics = BTreeMap<String, f64>;

/// The built-in metrics: a candidate's length, and the runner's dollars and milliseconds for a row.
pub const CHARS: &str = "chars";
pub const COST: &str = "cost";
pub const LATENCY: &str = "latency";
/// The order of a float sum must not decide whether a mean is at its bound.
const ROUNDING: f64 = 1e-9;
/// A prompt that only just misses the bound on a rate may get every row right this often.
const BY_LUCK: f64 = 0.05;
/// No number of rows could prove a bound of 1.
const HIGHEST_BOUND: f64 = 0.95;
const FEWEST_ROWS: usize = 6;

/// A row's metric. The scorer's own figure goes before a built-in one of the same name.
pub fn of_row(name: &str, measurement: &Measurement, chars: usize) -> Option<f64> {
    let usage = measurement.task_usage;
    match (measurement.metrics.get(name), name) {
        (Some(value), _) => Some(*value),
        (None, CHARS) => Some(chars as f64),
        _ if measurement.call_failed() => None,
        (None, COST) => usage
            .cache_hits
            .map_or(usage.cost_usd, |_| usage.cache_hits_usd),
        (None, LATENCY) if usage.cache_hits.is_none() => Some(
            usage
                .latency_ms
                .map_or(measurement.span.duration_ms, |ms| ms as f64),
        ),
        _ => None,
    }
}

/// Each metric's mean, over the rows that have it.
#[derive(Default)]
pub struct MetricMeans {
    /// Each with its weight.
    totals: BTreeMap<String, (f64, f64)>,
    labels: LabelCounts,
}

impl MetricMeans {
    pub fn add(&mut self, measurement: &Measurement, chars: usize) {
        let built_in = [CHARS, COST, LATENCY]
            .into_iter()
            .filter(|name| !measurement.metrics.contains_key(*name));
        for name in measurement
            .metrics
            .keys()
            .map(String::as_str)
            .chain(built_in)
        {
            if let Some(value) = of_row(name, measurement, chars) {
                // A field in a list has several cases in one row.
                let cases = Rate::named(name).map(|(rate, label)| {
                    rate.cases(LabelCounts::of(&measurement.labels).get(label))
                });
                self.add_figure(name, value, cases.unwrap_or(1.0).max(1.0));
            }
        }
        if let (Some(result), Measured::Scored(_)) = (&measurement.labels, measurement.measured) {
            self.labels.add(result);
        }
    }

    fn add_figure(&mut self, name: &str, value: f64, weight: f64) {
        match self.totals.get_mut(name) {
            Some((total, count)) => (*total, *count) = (*total + weight * value, *count + weight),
            None => drop(self.totals.insert(name.into(), (weight * value, weight))),
        }
    }

    pub fn means(&self) -> Metrics {
        let totals = self.totals.iter();
        totals
            .map(|(name, (total, count))| (name.clone(), total / count))
            .collect()
    }

    /// A precision is spread over as many cases as would tell it, or a prompt could meet it by hardly giving the label.
    fn held_against(&self, required: &Requirement) -> Option<f64> {
        let (total, count) = *self.totals.get(&required.metric)?;
        let fewest = match required.label_rate() {
            Some((Rate::Precision, label)) if required.at_least => {
                let expected = self.labels.get(label).expected();
                expected.min(required.rows_needed() as f64)
            }
            _ => 0.0,
        };
        Some(total / count.max(fewest))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub metric: String,
    /// At least the bound, or else at most.
    pub at_least: bool,
    /// The bound itself is not enough.
    pub strict: bool,
    pub bound: f64,
    /// The metric is the recall or the precision of one of the data's labels.
    pub is_of_label: bool,
}

impl Requirement {
    /// From a text such as `safety>=0.9`.
    pub fn parse(text: &str) -> Option<Self> {
        // A label in brackets may have these signs too.
        let after_label = text.rfind(']').unwrap_or(0);
        let (metric, rest) = text.split_at(after_label + text[after_label..].find(['<', '>'])?);
        let bound = rest[1..].strip_prefix('=');
        let requirement = Self {
            metric: metric.trim().into(),
            at_least: rest.starts_with('>'),
            strict: bound.is_none(),
            bound: bound.unwrap_or(&rest[1..]).trim().parse().ok()?,
            is_of_label: false,
        };
        let is_name = !requirement.metric.is_empty() && !requirement.metric.ends_with('=');
        (is_name && requirement.bound.is_finite()).then_some(requirement)
    }

    pub fn label_rate(&self) -> Option<(Rate, &str)> {
        Rate::named(&self.metric).filter(|_| self.is_of_label)
    }

    /// For a rate: with fewer rows, even a perfect record would not prove it.
    pub fn rows_needed(&self) -> usize {
        let bound = if self.at_least {
            self.bound
        } else {
            1.0 - self.bound
        };
        let needed = BY_LUCK.ln() / bound.min(HIGHEST_BOUND).ln();
        (needed.ceil() as usize).max(FEWEST_ROWS)
    }

    /// By what share of the bound it is missed, or 0 if it is met. What was not measured is not met.
    pub fn shortfall(&self, value: Option<f64>) -> f64 {
        let Some(value) = value else {
            return 1.0;
        };
        let short = if self.at_least {
            self.bound - value
        } else {
            value - self.bound
        };
        let share = short
            / if self.bound == 0.0 {
                1.0
            } else {
                self.bound.abs()
            };
        let is_met = if self.strict {
            share < -ROUNDING
        } else {
            share <= ROUNDING
        };
        if is_met { 0.0 } else { share.max(ROUNDING) }
    }

    pub fn is_met(&self, means: &Metrics) -> bool {
        self.shortfall(means.get(&self.metric).copied()) == 0.0
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let side = if self.at_least { ">" } else { "<" };
        let or_equal = if self.strict { "" } else { "=" };
        write!(out, "{}{side}{or_equal}{}", self.metric, self.bound)
    }
}

/// Missed requirements and crashes, which rank a candidate below one with fewer, whatever their scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Violations {
    /// Summed over the requirements.
    pub shortfall: f64,
    /// On an unbounded scale, where no number can stand for a crash.
    pub crashes: usize,
}

impl Violations {
    pub fn new(requirements: &[Requirement], means: &MetricMeans, crashes: usize) -> Self {
        let shortfalls = requirements
            .iter()
            .map(|required| required.shortfall(means.held_against(required)));
        Self {
            shortfall: shortfalls.fold(0.0, |sum, shortfall| sum + shortfall),
            crashes,
        }
    }

    pub fn compare(&self, other: &Self) -> std::cmp::Ordering {
        self.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_is_read_and_judged_at_its_bound() {
        let is_met = |text, value| Requirement::parse(text).unwrap().shortfall(value) == 0.0;
        assert!(
            is_met("a >= 0.3", Some(0.7 - 0.4))
                && is_met("a<=-2", Some(-2.0))
                && is_met("a>0", Some(0.1))
        );
        assert!(
            !is_met("a>0.3", Some(0.1 + 0.2)) && !is_met("a<0", Some(0.0)) && !is_met("a<=9", None)
        );
        assert!(is_met("recall[>50K]>=0.9", Some(0.9)));
        for text in ["a", "a=1", ">=1", "a>=", "a>=nan", "a=>1", "a<>1"] {
            assert_eq!(Requirement::parse(text), None, "{text}");
        }
    }
}
