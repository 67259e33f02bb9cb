//! Spaces out the calls of one role while a service limits their rate.

use super::pacer::Pacer;
use crate::sync::lock;
use std::sync::Mutex;
use std::time::Duration;
use tokio::time::Instant;

/// The cap on a wait that a service asks for.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// How long after a refusal the role still counts as held back.
const LATELY: f64 = 5.0;
/// If a call gets through by waiting, the limit is taken to be real for this many times that wait, and for at
/// least `REAL_FOR_SECONDS`.
const REAL_FOR_WAITS: f64 = 4.0;
const REAL_FOR_SECONDS: f64 = 10.0;

#[derive(Default)]
struct History {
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

pub struct RateLimiter {
    origin: Instant,
    history: Mutex<History>,
    /// Keeps the waiting calls in order.
    queue: tokio::sync::Mutex<()>,
}

impl Default for RateLimiter {
    fn default() -> Self {
        Self {
            origin: Instant::now(),
            history: Mutex::default(),
            queue: tokio::sync::Mutex::default(),
        }
    }
}

impl RateLimiter {
    pub fn now(&self) -> f64 {
        self.origin.elapsed().as_secs_f64()
    }

    /// Starts a call now, or says how long until one may start.
    fn try_start(&self) -> Result<f64, f64> {
        let (now, mut history) = (self.now(), lock(&self.history));
        if history.pacer.next_at() > now {
            return Err(history.pacer.next_at() - now);
        }
        history.pacer.on_start(now);
        Ok(now)
    }

    /// Waits for this call's turn, and gives the time at which it came.
    pub async fn wait_to_start(&self) -> f64 {
        if !lock(&self.history).ever_refused {
            return self.now();
        }
        let _turn = self.queue.lock().await;
        loop {
            match self.try_start() {
                Ok(now) => return now,
                // A success can bring the turn forward, so it is looked at again before long.
                Err(wait) => tokio::time::sleep(Duration::from_secs_f64(wait.min(0.1))).await,
            }
        }
    }

    /// `first_refused` is when the call first met a refusal, if it did.
    pub fn on_success(&self, began: f64, first_refused: Option<f64>) {
        let mut history = lock(&self.history);
        if let Some(moment) = first_refused {
            let lasts = (REAL_FOR_WAITS * (began - moment)).max(REAL_FOR_SECONDS);
            history.real_until = history.real_until.max(self.now() + lasts);
        }
        history.pacer.on_success(began);
        history.success_began = Some(
            history
                .success_began
                .map_or(began, |latest| latest.max(began)),
        );
        history.refused_since = None;
    }

    /// Gives the time for which every call has been refused.
    pub fn on_refusal(&self, began: f64, asked: Option<Duration>) -> Duration {
        let (now, mut history) = (self.now(), lock(&self.history));
        // The jitter keeps processes that share a key from all coming back together.
        let jittered =
            |wait: Duration| wait.min(LONGEST_PAUSE).as_secs_f64() * rand::random_range(1.0..1.04);
        history.pacer.on_refusal(now, began, asked.map(jittered));
        history.ever_refused = true;
        history.held_until = history.pacer.next_at() + LATELY;
        Duration::from_secs_f64((now - *history.refused_since.get_or_insert(now)).max(0.0))
    }

    /// Whether a call that began after `moment` has succeeded.
    pub fn has_succeeded_since(&self, moment: f64) -> bool {
        lock(&self.history)
            .success_began
            .is_some_and(|began| began >= moment)
    }

    pub fn is_limit_real(&self) -> bool {
        self.now() < lock(&self.history).real_until
    }

    pub fn is_held_back(&self) -> bool {
        self.now() < lock(&self.history).held_until
    }
}
