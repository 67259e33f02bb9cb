//! The one task that owns the search. It turns the search's requests into calls, journals what comes back, and only
//! then acts on it: no event, and no further call, rests on anything that a resume would not find.

mod calls;
mod outage;
mod pace;
mod queue;
mod slots;
mod totals;

pub use calls::Crew;
pub use pace::Pace;
pub use slots::Slots;
pub use totals::Totals;

use crate::error::{Code, Error};
use crate::host::{Host, Observer, Stop, Warnings};
use crate::log::journal::Record;
use crate::log::{LogFolder, Recorder};
use crate::search::{
    Budget, ErrorSource, Event, Reflection, RowOutcome, RowRequest, SEED_ID, Search, Split, Step,
    StopReason, TargetMode,
};
use calls::{Calls, Landed};
use outage::{Finding, OutageWatch};
use queue::RowQueue;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, MissedTickBehavior};

const TICK: Duration = Duration::from_millis(100);
/// How long calls in flight get once the run is stopping.
const GRACE: Duration = Duration::from_secs(5);

/// Why the engine stopped short of the search's own end.
#[derive(Debug)]
pub struct Halt {
    pub reason: StopReason,
    pub error: Option<Error>,
    pub seed_fault: Option<ErrorSource>,
}

impl From<StopReason> for Halt {
    fn from(reason: StopReason) -> Self {
        Self {
            reason,
            error: None,
            seed_fault: None,
        }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self {
            reason: StopReason::Error,
            error: Some(error),
            seed_fault: None,
        }
    }
}

pub struct Progress {
    pub budget: Budget,
    pub elapsed_ms: f64,
    /// Of this process, which a resume starts again from zero.
    pub session_ms: f64,
    pub seed_score: Option<f64>,
    pub best_score: Option<f64>,
    pub testing: bool,
    pub stopping: bool,
    pub iterations: usize,
    pub reflections: usize,
    pub rows: usize,
    pub slots: usize,
    pub errors: u64,
    pub cost_usd: Option<f64>,
}

pub struct Setup {
    pub search: Search,
    pub totals: Totals,
    pub crew: Arc<Crew>,
    pub pace: Pace,
    pub recorder: Arc<Recorder>,
    pub folder: Option<LogFolder>,
    pub host: Host,
    pub observer: Arc<dyn Observer>,
    pub warnings: Warnings,
}

pub struct Engine {
    pub run: Setup,
    calls: Calls,
    queue: RowQueue,
    outage: OutageWatch,
    unwritten: Vec<Record>,
    saved_best: Option<String>,
    testing: bool,
    halt: Option<Halt>,
    abandon_at: Option<Instant>,
}

impl Engine {
    pub fn new(run: Setup) -> Self {
        Self {
            calls: Calls::new(run.crew.clone(), run.totals.elapsed_ms),
            queue: RowQueue::default(),
            outage: OutageWatch::default(),
            unwritten: Vec::new(),
            saved_best: None,
            testing: false,
            halt: None,
            abandon_at: None,
            run,
        }
    }

    /// Until the search is finished, or something halts it.
    pub async fn search(&mut self) -> Option<Halt> {
        let halt = self.drive().await;
        halt.filter(|halt| halt.error.is_some() || self.run.search.finished().is_none())
    }

    /// Scores these candidates on the test rows, and leaves the search where it is.
    pub async fn test(&mut self, candidates: [&str; 2]) -> Option<Halt> {
        self.testing = true;
        for id in candidates {
            if !self.run.search.is_tested(id) {
                self.apply(Step::Test(id.into(), self.run.crew.data.test.len()));
            }
        }
        let halt = self.drive().await;
        halt.filter(|_| {
            candidates
                .iter()
                .any(|id| self.run.search.test_result(id).is_none())
        })
    }

    /// Takes one step from outside, such as the run's ending.
    pub async fn record(&mut self, step: Step) -> Result<(), Error> {
        self.apply(step);
        self.commit().await
    }

    async fn drive(&mut self) -> Option<Halt> {
        let (host, mut ticks) = (self.run.host.clone(), tokio::time::interval(TICK));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.calls.set_halted(false);
        loop {
            self.check_limits();
            self.settle();
            if let Err(error) = self.commit().await {
                self.stop(error, Some(Duration::ZERO));
            }
            self.dispatch();
            if self
                .abandon_at
                .is_some_and(|deadline| Instant::now() >= deadline)
            {
                self.calls.abandon().await;
            }
            if self.calls.is_idle() && self.unwritten.is_empty() {
                break;
            }
            self.run
                .pace
                .slots
                .account(self.calls.rows_running(), self.queue.has_waiting());
            let next_stop = if host.stop_level() == Stop::No {
                Stop::Gently
            } else {
                Stop::Now
            };
            tokio::select! {
                () = std::future::ready(()), if !self.unwritten.is_empty() => {}
                Some(landed) = self.calls.next() => {
                    self.land(landed);
                    while let Some(landed) = self.calls.try_next() {
                        self.land(landed);
                    }
                }
                () = host.stopped(next_stop) => {}
                _ = ticks.tick() => self.tick().await,
            }
        }
        self.run.pace.slots.account(0, false);
        self.queue.keep_test_rows();
        (self.outage, self.abandon_at) = Default::default();
        self.halt.take()
    }

