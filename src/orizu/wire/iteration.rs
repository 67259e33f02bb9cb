//! The events of one round.

use super::{Encoder, Line, core, extension, system};
use crate::json;
use crate::search::{
    Candidate, CandidateId, Evaluation, Merge, RoundPlan, RoundReport, SEED_ID, Verdict,
};
use serde_json::{Value, json};

pub(super) const PERFECT: &str = "parent_minibatch_perfect";

impl Line {
    pub(super) fn of_child(self, child: &Candidate) -> Self {
        Self {
            parent: child.parent_names.first().cloned(),
            ..self.about(child.name.as_str())
        }
    }
}

impl Encoder {
    pub(super) fn round(&self, report: &RoundReport) -> Vec<Line> {
        let work = &report.work;
        let budget_updated = || extension("budget_updated", self.budget(&report.after));
        let lines = match (&work.trial, &work.validation) {
            _ if work.plan.is_iteration() => self.iteration(report),
            (_, Some(seed)) if seed.candidate.is_seed() => {
                return vec![
                    extension(
                        "seed_val_set_started",
                        json!({ "row_ids": self.row_ids(seed) }),
                    )
                    .about(SEED_ID),
                    extension("seed_val_set_completed", self.evaluation(seed)).about(SEED_ID),
                    self.pareto_front_updated(&report.after),
                    budget_updated(),
                ];
            }
            (_, Some(validation)) => self
                .validation(report, validation)
                .into_iter()
                .chain([budget_updated()])
                .collect(),
            (Some(row_batch), None) => vec![self.row_batch(row_batch)],
            (None, None) => Vec::new(),
        };
        let iteration = Some(work.iteration);
        lines
            .into_iter()
            .map(|line| Line { iteration, ..line })
            .collect()
    }

    /// Orizu has no event for a part of a validation, so this one stays in the local log.
    fn row_batch(&self, row_batch: &Evaluation) -> Line {
        let payload = json!({
            "split": row_batch.split,
            "row_ids": self.row_ids(row_batch),
            "scores": row_batch.scores().collect::<Vec<_>>(),
        });
        system("candidate_raced", payload).of_child(&row_batch.candidate)
    }

    fn iteration(&self, report: &RoundReport) -> Vec<Line> {
        let mut lines = vec![self.iteration_started(report)];
        if let Some(parent) = &report.work.parent_trial {
            lines.extend(self.parent_trial(report, parent));
            lines.extend(self.reflection(report, parent));
        }
        match (
            &report.work.plan,
            &report.work.parent_trial,
            &report.work.trial,
        ) {
            (RoundPlan::Merge(merge), _, Some(child)) => {
                lines.extend(self.merge(report, merge, child))
            }
            (_, Some(parent), Some(child)) => lines.extend(self.child_trial(report, parent, child)),
            _ => lines.extend(self.entry(report)),
        }
        if let Some(validation) = &report.work.validation {
            lines.extend(self.validation(report, validation));
        }
        lines.extend([
            extension("budget_updated", self.budget(&report.after)),
            self.iteration_completed(report),
        ]);
        lines.extend(self.dialect.newer_events.then(|| self.progress(report)));
        lines
    }

    /// A child that joins a race has no trial.
    fn entry(&self, report: &RoundReport) -> Vec<Line> {
        match (&report.verdict, &report.work.candidate, &report.work.plan) {
            (Verdict::Racing, Some(child), RoundPlan::Merge(_)) => {
                let mut lines = self.proposed(report, child, "merge");
                for line in &mut lines {
                    line.payload["parent_candidate_ids"] = json!(child.parent_names);
                }
                lines
            }
            (Verdict::Racing, Some(child), _) => self.proposed(report, child, "reflection"),
            _ => Vec::new(),
        }
    }

    fn iteration_started(&self, report: &RoundReport) -> Line {
        let (before, parent) = (&report.before, report.work.parent_name());
        let parent_score = parent
            .and_then(|name| before.frontier.named(name))
            .map(|parent| parent.score);
        let payload = json!({
            "parent_candidate_id": parent,
            "parent_val_score": parent_score,
            "best_candidate_id": before.best_id(),
            "best_val_score": before.best_score(),
            "row_ids": report.work.parent_trial.as_ref().map(|trial| self.row_ids(trial)).unwrap_or_default(),
            "budget": self.budget(before),
            "minibatch_size": self.setting("minibatch_size"),
            "candidate_selection_strategy": self.setting("candidate_selection_strategy"),
        });
        core("iteration_started", payload).about(parent)
    }

    fn parent_trial(
        &self,
        RoundReport { before, .. }: &RoundReport,
        trial: &Evaluation,
    ) -> [Line; 3] {
        let (id, strategy) = (
            trial.candidate.name.as_str(),
            self.setting("candidate_selection_strategy"),
        );
        let selected = json!({
            "strategy": strategy,
            "selected_candidate_id": id,
            "selected_validation_score": before.score_of(trial.candidate.id),
            "best_candidate_id": before.best_id(),
            "best_validation_score": before.best_score(),
            "frontier_counts": self.rows_won(&before.frontier),
            "epsilon": (strategy == "epsilon_greedy").then(|| self.setting("epsilon")),
        });
        [
            extension("parent_candidate_selected", selected),
            extension(
                "parent_minibatch_started",
                json!({ "row_ids": self.row_ids(trial) }),
            ),
            extension("parent_minibatch_completed", self.evaluation(trial)),
        ]
        .map(|line| line.about(id))
    }

    fn totals(&self, parent: f64, child: &Evaluation, more: Value) -> Value {
        let higher_is_better = self.task.scorer.higher_is_better;
        json::merged(
            more,
            json!({ "parent_score_total": parent, "child_score_total": child.total(), "higher_is_better": higher_is_better }),
        )
    }

