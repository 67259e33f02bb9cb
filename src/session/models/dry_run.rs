//! `--dry-run` with several models: a few rows on each, and what scoring it once would cost.

use super::Plans;
use crate::error::{Code, Result};
use crate::report::cost_words::dollars;
use crate::session::inputs::Inputs;
use crate::session::{Finished, Outcome, dry_run, roles};

/// The result is that of the cheapest model, which is searched first, or of one that fails.
pub(super) async fn try_each_model(plans: &Plans<'_>, inputs: Inputs) -> Result<Outcome> {
    let models = plans.cheapest_first().await?;
    let mut last =
        Err(Code::Internal.error("there is no model to try. This is a bug in orizu-gepa."));
    for model in plans
        .today()
        .into_iter()
        .chain(models.iter().rev().map(String::as_str))
    {
        let context = plans.unscored(model).await?;
        let roles = roles::build(&context, &inputs, None).await?;
        let mut outcome = dry_run::try_a_few_rows(&context, inputs.clone(), roles).await?;
        if let Some(error) = &mut outcome.error {
            error.message = format!("{model}: {}", error.message);
            return Ok(outcome);
        }
        let Finished::DryRun(result) = &mut outcome.finished else {
            continue;
        };
        let data = &inputs.data;
        let mut calls =
            data.validation.len() + data.test.len() * context.plan.gates.repeats() as usize;
        if plans.today() == Some(model) && plans.measures_agreement() {
            calls = data.all_rows().count();
        }
        // A forecast is of one search, and how many there will be is not known.
        let test = result.estimate.take().map(|forecast| forecast.test);
        if let Some((test, costs)) = test.and_then(|test| Some((test, test.cost_usd?))) {
            let [least, most] = costs.map(|cost| dollars(cost / test.calls[1] * calls as f64));
            plans.warnings.add(format!(
                "scoring one prompt on {model} will cost {least} to {most}, and any search comes on top."
            ));
        }
        result.warnings = plans.warnings.all();
        last = Ok(outcome);
    }
    last
}
