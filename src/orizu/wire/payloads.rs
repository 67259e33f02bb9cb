//! The pieces that several events share: budgets, rows and the frontier.

use super::{Encoder, Line, Redaction, extension};
use crate::log::RowDetails;
use crate::search::{CandidateId, Evaluation, Frontier, ScoredRow, Snapshot, Split, Validated};
use crate::{json, text};
use serde_json::{Map, Value, json};
use std::sync::Arc;

const PREVIEW_CHARS: usize = 1200;
const MAX_OUTPUT_CHARS: usize = 16_000;
/// `pareto_front_updated` comes with each candidate, so listing them all would grow with the square
/// of the run. It lists the best this many, and for each row the best few that tie on it.
const MOST_LISTED: usize = 20;
const MOST_HOLDERS: usize = 5;
const ROW_TEXTS: [&str; 4] = ["output", "feedback", "raw_response", "scorer_response"];

pub fn preview(text: &str) -> &str {
    text::head(text, PREVIEW_CHARS)
}

impl Snapshot {
    pub(super) fn best_id(&self) -> Option<&str> {
        self.frontier
            .best()
            .map(|best| best.candidate.name.as_str())
    }

    pub(super) fn best_score(&self) -> Option<f64> {
        self.frontier.best().map(|best| best.score)
    }

    pub(super) fn score_of(&self, id: CandidateId) -> Option<f64> {
        self.frontier.get(id).map(|member| member.score)
    }
}

impl Encoder {
    pub(super) fn row_ids(&self, evaluation: &Evaluation) -> Vec<&str> {
        evaluation
            .rows
            .iter()
            .map(|scored| self.data.row(scored.cell.row).id.as_str())
            .collect()
    }

    /// Text that a runner or a model wrote, and that could therefore quote a row.
    pub(super) fn quoting<'a>(&self, text: &'a str) -> &'a str {
        if self.dialect.redaction == Redaction::All {
            "[redacted]"
        } else {
            text
        }
    }

    pub(super) fn row_results(&self, evaluation: &Evaluation) -> Value {
        let result = |scored: &ScoredRow| {
            let row = self.data.row(scored.cell.row);
            let answer = self.outputs.answer(scored.cell).unwrap_or_default();
            let notes = self.outputs.notes(scored.cell);
            let mut result = RowDetails::new(row, scored, &answer, &notes);
            let is_redacted = self.dialect.redaction != Redaction::None;
            if is_redacted {
                result.row = None;
            }
            let mut result = json::to_value(result);
            if is_redacted {
                result["row_sha256"] = row.hash().into();
                result["row_redacted"] = true.into();
            }
            if self.dialect.redaction == Redaction::All {
                result["output_sha256"] =
                    text::sha256(json::python_compact(&result["output"])).into();
                result["error"] = result["error"]
                    .as_str()
                    .map(|error| self.quoting(error))
                    .into();
                ROW_TEXTS
                    .iter()
                    .for_each(|field| result[field] = Value::Null);
            }
            let output = json::as_text(&result["output"]);
            let kept = text::head(&output, MAX_OUTPUT_CHARS);
            if self.dialect.newer_events && kept.len() < output.len() {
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
            "candidate_id": evaluation.candidate.name,
            "split": evaluation.split,
            "row_results": null,
            "score_total": evaluation.total(),
            "score_mean": evaluation.mean(),
            "score_value": if evaluation.split == Split::Train { evaluation.mean() } else { evaluation.score() },
            "scorer_version_id": self.task.scorer.scorer_version_id,
            "metric_key": self.task.scorer.metric_key,
            "scorer_role": if evaluation.split == Split::Train { "reflection" } else { "selection" },
            "cache_hits": evaluation.rows.len() - misses,
            "cache_misses": misses,
        });
        payload["row_results"] = self.row_results(evaluation);
        if let Some(components) = self
            .profile_components(&evaluation.candidate.texts)
            .filter(|_| evaluation.split == Split::Validation)
        {
            payload["components"] = components;
        }
        payload
    }

    /// The `count` best of a list of the frontier's members, in the order that they had.
    fn best_of<'a, T>(
        &self,
        mut list: Vec<(&'a Arc<Validated>, T)>,
        count: usize,
    ) -> Vec<(&'a Arc<Validated>, T)> {
        if !self.dialect.newer_events || list.len() <= count {
            return list;
        }
        let mut ranked: Vec<_> = list.iter().map(|(member, _)| *member).collect();
        ranked.sort_by(|a, b| self.task.direction().gain(a.score, b.score).total_cmp(&0.0));
        ranked.truncate(count);
        list.retain(|(member, _)| ranked.iter().any(|kept| Arc::ptr_eq(kept, member)));
        list
    }

    pub(super) fn rows_won(&self, frontier: &Frontier) -> Value {
        let winners = self.best_of(frontier.winners(), MOST_LISTED).into_iter();
        winners
            .map(|(member, won)| (member.candidate.name.clone(), won))
            .collect()
    }

    pub(super) fn pareto_front_updated(&self, snapshot: &Snapshot) -> Line {
        let frontier = &snapshot.frontier;
        let mut winners = frontier.winners();
        let is_cut = self.dialect.newer_events && frontier.members().len() > MOST_LISTED;
        let listed = self.best_of(winners.clone(), MOST_LISTED);
        let most_holders = if is_cut { MOST_HOLDERS } else { usize::MAX };
        if is_cut {
            winners.sort_by(|a, b| {
                self.task
                    .direction()
                    .gain(a.0.score, b.0.score)
                    .total_cmp(&0.0)
            });
        }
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
                let ids: Vec<_> = holders
                    .take(most_holders)
                    .map(|(member, _)| &member.candidate.name)
                    .collect();
                (
                    row.id.clone(),
                    json!({ "candidate_ids": ids, "score": best }),
                )
            });
        let members = frontier
            .members()
            .iter()
            .map(|member| (member, member.score))
            .collect();
        let means = self
            .best_of(members, MOST_LISTED)
            .into_iter()
            .map(|(member, mean)| (member.candidate.name.clone(), mean.into()));
        let mut payload = json!({
            "frontier_by_row_id": null,
            "frontier_candidate_ids": listed.iter().map(|(member, _)| &member.candidate.name).collect::<Vec<_>>(),
            "candidate_scores": means.collect::<Map<_, _>>(),
            "frontier_counts": self.rows_won(frontier),
            "best_candidate_id": snapshot.best_id(),
            "best_score_mean": snapshot.best_score(),
            "best_candidate_preview": frontier.best().map(|best| preview(&best.candidate.text()).to_string()),
        });
        payload["frontier_by_row_id"] = by_row.collect();
        if is_cut {
            payload["frontier_truncated"] = true.into();
        }
        extension("pareto_front_updated", payload).about(snapshot.best_id())
    }
}
