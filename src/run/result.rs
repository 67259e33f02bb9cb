//! The result of a run, from where its engine stands.

use super::Context;
use super::copying::copied_passage;
use crate::config::threads::Threads;
use crate::engine::{ConcurrencyState, Engine};
use crate::error::Error;
use crate::log::Totals;
use crate::report::{
    Comparison, ErrorCounts, Gate, LabelBreakdown, RunResult, Score, UsageByRole,
    paired_comparison, shorter_alternative, trade_offs,
};
use crate::search::metrics::{LATENCY, Metrics};
use crate::search::{
    Candidate, CandidateId, Ending, Estimate, Evaluation, Policy, SearchKind, State,
};
use crate::text;
use serde::Serialize;
use serde_json::Value;
use std::sync::Arc;

/// `result.json`, and what depends on timing or is too long for it.
#[derive(Serialize)]
pub struct Finished {
    #[serde(flatten)]
    pub result: RunResult,
    pub local_log_dir: Option<String>,
    pub pipeline: PipelineSummary,
    pub candidates: Vec<ValidatedCandidate>,
    pub partial_candidates: Vec<PartialCandidate>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub elapsed_ms: f64,
}

#[derive(Serialize)]
pub struct PipelineSummary {
    #[serde(flatten)]
    pub concurrency: ConcurrencyState,
    pub suggest_adaptive_threads: bool,
}

#[derive(Serialize)]
pub struct Identity {
    id: String,
    parent_ids: Vec<String>,
    iteration: u32,
    candidate: Value,
}

#[derive(Serialize)]
pub struct ValidatedCandidate {
    #[serde(flatten)]
    identity: Identity,
    score: f64,
    metrics: Metrics,
}

/// A candidate that a race did not validate in full.
#[derive(Serialize)]
pub struct PartialCandidate {
    #[serde(flatten)]
    identity: Identity,
    estimate: f64,
    rows: usize,
    validation_rows: usize,
}

/// The promoted candidate if there is one, else the best validated so far, else the seed.
fn winner<'a>(state: &'a State, ending: &Ending) -> (&'a Arc<Candidate>, Option<f64>) {
    let frontier = state.frontier();
    let promoted = ending
        .promotion
        .as_ref()
        .and_then(|promotion| frontier.named(&promotion.candidate));
    match promoted.or(frontier.best()) {
        Some(best) => (
            &best.candidate,
            Some(best.mean).filter(|mean| mean.is_finite()),
        ),
        None => (state.seed(), None),
    }
}

/// The odds that a winner is no better than the seed at all, if its lead is nil.
const ODDS_OF_LUCK: f64 = 3.0;

/// The fitted gain, times the chance that it is more than luck. It is never above the gain that was seen.
fn estimated_gain(state: &State, best: CandidateId, estimates: &[Estimate]) -> Option<f64> {
    let (direction, frontier) = (state.rules().direction, state.frontier());
    if !direction.is_bounded() || state.rules().fixed_tasks {
        return None;
    }
    let estimate = |id| {
        estimates
            .iter()
            .find(|estimate| estimate.candidate.id == id)
    };
    let seen = direction.gain(
        frontier.get(CandidateId::SEED)?.mean,
        frontier.get(best)?.mean,
    );
    let (seed, best) = (estimate(CandidateId::SEED)?, estimate(best)?);
    let is_real = 1.0 / (1.0 + ODDS_OF_LUCK * (-best.lead.powi(2) / 2.0).exp());
    Some((is_real * direction.gain(seed.score, best.score)).min(seen))
}

pub fn estimates(engine: &Engine) -> Vec<Estimate> {
    Policy::estimates(engine.state().view())
}

pub fn labels(
    context: &Context,
    engine: &Engine,
    evaluation: &Evaluation,
) -> Option<LabelBreakdown> {
    let field = context.config.options.expected_column();
    let (outputs, direction) = (
        &engine.sinks.recorder.outputs,
        engine.state().rules().direction,
    );
    LabelBreakdown::of(
        evaluation,
        &engine.roles.data.test,
        field,
        outputs,
        direction,
    )
}

