//! The search, with no clock, I/O or JS. A [`Policy`] reads a [`View`] and gives the next [`Step`],
//! and [`State::apply`] does the bookkeeping. `docs/design.md` explains why the two are apart.

mod budget;
mod call_results;
mod candidate;
mod controller;
mod evaluation;
mod event;
mod examples;
mod frontier;
mod ids;
mod labels;
pub mod metrics;
mod policy;
mod rng;
mod rules;
#[cfg(test)]
pub mod simulation;
pub mod state;
mod step;
#[cfg(test)]
mod tests;

pub use crate::error::ErrorSource;
#[cfg(test)]
pub use budget::NewerBudgetFields;
pub use budget::{Budget, BudgetSummary, Limits, Preset, Spent};
pub use call_results::{
    Answer, Blame, Failure, FailureKind, Measured, Measurement, Notes, Reflection, RowError, Span,
    Usage,
};
pub use candidate::{Candidate, SEED_ID, chars, join};
pub use controller::{Controller, IterationsAtOnce, Pipeline, TargetMode};
pub use evaluation::{Evaluation, ScoredRow};
pub use event::{Ending, Event, Promotion, RoundReport, Snapshot, Status, StopReason, Work};
pub use examples::{ExampleForm, ExamplePlace, WorkedExample};
pub use frontier::{Frontier, Validated};
pub use ids::{CandidateId, Cell, RoundId, RowId, Split};
pub use labels::{Count, LabelCounts, LabelResult, MetricRules, Rate, SetMetric, WeakLabel};
pub use metrics::{MetricMeans, Metrics, Requirement, Violations};
pub use policy::{Conditions, Estimate, Policy};
pub use rng::Rng;
pub use rules::{
    Acceptance, BestRule, ComponentSelector, Direction, ExampleRules, Rules, SearchKind, Strategy,
    label_count,
};
pub use state::{ReflectionRequest, Round, RowRequest, State, View};
pub use step::{Briefing, Edit, Merge, Mutation, RoundPlan, RowBatch, Rows, Stage, Step, Verdict};
