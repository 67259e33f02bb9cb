//! A search that buys only the rows that it needs. No child is rejected after a minibatch: every one joins
//! one race, in which the next few rows always go to whichever candidate could change the leader. The leader
//! is the next parent, and only leaders are validated in full.
//!
//! The constants were tuned on simulated noisy tasks, where results vary little around them.

mod edit_choice;
mod estimator;
mod mutation;
mod outsider;
mod planner;
mod row_batch;
mod row_budget;
mod score_normalizer;
mod standings;
mod train_rows;

use super::{Conditions, proposal};
use crate::search::{
    Candidate, Round, RoundId, RoundPlan, Rules, Split, Stage, Step, StopReason, Verdict, View,
};
use estimator::{Estimator, StepPrior};
use mutation::RaceProposer;
use planner::Planner;
use standings::{CandidateStats, Standings};
use std::collections::HashMap;
use std::sync::Arc;

/// A row is a straggler once it has taken this many times the mean, beyond the usual delays.
const OVERDUE: f64 = 4.0;
const SCHEDULING_MS: f64 = 10.0;
/// Enough for an estimate that is made in one go to converge.
const SWEEPS: usize = 80;

/// A candidate's likely score on unseen rows. It allows for luck, so the best of many is not flattered.
#[derive(Debug)]
pub struct Estimate {
    pub candidate: Arc<Candidate>,
    pub score: f64,
    /// How far its skill is ahead of the seed's, in standard deviations.
    pub lead: f64,
    /// The train and validation rows that it has been run on.
    pub rows: usize,
    pub validation_rows: usize,
}

pub struct Race {
    standings: Standings,
    /// When each round that is looking for mistakes last asked for rows.
    asked_at_ms: HashMap<RoundId, f64>,
}

impl Race {
    pub fn advance(&mut self, view: View, conditions: &Conditions, round: &Round) -> Option<Step> {
        let mutation = match &round.plan {
            RoundPlan::Mutate(mutation) if round.candidate.is_none() => mutation,
            RoundPlan::RowBatch(batch) if round.trial.is_none() => {
                return Some(Step::evaluate(
                    round.id,
                    Stage::Trial,
                    batch.split,
                    &batch.rows,
                ));
            }
            _ => {
                return round
                    .is_answered()
                    .then(|| Step::decide(round.id, Verdict::Racing));
            }
        };
        let patience_ms = view
            .evidence
            .rows
            .mean_ms()
            .map(|ms| OVERDUE * ms + SCHEDULING_MS);
        let is_overdue = (self.asked_at_ms.get(&round.id).zip(patience_ms))
            .is_some_and(|(asked, patience)| conditions.elapsed_ms > asked + patience);
        let proposer = RaceProposer {
            standings: &self.standings,
            is_overdue,
            rows_left: f64::INFINITY,
        };
        let step = proposal::advance(view, &proposer, round, mutation)?;
        match step {
            Step::Evaluate { .. } => self.asked_at_ms.insert(round.id, conditions.elapsed_ms),
            _ => self.asked_at_ms.remove(&round.id),
        };
        Some(step)
    }

    pub fn new(rules: &Rules) -> Self {
        Self {
            standings: Standings::new(rules, StepPrior::HOPEFUL),
            asked_at_ms: HashMap::new(),
        }
    }

    pub fn estimates(view: View) -> Vec<Estimate> {
        let mut standings = Standings::new(view.rules, StepPrior::SCEPTICAL);
        standings.read(view, |_| {});
        for _ in 0..SWEEPS {
            standings.estimator.sweep();
            standings.estimator.learn_row_variance();
        }
        let estimate = |stats: &CandidateStats| {
            let train = stats.scores.keys().filter(|row| row.split == Split::Train);
            Some(Estimate {
                candidate: view.lineage.candidate(stats.id)?.clone(),
                score: view.rules.direction.normalized(
                    standings
                        .likely_mean(stats)
                        .filter(|mean| mean.is_finite())?,
                ),
                lead: standings.lead_over_seed(stats),
                rows: train.count() + stats.validation_rows,
                validation_rows: stats.validation_rows,
            })
        };
        let mut estimates: Vec<_> = standings.candidates.iter().filter_map(estimate).collect();
        estimates.sort_by_key(|estimate| estimate.candidate.id);
        estimates
    }

    pub fn plan(&mut self, view: View, conditions: &Conditions) -> Option<RoundPlan> {
        self.standings.read(view, Estimator::catch_up);
        let planner = Planner::new(view, conditions, &self.standings);
        let reason = planner.reason_to_stop();
        if matches!(
            reason,
            Some(StopReason::TargetScore | StopReason::PerfectScore)
        ) {
            return None;
        }
        planner.plan(reason)
    }

    pub fn reason_to_stop(&self, view: View, conditions: &Conditions) -> Option<StopReason> {
        Planner::new(view, conditions, &self.standings).reason_to_stop()
    }
}
