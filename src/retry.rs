//! Trying a call again: shared by runners, scorers and reflectors.

use crate::host::Thrown;
use crate::http::backoff;
use crate::search::Usage;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    Transient,
    /// A rate limit or a timeout: passing, and a sign of too many calls at once.
    Congested,
    /// Another try would go the same way.
    Permanent,
    /// So would every other call, as with a bad key.
    Fatal,
}

#[derive(Debug)]
pub struct Fault {
    pub severity: Severity,
    pub message: String,
    pub wait: Option<Duration>,
    /// What the failed try cost all the same.
    pub usage: Box<Usage>,
}

impl Severity {
    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault {
            severity: self,
            message: message.into(),
            wait: None,
            usage: Box::default(),
        }
    }
}

impl Fault {
    /// Transient, or congested if its text speaks of a rate limit.
    pub fn from_text(message: String) -> Self {
        if is_rate_limit(&message) {
            Severity::Congested
        } else {
            Severity::Transient
        }
        .fault(message)
    }

    pub fn timeout(limit: Duration) -> Self {
        Severity::Congested.fault(format!("timed out after {} s", limit.as_secs_f64()))
    }

    pub fn costing(self, usage: Usage) -> Self {
        Self {
            usage: Box::new(usage),
            ..self
        }
    }
}

impl From<Thrown> for Fault {
    fn from(Thrown { message, status }: Thrown) -> Self {
        let message = format!("threw {message}");
        if status == Some(429) {
            Severity::Congested.fault(message)
        } else {
            Self::from_text(message)
        }
    }
}

pub fn is_rate_limit(message: &str) -> bool {
    let message = message.to_lowercase().replace(['_', '-'], " ");
    let phrases = [
        "rate limit",
        "ratelimit",
        "too many requests",
        "overloaded",
        "resource exhausted",
    ];
    phrases.iter().any(|phrase| message.contains(phrase))
        || message
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == "429")
}

/// What calls in flight and the engine tell each other.
#[derive(Default)]
pub struct Traffic {
    pub congestions: AtomicU64,
    pub halted: AtomicBool,
}

impl Traffic {
    /// The last try's result, and what the failed tries cost.
    pub async fn retry<T, F>(
        &self,
        tries: u32,
        first_wait: Duration,
        call: impl Fn() -> F,
    ) -> (Result<T, Fault>, Usage)
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (mut wasted, mut failures) = (Usage::default(), 0);
        loop {
            let fault = match call().await {
                Ok(value) => return (Ok(value), wasted),
                Err(fault) => fault,
            };
            wasted = wasted + *fault.usage;
            self.congestions
                .fetch_add(u64::from(fault.severity == Severity::Congested), Relaxed);
            let again = matches!(fault.severity, Severity::Transient | Severity::Congested)
                && failures + 1 < tries;
            if again && !self.halted.load(Relaxed) {
                tokio::time::sleep(
                    fault
                        .wait
                        .unwrap_or_else(|| backoff(first_wait, failures, LONGEST_BACKOFF)),
                )
                .await;
            }
            if !again || self.halted.load(Relaxed) {
                return (Err(fault), wasted);
            }
            failures += 1;
        }
    }
}

pub async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    tokio::time::timeout(limit, call)
        .await
        .unwrap_or_else(|_| Err(Fault::timeout(limit)))
}
