//! From the roles' specs, and the data, to what makes the calls.

use super::inputs::Inputs;
use super::specs::{ReflectorSpec, RoleSpecs, RunnerSpec, ScorerSpec};
use super::{Context, caching, expected, fields};
use crate::error::{Code, Result, refuse};
use crate::evaluate::queue::{Remote, queue_name};
use crate::evaluate::{
    Cached, Comparison, Composer, Evaluator, Function, Judge, ModelRunner, Pair, Runner, Scorer,
    Store, WithBaseline,
};
use crate::process::{Folder, ProcessScope, Program};
use crate::provider::Model;
use crate::reflect::{Proposer, Reflector};
use crate::retry::{Price, Tab};
use crate::secrets::Secrets;
use serde_json::json;
use std::sync::Arc;

/// What a row asks of this machine.
#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Programs,
    /// Only calls to models.
    Models,
    Queue,
}

/// The roles, ready to be called.
pub struct Cast {
    pub evaluator: Box<dyn Evaluator>,
    /// The runner and the scorer on this machine, for a dry run to show what they are given.
    pub pair: Option<Pair>,
    pub workload: Workload,
    pub proposer: Proposer,
    pub reflector_may_cost: bool,
    pub secrets: Secrets,
}

/// Makes the callers of one run, whose processes share a scope.
struct Maker<'a> {
    context: &'a Context,
    inputs: &'a Inputs,
    secrets: Secrets,
    scope: Option<Arc<ProcessScope>>,
    /// If the runner is a task model.
    composer: Option<Composer>,
}

pub async fn cast(
    specs: RoleSpecs,
    context: &Context,
    inputs: &Inputs,
    candidates: &[String],
) -> Result<Cast> {
    let Context {
        config,
        functions,
        warnings,
        ..
    } = context;
    let reflector_may_cost = check_costs(&specs, context)?;
    let mut secrets = specs.secrets;
    if let Some(client) = &inputs.client {
        secrets.add(&client.token());
    }
    for text in inputs.seed.iter().chain(candidates) {
        if secrets.forget_those_in(text) {
            warnings.add(
                "the prompt holds the value of a key or a password from the environment. A prompt is never edited, so that value is not hidden in the logs.",
            );
        }
    }
    let mut maker = Maker {
        context,
        inputs,
        secrets,
        scope: None,
        composer: None,
    };
    let is_queued =
        (functions.evaluator || config.options.redis.is_some()) && !config.options.dry_run;
    let workload = match (&specs.runner, &specs.scorer) {
        _ if is_queued => Workload::Queue,
        (RunnerSpec::Model(_), ScorerSpec::BuiltIn(_) | ScorerSpec::Judge { .. }) => {
            Workload::Models
        }
        _ => Workload::Programs,
    };
    let reflector = maker.reflector(specs.reflector)?;
    let store = match &config.options.cache_dir {
        Some(root) if !config.options.dry_run => {
            Some(Store::open(root, maker.secrets.clone(), warnings.clone())?)
        }
        _ => None,
    };
    let identities = |runner| match store {
        Some(_) => Ok((
            caching::runner_identity(context, runner)?,
            caching::scorer_identity(context, &specs.scorer)?,
        )),
        None => Ok((None, None)),
    };
    let usual_identities = identities(&specs.runner)?;
    let baseline_identities = specs.baseline.as_ref().map(identities).transpose()?;
    let cached = |inner: Box<dyn Evaluator>, (runner, scorer)| match store.clone() {
        Some(store) => Box::new(Cached {
            inner,
            store,
            runner,
            scorer,
        }),
        None => inner,
    };
    let mut pair = None;
    let mut evaluator = if is_queued {
        cached(
            Box::new(maker.connect(specs.runner, specs.scorer).await?),
            usual_identities,
        )
    } else {
        let here = Pair {
            runner: maker.runner(specs.runner, &inputs.seed)?.into(),
            scorer: maker.scorer(specs.scorer)?.into(),
        };
        cached(Box::new(pair.insert(here).clone()), usual_identities)
    };
    if let (Some(spec), Some(identities), Some(texts), Some(pair)) =
        (specs.baseline, baseline_identities, &inputs.baseline, &pair)
    {
        let baseline = Pair {
            runner: maker.runner(spec, texts)?.into(),
            scorer: pair.scorer.clone(),
        };
        let has_own_model = config.options.baseline_model.is_some();
        evaluator = Box::new(WithBaseline {
            usual: evaluator,
            baseline: cached(Box::new(baseline), identities),
            baseline_price: if has_own_model {
                config.baseline_price
            } else {
                config.row_rules.task_price
            },
        });
    }
    let mut template = config.template.clone();
    let mut rules = config.reply_rules(&inputs.task, &inputs.seed, !inputs.data.is_one_task())?;
    if let Some(composer) = maker.composer {
        rules
            .iter_mut()
            .flatten()
            .for_each(|rules| rules.template = composer.template.clone());
        template.visible_fields = [
            composer.template.fields,
            Vec::from_iter(composer.input_field),
            composer.image_fields,
        ]
        .concat();
    }
    template.descriptions = config.descriptions(&inputs.task)?;
    template.requirements.clone_from(&config.requirements);
    let proposer = Proposer {
        reflector,
        template,
        rules,
        tries: config.reflection_tries,
        timeout: config.reflection_timeout,
        price: config.reflection_price,
    };
    Ok(Cast {
        evaluator,
        pair,
        workload,
        proposer,
        reflector_may_cost,
        secrets: maker.secrets,
    })
}

