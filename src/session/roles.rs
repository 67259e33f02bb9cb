//! From the plan's roles, and the rows, to what makes the calls.

use super::inputs::Inputs;
use super::remote_runner::RemoteRunner;
use super::{Context, answer_checks, cache_keys, prompt_checks, prompt_secrets, scorer_check};
use crate::data::chat;
use crate::error::{Code, Result, refuse};
use crate::evaluate::queue::{Remote, queue_name};
use crate::evaluate::{
    AnswerMatcher, Bridge, Cached, Composer, Evaluator, Function, JUDGE_MATERIAL, Judge,
    JudgeAgreement, KnownAnswers, LoggedOutput, ModelRunner, NoScorer, Pair, Runner, Scorer, Store,
    WithBaseline,
};
use crate::flag::{CANDIDATE_RUNNER_DIR, EXPECTED_FIELD, OUTPUT_FIELD, RUBRIC, SCORER_RUNNER_DIR};
use crate::plan::{Caller, ReflectionPlan, ScorerSpec, Workload};
use crate::process::{Folder, ProcessScope, Program};
use crate::provider::Model;
use crate::record::{Fingerprint, Replay};
use crate::reflect::{Reflector, Rewriter, purpose_of_rubric};
use crate::retry::UsageMeter;
use crate::secrets::Secrets;
use serde_json::json;
use std::sync::Arc;

/// The roles, ready to be called.
pub struct Roles {
    pub evaluator: Box<dyn Evaluator>,
    /// The runner and the scorer, if they are on this machine.
    pub pair: Option<Pair>,
    /// An eval has none.
    pub rewriter: Option<Rewriter>,
    pub scorer_fingerprint: Fingerprint,
    pub remote_runner: Option<RemoteRunner>,
    pub secrets: Secrets,
}

/// Makes the roles of one run, whose processes share a scope.
struct RoleBuilder<'a> {
    context: &'a Context,
    inputs: &'a Inputs,
    secrets: Secrets,
    scope: Option<Arc<ProcessScope>>,
    cache: Option<Store>,
    bridge: Option<Arc<Bridge>>,
}

pub async fn build(context: &Context, inputs: &Inputs, past: Option<&Replay>) -> Result<Roles> {
    let (plan, runner) = (&context.plan, &context.plan.rows.runner);
    let secrets = prompt_secrets::for_run(context, inputs, past)?;
    let cache = match &plan.rows.cache_dir {
        Some(root) if !plan.logs.dry_run => Some(Store::open(
            root,
            secrets.clone(),
            context.warnings.clone(),
        )?),
        _ => None,
    };
    let mut builder = RoleBuilder {
        context,
        inputs,
        secrets,
        scope: None,
        cache,
        bridge: None,
    };
    let composer = builder.composer(runner, &inputs.seed)?;
    let rewriter = plan
        .optimize()
        .map(|run| builder.rewriter(&run.reflection, composer.as_ref()))
        .transpose()?;
    let mut pair = None;
    let evaluator: Box<dyn Evaluator> = if plan.rows.workload == Workload::Queue {
        Box::new(builder.connect().await?)
    } else {
        let here = Pair {
            runner: builder.runner(runner, composer.clone())?,
            scorer: builder.scorer()?,
        };
        Box::new(pair.insert(here).clone())
    };
    let mut evaluator = builder.cached(evaluator, runner, composer.as_ref())?;
    // A function or a folder runs a baseline as it does any text. A model's messages depend on the text.
    if let (Some(baseline), Some(pair), Caller::Model(_)) = (plan.baseline(), &pair, runner) {
        let composer = builder.composer(&baseline.runner, &baseline.texts)?;
        let own = Pair {
            runner: builder.runner(&baseline.runner, composer.clone())?,
            scorer: pair.scorer.clone(),
        };
        evaluator = Box::new(WithBaseline {
            usual: evaluator,
            baseline: builder.cached(Box::new(own), &baseline.runner, composer.as_ref())?,
            baseline_price: baseline.price,
        });
    }
    Ok(Roles {
        evaluator,
        pair,
        rewriter,
        scorer_fingerprint: scorer_check::fingerprint(context)?,
        remote_runner: builder
            .bridge
            .map(|bridge| RemoteRunner::new(context, bridge, &builder.secrets)),
        secrets: builder.secrets,
    })
}

