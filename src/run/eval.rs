//! An eval: a run with no search, which scores one candidate on its rows, and perhaps a baseline.

use super::start::Session;
use super::{Context, Outcome, result};
use crate::engine::{Engine, Halt};
use crate::error::Error;
use crate::report::{
    EVAL_KIND, EvalResult, EvalRow, Gate, Noise, Score, UsageByRole, distinct_rows,
};
use crate::search::{CandidateId, Ending, Evaluation, Status, Step, StopReason};
use serde::Serialize;

#[derive(Serialize)]
pub struct Evaluated {
    #[serde(flatten)]
    pub result: EvalResult,
    pub rows: Vec<EvalRow>,
    pub baseline_rows: Option<Vec<EvalRow>>,
    pub local_log_dir: Option<String>,
    pub warnings: Vec<String>,
}

pub async fn run_to_the_end(context: &Context, mut session: Session) -> Outcome {
    let halt = work(context, &mut session).await;
    let (reason, mut error) = halt.map_or((None, None), |halt| (Some(halt.reason), halt.error));
    let status = match reason {
        None => Status::Succeeded,
        Some(reason) if reason.is_failure() => Status::Failed,
        Some(_) => Status::Paused,
    };
    let engine = &mut session.engine;
    error = error.map(|error| engine.roles.secrets.scrubbed_error(error));
    let ending = Ending {
        status,
        reason: reason.unwrap_or(StopReason::BudgetExhausted),
        error: error.as_ref().map(|error| error.message.clone()),
        seed_fault: None,
        promotion: None,
    };
    let ended = engine.record(vec![Step::End(ending.clone())]).await;
    let recorder = engine.sinks.recorder.clone();
    recorder.publish(engine.state().unfinished()).await;
    error = error.or(ended.and(recorder.flush().await).err());

    let result = build(context, engine, status, reason, error.as_ref());
    if let Some(folder) = &engine.sinks.folder {
        folder.release_reserve();
        error = error.or(folder.write_json("result.json", &result).err());
    }
    super::closing::write_report(context, engine);
    recorder.close();
    let rows_of = |id| {
        engine
            .state()
            .test_so_far(id)
            .map(|evaluation| rows(engine, &evaluation))
    };
    let evaluated = Evaluated {
        result,
        rows: rows_of(CandidateId::SEED).unwrap_or_default(),
        baseline_rows: rows_of(CandidateId::BASELINE),
        local_log_dir: engine
            .sinks
            .folder
            .as_ref()
            .map(|folder| folder.path.to_string_lossy().into()),
        warnings: context.warnings.all(),
    };
    Outcome::Evaluated {
        evaluated: Box::new(evaluated),
        error,
    }
}

async fn work(context: &Context, session: &mut Session) -> Option<Halt> {
    let engine = &mut session.engine;
    let mut steps: Vec<_> = session.resumption.take().into_iter().collect();
    let mut candidates = vec![CandidateId::SEED];
    if let Some(texts) = session.baseline.take() {
        candidates.push(CandidateId::BASELINE);
        if engine
            .state()
            .view()
            .lineage
            .get(CandidateId::BASELINE)
            .is_none()
        {
            steps.push(Step::Baseline { texts });
        }
    }
    if let Err(error) = engine.record(steps).await {
        return Some(error.into());
    }
    engine.test(&candidates, context.config.repeats()).await
}

fn rows(engine: &Engine, evaluation: &Evaluation) -> Vec<EvalRow> {
    let outputs = &engine.sinks.recorder.outputs;
    let mut rows = Vec::new();
    for scored in &evaluation.rows {
        let row = engine.roles.data.row(scored.cell.row);
        let answer = outputs.answer(scored.cell).unwrap_or_default();
        rows.push(EvalRow {
            id: row.id.clone(),
            repeat: scored.cell.sample,
            row: row.value.clone(),
            output: answer.output.clone(),
            score: (scored.counts() && !scored.is_crash()).then_some(scored.score),
            metrics: scored.measurement.metrics.clone(),
            feedback: outputs.notes(scored.cell).feedback.clone(),
            error: scored
                .measurement
                .error
                .as_ref()
                .map(|error| error.message.clone()),
            trace: answer.trace.clone(),
        });
    }
    rows
}

fn build(
    context: &Context,
    engine: &Engine,
    status: Status,
    reason: Option<StopReason>,
    error: Option<&Error>,
) -> EvalResult {
    let (state, roles) = (engine.state(), &engine.roles);
    let evaluation = state.test_so_far(CandidateId::SEED);
    let results = || evaluation.iter().flat_map(|evaluation| &evaluation.rows);
    let direction = state.rules().direction;
    let baseline = state.test_so_far(CandidateId::BASELINE);
    let score = (evaluation.as_ref())
        .map(|evaluation| {
            Score::of(
                evaluation,
                baseline.as_ref(),
                direction,
                &roles.data.test_groups(),
            )
        })
        .unwrap_or_default();
    let comparison = result::compare(context, engine, CandidateId::BASELINE, CandidateId::SEED);
    let finished_score = state.test_result(CandidateId::SEED).and(Some(&score));
    let totals = engine.sinks.recorder.totals().clone();
    EvalResult {
        kind: EVAL_KIND.into(),
        run_id: roles.task.run_id.clone(),
        status,
        stop_reason: reason,
        error: error.map(|error| error.message.clone()),
        candidate: roles.task.candidate_value(&state.seed().texts),
        score: score.mean,
        interval: score.interval,
        unbounded: roles.task.unbounded,
        metrics: evaluation
            .as_ref()
            .map(Evaluation::metrics)
            .unwrap_or_default(),
        higher_is_better: roles.task.scorer.higher_is_better,
        total_rows: roles.data.test.len(),
        scored_rows: score.scored_rows,
        skipped_rows: distinct_rows(results().filter(|row| row.is_skipped())),
        noise: evaluation.as_ref().and_then(Noise::of),
        labels: evaluation
            .as_ref()
            .and_then(|evaluation| result::labels(context, engine, evaluation)),
        gate: Gate::judge(
            &context.config.options,
            finished_score,
            comparison.as_ref(),
            &[],
            direction,
        ),
        comparison,
        usage: UsageByRole::new(&totals, context.config.prices_date.clone()),
        errors: result::error_counts(&totals, 0),
    }
}
