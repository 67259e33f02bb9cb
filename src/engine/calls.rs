//! The calls in flight, each a task on the tokio pool.

use super::CallMaker;
use super::dispatcher::Input;
use super::outage::RowCall;
use crate::error::{Code, Result};
use crate::evaluate::RowMeters;
use crate::flag::Spelling;
use crate::log::Recorder;
use crate::record::{Record, Unscored};
use crate::retry::{RateLimiters, UsageMeter};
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
struct SlotNumbers {
    free: BinaryHeap<Reverse<usize>>,
    busy: usize,
}

impl SlotNumbers {
    fn take(&mut self) -> usize {
        self.busy += 1;
        self.free.pop().map_or(self.busy - 1, |Reverse(slot)| slot)
    }

    fn give_back(&mut self, slot: usize) {
        self.busy -= 1;
        self.free.push(Reverse(slot));
    }
}

/// A call's slot, and what it has cost so far.
enum Running {
    Row(usize, RowMeters),
    Reflection(usize, UsageMeter),
}

pub struct RunningCalls {
    maker: Arc<CallMaker>,
    recorder: Arc<Recorder>,
    clock: Clock,
    tasks: JoinSet<Result<Input>>,
    running: HashMap<Id, Running>,
    row_slots: SlotNumbers,
    reflection_slots: SlotNumbers,
    pub limiters: Arc<RateLimiters>,
}

impl RunningCalls {
    pub fn new(maker: Arc<CallMaker>, recorder: Arc<Recorder>) -> Self {
        let earlier_ms = recorder.totals().elapsed_ms;
        Self {
            maker,
            recorder,
            clock: Clock {
                began: Instant::now(),
                earlier_ms,
            },
            tasks: JoinSet::new(),
            running: HashMap::new(),
            row_slots: SlotNumbers::default(),
            reflection_slots: SlotNumbers::default(),
            limiters: Arc::default(),
        }
    }

    pub fn evaluate(&mut self, call: RowCall) {
        let (maker, recorder, limiters) = (
            self.maker.clone(),
            self.recorder.clone(),
            self.limiters.clone(),
        );
        let (clock, slot, meters) = (
            self.clock,
            self.row_slots.take(),
            maker.row_rules.meters(call.spend_limit),
        );
        let running = Running::Row(slot, meters.clone());
        let start_ms = clock.now_ms();
        let task = self.tasks.spawn(Spelling::current().apply(async move {
            let mut result = maker.evaluate(call, meters, &limiters, &recorder).await?;
            result.attempt.measurement.span = clock.span(start_ms, slot);
            Ok(Input::Row(Box::new(result)))
        }));
        self.running.insert(task.id(), running);
    }

    pub fn reflect(&mut self, request: ReflectionRequest, spend_limit: Option<f64>) {
        let (maker, recorder, limiters) = (
            self.maker.clone(),
            self.recorder.clone(),
            self.limiters.clone(),
        );
        let (clock, slot, meter) = (
            self.clock,
            self.reflection_slots.take(),
            UsageMeter::new(
                maker.rewriter.as_ref().and_then(|rewriter| rewriter.price),
                spend_limit,
            ),
        );
        let running = Running::Reflection(slot, meter.clone());
        let (round, component) = (request.round, request.component);
        let start_ms = clock.now_ms();
        let task = self.tasks.spawn(Spelling::current().apply(async move {
            let mut reflection =
                Box::new(maker.reflect(request, &meter, &limiters, &recorder).await?);
            reflection.span = clock.span(start_ms, slot);
            Ok(Input::Reflection {
                round,
                component,
                reflection,
            })
        }));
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

    /// Frees a call's slot. Usage that is still on its meters is in no result, so it is journaled apart.
    fn release(&mut self, running: Running) {
        let mut unscored = Unscored {
            at_ms: self.now_ms(),
            ..Unscored::default()
        };
        match running {
            Running::Row(slot, meters) => {
                self.row_slots.give_back(slot);
                unscored.task = meters.task.take();
                unscored.scorer = meters.scorer.take();
            }
            Running::Reflection(slot, meter) => {
                self.reflection_slots.give_back(slot);
                unscored.reflection = meter.take();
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
