//! What tokens cost.

use crate::search::Usage;
use serde::{Deserialize, Serialize};

/// USD per million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    /// Of input tokens that are read from the provider's prompt cache, and written to it.
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    pub rates: Rates,
    /// The rates of a call with more input tokens than this.
    pub long_input: Option<(u64, Rates)>,
}

fn millions(tokens: Option<u64>) -> f64 {
    tokens.unwrap_or(0) as f64 / 1e6
}

impl Price {
    pub const FREE: Self = Self {
        rates: Rates {
            input: 0.0,
            output: 0.0,
            cached_input: None,
            cache_write: None,
        },
        long_input: None,
    };

    fn rates_for(self, usage: Usage) -> Rates {
        match self.long_input {
            Some((above, rates)) if usage.token_in > Some(above) => rates,
            _ => self.rates,
        }
    }

    pub fn is_free(self) -> bool {
        self.rates.input + self.rates.output == 0.0
    }

    /// `None` with no tokens to go by, unless they are free.
    pub fn of(self, usage: Usage) -> Option<f64> {
        let Rates { input, output, .. } = self.rates_for(usage);
        if !self.is_free() && !usage.has_tokens() {
            return None;
        }
        let full = millions(usage.token_in) * input + millions(usage.token_out) * output;
        Some((full - self.saving(usage).unwrap_or(0.0)).max(0.0))
    }

    /// `None` if no cached token has a price of its own.
    pub(super) fn saving(self, usage: Usage) -> Option<f64> {
        let rates = self.rates_for(usage);
        let kinds = [
            (usage.token_cached, rates.cached_input),
            (usage.token_cache_write, rates.cache_write),
        ];
        kinds
            .into_iter()
            .filter(|(tokens, _)| tokens.is_some())
            .filter_map(|(tokens, price)| Some(millions(tokens) * (rates.input - price?)))
            .reduce(|a, b| a + b)
    }
}
