//! A run's settings, under the names that Orizu's events and `run.json` give them.

use super::Context;
use super::inputs::Inputs;
use crate::config::defaults;
use crate::config::threads::ThreadPlan;
use crate::json;
use crate::search::{Rules, SearchKind};
use serde_json::{Value, json};

fn reflector(
    Context {
        config, functions, ..
    }: &Context,
) -> &str {
    match (functions.reflector, &config.options.reflector_dir) {
        (true, _) => "function",
        (_, Some(_)) => "runner",
        _ => &config.reflection_model,
    }
}

/// What `args` and `config` have in common.
fn settings(context: &Context, rules: &Rules, plan: &ThreadPlan) -> Value {
    let (config, o) = (&context.config, &context.config.options);
    json!({
        "budget": o.budget.or(config.limits.preset).unwrap_or(defaults::BUDGET),
        "max_iterations": config.limits.resolve(rules.train_rows, rules.validation_rows, 1).iterations,
        "minibatch_size": rules.minibatch_size,
        "num_threads": plan.requested,
        "candidate_selection_strategy": rules.strategy,
        "epsilon": rules.epsilon,
        "max_metric_calls": o.max_metric_calls,
        "max_full_evals": o.max_full_evals,
        "max_candidate_proposals": o.max_candidate_proposals,
        "reflection_model": reflector(context),
        "reflection_temperature": o.reflection_temperature,
        "reflection_max_tokens": o.reflection_max_tokens,
        "reflection_prompt_template": o.reflection_prompt_template,
        "objective": config.template.objective,
        "seed": rules.seed,
        "auto_promote": o.auto_promote,
        "promotion_label": o.promotion_label,
        "log_row_snapshots": o.log_row_snapshots,
        "skip_perfect_parent_reflection": rules.skip_perfect,
    })
}

pub fn for_run_started(context: &Context, rules: &Rules, plan: &ThreadPlan) -> Value {
    let provider_settings = context
        .config
        .options
        .reflection_provider_settings
        .as_deref()
        .and_then(|text| json::parse(text).ok());
    let more = json!({
        "reflection_provider_settings": provider_settings.unwrap_or(json!({})),
        "fail_on_log_error": true,
        "cache_evaluations": rules.cache,
    });
    let mut config = json::merged(settings(context, rules, plan), more);
    if rules.search == SearchKind::Racing {
        config["search"] = json::to_value(rules.search);
    }
    json!({ "config": config, "num_threads": plan })
}

pub fn metadata(context: &Context, Inputs { task, data, .. }: &Inputs, plan: &ThreadPlan) -> Value {
    let ours = json!({
        "optimizer_package": concat!("orizu-gepa@", env!("CARGO_PKG_VERSION")),
        "optimizer_family": "gepa",
        "mode": "text-candidate",
        "inference_lm": task.prompt.model(),
        "reflection_lm": reflector(context),
        "scorer_lm": task.scorer.model(),
        "dataset_size": data.train.len() + data.validation.len(),
        "train_count": data.train.len(),
        "validation_count": data.validation.len(),
        "num_threads": plan.requested,
    });
    let mut metadata = json::merged(context.config.metadata.clone().into(), ours);
    if context.config.profile.newer_events {
        metadata["scorer_input_contract"] = if task.flat_row_field.is_some() {
            "flat_row"
        } else {
            "gepa"
        }
        .into();
        metadata["scorer_candidate_output_field"] = task.flat_row_field.clone().into();
        if context.config.server.is_some() {
            metadata["runners_verified"] = crate::process::are_verified(&context.host.env).into();
        }
        if let Some(engine) = context.config.options.engine {
            metadata["engine"] = json::to_value(engine);
        }
    }
    metadata
}

pub fn run_file(
    context: &Context,
    rules: &Rules,
    plan: &ThreadPlan,
    run_id: &str,
    metadata: Value,
) -> Value {
    let (o, server) = (&context.config.options, context.config.server.as_ref());
    let project = server.map(|run| &run.project);
    let args = json!({
        "project": project,
        "optimizer_version_id": o.optimizer_version_id,
        "candidate_version_id": o.candidate_version_id,
        "runner_version_id": o.runner_version_id,
        "candidate_runner_dir": json::to_value(&o.candidate_runner_dir),
        "scorer_version_id": o.scorer_version_id,
        "scorer_runner_version_id": o.scorer_runner_version_id,
        "scorer_runner_dir": json::to_value(&o.scorer_runner_dir),
        "dataset_version_id": o.dataset_version_id,
        "split_set_id": o.split_set_id,
        "train_split": server.map(|run| &run.train_split),
        "val_split": server.map(|run| &run.val_split),
        "disable_evaluation_cache": o.disable_evaluation_cache,
        "reflection_provider_settings": o.reflection_provider_settings,
        "log_dir": json::to_value(&o.log_dir),
        "no_local_log": o.no_local_log,
    });
    json!({
        "schema_version": "orizu.optimization-local-log.v1",
        "optimization_run_id": run_id,
        "project": project,
        "args": json::merged(args, settings(context, rules, plan)),
        "metadata": metadata,
    })
}