    fn apply(&mut self, step: Step) {
        self.run.totals.add(&step);
        match self.run.search.apply(step.clone()) {
            Ok(()) => self.unwritten.push(Record::Step(step)),
            Err(cause) => self.stop(
                Code::Internal.error(format!("{cause}. This is a bug in orizu-gepa.")),
                Some(GRACE),
            ),
        }
    }

    /// Takes every decision that is due. This goes on while halting, so that a pause changes no plan.
    fn settle(&mut self) {
        while let Some(step) = self
            .run
            .search
            .next_step(self.run.pace.width(&self.run.search))
            .filter(|_| !self.testing)
        {
            let before = self.unwritten.len();
            self.apply(step);
            if self.unwritten.len() == before {
                return;
            }
        }
    }

    async fn commit(&mut self) -> Result<(), Error> {
        let (records, events) = (
            std::mem::take(&mut self.unwritten),
            self.run.search.take_events(),
        );
        self.run.recorder.journal(records).await?;
        for event in events {
            self.run.observer.event(&event);
            if let Event::Iteration(report) = &event {
                self.run.pace.observe(report);
            }
            let decided = matches!(event, Event::Started(_) | Event::Iteration(_));
            self.run.recorder.publish(event).await;
            if decided {
                self.run
                    .pace
                    .log(&self.run.search, self.calls.now_ms(), &self.run.recorder)
                    .await;
            }
        }
        self.save_best().await;
        self.run.recorder.failure().map_or(Ok(()), Err)
    }

    async fn save_best(&mut self) {
        let Some(folder) = &self.run.folder else {
            return;
        };
        let best = self
            .run
            .search
            .frontier()
            .best()
            .map_or(self.run.search.seed(), |best| &best.candidate);
        if self.saved_best.as_ref() != Some(&best.id) {
            self.saved_best = Some(best.id.clone());
            let (folder, text, components) = (
                folder.clone(),
                best.text(),
                self.run.crew.task.named_texts(&best.texts),
            );
            self.run
                .recorder
                .later(move || folder.write_best(&text, components))
                .await;
        }
    }

    fn dispatch(&mut self) {
        let (rows, reflections) = self.run.search.take_requests();
        rows.into_iter()
            .filter(|row| !self.testing || row.key.split == Split::Test)
            .for_each(|row| self.queue.push(row));
        if self.halt.is_some() {
            return self.discard_held_rows();
        }
        reflections
            .into_iter()
            .filter(|_| !self.testing)
            .for_each(|request| self.calls.reflect(request));
        let evaluation_jobs = self.run.pace.evaluation_jobs(&self.run.search);
        while self.calls.rows_running() < self.run.pace.slots.count && !self.outage.is_suspected() {
            let Some(request) = self.queue.pop(evaluation_jobs) else {
                break;
            };
            self.calls.evaluate(request, false);
        }
        let has_slot = self.calls.rows_running() < self.run.pace.slots.count;
        if has_slot && self.outage.needs_probe(self.calls.is_idle()) {
            self.probe();
        }
    }

    fn land(&mut self, landed: Landed) {
        match landed {
            Landed::Row {
                request,
                outcome,
                probe,
            } => {
                if !probe {
                    self.queue.finished(&request.key);
                }
                self.land_row(request, *outcome, probe);
            }
            Landed::Reflection {
                iteration,
                component,
                reflection,
            } => self.land_reflection(iteration, component, reflection),
            Landed::Fatal(error) => self.stop(error, Some(GRACE)),
        }
    }

    fn land_row(&mut self, request: RowRequest, outcome: RowOutcome, probe: bool) {
        if outcome.failed && self.run.crew.failure_ends_run {
            self.stop(
                Code::RunnerFailed.error(outcome.error.clone().unwrap_or_default()),
                Some(GRACE),
            );
        }
        if probe {
            let finding = self.outage.probed(&outcome);
            self.write_off(outcome);
            return self.act_on(finding);
        }
        self.check_row(&outcome);
        // While halting, a row that failed has not had its retries, so a resume runs it again.
        let finding = match outcome.failed && self.halt.is_some() {
            true => return self.write_off(outcome),
            false => self.outage.landed(request, outcome),
        };
        self.act_on(finding);
    }

    fn land_reflection(&mut self, iteration: u32, component: usize, reflection: Reflection) {
        let unanswered = reflection
            .proposal
            .as_ref()
            .err()
            .filter(|failure| failure.kind == crate::search::FailureKind::CallFailed);
        match unanswered {
            Some(failure) if self.run.crew.failure_ends_run => {
                self.stop(Code::ReflectionFailed.error(&failure.message), Some(GRACE))
            }
            Some(_) if self.halt.is_some() => {}
            _ => self.apply(Step::Reflection {
                iteration,
                component,
                reflection: reflection.into(),
            }),
        }
    }

