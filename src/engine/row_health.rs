//! A row that fails for every candidate says nothing about any of them, and should not cost each of
//! them its retries.

use crate::search::{CandidateId, Cell, Measurement, RowError, RowId};
use std::collections::{HashMap, HashSet};

/// A row is set aside once it has failed for this many candidates, and worked for none.
const CANDIDATES: usize = 2;
/// If more rows than this share fail, the fault is more likely the prompt's, and a child may fix it.
const MOST_SET_ASIDE: f64 = 0.1;

#[derive(Default)]
struct Failures {
    candidates: HashSet<CandidateId>,
    /// The latest error, if it was a timeout.
    timeout: Option<RowError>,
}

pub enum Treatment<'a> {
    Usual,
    /// The row has failed for another candidate, so retries are unlikely to help.
    Suspect,
    /// The row crashes for every candidate. That is cheap, so each still gets one try.
    SetAside,
    /// The row times out for every candidate. That is slow, so it is no longer run.
    Skip(&'a RowError),
}

pub struct RowHealth {
    most_set_aside: usize,
    worked: HashSet<RowId>,
    failing: HashMap<RowId, Failures>,
}

impl RowHealth {
    pub fn new(rows: usize) -> Self {
        Self {
            most_set_aside: ((rows as f64 * MOST_SET_ASIDE) as usize).max(2),
            worked: HashSet::new(),
            failing: HashMap::new(),
        }
    }

    /// True if this result sets its row aside.
    pub fn record(&mut self, cell: Cell, measurement: &Measurement, timed_out: bool) -> bool {
        if !measurement.call_failed() {
            self.worked.insert(cell.row);
            self.failing.remove(&cell.row);
            return false;
        }
        if self.worked.contains(&cell.row) {
            return false;
        }
        let failures = self.failing.entry(cell.row).or_default();
        failures.timeout = if timed_out {
            measurement.error.clone()
        } else {
            None
        };
        let is_new = failures.candidates.insert(cell.candidate);
        is_new
            && failures.candidates.len() == CANDIDATES
            && self.failing.len() <= self.most_set_aside
    }

    pub fn treatment(&self, row: RowId) -> Treatment<'_> {
        let Some(failures) = self.failing.get(&row) else {
            return Treatment::Usual;
        };
        if failures.candidates.len() < CANDIDATES || self.failing.len() > self.most_set_aside {
            return Treatment::Suspect;
        }
        failures
            .timeout
            .as_ref()
            .map_or(Treatment::SetAside, Treatment::Skip)
    }
}