    fn rejection(&self, report: &RoundReport, parent: f64, child: &Evaluation) -> Option<Line> {
        let reason = json!({ "reason": "The child did not do well enough on the minibatch." });
        (!report.verdict.accepted()).then(|| {
            core("candidate_rejected", self.totals(parent, child, reason))
                .of_child(&child.candidate)
        })
    }

    fn child_trial(
        &self,
        report: &RoundReport,
        parent: &Evaluation,
        child: &Evaluation,
    ) -> Vec<Line> {
        let decision = json!({
            "accepted": report.verdict.accepted(),
            "proceed_to_full_eval": report.work.validation.is_some(),
            "decision_rule": "The child's total is compared with the parent's, leaving out rows whose failure is neither one's own.",
        });
        let trial = [
            extension(
                "child_minibatch_started",
                json!({ "row_ids": self.row_ids(child) }),
            ),
            extension("child_minibatch_completed", self.evaluation(child)),
            extension(
                "acceptance_decision_made",
                self.totals(parent.total(), child, decision),
            ),
        ];
        let mut lines = self.proposed(report, &child.candidate, "reflection");
        lines.extend(trial.map(|line| line.of_child(&child.candidate)));
        lines.extend(self.rejection(report, parent.total(), child));
        lines
    }

    fn merge(&self, report: &RoundReport, merge: &Merge, child: &Evaluation) -> Vec<Line> {
        let parents = &child.candidate.parent_names;
        let ancestor = report
            .after
            .frontier
            .get(merge.ancestor)
            .map(|ancestor| &ancestor.candidate.name);
        let started = json!({ "parent_candidate_ids": parents, "ancestor_candidate_id": ancestor, "row_ids": self.row_ids(child) });
        let outcome = json!({ "accepted": report.verdict.accepted(), "row_results": self.row_results(child) });
        let completed = self.totals(merge.bar, child, json::merged(started.clone(), outcome));
        let mut lines = vec![extension("merge_started", started).about(parents[0].as_str())];
        lines.extend(self.proposed(report, &child.candidate, "merge"));
        lines.push(extension("merge_completed", completed).of_child(&child.candidate));
        lines.extend(self.rejection(report, merge.bar, child));
        lines
    }

    fn validation(&self, report: &RoundReport, validation: &Evaluation) -> Vec<Line> {
        let (scorer, child, score) = (&self.task.scorer, &validation.candidate, validation.score());
        let baseline = report.after.score_of(CandidateId::SEED).unwrap_or(score);
        let mut scored = json!({
            "split": validation.split,
            "score": score,
            "score_value": score,
            "scorer_version_id": scorer.scorer_version_id,
            "metric_key": scorer.metric_key,
            "scorer_role": "selection",
            "higher_is_better": scorer.higher_is_better,
            "baseline_score": baseline,
            "delta": score - baseline,
        });
        scored["per_row_scores"] = self.row_results(validation);
        let mut lines = vec![
            extension(
                "child_val_set_started",
                json!({ "row_ids": self.row_ids(validation) }),
            )
            .of_child(child),
            extension("child_val_set_completed", self.evaluation(validation)).of_child(child),
            core("candidate_scored", scored).of_child(child),
            self.pareto_front_updated(&report.after),
        ];
        if report.is_new_best() {
            let improvement = self.task.direction().gain(baseline, score);
            let payload = json!({ "score": score, "delta": score - baseline, "improvement": improvement, "higher_is_better": scorer.higher_is_better });
            lines.push(core("candidate_recommended", payload).about(child.name.as_str()));
        }
        lines
    }

    fn iteration_completed(&self, report: &RoundReport) -> Line {
        let payload = json!({
            "parent_candidate_id": report.work.parent_name(),
            "child_candidate_id": report.work.candidate.as_ref().map(|child| &child.name),
            "parent_train_score_total": report.work.parent_trial.as_ref().map(Evaluation::total),
            "child_train_score_total": report.work.parent_trial.as_ref().and(report.work.trial.as_ref()).map(Evaluation::total),
            "child_validation_score": report.work.validation.as_ref().map(Evaluation::mean),
            "best_candidate_id": report.after.best_id(),
            "best_validation_score": report.after.best_score(),
            "budget": self.budget(&report.after),
        });
        let verdict = match report.verdict {
            Verdict::Skipped => json!({ "skipped_reflection": true, "skip_reason": PERFECT }),
            Verdict::Failed(_) => json!({ "reflection_failed": true }),
            Verdict::Deferred => json!({ "validation_deferred": true }),
            Verdict::Rejected | Verdict::Validated | Verdict::Racing => Value::Null,
        };
        core("iteration_completed", json::merged(payload, verdict)).about(report.after.best_id())
    }

    fn progress(&self, RoundReport { work, after, .. }: &RoundReport) -> Line {
        let budget = &after.budget;
        let percent = budget
            .binding(None)
            .map(|(_, used, limit)| (100.0 * used / limit).min(100.0));
        let payload = json!({
            "stage": "iteration_completed",
            "iteration": work.iteration,
            "percent": percent,
            "progress_percent": percent,
            "metric_calls_used": budget.spent.metric_calls,
            "is_over_budget": budget.limits.metric_calls.is_some_and(|limit| budget.spent.metric_units() > limit),
            "budget": self.budget(after),
        });
        let calls = budget.newer_fields();
        let calls = json!({
            "metric_budget_used": calls.metric_budget_used,
            "metric_call_budget": calls.metric_call_budget,
            "metric_calls_remaining": calls.metric_calls_remaining,
        });
        extension("optimization_progress", json::merged(payload, calls))
    }
}
