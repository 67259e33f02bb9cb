//! An outage is not a score. A failed row is held back until a call that began after it succeeds. It
//! then runs again, and counts as failed only if it fails once more and the runners still work
//! afterwards. If no other call is coming, a probe runs a row that is known to work.

use crate::evaluate::{Attempt, SpendLimits};
use crate::search::{RowError, RowRequest};

/// With this many rows held, no new one starts.
const FAILURES_IN_A_ROW: usize = 10;
const FIRST_PROBE_WAIT_MS: f64 = 250.0;
/// With doubling waits these take about 16 seconds, and 4 if nothing has ever worked.
const MOST_FAILED_PROBES: u32 = 7;
const MOST_FAILED_FIRST_PROBES: u32 = 5;

/// Spans are rounded to the microsecond.
const ROUNDING_MS: f64 = 0.002;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Score,
    /// The row has failed before, and others have succeeded since.
    Confirm,
    /// A row that the search needs. It doubles as a probe, because no row is yet known to work.
    ScoreAsProbe,
    ProbeRunner,
    /// It scores an answer that is kept, so a scorer that is down costs no runner's call.
    ProbeScorer,
}

#[derive(Clone, Debug)]
pub struct RowCall {
    pub request: RowRequest,
    pub purpose: Purpose,
    /// It gets no retries.
    pub once: bool,
    /// Tells one row's calls apart. The first is 0.
    pub attempt_number: u32,
    pub spend_limit: SpendLimits,
    /// Its answer is known to be kept, so only the scorer will be called.
    pub is_answered: bool,
}

#[derive(Debug)]
pub struct FinishedCall {
    pub call: RowCall,
    pub attempt: Attempt,
    /// False if it only scored a kept answer.
    pub ran_runner: bool,
}

impl FinishedCall {
    fn ran_scorer(&self) -> bool {
        let measurement = &self.attempt.measurement;
        !measurement.cut_off && measurement.scorer_usage.cache_hits.is_none()
    }
    pub fn is_probe(&self) -> bool {
        matches!(
            self.call.purpose,
            Purpose::ProbeRunner | Purpose::ProbeScorer
        )
    }
}

#[derive(Debug)]
pub enum Ruling {
    /// The failure is the candidate's, or the row's.
    Stands(FinishedCall),
    Confirm(FinishedCall),
    /// There was an outage and it has passed, so the row starts afresh.
    Recovered(FinishedCall),
}

#[derive(Default)]
pub struct OutageWatch {
    held: Vec<FinishedCall>,
    probing: bool,
    failed_probes: u32,
    next_probe_ms: f64,
    /// It tells best which role is down, since a held row may have failed for a reason of its own.
    last_probe_error: Option<RowError>,
}

impl OutageWatch {
    /// Takes a call that failed. A probe is given back, as no row waits for it.
    pub fn on_failure(&mut self, result: FinishedCall) -> Option<FinishedCall> {
        if result.is_probe() || result.call.purpose == Purpose::ScoreAsProbe {
            let wait_ms = FIRST_PROBE_WAIT_MS * f64::from(1 << self.failed_probes);
            self.next_probe_ms = result.attempt.measurement.span.end_ms() + wait_ms;
            self.failed_probes += 1;
            self.probing = false;
        }
        if result.is_probe() {
            self.last_probe_error = result.attempt.measurement.error.clone();
            return Some(result);
        }
        self.held.push(result);
        None
    }

    /// What a call that succeeded shows about those that are held.
    pub fn on_success(&mut self, success: &FinishedCall) -> Vec<Ruling> {
        if success.is_probe() || success.call.purpose == Purpose::ScoreAsProbe {
            self.probing = false;
            self.last_probe_error = None;
            if std::mem::take(&mut self.failed_probes) > 0 {
                return self.held.drain(..).map(Ruling::Recovered).collect();
            }
        } else if self.failed_probes > 0 {
            return Vec::new();
        }
        // A call that was already under way may have got through just before an outage.
        let began_ms = success.attempt.measurement.span.start_ms;
        let witnessed = self.held.extract_if(.., |held| {
            let failure = &held.attempt.measurement;
            let used_the_same_role = match failure.is_unanswered() {
                true => success.ran_runner,
                false => success.ran_scorer(),
            };
            used_the_same_role && failure.span.end_ms() <= began_ms + ROUNDING_MS
        });
        let rule = |held: FinishedCall| {
            // A rate limit that has only now shown itself may be why the row failed.
            if success.attempt.under_rate_limit && !held.attempt.under_rate_limit {
                Ruling::Recovered(held)
            } else if held.attempt.repeated || held.call.purpose == Purpose::Confirm {
                Ruling::Stands(held)
            } else {
                Ruling::Confirm(held)
            }
        };
        witnessed.map(rule).collect()
    }

    /// No new row should start.
    pub fn is_suspected(&self) -> bool {
        self.held.len() >= FAILURES_IN_A_ROW || self.failed_probes > 0
    }

