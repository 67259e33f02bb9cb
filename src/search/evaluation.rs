//! One candidate's results on some rows, and the rule for a row that failed.

use super::{
    Blame, Candidate, Cell, Direction, LabelCounts, Measured, Measurement, MetricMeans,
    MetricRules, Metrics, Requirement, SetMetric, Split, Violations,
};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct ScoredRow {
    /// The call that gave it, which also finds its output.
    pub cell: Cell,
    pub measurement: Arc<Measurement>,
    /// The worst score, if it failed or has none.
    pub score: f64,
    /// What the search goes by: the score, or what the result is worth to a metric of the whole set.
    pub merit: f64,
    /// An earlier evaluation paid for it.
    pub cached: bool,
    /// A mean of rows like this one would miss a requirement.
    pub falls_short: bool,
}

impl ScoredRow {
    pub fn new(cell: Cell, measurement: Arc<Measurement>, direction: Direction) -> Self {
        let score = match measurement.measured {
            Measured::Scored(score) => score,
            Measured::Failed(_) | Measured::Abstained => direction.worst(),
        };
        Self {
            cell,
            measurement,
            score,
            merit: score,
            cached: false,
            falls_short: false,
        }
    }

    /// Whether it is part of a mean. A row that the scorer skipped or failed on is not.
    pub fn counts(&self) -> bool {
        match self.measurement.measured {
            Measured::Abstained | Measured::Failed(Blame::Scorer) => false,
            // Older journals blame the candidate. Their search replays as it ran, and their test is put right.
            _ => !(self.cell.row.split == Split::Test && self.measurement.scorer_failed()),
        }
    }

    /// `None` if it is in no mean, or crashed on an unbounded scale.
    pub fn shown_score(&self) -> Option<f64> {
        (self.counts() && !self.is_crash()).then_some(self.score)
    }

    pub fn is_skipped(&self) -> bool {
        self.measurement.measured == Measured::Abstained
    }

    /// Whether it failed on an unbounded scale, where no number can stand for that.
    pub fn is_crash(&self) -> bool {
        self.counts() && !self.score.is_finite()
    }

    /// Whether the result is the candidate's own doing.
    pub fn is_evidence(&self) -> bool {
        self.counts()
            && matches!(
                self.measurement.measured,
                Measured::Scored(_) | Measured::Failed(Blame::Candidate)
            )
    }

    /// Whether a reflector could learn from it.
    pub fn is_mistake(&self, direction: Direction) -> bool {
        self.is_evidence() && (self.merit != direction.perfect() || self.falls_short)
    }

    pub fn has_required_label(&self, requirements: &[Requirement]) -> bool {
        let mut required = requirements.iter().filter_map(Requirement::label_rate);
        required.any(|(_, label)| {
            let mut labels = (self.measurement.labels.iter())
                .flat_map(|result| result.expected().chain(&result.extras));
            labels.any(|other| other == label)
        })
    }

    /// Whether two candidates' results on this row say which is better. A row that fails for
    /// everyone does, if just one of them gets it to work.
    pub fn is_comparable(&self, other: &Self) -> bool {
        let is_unexplained =
            |row: &Self| row.measurement.measured == Measured::Failed(Blame::Unexplained);
        let fails_for_both = self.measurement.call_failed() && other.measurement.call_failed();
        self.counts()
            && other.counts()
            && !is_unexplained(self)
            && !is_unexplained(other)
            && !fails_for_both
    }
}

#[derive(Clone, Debug)]
pub struct Evaluation {
    pub candidate: Arc<Candidate>,
    pub split: Split,
    pub metric: Option<Arc<MetricRules>>,
    pub rows: Vec<ScoredRow>,
}

impl Evaluation {
    pub fn scores(&self) -> impl Iterator<Item = f64> {
        self.rows.iter().map(|row| row.score)
    }

    pub fn total(&self) -> f64 {
        let counted = self.rows.iter().filter(|row| row.counts());
        counted.fold(0.0, |total, row| total + row.score)
    }

    /// Crashes are left out, unless there is nothing else.
    pub fn mean(&self) -> f64 {
        let scored = self
            .rows
            .iter()
            .filter(|row| row.counts() && !row.is_crash());
        match scored.fold((0.0, 0.0), |(total, count), row| {
            (total + row.score, count + 1.0)
        }) {
            (total, 0.0) => total + self.total(),
            (total, count) => total / count,
        }
    }

