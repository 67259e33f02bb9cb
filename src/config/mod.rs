//! Options become one validated [`Config`]. `--compat` and `--engine` only choose values in it.

mod checks;
pub mod defaults;
mod given;
mod limits;
mod options;
mod prices;
mod server;
pub mod threads;
mod values;

pub use checks::check_redis_url;
pub use given::in_api_terms;
pub use options::Options;
pub use prices::{Prices, priced};
pub use server::ServerRun;
pub use values::{BuiltInScorer, Redact, json_object};

use crate::data::{Dataset, Shares};
use crate::env::Env;
use crate::error::{Result, refuse};
use crate::evaluate::Policy;
use crate::host::Warnings;
use crate::reflect::{ReplyRules, Template};
use crate::search::{
    Acceptance, BestRule, ComponentSelector, Direction, Pipeline, Rules, Strategy, TargetMode,
};
use limits::LimitPlan;
use serde_json::{Map, Value};
use std::time::Duration;
use threads::Threads;
use values::Engine;

const TOLERANCE: f64 = 1e-9;

pub struct Config {
    pub options: Options,
    pub server: Option<ServerRun>,
    pub limits: LimitPlan,
    pub pipeline: Pipeline,
    pub shares: Shares,
    pub threads: Threads,
    pub max_threads: usize,
    pub db_workers: usize,
    pub row_policy: Policy,
    pub template: Template,
    pub reflection_model: String,
    pub reflection_attempts: u32,
    pub reflection_timeout: Duration,
    pub prices: Prices,
    pub metadata: Map<String, Value>,
    /// Otherwise a row or reflection that fails is recorded, and the run goes on.
    pub failure_ends_run: bool,
    /// Sends the events and fields that Orizu added after 0.3.7, and cuts long outputs as it does.
    pub newer_events: bool,
}

impl Config {
    pub fn new(options: Options, env: &Env, warnings: &Warnings) -> Result<Self> {
        checks::check(&options)?;
        let (o, compat) = (&options, options.compat.is_some());
        let reflection_model = o
            .reflection_model
            .clone()
            .unwrap_or(defaults::REFLECTION_MODEL.into());
        let objective = o.objective.as_deref().unwrap_or(defaults::OBJECTIVE);
        let timeout = o
            .reflection_http_timeout_seconds
            .unwrap_or(defaults::REFLECTION_TIMEOUT_SECONDS);
        Ok(Self {
            server: ServerRun::new(o, env)?,
            limits: LimitPlan::new(o)?,
            pipeline: pipeline(o, warnings),
            shares: Shares::parse(o.split.as_deref().unwrap_or(defaults::SPLIT))?,
            threads: o
                .num_threads
                .as_deref()
                .map_or(Ok(Threads::Auto), Threads::parse)?,
            max_threads: o.max_threads.unwrap_or(defaults::MAX_THREADS),
            db_workers: o.max_db_workers.unwrap_or(defaults::MAX_DB_WORKERS),
            row_policy: Policy {
                timeout: Duration::from_secs_f64(
                    o.runner_timeout_seconds
                        .unwrap_or(defaults::RUNNER_TIMEOUT_SECONDS),
                ),
                retries: o.runner_retries.unwrap_or(if compat {
                    0
                } else {
                    defaults::RUNNER_RETRIES
                }),
                retry_reported_errors: !compat,
                score_range: o
                    .score_range
                    .as_deref()
                    .map(score_range)
                    .transpose()?
                    .unwrap_or((0.0, 1.0)),
            },
            template: Template::new(
                o.reflection_prompt_template.as_deref(),
                objective,
                o.engine.is_none(),
                !compat,
            )?,
            reflection_attempts: o.reflection_retry_attempts.unwrap_or(if compat {
                1
            } else {
                defaults::REFLECTION_ATTEMPTS
            }),
            reflection_timeout: Duration::from_secs_f64(timeout),
            prices: Prices::parse(
                &o.prices,
                [
                    o.task_model.as_deref(),
                    o.judge_model.as_deref(),
                    Some(&reflection_model),
                ],
            )?,
            metadata: json_object("--metadata", o.metadata.as_deref())?,
            failure_ends_run: compat,
            newer_events: !compat,
            reflection_model,
            options,
        })
    }

    pub fn seed(&self) -> i128 {
        self.options.seed.unwrap_or(0)
    }

