//! Why a run ends.

use super::{Failure, FailureKind, Rules, Search};
use serde::{Deserialize, Serialize};

const FAILED_REFLECTIONS_IN_A_ROW: u64 = 5;
const UNUSABLE_REPLIES_IN_A_ROW: u64 = 10;
/// Reflections in a row that led to no new metric call.
const IDLE_REFLECTIONS_IN_A_ROW: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    MaxIterations,
    BudgetExhausted,
    MaxCost,
    MaxDuration,
    TargetScore,
    Patience,
    PerfectScore,
    NoProgress,
    Interrupted,
    DegenerateSeed,
    ScoresOutOfRange,
    ReflectionFailures,
    UnusableReplies,
    RunnerOutage,
    Error,
}

impl StopReason {
    pub fn is_failure(self) -> bool {
        use StopReason::*;
        matches!(
            self,
            DegenerateSeed
                | ScoresOutOfRange
                | ReflectionFailures
                | UnusableReplies
                | RunnerOutage
                | Error
        )
    }

    pub fn is_spent_budget(self) -> bool {
        matches!(
            self,
            Self::BudgetExhausted | Self::MaxCost | Self::MaxDuration
        )
    }
}

/// Runs of closed iterations that got nowhere.
#[derive(Debug, Default)]
pub struct Streaks {
    failed_calls: u64,
    unusable_replies: u64,
    idle_iterations: u64,
    idle_reflections: u64,
    pub since_best: u64,
    pub any_reply: bool,
    pub last_failure: Option<Failure>,
}

impl Streaks {
    pub fn record(
        &mut self,
        reflected: bool,
        failure: Option<&Failure>,
        paid_rows: u64,
        new_best: bool,
    ) {
        self.since_best = if new_best { 0 } else { self.since_best + 1 };
        if paid_rows > 0 {
            (self.idle_iterations, self.idle_reflections) = (0, 0);
        } else if failure.is_none() {
            self.idle_iterations += 1;
            self.idle_reflections += u64::from(reflected);
        }
        if !reflected {
            return;
        }
        match failure.map(|failure| failure.kind) {
            Some(FailureKind::CallFailed) => self.failed_calls += 1,
            Some(_) => (self.failed_calls, self.unusable_replies) = (0, self.unusable_replies + 1),
            None => (self.failed_calls, self.unusable_replies) = (0, 0),
        }
        self.any_reply |= self.failed_calls == 0;
        self.last_failure = failure.cloned();
    }

    /// The user has had the chance to fix the reflector. A streak of replies that did not stop the run is kept,
    /// because it steers the choice of parents, which a resume must not change.
    pub fn forgive(&mut self) {
        self.failed_calls = 0;
        if self.is_unusable() {
            self.unusable_replies = 0;
        }
    }

    pub fn is_in_a_rut(&self) -> bool {
        self.idle_iterations.max(self.unusable_replies) >= 2
    }

    /// A reflector that only repeats itself has run out of ideas, which is not a fault.
    fn repeats_itself(&self) -> bool {
        let repeated = self
            .last_failure
            .as_ref()
            .is_some_and(|failure| failure.kind == FailureKind::Duplicate);
        repeated && self.unusable_replies >= UNUSABLE_REPLIES_IN_A_ROW
    }

    fn is_unusable(&self) -> bool {
        self.unusable_replies >= UNUSABLE_REPLIES_IN_A_ROW && !self.repeats_itself()
    }

    fn stuck(&self, rules: &Rules) -> bool {
        // Free iterations cost nothing, so each row gets several turns with each likely parent.
        let epoch = rules.train_rows.div_ceil(rules.minibatch_size) as u64;
        self.idle_reflections >= IDLE_REFLECTIONS_IN_A_ROW || self.idle_iterations >= 10 + 4 * epoch
    }
}

impl Search {
    /// Why no further iteration should start, judged from those that have closed.
    pub(super) fn reason_to_stop(&self) -> Option<StopReason> {
        let Self {
            rules,
            limits,
            spent,
            streaks,
            ..
        } = self;
        let reached = |limit: Option<u64>, used: u64| limit.is_some_and(|limit| used >= limit);
        let best = self.knowledge().frontier.best().map(|best| best.mean);
        let at_least = |goal: f64| {
            best.is_some_and(|best| rules.direction.gain(goal, best) >= -rules.tolerance)
        };
        // Someone who asks for a number of iterations gets them.
        let open_ended = rules.stop_when_stuck && limits.iterations.is_none();
        let reasons = [
            (
                streaks.failed_calls >= FAILED_REFLECTIONS_IN_A_ROW,
                StopReason::ReflectionFailures,
            ),
            (streaks.is_unusable(), StopReason::UnusableReplies),
            (
                limits.target_score.is_some_and(at_least),
                StopReason::TargetScore,
            ),
            (
                reached(limits.iterations, spent.iterations),
                StopReason::MaxIterations,
            ),
            (
                reached(limits.metric_calls, spent.metric_units()),
                StopReason::BudgetExhausted,
            ),
            (
                reached(limits.proposals, spent.proposals),
                StopReason::BudgetExhausted,
            ),
            (
                limits.cost_usd.is_some_and(|limit| spent.cost_usd >= limit),
                StopReason::MaxCost,
            ),
            (
                reached(limits.patience, streaks.since_best),
                StopReason::Patience,
            ),
            (
                open_ended && at_least(rules.direction.perfect()),
                StopReason::PerfectScore,
            ),
            (
                streaks.repeats_itself() || (rules.stop_when_stuck && streaks.stuck(rules)),
                StopReason::NoProgress,
            ),
        ];
        let first_reached = || {
            reasons
                .into_iter()
                .find_map(|(holds, reason)| holds.then_some(reason))
        };
        self.seed_evidence.objection(limits).or_else(first_reached)
    }

    /// Why the search is over, if it is.
    pub fn finished(&self) -> Option<StopReason> {
        if !self.seed_closed || !self.open.is_empty() {
            return None;
        }
        let reason = self.reason_to_stop()?;
        let never_answered = self.spent.failed_reflections > 0 && !self.streaks.any_reply;
        Some(if never_answered {
            StopReason::ReflectionFailures
        } else {
            reason
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resume_clears_a_streak_of_unusable_replies_only_if_it_stopped_the_run() {
        let left_of = |length| {
            let mut streaks = Streaks::default();
            (0..length).for_each(|_| {
                streaks.record(true, Some(&FailureKind::CutOff.because("cut")), 3, false)
            });
            streaks.forgive();
            streaks.unusable_replies
        };
        assert_eq!([3, UNUSABLE_REPLIES_IN_A_ROW].map(left_of), [3, 0]);
    }
}
