//! Results one by one, for policies that do not wait for whole evaluations.

use crate::search::{Candidate, CandidateId, Cell, Direction, Reflection, ScoredRow, Split};
use std::collections::HashMap;
use std::sync::Arc;

pub enum Fact {
    /// A child, and the train rows that its reflector was shown.
    Child(Arc<Candidate>, Vec<usize>),
    Row(ScoredRow),
}

/// What one kind of call has taken so far.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub calls: u64,
    usd: f64,
    ms: f64,
    /// Calls that a cache answered. They would make the rest look cheaper than they are.
    free_calls: u64,
}

impl Tally {
    fn add(&mut self, usd: Option<f64>, ms: f64) {
        self.calls += 1;
        self.usd += usd.unwrap_or(0.0);
        self.ms += ms;
    }

    pub fn mean_usd(self) -> Option<f64> {
        (self.calls + self.free_calls > 0).then(|| self.usd / self.calls.max(1) as f64)
    }

    pub fn mean_ms(self) -> Option<f64> {
        (self.calls > 0).then(|| self.ms / self.calls as f64)
    }
}

#[derive(Default)]
pub struct Evidence {
    /// It only grows, so a reader can keep its place. Test rows are never in it.
    pub facts: Vec<Fact>,
    pub rows: Tally,
    pub reflections: Tally,
    /// Oldest first.
    mistakes: HashMap<CandidateId, Vec<Cell>>,
    children: HashMap<CandidateId, Vec<CandidateId>>,
}

impl Evidence {
    pub(super) fn add_row(&mut self, row: &ScoredRow, direction: Direction) {
        if row.cell.row.split == Split::Test {
            return;
        }
        let measurement = &row.measurement;
        if measurement.task_usage.cache_hits.is_some() {
            self.rows.free_calls += 1;
        } else if !measurement.skipped {
            self.rows
                .add(measurement.usage().cost_usd, measurement.span.duration_ms);
        }
        if row.cell.row.split == Split::Train && row.is_mistake(direction) {
            self.mistakes
                .entry(row.cell.candidate)
                .or_default()
                .push(row.cell);
        }
        self.facts.push(Fact::Row(row.clone()));
    }

    pub(super) fn add_reflection(&mut self, reflection: &Reflection) {
        self.reflections
            .add(reflection.usage.cost_usd, reflection.span.duration_ms);
    }

    pub(super) fn add_child(&mut self, child: &Arc<Candidate>, examples: &[usize]) {
        if let [parent] = child.parents[..] {
            self.children.entry(parent).or_default().push(child.id);
        }
        self.facts
            .push(Fact::Child(child.clone(), examples.to_vec()));
    }

    /// The train rows that it is known to get wrong.
    pub fn mistakes(&self, candidate: CandidateId) -> &[Cell] {
        self.mistakes.get(&candidate).map_or(&[], Vec::as_slice)
    }

    /// What reflection has made of it, oldest first.
    pub fn children(&self, parent: CandidateId) -> &[CandidateId] {
        self.children.get(&parent).map_or(&[], Vec::as_slice)
    }
}
