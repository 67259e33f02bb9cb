//! What an iteration sets out to do. Plans are journaled, so a resume never has to choose again.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plan {
    Mutate(Mutation),
    Merge(Merge),
    /// Validates an accepted child that an earlier budget could not afford.
    Validate(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mutation {
    pub parent: String,
    /// Strong candidates that the reflector may take ideas from.
    pub others: Vec<String>,
    pub components: Vec<usize>,
    pub rows: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merge {
    pub parents: [String; 2],
    pub ancestor: String,
    pub texts: Vec<String>,
    /// The validation rows that it is tried on.
    pub rows: Vec<usize>,
    /// The better of the parents' totals on those rows.
    pub bar: f64,
}
