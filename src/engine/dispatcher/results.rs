//! What the dispatcher makes of a call that has come back.

use super::{Dispatcher, GRACE_MS};
use crate::engine::Halt;
use crate::engine::outage::{FinishedCall, Purpose, RowCall, Ruling};
use crate::engine::row_health::Treatment;
use crate::error::Code;
use crate::flag::SCORE_RANGE;
use crate::record::{Record, Unscored};
use crate::search::{
    Blame, Cell, ErrorSource, FailureKind, Measured, Measurement, Reflection, RoundId, RowError,
    RowRequest, Step, Usage,
};
use crate::text::excerpt;
use std::sync::Arc;

impl Dispatcher {
    pub(super) fn on_row(&mut self, result: FinishedCall) {
        self.cost_limit.on_row(&result);
        let measurement = &result.attempt.measurement;
        if !result.is_probe() {
            self.queue.finished(result.call.request.cell);
        }
        if result.attempt.over_limit {
            let (purpose, is_answered) = (result.call.purpose, measurement.scorer_failed());
            let request = self.record_unscored(result);
            let call = self.another_go(request, purpose);
            return self.ready_rows.push_back(RowCall {
                is_answered: is_answered && purpose != Purpose::ProbeRunner,
                ..call
            });
        }
        self.concurrency
            .slots
            .on_row(result.call.request.cell.row, &result.attempt, self.now_ms);
        if !measurement.call_failed() {
            return self.on_success(result);
        }
        if let (true, Some(error)) = (self.settings.failure_ends_run, &measurement.error) {
            let failure = Code::RunnerFailed.error(&error.message);
            self.stop(failure.blaming(error.source), GRACE_MS);
        }
        // While halting, a row that failed has not had its retries, so a resume runs it again.
        let spent = if self.is_halting() {
            Some(result)
        } else {
            self.outage.on_failure(result)
        };
        if let Some(result) = spent {
            self.record_unscored(result);
        }
    }

    fn on_success(&mut self, result: FinishedCall) {
        for ruling in self.outage.on_success(&result) {
            let (held, purpose) = match ruling {
                Ruling::Stands(held) => {
                    self.record_failure(held);
                    continue;
                }
                Ruling::Confirm(held) => (held, Purpose::Confirm),
                Ruling::Recovered(held) => (held, Purpose::Score),
            };
            let request = self.record_unscored(held);
            let call = self.another_go(request, purpose);
            self.again.push_back(call);
        }
        if result.is_probe() {
            self.record_unscored(result);
            return;
        }
        if let Some(score) = result.attempt.measurement.unclamped {
            if !self.settings.clamps_scores {
                let row = &self.settings.data.row(result.call.request.cell.row).id;
                self.stop(
                    Halt::out_of_range(score, row, self.settings.score_range),
                    GRACE_MS,
                );
                self.record_unscored(result);
                return;
            }
            self.warn_of_clamping(score);
        }
        if !result.attempt.measurement.cut_off {
            self.latest_success = Some(result.call.request.clone());
        }
        self.record_result(result);
    }

    fn warn_of_clamping(&mut self, score: f64) {
        let (min, max) = self.settings.score_range;
        if !std::mem::replace(&mut self.has_clamped, true) {
            self.settings.warnings.add(format!(
                "the scorer gave {score}, outside {min}..{max}, so scores are being clamped. If it uses another scale, name it with {SCORE_RANGE} MIN,MAX."
            ));
        }
    }

    /// Whether a row is set aside yet depends on timing, so a reproducible run does not record it.
    fn blame_for_a_row_set_aside(&self) -> Blame {
        if self.state.rules().reproducible {
            Blame::Candidate
        } else {
            Blame::Row
        }
    }

    fn record_failure(&mut self, mut result: FinishedCall) {
        let blame = match self.health.treatment(result.call.request.cell.row) {
            _ if result.attempt.measurement.scorer_failed() => Blame::Scorer,
            Treatment::Usual | Treatment::Suspect => Blame::Candidate,
            Treatment::SetAside | Treatment::Skip(_) => self.blame_for_a_row_set_aside(),
        };
        result.attempt.measurement.measured = Measured::Failed(blame);
        self.record_result(result);
    }

