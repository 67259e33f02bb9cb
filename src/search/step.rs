//! Everything that changes a search: facts, and decisions that are already taken. `record/format` has the
//! form in which the journal stores them.

use super::{CandidateId, Cell, Ending, Failure, Limits, Measurement, Reflection, RoundId, Split};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum Step {
    /// Opens the next round.
    Begin(RoundPlan),
    Evaluate {
        round: RoundId,
        stage: Stage,
        rows: Rows,
    },
    /// Asks for a reflection on each of the plan's components, from these train rows.
    Reflect {
        round: RoundId,
        examples: Vec<usize>,
    },
    Measured {
        cell: Cell,
        measurement: Arc<Measurement>,
    },
    Replied {
        round: RoundId,
        component: usize,
        reflection: Arc<Reflection>,
    },
    Propose {
        round: RoundId,
        texts: Vec<String>,
    },
    Decide {
        round: RoundId,
        verdict: Verdict,
    },
    /// Charges the oldest open round, and reports it unless that was done.
    Close(RoundId),
    /// Reports a decided round out of turn, because the run is ending before it can close.
    Report(RoundId),
    /// Scores a candidate on this many test rows, outside the budget.
    Test {
        candidate: CandidateId,
        rows: usize,
        /// How many more times each row is run.
        extra_repeats: u32,
    },
    /// Adds the candidate that an eval compares with.
    Baseline {
        texts: Vec<String>,
    },
    End(Ending),
    Resume {
        limits: Limits,
        after_failure: bool,
    },
}

/// What a round sets out to do.
#[derive(Clone, Debug)]
pub enum RoundPlan {
    Mutate(Mutation),
    Merge(Merge),
    /// Validates an accepted child that an earlier budget could not afford.
    Revisit(CandidateId),
    /// Buys a few more rows for a candidate in a race.
    RowBatch(RowBatch),
    /// Scores the seed, or the leader of a race, on every validation row.
    Validate(CandidateId),
}

impl RoundPlan {
    /// Iterations are numbered, and count against the limit on them. Other rounds only buy rows.
    pub fn is_iteration(&self) -> bool {
        matches!(self, Self::Mutate(_) | Self::Merge(_) | Self::Revisit(_))
    }

    pub fn mutation(&self) -> Option<&Mutation> {
        match self {
            Self::Mutate(mutation) => Some(mutation),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Mutation {
    pub parent: CandidateId,
    /// Strong candidates that the reflector may take ideas from.
    pub others: Vec<CandidateId>,
    pub components: Vec<usize>,
    /// The train rows to try the parent on.
    pub rows: Vec<usize>,
    pub briefing: Briefing,
    pub edit: Edit,
    /// Train rows that examples are modelled on, or copied from. The parent is not run on them.
    pub sample: Vec<usize>,
}

/// How a child is made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Edit {
    /// A rewrite from a few mistakes.
    #[default]
    Mistakes,
    /// A rewrite from many results, right and wrong.
    Survey,
    /// Worked examples are added or dropped.
    Examples,
    /// Train rows become the examples, with no reflection.
    CopiedRows,
}

/// What the reflector is told about the run so far. It is settled when the iteration begins, so
/// that timing cannot change a prompt. Its cells are on train rows, but for those that show why a child crashed.
#[derive(Clone, Debug, Default)]
pub struct Briefing {
    /// Of the parent and the others, where one is known.
    pub scores: Vec<(CandidateId, f64)>,
    /// Rows that the parent got wrong before.
    pub mistakes: Vec<Cell>,
    /// Recent children of the parent that were no better, each with rows that it got wrong.
    pub failed_attempts: Vec<(CandidateId, Vec<Cell>)>,
    /// Where another candidate got one of the planned rows right.
    pub successes: Vec<Cell>,
    /// These are only counts, so they are of validation rows too.
    pub weak_labels: Vec<super::WeakLabel>,
}

#[derive(Clone, Debug)]
pub struct Merge {
    pub parents: [CandidateId; 2],
    pub ancestor: CandidateId,
    pub texts: Vec<String>,
    /// The validation rows that it is tried on. In a race there are none.
    pub rows: Vec<usize>,
    /// The better of the parents' totals on those rows.
    pub bar: f64,
}

#[derive(Clone, Debug)]
pub struct RowBatch {
    pub candidate: CandidateId,
    pub split: Split,
    pub rows: Vec<usize>,
}

/// The evaluations that a round can have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The parent on train rows. It may be asked for in several parts.
    Parent,
    /// The round's own candidate on a few rows.
    Trial,
    Validation,
}

#[derive(Clone, Debug)]
pub enum Rows {
    Listed(Split, Vec<usize>),
    WholeValidation,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The parent was perfect on the minibatch.
    Skipped,
    Failed(Failure),
    Rejected,
    /// Accepted, but the budget cannot pay for its validation.
    Deferred,
    Validated,
    /// The candidate is in the race, which rejects nobody.
    Racing,
}

impl Verdict {
    pub fn accepted(&self) -> bool {
        matches!(self, Self::Deferred | Self::Validated | Self::Racing)
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

impl Step {
    pub fn evaluate(round: RoundId, stage: Stage, split: Split, rows: &[usize]) -> Self {
        let rows = Rows::Listed(split, rows.to_vec());
        Self::Evaluate { round, stage, rows }
    }

    pub fn validate(round: RoundId) -> Self {
        Self::Evaluate {
            round,
            stage: Stage::Validation,
            rows: Rows::WholeValidation,
        }
    }

    pub fn decide(round: RoundId, verdict: Verdict) -> Self {
        Self::Decide { round, verdict }
    }
}
