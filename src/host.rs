//! What the program that embeds the optimizer provides: its environment, its callbacks and its say
//! on stopping.

use crate::env::Env;
use crate::retry::{Fault, Severity, UsageMeter};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

/// A stop only escalates.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stop {
    No,
    /// Start nothing new, and give the calls in flight a few seconds.
    Gently,
    Now,
}

/// What a user's function threw, with what the providers' SDKs put on their errors.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Thrown {
    pub message: String,
    /// The error's name, type and code, and those of its causes.
    pub labels: String,
    pub status: Option<u16>,
    pub retry_after_ms: Option<f64>,
    /// The reply that an AI SDK model got.
    pub body: String,
}

impl From<Thrown> for Fault {
    fn from(thrown: Thrown) -> Self {
        let severity = match Severity::of_text(&format!("{} {}", thrown.labels, thrown.message)) {
            Severity::Transient if matches!(thrown.status, Some(429 | 529)) => {
                Severity::RateLimited
            }
            Severity::Transient if matches!(thrown.status, Some(400 | 413 | 422)) => {
                Severity::Permanent
            }
            Severity::Transient => Severity::of_text(&thrown.message),
            severity => severity,
        };
        let wait = thrown
            .retry_after_ms
            .and_then(|ms| Duration::try_from_secs_f64(ms / 1000.0).ok());
        let fault = severity.fault(format!("threw {}", thrown.message));
        Fault { wait, ..fault }
    }
}

#[async_trait]
pub trait Callbacks: Send + Sync {
    /// Calls the function in `role`, and puts what it reports on `meter`. Dropping the future aborts
    /// that call's signal.
    async fn call(&self, role: &str, argument: Value, meter: &UsageMeter) -> Result<Value, Thrown>;

    /// The same, with no reply. Notices arrive in order.
    fn notify(&self, role: &str, argument: Value);
}

#[derive(Clone)]
pub struct Host {
    pub env: Env,
    pub callbacks: Arc<dyn Callbacks>,
    pub stop: watch::Receiver<Stop>,
}

impl Host {
    /// Resolves once a stop of at least `level` is asked for.
    pub async fn stopped(&self, level: Stop) {
        if self
            .stop
            .clone()
            .wait_for(|stop| *stop >= level)
            .await
            .is_err()
        {
            std::future::pending().await
        }
    }

    pub fn stop_level(&self) -> Stop {
        *self.stop.borrow()
    }
}

#[cfg(test)]
impl Host {
    /// One that never stops a run, and whose functions are all `call`.
    pub fn answering(
        env: Env,
        call: impl Fn(&str, Value) -> Value + Send + Sync + 'static,
    ) -> Self {
        struct Functions<F>(F);

        #[async_trait]
        impl<F: Fn(&str, Value) -> Value + Send + Sync> Callbacks for Functions<F> {
            async fn call(
                &self,
                role: &str,
                argument: Value,
                _: &UsageMeter,
            ) -> Result<Value, Thrown> {
                Ok(self.0(role, argument))
            }

            fn notify(&self, _: &str, _: Value) {}
        }

        Self {
            env,
            callbacks: Arc::new(Functions(call)),
            stop: watch::channel(Stop::No).1,
        }
    }
}
