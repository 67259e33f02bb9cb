//! What a run over several models comes to: each one's figures, and whether to switch to one.

mod validation;

pub use validation::{cost_of_a_row, is_likely_to_pass, objection};

use super::RunResult;
use super::comparison::{Comparison, compare_results};
use super::labels::labelled;
use super::requirements::TooFewRows;
use super::run::Reference;
use super::score::Score;
use crate::options::Options;
use crate::record::{Part, Purpose, RunRecord, SavedRun, used_by};
use crate::search::metrics::LATENCY;
use crate::search::{Budget, Estimate, Evaluation, Limits, Status};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ModelAnswer {
    Switch,
    NotProven,
    Stay,
    /// There is no model to match, so the best is named.
    Best,
}

#[derive(Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct Decision {
    /// Null while the run is unfinished.
    pub answer: Option<ModelAnswer>,
    /// The model that the answer is about, and that the best candidate is for.
    pub model: Option<String>,
    /// How much worse than today a model may be.
    pub margin: Option<f64>,
    /// The expected answers are today's model's own, so a score is agreement with it, and not truth.
    pub measures_agreement: bool,
    /// If it is not proven: about how many test rows would settle it. Null if more rows may not, as after failed calls.
    pub rows_to_settle: Option<u64>,
    /// If it is a switch: what that saves, and after how many rows this run has paid for itself.
    pub saving_per_1000_rows_usd: Option<f64>,
    pub rows_to_pay_off: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ModelStatus {
    Today,
    Tested,
    Unfinished,
    Dropped,
    NotTried,
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct ModelResult {
    pub model: String,
    pub status: ModelStatus,
    /// Why it dropped out, was not tried, or could not be recommended whatever its test.
    pub reason: Option<String>,
    /// Its best prompt.
    #[ts(type = "Candidate | null")]
    pub candidate: Value,
    pub validation_score: Option<f64>,
    /// On the test rows, with its 95% confidence interval.
    pub score: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// Over today's model, on the test rows.
    pub gain: Option<f64>,
    pub gain_interval: Option<[f64; 2]>,
    pub latency_ms: Option<f64>,
    /// As its best prompt was billed on the validation rows, so its length and prompt caching are counted.
    pub cost_per_1000_rows_usd: Option<f64>,
}

/// A model whose search and test are done.
struct Tested<'a> {
    part: &'a Part,
    test: &'a Evaluation,
    /// Why the validation rows rule it out, if they do.
    objection: Option<String>,
    comparison: Option<Comparison>,
}

pub struct ModelRun<'a> {
    whole: RunRecord<'a>,
    parts: &'a [Part],
    options: &'a Options,
    limits: Limits,
    today: Option<&'a Part>,
    /// Cheapest first.
    tested: Vec<Tested<'a>>,
    /// How many of those could be recommended. A proof allows for each one's chance of passing by luck.
    finalists: usize,
}

impl<'a> ModelRun<'a> {
    /// `None` unless it is a run over several models.
    pub fn of_saved(saved: &'a SavedRun) -> Option<Self> {
        let (whole, options) = (saved.record(), &saved.options);
        let new = || Self::new(&whole, saved.parts(), options, whole.state.limits().clone());
        options.has_several_models().then(new)
    }

    pub fn new(
        whole: &RunRecord<'a>,
        parts: &'a [Part],
        options: &'a Options,
        limits: Limits,
    ) -> Self {
        let today = parts.iter().find(|part| part.purpose == Purpose::Today);
        let done = parts.iter().filter(|part| part.is_searched());
        let mut tested = Vec::from_iter(done.filter_map(|part| {
            let objection = validation::objection(whole, today, part, parts);
            Some(Tested {
                part,
                test: part.test()?,
                objection,
                comparison: None,
            })
        }));
        let cost = |one: &Tested| cost_of_a_row(one.part, parts);
        if tested.iter().all(|one| cost(one).is_some()) {
            tested.sort_by(|a, b| cost(a).unwrap_or(0.0).total_cmp(&cost(b).unwrap_or(0.0)));
        }
        let finalists = tested.iter().filter(|one| one.objection.is_none()).count();
        if let Some(todays) = today.and_then(Part::test) {
            for one in &mut tested {
                one.comparison = Some(compare_results(
                    &one.part.record(whole),
                    todays,
                    one.test,
                    finalists,
                ));
            }
        }
        Self {
            whole: whole.clone(),
            parts,
            options,
            limits,
            today,
            tested,
            finalists,
        }
    }

