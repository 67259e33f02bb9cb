//! What a run comes to.

use super::comparison::{Comparison, Conclusion, compare_results};
use super::models::{Decision, ModelResult};
use super::score::Score;
use super::trade_offs::{TradeOff, shorter_alternative, trade_offs};
use super::{Breakdown, ErrorCounts, Gate, UsageByRole};
use crate::copying::copied_passage;
use crate::record::RunRecord;
use crate::search::metrics::{LATENCY, Metrics};
use crate::search::{
    BudgetSummary, Candidate, CandidateId, Cell, Direction, Estimate, Evaluation, Requirement,
    SEED_ID, SearchKind, Split, State, Status, StopReason, Validated,
};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

/// The odds that a winner is no better than the seed at all, if its lead is nil.
const ODDS_OF_LUCK: f64 = 3.0;

/// This is a run's `result.json`. Nothing in it depends on timing, so a reproducible run always gives the same one.
#[derive(Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct RunResult {
    #[ts(rename = "runId")]
    pub optimization_run_id: String,
    /// `failed` is seen only on an error's `result`.
    pub status: Status,
    #[ts(as = "StopReason")]
    pub stop_reason: Option<StopReason>,
    pub error: Option<String>,
    pub search: SearchKind,
    /// `'seed'` if nothing beat it.
    pub best_candidate_id: String,
    /// In the form that the seed was given in.
    #[ts(type = "C")]
    pub best_candidate: Value,
    /// Components are joined by blank lines, and a chat is JSON.
    pub best_candidate_text: String,
    /// Validation scores. They are null if the run stopped before the seed was scored.
    pub best_score: Option<f64>,
    pub seed_score: Option<f64>,
    /// The winner's likely gain on unseen rows, which allows for its having been picked. Positive is better.
    pub estimated_gain: Option<f64>,
    pub higher_is_better: bool,
    /// Scores are as the scorer gave them, and not from 0 to 1.
    pub unbounded: bool,
    /// The rows are the tasks to solve, and none is held out.
    pub fixed_tasks: bool,
    /// Means over the validation rows.
    #[ts(type = "Metrics")]
    pub seed_metrics: Metrics,
    #[ts(type = "Metrics")]
    pub best_metrics: Metrics,
    /// Validation outputs that state no single answer, and so score 0 with a built-in scorer.
    pub seed_unreadable_outputs: usize,
    pub best_unreadable_outputs: usize,
    pub requirements: Vec<String>,
    /// Those that the winner misses, on the validation rows or on the test rows.
    pub unmet_requirements: Vec<String>,
    #[serde(skip)]
    pub unmet_on_validation: Vec<String>,
    /// The candidates that no other matches in score, length and cost at once, shortest first.
    pub trade_offs: Vec<TradeOff>,
    /// A candidate that is much shorter than the winner, and as good within the noise.
    pub shorter_alternative: Option<TradeOff>,
    pub promoted_prompt_version_id: Option<String>,
    /// Present if the promotion made a new version of a profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub promoted_profile_version_id: Option<String>,
    #[serde(skip)]
    pub is_whole_set: bool,
    /// The seed and the winner on the test rows, if there are any.
    pub test: Option<Comparison>,
    #[serde(flatten)]
    pub breakdown: Breakdown,
    /// These three are present in a run over several models. The seed's figures are then those of today's model.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub models: Option<Vec<ModelResult>>,
    /// The model to switch to, or the best if there is none to match.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional, type = "string | null")]
    pub recommended: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub decision: Option<Decision>,
    /// Present if the run has test rows, and ended before they were scored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(optional, type = "true")]
    pub test_pending: bool,
    /// Present if a score to fail under or a verdict to fail on was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub gate: Option<Gate>,
    /// A passage that the winner copies from a training row.
    pub copied_passage: Option<String>,
    #[ts(type = "Budget")]
    pub budget: BudgetSummary,
    pub usage: UsageByRole,
    pub errors: ErrorCounts,
}

/// What the winner is held against: the run's own seed, or today's model.
pub(super) struct Reference<'a> {
    pub seed: &'a Candidate,
    pub validation: Option<&'a Validated>,
    pub test: Option<&'a Evaluation>,
    /// Those that the user gave.
    pub requirements: &'a [Requirement],
    /// How many prompts are held against it.
    pub finalists: usize,
}