/// `None` until both have been tested.
pub fn compare(
    context: &Context,
    engine: &Engine,
    old: CandidateId,
    new: CandidateId,
) -> Option<Comparison> {
    let state = engine.state();
    let (before, after) = (state.test_result(old)?, state.test_result(new)?);
    let (rules, data) = (state.rules(), &engine.roles.data);
    let comparison = paired_comparison(before, after, rules.direction, &data.test_groups());
    Some(Comparison {
        labels: labels(context, engine, after),
        reused: state.candidates_tested() > if old == new { 1 } else { 2 },
        left_out: comparison.left_out + data.left_out,
        unmet_requirements: after
            .unmet(&rules.requirements, before)
            .iter()
            .map(ToString::to_string)
            .collect(),
        ..comparison
    })
}

/// What a gate goes by: the winner's test score, or its validation score if there are no test rows.
fn final_score(engine: &Engine, best: CandidateId) -> Option<Score> {
    let (state, data) = (engine.state(), &engine.roles.data);
    if data.test.is_empty() {
        let best = state.frontier().get(best)?;
        return Some(Score {
            mean: Some(best.mean),
            worst_case: (best.violations.crashes == 0
                && (state.rules().direction.is_bounded() || best.unscored.is_empty()))
            .then(|| state.frontier().sure_mean(best)),
            ..Score::default()
        });
    }
    let seed = state
        .test_result(CandidateId::SEED)
        .filter(|_| best != CandidateId::SEED);
    Some(Score::of(
        state.test_result(best)?,
        seed,
        state.rules().direction,
        &data.test_groups(),
    ))
}

pub fn error_counts(totals: &Totals, reflections: u64) -> ErrorCounts {
    ErrorCounts {
        rows: totals.errored_rows,
        failed_rows: totals.failed_rows,
        scorer_failures: totals.scorer_failures,
        reflections,
    }
}

/// Without the latency, where that would be all that differs between two reproducible runs.
fn steady(state: &State, mut metrics: Metrics) -> Metrics {
    let rules = state.rules();
    if rules.reproducible
        && !rules
            .requirements
            .iter()
            .any(|required| required.metric == LATENCY)
    {
        metrics.remove(LATENCY);
    }
    metrics
}

/// Nothing here depends on timing, so a reproducible run always gives the same file.
pub fn build(
    context: &Context,
    engine: &Engine,
    estimates: &[Estimate],
    ending: &Ending,
    error: Option<&Error>,
) -> RunResult {
    let (state, roles) = (engine.state(), &engine.roles);
    let totals = engine.sinks.recorder.totals().clone();
    let (best, best_score) = winner(state, ending);
    let budget = state.budget();
    let test = compare(context, engine, CandidateId::SEED, best.id).map(|test| Comparison {
        seed_metrics: steady(state, test.seed_metrics),
        best_metrics: steady(state, test.best_metrics),
        ..test
    });
    let (rules, eligible) = (state.rules(), state.frontier().eligible());
    let metrics_of = |id| {
        state
            .frontier()
            .get(id)
            .map(|member| steady(state, member.metrics.clone()))
            .unwrap_or_default()
    };
    let best_metrics = metrics_of(best.id);
    let unmet_on_test = test
        .as_ref()
        .map_or(&[][..], |test| &test.unmet_requirements);
    let unmet_requirements: Vec<_> = (rules.requirements.iter())
        .filter(|required| {
            !required.is_met(&best_metrics) || unmet_on_test.contains(&required.to_string())
        })
        .map(ToString::to_string)
        .collect();
    let has_test_rows = !roles.data.test.is_empty();
    let comparable = eligible.comparable();
    RunResult {
        optimization_run_id: roles.task.run_id.as_str().into(),
        status: Some(ending.status),
        stop_reason: Some(ending.reason),
        error: error.map(|error| roles.secrets.scrubbed(&error.message)),
        search: state.rules().search,
        best_candidate_id: best.name.clone(),
        best_candidate: roles.task.candidate_value(&best.texts),
        best_candidate_text: Some(best.text()),
        best_score,
        seed_score: state
            .frontier()
            .get(CandidateId::SEED)
            .map(|seed| seed.mean)
            .filter(|mean| mean.is_finite()),
        estimated_gain: estimated_gain(state, best.id, estimates)
            .filter(|_| roles.data.validation_rows_in_train().is_empty()),
        higher_is_better: Some(roles.task.scorer.higher_is_better),
        unbounded: roles.task.unbounded,
        fixed_tasks: rules.fixed_tasks,
        seed_metrics: metrics_of(CandidateId::SEED),
        best_metrics,
        requirements: rules.requirements.iter().map(ToString::to_string).collect(),
        trade_offs: trade_offs(&comparable, rules.direction),
        shorter_alternative: eligible
            .get(best.id)
            .and_then(|best| shorter_alternative(&comparable, best, rules.direction)),
        promoted_prompt_version_id: ending
            .promotion
            .as_ref()
            .and_then(|promotion| promotion.prompt_version_id.clone()),
        test_pending: test.is_none() && has_test_rows,
        gate: Gate::judge(
            &context.config.options,
            final_score(engine, best.id).as_ref(),
            test.as_ref(),
            &unmet_requirements,
            rules.direction,
        ),
        unmet_requirements,
        test,
        copied_passage: copied_passage(best, state.seed(), &roles.data)
            .filter(|_| !rules.fixed_tasks),
        budget: budget.summary(context.config.profile.newer_events),
        usage: Some(UsageByRole::new(
            &totals,
            context.config.prices_date.clone(),
        )),
        errors: error_counts(&totals, budget.spent.failed_reflections),
    }
}

