//! The one task that owns the search. The [`Dispatcher`] decides, and this loop does: it journals
//! what came back, and only then acts on it, so no event and no further call rests on anything that
//! a resume would not find. `docs/design.md` has the whole picture.

mod calls;
mod cost_model;
mod dispatcher;
mod growth;
mod halt;
mod observer;
mod outage;
mod pace;
mod queue;
mod roles;
mod row_health;
mod sizes;
mod slots;
mod spending;
#[cfg(test)]
mod tests;

pub use dispatcher::{Dispatcher, Settings};
pub use growth::Growth;
pub use halt::Halt;
pub use observer::{Observer, Progress};
pub use pace::{Pace, PaceState};
pub use roles::Roles;
pub use sizes::Sizes;
pub use slots::Slots;

use crate::error::Error;
use crate::host::{Host, Stop};
use crate::json;
use crate::log::{LogFile, LogFolder, Recorder};
use crate::retry::Role;
use crate::search::{CandidateId, Event, State, Step};
use crate::sync::lock;
use calls::Calls;
use dispatcher::{Input, Response};
use serde_json::json;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use tokio::time::MissedTickBehavior;

const TICK: Duration = Duration::from_millis(100);
const TICKS_PER_SYNC: u32 = 10;

/// Where the engine's work shows.
pub struct Outlets {
    pub recorder: Arc<Recorder>,
    pub folder: Option<LogFolder>,
    pub controller_log: Option<Arc<Mutex<LogFile>>>,
    pub observer: Arc<dyn Observer>,
}

pub struct Engine {
    pub dispatcher: Dispatcher,
    pub roles: Arc<Roles>,
    pub outlets: Outlets,
    /// Whoever sets this halts the run, as the server's side does if the run is cancelled there.
    pub cancellation: Arc<OnceLock<Error>>,
    host: Host,
    calls: Calls,
    saved_best: Option<CandidateId>,
    ticks: u32,
}

impl Engine {
    pub fn new(dispatcher: Dispatcher, roles: Arc<Roles>, outlets: Outlets, host: Host) -> Self {
        Self {
            calls: Calls::new(roles.clone(), outlets.recorder.clone()),
            dispatcher,
            roles,
            outlets,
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
            let totals = self.outlets.recorder.totals().clone();
            let response = self.dispatcher.poll(self.calls.now_ms(), totals);
            let Response {
                is_over, has_more, ..
            } = response;
            self.calls.traffic.set_halted(self.dispatcher.is_halting());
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
        let recorder = self.outlets.recorder.clone();
        recorder.journal(response.records)?;
        recorder.check()?;
        response
            .rows
            .into_iter()
            .for_each(|call| self.calls.evaluate(call));
        response
            .reflections
            .into_iter()
            .for_each(|(request, allowance)| self.calls.reflect(request, allowance));
        for event in response.events {
            self.outlets.observer.event(&event);
            let is_decision = match &event {
                Event::Round(report) => report.work.plan.is_iteration(),
                other => matches!(other, Event::Started(_)),
            };
            recorder.publish(event).await;
            if is_decision {
                self.log_pace().await;
            }
        }
        self.save_best().await;
        Ok(())
    }

    async fn save_best(&mut self) {
        let Some(folder) = self.outlets.folder.as_ref() else {
            return;
        };
        let state = self.dispatcher.state();
        let best = state
            .frontier()
            .best()
            .map_or(state.seed(), |best| &best.candidate);
        if self.saved_best.replace(best.id) != Some(best.id) {
            let (folder, text) = (folder.clone(), best.text());
            let components = self.roles.task.named_texts(&best.texts);
            self.outlets
                .recorder
                .later(move || folder.write_best(&text, components))
                .await;
        }
    }

    async fn log_pace(&self) {
        let Some(log) = self.outlets.controller_log.clone() else {
            return;
        };
        let moment = json!({
            "at_ms": self.calls.now_ms().round(),
            "iterations_closed": self.state().snapshot().budget.spent.iterations,
        });
        let line = json::merged(
            moment,
            json::to_value(self.dispatcher.pace.state(self.state())),
        );
        self.outlets
            .recorder
            .later(move || lock(&log).append([line]))
            .await;
    }

    async fn tick(&mut self) {
        let traffic = &self.calls.traffic;
        let held_back = Role::ALL
            .into_iter()
            .find(|&role| traffic.is_held_back(role));
        if self.dispatcher.on_tick(held_back) {
            self.log_pace().await;
        }
        self.ticks += 1;
        if self.ticks.is_multiple_of(TICKS_PER_SYNC) {
            self.outlets.recorder.sync().await;
        }
        let totals = self.outlets.recorder.totals().clone();
        let progress = Progress {
            elapsed_ms: self.calls.now_ms(),
            session_ms: self.calls.session_ms(),
            held_back,
            ..self.dispatcher.progress(&totals)
        };
        self.outlets.observer.progress(&progress);
    }
}
