//! The server's part in closing a run: the last events, the promotion and the status.

use crate::error::{Code, Error, Result};
use crate::flag::RESUME;
use crate::host::{Host, Stop};
use crate::json;
use crate::log::Recorder;
use crate::orizu::{Client, Delivery, Encoder};
use crate::process::are_verified;
use crate::record::{Record, ServerState};
use crate::search::{Candidate, Ending, Promotion, Snapshot, Status, StopReason};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

/// How long the server gets once the user has asked to stop, and for one last try at the status.
const WHEN_STOPPING: Duration = Duration::from_secs(5);
const LAST_TRY: Duration = Duration::from_secs(2);

pub struct ServerClosing {
    pub client: Arc<Client>,
    pub delivery: Delivery,
    pub encoder: Encoder,
    pub recorder: Arc<Recorder>,
    pub host: Host,
    pub run_id: String,
    pub wait: Duration,
    pub known: ServerState,
}

pub enum Promoted {
    /// Perhaps with an unknown outcome.
    Sent(Promotion),
    Refused(Error),
    /// The server cannot be reached, so the run stays open for a resume to close.
    NotYet(Error),
}

fn undelivered(cause: impl std::fmt::Display) -> Error {
    Code::Server.error(format!("the server does not have all of this run: {cause}. The result is safe here, and {RESUME} finishes the delivery.")).caused_by(cause)
}

impl ServerClosing {
    async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let out_of_time = async {
            self.host.stopped(Stop::Gently).await;
            let _ = tokio::time::timeout(WHEN_STOPPING, self.host.stopped(Stop::Now)).await;
        };
        tokio::select! {
            biased;
            done = work => done,
            () = out_of_time => Err(undelivered("the run was stopped first")),
        }
    }

    async fn flush(&self) -> Result<()> {
        self.unless_stopped(async { self.delivery.flush(self.wait).await.map_err(undelivered) })
            .await
    }

    /// Promotion has no idempotency key: the intent is journaled first, and it is never sent twice.
    pub async fn promote(&self, candidate: &Candidate) -> Option<Promoted> {
        if let Some(earlier) = self
            .known
            .promotion
            .as_ref()
            .filter(|earlier| earlier.candidate == candidate.name)
        {
            return Some(Promoted::Sent(earlier.clone()));
        }
        // The server numbers its own event, so it must have all of ours first.
        if let Err(error) = async { self.recorder.flush().await.and(self.flush().await) }.await {
            return Some(Promoted::NotYet(error));
        }
        if let Some(refusals) = self.delivery.cancellation().get() {
            return Some(Promoted::Refused(refusals.clone()));
        }
        if self.delivery.is_shut_out() {
            return None;
        }
        if let Err(error) = self
            .recorder
            .journal(vec![Record::PromotionIntent(candidate.name.clone())])
        {
            return Some(Promoted::NotYet(error));
        }
        let body = self.encoder.promotion_body(candidate);
        let reply = self.unless_stopped(async {
            Ok(Client::persist(self.wait, false, || {
                self.client.promote(&self.run_id, &body)
            })
            .await)
        });
        let mut promotion = Promotion::unconfirmed(&candidate.name);
        let (record, promoted) = match reply.await {
            Ok(Ok(reply)) => {
                // A reply with both ids, or neither, does not say what was made.
                let [prompt, profile] = ["promptVersionId", "profileVersionId"]
                    .map(|key| json::optional_text(&reply[key]));
                if prompt.is_some() != profile.is_some() {
                    (promotion.prompt_version_id, promotion.profile_version_id) = (prompt, profile);
                }
                (
                    Record::Promoted(promotion.clone()),
                    Promoted::Sent(promotion),
                )
            }
            Ok(Err(cause)) if !cause.is_uncertain() && cause.is_transient() => (
                Record::PromotionRefused,
                Promoted::NotYet(undelivered(cause)),
            ),
            Ok(Err(cause)) if !cause.is_uncertain() => {
                let message = format!(
                    "the promotion was refused: {cause}. The result is safe here, and {RESUME} tries it again."
                );
                (
                    Record::PromotionRefused,
                    Promoted::Refused(Code::Server.error(message).caused_by(cause)),
                )
            }
            _ => return Some(Promoted::Sent(promotion)),
        };
        // A journal that has failed is reported when the ending is written.
        let _ = self.recorder.journal(vec![record]);
        Some(promoted)
    }

    /// Delivers what is left, and then sets the status.
    pub async fn close(
        &self,
        ending: &Ending,
        snapshot: &Snapshot,
        is_new: bool,
        remote_runner: Option<&Value>,
    ) -> Result<()> {
        let flushed = self.flush().await;
        if let Some(cancellation) = self.delivery.cancellation().get() {
            if !self.delivery.may_be_cancelled() {
                // It should not look as if it were still running.
                let failed = json!({ "status": Status::Failed, "metadata": { "error": "The server refused this run's events." } });
                let _ =
                    tokio::time::timeout(LAST_TRY, self.client.patch_run(&self.run_id, &failed))
                        .await;
            }
            return Err(cancellation.clone());
        }
        if self.delivery.is_shut_out() || (self.known.knows_ending && !is_new) {
            return flushed;
        }
        let mut body = self
            .encoder
            .status_patch(ending, snapshot, are_verified(&self.host.env));
        if let Some(remote_runner) = remote_runner {
            body["metadata"]["remote_runner"] = remote_runner.clone();
        }
        let patch = |patience| {
            Client::persist(patience, true, || {
                self.client.patch_run(&self.run_id, &body)
            })
        };
        let sent = match &flushed {
            Ok(()) => self
                .unless_stopped(async { patch(self.wait).await.map_err(undelivered) })
                .await
                .map(drop),
            // A resume reopens such a run, and until then it should not look as if it were still running.
            Err(error)
                if ending.status == Status::Failed || ending.reason == StopReason::Interrupted =>
            {
                let time = if self.host.stop_level() == Stop::Now {
                    LAST_TRY / 4
                } else {
                    LAST_TRY
                };
                tokio::time::timeout(time, patch(Duration::ZERO))
                    .await
                    .ok()
                    .and_then(|reply| reply.ok())
                    .map(drop)
                    .ok_or(error.clone())
            }
            Err(_) => return flushed,
        };
        if sent.is_ok() {
            let _ = self
                .recorder
                .journal(vec![Record::StatusSent(ending.status)]);
        }
        flushed.and(sent)
    }
}
