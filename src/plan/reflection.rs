//! Who reflects, what it is told, and what it may change.

use super::rows::Folders;
use super::{Caller, PlanBuilder};
use crate::error::{Result, refuse};
use crate::options::OptimizeOptions;
use crate::options::reflection::{
    ANTHROPIC_TOKENS, DEFAULT_MAX_CHARS, DEFAULT_OBJECTIVE, DEFAULT_TIMEOUT, EditingOptions,
    ReplyFormat,
};
use crate::options::values::value;
use crate::provider::{ModelChoice, ModelRole};
use crate::reflect::{FixedParts, ReplyRules, Template, is_patch, variables_in_seed};
use crate::retry::{OnRateLimit, Price, Role, Tries};
use crate::task::Task;
use std::time::Duration;

/// Above this many characters a rewrite is slow and dear, and loses things.
const LONG_TEXT: usize = 8000;

pub struct ReflectionPlan {
    pub reflector: Caller,
    pub price: Option<Price>,
    pub tries: Tries,
    pub timeout: Duration,
    pub template: Template,
    pub editing: EditingOptions,
    is_resume: bool,
}

impl PlanBuilder<'_> {
    pub(super) async fn reflection(
        &mut self,
        run: &OptimizeOptions,
        folders: &Folders,
    ) -> Option<ReflectionPlan> {
        let (options, profile) = (&run.reflector, self.profile);
        let template = self.problems.check(Template::new(
            options.reflection_prompt_template.as_deref(),
            options.objective.as_deref().unwrap_or(DEFAULT_OBJECTIVE),
            profile.show_rows,
            profile.brief_reflector,
        ));
        let reflector = if self.objects.reflector {
            Caller::Function
        } else if options.reflector_dir.is_some() {
            Caller::Folder(folders.reflector.clone()?)
        } else {
            // Orizu's own optimizer requires the cap, so a run that reports to it does too.
            let usual_cap = if run.orizu.is_served() {
                None
            } else {
                Some(ANTHROPIC_TOKENS)
            };
            let choice = ModelChoice {
                base_url: options.reflection_base_url.clone(),
                max_tokens: options.reflection_max_tokens.map(|tokens| tokens.0),
                temperature: options
                    .reflection_temperature
                    .map(|temperature| temperature.0),
                settings: value(&options.reflection_provider_settings).unwrap_or_default(),
                ..ModelChoice::new(ModelRole::REFLECTION, options.model(), usual_cap)
            };
            Caller::Model(self.model(choice)?)
        };
        let price = self.price("reflection", reflector.model()).await;
        let mut template = template?;
        template.requirements = self.common.gates.requirements();
        let runner = &self.common.runner;
        (template.schema, template.tools) = (value(&runner.schema), value(&runner.tools));
        let attempts = options
            .reflection_retry_attempts
            .map(|count| count.0.try_into().unwrap_or(u32::MAX));
        Some(ReflectionPlan {
            reflector,
            price,
            tries: Tries {
                role: Role::Reflector,
                most: attempts.unwrap_or(profile.reflection_attempts),
                on_rate_limit: if profile.waits_out_rate_limits {
                    OnRateLimit::Wait
                } else {
                    OnRateLimit::Fail
                },
            },
            timeout: options
                .reflection_http_timeout_seconds
                .unwrap_or(DEFAULT_TIMEOUT)
                .into(),
            template,
            editing: run.editing.clone(),
            is_resume: self.common.logs.resume.is_some(),
        })
    }
}

impl ReflectionPlan {
    /// What a new text for this component of the seed must be.
    pub fn reply_rules(
        &self,
        task: &Task,
        component: usize,
        seed: &str,
        has_rows: bool,
    ) -> Result<ReplyRules> {
        let (editing, name) = (&self.editing, task.component_name(component));
        let fixed_parts = match FixedParts::of(seed) {
            Ok(fixed_parts) => fixed_parts,
            // A run that has begun must open, whatever its seed.
            Err(_) if self.is_resume || editing.freeze.iter().any(|frozen| frozen == name) => {
                FixedParts::None
            }
            Err(problem) => refuse!(
                InvalidOption,
                "in the text \"{name}\", {problem}. Give each region one marker of each kind, on lines of their own."
            ),
        };
        let chars = seed.chars().count();
        // A user's template has its own words on how to reply.
        let suits_patches = (fixed_parts == FixedParts::Regions || chars > LONG_TEXT)
            && self.template.text.is_none()
            && !is_patch(seed);
        let keeps_variables = has_rows && !editing.allow_dropped_variables;
        Ok(ReplyRules {
            max_chars: editing
                .max_candidate_chars
                .map_or(DEFAULT_MAX_CHARS.max(2 * chars), |most| most.0),
            is_limit_named: editing.max_candidate_chars.is_some(),
            variables: variables_in_seed(if keeps_variables { seed } else { "" }),
            fixed_parts,
            template: Default::default(),
            rubric_range: None,
            users_template: self.template.text.clone().unwrap_or_default(),
            asks_for_patch: editing
                .edit
                .map_or(suits_patches, |format| format == ReplyFormat::Patch),
        })
    }
}
