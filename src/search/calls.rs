//! The ledger of metric calls, which is also the cache: requests for the same text and row share one call.

use super::candidate::TextDigest;
use super::{Candidate, RowOutcome, Split};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;

/// Names a call by the first request for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RowKey {
    pub iteration: u32,
    pub candidate: String,
    pub split: Split,
    pub row: usize,
}

#[derive(Clone, Debug)]
pub struct RowRequest {
    pub key: RowKey,
    pub candidate: Arc<Candidate>,
    /// A minibatch row, which an iteration is waiting on before it can go on.
    pub urgent: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct CacheKey {
    text: TextDigest,
    split: Split,
    row: usize,
    /// With the cache off, a call is shared only within one candidate's part in one iteration.
    scope: Option<(u32, u32)>,
}

#[derive(Default)]
struct Call {
    outcome: Option<Arc<RowOutcome>>,
    charged: bool,
}

/// One candidate on some rows, perhaps still running.
#[derive(Clone)]
pub struct Batch {
    pub candidate: Arc<Candidate>,
    iteration: u32,
    split: Split,
    /// Each row's index and call.
    rows: Vec<(usize, usize)>,
    /// How many leading rows are known to have landed, so that polling stays linear.
    landed: usize,
}

#[derive(Clone, Debug)]
pub struct ScoredRow {
    pub row: usize,
    pub outcome: Arc<RowOutcome>,
    pub cached: bool,
}

/// A finished batch.
#[derive(Clone, Debug)]
pub struct Evaluation {
    pub candidate: Arc<Candidate>,
    pub split: Split,
    pub rows: Vec<ScoredRow>,
}

impl Evaluation {
    pub fn scores(&self) -> impl Iterator<Item = f64> {
        self.rows.iter().map(|row| row.outcome.score)
    }

    pub fn total(&self) -> f64 {
        self.scores().fold(0.0, |total, score| total + score)
    }

    pub fn mean(&self) -> f64 {
        self.total() / self.rows.len().max(1) as f64
    }

    pub fn paid(&self) -> impl Iterator<Item = &RowOutcome> {
        self.rows
            .iter()
            .filter(|row| !row.cached)
            .map(|row| &*row.outcome)
    }
}

#[derive(Default)]
pub struct Calls {
    cache_on: bool,
    calls: Vec<Call>,
    cache: HashMap<CacheKey, usize>,
    awaited: HashMap<RowKey, usize>,
    unsent: Vec<RowRequest>,
    /// Calls asked for and calls answered. Test rows are outside the budget, and in neither.
    pub requested: u64,
    pub landed: u64,
}

impl Calls {
    pub fn new(cache_on: bool) -> Self {
        Self {
            cache_on,
            ..Self::default()
        }
    }

    fn cache_key(
        &self,
        iteration: u32,
        candidate: &Candidate,
        split: Split,
        row: usize,
    ) -> CacheKey {
        let scoped = !self.cache_on && split != Split::Test;
        CacheKey {
            text: candidate.digest,
            split,
            row,
            scope: scoped.then_some((iteration, candidate.iteration)),
        }
    }

    /// How many new calls validating `candidate` on `rows` rows would take.
    pub fn validation_cost(&self, iteration: u32, candidate: &Candidate, rows: usize) -> u64 {
        let known = |row: &usize| {
            self.cache
                .contains_key(&self.cache_key(iteration, candidate, Split::Validation, *row))
        };
        (rows - (0..rows).filter(known).count()) as u64
    }

    pub fn request(
        &mut self,
        iteration: u32,
        candidate: &Arc<Candidate>,
        split: Split,
        rows: impl IntoIterator<Item = usize>,
        urgent: bool,
    ) -> Batch {
        let mut batch = Batch {
            candidate: candidate.clone(),
            iteration,
            split,
            rows: Vec::new(),
            landed: 0,
        };
        for row in rows {
            let fresh = self.calls.len();
            let cache_key = self.cache_key(iteration, candidate, split, row);
            let call = *self.cache.entry(cache_key).or_insert(fresh);
            if call == fresh {
                let key = RowKey {
                    iteration,
                    candidate: candidate.id.clone(),
                    split,
                    row,
                };
                self.calls.push(Call::default());
                self.awaited.insert(key.clone(), call);
                self.unsent.push(RowRequest {
                    key,
                    candidate: candidate.clone(),
                    urgent,
                });
                self.requested += u64::from(split != Split::Test);
            }
            batch.rows.push((row, call));
        }
        batch
    }

    pub fn take_requests(&mut self) -> Vec<RowRequest> {
        let mut requests = std::mem::take(&mut self.unsent);
        requests.retain(|request| self.awaited.contains_key(&request.key));
        requests
    }

    /// False if nothing was waiting for this row.
    pub fn land(&mut self, key: &RowKey, outcome: Arc<RowOutcome>) -> bool {
        let Some(call) = self.awaited.remove(key) else {
            return false;
        };
        self.calls[call].outcome = Some(outcome);
        self.landed += u64::from(key.split != Split::Test);
        true
    }

    /// The results so far, in row order.
    pub fn landed_rows<'a>(
        &'a self,
        batch: &'a Batch,
    ) -> impl Iterator<Item = (usize, &'a Arc<RowOutcome>)> {
        batch
            .rows
            .iter()
            .filter_map(|&(row, call)| Some((row, self.calls[call].outcome.as_ref()?)))
    }

    /// The batch's results, once all have landed. Who pays for them is settled by `charge`.
    pub fn poll(&self, batch: &mut Batch) -> Option<Evaluation> {
        while let Some(&(_, call)) = batch.rows.get(batch.landed) {
            self.calls[call].outcome.as_ref()?;
            batch.landed += 1;
        }
        let rows = self.landed_rows(batch).map(|(row, outcome)| ScoredRow {
            row,
            outcome: outcome.clone(),
            cached: false,
        });
        Some(Evaluation {
            candidate: batch.candidate.clone(),
            split: batch.split,
            rows: rows.collect(),
        })
    }

    /// Iterations close in order, so a shared call is charged to the lowest one. A failed call leaves the cache
    /// here and not when it lands, so that who shares it does not depend on timing.
    pub fn charge(&mut self, batch: &Batch) -> Evaluation {
        let mut rows = Vec::with_capacity(batch.rows.len());
        for &(row, call) in &batch.rows {
            let Some(outcome) = self.calls[call].outcome.clone() else {
                continue;
            };
            let cached = std::mem::replace(&mut self.calls[call].charged, true);
            if outcome.failed && !cached {
                self.cache.remove(&self.cache_key(
                    batch.iteration,
                    &batch.candidate,
                    batch.split,
                    row,
                ));
            }
            rows.push(ScoredRow {
                row,
                outcome,
                cached,
            });
        }
        Evaluation {
            candidate: batch.candidate.clone(),
            split: batch.split,
            rows,
        }
    }
}
