//! The number of rows that may run at once, and how well those slots are used.

use crate::config::threads::{ThreadPlan, cpu_count, memory};
use crate::process::cpu_time;
use std::time::{Duration, Instant};

/// The shortest time over which the system's CPU figures mean anything.
const SAMPLE: Duration = Duration::from_millis(200);
/// The rest of a burst of rate limits comes from calls made before the halving.
const AFTER_HALVING: Duration = Duration::from_secs(2);
const BUSY_CPU: f64 = 0.7;

pub struct Slots {
    pub count: usize,
    growth: Option<(Growth, Machine)>,
    since: Instant,
    running: usize,
    starved: bool,
    /// In seconds: of slots at work, of slots there, of rows waiting for a slot, and of the clock.
    busy: f64,
    offered: f64,
    starving: f64,
    elapsed: f64,
}

impl Slots {
    /// With `grow_to`, the count adapts, up to that many.
    pub fn new(plan: &ThreadPlan, grow_to: Option<usize>) -> Self {
        let growth = grow_to.map(|most| {
            (
                Growth::new(most.min(plan.fd_bound.unwrap_or(u64::MAX) as usize)),
                Machine::new(plan),
            )
        });
        let count = plan.slots().min(grow_to.unwrap_or(usize::MAX));
        Self {
            count,
            growth,
            since: Instant::now(),
            running: 0,
            starved: false,
            busy: 0.0,
            offered: 0.0,
            starving: 0.0,
            elapsed: 0.0,
        }
    }

    /// Called whenever the number of running rows may have changed.
    pub fn account(&mut self, running: usize, rows_waiting: bool) {
        let seconds = std::mem::replace(&mut self.since, Instant::now())
            .elapsed()
            .as_secs_f64();
        self.busy += seconds * self.running as f64;
        self.offered += seconds * self.count.max(self.running) as f64;
        self.starving += seconds * f64::from(self.starved);
        self.elapsed += seconds;
        (self.running, self.starved) = (running, rows_waiting && running >= self.count);
    }

    pub fn busy_share(&self) -> Option<f64> {
        (self.busy > 0.0).then(|| self.busy / self.offered)
    }

    pub fn were_the_bottleneck(&self) -> bool {
        self.starving > (self.elapsed / 2.0).max(0.5)
    }

    /// True if the count changed.
    pub fn adapt(&mut self, congestions: u64) -> bool {
        let Some((growth, machine)) = &mut self.growth else {
            return false;
        };
        let Some((cpu, room)) = machine.sample() else {
            return false;
        };
        let count = growth.next(
            self.count,
            Instant::now(),
            &Load {
                congestions,
                starved: self.starved,
                cpu,
                room,
            },
        );
        std::mem::replace(&mut self.count, count) != count
    }
}

struct Load {
    /// Rate limits and timeouts so far.
    congestions: u64,
    starved: bool,
    /// The share of the CPUs in use.
    cpu: f64,
    /// How many more workers the free memory would hold.
    room: usize,
}

/// Doubles until the first congestion, halves on each, and creeps up in between.
struct Growth {
    most: usize,
    congestions: u64,
    halved_at: Option<Instant>,
    grown_at: Option<Instant>,
}

impl Growth {
    fn new(most: usize) -> Self {
        Self {
            most,
            congestions: 0,
            halved_at: None,
            grown_at: None,
        }
    }

    fn next(&mut self, count: usize, now: Instant, load: &Load) -> usize {
        let lately =
            |moment: Option<Instant>| moment.is_some_and(|moment| now - moment < AFTER_HALVING);
        let congested =
            std::mem::replace(&mut self.congestions, load.congestions) < load.congestions;
        if lately(self.halved_at) {
            return count;
        }
        if congested {
            self.halved_at = Some(now);
            return count.div_ceil(2);
        }
        if !load.starved
            || load.cpu >= BUSY_CPU
            || (self.halved_at.is_some() && lately(self.grown_at))
        {
            return count;
        }
        self.grown_at = Some(now);
        let step = if self.halved_at.is_some() { 1 } else { count };
        (count + step.min(load.room)).min(self.most.max(count))
    }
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

    fn sample(&mut self) -> Option<(f64, usize)> {
        let window = Some(self.sampled.elapsed()).filter(|window| *window >= SAMPLE)?;
        self.system.refresh_cpu_usage();
        // Under a container's quota the machine can look idle while our own share is used up.
        let ours = cpu_time()
            .saturating_sub(self.cpu_time)
            .div_duration_f64(window)
            / cpu_count().unwrap_or(1) as f64;
        (self.sampled, self.cpu_time) = (Instant::now(), cpu_time());
        let free = memory(&mut self.system).map_or(u64::MAX, |(available, _)| {
            available.saturating_sub(self.plan.memory_reserve_bytes)
        });
        Some((
            ours.max(f64::from(self.system.global_cpu_usage()) / 100.0),
            (free / self.plan.worker_memory_bytes) as usize,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAITING: Load = Load {
        congestions: 0,
        starved: true,
        cpu: 0.1,
        room: 100,
    };

    #[test]
    fn grows_only_while_rows_wait_and_the_machine_has_room() {
        let next = |count, load| Growth::new(64).next(count, Instant::now(), &load);
        assert_eq!(
            [
                next(4, WAITING),
                next(40, WAITING),
                next(4, Load { room: 1, ..WAITING })
            ],
            [8, 64, 5]
        );
        assert_eq!(
            [
                next(
                    4,
                    Load {
                        cpu: 0.9,
                        ..WAITING
                    }
                ),
                next(
                    4,
                    Load {
                        starved: false,
                        ..WAITING
                    }
                )
            ],
            [4, 4]
        );
    }

    #[test]
    fn halves_once_for_a_burst_of_rate_limits_and_then_creeps_up() {
        let (mut growth, start, mut count) = (Growth::new(64), Instant::now(), 32);
        let counts =
            [(0, 5), (1, 9), (3, 9), (4, 9), (6, 9), (7, 10)].map(|(second, congestions)| {
                count = growth.next(
                    count,
                    start + Duration::from_secs(second),
                    &Load {
                        congestions,
                        ..WAITING
                    },
                );
                count
            });
        assert_eq!(counts, [16, 16, 17, 17, 18, 9]);
    }
}
