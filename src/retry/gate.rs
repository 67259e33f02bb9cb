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

#[derive(Default)]
struct Record {
    pacer: Pacer,
    /// When the latest call to succeed began.
    success_began: Option<f64>,
    /// The first refusal since any call succeeded.
    refused_since: Option<f64>,
    held_until: f64,
    ever_refused: bool,
    /// When a call last got through after being refused.
    recovered_at: Option<f64>,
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

    pub fn on_success(&self, began: f64, was_refused: bool) {
        let mut record = lock(&self.record);
        if was_refused {
            record.recovered_at = Some(began);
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

    /// Whether waiting has helped a call in the last so many seconds, which shows that a limit is real.
    pub fn has_recovered_within(&self, seconds: f64) -> bool {
        lock(&self.record)
            .recovered_at
            .is_some_and(|moment| self.now() - moment < seconds)
    }

    pub fn is_held_back(&self) -> bool {
        self.now() < lock(&self.record).held_until
    }
}