    pub fn is_down(&self) -> bool {
        self.failed_probes > 0
    }

    /// What the held rows have cost that is in no total yet. An answer's cost is there already.
    pub fn held_usd(&self) -> f64 {
        let unrecorded = |held: &FinishedCall| {
            let failure = &held.attempt.measurement;
            if failure.is_unanswered() {
                failure.task_usage.cost_usd
            } else {
                failure.scorer_usage.cost_usd
            }
        };
        self.held.iter().filter_map(unrecorded).sum()
    }

    pub fn is_clear(&self) -> bool {
        self.held.is_empty()
    }

    pub fn has_lasted(&self, anything_worked: bool) -> bool {
        let most = if anything_worked {
            MOST_FAILED_PROBES
        } else {
            MOST_FAILED_FIRST_PROBES
        };
        self.failed_probes >= most
    }

    /// Whether a probe is due, which the caller must then start. `idle` means that no other row is running.
    pub fn start_probe(&mut self, now_ms: f64, idle: bool) -> bool {
        let is_needed = !self.held.is_empty() && (idle || self.is_suspected());
        let is_due = is_needed && !self.probing && now_ms >= self.next_probe_ms;
        self.probing |= is_due;
        is_due
    }

    pub fn probe_purpose(&self) -> Purpose {
        let mut held = self.held.iter();
        if held.any(|held| held.attempt.measurement.is_unanswered()) {
            Purpose::ProbeRunner
        } else {
            Purpose::ProbeScorer
        }
    }

    pub fn holds_only_the_seed(&self) -> bool {
        self.held
            .iter()
            .all(|held| held.call.request.candidate.is_seed())
    }

    pub fn take_oldest(&mut self) -> Option<FinishedCall> {
        (!self.held.is_empty()).then(|| self.held.remove(0))
    }

    /// How many calls have failed, and an error to show for them: the last probe's, or else the scorer's.
    pub fn summary(&self) -> (usize, Option<&RowError>) {
        let failures = || self.held.iter().map(|held| &held.attempt.measurement);
        let example = failures()
            .find(|failure| !failure.is_unanswered())
            .or(failures().next());
        let count = self.held.len() + self.failed_probes as usize;
        let example = example.and_then(|failure| failure.error.as_ref());
        (count, self.last_probe_error.as_ref().or(example))
    }

    pub fn take_held(&mut self) -> Vec<FinishedCall> {
        self.failed_probes = 0;
        self.next_probe_ms = 0.0;
        self.last_probe_error = None;
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::tests::{down, result};
    use crate::search::{Candidate, CandidateId, Cell, Measured, Split};

    fn call(purpose: Purpose) -> RowCall {
        let cell = Cell {
            candidate: CandidateId::SEED,
            row: Split::Train.row(0),
            sample: 0,
        };
        let request = RowRequest {
            cell,
            candidate: Candidate::seed(Vec::new()).into(),
            urgent: true,
        };
        RowCall {
            request,
            purpose,
            once: false,
            attempt_number: 0,
            spend_limit: SpendLimits::default(),
            is_answered: false,
        }
    }

    fn success(purpose: Purpose, start_ms: f64) -> FinishedCall {
        result(call(purpose), Measured::Scored(0.5), start_ms)
    }

    #[test]
    fn only_a_call_that_began_after_the_failure_speaks_for_the_runners() {
        let mut watch = OutageWatch::default();
        watch.on_failure(result(call(Purpose::Score), down(), 100.0));
        assert!(watch.on_success(&success(Purpose::Score, 105.0)).is_empty());
        let only_scored = FinishedCall {
            ran_runner: false,
            ..success(Purpose::Score, 120.0)
        };
        assert!(watch.on_success(&only_scored).is_empty());
        assert!(matches!(
            watch.on_success(&success(Purpose::Score, 120.0))[..],
            [Ruling::Confirm(_)]
        ));
        watch.on_failure(result(call(Purpose::Confirm), down(), 130.0));
        assert!(matches!(
            watch.on_success(&success(Purpose::Score, 150.0))[..],
            [Ruling::Stands(_)]
        ));
    }

    #[test]
    fn a_failed_probe_clears_even_a_repeated_failure_and_the_next_one_waits() {
        let mut watch = OutageWatch::default();
        watch.on_failure(result(call(Purpose::Confirm), down(), 0.0));
        assert!(!watch.start_probe(10.0, false) && watch.start_probe(10.0, true));
        assert!(
            watch
                .on_failure(result(call(Purpose::ProbeRunner), down(), 10.0))
                .is_some()
        );
        assert!(
            watch.is_suspected()
                && !watch.start_probe(200.0, true)
                && watch.start_probe(300.0, true)
        );
        let rulings = watch.on_success(&success(Purpose::ProbeRunner, 300.0));
        assert!(matches!(rulings[..], [Ruling::Recovered(_)]) && !watch.is_suspected());
    }
}
