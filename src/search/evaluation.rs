//! One candidate's results on some rows, and the rule for a row that failed.

use super::{
    Blame, Candidate, Cell, Direction, Flaws, Measured, Measurement, MetricMeans, Metrics,
    Requirement, Split,
};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct ScoredRow {
    /// The call that gave it, which also finds its output.
    pub cell: Cell,
    pub measurement: Arc<Measurement>,
    /// What it counts as in a mean. A failed row counts as the worst score.
    pub score: f64,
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
            cached: false,
            falls_short: false,
        }
    }

    /// Whether it is part of a mean.
    pub fn counts(&self) -> bool {
        self.measurement.measured != Measured::Abstained
    }

    /// Whether it failed on an unbounded scale, where no number can stand for that.
    pub fn is_crash(&self) -> bool {
        self.counts() && !self.score.is_finite()
    }

    /// Whether the result is the candidate's own doing.
    pub fn is_evidence(&self) -> bool {
        matches!(
            self.measurement.measured,
            Measured::Scored(_) | Measured::Failed(Blame::Candidate)
        )
    }

    /// Whether a reflector could learn from it.
    pub fn is_mistake(&self, direction: Direction) -> bool {
        self.is_evidence() && (self.score != direction.perfect() || self.falls_short)
    }

    /// Whether two candidates' results on this row say which is better. A row that fails for
    /// everyone does, if just one of them gets it to work.
    fn is_comparable(&self, other: &Self) -> bool {
        self.counts()
            && other.counts()
            && !matches!(
                (self.measurement.measured, other.measurement.measured),
                (Measured::Failed(Blame::Unexplained), _)
                    | (_, Measured::Failed(Blame::Unexplained))
                    | (Measured::Failed(_), Measured::Failed(_))
            )
    }
}

#[derive(Clone, Debug)]
pub struct Evaluation {
    pub candidate: Arc<Candidate>,
    pub split: Split,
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

    pub fn metrics(&self) -> Metrics {
        let (mut means, chars) = (MetricMeans::default(), self.candidate.chars());
        self.rows
            .iter()
            .for_each(|row| means.add(&row.measurement, chars));
        means.means()
    }

    pub fn flaws(&self, requirements: &[Requirement]) -> Flaws {
        let crashes = self.rows.iter().filter(|row| row.is_crash()).count();
        let means = if requirements.is_empty() {
            Metrics::new()
        } else {
            self.metrics()
        };
        Flaws::new(requirements, &means, crashes)
    }

    pub fn paid(&self) -> impl Iterator<Item = &ScoredRow> {
        self.rows.iter().filter(|row| !row.cached)
    }

    /// This candidate's result and the other's, on each row where they can be compared.
    pub fn comparable_rows<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a ScoredRow, &'a ScoredRow)> {
        let rows = self.rows.iter().zip(&other.rows);
        rows.filter(|(ours, theirs)| ours.is_comparable(theirs))
    }

    /// The scores of `comparable_rows`.
    pub fn pairs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (f64, f64)> {
        self.comparable_rows(other)
            .map(|(ours, theirs)| (ours.score, theirs.score))
    }

    /// The two totals over `pairs`.
    pub fn paired_totals(&self, other: &Self) -> (f64, f64) {
        self.pairs(other)
            .fold((0.0, 0.0), |sums, pair| (sums.0 + pair.0, sums.1 + pair.1))
    }
}