impl RunResult {
    /// `estimates` are those of the record's state.
    pub fn of(record: &RunRecord, estimates: &[Estimate]) -> Self {
        let state = record.state;
        let seed = Reference {
            seed: state.seed(),
            validation: state.frontier().get(CandidateId::SEED).map(|seed| &**seed),
            test: state.test_result(CandidateId::SEED),
            requirements: &state.rules().requirements,
            finalists: 1,
        };
        Self::against(record, estimates, &seed)
    }

    pub(super) fn against(
        record: &RunRecord,
        estimates: &[Estimate],
        reference: &Reference,
    ) -> Self {
        let RunRecord {
            state,
            task,
            data,
            ending,
            ..
        } = *record;
        let (rules, frontier) = (state.rules(), state.frontier());
        let promotion = ending.and_then(|ending| ending.promotion.as_ref());
        let winner = promotion
            .and_then(|promotion| frontier.named(&promotion.candidate))
            .or(frontier.best());
        let best = winner.map_or(state.seed(), |winner| &winner.candidate);
        let sides = [reference.validation, winner.map(|winner| &**winner)];
        let [seed_score, best_score] =
            sides.map(|side| Some(side?.score).filter(|mean| mean.is_finite()));
        let [seed_metrics, best_metrics] = sides.map(|side| {
            side.map(|side| steady(state, &side.metrics))
                .unwrap_or_default()
        });
        let tests = reference.test.zip(state.test_result(best.id));
        let test = tests.map(|(old, new)| compare_results(record, old, new, reference.finalists));
        let test = test.map(|test| Comparison {
            seed_metrics: steady(state, &test.seed_metrics),
            best_metrics: steady(state, &test.best_metrics),
            ..test
        });
        let requirements = Vec::from_iter(reference.requirements.iter().map(ToString::to_string));
        let unmet = reference
            .requirements
            .iter()
            .filter(|required| !required.is_met(&best_metrics));
        let unmet_on_validation = Vec::from_iter(unmet.map(ToString::to_string));
        let [seed_results, best_results] = match tests {
            Some((old, new)) => [Some(old), Some(new)],
            None => sides.map(|side| Some(&side?.evaluation)),
        };
        // A seed that has won is compared with nothing.
        let seed_results =
            seed_results.filter(|old| !best_results.is_some_and(|new| std::ptr::eq(*old, new)));
        let breakdown = Breakdown::of(record, seed_results, best_results);
        let mut unmet_requirements = requirements.clone();
        unmet_requirements.retain(|required| {
            unmet_on_validation.contains(required)
                || breakdown.too_few(required).is_some()
                || test
                    .iter()
                    .any(|test| test.unmet_requirements.contains(required))
        });
        let gate = record.gates.can_fail_on_score().then(|| {
            let why_unmet = unmet_requirements.iter().map(|required| {
                (breakdown.too_few(required))
                    .unwrap_or(format!("the winner does not meet {required}"))
            });
            Gate::judge(
                record,
                final_score(record, best.id, reference.test).as_ref(),
                test.as_ref(),
                why_unmet.collect(),
            )
        });
        let unreadable = |candidate| {
            let rows = (0..data.validation.len()).map(|index| Split::Validation.row(index));
            super::labels::unreadable_outputs(
                record,
                rows.map(|row| Cell {
                    candidate,
                    row,
                    sample: 0,
                }),
            )
        };
        let eligible = frontier.eligible();
        let comparable = eligible.comparable();
        Self {
            optimization_run_id: task.run_id.clone(),
            status: record.status(),
            stop_reason: ending.map(|ending| ending.reason),
            error: ending.and_then(|ending| ending.error.clone()),
            search: rules.search,
            best_candidate_id: best.name.clone(),
            best_candidate: task.candidate_value(&best.texts),
            best_candidate_text: task.candidate_text(&best.texts),
            best_score,
            seed_score,
            estimated_gain: estimated_gain(record, best.id, estimates),
            higher_is_better: task.scorer.higher_is_better,
            unbounded: task.unbounded,
            fixed_tasks: rules.fixed_tasks,
            seed_metrics,
            best_metrics,
            seed_unreadable_outputs: unreadable(CandidateId::SEED),
            best_unreadable_outputs: unreadable(best.id),
            requirements,
            unmet_requirements,
            unmet_on_validation,
            trade_offs: trade_offs(&comparable, rules.direction),
            shorter_alternative: eligible
                .get(best.id)
                .and_then(|best| shorter_alternative(&comparable, best, rules.direction)),
            promoted_prompt_version_id: promotion
                .and_then(|promotion| promotion.prompt_version_id.clone()),
            promoted_profile_version_id: promotion
                .and_then(|promotion| promotion.profile_version_id.clone()),
            is_whole_set: task.is_whole_set(),
            test_pending: test.is_none() && !data.test.is_empty(),
            test,
            breakdown,
            models: None,
            recommended: None,
            decision: None,
            gate,
            copied_passage: if rules.fixed_tasks {
                None
            } else {
                let words = |candidate: &Candidate| task.prompt_with(&candidate.texts).text();
                copied_passage(
                    &words(best),
                    &words(reference.seed),
                    data.train.iter().map(|row| &row.value),
                )
            },
            budget: state.budget().summary(record.newer_events),
            usage: UsageByRole::of(record),
            errors: ErrorCounts::of(record),
        }
    }

