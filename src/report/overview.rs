//! A run's record, arranged by candidate and by row, as both kinds of report show it.

use super::scores::{Call, Scores};
use super::timeline::Timeline;
use crate::record::{Part, RunRecord, SavedRun};
use crate::results::models::ModelRun;
use crate::results::{Breakdown, EvalResult, RunResult, UsageByRole};
use crate::search::{
    Candidate, CandidateId, Direction, Estimate, Evaluation, Event, Failure, Metrics, Policy,
    Reflection, RoundPlan, RoundReport, Split, Verdict, Work,
};
use serde_json::Value;

pub enum AnyResult {
    Run(Box<RunResult>),
    Eval(Box<EvalResult>),
}

/// Candidates and rows go by their places in `candidates` and `scores.rows`.
pub struct Overview<'a> {
    pub saved: &'a SavedRun,
    pub record: RunRecord<'a>,
    pub result: AnyResult,
    pub direction: Direction,
    /// Oldest first, so a parent comes before its children.
    pub candidates: Vec<Entry<'a>>,
    /// The seed or the baseline, if the winner or the candidate has one to be compared with.
    pub before: Option<usize>,
    pub after: usize,
    /// Those that gave no candidate.
    pub failed_reflections: Vec<ReflectionEntry<'a>>,
    pub scores: Scores,
    pub timeline: Timeline,
    /// In a run over several models: today's, which is the last of the candidates.
    pub today: Option<&'a Part>,
}

pub struct Entry<'a> {
    pub candidate: &'a Candidate,
    pub parents: Vec<usize>,
    /// If it was rejected: the total that it had to beat on the minibatch, and its own.
    pub rejection: Option<[f64; 2]>,
    /// Its mean, if it was run on every validation row.
    pub score: Option<f64>,
    pub estimate: Option<f64>,
    pub metrics: Metrics,
    /// Metric calls used by the end of its iteration, or of its validation.
    pub calls: u64,
    /// The train rows that the reflector saw.
    pub examples: Vec<usize>,
    pub reflections: Vec<ReflectionEntry<'a>>,
}

