//! The ways in which the host reaches into a command while it runs.

use crate::engine::Observer;
use crate::evaluate::queue::Worker;
use crate::sync::lock;
use crate::warnings::Warnings;
use std::sync::{Arc, Mutex};
use tokio::sync::watch;

#[derive(Default)]
pub struct HostHandles {
    warnings: Mutex<Option<Warnings>>,
    pub worker: watch::Sender<Option<Arc<Worker>>>,
}

impl HostHandles {
    pub fn warnings(&self, observer: Arc<dyn Observer>) -> Warnings {
        let warnings = Warnings::new(move |message| observer.warning(message));
        lock(&self.warnings).insert(warnings).clone()
    }

    pub fn warn(&self, message: String) {
        if let Some(warnings) = &*lock(&self.warnings) {
            warnings.add(message);
        }
    }

    pub fn release(&self) {
        lock(&self.warnings).take();
    }
}
