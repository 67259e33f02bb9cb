//! Warnings are shown once each as they arise, and kept for the result.

use crate::sync::lock;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Warnings {
    show: Arc<dyn Fn(&str) + Send + Sync>,
    given: Arc<Mutex<Vec<String>>>,
}

impl Warnings {
    pub fn new(show: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            show: Arc::new(show),
            given: Arc::default(),
        }
    }

    pub fn add(&self, message: impl Into<String>) {
        let message = message.into();
        let mut given = lock(&self.given);
        if !given.contains(&message) {
            (self.show)(&message);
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
        Self::new(|_| {})
    }
}
