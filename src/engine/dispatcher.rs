//! The engine's decisions, with no clock and no I/O: what a result means, what runs next, and when
//! to stop.

mod limits;
mod results;

use super::cost_limit::CostLimit;
use super::outage::{FinishedCall, OutageWatch, Purpose, RowCall};
use super::queue::RowQueue;
use super::row_health::{RowHealth, Treatment};
use super::{Concurrency, Halt, InputSizes, Progress};
use crate::data::Dataset;
use crate::error::{Code, Error};
use crate::flag::NUM_THREADS;
use crate::host::Stop;
use crate::record::{Record, Totals};
use crate::retry::Role;
use crate::search::{
    CandidateId, Conditions, Event, Policy, Reflection, ReflectionRequest, RoundId, RowRequest,
    Split, State, Step, StopReason,
};
use crate::warnings::Warnings;
use std::collections::VecDeque;
use std::sync::Arc;

/// How long calls in flight get once the run is stopping.
const GRACE_MS: f64 = 5000.0;
/// Steps that need no call can go on for long, and the engine has to look at the clock in between.
const MOST_STEPS_AT_ONCE: usize = 2000;

pub struct Settings {
    pub data: Arc<Dataset>,
    pub labels: Option<Arc<crate::evaluate::LabelReader>>,
    pub warnings: Warnings,
    pub score_range: (f64, f64),
    /// A score outside that range is clamped, as Orizu's contract has it. Otherwise it stops the run.
    pub clamps_scores: bool,
    /// The first row or reflection that fails ends the run. If not set, failures are recorded and the run
    /// goes on.
    pub failure_ends_run: bool,
    pub is_runner_free: bool,
    pub has_cache: bool,
    /// How many validation rows cost as much as one candidate's test.
    pub test_weight: f64,
    /// There is no search, and the limits apply to the test.
    pub is_eval: bool,
}

pub enum Input {
    Row(Box<FinishedCall>),
    Reflection {
        round: RoundId,
        component: usize,
        reflection: Box<Reflection>,
    },
    /// A call hit an error that would hit every call, such as a bad key.
    CallEnded {
        was_row: bool,
        error: Error,
    },
    Fatal(Error),
    Stop(Stop),
}

/// What to do, in this order.
#[derive(Default)]
pub struct Response {
    pub records: Vec<Record>,
    pub rows: Vec<RowCall>,
    /// Each with the dollars that it may spend, if there is a limit.
    pub reflections: Vec<(ReflectionRequest, Option<f64>)>,
    pub events: Vec<Event>,
    /// Nothing more will happen, and any call still in flight is to be abandoned.
    pub is_over: bool,
    /// There are more steps to take, without waiting for anything.
    pub has_more: bool,
}

pub struct Dispatcher {
    state: State,
    policy: Policy,
    pub concurrency: Concurrency,
    settings: Settings,
    queue: RowQueue,
    /// Rows that run again. They go before the queue.
    again: VecDeque<RowCall>,
    /// Calls that are next to start, once their money is reserved.
    ready_rows: VecDeque<RowCall>,
    ready_reflections: VecDeque<ReflectionRequest>,
    outage: OutageWatch,
    health: RowHealth,
    cost_limit: CostLimit,
    has_forecast: bool,
    has_clamped: bool,
    /// The latest row to succeed, for a probe if the seed has none.
    latest_success: Option<RowRequest>,
    response: Response,
    rows_running: usize,
    reflections_running: usize,
    attempts_started: u32,
    testing: bool,
    halt: Option<Halt>,
    abandon_at_ms: Option<f64>,
    now_ms: f64,
    cost_usd: f64,
}

