//! How many rows and how many iterations run at once. It feeds the controller its timings.

use super::Slots;
use crate::search::{
    Controller, Evaluation, IterationsAtOnce, Pipeline, SearchKind, State, TargetMode, Work,
};
use serde::Serialize;
use ts_rs::TS;

pub struct Concurrency {
    controller: Controller,
    pub slots: Slots,
}

/// The controller's latest decision, as `controller.jsonl` and the result give it.
#[derive(Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct ConcurrencyState {
    pub mode: TargetMode,
    /// Iterations in flight.
    pub target: usize,
    pub evaluation_jobs: usize,
    /// S and V: the smoothed times to make a proposal and to validate one.
    pub proposal_seconds: Option<f64>,
    pub evaluation_seconds: Option<f64>,
    pub samples: usize,
    pub slots: usize,
    /// The share of the time that the slots were busy.
    pub slot_use: Option<f64>,
}

impl Concurrency {
    pub fn new(pipeline: Pipeline, slots: Slots) -> Self {
        Self {
            controller: Controller::new(pipeline),
            slots,
        }
    }

    pub fn evaluation_jobs(&self, state: &State) -> usize {
        self.controller
            .pipeline
            .evaluation_jobs(self.slots.count, state.rules().validation_rows)
    }

    pub fn iterations_at_once(&self, state: &State) -> IterationsAtOnce {
        let (rules, jobs) = (state.rules(), self.evaluation_jobs(state));
        match rules.search {
            SearchKind::Racing => self.controller.ceiling(jobs),
            SearchKind::Gepa => self
                .controller
                .iterations_at_once(jobs, state.limits().likely_iterations(rules)),
        }
    }

    /// Times are what the calls would take with the slots to themselves, so queueing never counts.
    pub fn observe(&mut self, work: &Work) {
        let unqueued = |evaluation: &Option<Evaluation>| {
            let rows = || evaluation.iter().flat_map(Evaluation::paid);
            let times = || rows().map(|row| row.measurement.span.duration_ms / 1000.0);
            times().fold(times().sum::<f64>() / self.slots.count as f64, f64::max)
        };
        let reflections = work.reflections.iter();
        let reflecting = reflections.map(|(_, reflection)| reflection.span.duration_ms / 1000.0);
        if let Some(reflecting) = reflecting.reduce(f64::max) {
            let making = unqueued(&work.parent_trial) + reflecting + unqueued(&work.trial);
            let evaluating = unqueued(&work.validation);
            self.controller.observe(making, evaluating);
        }
    }

    pub fn state(&self, state: &State) -> ConcurrencyState {
        let rounded = |number: f64| (number * 1e4).round() / 1e4;
        ConcurrencyState {
            mode: self.controller.pipeline.mode,
            target: self.iterations_at_once(state).in_flight,
            evaluation_jobs: self.evaluation_jobs(state),
            proposal_seconds: self.controller.seconds.map(|(making, _)| rounded(making)),
            evaluation_seconds: self
                .controller
                .seconds
                .map(|(_, evaluating)| rounded(evaluating)),
            samples: self.controller.pairs,
            slots: self.slots.count,
            slot_use: self.slots.busy_share().map(rounded),
        }
    }
}
