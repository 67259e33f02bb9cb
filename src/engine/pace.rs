//! Feeds the controller its timings, and keeps the log of what it decides.

use super::Slots;
use crate::host::lock;
use crate::json;
use crate::log::{LogFile, Recorder};
use crate::search::{Controller, Evaluation, IterationReport, Pipeline, Search, TargetMode, Width};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

pub struct Pace {
    controller: Controller,
    pub slots: Slots,
    log: Option<Arc<Mutex<LogFile>>>,
}

impl Pace {
    pub fn new(pipeline: Pipeline, slots: Slots, log: Option<LogFile>) -> Self {
        Self {
            controller: Controller::new(pipeline),
            slots,
            log: log.map(|log| Arc::new(Mutex::new(log))),
        }
    }

    pub fn mode(&self) -> TargetMode {
        self.controller.pipeline.mode
    }

    pub fn evaluation_jobs(&self, search: &Search) -> usize {
        self.controller
            .pipeline
            .evaluation_jobs(self.slots.count, search.rules.validation_rows)
    }

    pub fn width(&self, search: &Search) -> Width {
        let iterations = search
            .limits
            .likely_iterations(search.rules.trial_rows(), search.rules.validation_rows);
        self.controller
            .width(self.evaluation_jobs(search), iterations)
    }

    /// Times are what the calls would take with the slots to themselves, so that queueing never counts.
    pub fn observe(&mut self, report: &IterationReport) {
        let unqueued = |evaluation: &Option<Evaluation>| {
            let times = || {
                evaluation
                    .iter()
                    .flat_map(Evaluation::paid)
                    .map(|outcome| outcome.span.duration_ms / 1000.0)
            };
            times().fold(times().sum::<f64>() / self.slots.count as f64, f64::max)
        };
        let reflecting = report
            .reflections
            .iter()
            .map(|(_, reflection)| reflection.span.duration_ms / 1000.0)
            .reduce(f64::max);
        if let Some(reflecting) = reflecting {
            let (making, evaluating) = (
                unqueued(&report.parent_trial) + reflecting + unqueued(&report.child_trial),
                unqueued(&report.validation),
            );
            self.controller.observe(making, evaluating);
        }
    }

    pub fn state(&self, search: &Search) -> Value {
        let rounded = |number: f64| (number * 1e4).round() / 1e4;
        json!({
            "mode": self.mode(),
            "target": self.width(search).in_flight,
            "evaluation_jobs": self.evaluation_jobs(search),
            "proposal_seconds": self.controller.seconds.map(|(making, _)| rounded(making)),
            "evaluation_seconds": self.controller.seconds.map(|(_, evaluating)| rounded(evaluating)),
            "samples": self.controller.pairs,
            "slots": self.slots.count,
            "slot_use": self.slots.busy_share().map(rounded),
        })
    }

    pub async fn log(&self, search: &Search, now_ms: f64, recorder: &Recorder) {
        let Some(log) = self.log.clone() else { return };
        let moment = json!({ "at_ms": now_ms.round(), "iterations_closed": search.budget().spent.iterations });
        let line = json::merged(moment, self.state(search));
        recorder.later(move || lock(&log).append([line])).await;
    }
}
