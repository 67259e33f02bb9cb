//! The one typed stream that the control plane, the logs, the terminal and `onEvent` all read.

use super::{
    Budget, Candidate, ErrorSource, Evaluation, Frontier, Plan, Reflection, StopReason, Verdict,
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug)]
pub enum Event {
    Started(Budget),
    SeedValidated(Evaluation, Snapshot),
    /// Iterations come whole and in order, however they overlapped.
    Iteration(Box<IterationReport>),
    Tested(Evaluation),
    Resumed,
    Ended(Ending, Snapshot),
}

/// The search as of the iterations closed so far.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub frontier: Frontier,
    pub budget: Budget,
}

#[derive(Debug)]
pub struct IterationReport {
    pub number: u32,
    pub plan: Plan,
    pub parent_trial: Option<Evaluation>,
    pub reflections: Vec<(usize, Arc<Reflection>)>,
    pub child_trial: Option<Evaluation>,
    pub validation: Option<Evaluation>,
    pub verdict: Verdict,
    pub before: Snapshot,
    pub after: Snapshot,
}

impl IterationReport {
    pub fn child(&self) -> Option<&Arc<Candidate>> {
        self.child_trial
            .as_ref()
            .or(self.validation.as_ref())
            .map(|evaluation| &evaluation.candidate)
    }

    pub fn parent_id(&self) -> Option<&str> {
        let of_child = || self.child()?.parents.first();
        self.parent_trial
            .as_ref()
            .map(|trial| &trial.candidate.id)
            .or_else(of_child)
            .map(String::as_str)
    }

    pub fn is_new_best(&self) -> bool {
        let best = self.after.frontier.best().map(|best| &best.candidate.id);
        matches!(&self.verdict, Verdict::Validated(child) if Some(&child.candidate.id) == best)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Succeeded,
    Paused,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    pub reason: StopReason,
    pub error: Option<String>,
    /// Which runner a refused seed is blamed on.
    pub seed_fault: Option<ErrorSource>,
    pub promotion: Option<Promotion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Promotion {
    pub candidate: String,
    pub prompt_version_id: Option<String>,
}
