//! What one role's next call will cost, going by calls of its own candidate and of about its size.

use crate::search::CandidateId;
use std::collections::{BTreeMap, HashMap};

/// A call may cost this many times the dearest one like it, and more while few have been seen.
const SURPRISE: f64 = 3.0;
const SURPRISE_OF_FEW: f64 = 6.0;
/// A rewrite can set a model thinking, so a new candidate may cost this many times what others do.
const SURPRISE_OF_A_NEW_CANDIDATE: f64 = 100.0;

/// With no paid call to go by, a call may cost this many whole limits, over the square of the free ones seen.
const SURPRISE_AFTER_FREE_CALLS: f64 = 8.0;

#[derive(Clone, Copy, Default)]
pub struct Quote {
    pub likely: f64,
    /// The most that the call could cost. It is infinite if no call has been seen.
    pub most: f64,
}

impl std::ops::Add for Quote {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            likely: self.likely + other.likely,
            most: self.most + other.most,
        }
    }
}

#[derive(Default)]
struct CostSample {
    calls: f64,
    bytes: f64,
    usd: f64,
    dearest: f64,
}

/// Calls, by the power of two of their size.
#[derive(Default)]
struct BySize(BTreeMap<u32, CostSample>);

fn class(bytes: f64) -> u32 {
    bytes.max(1.0).log2() as u32
}

impl BySize {
    fn add(&mut self, bytes: f64, usd: f64) {
        let tally = self.0.entry(class(bytes)).or_default();
        tally.calls += 1.0;
        tally.bytes += bytes;
        tally.usd += usd;
        tally.dearest = tally.dearest.max(usd);
    }

    fn calls(&self) -> f64 {
        self.0.values().map(|tally| tally.calls).sum()
    }

    /// From the calls nearest in size. Cost may grow in step with size, or only by what the input costs.
    fn quote(&self, bytes: f64, usd_per_byte: f64, surprise: f64) -> Option<Quote> {
        let (_, like) = self
            .0
            .iter()
            .min_by_key(|(other, _)| other.abs_diff(class(bytes)))?;
        let (usual_bytes, usual_usd) = ((like.bytes / like.calls).max(1.0), like.usd / like.calls);
        let growth = bytes.max(1.0) / usual_bytes;
        let likely = usual_usd * growth.min(1.0) + usd_per_byte * (bytes - usual_bytes).max(0.0);
        Some(Quote {
            likely,
            most: surprise * likely.max(like.dearest * growth.max(1.0)),
        })
    }
}

#[derive(Default)]
pub struct CostModel {
    /// A call that was free, as when the user's own cache had it, says nothing of what a paid one costs.
    paid: BySize,
    paid_by_candidate: HashMap<CandidateId, BySize>,
    free_calls: HashMap<CandidateId, f64>,
}

impl CostModel {
    pub fn add(&mut self, candidate: CandidateId, bytes: f64, usd: f64) {
        if usd > 0.0 {
            self.paid.add(bytes, usd);
            self.paid_by_candidate
                .entry(candidate)
                .or_default()
                .add(bytes, usd);
        } else {
            *self.free_calls.entry(candidate).or_default() += 1.0;
        }
    }

    /// Adds a cost that was only estimated. That leaves out thinking, so its candidate still counts as
    /// unseen.
    pub fn add_estimate(&mut self, bytes: f64, usd: f64) {
        self.paid.add(bytes, usd);
    }

    pub fn has_been_paid(&self) -> bool {
        !self.paid.0.is_empty()
    }

    pub fn has_only_been_free(&self) -> bool {
        !self.has_been_paid() && !self.free_calls.is_empty()
    }

    pub fn quote(
        &self,
        candidate: CandidateId,
        bytes: f64,
        usd_per_byte: f64,
        limit: f64,
    ) -> Quote {
        let quote = match self.paid_by_candidate.get(&candidate) {
            Some(own) => own.quote(
                bytes,
                usd_per_byte,
                SURPRISE + SURPRISE_OF_FEW / own.calls(),
            ),
            None => self
                .paid
                .quote(bytes, usd_per_byte, SURPRISE_OF_A_NEW_CANDIDATE),
        };
        quote.unwrap_or_else(|| Quote {
            likely: usd_per_byte * bytes,
            most: (self.free_calls.get(&candidate)).map_or(f64::INFINITY, |calls| {
                SURPRISE_AFTER_FREE_CALLS * limit / calls.powi(2)
            }),
        })
    }
}
