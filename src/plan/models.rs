//! Makes each role's model, and finds its price.

use super::PlanBuilder;
use crate::flag::{MAX_COST_USD, PRICE};
use crate::options::{ModeOptions, Options};
use crate::provider::{Hosted, Model, ModelChoice, Providers, is_anthropics};
use crate::retry::{Price, UsageMeter};

use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;

/// The names that `--price` takes beside those of models.
const ROLES: [&str; 4] = ["task", "baseline", "scorer", "reflection"];
/// What Anthropic charges to read and to write its prompt cache, as shares of the input price.
const ANTHROPIC_CACHE_READ: f64 = 0.1;
const ANTHROPIC_CACHE_WRITE: f64 = 1.25;

#[derive(Deserialize)]
struct ListedPrice {
    date: String,
    price: Price,
}

impl PlanBuilder<'_> {
    pub(super) fn model(&mut self, choice: ModelChoice) -> Option<Arc<Model>> {
        let role = choice.role.name;
        let is_object = self.objects.models.iter().any(|other| other == role);
        let hosted = is_object.then(|| Hosted {
            callbacks: self.host.callbacks.clone(),
            role: role.into(),
        });
        let providers = Providers {
            env: &self.host.env,
            secrets: &self.secrets,
            decline_storage: self.profile.declines_storage,
        };
        self.problems
            .check(providers.model(choice, hosted))
            .map(Arc::new)
    }

    /// The price that was given for the role or its model, or else the model's listed one.
    pub(super) async fn price(&mut self, role: &str, model: Option<&Model>) -> Option<Price> {
        let label = model.map(|model| model.label.as_str());
        let mut given = self.common.spending.prices.iter().map(|price| &price.value);
        if let Some(given) =
            given.rfind(|price| price.name == role || Some(price.name.as_str()) == label)
        {
            let mut rates = given.rates;
            // Other providers' discounts differ from model to model, so they are never guessed.
            if label.is_some_and(is_anthropics) {
                rates
                    .cached_input
                    .get_or_insert(rates.input * ANTHROPIC_CACHE_READ);
                rates
                    .cache_write
                    .get_or_insert(rates.input * ANTHROPIC_CACHE_WRITE);
            }
            return Some(Price {
                rates,
                long_input: None,
            });
        }
        // The list is a JS library, so the host is asked.
        let model = model?;
        let asked = json!({ "model": model.label, "url": model.url() });
        let reply = self
            .host
            .callbacks
            .call("price", asked, &UsageMeter::default())
            .await;
        if let Ok(ListedPrice { date, price }) = serde_json::from_value(reply.unwrap_or_default()) {
            self.prices_date = Some(date);
            return Some(price);
        }
        if !model.reports_cost() && !self.unpriced.contains(&model.label) {
            self.unpriced.push(model.label.clone());
        }
        None
    }

    /// Notes a price that nothing uses, and a cost limit on a model with none.
    pub(super) fn check_prices(&mut self, options: &Options) {
        let (common, problems) = (self.common, &mut self.problems);
        let of_mode = match &options.mode {
            ModeOptions::Optimize(run) => Some(run.reflector.model()),
            ModeOptions::Eval(eval) => eval.baseline_model.as_deref(),
        };
        let labels = [
            common.runner.task_model.as_deref(),
            common.scorer.judge_model.as_deref(),
            of_mode,
        ];
        for name in common
            .spending
            .prices
            .iter()
            .map(|price| price.value.name.as_str())
        {
            if !ROLES.contains(&name) && !labels.contains(&Some(name)) {
                problems.invalid(format!("{PRICE} names \"{name}\", which this run does not use. Name one of its models, or task, scorer or reflection."));
            }
        }
        if !self.unpriced.is_empty() && common.spending.max_cost_usd.is_some() {
            let unpriced = self.unpriced.join(" or ");
            problems.missing(&[PRICE], format!("{MAX_COST_USD} cannot be kept, because there is no known price for {unpriced}. Give {PRICE} for it: the dollars for a million input and output tokens, which are 0,0 if it is free."));
        }
    }
}
