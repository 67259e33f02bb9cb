//! How a run closes: its last events, its promotion and its status.

use super::{Encoder, Line, core, extension, system};
use crate::json;
use crate::search::{Candidate, CandidateId, Ending, ErrorSource, SEED_ID, Snapshot, Status};
use crate::task::Task;
use serde_json::{Value, json};

impl Encoder {
    pub(super) fn ending(&mut self, ending: &Ending, snapshot: &Snapshot) -> Vec<Line> {
        let mut lines = Vec::new();
        // The server writes a promotion's event itself, and this line keeps its number free.
        if let Some(promotion) = ending
            .promotion
            .as_ref()
            .filter(|_| ending.promotion != self.promotion)
        {
            let kind = if promotion.is_confirmed() {
                "candidate_promoted"
            } else {
                "promotion_outcome_unknown"
            };
            let request = snapshot
                .frontier
                .named(&promotion.candidate)
                .map(|member| self.promotion_request(&member.candidate));
            let mut payload = json::merged(
                request.unwrap_or(json!({})),
                json!({ "prompt_version_id": promotion.prompt_version_id }),
            );
            if let Some(id) = &promotion.profile_version_id {
                payload["profile_version_id"] = json!(id);
            }
            lines.push(system(kind, payload).about(promotion.candidate.as_str()));
            self.promotion = Some(promotion.clone());
        }
        match ending.status {
            Status::Failed => lines.extend(self.failure(ending, snapshot)),
            Status::Paused => lines.extend(self.pause(ending, snapshot)),
            Status::Succeeded | Status::Running => lines.push(self.completion(ending, snapshot)),
        }
        lines.push(
            system("run_status_updated", self.status_update(ending, snapshot))
                .about(snapshot.best_id()),
        );
        lines
    }

    fn closing(&self, snapshot: &Snapshot, mut payload: Value) -> Value {
        payload["budget"] = self.budget(snapshot);
        if self.dialect.newer_events {
            payload["failed_reflection_count"] = snapshot.budget.spent.failed_reflections.into();
        }
        payload
    }

    fn scores(&self, snapshot: &Snapshot, more: Value) -> Value {
        let scores = json!({
            "best_candidate_id": snapshot.best_id(),
            "best_validation_score": snapshot.best_score(),
            "seed_validation_score": snapshot.score_of(CandidateId::SEED),
            "higher_is_better": self.task.scorer.higher_is_better,
        });
        self.closing(snapshot, json::merged(more, scores))
    }

    fn error<'a>(&self, ending: &'a Ending) -> Option<&'a str> {
        ending.error.as_deref().map(|error| self.quoting(error))
    }

    fn failure(&self, ending: &Ending, snapshot: &Snapshot) -> Vec<Line> {
        let message = self.error(ending);
        let blame = ending
            .seed_fault
            .filter(|_| self.dialect.newer_events)
            .map(|source| match source {
                ErrorSource::Candidate => extension(
                    "seed_validation_failed",
                    json!({ "source": "candidate_runner", "message": message }),
                ),
                ErrorSource::Scorer => extension(
                    "scorer_contract_check_failed",
                    json!({ "message": message }),
                ),
            });
        let failed = core(
            "run_failed",
            self.closing(snapshot, json!({ "error": message })),
        );
        blame
            .map(|line| line.about(SEED_ID))
            .into_iter()
            .chain([failed])
            .collect()
    }

    fn pause(&self, ending: &Ending, snapshot: &Snapshot) -> Vec<Line> {
        let paused = core(
            "run_paused",
            self.scores(snapshot, json!({ "reason": ending.reason })),
        );
        if !ending.reason.is_spent_budget() {
            return vec![paused];
        }
        let (rows, iteration) = (
            self.data.validation.len(),
            Some(snapshot.budget.spent.iterations as u32).filter(|done| *done > 0),
        );
        let stage = match iteration {
            None => {
                json!({ "stage": "seed_val_set_completed", "requested_rows": rows, "completed_rows": rows })
            }
            Some(_) => json!({ "stage": "iteration_completed", "completed_iteration": iteration }),
        };
        let rule = json!({ "budget": self.budget(snapshot), "decision_rule": "No iteration starts once the budget is spent." });
        vec![
            Line {
                iteration,
                ..extension("budget_exhausted", json::merged(stage, rule)).about(snapshot.best_id())
            },
            paused,
        ]
    }

    fn completion(&self, ending: &Ending, snapshot: &Snapshot) -> Line {
        let scores = snapshot
            .score_of(CandidateId::SEED)
            .zip(snapshot.best_score());
        let mut payload = json!({
            "final_prompt_version_id": promoted_version(ending),
            "delta": scores.map(|(seed, best)| best - seed),
            "improvement": scores.map(|(seed, best)| self.task.direction().gain(seed, best)),
            "metric_key": self.task.scorer.metric_key,
        });
        if self.dialect.newer_events {
            payload["stop_reason"] = json::to_value(ending.reason);
        }
        core("run_completed", self.scores(snapshot, payload))
    }

    fn status_update(&self, ending: &Ending, snapshot: &Snapshot) -> Value {
        let scorer = &self.task.scorer;
        let metadata = match ending.status {
            Status::Failed if !self.dialect.newer_events => {
                json!({ "error": self.error(ending) })
            }
            Status::Failed => {
                json!({ "error": self.error(ending), "failure_reason": self.error(ending) })
            }
            Status::Paused => json!({ "pause_reason": ending.reason }),
            Status::Succeeded | Status::Running => {
                json!({ "metric_key": scorer.metric_key, "higher_is_better": scorer.higher_is_better })
            }
        };
        let mut update = json!({
            "status": ending.status,
            "best_score": snapshot.best_score(),
            "best_candidate_id": snapshot.best_id(),
            "metadata": self.closing(snapshot, json::merged(json!({ "seed_score": snapshot.score_of(CandidateId::SEED) }), metadata)),
        });
        if ending.status == Status::Succeeded {
            update["result_prompt_version_id"] = promoted_version(ending).into();
        }
        update
    }

    /// The body of the PATCH that sets the run's status.
    pub fn status_patch(
        &self,
        ending: &Ending,
        snapshot: &Snapshot,
        runners_verified: bool,
    ) -> Value {
        let mut patch = json::camel_keys(self.status_update(ending, snapshot));
        // A run that began with checked runners may have been resumed without the check.
        if self.dialect.newer_events && !runners_verified {
            patch["metadata"]["runners_verified"] = false.into();
        }
        if let Some(fields) = patch.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        patch
    }

    fn promotion_request(&self, candidate: &Candidate) -> Value {
        let Task { prompt, .. } = &*self.task;
        json!({
            "candidate_id": candidate.name,
            "prompt_id": prompt.prompt_id,
            "parent_prompt_version_id": prompt.prompt_version_id,
            "body": candidate.text(),
            "body_kind": prompt.body_kind,
            "provider_settings": prompt.provider_settings,
            "runner_version_id": prompt.runner_version_id,
            "label": self.setting("promotion_label"),
        })
    }

    /// The body of the request that promotes `candidate`.
    pub fn promotion_body(&self, candidate: &Candidate) -> Value {
        json::camel_keys(self.promotion_request(candidate))
    }
}

fn promoted_version(ending: &Ending) -> Option<&str> {
    ending.promotion.as_ref()?.prompt_version_id.as_deref()
}