pub fn with_details(
    context: &Context,
    engine: &Engine,
    estimates: &[Estimate],
    result: RunResult,
    threads: Threads,
) -> Finished {
    let (state, concurrency) = (engine.state(), &engine.dispatcher.concurrency);
    let identity = |candidate: &Candidate| Identity {
        id: candidate.name.clone(),
        parent_ids: candidate.parent_names.clone(),
        iteration: candidate.id.0,
        candidate: engine.roles.task.candidate_value(&candidate.texts),
    };
    let validated = state
        .frontier()
        .members()
        .iter()
        .filter(|member| member.mean.is_finite());
    let is_racing = state.rules().search == SearchKind::Racing;
    let partial = estimates
        .iter()
        .filter(|estimate| is_racing && state.frontier().get(estimate.candidate.id).is_none());
    Finished {
        result,
        local_log_dir: engine
            .sinks
            .folder
            .as_ref()
            .map(|folder| folder.path.to_string_lossy().into()),
        pipeline: PipelineSummary {
            concurrency: concurrency.state(state),
            suggest_adaptive_threads: threads == Threads::Auto
                && concurrency.slots.were_the_bottleneck(),
        },
        candidates: validated
            .map(|member| ValidatedCandidate {
                identity: identity(&member.candidate),
                score: member.mean,
                metrics: steady(state, member.metrics.clone()),
            })
            .collect(),
        partial_candidates: partial
            .map(|estimate| PartialCandidate {
                identity: identity(&estimate.candidate),
                estimate: estimate.score,
                rows: estimate.rows,
                validation_rows: estimate.validation_rows,
            })
            .collect(),
        warnings: context.warnings.all(),
        elapsed_ms: engine.sinks.recorder.totals().elapsed_ms,
    }
}

pub fn add_warnings(Context { warnings, .. }: &Context, engine: &Engine, result: &RunResult) {
    if let Some(passage) = &result.copied_passage {
        warnings.add(format!(
            "the winner copies a passage from a training row (\"{passage}\"). It may have memorized the example, and may leak it."
        ));
    }
    if result.stop_reason.is_some_and(|reason| reason.is_failure()) {
        return;
    }
    let totals = engine.sinks.recorder.totals().clone();
    if let Some(error) = &totals.first_row_error {
        let rows = text::count(totals.errored_rows, "row");
        warnings.add(format!(
            "{rows} had errors. The first: {}",
            text::excerpt(error, 400)
        ));
    }
    if let Some(passed_over) = engine.state().frontier().passed_over() {
        warnings.add(format!(
            "candidate {} has a better validation mean ({:.3}) than the winner, but rows with no score could overturn that. Have the scorer give a score on every row.",
            passed_over.candidate.name, passed_over.mean
        ));
    }
    let population = engine.state().view().population;
    if let Some(failure) = &population.stalls.last_failure
        && population.spent.failed_reflections == population.spent.proposals
    {
        warnings.add(format!(
            "no reflection gave a new candidate. In the last one, {}.",
            failure.message
        ));
    }
    if !population.deferred.is_empty() {
        let children = text::count(population.deferred.len(), "accepted candidate");
        warnings.add(format!(
            "the budget could not validate {children}. A resume with a larger budget starts there."
        ));
    }
}