    /// The run's metric of the whole set, or else the mean.
    pub fn score(&self) -> f64 {
        let Some(rules) = &self.metric else {
            return self.mean();
        };
        let counted = self.rows.iter().filter(|row| row.counts());
        let counts = LabelCounts::of(counted.flat_map(|row| &row.measurement.labels));
        rules.metric.of(counts.iter()).unwrap_or(0.0)
    }

    /// The counts at worst and at best for `metric`, given the rows that have no score. One that the scorer skipped
    /// for `other` too is not missing.
    pub fn label_extremes(&self, other: Option<&Self>, metric: &SetMetric) -> [LabelCounts; 2] {
        let (mut worst, mut missing) = (LabelCounts::default(), Vec::new());
        for (at, row) in self.rows.iter().enumerate() {
            let theirs = other.and_then(|other| other.rows.get(at));
            let Some(result) = &row.measurement.labels else {
                continue;
            };
            if row.counts() {
                worst.add(result);
            } else if !(row.is_skipped() && theirs.is_some_and(ScoredRow::is_skipped)) {
                missing.push(result);
            }
        }
        let mut best = worst.clone();
        for result in missing {
            metric.add_worst(&mut worst, result);
            best.add(&result.extremes()[1]);
        }
        [worst, best]
    }

    fn metric_means(&self) -> MetricMeans {
        let (mut means, chars) = (MetricMeans::default(), self.candidate.chars());
        self.rows
            .iter()
            .for_each(|row| means.add(&row.measurement, chars));
        means
    }

    pub fn metrics(&self) -> Metrics {
        self.metric_means().means()
    }

    pub fn violations(&self, requirements: &[Requirement]) -> Violations {
        let crashes = self.rows.iter().filter(|row| row.is_crash()).count();
        let means = if requirements.is_empty() {
            MetricMeans::default()
        } else {
            self.metric_means()
        };
        Violations::new(requirements, &means, crashes)
    }

    /// The requirements that it misses, or could miss on rows that failed or that were not skipped for
    /// `other` too. A scorer's metric on such a row could be as low or as high as any other, and could be 0 or 1.
    pub fn unmet<'a>(&self, requirements: &'a [Requirement], other: &Self) -> Vec<&'a Requirement> {
        let means = self.metrics();
        let is_missing = |(ours, theirs): &(&ScoredRow, &ScoredRow)| {
            ours.measurement.failed() || (ours.is_skipped() && !theirs.is_skipped())
        };
        let failed = self.rows.iter().zip(&other.rows).filter(is_missing).count() as f64;
        let is_sure = |required: &Requirement| {
            if let Some((rate, label)) = required.label_rate() {
                let is_met =
                    |counts: &LabelCounts| required.shortfall(rate.of(counts.get(label))) == 0.0;
                let extremes = self.label_extremes(Some(other), &SetMetric::F1(label.into()));
                return extremes.iter().all(is_met);
            }
            let rows = self.rows.iter();
            let seen: Vec<f64> = rows
                .filter_map(|row| row.measurement.metrics.get(&required.metric).copied())
                .collect();
            let ends = [
                seen.iter().copied().fold(0.0, f64::min),
                seen.iter().copied().fold(1.0, f64::max),
            ];
            let mean_with =
                |end: f64| (seen.iter().sum::<f64>() + failed * end) / (seen.len() as f64 + failed);
            seen.is_empty()
                || ends
                    .into_iter()
                    .all(|end| required.shortfall(Some(mean_with(end))) == 0.0)
        };
        requirements
            .iter()
            .filter(|required| !required.is_met(&means) || !is_sure(required))
            .collect()
    }

    pub fn paid(&self) -> impl Iterator<Item = &ScoredRow> {
        self.rows.iter().filter(|row| !row.cached)
    }

    /// This candidate's merit and the other's, on each row where they can be compared.
    pub fn pairs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (f64, f64)> {
        let rows = self.rows.iter().zip(&other.rows);
        rows.filter(|(ours, theirs)| ours.is_comparable(theirs))
            .map(|(ours, theirs)| (ours.merit, theirs.merit))
    }

    /// The two totals over `pairs`.
    pub fn paired_totals(&self, other: &Self) -> (f64, f64) {
        self.pairs(other)
            .fold((0.0, 0.0), |sums, pair| (sums.0 + pair.0, sums.1 + pair.1))
    }
}
