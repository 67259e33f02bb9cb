//! Runs an eval, which scores one candidate on its rows, and perhaps a baseline.

use super::closing::Closing;
use super::wiring::ActiveRun;
use super::{Context, Finished, Outcome};
use crate::engine::Halt;
use crate::plan::Baseline;
use crate::results::{EvalResult, EvalRow};
use crate::search::{CandidateId, Ending, State, Status, Step, StopReason};
use serde::Serialize;
use std::collections::BTreeSet;
use ts_rs::TS;

#[derive(Serialize, TS)]
#[ts(rename = "EvaluateResult", rename_all = "camelCase")]
pub struct FinishedEval {
    #[serde(flatten)]
    pub result: EvalResult,
    /// One for each row and repeat.
    #[ts(type = "EvaluatedRow<Row, Output>[]")]
    pub rows: Vec<EvalRow>,
    #[ts(type = "EvaluatedRow<Row, Output>[] | null")]
    pub baseline_rows: Option<Vec<EvalRow>>,
    /// The eval's own log folder.
    #[ts(rename = "logDir")]
    pub local_log_dir: Option<String>,
    pub warnings: Vec<String>,
}

pub async fn run_to_the_end(
    context: &Context,
    mut active: ActiveRun,
    baseline: Option<&Baseline>,
) -> Outcome {
    let halt = score(context, &mut active, baseline).await;
    let Halt { reason, error, .. } = halt.unwrap_or(StopReason::Completed.into());
    let status = match reason {
        StopReason::Completed => Status::Succeeded,
        _ if reason.is_failure() => Status::Failed,
        _ => Status::Paused,
    };
    let mut closing = Closing {
        ending: Ending::new(status, reason, None),
        error,
    };
    active.record_ending(&mut closing).await;
    active.flush_logs(&mut closing).await;

    let outcome = active.outcome(&closing);
    let record = active.record(context, &outcome);
    let result = EvalResult::of(&record);
    let error = closing.error.or(active.save_result(&result));
    let finished = FinishedEval {
        result,
        rows: EvalRow::all(&record, CandidateId::SEED).unwrap_or_default(),
        baseline_rows: EvalRow::all(&record, CandidateId::BASELINE),
        local_log_dir: active.close_folder(context, &outcome),
        warnings: context.warnings.all(),
    };
    Outcome {
        finished: Finished::Eval(finished.into()),
        error: error.map(|error| active.engine.maker.secrets.scrubbed_error(error)),
    }
}

/// `None` if every row was scored.
async fn score(
    context: &Context,
    active: &mut ActiveRun,
    baseline: Option<&Baseline>,
) -> Option<Halt> {
    let engine = &mut active.engine;
    let mut steps = Vec::from_iter(active.resumption.take());
    let mut candidates = vec![CandidateId::SEED];
    if let Some(baseline) = baseline {
        candidates.push(CandidateId::BASELINE);
        if engine
            .state()
            .view()
            .lineage
            .get(CandidateId::BASELINE)
            .is_none()
        {
            steps.push(Step::Baseline {
                texts: baseline.texts.clone(),
            });
        }
    }
    if let Err(error) = engine.record(steps).await {
        return Some(error.into());
    }
    let halt = engine.test(&candidates, context.plan.gates.repeats()).await;
    halt.or_else(|| unknown_metric(engine.state()))
}

/// A misspelled requirement is a mistake in the command, and says nothing of the prompt.
fn unknown_metric(state: &State) -> Option<Halt> {
    let known = BTreeSet::from_iter(state.test_result(CandidateId::SEED)?.metrics().into_keys());
    let is_unknown = state
        .rules()
        .requirements
        .iter()
        .any(|required| !required.is_of_label && !known.contains(&required.metric));
    is_unknown.then(|| {
        Halt::failure(
            StopReason::UnknownMetric,
            Halt::unknown_metric(state, &known),
        )
    })
}
