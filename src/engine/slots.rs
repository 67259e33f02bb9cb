//! The number of rows that may run at once, and how well those slots are used.

use super::AdaptiveSlots;
use crate::evaluate::Attempt;
use crate::search::RowId;
use std::time::Instant;

/// How long rows must have waited for slots before that is worth a word.
const HINT_AFTER_SECONDS: f64 = 5.0;

pub struct Slots {
    pub count: usize,
    adaptive: Option<AdaptiveSlots>,
    /// More slots might help, and the user has not been told.
    may_hint: bool,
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
    pub fn new(count: usize, adaptive: Option<AdaptiveSlots>, may_hint: bool) -> Self {
        Self {
            count,
            adaptive,
            may_hint,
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
        self.running = running;
        self.starved = rows_waiting && running >= self.count;
    }

    pub fn busy_share(&self) -> Option<f64> {
        (self.busy > 0.0).then(|| self.busy / self.offered)
    }

    pub fn were_the_bottleneck(&self) -> bool {
        self.starving > (self.elapsed / 2.0).max(0.5)
    }

    /// True once, as soon as it is plain that the slots are the bottleneck.
    pub fn take_hint(&mut self) -> bool {
        let is_due =
            self.may_hint && self.starving > HINT_AFTER_SECONDS && self.were_the_bottleneck();
        self.may_hint &= !is_due;
        is_due
    }

    pub fn on_row(&mut self, row: RowId, attempt: &Attempt, now_ms: f64) {
        if let Some(adaptive) = &mut self.adaptive {
            self.count = adaptive.on_row(self.count, self.starved, row, attempt, now_ms);
        }
    }

    /// True if the count changed.
    pub fn on_tick(&mut self, now_ms: f64, held_back: bool) -> bool {
        let Some(adaptive) = &mut self.adaptive else {
            return false;
        };
        let count = adaptive.on_tick(self.count, self.starved, held_back, now_ms);
        std::mem::replace(&mut self.count, count) != count
    }
}
