//! Which limits apply, from those that were named.

use super::{Options, Profile};
use crate::error::{Result, refuse};
use crate::search::{Limits, Preset};
use std::time::Duration;

/// The limits, short of what only the data can settle.
#[derive(Clone, Debug)]
pub struct LimitPlan {
    limits: Limits,
    full_evals: Option<u64>,
    pub preset: Option<Preset>,
    /// Says which limits were assumed.
    pub hint: Option<String>,
}

impl LimitPlan {
    pub fn new(options: &Options, profile: &Profile) -> Result<Self> {
        let mut limits = Limits {
            metric_calls: options.max_metric_calls,
            proposals: options.max_candidate_proposals,
            iterations: options.max_iterations,
            cost_usd: options.max_cost_usd,
            duration_ms: options
                .max_duration
                .as_deref()
                .map(milliseconds)
                .transpose()?,
            patience: options.patience,
            ..Limits::default()
        };
        let mut preset = options.budget;
        let unbounded = limits == Limits::default()
            && preset.is_none()
            && options.max_full_evals.is_none()
            && !options.evaluating;
        let mut hint = None;
        if profile.always_capped {
            limits.iterations = limits.iterations.or(profile.iterations);
            if limits.metric_calls.or(options.max_full_evals).is_some() {
                limits.proposals = None;
            }
            preset = if limits.proposals.is_some() {
                None
            } else {
                preset.or(Some(profile.budget))
            };
        } else if unbounded {
            preset = Some(profile.budget);
            match (profile.iterations, options.target_score) {
                (None, _) => {}
                (_, Some(_)) => {
                    hint = Some(
                        "--target-score may never be reached, so the light budget applies too. Name --budget to change it.".into(),
                    );
                }
                (Some(iterations), None) => {
                    limits.iterations = Some(iterations);
                    hint = Some(format!(
                        "no limit was named, so this is a trial of {iterations} iterations. For a real run, name --budget (light, medium or heavy)."
                    ));
                }
            }
        }
        limits.target_score = options.target_score;
        limits.allow_degenerate_seed = options.allow_degenerate_seed || !profile.guarded;
        limits.allow_out_of_range_seed = !profile.guarded;
        Ok(Self {
            limits,
            full_evals: options.max_full_evals,
            preset,
            hint,
        })
    }

    /// Fixed tasks count as validation rows alone.
    pub fn resolve(&self, train_rows: usize, validation_rows: usize, components: usize) -> Limits {
        let by_passes = self
            .full_evals
            .map(|passes| passes.saturating_mul((train_rows + validation_rows) as u64));
        let by_preset = self.preset.map(|preset| match train_rows {
            0 => preset.calls_for_tasks(validation_rows, components),
            _ => preset.metric_calls(validation_rows, components),
        });
        Limits {
            metric_calls: self.limits.metric_calls.or(by_passes).or(by_preset),
            ..self.limits.clone()
        }
    }
}

fn milliseconds(text: &str) -> Result<u64> {
    let seconds = text
        .trim()
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    match seconds
        .or_else(|| humantime::parse_duration(text.trim()).ok())
        .map(|time| u64::try_from(time.as_millis()))
    {
        Some(Ok(milliseconds @ 1..)) => Ok(milliseconds),
        _ => refuse!(
            InvalidOption,
            "--max-duration takes a time such as 90s, 20m or 2h, not \"{text}\"."
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn calls_and_iterations(options: serde_json::Value) -> (Option<u64>, Option<u64>) {
        let options = serde_json::from_value(options).unwrap();
        let limits = LimitPlan::new(&options, &Profile::of(&options))
            .unwrap()
            .resolve(60, 40, 1);
        (limits.metric_calls, limits.iterations)
    }

    #[test]
    fn only_the_named_limits_apply() {
        assert_eq!(calls_and_iterations(json!({})), (Some(540), Some(3)));
        assert_eq!(
            calls_and_iterations(json!({"budget": "high"})),
            (Some(1315), None)
        );
        assert_eq!(
            calls_and_iterations(json!({"maxIterations": 50})),
            (None, Some(50))
        );
        assert_eq!(
            calls_and_iterations(json!({"maxFullEvals": 2, "budget": "heavy"})),
            (Some(200), None)
        );
        assert_eq!(
            calls_and_iterations(json!({"maxDuration": "1h 30m"})),
            (None, None)
        );
        assert_eq!(
            calls_and_iterations(json!({"targetScore": 0.9})),
            (Some(540), None)
        );
    }

    #[test]
    fn other_optimizers_keep_their_defaults() {
        assert_eq!(
            calls_and_iterations(json!({"engine": "official"})),
            (Some(890), None)
        );
        assert_eq!(
            calls_and_iterations(json!({"compat": "0.3.7", "budget": "heavy"})),
            (Some(1315), Some(3))
        );
        assert_eq!(
            calls_and_iterations(json!({"compat": "0.3.7", "maxIterations": 9})),
            (Some(540), Some(9))
        );
    }
}
