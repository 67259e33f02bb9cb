//! Makes each role's model, and finds its price.

use super::PlanBuilder;
use crate::flag::{MAX_COST_USD, PRICE};
use crate::options::values::value;
use crate::options::{ModeOptions, Options};
use crate::provider::{
    Hosted, Model, ModelChoice, ModelRole, Providers, has_breakpoints, is_anthropics,
};
use crate::retry::{Price, UsageMeter};

use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;

/// The names that `--price` takes beside those of models.
const ROLES: [&str; 4] = ["task", "baseline", "scorer", "reflection"];
/// As shares of the input price: the most that Anthropic charges to read its cache, and what it and OpenAI charge to write.
const CACHE_READ: f64 = 0.1;
const CACHE_WRITE: f64 = 1.25;

#[derive(Deserialize)]
struct ListedPrice {
    date: String,
    price: Price,
}

impl PlanBuilder<'_> {
    pub(super) fn model(&mut self, choice: ModelChoice) -> Option<Arc<Model>> {
        let role = choice.role.name;
        // There may be several task models, so an object goes by its name too.
        let object = [role.to_string(), format!("{role} {}", choice.model)];
        let object = object
            .into_iter()
            .find(|name| self.objects.models.contains(name));
        let hosted = object.map(|role| Hosted {
            callbacks: self.host.callbacks.clone(),
            role,
        });
        let providers = Providers {
            env: &self.host.env,
            secrets: &self.secrets,
            decline_storage: self.profile.declines_storage,
        };
        let model = self.problems.check(providers.model(choice, hosted))?;
        if ![ModelRole::TASK.name, ModelRole::BASELINE.name].contains(&role) {
            return Some(Arc::new(model));
        }
        let runner = &self.common.runner;
        let (schema, tools) = (value(&runner.schema), value(&runner.tools));
        Some(Arc::new(model.shaped(schema.as_ref(), tools.as_ref())))
    }

    /// The price that was given for the role or its model, or else the model's listed one.
    pub(super) async fn price(&mut self, role: &str, model: Option<&Model>) -> Option<Price> {
        let label = model.map(|model| model.label.as_str());
        let mut given = self.common.spending.prices.iter().map(|price| &price.value);
        let given = given.rfind(|price| price.name == role || Some(price.name.as_str()) == label);
        let is_anthropics = label.is_some_and(is_anthropics);
        let listed = match model {
            Some(model) if given.is_none() || is_anthropics => self.listed_price(model).await,
            _ => None,
        };
        let mut price = match (given, &listed, model) {
            (Some(given), ..) => Price {
                rates: given.rates,
                long_input: None,
            },
            (None, Some(listed), _) => {
                self.prices_date = Some(listed.date.clone());
                listed.price
            }
            (None, None, Some(model))
                if !model.reports_cost() && !self.unpriced.contains(&model.label) =>
            {
                self.unpriced.push(model.label.clone());
                return None;
            }
            _ => return None,
        };
        // Other providers' discounts are never guessed.
        let rates = &mut price.rates;
        if is_anthropics {
            let share = listed.and_then(|listed| {
                Some(listed.price.rates.cached_input? / listed.price.rates.input)
            });
            rates
                .cached_input
                .get_or_insert(rates.input * share.unwrap_or(CACHE_READ));
        }
        if is_anthropics || label.is_some_and(has_breakpoints) {
            rates.cache_write.get_or_insert(rates.input * CACHE_WRITE);
        }
        Some(price)
    }

    /// The list is a JS library, so the host is asked.
    async fn listed_price(&self, model: &Model) -> Option<ListedPrice> {
        let asked = json!({ "model": model.label, "url": model.url() });
        let reply = self
            .host
            .callbacks
            .call("price", asked, &UsageMeter::default())
            .await;
        serde_json::from_value(reply.ok()?).ok()
    }

    /// Notes a price that nothing uses, and a cost limit on a model with none.
    pub(super) fn check_prices(&mut self, options: &Options) {
        let (common, problems) = (self.common, &mut self.problems);
        let of_mode = match &options.mode {
            ModeOptions::Optimize(run) => Some(run.reflector.model()),
            ModeOptions::Eval(eval) => eval.baseline_model.as_deref(),
        };
        let mut labels = common.runner.task_models();
        labels.extend(
            common
                .scorer
                .judge_model
                .as_deref()
                .into_iter()
                .chain(of_mode),
        );
        for name in common
            .spending
            .prices
            .iter()
            .map(|price| price.value.name.as_str())
        {
            if !ROLES.contains(&name) && !labels.contains(&name) {
                problems.invalid(format!("{PRICE} names \"{name}\", which this run does not use. Name one of its models, or task, scorer or reflection."));
            }
        }
        if !self.unpriced.is_empty() && common.spending.max_cost_usd.is_some() {
            let unpriced = self.unpriced.join(" or ");
            problems.missing(&[PRICE], format!("{MAX_COST_USD} cannot be kept, because there is no known price for {unpriced}. Give {PRICE} for it: the dollars for a million input and output tokens, which are 0,0 if it is free."));
        }
    }
}
