//! What names a candidate, a round, a row and a metric call.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// The number of the iteration that proposed a candidate. An iteration proposes at most one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CandidateId(pub u32);

impl CandidateId {
    pub const SEED: Self = Self(0);
    /// What an eval compares its candidate with. An eval has no iterations to share the number with.
    pub const BASELINE: Self = Self(1);
}

/// A round's place in the order in which rounds begin and close. The seed's validation is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RoundId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Train,
    Validation,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RowId {
    pub split: Split,
    pub index: usize,
}

impl Split {
    pub fn row(self, index: usize) -> RowId {
        RowId { split: self, index }
    }
}

/// One metric call. Candidates with the same text share it, and it is named for the first to ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cell {
    pub candidate: CandidateId,
    pub row: RowId,
    /// How many times this candidate has been run on this row before.
    pub sample: u32,
}
