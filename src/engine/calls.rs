//! The calls in flight, each a task on the tokio pool.

use crate::config::{Prices, priced};
use crate::data::Dataset;
use crate::env::Secrets;
use crate::error::{Code, Error, Result};
use crate::evaluate::{Evaluator, Job, Policy};
use crate::reflect::{Proposer, Subject};
use crate::retry::Traffic;
use crate::search::{Reflection, ReflectionRequest, RowOutcome, RowRequest, Span};
use crate::task::Task;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;
use tokio::task::{JoinError, JoinSet};

/// Who makes the calls, and on what.
pub struct Crew {
    pub evaluator: Box<dyn Evaluator>,
    pub proposer: Proposer,
    pub task: Arc<Task>,
    pub data: Arc<Dataset>,
    pub policy: Policy,
    pub prices: Prices,
    pub secrets: Secrets,
    pub failure_ends_run: bool,
}

impl Crew {
    /// Secrets go here, before the journal, the reflector or any log can see them.
    async fn evaluate(
        &self,
        RowRequest { key, candidate, .. }: &RowRequest,
        traffic: &Traffic,
    ) -> Result<RowOutcome> {
        let row = self.data.row(key.split, key.row).clone();
        let job = Job {
            task: self.task.clone(),
            policy: self.policy,
            key: key.clone(),
            texts: candidate.texts.clone(),
            row,
        };
        let mut outcome = self.evaluator.evaluate(&job, traffic).await?;
        outcome.task_usage = priced(outcome.task_usage, self.prices.task);
        outcome.scorer_usage = priced(outcome.scorer_usage, self.prices.scorer);
        let RowOutcome {
            output,
            raw_response,
            scorer_response,
            feedback,
            error,
            ..
        } = &mut outcome;
        [output, raw_response, scorer_response]
            .into_iter()
            .for_each(|value| self.secrets.scrub_value(value));
        [feedback, error]
            .into_iter()
            .flatten()
            .for_each(|text| self.secrets.scrub(text));
        Ok(outcome)
    }

    async fn reflect(&self, request: ReflectionRequest, traffic: &Traffic) -> Result<Reflection> {
        let subject = Subject {
            request,
            task: self.task.clone(),
            data: self.data.clone(),
        };
        let mut reflection = self.proposer.propose(&subject, traffic).await?;
        reflection.usage = priced(reflection.usage, self.prices.reflection);
        let Reflection {
            prompt,
            response,
            proposal,
            ..
        } = &mut reflection;
        let proposal = proposal
            .as_mut()
            .unwrap_or_else(|failure| &mut failure.message);
        [prompt, response, proposal]
            .into_iter()
            .for_each(|text| self.secrets.scrub(text));
        Ok(reflection)
    }
}

pub enum Landed {
    Row {
        request: RowRequest,
        outcome: Box<RowOutcome>,
        probe: bool,
    },
    Reflection {
        iteration: u32,
        component: usize,
        reflection: Reflection,
    },
    Fatal(Error),
}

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

pub struct Calls {
    crew: Arc<Crew>,
    clock: Clock,
    tasks: JoinSet<Result<Landed>>,
    rows: Lanes,
    reflections: Lanes,
    /// Apart, because the reflector's rate limits say nothing about how many rows to run.
    row_traffic: Arc<Traffic>,
    reflection_traffic: Arc<Traffic>,
}

impl Calls {
    pub fn new(crew: Arc<Crew>, earlier_ms: f64) -> Self {
        Self {
            crew,
            clock: Clock {
                began: Instant::now(),
                earlier_ms,
            },
            tasks: JoinSet::new(),
            rows: Lanes::default(),
            reflections: Lanes::default(),
            row_traffic: Arc::default(),
            reflection_traffic: Arc::default(),
        }
    }

    pub fn evaluate(&mut self, request: RowRequest, probe: bool) {
        let (crew, traffic, clock, slot) = (
            self.crew.clone(),
            self.row_traffic.clone(),
            self.clock,
            self.rows.take(),
        );
        let start_ms = clock.now_ms();
        self.tasks.spawn(async move {
            let mut outcome = Box::new(crew.evaluate(&request, &traffic).await?);
            outcome.span = clock.span(start_ms, slot);
            Ok(Landed::Row {
                request,
                outcome,
                probe,
            })
        });
    }

    pub fn reflect(&mut self, request: ReflectionRequest) {
        let (crew, traffic, clock, lane) = (
            self.crew.clone(),
            self.reflection_traffic.clone(),
            self.clock,
            self.reflections.take(),
        );
        let (iteration, component, start_ms) =
            (request.iteration, request.component, clock.now_ms());
        self.tasks.spawn(async move {
            let mut reflection = crew.reflect(request, &traffic).await?;
            reflection.span = clock.span(start_ms, lane);
            Ok(Landed::Reflection {
                iteration,
                component,
                reflection,
            })
        });
    }

    pub async fn next(&mut self) -> Option<Landed> {
        let joined = self.tasks.join_next().await?;
        Some(self.unpack(joined))
    }

    pub fn try_next(&mut self) -> Option<Landed> {
        let joined = self.tasks.try_join_next()?;
        Some(self.unpack(joined))
    }

    /// A fatal call keeps its lane, as nothing starts after it.
    fn unpack(&mut self, joined: std::result::Result<Result<Landed>, JoinError>) -> Landed {
        let panicked =
            |cause| Err(Code::Internal.error(format!("{cause}. This is a bug in orizu-gepa.")));
        let landed = joined
            .unwrap_or_else(panicked)
            .unwrap_or_else(Landed::Fatal);
        match &landed {
            Landed::Row { outcome, .. } => self.rows.give_back(outcome.span.slot),
            Landed::Reflection { reflection, .. } => {
                self.reflections.give_back(reflection.span.slot)
            }
            Landed::Fatal(_) => {}
        }
        landed
    }

    /// Dropping a call kills its processes and aborts its request.
    pub async fn abandon(&mut self) {
        self.tasks.shutdown().await;
        (self.rows, self.reflections) = Default::default();
    }

    pub fn set_halted(&self, halted: bool) {
        [&self.row_traffic, &self.reflection_traffic]
            .iter()
            .for_each(|traffic| traffic.halted.store(halted, Relaxed));
    }

    pub fn congestions(&self) -> u64 {
        self.row_traffic.congestions.load(Relaxed)
    }

    pub fn is_idle(&self) -> bool {
        self.tasks.is_empty()
    }

    pub fn rows_running(&self) -> usize {
        self.rows.busy
    }

    pub fn reflections_running(&self) -> usize {
        self.reflections.busy
    }

    pub fn now_ms(&self) -> f64 {
        self.clock.now_ms()
    }

    pub fn session_ms(&self) -> f64 {
        self.now_ms() - self.clock.earlier_ms
    }
}
