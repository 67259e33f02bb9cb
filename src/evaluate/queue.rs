//! Rows on other machines. The queue itself is the host's: this side only turns jobs and outcomes into text.

use super::{Evaluator, Job, Pair};
use crate::config::Options;
use crate::config::threads::{Facts, ThreadPlan, Threads};
use crate::env::{Env, Secrets};
use crate::error::{Code, Result, refuse};
use crate::host::{Callbacks, Warnings};
use crate::process::{Folder, ProcessScope, Program};
use crate::retry::Traffic;
use crate::search::RowOutcome;
use crate::text::sha256;
use async_trait::async_trait;
use serde_json::json;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// Part of the queue's name, so that a worker never takes a job in a format that it does not know.
const JOB_FORMAT: u32 = 1;

/// Runs and workers meet on a queue only if their runner folders have the same content.
pub fn queue_name(candidate: &Folder, scorer: &Folder) -> Result<String> {
    let hash = sha256(format!(
        "{}{}",
        candidate.content_hash()?,
        scorer.content_hash()?
    ));
    Ok(format!("orizu-gepa-v{JOB_FORMAT}-{}", &hash[..20]))
}

pub struct Remote {
    pub callbacks: Arc<dyn Callbacks>,
    pub secrets: Secrets,
}

#[async_trait]
impl Evaluator for Remote {
    async fn evaluate(&self, job: &Job, _: &Traffic) -> Result<RowOutcome> {
        // As text, so that big integers survive the trip through JS.
        let text = self.secrets.scrubbed_value(job).to_string();
        // A resumed run makes the same job again, and so finds the one that it left on the queue.
        let id = sha256(crate::json::to_value((&job.key, &job.row.id)).to_string());
        let reply = self
            .callbacks
            .call(
                "evaluator",
                json!({ "run": &sha256(&job.task.run_id)[..16], "id": &id[..24], "job": text }),
            )
            .await;
        let reply = reply.map_err(|thrown| Code::Queue.error(thrown.message))?;
        serde_json::from_str(reply.as_str().unwrap_or_default()).map_err(|cause| {
            Code::Queue.error(format!(
                "a worker's reply is unreadable: {cause}. Use one version of orizu-gepa on every machine."
            ))
        })
    }
}

/// The other end: `orizu-gepa worker`.
pub struct Worker {
    pub queue: String,
    pub slots: usize,
    pair: Pair,
    pool: Semaphore,
    secrets: Secrets,
}

impl Worker {
    pub fn new(options: &Options, env: &Env, warnings: &Warnings) -> Result<Self> {
        let (Some(candidate), Some(scorer)) =
            (&options.candidate_runner_dir, &options.scorer_runner_dir)
        else {
            refuse!(
                InvalidOption,
                "a worker needs --candidate-runner-dir and --scorer-runner-dir."
            );
        };
        let candidate = Folder::read("--candidate-runner-dir", candidate, env, warnings)?;
        let scorer = Folder::read("--scorer-runner-dir", scorer, env, warnings)?;
        let threads = options
            .num_threads
            .as_deref()
            .map_or(Ok(Threads::Auto), Threads::parse)?;
        if threads == Threads::Adaptive {
            refuse!(
                InvalidOption,
                "a worker's --num-threads is auto or a count, not adaptive."
            );
        }
        let plan = ThreadPlan::new(
            threads,
            &Facts {
                validation_count: Some(u64::MAX),
                ..Facts::default()
            },
            env,
        );
        let (queue, slots) = (queue_name(&candidate, &scorer)?, plan.slots());
        let secrets = crate::process::secrets([&candidate, &scorer], &options.runner_env, env);
        let scope = ProcessScope::new(secrets.clone())?;
        let program = |folder| {
            Program::new(folder, env, &options.runner_env, scope.clone(), warnings).map(Box::new)
        };
        let pair = Pair {
            runner: program(candidate)?,
            scorer: program(scorer)?,
        };
        Ok(Self {
            queue,
            slots,
            pair,
            pool: Semaphore::new(slots),
            secrets,
        })
    }

    pub async fn evaluate(&self, job: &str) -> Result<String> {
        let job: Job = serde_json::from_str(job)
            .map_err(|cause| Code::Queue.error(format!("the job is unreadable: {cause}.")))?;
        // The job came over the network, and these names become paths.
        [&job.task.prompt, &job.task.scorer]
            .iter()
            .filter_map(|context| context.instruction_set.as_ref())
            .try_for_each(|set| set.check())?;
        let _slot = self.pool.acquire().await;
        let outcome = self.pair.evaluate(&job, &Traffic::default()).await?;
        Ok(self.secrets.scrubbed_value(outcome).to_string())
    }
}