/// A cost limit is only as good as the costs behind it. Says whether reflections may have one.
fn check_costs(
    specs: &RoleSpecs,
    Context {
        config, warnings, ..
    }: &Context,
) -> Result<bool> {
    let mut unpriced = Vec::new();
    let mut is_priced = |model: &Model, price: Option<Price>| {
        let is_priced = price.is_some() || model.reports_cost();
        if !is_priced {
            unpriced.push(model.label.clone());
        }
        is_priced
    };
    let runner = match &specs.runner {
        RunnerSpec::Model(model) => is_priced(model, config.row_rules.task_price),
        RunnerSpec::Function | RunnerSpec::Folder(_) => true,
    };
    let scorer = match &specs.scorer {
        ScorerSpec::Judge { model, .. } => is_priced(model, config.row_rules.scorer_price),
        ScorerSpec::BuiltIn(_) => false,
        ScorerSpec::Function | ScorerSpec::Folder(_) => true,
    };
    let reflector = match &specs.reflector {
        ReflectorSpec::Model(model) => is_priced(model, config.reflection_price),
        ReflectorSpec::Function | ReflectorSpec::Folder(_) => !config.options.evaluating,
    };
    if let (Some(RunnerSpec::Model(model)), Some(_)) =
        (&specs.baseline, &config.options.baseline_model)
        && !is_priced(model, config.baseline_price)
        && config.row_rules.task_price.is_some()
    {
        warnings.add(format!(
            "{} has no --price, so the cost leaves out the baseline's calls.",
            model.label
        ));
    }
    if config.options.max_cost_usd.is_some() {
        if !(runner || scorer || reflector) {
            refuse!(
                InvalidOption,
                "--max-cost-usd has no costs to go by. Give --price for each model."
            );
        }
        for label in unpriced {
            warnings.add(format!(
                "--max-cost-usd does not count {label}, which has no --price."
            ));
        }
    }
    Ok(reflector)
}

impl Maker<'_> {
    fn program(&mut self, folder: Folder) -> Result<Box<Program>> {
        let Context {
            config,
            host,
            warnings,
            ..
        } = self.context;
        let scope = match &self.scope {
            Some(scope) => scope.clone(),
            None => self
                .scope
                .insert(ProcessScope::new(self.secrets.clone())?)
                .clone(),
        };
        Program::new(
            folder,
            &host.env,
            config.passed_to_runners(),
            scope,
            warnings,
        )
        .map(Box::new)
    }

    fn function(&self) -> Box<Function> {
        let options = &self.context.config.options;
        Box::new(Function {
            callbacks: self.context.host.callbacks.clone(),
            input_field: options.input_field.clone(),
            expected_field: options.expected_field.clone(),
        })
    }

    fn reflector(&mut self, spec: ReflectorSpec) -> Result<Box<dyn Reflector>> {
        Ok(match spec {
            ReflectorSpec::Function => self.function(),
            ReflectorSpec::Folder(folder) => self.program(folder)?,
            ReflectorSpec::Model(model) => model,
        })
    }

    fn runner(&mut self, spec: RunnerSpec, texts: &[String]) -> Result<Box<dyn Runner>> {
        Ok(match spec {
            RunnerSpec::Function => self.function(),
            RunnerSpec::Folder(folder) => self.program(folder)?,
            RunnerSpec::Model(model) => {
                let composer = fields::for_task_model(
                    &self.context.config.options,
                    texts,
                    &self.inputs.data,
                    &self.context.warnings,
                )?;
                self.composer = Some(composer.clone());
                Box::new(ModelRunner {
                    model: *model,
                    composer,
                    timeout: self.context.config.model_timeout,
                })
            }
        })
    }

    fn scorer(&mut self, spec: ScorerSpec) -> Result<Box<dyn Scorer>> {
        let expected_field = self.context.config.options.expected_field.clone();
        Ok(match spec {
            ScorerSpec::Function => self.function(),
            ScorerSpec::Folder(folder) => self.program(folder)?,
            ScorerSpec::Judge { model, rubric } => {
                if let Some(field) = &expected_field {
                    fields::require(&self.inputs.data, field, "--expected-field")?;
                }
                Box::new(Judge {
                    model: *model,
                    rubric,
                    timeout: self.context.config.model_timeout,
                    expected_field,
                    lacks_schemas: false.into(),
                })
            }
            ScorerSpec::BuiltIn(kind) => {
                let mut comparison =
                    Comparison::new(kind, expected_field, self.context.warnings.clone());
                expected::prepare(&mut comparison, &self.inputs.data, &self.context.warnings)?;
                Box::new(comparison)
            }
        })
    }

    async fn connect(&self, runner: RunnerSpec, scorer: ScorerSpec) -> Result<Remote> {
        let Context {
            config,
            host,
            warnings,
            ..
        } = self.context;
        let (RunnerSpec::Folder(runner), ScorerSpec::Folder(scorer)) = (runner, scorer) else {
            refuse!(
                InvalidOption,
                "rows on a queue need --candidate-runner-dir and --scorer-runner-dir, with the same content as the workers' folders."
            );
        };
        let queue =
            json!({ "queue": queue_name(&runner, &scorer)?, "redis": config.options.redis });
        let connected = host.callbacks.call("connect", queue, &Tab::default()).await;
        connected.map_err(|thrown| Code::Queue.error(thrown.message))?;
        Ok(Remote {
            callbacks: host.callbacks.clone(),
            secrets: self.secrets.clone(),
            warnings: warnings.clone(),
        })
    }
}
