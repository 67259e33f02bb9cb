//! The events of a reflection, and of the child that it gives.

use super::iteration::PERFECT;
use super::payloads::preview;
use super::{Encoder, Line, Redaction, core, extension};
use crate::search::{Candidate, Evaluation, Reflection, RoundReport, Verdict};
use crate::{json, text};
use serde_json::{Value, json};
use std::sync::Arc;

impl Encoder {
    pub(super) fn reflection(&self, report: &RoundReport, trial: &Evaluation) -> Vec<Line> {
        let (id, child) = (
            trial.candidate.name.as_str(),
            report.work.candidate.as_ref(),
        );
        let row_ids = match &report.work.examples[..] {
            [] => self.row_ids(trial),
            shown => shown
                .iter()
                .map(|&row| self.data.train[row].id.as_str())
                .collect(),
        };
        let with = |more| {
            json::merged(
                json!({ "parent_candidate_id": id, "row_ids": row_ids }),
                more,
            )
        };
        if let Verdict::Skipped = report.verdict {
            let skipped = json!({
                "reason": PERFECT,
                "parent_score_total": trial.total(),
                "parent_score_mean": trial.mean(),
                "higher_is_better": self.task.scorer.higher_is_better,
                "decision_rule": "There is nothing to learn from a minibatch on which the parent is perfect.",
            });
            return vec![extension("reflection_skipped", with(skipped)).about(id)];
        }
        let mut lines = vec![extension(
            "reflection_started",
            with(json!({ "objective": self.setting("objective") })),
        )];
        if let Verdict::Failed(failure) = &report.verdict {
            let failed = json!({ "error": self.quoting(&failure.message), "error_type": failure.kind, "budget": self.budget(&report.after) });
            lines.push(extension("reflection_failed", with(failed)));
            if self.task.is_profile {
                lines.push(extension("run_note", json!({ "message": self.quoting(&failure.message), "error_type": failure.kind })));
            }
        }

        if let Some(child) = child {
            let completed = self
                .reflections_completed(child, &report.work.reflections)
                .into_iter();
            lines.extend(completed.map(|payload| Line {
                child: Some(child.name.clone()),
                ..extension("reflection_completed", payload)
            }));
        }
        lines.into_iter().map(|line| line.about(id)).collect()
    }

    /// `{ name: prompt }`, or its hash.
    fn unless_redacted(&self, name: &str, prompt: Value) -> Value {
        match self.dialect.redaction {
            Redaction::None => json!({ name: prompt }),
            _ => {
                json!({ format!("{name}_sha256"): text::sha256(json::python_compact(&prompt)), format!("{name}_redacted"): true })
            }
        }
    }

    /// A profile's child has one payload, with its components by key. Any other has one for each reflection.
    fn reflections_completed(
        &self,
        child: &Candidate,
        reflections: &[(usize, Arc<Reflection>)],
    ) -> Vec<Value> {
        let one = |(component, reflection): &(usize, Arc<Reflection>)| {
            let mut payload = json::merged(
                self.unless_redacted("prompt", json!(reflection.prompt)),
                json!({ "response": self.quoting(&reflection.response), "child_candidate_id": child.name, "candidate_text": child.text() }),
            );
            if self.task.components.is_some() {
                payload["component"] = self.task.component_name(*component).into();
            }
            payload
        };
        if !self.task.is_profile || reflections.is_empty() {
            return reflections.iter().map(one).collect();
        }
        let by_key = |value: &dyn Fn(usize, &Reflection) -> Value| {
            Value::from_iter(
                reflections
                    .iter()
                    .map(|(at, reflection)| (self.key(*at), value(*at, reflection))),
            )
        };
        let mut payload = if self.task.is_whole_set() {
            json!({ "child_candidate_id": child.name })
        } else {
            one(&reflections[0])
        };
        payload["components"] = by_key(&|at, _| json!(child.texts[at]));
        payload["responses"] = by_key(&|_, reflection| self.quoting(&reflection.response).into());
        let prompts = by_key(&|_, reflection| json!(reflection.prompt));
        vec![json::merged(
            payload,
            self.unless_redacted("prompts", prompts),
        )]
    }

    /// A component's name in its instruction set.
    fn key(&self, component: usize) -> &str {
        let set = self.task.prompt.instruction_set.as_ref();
        set.and_then(|set| set.shape.get(component))
            .map_or("", String::as_str)
    }

    pub(super) fn proposed(
        &self,
        report: &RoundReport,
        child: &Candidate,
        source: &str,
    ) -> Vec<Line> {
        let text = child.text();
        let mut proposed = json!({ "body_kind": self.task.prompt.body_kind });
        if !self.task.is_whole_set() {
            proposed["prompt_body"] = json!(text);
        }
        proposed["source"] = source.into();
        if let Some(components) = self
            .profile_components(&child.texts)
            .or_else(|| self.task.named_texts(&child.texts))
        {
            proposed["components"] = components;
        }
        if self.task.is_profile {
            // A merge has no reflections, and may change any.
            let edited = report
                .work
                .plan
                .mutation()
                .map_or((0..child.texts.len()).collect(), |plan| {
                    plan.components.clone()
                });
            proposed["components_to_update"] = edited.into_iter().map(|at| self.key(at)).collect();
            if !self.task.is_whole_set() {
                proposed["body"] = json!(text);
            }
        }
        let created = json!({ "candidate_text": text, "candidate_preview": preview(&text) });
        vec![
            extension("child_candidate_created", created).of_child(child),
            core("candidate_proposed", proposed).of_child(child),
        ]
    }
}
