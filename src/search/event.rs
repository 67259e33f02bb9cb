//! The one typed stream that the control plane, the logs, the terminal and `onEvent` all read.

use super::{Budget, Candidate, ErrorSource, Evaluation, Frontier, Reflection, RoundPlan, Verdict};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use ts_rs::TS;

#[derive(Debug)]
pub enum Event {
    Started(Budget),
    /// Rounds come whole and in order, however they overlapped.
    Round(Box<RoundReport>),
    Tested(Evaluation),
    Resumed,
    Ended(Ending, Snapshot),
    /// The paid calls of work that an ending cut short. A resume takes that work up again, so this
    /// is never replayed, and only the logs of calls heed it.
    Unfinished(Vec<Work>, Vec<Evaluation>),
}

/// The search as of the rounds reported so far.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub frontier: Frontier,
    pub budget: Budget,
}

/// The calls that a round has made.
#[derive(Debug)]
pub struct Work {
    /// Its number, or for a round that is no iteration, that of the latest one to begin.
    pub iteration: u32,
    pub plan: RoundPlan,
    /// Its child, or the candidate that it bought rows for.
    pub candidate: Option<Arc<Candidate>>,
    pub parent_trial: Option<Evaluation>,
    /// The train rows that the reflector was shown.
    pub examples: Vec<usize>,
    pub reflections: Vec<(usize, Arc<Reflection>)>,
    pub trial: Option<Evaluation>,
    pub validation: Option<Evaluation>,
}

impl Work {
    pub fn evaluations(&self) -> impl Iterator<Item = &Evaluation> {
        [&self.parent_trial, &self.trial, &self.validation]
            .into_iter()
            .flatten()
    }

    pub fn parent_name(&self) -> Option<&str> {
        match &self.parent_trial {
            Some(trial) => Some(&trial.candidate.name),
            None => self
                .candidate
                .as_ref()?
                .parent_names
                .first()
                .map(String::as_str),
        }
    }
}

#[derive(Debug)]
pub struct RoundReport {
    pub work: Work,
    pub verdict: Verdict,
    pub before: Snapshot,
    pub after: Snapshot,
}

impl RoundReport {
    pub fn is_new_best(&self) -> bool {
        match (&self.work.validation, self.after.frontier.best()) {
            (Some(validation), Some(best)) => validation.candidate.id == best.candidate.id,
            _ => false,
        }
    }

    pub fn paid_rows(&self) -> u64 {
        self.after.budget.spent.metric_calls - self.before.budget.spent.metric_calls
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[ts(skip)]
    Running,
    Succeeded,
    Paused,
    Failed,
}

/// More may be added.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// An eval has scored all of its rows.
    #[ts(skip)]
    Completed,
    MaxIterations,
    BudgetExhausted,
    MaxCost,
    MaxDuration,
    TargetScore,
    Patience,
    PerfectScore,
    NoProgress,
    Interrupted,
    DegenerateSeed,
    ScoresOutOfRange,
    UnknownMetric,
    ReflectionFailures,
    UnusableReplies,
    RunnerOutage,
    Error,
}

impl StopReason {
    pub fn is_failure(self) -> bool {
        use StopReason::*;
        matches!(
            self,
            DegenerateSeed
                | ScoresOutOfRange
                | UnknownMetric
                | ReflectionFailures
                | UnusableReplies
                | RunnerOutage
                | Error
        )
    }

    pub fn is_spent_budget(self) -> bool {
        matches!(
            self,
            Self::BudgetExhausted | Self::MaxCost | Self::MaxDuration
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub status: Status,
    pub reason: StopReason,
    pub error: Option<String>,
    /// Which runner a refused seed is blamed on.
    pub seed_fault: Option<ErrorSource>,
    pub promotion: Option<Promotion>,
}

impl Ending {
    pub fn new(status: Status, reason: StopReason, error: Option<String>) -> Self {
        Self {
            status,
            reason,
            error,
            seed_fault: None,
            promotion: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Promotion {
    /// The candidate's name.
    pub candidate: String,
    pub prompt_version_id: Option<String>,
    pub profile_version_id: Option<String>,
}

impl Promotion {
    /// One that was sent, and whose outcome is unknown.
    pub fn unconfirmed(candidate: &str) -> Self {
        Self {
            candidate: candidate.into(),
            prompt_version_id: None,
            profile_version_id: None,
        }
    }

    pub fn is_confirmed(&self) -> bool {
        self.prompt_version_id.is_some() || self.profile_version_id.is_some()
    }
}
