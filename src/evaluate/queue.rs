//! Rows on other machines. The queue itself is the host's: this side only turns jobs and their
//! results into text.

use super::{Attempt, Evaluator, Job, KeepAnswer, Pair};
use crate::error::{Code, Result};
use crate::host::Callbacks;
use crate::process::Folder;
use crate::retry::{RateLimiters, Role};
use crate::search::Answer;
use crate::secrets::Secrets;
use crate::text::sha256;
use crate::warnings::Warnings;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::{Arc, OnceLock};
use tokio::sync::Semaphore;

/// Part of the queue's name, so that a worker never takes a job in a format that it does not know.
const JOB_FORMAT: u32 = 3;

/// Runs and workers meet on a queue only if their runner folders have the same content.
pub fn queue_name(candidate: &Folder, scorer: &Folder) -> Result<String> {
    let hash = sha256(format!(
        "{}{}",
        candidate.content_hash()?,
        scorer.content_hash()?
    ));
    // The braces are a hash tag, which keeps all of a queue's keys on one node of a Redis Cluster.
    Ok(format!("orizu-gepa-v{JOB_FORMAT}-{{{}}}", &hash[..20]))
}

#[derive(Serialize, Deserialize)]
struct Reply {
    /// If the runner was called, and gave one.
    answer: Option<Answer>,
    attempt: Attempt,
    /// The worker is waiting out a rate limit.
    held_back: bool,
}

pub struct Remote {
    pub callbacks: Arc<dyn Callbacks>,
    pub secrets: Secrets,
    pub warnings: Warnings,
}

#[async_trait]
impl Evaluator for Remote {
    async fn evaluate(&self, job: &Job, _: &RateLimiters, keep: KeepAnswer<'_>) -> Result<Attempt> {
        // A resumed run makes the same job again, and so finds the one that it left on the queue.

        let id = sha256(json!([job.cell, job.row.id, job.attempt_number]).to_string());
        let request = json!({
            "run": &sha256(&job.task.run_id)[..16],
            "id": &id[..24],
            // As text, so that big integers survive the trip through JS.
            "job": self.secrets.scrubbed_value(job).to_string(),
        });
        let reply = self
            .callbacks
            .call("evaluator", request, &job.meters.task)
            .await;
        let reply = reply.map_err(|thrown| Code::Queue.error(thrown.message))?;
        let reply: Reply = serde_json::from_str(reply.as_str().unwrap_or_default()).map_err(|cause| {
            Code::Queue.error(format!(
                "a worker's reply is unreadable: {cause}. Use one version of orizu-gepa on every machine."
            ))
        })?;
        if reply.held_back {
            self.warnings.add(
                "a rate limit is holding the workers back. Rows wait for it, and no score suffers.",
            );
        }
        if let Some(answer) = &reply.answer {
            keep(answer)?;
        }
        Ok(reply.attempt)
    }
}

/// The other end: `orizu-gepa worker`.
pub struct Worker {
    pair: Pair,
    pool: Semaphore,
    secrets: Secrets,
    limiters: RateLimiters,
}

impl Worker {
    pub fn new(pair: Pair, slots: usize, secrets: Secrets) -> Self {
        Self {
            pair,
            pool: Semaphore::new(slots),
            secrets,
            limiters: RateLimiters::default(),
        }
    }

    pub async fn evaluate(&self, job: &str) -> Result<String> {
        let mut job: Job = serde_json::from_str(job)
            .map_err(|cause| Code::Queue.error(format!("the job is unreadable: {cause}.")))?;
        job.meters = job.rules.meters(job.spend_limit);
        // The job came over the network, and these names become paths.
        for context in [&job.task.prompt, &job.task.scorer] {
            if let Some(set) = &context.instruction_set {
                set.check()?;
            }
        }
        let _slot = self.pool.acquire().await;
        let kept = OnceLock::new();
        let keep = |answer: &Answer| {
            kept.get_or_init(|| answer.clone());
            Ok(())
        };
        let attempt = self.pair.evaluate(&job, &self.limiters, &keep).await?;
        let reply = Reply {
            answer: kept.into_inner(),
            attempt,
            held_back: Role::ALL
                .into_iter()
                .any(|role| self.limiters.is_held_back(role)),
        };
        Ok(self.secrets.scrubbed_value(reply).to_string())
    }
}
