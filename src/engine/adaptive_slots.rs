//! How `--num-threads adaptive` chooses how many rows run at once. Runners on this machine are bounded by its
//! CPUs and memory, and calls to a model by what its server delivers.

use crate::evaluate::Attempt;
use crate::plan::threads::{ThreadPlan, cpu_count, memory};
use crate::process::cpu_time;
use crate::search::{RowId, Span};
use std::collections::HashSet;
use std::time::{Duration, Instant};

/// One row that always hangs says nothing of the load. Timeouts on this many different rows do.
const ROWS_TIMING_OUT: usize = 3;
/// After a halving, one slot is added this often.
const CREEP_MS: f64 = 2000.0;
/// The shortest time over which the system's CPU figures mean anything.
const SAMPLE: Duration = Duration::from_millis(200);
const BUSY_CPU: f64 = 0.7;
/// A doubling that does not raise the throughput by this much is taken back.
const WORTHWHILE: f64 = 1.25;

pub struct AdaptiveSlots {
    most: usize,
    bound: Bound,
    held_back: bool,
    timed_out: HashSet<RowId>,
    fresh_timeouts: usize,
    halved_at_ms: Option<f64>,
    grown_at_ms: f64,
}

enum Bound {
    Machine(Box<Machine>),
    Server(Server),
}

impl AdaptiveSlots {
    fn new(most: usize, bound: Bound) -> Self {
        Self {
            most,
            bound,
            held_back: false,
            timed_out: HashSet::new(),
            fresh_timeouts: 0,
            halved_at_ms: None,
            grown_at_ms: 0.0,
        }
    }

    pub fn within_machine(most: usize, plan: &ThreadPlan) -> Self {
        let files = plan.fd_bound.map_or(usize::MAX, |bound| bound as usize);
        Self::new(
            most.min(files),
            Bound::Machine(Box::new(Machine::new(plan))),
        )
    }

    pub fn within_server(most: usize, timeout: Duration) -> Self {
        let server = Server {
            timeout_ms: timeout.as_secs_f64() * 1000.0,
            ..Server::default()
        };
        Self::new(most, Bound::Server(server))
    }

    pub(super) fn on_row(
        &mut self,
        count: usize,
        starved: bool,
        row: RowId,
        attempt: &Attempt,
        now_ms: f64,
    ) -> usize {
        let span = attempt.measurement.span;
        let is_since_halving = self
            .halved_at_ms
            .is_none_or(|moment| span.start_ms >= moment);
        if attempt.timed_out && is_since_halving && self.timed_out.insert(row) {
            self.fresh_timeouts += 1;
            if self.fresh_timeouts >= ROWS_TIMING_OUT.max(count / 4) {
                self.fresh_timeouts = 0;
                self.halved_at_ms = Some(now_ms);
                return count.div_ceil(2);
            }
        }
        match &mut self.bound {
            Bound::Server(server) if !attempt.measurement.failed() && !self.held_back => {
                server.on_row(count, starved, span, now_ms).min(self.most)
            }
            _ => count,
        }
    }

    /// For runners on this machine, the slots double until the first halving, and then grow one at a time.
    pub(super) fn on_tick(
        &mut self,
        count: usize,
        starved: bool,
        held_back: bool,
        now_ms: f64,
    ) -> usize {
        self.held_back = held_back;
        let Bound::Machine(machine) = &mut self.bound else {
            return count;
        };
        match machine.sample() {
            Some(load) if starved && !held_back => self.grow(count, &load, now_ms),
            _ => count,
        }
    }

    fn grow(&mut self, count: usize, load: &Load, now_ms: f64) -> usize {
        let step = match self.halved_at_ms {
            _ if load.cpu >= BUSY_CPU => return count,
            Some(halved) if now_ms - halved.max(self.grown_at_ms) < CREEP_MS => return count,
            Some(_) => 1,
            None => count,
        };
        self.grown_at_ms = now_ms;
        (count + step.min(load.room)).min(self.most.max(count))
    }
}

/// For calls to a model: doubles the slots while that raises the throughput, which is slots over the time of
/// a row.
#[derive(Default)]
struct Server {
    timeout_ms: f64,
    /// Rows that began before this say nothing about the present number of slots.
    since_ms: f64,
    times_ms: Vec<f64>,
    /// The slots before the doubling that is on trial, and its throughput.
    before: Option<(usize, f64)>,
    /// After each doubling that did not pay, the next waits for twice as many measurements.
    setbacks: u32,
    rest: u32,
}

