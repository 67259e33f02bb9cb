//! What a call has cost so far, over all of its tries.

use super::Price;
use crate::search::Usage;
use crate::sync::lock;
use std::sync::{Arc, Mutex};

/// Adds up one call's usage. Clones share the total, so it can still be read after the call is abandoned.
#[derive(Clone, Default)]
pub struct UsageMeter {
    price: Option<Price>,
    /// Once the call has cost this many dollars, no further try starts.
    spend_limit: Option<f64>,
    total: Arc<Mutex<Usage>>,
}

/// A try that is under way. If it is dropped with nothing reported, its cost is noted as unknown.
pub(super) struct OpenTry<'a> {
    meter: &'a UsageMeter,
    before: Option<Usage>,
}

impl OpenTry<'_> {
    /// The try has ended, and whatever it cost will be added.
    pub(super) fn settle(&mut self) {
        self.before = None;
    }
}

impl Drop for OpenTry<'_> {
    fn drop(&mut self) {
        let mut total = lock(&self.meter.total);
        if self.before == Some(*total) {
            *total = *total + Usage::UNREPORTED;
        }
    }
}

impl UsageMeter {
    pub fn new(price: Option<Price>, spend_limit: Option<f64>) -> Self {
        Self {
            price,
            spend_limit,
            total: Arc::default(),
        }
    }

    /// The same total, for calls to another model.
    pub fn repriced(&self, price: Option<Price>) -> Self {
        Self {
            price,
            ..self.clone()
        }
    }

    /// The same total, with `usd` less to spend.
    pub fn after_spending(&self, usd: f64) -> Self {
        Self {
            spend_limit: self.spend_limit.map(|spend_limit| spend_limit - usd),
            ..self.clone()
        }
    }

    pub fn is_spent(&self) -> bool {
        self.spend_limit
            .is_some_and(|spend_limit| lock(&self.total).cost_usd.unwrap_or(0.0) >= spend_limit)
    }

    pub(super) fn open_try(&self) -> OpenTry<'_> {
        OpenTry {
            meter: self,
            before: Some(*lock(&self.total)),
        }
    }

    /// A cost that was reported stands. Otherwise it follows from the tokens.
    pub fn add(&self, usage: Usage) {
        let cost_usd = usage.cost_usd.or_else(|| self.price?.of(usage));
        let saved_usd = usage.saved_usd.or_else(|| self.price?.saving(usage));
        let mut total = lock(&self.total);
        *total = *total
            + Usage {
                cost_usd,
                saved_usd,
                estimated_usd: usage.estimated.and(cost_usd),
                ..usage
            };
    }

    /// Empties it.
    pub fn take(&self) -> Usage {
        std::mem::take(&mut lock(&self.total))
    }
}
