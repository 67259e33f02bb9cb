//! A plan for each model, from the options of a run over several.

use crate::data::USUAL_EXPECTED_FIELD;
use crate::engine::Observer;
use crate::error::{Code, Result, refuse};
use crate::evaluate::BuiltInScorer;
use crate::flag::{DATASET, MATCH, PRICE, TASK_MODEL, TEST};
use crate::host::Host;
use crate::options::{Options, Problems};
use crate::plan::{Caller, HostObjects, Mode, Plan, ScorerSpec};
use crate::record::Purpose;
use crate::retry::{Price, Rates};
use crate::session::Context;
use crate::session::inputs::Inputs;
use crate::warnings::Warnings;
use std::sync::Arc;

/// Models are put in order of price for a call with this many input tokens for each output token.
const INPUT_PER_OUTPUT: f64 = 10.0;

pub(in crate::session) struct Plans<'a> {
    pub options: Options,
    pub objects: &'a HostObjects,
    pub host: Host,
    pub observer: Arc<dyn Observer>,
    pub warnings: Warnings,
}

fn provider(model: &str) -> &str {
    model.split_once('/').map_or("", |(provider, _)| provider)
}

impl Plans<'_> {
    pub(super) fn today(&self) -> Option<&str> {
        self.options.matched()
    }

    pub(super) fn measures_agreement(&self) -> bool {
        self.options.measures_agreement()
    }

    fn all_models(&self) -> Vec<&str> {
        let models = self.options.common.runner.task_models();
        models.into_iter().chain(self.today()).collect()
    }

    /// The options as if `model` had been named first. A server, and settings, are only for one provider's models.
    fn options_for(&self, model: &str) -> Options {
        let (mut options, all) = (self.options.clone(), self.all_models());
        let runner = &mut options.common.runner;
        let with_server = ["openai-compatible", "ollama"]
            .into_iter()
            .find(|own| all.iter().any(|model| provider(model) == *own));
        if provider(model) != with_server.unwrap_or(provider(all[0])) {
            runner.task_base_url = None;
        }
        if provider(model) != provider(all[0]) {
            runner.task_provider_settings = None;
        }
        runner.task_model = Some(model.into());
        runner.other_task_models = Vec::from_iter(
            all.into_iter()
                .filter(|other| *other != model)
                .map(String::from),
        );
        options
    }

    async fn plan(&self, options: &Options, problems: Problems) -> Result<Plan> {
        Plan::new(options, self.objects, &self.host, &self.warnings, problems).await
    }

    /// Before today's model has answered, there is nothing to score by.
    async fn unscored_plan(&self, model: &str, problems: Problems) -> Result<Plan> {
        let mut options = self.options_for(model);
        let scorer = &mut options.common.scorer;
        if self.measures_agreement() && !self.objects.scorer && scorer.scorer_runner_dir.is_none() {
            scorer.scorer.get_or_insert(BuiltInScorer::Exact);
        }
        let mut plan = self.plan(&options, problems).await?;
        if self.measures_agreement() {
            plan.rows.scorer = ScorerSpec::None;
        }
        Ok(plan)
    }

    pub(super) async fn unscored(&self, model: &str) -> Result<Context> {
        Ok(self.context(self.unscored_plan(model, Problems::default()).await?))
    }

    fn context(&self, plan: Plan) -> Context {
        Context {
            plan,
            host: self.host.clone(),
            has_listener: self.objects.on_event,
            observer: self.observer.clone(),
            warnings: self.warnings.clone(),
        }
    }

    /// Refuses whatever is wrong with any model, before one of them is called.
    pub async fn check(&self, mut problems: Problems) -> Result<()> {
        let all = self.all_models();
        if self.options.common.runner.task_model.is_none() {
            problems.invalid(format!(
                "{MATCH} is compared with cheaper models. Name each with {TASK_MODEL}."
            ));
            return problems.finish();
        }
        if let Some((_, twice)) = all
            .iter()
            .enumerate()
            .find(|(at, model)| all[..*at].contains(model))
        {
            problems.invalid(format!(
                "the model {twice} is named twice, in {TASK_MODEL} or {MATCH}. Name each once."
            ));
        }
        if self
            .options
            .common
            .spending
            .prices
            .iter()
            .any(|price| price.value.name == "task")
        {
            problems.invalid(format!("{PRICE} for the role task would make every model cost the same. Give one for each model, by its name."));
        }
        let (mut priced, mut unpriced) = (Vec::new(), Vec::new());
        for model in all {
            let plan = self
                .unscored_plan(model, std::mem::take(&mut problems))
                .await?;
            match plan.rows.rules.task_price {
                Some(price) => priced.push((model, price.rates)),
                None => unpriced.push(model),
            }
        }
        if !unpriced.is_empty() {
            refuse!(
                InvalidOption,
                "models are compared by cost, and there is no known price for {}. Give {PRICE} for each: the dollars for a million input and output tokens.",
                unpriced.join(" or ")
            );
        }
        self.warn_of_dear_models(&priced);
        Ok(())
    }

    /// Such a model is not refused, since one that thinks less can still cost less.
    fn warn_of_dear_models(&self, priced: &[(&str, Rates)]) {
        let Some((today, todays)) = priced.iter().find(|(model, _)| self.today() == Some(model))
        else {
            return;
        };
        for (model, rates) in priced.iter().filter(|(model, _)| model != today) {
            if rates.input + rates.output > 0.0
                && rates.input >= todays.input
                && rates.output >= todays.output
            {
                self.warnings.add(format!(
                    "{model} is priced no lower than {today}, so only fewer tokens or prompt caching could make it cheaper."
                ));
            }
        }
    }

    pub(super) fn check_rows(&self, inputs: &Inputs) -> Result<()> {
        if inputs.data.test.is_empty() || inputs.task.fixed_tasks {
            let message = format!(
                "models are compared on test rows, and there are none. Give {DATASET}, or {TEST} beside train and validation rows."
            );
            return Err(Code::InvalidOption.error(message));
        }
        Ok(())
    }

    /// For reading the rows and opening the folder. Its journal has the options as they were given.
    pub(super) async fn of_whole_run(&self) -> Result<Context> {
        let mut context = self.unscored(self.all_models()[0]).await?;
        context.plan.stored_options = self.options.for_journal();
        Ok(context)
    }

    pub(super) async fn of_part(&self, purpose: Purpose, model: &str) -> Result<Context> {
        if purpose == Purpose::Answers {
            let mut context = self.unscored(model).await?;
            context.plan.mode = Mode::Eval(None);
            return Ok(context);
        }
        let mut options = self.options_for(model);
        if self.measures_agreement() {
            options.common.columns.expected_field = Some(USUAL_EXPECTED_FIELD.into());
        }
        let mut plan = self.plan(&options, Problems::default()).await?;
        // Today's answers have been paid for.
        if self.measures_agreement() && purpose == Purpose::Today {
            plan.rows.runner = Caller::Column(USUAL_EXPECTED_FIELD.into());
            plan.rows.rules.task_price = Some(Price::FREE);
        }
        Ok(self.context(plan))
    }

    pub(super) async fn cheapest_first(&self) -> Result<Vec<String>> {
        let mut priced = Vec::new();
        for model in self.options.common.runner.task_models() {
            let price = self.unscored(model).await?.plan.rows.rules.task_price;
            let rates = price.unwrap_or(Price::FREE).rates;
            priced.push((
                INPUT_PER_OUTPUT * rates.input + rates.output,
                model.to_string(),
            ));
        }
        priced.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(priced.into_iter().map(|(_, model)| model).collect())
    }
}
