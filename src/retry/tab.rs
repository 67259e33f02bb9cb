//! What a call has cost so far, over all of its tries.

use crate::search::Usage;
use crate::sync::lock;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex};

/// USD per million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Of input tokens that are read from the provider's prompt cache, and written to it.
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
}

fn millions(tokens: Option<u64>) -> f64 {
    tokens.unwrap_or(0) as f64 / 1e6
}

impl Price {
    fn of(self, usage: Usage) -> Option<f64> {
        usage.token_in.or(usage.token_out)?;
        let full = millions(usage.token_in) * self.input + millions(usage.token_out) * self.output;
        Some((full - self.saving(usage).unwrap_or(0.0)).max(0.0))
    }

    /// `None` if no cached token has a price of its own.
    fn saving(self, usage: Usage) -> Option<f64> {
        let kinds = [
            (usage.token_cached, self.cached_input),
            (usage.token_cache_write, self.cache_write),
        ];
        kinds
            .into_iter()
            .filter(|(tokens, _)| tokens.is_some())
            .filter_map(|(tokens, price)| Some(millions(tokens) * (self.input - price?)))
            .reduce(|a, b| a + b)
    }
}

/// Copies share one total, so whoever abandons a call can still count it.
#[derive(Clone, Default)]
pub struct Tab {
    price: Option<Price>,
    total: Arc<Mutex<Usage>>,
}

impl Tab {
    pub fn new(price: Option<Price>) -> Self {
        Self {
            price,
            total: Arc::default(),
        }
    }

    /// The same total, for calls to another model.
    pub fn repriced(&self, price: Option<Price>) -> Self {
        Self {
            price,
            total: self.total.clone(),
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
                ..usage
            };
    }

    /// Empties it.
    pub fn take(&self) -> Usage {
        std::mem::take(&mut lock(&self.total))
    }
}