impl RoleBuilder<'_> {
    fn program(&mut self, folder: &Folder) -> Result<Arc<Program>> {
        let Context {
            plan,
            host,
            warnings,
            ..
        } = self.context;
        let scope = match &self.scope {
            Some(scope) => scope,
            None => self.scope.insert(ProcessScope::new(self.secrets.clone())?),
        };
        Program::new(
            folder.clone(),
            &host.env,
            &plan.rows.passed,
            scope.clone(),
            warnings,
        )
        .map(Arc::new)
    }

    fn function(&self) -> Arc<Function> {
        let columns = &self.context.plan.data.columns;
        Arc::new(Function {
            callbacks: self.context.host.callbacks.clone(),
            input_field: columns.input_field.clone(),
            expected_field: columns.expected_field.clone(),
        })
    }

    fn cached(
        &self,
        inner: Box<dyn Evaluator>,
        runner: &Caller,
        composer: Option<&Composer>,
    ) -> Result<Box<dyn Evaluator>> {
        let Some(store) = self.cache.clone() else {
            return Ok(inner);
        };
        Ok(Box::new(Cached {
            inner,
            store,
            runner: cache_keys::runner_identity(self.context, runner, composer)?,
            scorer: cache_keys::scorer_identity(self.context)?,
        }))
    }

    /// `None` unless the runner is a task model.
    fn composer(&self, runner: &Caller, texts: &[String]) -> Result<Option<Composer>> {
        runner
            .model()
            .map(|_| prompt_checks::for_task_model(self.context, texts, self.inputs))
            .transpose()
    }

    fn runner(&mut self, runner: &Caller, composer: Option<Composer>) -> Result<Arc<dyn Runner>> {
        Ok(match (runner, composer) {
            (Caller::Folder(folder), _) if folder.is_remote() => self
                .bridge
                .insert(Bridge::new(&self.context.host.env)?.into())
                .clone(),
            (Caller::Folder(folder), _) => self.program(folder)?,
            (Caller::Model(model), Some(composer)) => {
                let column = self.context.plan.data.columns.expected();
                let expected = self.inputs.data.all_rows().map(|(_, row)| {
                    chat::expected_answer(&row.value, row.value.get(column).map(|_| column))
                });
                Arc::new(ModelRunner {
                    model: model.clone(),
                    composer,
                    known_answers: KnownAnswers::new(expected),
                    timeout: self.context.plan.rows.model_timeout,
                })
            }
            (Caller::Column(column), _) => {
                prompt_checks::require(&self.inputs.data, column, OUTPUT_FIELD)?;
                Arc::new(LoggedOutput(column.clone()))
            }
            _ => self.function(),
        })
    }

    fn scorer(&mut self) -> Result<Arc<dyn Scorer>> {
        let (plan, data) = (&self.context.plan, &self.inputs.data);
        let expected_field = plan.data.columns.expected_field.clone();
        if matches!(
            plan.rows.scorer,
            ScorerSpec::Judge { .. } | ScorerSpec::BuiltIn(_)
        ) {
            answer_checks::mention_final_turns(data, self.context);
        }
        Ok(match &plan.rows.scorer {
            ScorerSpec::None => Arc::new(NoScorer),
            ScorerSpec::Function(_) => self.function(),
            ScorerSpec::Folder(folder) => self.program(folder)?,
            ScorerSpec::Judge { model, rubric } => {
                let judge = self.judge(model, rubric)?;
                match plan.data.columns.human_field.clone() {
                    Some(human_field) => Arc::new(JudgeAgreement { judge, human_field }),
                    None => Arc::new(judge),
                }
            }
            ScorerSpec::BuiltIn(kind) => {
                let mut matcher = AnswerMatcher::new(*kind, expected_field);
                answer_checks::prepare(&mut matcher, data, self.context)?;
                Arc::new(matcher)
            }
        })
    }

    fn judge(&self, model: &Arc<Model>, rubric: &str) -> Result<Judge> {
        let (plan, data) = (&self.context.plan, &self.inputs.data);
        let columns = &plan.data.columns;
        if let Some(field) = &columns.expected_field {
            prompt_checks::require(data, field, EXPECTED_FIELD)?;
        }
        // A conversation keeps its earlier turns.
        let is_only_output = |field: &&String| {
            data.all_rows()
                .all(|(_, row)| chat::turns(&row.value[field]).is_none())
        };
        let mut hidden_fields = columns.persons();
        hidden_fields.extend(columns.output_field.iter().filter(is_only_output).cloned());
        let template = prompt_checks::for_rubric(self.context, rubric, data)?;
        let is_hidden = |field: &&String| {
            hidden_fields.contains(field) && !JUDGE_MATERIAL.contains(&field.as_str())
        };
        if let Some(field) = template.fields.iter().find(is_hidden) {
            refuse!(
                InvalidOption,
                "the {RUBRIC} names the column {field:?}, which the judge does not see. Take it out, or write {{{{output}}}} for the output."
            );
        }
        Ok(Judge {
            model: model.clone(),
            rubric: rubric.into(),
            template,
            ignores_final_turns: columns.ignore_final_turns,
            timeout: plan.rows.model_timeout,
            expected_field: columns.expected_field.clone(),
            hidden_fields,
            lacks_schemas: false.into(),
        })
    }

    /// `composer` is the task model's, if there is one.
    fn rewriter(&mut self, plan: &ReflectionPlan, composer: Option<&Composer>) -> Result<Rewriter> {
        let Inputs {
            task, seed, data, ..
        } = self.inputs;
        let reflector: Arc<dyn Reflector> = match &plan.reflector {
            Caller::Folder(folder) => self.program(folder)?,
            Caller::Model(model) => model.clone(),
            _ => self.function(),
        };
        let mut rules = None;
        if self.context.plan.profile.checks_replies {
            let each = seed.iter().enumerate().map(|(component, text)| {
                plan.reply_rules(task, component, text, !data.is_one_task())
            });
            rules = Some(each.collect::<Result<Vec<_>>>()?);
        }
        let mut template = plan.template.clone();
        let described = plan.editing.descriptions.iter().map(|parsed| &parsed.value);
        template.descriptions = described
            .filter_map(|one| Some((task.place_of(&one.component)?, one.text.clone())))
            .collect();
        if let Some(composer) = composer {
            rules
                .iter_mut()
                .flatten()
                .for_each(|rules| rules.template = composer.template.clone());
            template.visible_fields = composer.fields().cloned().collect();
        }
        let rows = &self.context.plan.rows;
        if let (Some(_), ScorerSpec::Judge { model, rubric }) =
            (&self.context.plan.data.columns.human_field, &rows.scorer)
        {
            let judge = self.judge(model, rubric)?;
            template.descriptions.push((
                0,
                purpose_of_rubric(rows.rules.score_range, &judge.hidden_fields),
            ));
            for rules in rules.iter_mut().flatten() {
                rules.template = judge.template.clone();
                rules.rubric_range = Some(rows.rules.score_range);
            }
        }
        Ok(Rewriter {
            reflector,
            template,
            rules,
            reader: self.context.plan.row_reader(data),
            // Fixed tasks are there to be learned.
            allows_copies: plan.editing.allow_copied_rows || task.fixed_tasks,
            tries: plan.tries,
            timeout: plan.timeout,
            price: plan.price,
            secrets: self.secrets.clone(),
        })
    }

    async fn connect(&self) -> Result<Remote> {
        let Context {
            plan,
            host,
            warnings,
            ..
        } = self.context;
        let (Caller::Folder(runner), ScorerSpec::Folder(scorer)) =
            (&plan.rows.runner, &plan.rows.scorer)
        else {
            refuse!(
                InvalidOption,
                "rows on a queue need {CANDIDATE_RUNNER_DIR} and {SCORER_RUNNER_DIR}, with the same content as the workers' folders."
            );
        };
        if runner.is_remote() {
            refuse!(
                InvalidRunner,
                "the candidate runner is remote, so its rows cannot go on a queue. Run without one."
            );
        }
        let queue = json!({ "queue": queue_name(runner, scorer)?, "redis": plan.rows.redis });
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
