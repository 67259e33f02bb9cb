//! The one task that owns the search. The [`Dispatcher`] decides, and this loop does: it journals
//! what came back, and only then acts on it, so no event and no further call rests on anything that
//! a resume would not find. `docs/design.md` has the whole picture.

mod adaptive_slots;
mod call_maker;
mod calls;
mod concurrency;
mod cost_limit;
mod cost_model;
mod dispatcher;
mod halt;
mod input_sizes;
mod observer;
mod outage;
mod queue;
mod row_health;
mod slots;
#[cfg(test)]
mod tests;

pub use adaptive_slots::AdaptiveSlots;
pub use call_maker::CallMaker;
pub use concurrency::{Concurrency, ConcurrencyState};
pub use dispatcher::{Dispatcher, Settings};
pub use halt::Halt;
pub use input_sizes::InputSizes;
pub use observer::{Observer, Progress};
pub use slots::Slots;

use crate::error::Error;
use crate::host::{Host, Stop};
use crate::json;
use crate::log::{LogFile, LogFolder, Recorder};
use crate::retry::Role;
use crate::search::{CandidateId, Event, State, Step};
use crate::sync::lock;
use calls::RunningCalls;
use dispatcher::{Input, Response};
use serde_json::json;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use tokio::time::MissedTickBehavior;

const TICK: Duration = Duration::from_millis(100);
const TICKS_PER_SYNC: u32 = 10;

/// Where the engine writes its records, events and progress.
pub struct Sinks {
    pub recorder: Arc<Recorder>,
    pub folder: Option<LogFolder>,
    pub controller_log: Option<Arc<Mutex<LogFile>>>,
    pub observer: Arc<dyn Observer>,
}

pub struct Engine {
    pub dispatcher: Dispatcher,
    pub maker: Arc<CallMaker>,
    pub sinks: Sinks,
    /// An error from outside that halts the run, such as its cancellation on the server.
    pub cancellation: Arc<OnceLock<Error>>,
    host: Host,
    calls: RunningCalls,
    saved_best: Option<CandidateId>,
    ticks: u32,
}

impl Engine {
    pub fn new(dispatcher: Dispatcher, maker: Arc<CallMaker>, sinks: Sinks, host: Host) -> Self {
        Self {
            calls: RunningCalls::new(maker.clone(), sinks.recorder.clone()),
            dispatcher,
            maker,
            sinks,
            host,
            cancellation: Arc::default(),
            saved_best: None,
            ticks: 0,
        }
    }

    pub fn state(&self) -> &State {
        self.dispatcher.state()
    }

    /// Until the search is finished, or something halts it.
    pub async fn search(&mut self) -> Halt {
        let halt = self.drive().await;
        match (halt, self.dispatcher.finished()) {
            (Some(halt), None) => halt,
            (Some(halt), _) if halt.error.is_some() => halt,
            (_, reason) => Halt::explain(reason, self.state()),
        }
    }

    /// Scores these candidates on the test rows, and leaves the search where it is.
    pub async fn test(&mut self, candidates: &[CandidateId], repeats: u32) -> Option<Halt> {
        self.dispatcher.begin_test(candidates, repeats);
        let halt = self.drive().await;
        let is_done = candidates
            .iter()
            .all(|&id| self.state().test_result(id).is_some());
        if is_done { None } else { halt }
    }

    /// Takes steps from outside, such as the run's ending.
    pub async fn record(&mut self, steps: Vec<Step>) -> Result<(), Error> {
        let response = self.dispatcher.record(steps);
        self.carry_out(response).await
    }

    async fn drive(&mut self) -> Option<Halt> {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let stop = self.host.stop_level();
            self.handle(Input::Stop(stop));
            if let Some(error) = self.cancellation.get() {
                self.handle(Input::Fatal(error.clone()));
            }
            let totals = self.sinks.recorder.totals().clone();
            let response = self.dispatcher.poll(self.calls.now_ms(), totals);
            let Response {
                is_over, has_more, ..
            } = response;
            self.calls.limiters.set_halted(self.dispatcher.is_halting());
            if let Err(error) = self.carry_out(response).await {
                self.handle(Input::Fatal(error));
                self.calls.abandon().await;
                break;
            }
            if is_over {
                self.calls.abandon().await;
                break;
            }
            let next_stop = if stop == Stop::No {
                Stop::Gently
            } else {
                Stop::Now
            };
            tokio::select! {
                () = std::future::ready(()), if has_more => {}
                Some(input) = self.calls.next() => {
                    self.handle(input);
                    while let Some(input) = self.calls.try_next() {
                        self.handle(input);
                    }
                }
                () = self.host.stopped(next_stop) => {}
                _ = ticks.tick() => self.tick().await,
            }
        }
        self.dispatcher.end_phase()
    }

    fn handle(&mut self, input: Input) {
        self.dispatcher.handle_event(input, self.calls.now_ms());
    }

    async fn carry_out(&mut self, response: Response) -> Result<(), Error> {
        let recorder = self.sinks.recorder.clone();
        recorder.journal(response.records)?;
        recorder.check()?;
        response
            .rows
            .into_iter()
            .for_each(|call| self.calls.evaluate(call));
        response
            .reflections
            .into_iter()
            .for_each(|(request, spend_limit)| self.calls.reflect(request, spend_limit));
        for event in response.events {
            self.sinks.observer.event(&event);
            let is_decision = match &event {
                Event::Round(report) => report.work.plan.is_iteration(),
                other => matches!(other, Event::Started(_)),
            };
            recorder.publish(event).await;
            if is_decision {
                self.log_concurrency().await;
            }
        }
        self.save_best().await;
        Ok(())
    }

    async fn save_best(&mut self) {
        let Some(folder) = self.sinks.folder.as_ref() else {
            return;
        };
        let state = self.dispatcher.state();
        let best = state
            .frontier()
            .best()
            .map_or(state.seed(), |best| &best.candidate);
        if self.saved_best.replace(best.id) != Some(best.id) {
            let (folder, text) = (folder.clone(), self.maker.task.candidate_text(&best.texts));
            let components = Some(self.maker.task.candidate_value(&best.texts))
                .filter(|value| !value.is_string());
            self.sinks
                .recorder
                .later(move || folder.write_best(&text, components))
                .await;
        }
    }

    async fn log_concurrency(&self) {
        let Some(log) = self.sinks.controller_log.clone() else {
            return;
        };
        let moment = json!({
            "at_ms": self.calls.now_ms().round(),
            "iterations_closed": self.state().snapshot().budget.spent.iterations,
        });
        let line = json::merged(
            moment,
            json::to_value(self.dispatcher.concurrency.state(self.state())),
        );
        self.sinks
            .recorder
            .later(move || lock(&log).append([line]))
            .await;
    }

    async fn tick(&mut self) {
        let limiters = &self.calls.limiters;
        let held_back = Role::ALL
            .into_iter()
            .find(|&role| limiters.is_held_back(role));
        if self.dispatcher.on_tick(held_back) {
            self.log_concurrency().await;
        }
        self.ticks += 1;
        if self.ticks.is_multiple_of(TICKS_PER_SYNC) {
            self.sinks.recorder.sync().await;
        }
        let totals = self.sinks.recorder.totals().clone();
        let progress = Progress {
            elapsed_ms: self.calls.now_ms(),
            session_ms: self.calls.session_ms(),
            held_back,
            ..self.dispatcher.progress(&totals)
        };
        self.sinks.observer.progress(&progress);
    }
}
