//! The calls in flight, each a task on the tokio pool.

use super::Roles;
use super::dispatcher::Input;
use super::outage::RowCall;
use crate::error::{Code, Result};
use crate::evaluate::Tabs;
use crate::log::{Record, Recorder, Unscored};
use crate::retry::{Tab, Traffic};
use crate::search::{ReflectionRequest, Span, Usage};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;
use std::time::Instant;
use tokio::task::{Id, JoinError, JoinSet};

/// The run's clock, which goes on from where an earlier process left it.
#[derive(Clone, Copy)]
struct Clock {
    began: Instant,
    earlier_ms: f64,
}

impl Clock {
    fn now_ms(self) -> f64 {
        self.earlier_ms + self.began.elapsed().as_micros() as f64 / 1000.0
    }

    fn span(self, start_ms: f64, slot: usize) -> Span {
        let rounded = |ms: f64| (ms * 1000.0).round() / 1000.0;
        Span {
            start_ms: rounded(start_ms),
            duration_ms: rounded(self.now_ms() - start_ms),
            slot,
        }
    }
}

/// Numbers the calls that run side by side, always with the lowest number free.
#[derive(Default)]
struct Lanes {
    free: BinaryHeap<Reverse<usize>>,
    busy: usize,
}

impl Lanes {
    fn take(&mut self) -> usize {
        self.busy += 1;
        self.free.pop().map_or(self.busy - 1, |Reverse(lane)| lane)
    }

    fn give_back(&mut self, lane: usize) {
        self.busy -= 1;
        self.free.push(Reverse(lane));
    }
}

/// A call's lane, and what it has cost so far.
enum Running {
    Row(usize, Tabs),
    Reflection(usize, Tab),
}

pub struct Calls {
    roles: Arc<Roles>,
    recorder: Arc<Recorder>,
    clock: Clock,
    tasks: JoinSet<Result<Input>>,
    running: HashMap<Id, Running>,
    row_lanes: Lanes,
    reflection_lanes: Lanes,
    pub traffic: Arc<Traffic>,
}

impl Calls {
    pub fn new(roles: Arc<Roles>, recorder: Arc<Recorder>) -> Self {
        let earlier_ms = recorder.totals().elapsed_ms;
        Self {
            roles,
            recorder,
            clock: Clock {
                began: Instant::now(),
                earlier_ms,
            },
            tasks: JoinSet::new(),
            running: HashMap::new(),
            row_lanes: Lanes::default(),
            reflection_lanes: Lanes::default(),
            traffic: Arc::default(),
        }
    }

    pub fn evaluate(&mut self, call: RowCall) {
        let (roles, recorder, traffic) = (
            self.roles.clone(),
            self.recorder.clone(),
            self.traffic.clone(),
        );
        let (clock, lane, tabs) = (
            self.clock,
            self.row_lanes.take(),
            roles.row_rules.tabs(call.allowance),
        );
        let running = Running::Row(lane, tabs.clone());
        let start_ms = clock.now_ms();
        let task = self.tasks.spawn(async move {
            let mut result = roles.evaluate(call, tabs, &traffic, &recorder).await?;
            result.attempt.measurement.span = clock.span(start_ms, lane);
            Ok(Input::Row(Box::new(result)))
        });
        self.running.insert(task.id(), running);
    }

    pub fn reflect(&mut self, request: ReflectionRequest, allowance: Option<f64>) {
        let (roles, recorder, traffic) = (
            self.roles.clone(),
            self.recorder.clone(),
            self.traffic.clone(),
        );
        let (clock, lane, tab) = (
            self.clock,
            self.reflection_lanes.take(),
            Tab::new(roles.proposer.price, allowance),
        );
        let running = Running::Reflection(lane, tab.clone());
        let (round, component) = (request.round, request.component);
        let start_ms = clock.now_ms();
        let task = self.tasks.spawn(async move {
            let mut reflection = Box::new(roles.reflect(request, &tab, &traffic, &recorder).await?);
            reflection.span = clock.span(start_ms, lane);
            Ok(Input::Reflection {
                round,
                component,
                reflection,
            })
        });
        self.running.insert(task.id(), running);
    }

    pub async fn next(&mut self) -> Option<Input> {
        let joined = self.tasks.join_next_with_id().await?;
        Some(self.unpack(joined))
    }

    pub fn try_next(&mut self) -> Option<Input> {
        let joined = self.tasks.try_join_next_with_id()?;
        Some(self.unpack(joined))
    }

    fn unpack(&mut self, joined: std::result::Result<(Id, Result<Input>), JoinError>) -> Input {
        let (id, result) = joined.unwrap_or_else(|cause| {
            let error = Code::Internal.error(format!("{cause}. This is a bug in orizu-gepa."));
            (cause.id(), Err(error))
        });
        let running = self.running.remove(&id);
        let was_row = matches!(running, Some(Running::Row(..)));
        running
            .into_iter()
            .for_each(|running| self.release(running));
        result.unwrap_or_else(|error| Input::CallEnded { was_row, error })
    }

    /// Whatever is still on its tabs was paid for nothing.
    fn release(&mut self, running: Running) {
        let mut unscored = Unscored {
            at_ms: self.now_ms(),
            ..Unscored::default()
        };
        match running {
            Running::Row(lane, tabs) => {
                self.row_lanes.give_back(lane);
                unscored.task = tabs.task.take();
                unscored.scorer = tabs.scorer.take();
            }
            Running::Reflection(lane, tab) => {
                self.reflection_lanes.give_back(lane);
                unscored.reflection = tab.take();
            }
        }
        if unscored.task + unscored.scorer + unscored.reflection != Usage::default() {
            // A journal that has failed is reported by the next write that matters.
            let _ = self
                .recorder
                .journal(vec![Record::Unscored(Box::new(unscored))]);
        }
    }

    /// Dropping a call kills its processes and aborts its request.
    pub async fn abandon(&mut self) {
        self.tasks.shutdown().await;
        for running in std::mem::take(&mut self.running).into_values() {
            self.release(running);
        }
    }

    pub fn now_ms(&self) -> f64 {
        self.clock.now_ms()
    }

    pub fn session_ms(&self) -> f64 {
        self.now_ms() - self.clock.earlier_ms
    }
}
