//! `--cache-dir`: answers and scores shared between runs, under a hash of all that they depend on.
//! An entry is one file, renamed into place, so several processes can share a folder, and a kill
//! leaves nothing half written. An entry that is damaged or of another version is a miss.

use super::{Attempt, Evaluator, Job, KeepAnswer};
use crate::error::{Code, Result};
use crate::flag::CACHE_DIR;
use crate::retry::RateLimiters;
use crate::search::{Answer, Measured, Measurement, Notes, Usage};
use crate::secrets::Secrets;
use crate::text::sha256;
use crate::warnings::Warnings;
use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The format's version, which names the subfolder.
const VERSION: &str = "v1";

#[derive(Serialize, Deserialize)]
struct CachedScore {
    measured: Measured,
    unclamped: Option<f64>,
    metrics: crate::search::Metrics,
    notes: Notes,
}

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    secrets: Secrets,
    warnings: Warnings,
}

impl Store {
    pub fn open(root: &Path, secrets: Secrets, warnings: Warnings) -> Result<Self> {
        let folder = root.join(VERSION);
        std::fs::create_dir_all(&folder)
            .and_then(|()| crate::private_folder::mark(&folder))
            .map_err(|cause| {
                Code::InvalidOption.cannot(
                    "make",
                    &folder,
                    cause,
                    &format!("Choose another {CACHE_DIR}."),
                )
            })?;
        Ok(Self {
            folder,
            secrets,
            warnings,
        })
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(&key[..2]).join(key)
    }

    /// The first line is a hash of the key and of the rest.
    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let text = std::fs::read_to_string(self.path(key)).ok()?;
        let (check, body) = text.split_once('\n')?;
        if check != sha256(format!("{key}{body}")) {
            return None;
        }
        serde_json::from_str(body).ok()
    }

    fn put(&self, key: &str, value: impl Serialize) {
        let body = crate::json::to_value(value).to_string();
        // An entry with a secret is not stored, since redacting it would change the result.
        if self.secrets.are_in(&body) {
            return;
        }
        let path = self.path(key);
        let write = || {
            let folder = path.parent().unwrap_or(&self.folder);
            std::fs::create_dir_all(folder)?;
            let mut draft = tempfile::Builder::new()
                .prefix(".draft-")
                .tempfile_in(folder)?;
            draft.write_all(format!("{}\n{body}", sha256(format!("{key}{body}"))).as_bytes())?;
            draft.persist(&path).map_err(|failure| failure.error)
        };
        if let Err(cause) = write() {
            let folder = self.folder.display();
            self.warnings.add(format!("cannot write to the cache in {folder} ({}), so the run goes on without adding to it.", cause.kind()));
        }
    }
}

pub struct Cached {
    pub inner: Box<dyn Evaluator>,
    pub store: Store,
    /// All that decides what each role gives, beside its input. A role with none takes no part.
    pub runner: Option<Value>,
    pub scorer: Option<Value>,
}

const HIT: Usage = Usage {
    cache_hits: Some(1),
    ..Usage::NONE
};

impl Cached {
    fn answer_key(&self, job: &Job) -> Option<String> {
        let (identity, task) = (self.runner.as_ref()?, &job.task);
        let settings = (
            &task.prompt.provider_settings,
            &task.prompt.instruction_set,
            &task.components,
        );
        Some(sha256(
            json!([
                "answer",
                identity,
                settings,
                job.texts,
                job.row.value,
                job.cell.sample
            ])
            .to_string(),
        ))
    }

    fn score_key(&self, job: &Job, answer: &Answer) -> Option<String> {
        let (identity, task) = (self.scorer.as_ref()?, &job.task);
        let settings = (
            &task.scorer,
            &task.flat_row_field,
            job.rules.score_range,
            task.unbounded,
        );
        let mut given = vec![
            json!(answer.output),
            json!(answer.raw_response),
            json!(answer.error),
            json!(answer.trace),
        ];
        // Only if there are any, so that other entries stay valid.
        given.extend(Some(answer.spans.clone()).filter(|spans| !spans.is_null()));
        let answer = given;
        Some(sha256(
            json!([
                "score",
                identity,
                settings,
                job.texts,
                job.row.value,
                job.cell.sample,
                answer
            ])
            .to_string(),
        ))
    }
}

#[async_trait]
impl Evaluator for Cached {
    async fn evaluate(
        &self,
        job: &Job,
        limiters: &RateLimiters,
        keep: KeepAnswer<'_>,
    ) -> Result<Attempt> {
        // A probe, or a later attempt, is there to find out whether the service works now.
        let may_read = job.attempt_number == 0;
        let mut job = job.clone();
        let answer_key = self.answer_key(&job);
        if let (true, None, Some(key)) = (may_read, &job.answer, &answer_key)
            && let Some(answer) = self.store.get::<Answer>(key)
        {
            let price = job.rules.task_price;
            keep(job.answer.insert(Answer {
                usage: Usage {
                    cache_hits_usd: price.and_then(|price| price.of(answer.usage)),
                    cache_hit_tokens: answer.usage.tokens(),
                    ..HIT
                },
                ..answer
            }))?;
        }
        if let (true, Some(answer)) = (may_read, &job.answer)
            && let Some(score) = self
                .score_key(&job, answer)
                .and_then(|key| self.store.get::<CachedScore>(&key))
        {
            let measurement = Measurement {
                unclamped: score.unclamped,
                metrics: score.metrics,
                task_usage: answer.usage,
                scorer_usage: HIT,
                ..score.measured.into()
            };
            return Ok(Attempt::new(measurement, score.notes));
        }

        let fresh = OnceLock::new();
        let keep_and_share = |answer: &Answer| {
            keep(answer)?;
            if let (None, Some(key)) = (&answer.error, &answer_key) {
                self.store.put(key, answer.clone());
            }
            fresh.get_or_init(|| answer.clone());
            Ok(())
        };
        let attempt = self.inner.evaluate(&job, limiters, &keep_and_share).await?;
        let Measurement {
            measured,
            unclamped,
            error,
            ..
        } = &attempt.measurement;
        if let (None, Some(answer)) = (error, job.answer.as_ref().or(fresh.get()))
            && let Some(key) = self.score_key(&job, answer)
        {
            self.store.put(
                &key,
                CachedScore {
                    measured: *measured,
                    unclamped: *unclamped,
                    metrics: attempt.measurement.metrics.clone(),
                    notes: attempt.notes.clone(),
                },
            );
        }
        Ok(attempt)
    }
}
