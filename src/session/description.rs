//! What Orizu and `run.json` are told of a run: the plan's settings, and what the rows and the machine add.

use super::Context;
use super::inputs::Inputs;
use crate::json;
use crate::options::orizu::OrizuEngine;
use crate::options::rows::DEFAULT_CANDIDATE_FIELD;
use crate::plan::OptimizePlan;
use crate::plan::threads::ThreadPlan;
use crate::search::{Rules, SearchKind};
use serde_json::{Value, json};

pub fn for_run_started(run: &OptimizePlan, rules: &Rules, threads: &ThreadPlan) -> Value {
    let mut config = run.description.config.clone();
    config["num_threads"] = threads.requested.clone();
    if rules.search == SearchKind::Racing {
        config["search"] = json::to_value(rules.search);
    }
    json!({ "config": config, "num_threads": threads })
}

pub fn metadata(
    Context { plan, host, .. }: &Context,
    Inputs { task, data, .. }: &Inputs,
    threads: &ThreadPlan,
    remote_runner: Option<Value>,
) -> Value {
    let description = plan.optimize().map(|run| &run.description);
    let ours = json!({
        "optimizer_package": concat!("orizu-gepa@", env!("CARGO_PKG_VERSION")),
        "optimizer_family": "gepa",
        "mode": "text-candidate",
        "inference_lm": task.prompt.model(),
        "reflection_lm": description.map(|description| &description.config["reflection_model"]),
        "scorer_lm": task.scorer.model(),
        "dataset_size": data.train.len() + data.validation.len(),
        "train_count": data.train.len(),
        "validation_count": data.validation.len(),
        "num_threads": threads.requested,
    });
    let users = description.map(|description| description.metadata.clone());
    let mut metadata = json::merged(users.unwrap_or_default().into(), ours);
    if plan.profile.newer_events {
        let contract = if task.flat_row_field.is_some() {
            "flat_row"
        } else {
            "gepa"
        };
        metadata["scorer_input_contract"] = contract.into();
        metadata["scorer_candidate_output_field"] = task.flat_row_field.clone().into();
        if plan.server().is_some() {
            metadata["runners_verified"] = crate::process::are_verified(&host.env).into();
        }
        if let Some(engine) = description.and_then(|description| description.engine) {
            metadata["engine"] = json::to_value(engine);
            if engine == OrizuEngine::Official {
                metadata["num_threads"] = json::to_value(threads);
                metadata["scorer_candidate_output_field"] = task
                    .flat_row_field
                    .as_deref()
                    .unwrap_or(DEFAULT_CANDIDATE_FIELD)
                    .into();
            }
        }
    }
    if let Some(remote_runner) = remote_runner {
        metadata["remote_runner"] = remote_runner;
    }
    metadata
}

/// Orizu has no names for an eval's settings, so those go by the API's.
pub fn run_file(
    Context { plan, .. }: &Context,
    threads: &ThreadPlan,
    run_id: &str,
    metadata: Value,
) -> Value {
    let mut args = plan
        .optimize()
        .map_or(plan.stored_options.clone().into(), |run| {
            run.description.args.clone()
        });
    args["num_threads"] = threads.requested.clone();
    json!({
        "schema_version": "orizu.optimization-local-log.v1",
        "optimization_run_id": run_id,
        "project": plan.server().map(|server| &server.project),
        "args": args,
        "metadata": metadata,
    })
}