impl<'a> Entry<'a> {
    fn new(candidate: &'a Candidate, parents: Vec<usize>, calls: u64) -> Self {
        Self {
            candidate,
            parents,
            rejection: None,
            score: None,
            estimate: None,
            metrics: Metrics::new(),
            calls,
            examples: Vec::new(),
            reflections: Vec::new(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct ReflectionEntry<'a> {
    pub iteration: u32,
    pub component: usize,
    pub reflection: &'a Reflection,
    pub failure: Option<&'a Failure>,
}

impl<'a> Overview<'a> {
    pub fn of(saved: &'a SavedRun) -> Self {
        let models = ModelRun::of_saved(saved);
        let record = models
            .as_ref()
            .map_or_else(|| saved.record(), ModelRun::shown);
        let estimates = Policy::estimates(record.state.view());
        let result = if saved.options.is_eval() {
            AnyResult::Eval(EvalResult::of(&record).into())
        } else if let Some(models) = &models {
            AnyResult::Run(models.result(&estimates).into())
        } else {
            AnyResult::Run(RunResult::of(&record, &estimates).into())
        };
        let part = models.as_ref().and_then(ModelRun::shown_part);
        let today = models.as_ref().and_then(ModelRun::compared_with);
        let candidates = record.state.candidates().count() + usize::from(today.is_some());
        let elapsed_ms = part.map_or(record.totals.elapsed_ms, |part| {
            saved.parts()[part].replay.totals.elapsed_ms
        });
        let mut overview = Self {
            today,
            saved,
            result,
            direction: record.task.direction(),
            candidates: Vec::new(),
            before: None,
            after: 0,
            failed_reflections: Vec::new(),
            scores: Scores::new(candidates, record.task.fixed_tasks),
            timeline: Timeline::new(elapsed_ms),
            record,
        };
        overview.add_candidates(&estimates);
        for event in part.map_or(&saved.events, |part| &saved.events_of_parts[part]) {
            match event {
                Event::Round(report) => overview.add_round(&report.work, Some(report)),
                Event::Tested(test) => overview.add_calls(test, 't'),
                Event::Unfinished(rounds, tests) => {
                    rounds
                        .iter()
                        .for_each(|work| overview.add_round(work, None));
                    tests.iter().for_each(|test| overview.add_calls(test, 't'));
                }
                Event::Started(_) | Event::Resumed | Event::Ended(..) => {}
            }
        }
        overview.add_figures();
        overview.add_today();
        overview.scores.sort();
        overview
    }

    /// `None` for an eval.
    pub fn run(&self) -> Option<&RunResult> {
        match &self.result {
            AnyResult::Run(result) => Some(result),
            AnyResult::Eval(_) => None,
        }
    }

    pub fn usage(&self) -> &UsageByRole {
        match &self.result {
            AnyResult::Run(result) => &result.usage,
            AnyResult::Eval(result) => &result.usage,
        }
    }

    pub fn breakdown(&self) -> &Breakdown {
        match &self.result {
            AnyResult::Run(result) => &result.breakdown,
            AnyResult::Eval(result) => &result.breakdown,
        }
    }

    pub fn texts(&self, candidate: usize) -> &'a [String] {
        &self.candidates[candidate].candidate.texts
    }

    /// A call's output, feedback, error and trace, each null if it has none.
    pub fn texts_of(
        &self,
        Call {
            scored, candidate, ..
        }: &Call,
    ) -> [Value; 4] {
        let today = self.today.filter(|_| self.before == Some(*candidate));
        let outputs = today.map_or(self.record.outputs, |today| &today.replay.outputs);
        let answer = outputs.answer(scored.cell).unwrap_or_default();
        let feedback = outputs.notes(scored.cell).feedback.clone();
        let error = scored
            .measurement
            .error
            .as_ref()
            .map(|error| error.message.clone());
        [
            answer.output.clone(),
            feedback.into(),
            error.into(),
            answer.trace.clone(),
        ]
    }

    pub fn place_of_name(&self, name: &str) -> Option<usize> {
        self.candidates
            .iter()
            .position(|entry| entry.candidate.name == name)
    }

    fn place(&self, id: CandidateId) -> usize {
        self.candidates
            .partition_point(|entry| entry.candidate.id < id)
    }

    fn add_candidates(&mut self, estimates: &[Estimate]) {
        let state = self.record.state;
        for candidate in state.candidates() {
            let parents = candidate.parents.iter().map(|&parent| self.place(parent));
            let mut parents = Vec::from_iter(parents);
            parents.dedup();
            self.candidates.push(Entry::new(
                candidate,
                parents,
                state.budget().spent.metric_calls,
            ));
        }
        for estimate in estimates {
            let at = self.place(estimate.candidate.id);
            self.candidates[at].estimate = Some(estimate.score);
        }
    }

    /// A round that an ending cut short has no `report`.
    fn add_round(&mut self, work: &'a Work, report: Option<&'a RoundReport>) {
        let trial_letter = if matches!(work.plan, RoundPlan::RowBatch(_)) {
            'v'
        } else {
            'm'
        };
        for (evaluation, letter) in [
            (&work.parent_trial, 'm'),
            (&work.trial, trial_letter),
            (&work.validation, 'v'),
        ] {
            evaluation
                .iter()
                .for_each(|evaluation| self.add_calls(evaluation, letter));
        }
        let child = work.candidate.as_ref().map(|child| self.place(child.id));
        for (component, reflection) in &work.reflections {
            self.timeline.add('r', reflection.span);
            let failure = reflection
                .proposal
                .as_ref()
                .err()
                .or(report.and_then(|report| report.verdict.failure()));
            let list = child.map_or(&mut self.failed_reflections, |at| {
                &mut self.candidates[at].reflections
            });
            list.push(ReflectionEntry {
                iteration: work.iteration,
                component: *component,
                reflection,
                failure,
            });
        }
        let Some(entry) = child.map(|at| &mut self.candidates[at]) else {
            return;
        };
        entry.examples.extend(
            work.examples
                .iter()
                .filter_map(|&index| self.scores.place(Split::Train.row(index))),
        );
        let Some(report) = report else { return };
        if work.plan.is_iteration() || work.validation.is_some() {
            entry.calls = report.after.budget.spent.metric_calls;
        }
        entry.rejection = match (&report.verdict, &work.plan, &work.parent_trial, &work.trial) {
            (Verdict::Rejected, RoundPlan::Merge(merge), _, Some(trial)) => {
                Some([merge.bar, trial.total()])
            }
            (Verdict::Rejected, _, Some(parent), Some(trial)) => {
                Some(parent.paired_totals(trial).into())
            }
            _ => None,
        };
    }

    fn add_calls(&mut self, evaluation: &Evaluation, letter: char) {
        self.scores
            .add(self.place(evaluation.candidate.id), evaluation);
        evaluation
            .paid()
            .for_each(|row| self.timeline.add(letter, row.measurement.span));
    }

    /// Its results are what the winner's are compared with.
    fn add_today(&mut self) {
        let Some((today, best)) = self.today.and_then(|today| Some((today, today.best()?))) else {
            return;
        };
        let place = *self.before.insert(self.candidates.len());
        self.candidates.push(Entry {
            score: Some(best.score),
            metrics: best.metrics.clone(),
            ..Entry::new(&best.candidate, Vec::new(), 0)
        });
        for evaluation in [&best.evaluation].into_iter().chain(today.test()) {
            self.scores.add(place, evaluation);
        }
    }

    /// Every figure that the result also has is taken from where the result takes it.
    fn add_figures(&mut self) {
        self.scores.sort();
        for (at, entry) in self.candidates.iter_mut().enumerate() {
            let validated = self.record.state.frontier().get(entry.candidate.id);
            entry.score = validated
                .map(|member| member.score)
                .filter(|mean| mean.is_finite());
            entry.metrics = match validated {
                Some(member) => member.metrics.clone(),
                None => self.scores.metrics(at, entry.candidate),
            };
        }
        match &self.result {
            AnyResult::Run(result) => {
                self.after = self.place_of_name(&result.best_candidate_id).unwrap_or(0);
                self.before = result.is_changed().then_some(0);
            }
            AnyResult::Eval(result) => {
                self.candidates[0].score = result.score;
                if let Some(baseline) = self.candidates.get_mut(1) {
                    baseline.score = result
                        .comparison
                        .as_ref()
                        .and_then(|comparison| comparison.seed_score);
                    self.before = Some(1);
                }
            }
        }
    }
}
