//! Tokens, cost and errors over the whole run, resumes included.

use crate::search::{RowOutcome, Span, Step, Usage};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Totals {
    task: Usage,
    scorer: Usage,
    reflection: Usage,
    rows: u64,
    reflections: u64,
    pub errored_rows: u64,
    pub failed_rows: u64,
    pub clamped_rows: u64,
    pub first_row_error: Option<String>,
    /// When the last call ended, on the run's clock.
    pub elapsed_ms: f64,
}

impl Totals {
    pub fn add(&mut self, step: &Step) {
        match step {
            Step::Row(_, outcome) => {
                self.add_usage(outcome);
                self.errored_rows += u64::from(outcome.error.is_some());
                self.failed_rows += u64::from(outcome.failed);
                self.clamped_rows += u64::from(outcome.unclamped.is_some());
                self.first_row_error = self
                    .first_row_error
                    .take()
                    .or_else(|| outcome.error.clone());
            }
            Step::Reflection { reflection, .. } => {
                self.reflection = self.reflection + reflection.usage;
                self.reflections += 1;
                self.reach(reflection.span);
            }
            _ => {}
        }
    }

    pub fn add_usage(&mut self, outcome: &RowOutcome) {
        (self.task, self.scorer) = (
            self.task + outcome.task_usage,
            self.scorer + outcome.scorer_usage,
        );
        self.rows += 1;
        self.reach(outcome.span);
    }

    fn reach(&mut self, span: Span) {
        self.elapsed_ms = self.elapsed_ms.max(span.start_ms + span.duration_ms);
    }

    pub fn cost_usd(&self) -> Option<f64> {
        (self.task + self.scorer + self.reflection).cost_usd
    }

    pub fn by_role(&self) -> Value {
        // Rounded, so that the order in which costs were added does not show.
        let cost = |usage: Usage| usage.cost_usd.map(|cost| (cost * 1e9).round() / 1e9);
        let role = |calls: u64, usage: Usage| json!({ "calls": calls, "input_tokens": usage.token_in, "output_tokens": usage.token_out, "cost_usd": cost(usage) });
        json!({
            "task": role(self.rows, self.task),
            "scorer": role(self.rows, self.scorer),
            "reflection": role(self.reflections, self.reflection),
            "cost_usd": cost(self.task + self.scorer + self.reflection),
        })
    }
}