    pub fn rules(&self, data: &Dataset, components: usize, direction: Direction) -> Rules {
        let (o, compat) = (&self.options, self.options.compat.is_some());
        let old_search = compat || o.engine == Some(Engine::Legacy);
        Rules {
            seed: self.seed(),
            train_rows: data.train.len(),
            validation_rows: data.validation.len(),
            minibatch_size: o.minibatch_size.unwrap_or(defaults::MINIBATCH_SIZE),
            direction,
            strategy: o.candidate_selection_strategy.unwrap_or(Strategy::Pareto),
            epsilon: o.epsilon.unwrap_or(defaults::EPSILON).clamp(0.0, 1.0),
            prune: !old_search,
            best: if old_search {
                BestRule::RowsWon
            } else {
                BestRule::Mean
            },
            acceptance: o.acceptance.unwrap_or(Acceptance::Strict),
            tolerance: if compat { 0.0 } else { TOLERANCE },
            component_selector: o
                .component_selector
                .unwrap_or(ComponentSelector::RoundRobin),
            merge: o.merge.unwrap_or(!compat) && components > 1,
            cache: !o.disable_evaluation_cache,
            skip_perfect: o.skip_perfect_parent_reflection.unwrap_or(true),
            refuse_duplicates: !compat,
            stop_when_stuck: !compat,
            show_other_candidates: !compat,
            overlap: self.pipeline.proposal_jobs > 1,
            favour_front_runner: self.pipeline.proposal_jobs > 1 && !old_search,
            reproducible: self.pipeline.mode == TargetMode::Fixed
                || self.pipeline.proposal_jobs == 1,
        }
    }

    /// `None` takes any reply as it is.
    pub fn reply_rules(&self, seed: &[String]) -> Option<Vec<ReplyRules>> {
        let rules = |text: &String| {
            let roomy = defaults::MAX_CANDIDATE_CHARS.max(2 * text.chars().count());
            ReplyRules::new(text, self.options.max_candidate_chars.unwrap_or(roomy))
        };
        self.options
            .compat
            .is_none()
            .then(|| seed.iter().map(rules).collect())
    }
}

fn score_range(text: &str) -> Result<(f64, f64)> {
    match values::number_pair(text) {
        Some((min, max)) if min < max && (max - min).is_finite() => Ok((min, max)),
        _ => refuse!(
            InvalidOption,
            "--score-range takes the lowest and the highest score, such as 1,10, not \"{text}\"."
        ),
    }
}

fn pipeline(o: &Options, warnings: &Warnings) -> Pipeline {
    let mode = o.proposal_target_mode.unwrap_or(TargetMode::Adaptive);
    let fixed = mode == TargetMode::Fixed;
    let usual_jobs = if o.compat.is_some() {
        1
    } else {
        defaults::MAX_PROPOSAL_JOBS.max(o.max_evaluation_jobs.unwrap_or(0))
    };
    let proposal_jobs = o.max_proposal_jobs.unwrap_or(usual_jobs);
    let fixed_jobs =
        defaults::FIXED_EVALUATION_JOBS.min(o.proposal_target_hard_cap.unwrap_or(usize::MAX));
    if let Some(jobs) = o.max_evaluation_jobs {
        if jobs > proposal_jobs {
            warnings.add(format!(
                "--max-evaluation-jobs is above --max-proposal-jobs, so it was lowered to {proposal_jobs}."
            ));
        }
        if o.proposal_target_hard_cap
            .is_some_and(|cap| cap < jobs.min(proposal_jobs))
        {
            warnings.add(
                "--proposal-target-hard-cap is below --max-evaluation-jobs, so it is ignored.",
            );
        }
    }
    Pipeline {
        enabled: o.enable_controlled_oversubscription.unwrap_or(true),
        mode,
        evaluation_jobs: o.max_evaluation_jobs.or(fixed.then_some(fixed_jobs)),
        proposal_jobs,
        min_samples: o
            .proposal_target_min_samples
            .unwrap_or(defaults::MIN_SAMPLES),
        ratio_cap: o.proposal_target_ratio_cap.unwrap_or(defaults::RATIO_CAP),
        buffer: o.proposal_buffer_max.unwrap_or(if fixed {
            defaults::FIXED_BUFFER
        } else {
            defaults::BUFFER
        }),
        hard_cap: o.proposal_target_hard_cap,
        alpha: o.proposal_target_ewma_alpha.unwrap_or(defaults::EWMA_ALPHA),
    }
}