    fn probe(&mut self) {
        match self.run.search.proven_row() {
            Some(request) => self.calls.evaluate(request, true),
            None => {
                let finding = self
                    .outage
                    .nothing_works(self.run.search.limits.allow_degenerate_seed);
                self.act_on(finding);
                self.discard_held_rows();
            }
        }
    }

    fn act_on(&mut self, finding: Finding) {
        match finding {
            Finding::Scores(rows) => rows
                .into_iter()
                .for_each(|(request, outcome)| self.apply(Step::Row(request.key, outcome.into()))),
            Finding::Recovered(rows) => rows.into_iter().for_each(|(request, outcome)| {
                self.write_off(outcome);
                self.queue.push(request);
            }),
            Finding::Outage(halt) => self.stop(halt, Some(GRACE)),
        }
    }

    fn discard_held_rows(&mut self) {
        self.outage
            .take_held()
            .into_iter()
            .for_each(|(_, outcome)| self.write_off(outcome));
    }

    fn write_off(&mut self, outcome: RowOutcome) {
        self.run.totals.add_usage(&outcome);
        self.unwritten.push(Record::Unscored(outcome.into()));
    }

    fn check_row(&mut self, outcome: &RowOutcome) {
        if let Some(score) = outcome
            .unclamped
            .filter(|_| self.run.totals.clamped_rows == 0)
        {
            let (min, max) = self.run.crew.policy.score_range;
            self.run.warnings.add(format!("the scorer gave {score}, outside {min}..{max}, so scores are being clamped. If it uses another scale, name it with --score-range MIN,MAX."));
        }
        let uncosted = outcome.error.is_none()
            && self
                .run
                .totals
                .cost_usd()
                .or(outcome.usage().cost_usd)
                .is_none();
        if uncosted && self.run.search.limits.cost_usd.is_some() {
            let cause = "the runners report no cost_usd, and no tokens that have a price. Report one, or give --price.";
            match self.run.crew.prices.reflection {
                Some(_) => self
                    .run
                    .warnings
                    .add(format!("--max-cost-usd counts only reflections: {cause}")),
                None => self.stop(
                    Code::InvalidOption.error(format!("--max-cost-usd cannot be kept: {cause}")),
                    Some(GRACE),
                ),
            }
        }
    }

    fn check_limits(&mut self) {
        match self.run.host.stop_level() {
            Stop::No => {}
            Stop::Gently => self.stop(StopReason::Interrupted, Some(GRACE)),
            Stop::Now => self.stop(StopReason::Interrupted, Some(Duration::ZERO)),
        }
        if self.testing {
            return;
        }
        let crate::search::Limits {
            duration_ms,
            cost_usd,
            ..
        } = self.run.search.limits;
        if duration_ms.is_some_and(|limit| self.calls.now_ms() >= limit as f64) {
            self.stop(StopReason::MaxDuration, Some(GRACE));
        }
        // Fixed mode checks its cost between iterations, since stopping inside one would depend on timing.
        let overspent = cost_usd
            .zip(self.run.totals.cost_usd())
            .is_some_and(|(limit, cost)| cost >= limit);
        if overspent && self.run.pace.mode() != TargetMode::Fixed {
            self.stop(StopReason::MaxCost, None);
        }
    }

    /// A stop only escalates: an error or an interruption replaces a limit, and the grace only shortens.
    fn stop(&mut self, halt: impl Into<Halt>, grace: Option<Duration>) {
        let halt = halt.into();
        let rank = |halt: &Halt| (halt.error.is_some(), halt.reason == StopReason::Interrupted);
        if self
            .halt
            .as_ref()
            .is_none_or(|current| rank(current) < rank(&halt))
        {
            self.halt = Some(halt);
        }
        self.abandon_at = self
            .abandon_at
            .into_iter()
            .chain(grace.map(|grace| Instant::now() + grace))
            .min();
        self.calls.set_halted(true);
    }

    async fn tick(&mut self) {
        if self.run.pace.slots.adapt(self.calls.congestions()) {
            self.run
                .pace
                .log(&self.run.search, self.calls.now_ms(), &self.run.recorder)
                .await;
        }
        let Setup {
            search,
            totals,
            pace,
            observer,
            ..
        } = &self.run;
        let mut budget = search.budget();
        budget.spent.cost_usd = totals.cost_usd().unwrap_or(0.0);
        observer.progress(&Progress {
            budget,
            elapsed_ms: self.calls.now_ms(),
            session_ms: self.calls.session_ms(),
            seed_score: search.frontier().get(SEED_ID).map(|seed| seed.mean),
            best_score: search.frontier().best().map(|best| best.mean),
            testing: self.testing,
            stopping: self.halt.is_some(),
            iterations: search.iterations_in_flight(),
            reflections: self.calls.reflections_running(),
            rows: self.calls.rows_running(),
            slots: pace.slots.count,
            errors: totals.errored_rows + search.budget().spent.failed_reflections,
            cost_usd: totals.cost_usd(),
        });
    }
}
