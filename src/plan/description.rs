//! A run's settings, under the names that Orizu's events and `run.json` give them.

use super::limits::LimitPlan;
use super::search::SearchPlan;
use super::{Caller, PlanBuilder, ReflectionPlan, ServerRun};
use crate::json;
use crate::options::OptimizeOptions;
use crate::options::limits::DEFAULT_BUDGET;
use crate::options::orizu::{OrizuEngine, Redact};
use crate::options::values::{JsonObject, value};
use serde_json::{Value, json};

pub struct Description {
    /// For the event `run_started`.
    pub config: Value,
    /// For `run.json`.
    pub args: Value,
    /// The user's own.
    pub metadata: JsonObject,
    pub engine: Option<OrizuEngine>,
    pub redaction: Redaction,
}

/// What events leave out.
#[derive(Clone, Copy, PartialEq)]
pub enum Redaction {
    None,
    /// Hashes stand in for rows and reflection prompts. Outputs and feedback are sent, and can quote a row.
    Rows,
    /// Only ids, hashes and numbers are sent about rows.
    All,
}

impl PlanBuilder<'_> {
    pub(super) fn description(
        &self,
        run: &OptimizeOptions,
        server: Option<&ServerRun>,
        search: &SearchPlan,
        reflection: &ReflectionPlan,
        limits: &LimitPlan,
    ) -> Description {
        let (common, rules) = (self.common, &search.rules);
        let OptimizeOptions {
            reflector, orizu, ..
        } = run;
        let settings = json!({
            "budget": run.limits.budget.or(limits.preset).unwrap_or(DEFAULT_BUDGET),
            "max_iterations": limits.named.iterations,
            "minibatch_size": rules.minibatch_size,
            "candidate_selection_strategy": rules.strategy,
            "epsilon": rules.epsilon,
            "max_metric_calls": run.limits.max_metric_calls,
            "max_full_evals": run.limits.max_full_evals,
            "max_candidate_proposals": run.limits.max_candidate_proposals,
            "reflection_model": match &reflection.reflector {
                Caller::Function | Caller::Column(_) => "function",
                Caller::Folder(_) => "runner",
                Caller::Model(model) => &model.label,
            },
            "reflection_temperature": reflector.reflection_temperature,
            "reflection_max_tokens": reflector.reflection_max_tokens,
            "reflection_prompt_template": reflector.reflection_prompt_template,
            "objective": reflection.template.objective,
            "seed": rules.seed,
            "auto_promote": orizu.auto_promote,
            "promotion_label": orizu.promotion_label,
            "log_row_snapshots": orizu.log_row_snapshots,
            "skip_perfect_parent_reflection": rules.skip_perfect,
        });
        let config = json!({
            "reflection_provider_settings": value(&reflector.reflection_provider_settings).unwrap_or_default(),
            "fail_on_log_error": true,
            "cache_evaluations": rules.cache,
        });
        let mut args = json!({
            "project": server.map(|server| &server.project),
            "optimizer_version_id": orizu.optimizer_version_id,
            "candidate_version_id": orizu.candidate_version_id,
            "runner_version_id": orizu.runner_version_id,
            "candidate_runner_dir": json::to_value(&common.runner.candidate_runner_dir),
            "scorer_version_id": orizu.scorer_version_id,
            "scorer_runner_version_id": orizu.scorer_runner_version_id,
            "scorer_runner_dir": json::to_value(&common.scorer.scorer_runner_dir),
            "dataset_version_id": orizu.dataset_version_id,
            "split_set_id": orizu.split_set_id,
            "train_split": server.map(|server| &server.train_split),
            "val_split": server.map(|server| &server.val_split),
            "disable_evaluation_cache": !rules.cache,
            "reflection_provider_settings": reflector.reflection_provider_settings,
            "log_dir": json::to_value(&common.logs.log_dir),
            "no_local_log": common.logs.no_local_log,
        });
        if let Some(set) = &orizu.instruction_set {
            json::extend(
                &mut args,
                json!({ "instruction_set": set, "model_config": orizu.model_config, "profile_version": orizu.profile_version }),
            );
        }
        Description {
            config: json::merged(settings.clone(), config),
            args: json::merged(args, settings),
            metadata: value(&orizu.metadata).unwrap_or_default(),
            engine: run.compat.engine,
            redaction: match (orizu.redact, orizu.log_row_snapshots) {
                (Some(Redact::All), _) => Redaction::All,
                (_, true) => Redaction::None,
                _ => Redaction::Rows,
            },
        }
    }
}
