//! Gives each model a price, before any call.

use super::Context;
use super::specs::{ReflectorSpec, RoleSpecs, RunnerSpec, ScorerSpec};
use crate::error::{Result, refuse};
use crate::host::Host;
use crate::provider::Model;
use crate::retry::{Price, UsageMeter};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Listed {
    date: String,
    price: Price,
}

/// The list is a JS library, so the host is asked.
async fn listed(host: &Host, model: &Model) -> Option<Listed> {
    let asked = json!({ "model": model.label, "url": model.url() });
    serde_json::from_value(
        host.callbacks
            .call("price", asked, &UsageMeter::default())
            .await
            .ok()?,
    )
    .ok()
}

/// A model with no `--price` gets its listed one. Under a limit in dollars, one with neither is refused.
pub async fn price_models(
    Context { config, host, .. }: &mut Context,
    specs: &RoleSpecs,
) -> Result<()> {
    let mut models = Vec::new();
    if let RunnerSpec::Model(model) = &specs.runner {
        models.push((model, &mut config.row_rules.task_price));
    }
    if let (Some(RunnerSpec::Model(model)), Some(_)) =
        (&specs.baseline, &config.options.baseline_model)
    {
        models.push((model, &mut config.baseline_price));
    }
    if let ScorerSpec::Judge { model, .. } = &specs.scorer {
        models.push((model, &mut config.row_rules.scorer_price));
    }
    if let ReflectorSpec::Model(model) = &specs.reflector {
        models.push((model, &mut config.reflection_price));
    }
    let mut unpriced = Vec::new();
    for (model, price) in models.into_iter().filter(|(_, price)| price.is_none()) {
        if let Some(listed) = listed(host, model).await {
            *price = Some(listed.price);
            config.prices_date = Some(listed.date);
        } else if !model.reports_cost() && !unpriced.contains(&model.label) {
            unpriced.push(model.label.clone());
        }
    }
    if !unpriced.is_empty() && config.options.max_cost_usd.is_some() {
        refuse!(
            InvalidOption,
            "--max-cost-usd cannot be kept, because there is no known price for {}. Give --price for it: the dollars for a million input and output tokens, which are 0,0 if it is free.",
            unpriced.join(" or ")
        );
    }
    Ok(())
}
