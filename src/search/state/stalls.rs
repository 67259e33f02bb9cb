//! Runs of iterations that got nowhere. The stop policy says how long is too long.

use crate::search::{Failure, FailureKind, RoundReport, Verdict};

#[derive(Debug, Default)]
pub struct StallCounters {
    /// Reflections that got no reply.
    pub failed_calls: u64,
    pub unusable_replies: u64,
    /// Iterations that led to no new metric call or candidate, and those of them that reflected.
    pub idle_iterations: u64,
    pub idle_reflections: u64,
    /// How many iterations had begun when the best was last beaten.
    pub begun_at_best: u32,
    /// Reflections since the bill last grew, and the bill then.
    pub free_reflections: u64,
    cost_usd: f64,
    pub any_reply: bool,
    pub last_failure: Option<Failure>,
    /// How many of the unusable replies came before the run was resumed from a failure.
    pub excused_replies: u64,
}

impl StallCounters {
    pub(super) fn record(&mut self, report: &RoundReport, iterations_begun: u32) {
        let reflected = !report.work.reflections.is_empty();
        let failure = report.verdict.failure();
        let cost_usd = report.after.budget.spent.cost_usd;
        self.free_reflections += u64::from(reflected);
        if std::mem::replace(&mut self.cost_usd, cost_usd) < cost_usd {
            self.free_reflections = 0;
        }
        if report.is_new_best() {
            self.begun_at_best = iterations_begun;
        }
        if report.paid_rows() > 0 || report.verdict == Verdict::Racing {
            self.idle_iterations = 0;
            self.idle_reflections = 0;
        } else if failure.is_none() {
            self.idle_iterations += 1;
            self.idle_reflections += u64::from(reflected);
        }
        if !reflected {
            return;
        }
        match failure.map(|failure| failure.kind) {
            Some(FailureKind::CallFailed) => self.failed_calls += 1,
            Some(_) => {
                self.failed_calls = 0;
                self.unusable_replies += 1;
            }
            None => {
                self.failed_calls = 0;
                self.unusable_replies = 0;
                self.excused_replies = 0;
            }
        }
        self.any_reply |= self.failed_calls == 0;
        self.last_failure = failure.cloned();
    }

    /// The user has had the chance to fix the reflector. The run of unusable replies is excused and
    /// not cleared, because it also steers the choice of parents, which a resume must not change.
    pub(super) fn reset(&mut self) {
        self.failed_calls = 0;
        self.excused_replies = self.unusable_replies;
    }

    pub fn is_stalled(&self) -> bool {
        self.idle_iterations.max(self.unusable_replies) >= 2
    }
}
