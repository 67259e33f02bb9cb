//! Results one by one, for policies that do not wait for whole evaluations.

use crate::search::{
    Blame, Candidate, CandidateId, Cell, Edit, LabelResult, Measured, Reflection, RoundPlan, Rules,
    ScoredRow, Split,
};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub enum Fact {
    Child(Arc<Candidate>, Origin),
    Row(ScoredRow),
}

/// How a child was made.
pub struct Origin {
    /// `None` for a merge.
    pub edit: Option<Edit>,
    /// The train rows whose results its reflector was shown.
    pub results_shown: Vec<usize>,
    pub sample: Vec<usize>,
    /// Only the iterations after these could build on it.
    pub iterations_begun: u32,
}

/// How all candidates have done on one train row.
#[derive(Default)]
pub struct RowHistory {
    pub mistakes: i32,
    pub first_success: Option<Cell>,
    /// Those that ran on it, for any candidate.
    pub components: HashSet<usize>,
}

/// What one kind of call has taken so far.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    calls: u64,
    ms: f64,
    /// The calls with a cost, and the total and the squares of those costs.
    costed: f64,
    usd: f64,
    usd_squares: f64,
    /// What a failed call costs depends on how often it was tried, and so on timing. It is in no mean.
    failed: u64,
    /// Calls that a cache answered. They would make the rest look cheaper than they are.
    free_calls: u64,
}

/// A failed call is tried again and checked with a probe, and so costs about this many.
const CALLS_PER_FAILURE: f64 = 4.0;

impl Tally {
    fn add(&mut self, usd: Option<f64>, ms: f64, failed: bool) {
        self.calls += 1;
        self.ms += ms;
        self.failed += u64::from(failed);
        if let (Some(usd), false) = (usd, failed) {
            self.costed += 1.0;
            self.usd += usd;
            self.usd_squares += usd * usd;
        }
    }

    pub fn mean_usd(self) -> Option<f64> {
        (self.calls + self.free_calls > 0).then(|| self.usd / self.costed.max(1.0))
    }

    /// `None` until a call has had a cost.
    pub fn known_mean_usd(self) -> Option<f64> {
        (self.costed > 0.0).then(|| self.usd / self.costed)
    }

    pub fn deviation_usd(self) -> f64 {
        let variance = self
            .known_mean_usd()
            .map(|mean| self.usd_squares / self.costed - mean * mean);
        variance.unwrap_or(0.0).max(0.0).sqrt()
    }

    /// About what they have all cost, by a count that timing does not change.
    pub fn steady_total_usd(self) -> f64 {
        (self.calls as f64 + (CALLS_PER_FAILURE - 1.0) * self.failed as f64)
            * self.mean_usd().unwrap_or(0.0)
    }

    /// How many times what the rows that worked cost was spent on rows in all.
    pub fn overhead(self, spent_usd: f64) -> f64 {
        let worked = (self.calls - self.failed) as f64 * self.mean_usd().unwrap_or(0.0);
        if self.failed > 0 && worked > 0.0 {
            (spent_usd / worked).max(1.0)
        } else {
            1.0
        }
    }

    pub fn mean_ms(self) -> Option<f64> {
        (self.calls > 0).then(|| self.ms / self.calls as f64)
    }
}

#[derive(Default)]
pub struct Evidence {
    /// It only grows, so a reader can keep its place. Test rows are never in it.
    pub facts: Vec<Fact>,
    pub rows: Tally,
    /// Of every candidate but the seed.
    pub childrens_rows: Tally,
    rows_by_candidate: HashMap<CandidateId, Tally>,
    pub reflections: Tally,
    /// The train rows that the reflector will not take.
    pub refused_rows: HashSet<usize>,
    /// Oldest first.
    mistakes: HashMap<CandidateId, Vec<Cell>>,
    /// The places in `facts` of each candidate's results that have labels.
    labelled: HashMap<CandidateId, Vec<usize>>,
    children: HashMap<CandidateId, Vec<CandidateId>>,
    /// Each candidate's first error that may be its own doing, and that a reflector may see. One on a validation
    /// row might quote it, so it counts only once another row has had the same.
    pub errors: HashMap<CandidateId, Cell>,
    validation_errors: HashMap<(CandidateId, String), usize>,
    pub train_rows: HashMap<usize, RowHistory>,
    /// The components that the runner has said it ran, and whether it has named none for some answer.
    reported_components: HashSet<usize>,
    has_unreported_rows: bool,
}

