//! Why the engine stopped, in words that name the fix.

use crate::error::{Code, Error};
use crate::flag::{ALLOW_DEGENERATE_SEED, DRY_RUN, PRICE, REQUIRE, RESUME, SCORE_RANGE};
use crate::search::{ErrorSource, State, StopReason};
use std::collections::BTreeSet;

#[derive(Debug)]
pub struct Halt {
    pub reason: StopReason,
    pub error: Option<Error>,
}

/// A stop can be replaced only by one that is later in this list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum StopPriority {
    Limit,
    Interruption,
    Error,
}

impl From<StopReason> for Halt {
    fn from(reason: StopReason) -> Self {
        Self {
            reason,
            error: None,
        }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::failure(StopReason::Error, error)
    }
}

impl Halt {
    pub fn failure(reason: StopReason, error: Error) -> Self {
        Self {
            reason,
            error: Some(error),
        }
    }

    pub fn priority(&self) -> StopPriority {
        if self.error.is_some() {
            StopPriority::Error
        } else if self.reason == StopReason::Interrupted {
            StopPriority::Interruption
        } else {
            StopPriority::Limit
        }
    }

    pub(super) fn outage(source: ErrorSource, failures: usize, cause: &str) -> Self {
        let message = format!(
            "{failures} calls in a row failed, which looks like an outage. Their rows were not scored, and a resume runs them again. For example, {cause}"
        );
        Self::failure(
            StopReason::RunnerOutage,
            Code::RunnerFailed
                .error(message)
                .caused_by(cause)
                .blaming(source),
        )
    }

    pub(super) fn out_of_range(score: f64, row: &str, (min, max): (f64, f64)) -> Self {
        let message = format!(
            "the scorer gave {score} on row {row}, outside the range {min} to {max}. If that is a slip, correct the scorer and resume. If it uses another scale, start a new run with {SCORE_RANGE} MIN,MAX, or with unbounded."
        );
        Self::failure(
            StopReason::ScoresOutOfRange,
            Code::ScoresOutOfRange.error(message),
        )
    }

    pub(super) fn degenerate_seed(
        source: ErrorSource,
        symptom: &str,
        example: Option<&str>,
    ) -> Self {
        let culprit = match source {
            ErrorSource::Candidate => "the candidate runner",
            ErrorSource::Scorer => "the scorer and its input contract",
        };
        let mut error = Code::DegenerateSeed.error(format!(
            "the seed {symptom}, so a search would only burn its budget. Check {culprit} ({DRY_RUN} shows one row), or set {ALLOW_DEGENERATE_SEED} if this is expected."
        ));
        if let Some(example) = example {
            error.message += &format!(" The first error: {example}");
            error = error.caused_by(example);
        }
        Self::failure(StopReason::DegenerateSeed, error.blaming(source))
    }

    /// The halt, with any error, for a search that ended by itself.
    pub(super) fn explain(reason: Option<StopReason>, state: &State) -> Self {
        let Some(reason) = reason else {
            let message = format!(
                "the search stalled. This is a bug in orizu-gepa, and {RESUME} may get past it."
            );
            return Code::Internal.error(message).into();
        };
        let last = state.view().population.stalls.last_failure.as_ref();
        let last = last.map_or("", |failure| failure.message.as_str());
        let of_reflector = |message: String| Code::ReflectionFailed.error(message).caused_by(last);
        let error = match reason {
            StopReason::DegenerateSeed => return Self::refused_seed(state),
            StopReason::ScoresOutOfRange => Code::ScoresOutOfRange.error(
                format!("every one of the seed's scores is out of range, so clamping leaves nothing to compare. Name the scorer's scale with {SCORE_RANGE} MIN,MAX, in a new run."),
            ),
            StopReason::UnknownMetric => Self::unknown_metric(state, &state.view().seed_evidence.metrics),
            StopReason::ReflectionFailures => of_reflector(format!("reflections keep failing. In the last one, {last}")),
            StopReason::UnusableReplies => of_reflector(format!(
                "the reflector keeps giving replies that cannot be candidates. In the last one, {last}."
            )),
            _ => return reason.into(),
        };
        Self::failure(reason, error)
    }

    pub fn unknown_metric(state: &State, known: &BTreeSet<String>) -> Error {
        let required = state
            .rules()
            .requirements
            .iter()
            .filter(|required| !required.is_of_label)
            .map(|required| required.metric.as_str());
        let unknown: Vec<_> = required.filter(|name| !known.contains(*name)).collect();
        let known: Vec<_> = known.iter().map(String::as_str).collect();
        Code::InvalidOption.error(format!("{REQUIRE} names {}, which the rows do not have. They have: {}, and with labels, recall[LABEL] and precision[LABEL]. Correct the name, or have the scorer give it in `metrics`. A cost needs {PRICE}, or a runner that reports one.", unknown.join(" and "), known.join(", ")))
    }

    fn refused_seed(state: &State) -> Self {
        let seed = state.view().seed_evidence;
        let symptom = if seed.all_errored() {
            "had an error on every validation row"
        } else if seed.all_worst() {
            "got the worst score on every validation row"
        } else {
            "scored 0 on every validation row, where lower is better"
        };
        let (source, example) = match (&seed.scorer_error, &seed.candidate_error) {
            (None, Some(error)) => (ErrorSource::Candidate, Some(error)),
            (error, _) => (ErrorSource::Scorer, error.as_ref()),
        };
        Self::degenerate_seed(source, symptom, example.map(String::as_str))
    }
}
