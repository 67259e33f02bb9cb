//! The candidates of a run, which the API gives beside its result.

use super::run::steady;
use crate::record::RunRecord;
use crate::search::{Candidate, Estimate, Metrics, SearchKind};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

#[derive(Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct CandidateLists {
    /// Every validated candidate, oldest first.
    #[ts(type = "ValidatedCandidate<C>[]")]
    candidates: Vec<ValidatedCandidate>,
    /// The candidates that a race did not validate in full, oldest first.
    #[ts(type = "PartialCandidate<C>[]")]
    partial_candidates: Vec<PartialCandidate>,
}

#[derive(Serialize, TS)]
#[ts(rename_all = "camelCase")]
struct Identity {
    id: String,
    parent_ids: Vec<String>,
    iteration: u32,
    #[ts(type = "C")]
    candidate: Value,
}

#[derive(Serialize, TS)]
pub struct ValidatedCandidate {
    #[serde(flatten)]
    identity: Identity,
    score: f64,
    #[ts(type = "Metrics")]
    metrics: Metrics,
}

#[derive(Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct PartialCandidate {
    #[serde(flatten)]
    identity: Identity,
    /// Its likely validation score, from its own rows and its relatives'. It is not a mean that was measured.
    estimate: f64,
    /// The train and validation rows that it was run on.
    rows: usize,
    validation_rows: usize,
}

impl CandidateLists {
    pub fn of(RunRecord { state, task, .. }: &RunRecord, estimates: &[Estimate]) -> Self {
        let identity = |candidate: &Candidate| Identity {
            id: candidate.name.clone(),
            parent_ids: candidate.parent_names.clone(),
            iteration: candidate.id.0,
            candidate: task.candidate_value(&candidate.texts),
        };
        let validated = state
            .frontier()
            .members()
            .iter()
            .filter(|member| member.score.is_finite());
        let validated = validated.map(|member| ValidatedCandidate {
            identity: identity(&member.candidate),
            score: member.score,
            metrics: steady(state, &member.metrics),
        });
        let is_racing = state.rules().search == SearchKind::Racing;
        let partial = estimates
            .iter()
            .filter(|estimate| is_racing && state.frontier().get(estimate.candidate.id).is_none());
        let partial = partial.map(|estimate| PartialCandidate {
            identity: identity(&estimate.candidate),
            estimate: estimate.score,
            rows: estimate.rows,
            validation_rows: estimate.validation_rows,
        });
        Self {
            candidates: validated.collect(),
            partial_candidates: partial.collect(),
        }
    }
}