    /// As `result.json` has it. For a profile with several components, Orizu reads the texts by name.
    pub fn for_orizu(&self) -> Value {
        let mut result = crate::json::to_value(self);
        if self.is_whole_set {
            result["best_candidate_text"] = self.best_candidate.clone();
        }
        result
    }

    pub fn is_changed(&self) -> bool {
        self.best_candidate_id != SEED_ID
    }

    pub fn has_better_mean(&self) -> bool {
        let scores = self.seed_score.zip(self.best_score);
        scores
            .is_none_or(|(seed, best)| Direction::of(self.higher_is_better).gain(seed, best) > 0.0)
    }

    pub fn is_proven_worse(&self) -> bool {
        self.test
            .as_ref()
            .is_some_and(|test| test.verdict == Conclusion::Worse)
    }
}

/// The metrics without the latency, where that would be all that differs between two reproducible runs.
pub(super) fn steady(state: &State, metrics: &Metrics) -> Metrics {
    let (rules, mut metrics) = (state.rules(), metrics.clone());
    if rules.reproducible
        && rules
            .requirements
            .iter()
            .all(|required| required.metric != LATENCY)
    {
        metrics.remove(LATENCY);
    }
    metrics
}

/// The fitted gain, times the chance that it is more than luck. It is never above the gain that was seen.
pub(super) fn estimated_gain(
    record: &RunRecord,
    best: CandidateId,
    estimates: &[Estimate],
) -> Option<f64> {
    let (direction, frontier) = (record.task.direction(), record.state.frontier());
    if !direction.is_bounded()
        || record.task.fixed_tasks
        || !record.data.validation_rows_in_train().is_empty()
    {
        return None;
    }
    let estimate = |id| {
        estimates
            .iter()
            .find(|estimate| estimate.candidate.id == id)
    };
    let seen = direction.gain(
        frontier.get(CandidateId::SEED)?.score,
        frontier.get(best)?.score,
    );
    let (seed, best) = (estimate(CandidateId::SEED)?, estimate(best)?);
    let is_real = 1.0 / (1.0 + ODDS_OF_LUCK * (-best.lead.powi(2) / 2.0).exp());
    Some((is_real * direction.gain(seed.score, best.score)).min(seen))
}

/// What a gate goes by: the winner's test score, or its validation score if there are no test rows.
fn final_score(record: &RunRecord, best: CandidateId, old: Option<&Evaluation>) -> Option<Score> {
    let (state, direction) = (record.state, record.task.direction());
    if record.data.test.is_empty() {
        let best = state.frontier().get(best)?;
        let has_worst_case =
            best.violations.crashes == 0 && (direction.is_bounded() || best.unscored.is_empty());
        return Some(Score {
            value: Some(best.score),
            worst_case: has_worst_case.then(|| state.frontier().sure_mean(best)),
            ..Score::default()
        });
    }
    let test = state.test_result(best)?;
    Some(Score::of(
        test,
        old.filter(|old| !std::ptr::eq(*old, test)),
        direction,
        &record.data.test_groups(),
    ))
}