impl Server {
    fn on_row(&mut self, count: usize, starved: bool, span: Span, now_ms: f64) -> usize {
        if span.start_ms >= self.since_ms {
            self.times_ms.push(span.duration_ms);
        }
        if self.times_ms.len() < count.div_ceil(2).max(4) {
            return count;
        }
        let mean_ms = self.times_ms.iter().sum::<f64>() / self.times_ms.len() as f64;
        let throughput = count as f64 / mean_ms;
        self.times_ms.clear();
        self.since_ms = now_ms - 1.0;
        if let Some((narrower, earlier)) = self.before.take()
            && throughput < earlier * WORTHWHILE
        {
            self.setbacks = (self.setbacks + 1).min(10);
            self.rest = 2 << self.setbacks;
            return narrower.min(count);
        }
        self.rest = self.rest.saturating_sub(1);
        // A server that only queues would double the time of a row, which must stay clear of the timeout.
        if self.rest > 0 || !starved || 6.0 * mean_ms > self.timeout_ms {
            return count;
        }
        self.before = Some((count, throughput));
        2 * count
    }
}

struct Load {
    /// The share of the CPUs in use.
    cpu: f64,
    /// How many more workers the free memory would hold.
    room: usize,
}

struct Machine {
    system: sysinfo::System,
    plan: ThreadPlan,
    sampled: Instant,
    cpu_time: Duration,
}

impl Machine {
    fn new(plan: &ThreadPlan) -> Self {
        let mut system = sysinfo::System::new();
        system.refresh_cpu_usage();
        Self {
            system,
            plan: plan.clone(),
            sampled: Instant::now(),
            cpu_time: cpu_time(),
        }
    }

    fn sample(&mut self) -> Option<Load> {
        let window = self.sampled.elapsed();
        if window < SAMPLE {
            return None;
        }
        self.system.refresh_cpu_usage();
        // Under a container's quota the machine can look idle while our own share is used up.
        let used = cpu_time().saturating_sub(self.cpu_time);
        let ours = used.div_duration_f64(window) / cpu_count().unwrap_or(1) as f64;
        self.sampled = Instant::now();
        self.cpu_time = cpu_time();
        let available = memory(&mut self.system).map_or(u64::MAX, |(available, _)| available);
        let free = available.saturating_sub(self.plan.memory_reserve_bytes);
        Some(Load {
            cpu: ours.max(f64::from(self.system.global_cpu_usage()) / 100.0),
            room: (free / self.plan.worker_memory_bytes) as usize,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::{Measured, Measurement, Notes, Split};

    fn adaptive() -> AdaptiveSlots {
        AdaptiveSlots::within_server(64, Duration::from_secs(120))
    }

    fn attempt(start_ms: f64, duration_ms: f64, timed_out: bool) -> Attempt {
        let span = Span {
            start_ms,
            duration_ms,
            slot: 0,
        };
        let measurement = Measurement {
            span,
            ..Measured::Scored(0.5).into()
        };
        Attempt {
            measurement,
            notes: Notes::default(),
            repeated: false,
            over_limit: false,
            under_rate_limit: false,
            timed_out,
        }
    }

    /// The numbers of slots over 2,000 rows, from a server that works on `capacity` one-second calls at once.
    fn slot_counts(capacity: f64) -> Vec<usize> {
        let (mut adaptive, mut count, mut now_ms) = (adaptive(), 8, 0.0);
        let next = |row| {
            let duration_ms = 1000.0 * (count as f64 / capacity).max(1.0);
            let attempt = attempt(now_ms, duration_ms, false);
            now_ms += duration_ms;
            count = adaptive.on_row(count, true, Split::Train.row(row), &attempt, now_ms);
            count
        };
        (0..2000).map(next).collect()
    }

    #[test]
    fn a_server_is_called_as_widely_as_pays() {
        assert_eq!(slot_counts(1000.0)[50], 64);
        for (capacity, usual) in [(2.0, 8), (32.0, 32)] {
            let slot_counts = slot_counts(capacity);
            assert_eq!(slot_counts.iter().max(), Some(&(2 * usual)));
            assert!(slot_counts.iter().filter(|slots| **slots == usual).count() > 1800);
        }
    }

    #[test]
    fn one_row_that_always_hangs_does_not_shrink_the_pool_but_several_do() {
        let mut adaptive = AdaptiveSlots::within_server(8, Duration::from_secs(120));
        let counts = [1, 1, 1, 2, 3].map(|row| {
            adaptive.on_row(
                8,
                false,
                Split::Train.row(row),
                &attempt(0.0, 9.0, true),
                9.0,
            )
        });
        assert_eq!(counts, [8, 8, 8, 8, 4]);
    }

    #[test]
    fn a_machine_grows_only_while_it_has_room() {
        let grow = |count, cpu, room| adaptive().grow(count, &Load { cpu, room }, 0.0);
        assert_eq!(
            [
                grow(4, 0.1, 100),
                grow(40, 0.1, 100),
                grow(4, 0.1, 1),
                grow(4, 0.9, 100)
            ],
            [8, 64, 5, 4]
        );
    }
}