    /// Whether it is within the margin, and meets the requirements, going by the rows that have scores.
    fn seems_good_enough(&self, one: &Tested) -> bool {
        let required = &self.whole.state.rules().requirements;
        let gain = one
            .comparison
            .as_ref()
            .and_then(|comparison| comparison.gain);
        let todays = self.today.and_then(Part::test);
        one.objection.is_none()
            && gain
                .zip(self.whole.gates.margin())
                .is_some_and(|(gain, margin)| gain >= -margin)
            && todays.is_some_and(|todays| one.test.unmet(required, todays).is_empty())
    }

    /// About how many test rows would prove it good enough: 0 if these do, and `None` if no number would.
    fn rows_to_prove(&self, one: &Tested) -> Option<u64> {
        let comparison = one
            .comparison
            .as_ref()
            .filter(|_| self.seems_good_enough(one))?;
        let (record, margin) = (one.part.record(&self.whole), comparison.margin.as_ref()?);
        let required = &self.whole.state.rules().requirements;
        let for_margin = margin.rows_to_settle.or(margin.is_proven.then_some(0))?;
        let too_few = TooFewRows::among(required, &labelled(&record, one.test));
        let for_rates = too_few
            .iter()
            .map(|rate| (comparison.rows * rate.rows_needed).div_ceil(rate.rows.max(1)) as u64);
        Some(for_rates.fold(for_margin, u64::max))
    }

    pub fn is_switch(&self) -> bool {
        self.choice()
            .is_some_and(|(answer, _)| answer == ModelAnswer::Switch)
    }

    /// The answer, if the run were over, and the model that it is about.
    fn choice(&self) -> Option<(ModelAnswer, &Tested<'a>)> {
        let direction = self.whole.task.direction();
        let merit = |one: &&Tested| {
            (
                one.objection.is_none(),
                one.part
                    .best()
                    .map_or(f64::MIN, |best| direction.normalized(best.score)),
            )
        };
        let best = self.tested.iter().reduce(|best, one| {
            if merit(&one) > merit(&best) {
                one
            } else {
                best
            }
        })?;
        if self.today.is_none() {
            return Some((ModelAnswer::Best, best));
        }
        let in_reach = self.tested.iter().filter(|one| self.seems_good_enough(one));
        Some(
            match in_reach.min_by_key(|one| self.rows_to_prove(one).unwrap_or(u64::MAX)) {
                Some(one) if self.rows_to_prove(one) == Some(0) => (ModelAnswer::Switch, one),
                Some(one) => (ModelAnswer::NotProven, one),
                None => (ModelAnswer::Stay, best),
            },
        )
    }

    /// The part whose search the result describes: the chosen model's, or else the latest that has scores.
    pub fn shown_part(&self) -> Option<usize> {
        let chosen = self.choice().map(|(_, one)| one.part);
        let is_shown = |part: &Part| {
            chosen.map_or(part.purpose != Purpose::Answers, |chosen| {
                std::ptr::eq(part, chosen)
            })
        };
        self.parts.iter().rposition(is_shown)
    }