impl Evidence {
    pub(super) fn add_row(&mut self, row: &ScoredRow, rules: &Rules) {
        if row.cell.row.split == Split::Test {
            return;
        }
        let measurement = &row.measurement;
        let usd = measurement.usage().cost_usd;
        if measurement.task_usage.cache_hits.is_some() && usd.is_none() {
            self.rows.free_calls += 1;
        } else if !measurement.skipped {
            let own = self
                .rows_by_candidate
                .entry(row.cell.candidate)
                .or_default();
            let children =
                (row.cell.candidate != CandidateId::SEED).then_some(&mut self.childrens_rows);
            for tally in [&mut self.rows, own].into_iter().chain(children) {
                tally.add(usd, measurement.span.duration_ms, measurement.call_failed());
            }
        }
        let is_train = row.cell.row.split == Split::Train || rules.fixed_tasks;
        if is_train && row.is_evidence() {
            let history = self.train_rows.entry(row.cell.row.index).or_default();
            history.components.extend(&measurement.components_run);
            if row.is_mistake(rules.direction) {
                history.mistakes += 1;
                self.mistakes
                    .entry(row.cell.candidate)
                    .or_default()
                    .push(row.cell);
            } else {
                history.first_success.get_or_insert(row.cell);
            }
        }
        self.note_error(row, is_train);
        self.reported_components.extend(&measurement.components_run);
        self.has_unreported_rows |= !measurement.failed() && measurement.components_run.is_empty();
        if measurement.labels.is_some() && row.is_evidence() {
            let places = self.labelled.entry(row.cell.candidate).or_default();
            places.push(self.facts.len());
        }
        self.facts.push(Fact::Row(row.clone()));
    }

    pub fn label_results(&self, candidate: CandidateId) -> Vec<&LabelResult> {
        let places = self.labelled.get(&candidate).into_iter().flatten();
        let result = |&place: &usize| match &self.facts[place] {
            Fact::Row(row) => row.measurement.labels.as_ref(),
            Fact::Child(..) => None,
        };
        places.filter_map(result).collect()
    }

    fn note_error(
        &mut self,
        ScoredRow {
            cell, measurement, ..
        }: &ScoredRow,
        is_train: bool,
    ) {
        let is_excused = matches!(
            measurement.measured,
            Measured::Failed(Blame::Row | Blame::Unexplained)
        );
        let Some(error) = measurement
            .error
            .as_ref()
            .filter(|_| !is_excused && !self.errors.contains_key(&cell.candidate))
        else {
            return;
        };
        let key = (cell.candidate, error.reason().to_string());
        if is_train
            || *self.validation_errors.entry(key).or_insert(cell.row.index) != cell.row.index
        {
            self.errors.insert(cell.candidate, *cell);
        }
    }

    /// Whether the component had a part in this result. A runner may report only the components that do not
    /// always run, so a row with no report is put down to those that it never names.
    pub fn ran_on(&self, row: &ScoredRow, component: usize) -> bool {
        match &row.measurement.components_run[..] {
            [] => row.measurement.failed() || !self.reported_components.contains(&component),
            reported => reported.contains(&component),
        }
    }

    /// Every answer so far has named the components that ran, and none has named this one.
    pub fn never_ran(&self, component: usize) -> bool {
        !self.has_unreported_rows
            && !self.reported_components.is_empty()
            && !self.reported_components.contains(&component)
    }

    pub fn is_reported(&self, component: usize) -> bool {
        self.reported_components.contains(&component)
    }

    pub(super) fn add_reflection(&mut self, reflection: &Reflection) {
        self.reflections.add(
            reflection.usage.cost_usd,
            reflection.span.duration_ms,
            false,
        );
        self.refused_rows.extend(&reflection.refused_rows);
    }

    pub fn rows_of(&self, candidate: CandidateId) -> Tally {
        self.rows_by_candidate
            .get(&candidate)
            .copied()
            .unwrap_or_default()
    }

    pub(super) fn add_child(
        &mut self,
        child: &Arc<Candidate>,
        plan: &RoundPlan,
        results_shown: &[usize],
        iterations_begun: u32,
    ) {
        if let [parent] = child.parents[..] {
            self.children.entry(parent).or_default().push(child.id);
        }
        let mutation = plan.mutation();
        let origin = Origin {
            edit: mutation.map(|mutation| mutation.edit),
            results_shown: results_shown.to_vec(),
            sample: mutation
                .map(|mutation| mutation.sample.clone())
                .unwrap_or_default(),
            iterations_begun,
        };
        self.facts.push(Fact::Child(child.clone(), origin));
    }

    /// The train rows that it is known to get wrong.
    pub fn mistakes(&self, candidate: CandidateId) -> &[Cell] {
        self.mistakes.get(&candidate).map_or(&[], Vec::as_slice)
    }

    /// What reflection has made of it, oldest first.
    pub fn children(&self, parent: CandidateId) -> &[CandidateId] {
        self.children.get(&parent).map_or(&[], Vec::as_slice)
    }
}