impl Dispatcher {
    pub fn new(
        state: State,
        concurrency: Concurrency,
        sizes: InputSizes,
        settings: Settings,
    ) -> Self {
        let rules = state.rules();
        let mut health = RowHealth::new(rules.train_rows + rules.validation_rows);
        for row in state.measured_rows() {
            health.record(row.cell, &row.measurement, false);
        }
        Self {
            policy: Policy::new(rules),
            cost_limit: CostLimit::new(settings.data.clone(), sizes, settings.is_runner_free),
            has_forecast: false,
            has_clamped: false,
            ready_rows: VecDeque::new(),
            ready_reflections: VecDeque::new(),
            state,
            concurrency,
            settings,
            queue: RowQueue::default(),
            again: VecDeque::new(),
            outage: OutageWatch::default(),
            health,
            latest_success: None,
            response: Response::default(),
            rows_running: 0,
            reflections_running: 0,
            attempts_started: 0,
            testing: false,
            halt: None,
            abandon_at_ms: None,
            now_ms: 0.0,
            cost_usd: 0.0,
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn into_state(self) -> State {
        self.state
    }

    pub fn is_halting(&self) -> bool {
        self.halt.is_some()
    }

    pub fn handle_event(&mut self, input: Input, now_ms: f64) {
        self.now_ms = now_ms;
        match input {
            Input::Row(result) => {
                self.rows_running -= 1;
                self.on_row(*result);
            }
            Input::Reflection {
                round,
                component,
                reflection,
            } => {
                self.reflections_running -= 1;
                self.on_reflection(round, component, *reflection);
            }
            Input::CallEnded { was_row, error } => {
                *(if was_row {
                    &mut self.rows_running
                } else {
                    &mut self.reflections_running
                }) -= 1;
                self.stop(error, GRACE_MS);
            }
            Input::Fatal(error) => self.stop(error, 0.0),
            Input::Stop(Stop::No) => {}
            Input::Stop(Stop::Gently) => self.stop(StopReason::Interrupted, GRACE_MS),
            Input::Stop(Stop::Now) => self.stop(StopReason::Interrupted, 0.0),
        }
    }

    /// Takes the decisions that are due. `totals` are those of the records given out so far.
    pub fn poll(&mut self, now_ms: f64, mut totals: Totals) -> Response {
        self.now_ms = now_ms;
        self.response
            .records
            .iter()
            .for_each(|record| totals.add(record));
        self.cost_usd = totals.cost_usd().unwrap_or(0.0) + self.outage.held_usd();
        self.check_limits(&totals);
        self.decide();
        self.dispatch();
        self.concurrency
            .slots
            .account(self.rows_running, self.queue.has_waiting());
        let is_idle = self.rows_running + self.reflections_running == 0;
        self.response.is_over = self
            .abandon_at_ms
            .is_some_and(|deadline| now_ms >= deadline)
            || (is_idle
                && self.outage.is_clear()
                && (!self.response.has_more || self.is_halting()));
        self.take_response()
    }

    /// Takes steps from outside, such as the run's ending.
    pub fn record(&mut self, steps: Vec<Step>) -> Response {
        steps.into_iter().for_each(|step| self.apply(step));
        self.take_response()
    }

    fn take_response(&mut self) -> Response {
        self.response.events = self.state.take_events();
        for event in &self.response.events {
            if let Event::Round(report) = event {
                self.concurrency.observe(&report.work);
            }
        }
        std::mem::take(&mut self.response)
    }

    /// From here on only test rows run.
    pub fn begin_test(&mut self, candidates: &[CandidateId], repeats: u32) {
        self.testing = true;
        for &candidate in candidates {
            if !self.state.is_tested(candidate) {
                self.apply(Step::Test {
                    candidate,
                    rows: self.settings.data.test.len(),
                    extra_repeats: repeats - 1,
                });
            }
        }
    }

    /// After the search or the test is over. What a halt left waiting is for a resume to run.
    pub fn end_phase(&mut self) -> Option<Halt> {
        self.concurrency.slots.account(0, false);
        self.queue.keep_test_rows();
        self.again.clear();
        self.ready_rows.clear();
        self.ready_reflections.clear();
        self.cost_limit.release_all();
        self.outage = OutageWatch::default();
        self.abandon_at_ms = None;
        self.rows_running = 0;
        self.reflections_running = 0;
        self.halt.take()
    }

    /// Why the search ended by itself, if it did.
    pub fn finished(&mut self) -> Option<StopReason> {
        let conditions = self.conditions();
        self.policy.finished(self.state.view(), &conditions)
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            iterations_at_once: self.concurrency.iterations_at_once(&self.state),
            slots: self.concurrency.slots.count,
            elapsed_ms: self.now_ms,
            cost_usd: self.cost_usd,
            test_rows: self.settings.test_weight,
        }
    }

    fn apply(&mut self, step: Step) {
        match self.state.apply(&step) {
            Ok(()) => self.response.records.push(Record::Step(step)),
            Err(cause) => self.stop(
                Code::Internal.error(format!("{cause}. This is a bug in orizu-gepa.")),
                0.0,
            ),
        }
    }

    /// Applies the policy's next steps. It does so while halting too, so that a pause changes no plan.
    fn decide(&mut self) {
        if self.testing {
            return;
        }
        let conditions = self.conditions();
        for _ in 0..MOST_STEPS_AT_ONCE {
            match self.policy.next(self.state.view(), &conditions) {
                Some(step) => self.apply(step),
                None => return,
            }
        }
        self.response.has_more = true;
    }

    fn dispatch(&mut self) {
        let (rows, reflections) = self.state.take_requests();
        for request in rows {
            if !self.testing || request.cell.row.split == Split::Test {
                self.queue.push(request);
            }
        }
        if !self.is_halting() && self.outage.has_lasted(self.proven_row().is_some()) {
            self.give_up_waiting();
        }
        if self.is_halting() {
            return self.discard_held_rows();
        }
        if !self.testing {
            self.ready_reflections.extend(reflections);
        }
        self.start_ready_calls();
        while self.has_room_for_a_row()
            && !self.outage.is_suspected()
            && let Some(call) = self.next_call()
        {
            self.ready_rows.push_back(call);
            self.start_ready_calls();
        }
        if self.has_room_for_a_row() && self.outage.start_probe(self.now_ms, self.rows_running == 0)
        {
            self.probe();
            self.start_ready_calls();
        }
        self.stop_if_out_of_money();
    }

    fn has_room_for_a_row(&self) -> bool {
        self.ready_rows.is_empty() && self.rows_running < self.concurrency.slots.count
    }

    fn next_call(&mut self) -> Option<RowCall> {
        if let Some(call) = self.again.pop_front() {
            return Some(call);
        }
        loop {
            let request = self
                .queue
                .pop(self.concurrency.evaluation_jobs(&self.state))?;
            let (purpose, once) = match self.health.treatment(request.cell.row) {
                Treatment::Usual => (Purpose::Score, false),
                Treatment::Suspect => (Purpose::Score, true),
                Treatment::SetAside => (Purpose::Confirm, true),
                // Whether a row is set aside yet depends on timing, if rounds overlap.
                Treatment::Skip(_)
                    if self.state.rules().reproducible && self.state.rules().overlap =>
                {
                    (Purpose::Confirm, true)
                }
                Treatment::Skip(error) => {
                    self.skip(request.cell, error.clone());
                    continue;
                }
            };
            return Some(RowCall {
                request,
                purpose,
                once,
                attempt_number: 0,
                spend_limit: Default::default(),
                is_answered: false,
            });
        }
    }

    fn another_go(&mut self, request: RowRequest, purpose: Purpose) -> RowCall {
        self.attempts_started += 1;
        RowCall {
            request,
            purpose,
            once: purpose != Purpose::Score,
            attempt_number: self.attempts_started,
            spend_limit: Default::default(),
            is_answered: false,
        }
    }

    fn proven_row(&self) -> Option<&RowRequest> {
        self.state.proven_row().or(self.latest_success.as_ref())
    }

    fn probe(&mut self) {
        let (request, purpose) = if let Some(proven) = self.proven_row() {
            (proven.clone(), self.outage.probe_purpose())
        } else if let Some(fresh) = self.next_call() {
            (fresh.request, Purpose::ScoreAsProbe)
        } else if let Some(held) = self.outage.take_oldest() {
            (self.record_unscored(held), Purpose::ScoreAsProbe)
        } else {
            return;
        };
        let call = self.another_go(request, purpose);
        self.ready_rows.push_back(call);
    }

    /// A stop only escalates, and the grace for the calls in flight only shortens.
    fn stop(&mut self, halt: impl Into<Halt>, grace_ms: f64) {
        let halt = halt.into();
        if self
            .halt
            .as_ref()
            .is_none_or(|current| current.priority() < halt.priority())
        {
            self.halt = Some(halt);
        }
        let deadline = self.now_ms + grace_ms;
        self.abandon_at_ms = Some(
            self.abandon_at_ms
                .map_or(deadline, |earlier| earlier.min(deadline)),
        );
    }

    /// True if the number of slots changed.
    pub fn on_tick(&mut self, held_back: Option<Role>) -> bool {
        let warnings = &self.settings.warnings;
        if let Some(role) = held_back {
            warnings.add(format!(
                "a rate limit is holding the {} back. Its calls wait their turn, and no score suffers.",
                role.name()
            ));
        } else if self.concurrency.slots.take_hint() {
            warnings.add(format!("rows are waiting for slots most of the time. If your runners mostly wait on a model, try {NUM_THREADS} adaptive."));
        }
        let rows_are_held = held_back.is_some_and(|role| role != Role::Reflector);
        self.concurrency.slots.on_tick(self.now_ms, rows_are_held)
    }

    pub fn progress(&self, totals: &Totals) -> Progress {
        let (mut budget, frontier) = (self.state.budget(), self.state.frontier());
        budget.spent.cost_usd = totals.cost_usd().unwrap_or(0.0);
        let undecided = self.state.view().undecided();
        Progress {
            elapsed_ms: self.now_ms,
            session_ms: self.now_ms,
            seed_score: frontier.get(CandidateId::SEED).map(|seed| seed.score),
            best_score: frontier.best().map(|best| best.score),
            testing: self.testing.then(|| self.state.test_progress()),
            stopping: self.is_halting(),
            held_back: None,
            in_outage: self.outage.is_down(),
            iterations: undecided.filter(|round| round.plan.is_iteration()).count(),
            reflections: self.reflections_running,
            rows: self.rows_running,
            slots: self.concurrency.slots.count,
            errors: totals.errored_rows + budget.spent.failed_reflections,
            cost_usd: totals.cost_usd(),
            budget,
        }
    }
}
