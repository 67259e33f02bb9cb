//! Options become one validated [`Config`]. `--compat` and `--engine` only choose its [`Profile`].

mod checks;
mod contract;
pub mod defaults;
mod editing;
mod eval;
mod files;
mod limits;
mod names;
mod options;
mod prices;
mod profile;
mod resume;
mod search;
mod server;
pub mod threads;
mod values;

pub use checks::check_redis_url;
pub use contract::flat_row_field;
pub use eval::applies;
pub use names::in_api_terms;
pub use options::Options;
pub use profile::Profile;
pub use server::ServerRun;
pub use values::{FailIf, Redact};

use crate::data::Shares;
use crate::env::Env;
use crate::error::{Result, refuse};
use crate::evaluate::RowRules;
use crate::json;
use crate::process::Passed;
use crate::reflect::Template;
use crate::retry::{OnRateLimit, Price, Role, Tries};
use crate::search::{Pipeline, Requirement};
use crate::warnings::Warnings;
use limits::LimitPlan;
use prices::Prices;
use serde_json::{Map, Value};
use std::time::Duration;
use threads::Threads;

pub struct Config {
    pub options: Options,
    pub profile: Profile,
    pub server: Option<ServerRun>,
    pub limits: LimitPlan,
    pub pipeline: Pipeline,
    pub requirements: Vec<Requirement>,
    pub shares: Shares,
    /// `None` if none is named, since the default depends on the roles.
    pub threads: Option<Threads>,
    pub max_threads: usize,
    pub db_workers: usize,
    pub row_rules: RowRules,
    /// For one call to a task model or a judge.
    pub model_timeout: Duration,
    pub template: Template,
    pub reflection_model: String,
    pub reflection_tries: Tries,
    pub reflection_timeout: Duration,
    pub reflection_price: Option<Price>,
    pub baseline_price: Option<Price>,
    /// The date of the price list, if a price came from there.
    pub prices_date: Option<String>,
    pub metadata: Map<String, Value>,
}

impl Config {
    pub fn new(options: Options, env: &Env, warnings: &Warnings) -> Result<Self> {
        checks::check(&options)?;
        eval::check(&options)?;
        let (o, profile) = (&options, Profile::of(&options));
        let reflection_model = o
            .reflection_model
            .clone()
            .unwrap_or(defaults::REFLECTION_MODEL.into());
        let models = [
            o.task_model.as_deref(),
            o.judge_model.as_deref(),
            Some(&reflection_model),
            o.baseline_model.as_deref(),
        ];
        let prices = Prices::parse(&o.prices, models)?;
        let objective = o.objective.as_deref().unwrap_or(defaults::OBJECTIVE);
        let seconds = |given: Option<f64>, usual| Duration::from_secs_f64(given.unwrap_or(usual));
        let server = ServerRun::new(o, env)?;
        if server.is_some() && o.is_unbounded() {
            refuse!(
                InvalidOption,
                "--score-range unbounded is for local runs, since Orizu takes scores from 0 to 1. Give it as MIN,MAX."
            );
        }
        Ok(Self {
            server,
            requirements: editing::requirements(o)?,
            limits: LimitPlan::new(o, &profile)?,
            pipeline: search::pipeline(o, &profile, warnings),
            shares: Shares::parse(o.split.as_deref().unwrap_or(defaults::SPLIT))?,
            threads: o.num_threads.as_deref().map(Threads::parse).transpose()?,
            max_threads: o.max_threads.unwrap_or(defaults::MAX_THREADS),
            db_workers: o.max_db_workers.unwrap_or(defaults::MAX_DB_WORKERS),
            row_rules: RowRules {
                timeout: seconds(o.runner_timeout_seconds, defaults::RUNNER_TIMEOUT_SECONDS),
                retries: o.runner_retries.unwrap_or(profile.runner_retries),
                waits_out_rate_limits: profile.patient,
                errors_are_failures: profile.patient,
                cut_offs_are_failures: profile.patient,
                score_range: o
                    .score_range
                    .as_deref()
                    .filter(|_| !o.is_unbounded())
                    .map_or(Ok((0.0, 1.0)), score_range)?,
                task_price: prices.task,
                scorer_price: prices.scorer,
            },
            model_timeout: seconds(o.runner_timeout_seconds, defaults::MODEL_TIMEOUT_SECONDS),
            template: Template::new(
                o.reflection_prompt_template.as_deref(),
                objective,
                profile.show_rows,
                profile.brief_reflector,
            )?,
            reflection_tries: Tries {
                role: Role::Reflector,
                most: o
                    .reflection_retry_attempts
                    .unwrap_or(profile.reflection_attempts),
                on_rate_limit: if profile.patient {
                    OnRateLimit::Wait
                } else {
                    OnRateLimit::Fail
                },
            },
            reflection_timeout: seconds(
                o.reflection_http_timeout_seconds,
                defaults::REFLECTION_TIMEOUT_SECONDS,
            ),
            reflection_price: prices.reflection,
            baseline_price: prices.baseline,
            prices_date: None,
            metadata: json::object_option("--metadata", o.metadata.as_deref())?,
            reflection_model,
            profile,
            options,
        })
    }

    pub fn passed_to_runners(&self) -> Passed<'_> {
        Passed {
            names: &self.options.runner_env,
            base_urls: self.profile.private,
        }
    }

    pub fn repeats(&self) -> u32 {
        self.options.repeats.unwrap_or(1)
    }

    pub fn seed(&self) -> i128 {
        self.options.seed.unwrap_or(0)
    }
}

fn score_range(text: &str) -> Result<(f64, f64)> {
    match values::number_pair(text) {
        Some((min, max)) if min < max && (max - min).is_finite() => Ok((min, max)),
        _ => refuse!(
            InvalidOption,
            "--score-range takes the lowest and the highest score, such as 1,10, or the word unbounded, not \"{text}\"."
        ),
    }
}
