//! Which row gets the next free slot.

use crate::search::{CandidateId, Cell, RowRequest, Split};
use std::collections::VecDeque;

/// Minibatch rows go first, but a validation row goes after this many of them in a row.
const URGENT_STREAK: usize = 7;

struct Validation {
    candidate: CandidateId,
    split: Split,
    waiting: VecDeque<RowRequest>,
    running: Vec<usize>,
}

#[derive(Default)]
pub struct RowQueue {
    urgent: VecDeque<RowRequest>,
    /// Oldest first, so that one candidate's score is known early and not all of them late.
    validations: VecDeque<Validation>,
    streak: usize,
}

impl RowQueue {
    fn position(&self, cell: Cell) -> Option<usize> {
        self.validations
            .iter()
            .rposition(|other| other.candidate == cell.candidate && other.split == cell.row.split)
    }

    pub fn push(&mut self, request: RowRequest) {
        if request.urgent {
            return self.urgent.push_back(request);
        }
        match self.position(request.cell) {
            Some(position) => self.validations[position].waiting.push_back(request),
            None => self.validations.push_back(Validation {
                candidate: request.cell.candidate,
                split: request.cell.row.split,
                waiting: [request].into(),
                running: Vec::new(),
            }),
        }
    }

    /// Only the oldest `evaluation_jobs` validations may run.
    pub fn pop(&mut self, evaluation_jobs: usize) -> Option<RowRequest> {
        let validation = self
            .validations
            .iter_mut()
            .take(evaluation_jobs)
            .find(|validation| !validation.waiting.is_empty());
        let is_urgent_turn = !self.urgent.is_empty() && self.streak < URGENT_STREAK;
        match validation {
            Some(validation) if !is_urgent_turn => {
                let request = validation.waiting.pop_front()?;
                validation.running.push(request.cell.row.index);
                self.streak = 0;
                Some(request)
            }
            _ => {
                let request = self.urgent.pop_front()?;
                self.streak += 1;
                Some(request)
            }
        }
    }

    pub fn finished(&mut self, cell: Cell) {
        let Some(position) = self.position(cell) else {
            return;
        };
        let validation = &mut self.validations[position];
        validation.running.retain(|row| *row != cell.row.index);
        if validation.running.is_empty() && validation.waiting.is_empty() {
            self.validations.remove(position);
        }
    }

    pub fn has_waiting(&self) -> bool {
        !self.urgent.is_empty()
            || self
                .validations
                .iter()
                .any(|validation| !validation.waiting.is_empty())
    }

    /// What a halted search left waiting is for a resume to run.
    pub fn keep_test_rows(&mut self) {
        self.urgent.clear();
        self.validations
            .retain(|validation| validation.split == Split::Test);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Candidate;

    fn queue(batches: &[(char, bool, usize)]) -> RowQueue {
        let mut queue = RowQueue::default();
        for &(id, urgent, rows) in batches {
            for row in 0..rows {
                let cell = Cell {
                    candidate: CandidateId(id.into()),
                    row: Split::Validation.row(row),
                    sample: 0,
                };
                queue.push(RowRequest {
                    cell,
                    candidate: Candidate::seed(Vec::new()).into(),
                    urgent,
                });
            }
        }
        queue
    }

    #[test]
    fn minibatch_rows_go_first_without_starving_validation() {
        let mut queue = queue(&[('v', false, 3), ('m', true, 9)]);
        let order: String = std::iter::from_fn(|| queue.pop(1))
            .map(|request| char::from(request.cell.candidate.0 as u8))
            .collect();
        assert_eq!(order, "mmmmmmmvmmvv");
    }

    #[test]
    fn a_validation_waits_for_an_evaluation_job() {
        let mut queue = queue(&[('a', false, 1), ('b', false, 1)]);
        let first = queue.pop(1).unwrap();
        assert!(queue.pop(1).is_none());
        queue.finished(first.cell);
        assert_eq!(
            queue.pop(1).unwrap().cell.candidate,
            CandidateId('b'.into())
        );
    }
}