    /// That part's record, with the usage and the ending of the whole run.
    pub fn shown(&self) -> RunRecord<'a> {
        let own = self
            .shown_part()
            .map(|place| self.parts[place].record(&self.whole));
        let whole = RunRecord {
            totals: used_by(self.parts).0,
            ..self.whole
        };
        let prices_date = self
            .parts
            .iter()
            .find_map(|part| part.replay.prices_date.as_deref());
        own.map_or(whole.clone(), |own| RunRecord {
            task: own.task,
            state: own.state,
            outputs: own.outputs,
            prices_date,
            ..whole
        })
    }

    /// Today's model, unless that is all there is to show.
    pub fn compared_with(&self) -> Option<&'a Part> {
        self.today.filter(|_| {
            self.shown_part()
                .is_some_and(|place| self.parts[place].purpose == Purpose::Search)
        })
    }

    fn model_result(&self, model: &str) -> ModelResult {
        let part = self
            .parts
            .iter()
            .rfind(|part| part.model == model && part.purpose != Purpose::Answers);
        let tested = self.tested.iter().find(|one| one.part.model == model);
        let (status, reason) = match part {
            _ if self.options.matched() == Some(model) => (ModelStatus::Today, None),
            Some(_) if tested.is_some() => (
                ModelStatus::Tested,
                tested.and_then(|one| one.objection.clone()),
            ),
            Some(part) if part.dropped_for().is_some() => {
                (ModelStatus::Dropped, part.dropped_for().map(String::from))
            }
            Some(_) => (ModelStatus::Unfinished, None),
            None => (
                ModelStatus::NotTried,
                self.why_not_tried().map(String::from),
            ),
        };
        let (best, direction) = (part.and_then(Part::best), self.whole.task.direction());
        let score = part
            .and_then(Part::test)
            .map(|test| Score::of(test, None, direction, &self.whole.data.test_groups()))
            .unwrap_or_default();
        let comparison = tested.and_then(|one| one.comparison.as_ref());
        ModelResult {
            model: model.into(),
            status,
            reason,
            candidate: best.map_or(Value::Null, |best| {
                self.whole.task.candidate_value(&best.candidate.texts)
            }),
            validation_score: best
                .map(|best| best.score)
                .filter(|score| score.is_finite()),
            score: score.value,
            interval: score.interval,
            gain: comparison.and_then(|comparison| comparison.gain),
            gain_interval: comparison.and_then(|comparison| comparison.interval),
            latency_ms: part.and_then(|part| validation::metric(part, self.parts, LATENCY)),
            cost_per_1000_rows_usd: part
                .and_then(|part| cost_of_a_row(part, self.parts))
                .map(|cost| (1e12 * cost).round() / 1e9),
        }
    }

    fn why_not_tried(&self) -> Option<&'static str> {
        let is_likely = |one: &Tested| {
            self.today
                .is_some_and(|today| is_likely_to_pass(&self.whole, today, one.part, self.parts))
        };
        match self.whole.status() {
            Status::Succeeded if !self.is_switch() => {
                Some("a cheaper model was likely to pass. To try it, start a run without that one")
            }
            Status::Succeeded if self.tested.iter().any(is_likely) => {
                Some("a cheaper model was likely to pass")
            }
            Status::Succeeded => Some("the limit could not pay for it"),
            _ => None,
        }
    }

    fn decision(&self, models: &[ModelResult], run_cost: Option<f64>) -> Decision {
        let choice = self
            .choice()
            .filter(|_| self.whole.status() == Status::Succeeded);
        let (answer, chosen) = (choice.map(|(answer, _)| answer), choice.map(|(_, one)| one));
        let cost = |model: &str| {
            models
                .iter()
                .find(|one| one.model == model)?
                .cost_per_1000_rows_usd
        };
        let saving = match (answer, self.today, chosen) {
            (Some(ModelAnswer::Switch), Some(today), Some(one)) => cost(&today.model)
                .zip(cost(&one.part.model))
                .map(|(old, new)| old - new),
            _ => None,
        };

        Decision {
            answer,
            model: self
                .shown_part()
                .map(|place| self.parts[place].model.clone()),
            margin: self.whole.gates.margin(),
            measures_agreement: self.options.measures_agreement(),
            rows_to_settle: chosen
                .and_then(|one| self.rows_to_prove(one))
                .filter(|rows| *rows > 0),
            saving_per_1000_rows_usd: saving,
            rows_to_pay_off: saving
                .filter(|saving| *saving > 0.0)
                .zip(run_cost)
                .map(|(saving, cost)| (1000.0 * cost / saving).ceil() as u64),
        }
    }

    /// `estimates` are of the part that is shown.
    pub fn result(&self, estimates: &[Estimate]) -> RunResult {
        let (shown, today) = (self.shown(), self.compared_with());
        let reference = Reference {
            validation: today.and_then(Part::best).map(|best| &**best).or(shown
                .state
                .frontier()
                .get(crate::search::CandidateId::SEED)
                .map(|seed| &**seed)),
            test: today.and_then(Part::test),
            seed: self.whole.state.seed(),
            requirements: &self.whole.state.rules().requirements,
            finalists: self.finalists,
        };
        let mut result = RunResult::against(&shown, estimates, &reference);
        let named = self
            .options
            .matched()
            .into_iter()
            .chain(self.options.common.runner.task_models());
        let models = Vec::from_iter(named.map(|model| self.model_result(model)));
        let decision = self.decision(&models, result.usage.cost_usd);
        let is_chosen = matches!(
            decision.answer,
            Some(ModelAnswer::Switch | ModelAnswer::Best)
        );
        let budget = Budget {
            limits: self.limits.clone(),
            spent: used_by(self.parts).1,
            ..shown.state.budget()
        };
        result.budget = budget.summary(shown.newer_events);
        result.errors.reflections = budget.spent.failed_reflections;
        result.estimated_gain = None;
        result.test_pending = decision.answer.is_none();
        if let Some(gate) = result
            .gate
            .as_mut()
            .filter(|gate| gate.passed && !is_chosen && self.whole.gates.fail_if.is_some())
        {
            gate.fail("no cheaper model is proven good enough");
        }
        result.recommended = Some(decision.model.clone().filter(|_| is_chosen));
        (result.models, result.decision) = (Some(models), Some(decision));
        result
    }
}
