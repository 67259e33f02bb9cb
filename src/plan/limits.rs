//! Which limits apply, from those that were named.

use super::Profile;
use crate::data::Dataset;
use crate::flag::{BUDGET, TARGET_SCORE};
use crate::options::limits::{SearchLimitOptions, SpendingOptions};
use crate::options::values::{Count, value};
use crate::prompt::EXAMPLES;
use crate::search::{Limits, Preset};
use crate::task::Task;

/// The limits, short of what only the rows can settle.
#[derive(Default)]
pub struct LimitPlan {
    pub named: Limits,
    full_evals: Option<u64>,
    pub(super) preset: Option<Preset>,
    /// Says which limits were assumed.
    pub hint: Option<String>,
}

impl LimitPlan {
    /// An eval has no `search`.
    pub(super) fn new(
        spending: &SpendingOptions,
        search: Option<&SearchLimitOptions>,
        profile: &Profile,
    ) -> Self {
        let mut plan = Self::default();
        plan.named.cost_usd = spending.max_cost_usd.map(|usd| usd.0);
        plan.named.duration_ms = value(&spending.max_duration).map(|time| time.as_millis() as u64);
        if let Some(search) = search {
            plan.add_search_limits(search, profile);
        }
        plan
    }

    fn add_search_limits(&mut self, options: &SearchLimitOptions, profile: &Profile) {
        let count = |given: Option<Count>| given.map(|count| count.0);
        let limits = &mut self.named;
        limits.metric_calls = count(options.max_metric_calls);
        limits.proposals = count(options.max_candidate_proposals);
        limits.iterations = count(options.max_iterations);
        limits.patience = count(options.patience);
        self.full_evals = count(options.max_full_evals);
        self.preset = options.budget;
        if profile.always_capped {
            limits.iterations = limits.iterations.or(profile.iterations);
            if limits.metric_calls.or(self.full_evals).is_some() {
                limits.proposals = None;
            }
            self.preset = match limits.proposals {
                Some(_) => None,
                None => self.preset.or(Some(profile.budget)),
            };
        } else if *limits == Limits::default() && self.preset.is_none() && self.full_evals.is_none()
        {
            self.preset = Some(profile.budget);
            match (profile.iterations, options.target_score) {
                (None, _) => {}
                (_, Some(_)) => {
                    self.hint = Some(format!(
                        "{TARGET_SCORE} may never be reached, so the light budget applies too. Name {BUDGET} to change it."
                    ));
                }
                (Some(iterations), None) => {
                    limits.iterations = Some(iterations);
                    self.hint = Some(format!(
                        "no limit was named, so this is a trial of {iterations} iterations. For a real run, name {BUDGET} (light, medium or heavy)."
                    ));
                }
            }
        }
        limits.target_score = options.target_score.map(|score| score.0);
        limits.allow_degenerate_seed = options.allow_degenerate_seed || !profile.checks_seed;
        limits.allow_out_of_range_seed = !profile.checks_seed;
    }

    pub fn resolve(&self, task: &Task, data: &Dataset) -> Limits {
        let is_rewritten = |name: &&String| !task.is_chat || *name != EXAMPLES;
        let components = task
            .components
            .as_ref()
            .map_or(1, |names| names.iter().filter(is_rewritten).count());
        let (train_rows, validation_rows) = (data.train.len(), data.validation.len());
        // Fixed tasks are both the train and the validation rows, and count once.
        let (pass, by_preset) = if task.fixed_tasks {
            (
                validation_rows,
                self.preset
                    .map(|preset| preset.calls_for_tasks(validation_rows, components)),
            )
        } else {
            (
                train_rows + validation_rows,
                self.preset
                    .map(|preset| preset.metric_calls(validation_rows, components)),
            )
        };
        let by_passes = self
            .full_evals
            .map(|passes| passes.saturating_mul(pass as u64));
        Limits {
            metric_calls: self.named.metric_calls.or(by_passes).or(by_preset),
            ..self.named.clone()
        }
    }
}
