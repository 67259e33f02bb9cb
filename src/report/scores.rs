//! What each candidate scored on each row.

use crate::search::metrics::CHARS;
use crate::search::{Candidate, Evaluation, MetricMeans, Metrics, RowId, ScoredRow, Split};
use std::collections::HashMap;

pub struct Call {
    pub candidate: usize,
    pub row: usize,
    pub scored: ScoredRow,
}

impl Call {
    pub fn score(&self) -> Option<f64> {
        self.scored.shown_score()
    }

    pub fn has_error(&self) -> bool {
        self.scored.measurement.error.is_some()
    }
}

pub struct Scores {
    /// Those that any candidate was run on.
    pub rows: Vec<RowId>,
    /// For each candidate, in the order of the rows. Only a test row can have several, its repeats.
    pub calls: Vec<Vec<Call>>,
    places: HashMap<RowId, usize>,
    fixed_tasks: bool,
}

impl Scores {
    pub fn new(candidates: usize, fixed_tasks: bool) -> Self {
        Self {
            rows: Vec::new(),
            calls: (0..candidates).map(|_| Vec::new()).collect(),
            places: HashMap::new(),
            fixed_tasks,
        }
    }

    /// On fixed tasks, a train row is the validation row with its index.
    fn shown_as(&self, row: RowId) -> RowId {
        match row.split {
            Split::Train if self.fixed_tasks => Split::Validation.row(row.index),
            _ => row,
        }
    }

    pub fn place(&self, row: RowId) -> Option<usize> {
        self.places.get(&self.shown_as(row)).copied()
    }

    pub fn add(&mut self, candidate: usize, evaluation: &Evaluation) {
        for scored in &evaluation.rows {
            let id = self.shown_as(scored.cell.row);
            let row = *self.places.entry(id).or_insert_with(|| {
                self.rows.push(id);
                self.rows.len() - 1
            });
            self.calls[candidate].push(Call {
                candidate,
                row,
                scored: scored.clone(),
            });
        }
    }

    /// Once all are added. Of a candidate's results on a row that is not a test row, the latest is kept.
    pub fn sort(&mut self) {
        for calls in &mut self.calls {
            calls.sort_by_key(|call| call.row);
            calls.reverse();
            calls.dedup_by(|a, b| a.row == b.row && self.rows[a.row].split != Split::Test);
            calls.reverse();
        }
    }

    pub fn of(&self, candidate: usize, row: usize) -> &[Call] {
        let calls = &self.calls[candidate];
        &calls[calls.partition_point(|call| call.row < row)
            ..calls.partition_point(|call| call.row <= row)]
    }

    /// The means over its validation rows, or else over those that it has.
    pub fn metrics(&self, place: usize, candidate: &Candidate) -> Metrics {
        let is_validation = |call: &Call| self.rows[call.row].split == Split::Validation;
        let (calls, chars) = (&self.calls[place], candidate.chars());
        let has_validation_rows = calls.iter().any(is_validation);
        let mut means = MetricMeans::default();
        for call in calls
            .iter()
            .filter(|call| is_validation(call) == has_validation_rows)
        {
            means.add(&call.scored.measurement, chars);
        }
        let mut metrics = means.means();
        metrics.entry(CHARS.into()).or_insert(chars as f64);
        metrics
    }
}