    fn record_result(&mut self, FinishedCall { call, attempt, .. }: FinishedCall) {
        let (cell, notes) = (call.request.cell, attempt.notes);
        let measurement = Arc::new(attempt.measurement);
        if self.health.record(cell, &measurement, attempt.timed_out) {
            let cause = measurement
                .error
                .as_ref()
                .map_or("", |error| &error.message);
            self.settings.warnings.add(format!(
                "row {} has failed for every candidate so far, so it is set aside, and counts the same for all of them. Last, {}",
                self.settings.data.row(cell.row).id,
                excerpt(cause, 300)
            ));
        }
        if notes.feedback.is_some() || !notes.scorer_response.is_null() {
            self.response.records.push(Record::Noted { cell, notes });
        }
        self.apply(Step::Measured { cell, measurement });
    }

    /// Records a row as failed without running it.
    pub(super) fn skip(&mut self, cell: Cell, error: RowError) {
        let blame = match error.source {
            ErrorSource::Candidate => self.blame_for_a_row_set_aside(),
            ErrorSource::Scorer => Blame::Scorer,
        };
        let mut measurement = Measurement {
            error: Some(error),
            skipped: !self.state.rules().reproducible,
            ..Measured::Failed(blame).into()
        };
        if let Some(labels) = &self.settings.labels {
            labels.annotate(&mut measurement, self.settings.data.row(cell.row), || None);
        }
        self.queue.finished(cell);
        self.apply(Step::Measured {
            cell,
            measurement: Arc::new(measurement),
        });
        self.response.has_more = true;
    }

    /// Counts what a call cost, and gives its request back.
    pub(super) fn record_unscored(
        &mut self,
        FinishedCall { call, attempt, .. }: FinishedCall,
    ) -> RowRequest {
        let measurement = attempt.measurement;
        self.response
            .records
            .push(Record::Unscored(Box::new(Unscored {
                rows: u64::from(!attempt.over_limit),
                // An answer's cost was counted when it was kept.
                task: if measurement.is_unanswered() {
                    measurement.task_usage
                } else {
                    Usage::default()
                },
                scorer: measurement.scorer_usage,
                at_ms: measurement.span.end_ms(),
                ..Unscored::default()
            })));
        call.request
    }

    pub(super) fn discard_held_rows(&mut self) {
        for held in self.outage.take_held() {
            self.record_unscored(held);
        }
    }

    /// Ends the wait for an outage to pass, after the last probe has failed.
    pub(super) fn give_up_waiting(&mut self) {
        let (failures, error) = self.outage.summary();
        let source = error.map_or(ErrorSource::Scorer, |error| error.source);
        let cause = error.map_or(String::new(), |error| error.message.clone());
        if self.proven_row().is_some() || self.settings.is_eval {
            self.stop(Halt::outage(source, failures, &cause), GRACE_MS);
        } else if !self.state.limits().allow_degenerate_seed {
            let symptom = "failed on every row that was tried";
            self.stop(
                Halt::degenerate_seed(source, symptom, Some(&cause)),
                GRACE_MS,
            );
        } else if self.outage.holds_only_the_seed() {
            // The user has said that the seed is expected to fail.
            for held in self.outage.take_held() {
                self.record_failure(held);
            }
            self.response.has_more = true;
        } else {
            self.stop(Halt::outage(source, failures, &cause), GRACE_MS);
        }
    }

    pub(super) fn on_reflection(
        &mut self,
        round: RoundId,
        component: usize,
        reflection: Reflection,
    ) {
        self.cost_limit.on_reflection(round, component, &reflection);
        for &row in &reflection.refused_rows {
            let id = &self.settings.data.train[row].id;
            self.settings.warnings.add(format!(
                "the reflector refuses train row {id}, so that row is passed over."
            ));
        }
        let failure = reflection.proposal.as_ref().err();
        if let Some(failure) = failure.filter(|failure| failure.kind == FailureKind::CallFailed) {
            if self.settings.failure_ends_run {
                self.stop(Code::ReflectionFailed.error(&failure.message), GRACE_MS);
            }
            // A reflection that failed while halting has not had its retries, so it is not recorded, and a
            // resume asks again.
            if self.is_halting() {
                let unscored = Unscored {
                    reflection: reflection.usage,
                    ..Unscored::default()
                };
                return self
                    .response
                    .records
                    .push(Record::Unscored(Box::new(unscored)));
            }
        }
        self.apply(Step::Replied {
            round,
            component,
            reflection: Arc::new(reflection),
        });
    }
}
