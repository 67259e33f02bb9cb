//! What each slot was doing over the run.

use crate::search::Span;
use std::collections::BTreeMap;

/// A slot is drawn in this many steps, however many calls it had.
const STEPS: usize = 720;
const MOST_SLOTS: usize = 128;

pub struct Timeline {
    /// 0 for a log that has no times.
    pub end_ms: f64,
    /// By whether it is a reflection's slot, and its number.
    slots: BTreeMap<(bool, usize), [char; STEPS]>,
    pub has_more_slots: bool,
}

impl Timeline {
    pub fn new(end_ms: f64) -> Self {
        Self {
            end_ms,
            slots: BTreeMap::new(),
            has_more_slots: false,
        }
    }

    /// `letter` is `v` for validation, `m` for a minibatch, `t` for a test, or `r` for a reflection.
    pub fn add(&mut self, letter: char, span: Span) {
        let step = |ms: f64| ((ms / self.end_ms * STEPS as f64) as usize).min(STEPS - 1);
        if span.slot >= MOST_SLOTS {
            self.has_more_slots = true;
        } else if self.end_ms > 0.0 {
            let steps = step(span.start_ms)..=step(span.end_ms());
            let slot = self
                .slots
                .entry((letter == 'r', span.slot))
                .or_insert([' '; STEPS]);
            slot.get_mut(steps).unwrap_or_default().fill(letter);
        }
    }

    /// Each slot's letters, with a space where it was idle. The rows' slots come first.
    pub fn lines(&self) -> Vec<String> {
        self.slots.values().map(String::from_iter).collect()
    }
}
