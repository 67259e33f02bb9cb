//! From the roles' specs, and the data, to what makes the calls.

use super::inputs::Inputs;
use super::specs::{ReflectorSpec, RoleSpecs, RunnerSpec, ScorerSpec};
use super::{Context, caching, expected, fields, hiding, scorer_check};
use crate::data::chat;
use crate::error::{Code, Result, refuse};
use crate::evaluate::queue::{Remote, queue_name};
use crate::evaluate::{
    AnswerMatcher, Cached, Composer, Evaluator, Function, Judge, KnownAnswers, ModelRunner, Pair,
    Runner, Scorer, Store, WithBaseline,
};
use crate::process::{Folder, ProcessScope, Program};
use crate::reflect::{Proposer, Reflector};
use crate::retry::UsageMeter;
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
    pub scorer_fingerprint: crate::log::Fingerprint,
    pub secrets: Secrets,
}

/// Makes the callers of one run, whose processes share a scope.
struct Maker<'a> {
    context: &'a Context,
    inputs: &'a Inputs,
    secrets: Secrets,
    scope: Option<Arc<ProcessScope>>,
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

    let secrets = hiding::for_run(context, specs.secrets, inputs, candidates)?;
    let mut maker = Maker {
        context,
        inputs,
        secrets,
        scope: None,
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
    let composer = maker.composer(&specs.runner, &inputs.seed)?;
    let baseline = specs.baseline.zip(inputs.baseline.as_ref());
    let baseline_composer = baseline
        .as_ref()
        .map(|(spec, texts)| maker.composer(spec, texts))
        .transpose()?
        .flatten();
    let identities = |runner, composer| match store {
        Some(_) => Ok((
            caching::runner_identity(context, runner, composer)?,
            caching::scorer_identity(context, &specs.scorer)?,
        )),
        None => Ok((None, None)),
    };
    let usual_identities = identities(&specs.runner, composer.as_ref())?;
    let baseline_identities = baseline
        .as_ref()
        .map(|(spec, _)| identities(spec, baseline_composer.as_ref()))
        .transpose()?;
    let scorer_fingerprint = scorer_check::fingerprint(context, &specs.scorer)?;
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
            runner: maker.runner(specs.runner, composer.clone())?.into(),
            scorer: maker.scorer(specs.scorer)?.into(),
        };
        cached(Box::new(pair.insert(here).clone()), usual_identities)
    };
    if let (Some((spec, _)), Some(identities), Some(pair)) = (baseline, baseline_identities, &pair)
    {
        let baseline = Pair {
            runner: maker.runner(spec, baseline_composer)?.into(),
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
    if let Some(composer) = composer {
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
        secrets: maker.secrets.clone(),
    };
    Ok(Cast {
        evaluator,
        pair,
        workload,
        proposer,
        scorer_fingerprint,
        secrets: maker.secrets,
    })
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

    /// `None` unless the runner is a task model.
    fn composer(&self, spec: &RunnerSpec, texts: &[String]) -> Result<Option<Composer>> {
        let is_model = matches!(spec, RunnerSpec::Model(_));
        is_model
            .then(|| fields::for_task_model(self.context, texts, &self.inputs.data))
            .transpose()
    }

    fn runner(&mut self, spec: RunnerSpec, composer: Option<Composer>) -> Result<Box<dyn Runner>> {
        Ok(match (spec, composer) {
            (RunnerSpec::Folder(folder), _) => self.program(folder)?,
            (RunnerSpec::Model(model), Some(composer)) => {
                let column = self.context.config.options.expected_column();
                let expected = self.inputs.data.all_rows().map(|(_, row)| {
                    let field = row.value.get(column).map(|_| column);
                    chat::expected_answer(&row.value, field)
                });
                Box::new(ModelRunner {
                    model: *model,
                    composer,
                    known_answers: KnownAnswers::new(expected),
                    timeout: self.context.config.model_timeout,
                })
            }
            _ => self.function(),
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
                let mut matcher = AnswerMatcher::new(kind, expected_field);
                expected::prepare(&mut matcher, &self.inputs.data, self.context)?;
                Box::new(matcher)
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
        let connected = host
            .callbacks
            .call("connect", queue, &UsageMeter::default())
            .await;
        connected.map_err(|thrown| Code::Queue.error(thrown.message))?;
        Ok(Remote {
            callbacks: host.callbacks.clone(),
            secrets: self.secrets.clone(),
            warnings: warnings.clone(),
        })
    }
}
