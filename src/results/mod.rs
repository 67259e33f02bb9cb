//! What a run or an eval comes to, as functions of its record. The doc comments of the types that derive `TS`
//! are those of the API's declarations.

pub mod candidates;
mod comparison;

mod eval;
mod gate;
mod labels;
mod run;
mod score;
mod statistics;
mod trade_offs;
mod usage;

pub use comparison::{Comparison, Conclusion, Noise, compare};
pub use eval::{EvalResult, EvalRow};
pub use gate::Gate;
pub use labels::LabelBreakdown;
pub use run::RunResult;
pub use usage::{ErrorCounts, RoleUsage, UsageByRole};
