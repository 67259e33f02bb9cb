//! What a run or an eval comes to, as functions of its record. The doc comments of the types that derive `TS`
//! are those of the API's declarations.

mod alignment;
mod bootstrap;
mod breakdown;
mod by_label;
pub mod candidates;
mod comparison;
mod eval;
mod gain;
mod gate;
mod labels;
pub mod models;
mod requirements;
mod run;
mod score;
mod statistics;
mod trade_offs;
mod usage;

pub use alignment::{Agreement, Alignment, Disagreement, Measure};
pub use breakdown::Breakdown;
pub use by_label::{LabelScores, Rates};
pub use comparison::{Comparison, Conclusion, Noise};
pub use eval::{EvalResult, EvalRow};
pub use gate::Gate;
pub use labels::{LabelBreakdown, confusion_of, labelled};
pub use run::RunResult;
pub use usage::{ErrorCounts, RoleUsage, UsageByRole};
