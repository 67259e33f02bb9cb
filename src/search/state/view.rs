//! What a policy may see. A reproducible run plans from the closed rounds alone, because which of
//! the others have finished depends on timing. Any other run plans from the newest results.

use super::evidence::Evidence;
use super::{LastMerge, Population, Round, ScoreTable, SeedEvidence, State};
use crate::search::candidate::Lineage;
use crate::search::{Candidate, Edit, Limits, RoundId, Rules};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct View<'a> {
    state: &'a State,
    pub rules: &'a Rules,
    pub limits: &'a Limits,
    pub lineage: &'a Lineage,
    /// For the results of a round's own batches, which do not depend on timing once complete.
    pub table: &'a ScoreTable,
    pub population: &'a Population,
    pub evidence: &'a Evidence,
    pub seed_evidence: &'a SeedEvidence,
}

impl State {
    pub fn view(&self) -> View<'_> {
        let (population, evidence) = if self.rules.reproducible {
            (&self.closed, &self.closed_evidence)
        } else {
            (&self.newest, &self.newest_evidence)
        };
        View {
            state: self,
            rules: &self.rules,
            limits: &self.limits,
            lineage: &self.lineage,
            table: &self.table,
            population,
            evidence,
            seed_evidence: &self.seed_evidence,
        }
    }
}

impl<'a> View<'a> {
    /// The rounds that have not closed, oldest first.
    pub fn open(self) -> impl Iterator<Item = &'a Round> {
        self.state.open.iter()
    }

    /// The rounds that have no verdict, oldest first.
    pub fn undecided(self) -> impl Iterator<Item = &'a Round> {
        let ids = self.state.undecided.iter();
        ids.filter_map(|&id| self.state.round(id))
    }

    /// The rounds whose results `population` lacks, oldest first.
    pub fn in_flight(self) -> Box<dyn Iterator<Item = &'a Round> + 'a> {
        if self.rules.reproducible {
            Box::new(self.open())
        } else {
            Box::new(self.undecided())
        }
    }

    pub fn iterations_in_flight(self) -> impl Iterator<Item = &'a Round> {
        self.in_flight().filter(|round| round.plan.is_iteration())
    }

    /// The rounds in flight whose progress may be taken into account.
    pub fn watched(self) -> impl Iterator<Item = &'a Round> {
        let count = if self.rules.reproducible {
            0
        } else {
            usize::MAX
        };
        self.undecided().take(count)
    }

    /// Whether a round in flight may still give a child, as far as this view can tell.
    pub fn is_proposing(self, round: &Round) -> bool {
        round.plan.is_iteration() && (self.rules.reproducible || round.is_proposing())
    }

    /// Whether `round` must wait to propose. Which of two equal replies is the duplicate must not
    /// depend on which came first.
    pub fn waits_for_earlier_proposals(self, round: &Round) -> bool {
        let mut earlier = self.undecided().take_while(|other| other.id < round.id);
        self.rules.reproducible && earlier.any(Round::is_proposing)
    }

    /// A candidate with these texts that makes them not worth trying in `round`.
    pub fn twin(self, round: &Round, texts: &[String]) -> Option<&'a Arc<Candidate>> {
        let alive = self.lineage.alike(texts).filter(|member| {
            let born = member.candidate.id.0;
            if self.rules.reproducible {
                born < round.iteration && (born >= round.overlaps_from || !member.rejected)
            } else {
                !member.rejected
            }
        });
        alive
            .map(|member| &member.candidate)
            .min_by_key(|twin| twin.id)
    }

    pub fn seed_is_closed(self) -> bool {
        self.state.closed.spent.full_evals > 0
    }

    /// The iterations that are decided, and wait for an older round to close.
    pub fn waiting_to_close(self) -> u64 {
        self.state.newest.spent.iterations - self.state.closed.spent.iterations
    }

    /// What the tests before a resume cost. The evidence has no test rows.
    pub fn tests_usd(self) -> f64 {
        self.state.tests_usd
    }

    pub fn next_round(self) -> RoundId {
        self.state.next_round()
    }

    pub fn iterations_begun(self) -> u32 {
        self.state.iterations_begun
    }

    pub fn edits_begun(self, edit: Edit) -> u32 {
        self.state.edits_begun.get(&edit).copied().unwrap_or(0)
    }

    pub fn last_merge(self) -> LastMerge {
        self.state.last_merge
    }

    /// The rows of every batch that has begun.
    pub fn batch_rows(self) -> u64 {
        self.state.batch_rows
    }
}
