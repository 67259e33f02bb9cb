//! The pieces that several events share: budgets, rows and the frontier.

use super::{Encoder, Line, Redaction, extension};
use crate::data::Row;
use crate::search::{Budget, Evaluation, Frontier, ScoredRow, Snapshot, Split};
use crate::{json, text};
use serde_json::{Map, Value, json};

const PREVIEW_CHARS: usize = 1200;
const MAX_OUTPUT_CHARS: usize = 16_000;
const ROW_TEXTS: [&str; 4] = ["output", "feedback", "raw_response", "scorer_response"];

pub fn preview(text: &str) -> &str {
    text::head(text, PREVIEW_CHARS)
}

pub fn budget_json(budget: &Budget, newer_fields: bool) -> Value {
    let ((kind, limit, used), spent) = (budget.headline(), &budget.spent);
    let mut value = json!({
        "budget_kind": kind,
        "limit": limit,
        "used": used,
        "remaining": limit.map(|limit| limit.saturating_sub(used)),
        "used_metric_calls": spent.metric_calls,
        "used_full_evals": spent.full_evals,
        "used_candidate_proposals": spent.proposals,
    });
    if newer_fields {
        value["used_iterations"] = spent.iterations.into();
        json::extend(&mut value, metric_budget(budget));
    }
    value
}

pub fn metric_budget(Budget { limits, spent }: &Budget) -> Value {
    json!({
        "metric_budget_used": spent.metric_units(),
        "metric_call_budget": limits.metric_calls,
        "metric_calls_remaining": limits.metric_calls.map(|limit| limit.saturating_sub(spent.metric_units())),
    })
}

/// A row's result with nothing left out, as the local log has it.
pub fn full_row(row: &Row, scored: &ScoredRow) -> Value {
    row_result(row, scored, row.value.clone())
}

fn row_result(
    row: &Row,
    ScoredRow {
        outcome, cached, ..
    }: &ScoredRow,
    shown: Value,
) -> Value {
    let usage = outcome.usage();
    let mut result = json!({
        "row_id": row.id,
        "row": null,
        "output": outcome.output,
        "score": outcome.score,
        "feedback": outcome.feedback,
        "raw_response": outcome.raw_response,
        "scorer_response": outcome.scorer_response,
        "latency_ms": usage.latency_ms.unwrap_or(outcome.span.duration_ms.round() as u64),
        "token_in": usage.token_in,
        "token_out": usage.token_out,
        "cost_usd": usage.cost_usd,
        "error": outcome.error,
        "error_source": outcome.error_source,
        "cached": cached,
    });
    result["row"] = shown;
    result
}

pub fn rows_won(frontier: &Frontier) -> Value {
    frontier
        .winners()
        .into_iter()
        .map(|(member, won)| (member.candidate.id.clone(), won))
        .collect()
}

impl Snapshot {
    pub(super) fn best_id(&self) -> Option<&str> {
        self.frontier.best().map(|best| best.candidate.id.as_str())
    }

    pub(super) fn best_score(&self) -> Option<f64> {
        self.frontier.best().map(|best| best.mean)
    }

    pub(super) fn score_of(&self, id: &str) -> Option<f64> {
        self.frontier.get(id).map(|member| member.mean)
    }
}

impl Encoder {
    pub(super) fn row_ids(&self, evaluation: &Evaluation) -> Vec<&str> {
        evaluation
            .rows
            .iter()
            .map(|scored| self.data.row(evaluation.split, scored.row).id.as_str())
            .collect()
    }

    /// Text that a runner or a model wrote, and that could therefore quote a row.
    pub(super) fn quoting<'a>(&self, text: &'a str) -> &'a str {
        if self.redaction == Redaction::All {
            "[redacted]"
        } else {
            text
        }
    }

    pub(super) fn row_results(&self, evaluation: &Evaluation) -> Value {
        let result = |scored: &ScoredRow| {
            let row = self.data.row(evaluation.split, scored.row);
            let mut result = match self.redaction {
                Redaction::None => full_row(row, scored),
                _ => json::merged(
                    row_result(row, scored, Value::Null),
                    json!({ "row_sha256": row.hash(), "row_redacted": true }),
                ),
            };
            if self.redaction == Redaction::All {
                result["output_sha256"] =
                    text::sha256(json::python_compact(&scored.outcome.output)).into();
                result["error"] = scored
                    .outcome
                    .error
                    .as_deref()
                    .map(|error| self.quoting(error))
                    .into();
                ROW_TEXTS
                    .iter()
                    .for_each(|field| result[field] = Value::Null);
            }
            let output = json::as_text(&result["output"]);
            let kept = text::head(&output, MAX_OUTPUT_CHARS);
            if self.newer_events && kept.len() < output.len() {
                let cut = json!({ "output": kept, "output_truncated": true });
                json::extend(&mut result, cut);
            }
            result
        };
        evaluation.rows.iter().map(result).collect()
    }

    pub(super) fn evaluation(&self, evaluation: &Evaluation) -> Value {
        let misses = evaluation.paid().count();
        let mut payload = json!({
            "candidate_id": evaluation.candidate.id,
            "split": evaluation.split,
            "row_results": null,
            "score_total": evaluation.total(),
            "score_mean": evaluation.mean(),
            "score_value": evaluation.mean(),
            "scorer_version_id": self.task.scorer.scorer_version_id,
            "metric_key": self.task.scorer.metric_key,
            "scorer_role": if evaluation.split == Split::Train { "reflection" } else { "selection" },
            "cache_hits": evaluation.rows.len() - misses,
            "cache_misses": misses,
        });
        payload["row_results"] = self.row_results(evaluation);
        payload
    }

    pub(super) fn pareto_front_updated(&self, snapshot: &Snapshot) -> Line {
        let (frontier, winners) = (&snapshot.frontier, snapshot.frontier.winners());
        let by_row = self
            .data
            .validation
            .iter()
            .zip(frontier.row_bests())
            .enumerate()
            .map(|(index, (row, best))| {
                let holders = winners
                    .iter()
                    .filter(|(member, _)| member.scores[index] == *best);
                let ids: Vec<_> = holders.map(|(member, _)| &member.candidate.id).collect();
                (
                    row.id.clone(),
                    json!({ "candidate_ids": ids, "score": best }),
                )
            });
        let means = frontier
            .members()
            .iter()
            .map(|member| (member.candidate.id.clone(), member.mean.into()));
        let mut payload = json!({
            "frontier_by_row_id": null,
            "frontier_candidate_ids": winners.iter().map(|(member, _)| &member.candidate.id).collect::<Vec<_>>(),
            "candidate_scores": means.collect::<Map<_, _>>(),
            "frontier_counts": rows_won(frontier),
            "best_candidate_id": snapshot.best_id(),
            "best_score_mean": snapshot.best_score(),
            "best_candidate_preview": frontier.best().map(|best| preview(&best.candidate.text()).to_string()),
        });
        payload["frontier_by_row_id"] = by_row.collect();
        extension("pareto_front_updated", payload).about(snapshot.best_id())
    }
}
