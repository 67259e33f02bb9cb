//! What the program that embeds the optimizer provides: its environment, its callbacks and its say on stopping.

use crate::engine::Progress;
use crate::env::Env;
use crate::search::Event;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use std::sync::Arc;
use tokio::sync::watch;

/// A stop only escalates.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stop {
    No,
    /// Start nothing new, and give the calls in flight a few seconds.
    Gently,
    Now,
}

/// What a user's function threw.
#[derive(Debug, Deserialize)]
pub struct Thrown {
    pub message: String,
    /// The HTTP status, as the providers' SDKs put it on their errors.
    pub status: Option<u16>,
}

#[async_trait]
pub trait Callbacks: Send + Sync {
    /// Calls the function in `role`. Dropping the future aborts that call's signal.
    async fn call(&self, role: &str, argument: Value) -> Result<Value, Thrown>;
    /// The same, with no reply. Notices arrive in order.
    fn notify(&self, role: &str, argument: Value);
}

/// Follows a run as it goes. A resume does not repeat what is replayed.
pub trait Observer: Send + Sync {
    fn started(&self, _run_id: &str, _log_folder: Option<&std::path::Path>) {}
    fn event(&self, _event: &Event) {}
    fn progress(&self, _progress: &Progress) {}
    fn warning(&self, _message: &str) {}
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

/// Warnings are shown once each as they arise, and kept for the result.
#[derive(Clone)]
pub struct Warnings {
    observer: Arc<dyn Observer>,
    given: Arc<std::sync::Mutex<Vec<String>>>,
}

impl Warnings {
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        Self {
            observer,
            given: Arc::default(),
        }
    }

    pub fn add(&self, message: impl Into<String>) {
        let (message, mut given) = (message.into(), lock(&self.given));
        if !given.contains(&message) {
            self.observer.warning(&message);
            given.push(message);
        }
    }

    pub fn all(&self) -> Vec<String> {
        lock(&self.given).clone()
    }
}

#[cfg(test)]
impl Default for Warnings {
    fn default() -> Self {
        struct Unobserved;
        impl Observer for Unobserved {}
        Self::new(Arc::new(Unobserved))
    }
}

/// The ways in which the host reaches into a command while it runs.
#[derive(Default)]
pub struct HostHandles {
    warnings: std::sync::Mutex<Option<Warnings>>,
    pub worker: watch::Sender<Option<Arc<crate::evaluate::queue::Worker>>>,
}

impl HostHandles {
    pub fn warnings(&self, observer: Arc<dyn Observer>) -> Warnings {
        lock(&self.warnings).insert(Warnings::new(observer)).clone()
    }

    pub fn warn(&self, message: String) {
        lock(&self.warnings)
            .iter()
            .for_each(|warnings| warnings.add(&message));
    }

    pub fn release(&self) {
        lock(&self.warnings).take();
    }
}

/// A panic elsewhere is already being reported, and should not become a second one here.
pub fn lock<T: ?Sized>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
