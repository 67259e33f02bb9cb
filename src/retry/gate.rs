//! Where the calls of one role wait their turn under a rate limit.

use super::pacer::Pacer;
use crate::sync::lock;
use std::sync::Mutex;
use std::time::Duration;
use tokio::time::Instant;

/// The longest wait that a service's own word is taken for.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// How long after a refusal the role still counts as held back.
const LATELY: f64 = 5.0;
/// A wait that worked shows a real limit for this many times its length, and at least this long.
const REAL_FOR_WAITS: f64 = 4.0;
const REAL_FOR_SECONDS: f64 = 10.0;

#[derive(Default)]
struct Record {
    pacer: Pacer,
    /// When the latest call to succeed began.
    success_began: Option<f64>,
    /// The first refusal since any call succeeded.
    refused_since: Option<f64>,
    held_until: f64,
    ever_refused: bool,
    /// Until when a limit is taken to be real, because a call got through by waiting.
    real_until: f64,
}

pub struct Gate {
    origin: Instant,
    record: Mutex<Record>,
    /// Keeps the waiting calls in order.
    line: tokio::sync::Mutex<()>,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            origin: Instant::now(),
            record: Mutex::default(),
            line: tokio::sync::Mutex::default(),
        }
    }
}

impl Gate {
    pub fn now(&self) -> f64 {
        self.origin.elapsed().as_secs_f64()
    }

    /// Starts a call now, or says how long until one may start.
    fn try_pass(&self) -> Result<f64, f64> {
        let (now, mut record) = (self.now(), lock(&self.record));
        if record.pacer.next_at() > now {
            return Err(record.pacer.next_at() - now);
        }
        record.pacer.on_start(now);
        Ok(now)
    }

    /// Waits for this call's turn, and gives the time at which it came.
    pub async fn pass(&self) -> f64 {
        if !lock(&self.record).ever_refused {
            return self.now();
        }
        let _turn = self.line.lock().await;
        loop {
            match self.try_pass() {
                Ok(now) => return now,
                // A success can bring the turn forward, so it is looked at again before long.
                Err(wait) => tokio::time::sleep(Duration::from_secs_f64(wait.min(0.1))).await,
            }
        }
    }

    /// `first_refused` is when the call first met a refusal, if it did.
    pub fn on_success(&self, began: f64, first_refused: Option<f64>) {
        let mut record = lock(&self.record);
        if let Some(moment) = first_refused {
            let lasts = (REAL_FOR_WAITS * (began - moment)).max(REAL_FOR_SECONDS);
            record.real_until = record.real_until.max(self.now() + lasts);
        }
        record.pacer.on_success(began);
        record.success_began = Some(
            record
                .success_began
                .map_or(began, |latest| latest.max(began)),
        );
        record.refused_since = None;
    }

    /// Gives the time for which every call has been refused.
    pub fn on_refusal(&self, began: f64, asked: Option<Duration>) -> Duration {
        let (now, mut record) = (self.now(), lock(&self.record));
        // The jitter keeps processes that share a key from all coming back together.
        let jittered =
            |wait: Duration| wait.min(LONGEST_PAUSE).as_secs_f64() * rand::random_range(1.0..1.04);
        record.pacer.on_refusal(now, began, asked.map(jittered));
        record.ever_refused = true;
        record.held_until = record.pacer.next_at() + LATELY;
        Duration::from_secs_f64((now - *record.refused_since.get_or_insert(now)).max(0.0))
    }

    /// Whether a call that began after `moment` has succeeded.
    pub fn has_succeeded_since(&self, moment: f64) -> bool {
        lock(&self.record)
            .success_began
            .is_some_and(|began| began >= moment)
    }

    pub fn is_limit_real(&self) -> bool {
        self.now() < lock(&self.record).real_until
    }

    pub fn is_held_back(&self) -> bool {
        self.now() < lock(&self.record).held_until
    }
}
