//! A round is one unit of work: an iteration, or a purchase of rows. It holds what has been asked
//! for and what has been decided, and a policy reads from that what is due next.

use super::table::{Batch, ChargedCalls, ScoreTable};
use crate::search::{
    Candidate, CandidateId, Cell, Edit, Evaluation, ExamplePlace, Reflection, RoundId, RoundPlan,
    ScoredRow, Stage, Verdict, Work,
};
use std::sync::Arc;

pub struct Round {
    pub id: RoundId,
    /// Its number, or for a round that is no iteration, that of the latest one to begin.
    pub iteration: u32,
    pub plan: RoundPlan,
    /// The oldest iteration that was still open when this round began.
    pub overlaps_from: u32,
    /// The component cursor that its child inherits.
    pub(super) cursor: usize,
    pub parent_trial: Option<Batch>,
    /// The train rows that the reflector was shown.
    pub examples: Vec<usize>,
    /// By component. Empty until they are asked for.
    pub reflections: Vec<(usize, Option<Arc<Reflection>>)>,
    /// Its child, or the candidate that it buys rows for.
    pub candidate: Option<Arc<Candidate>>,
    pub trial: Option<Batch>,
    pub validation: Option<Batch>,
    pub verdict: Option<Verdict>,
    pub(super) reported: bool,
}

#[derive(Debug)]
pub struct ReflectionRequest {
    pub round: RoundId,
    pub component: usize,
    pub edit: Edit,
    pub example_place: Option<ExamplePlace>,
    /// The parent, on the rows to show.
    pub parent: Evaluation,
    pub others: Vec<Arc<Candidate>>,
    /// The overall scores of the parent and the others, where they are known.
    pub scores: Vec<(CandidateId, f64)>,
    /// Other train rows that the parent got wrong.
    pub mistakes: Vec<ScoredRow>,
    /// Recent children of the parent that were no better.
    pub attempts: Vec<(Arc<Candidate>, Vec<ScoredRow>)>,
    /// Where other candidates got rows right.
    pub successes: Vec<Cell>,
    pub weak_labels: Vec<crate::search::WeakLabel>,
    /// Train rows to model examples on.
    pub sample: Vec<usize>,
}

impl Round {
    pub(super) fn new(id: RoundId, iteration: u32, overlaps_from: u32, plan: RoundPlan) -> Self {
        Self {
            id,
            iteration,
            plan,
            overlaps_from,
            cursor: 0,
            parent_trial: None,
            examples: Vec::new(),
            reflections: Vec::new(),
            candidate: None,
            trial: None,
            validation: None,
            verdict: None,
            reported: false,
        }
    }

    pub(super) fn stage_mut(&mut self, stage: Stage) -> &mut Option<Batch> {
        match stage {
            Stage::Parent => &mut self.parent_trial,
            Stage::Trial => &mut self.trial,
            Stage::Validation => &mut self.validation,
        }
    }

    pub(super) fn batches_mut(&mut self) -> impl Iterator<Item = &mut Batch> {
        [
            &mut self.parent_trial,
            &mut self.trial,
            &mut self.validation,
        ]
        .into_iter()
        .flatten()
    }

    /// Its results so far. Calls that `charged` lacks are charged to this round.
    pub(super) fn work(&self, table: &ScoreTable, charged: &mut ChargedCalls) -> Work {
        let mut charge = |batch: &Option<Batch>| Some(table.charge(batch.as_ref()?, charged));
        let replies = self.reflections.iter();
        Work {
            iteration: self.iteration,
            plan: self.plan.clone(),
            candidate: self.candidate.clone(),
            parent_trial: charge(&self.parent_trial),
            examples: self.examples.clone(),
            reflections: replies
                .filter_map(|(component, reply)| Some((*component, reply.clone()?)))
                .collect(),
            trial: charge(&self.trial),
            validation: charge(&self.validation),
        }
    }

    /// Every call that it has asked for has come back.
    pub fn is_answered(&self) -> bool {
        let batches = [&self.parent_trial, &self.trial, &self.validation];
        batches.into_iter().flatten().all(Batch::is_complete) && self.awaited_replies() == 0
    }

    pub fn awaited_replies(&self) -> usize {
        let replies = self.reflections.iter();
        replies.filter(|(_, reply)| reply.is_none()).count()
    }

    /// It may yet give a child, and has not.
    pub fn is_proposing(&self) -> bool {
        self.verdict.is_none() && self.candidate.is_none()
    }

    /// It is an iteration whose child is not yet accepted.
    pub fn is_on_trial(&self) -> bool {
        self.plan.is_iteration() && self.verdict.is_none() && self.validation.is_none()
    }

    /// Its candidate, while that is being validated.
    pub fn validating(&self) -> Option<&Arc<Candidate>> {
        match (&self.validation, &self.verdict) {
            (Some(batch), None) => Some(batch.candidate()),
            _ => None,
        }
    }
}
