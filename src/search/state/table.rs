//! The sparse table of scores, which is also the cache: requests for one text and row share a call.
//! It holds numbers. Outputs stay in the log.

use crate::search::candidate::TextDigest;
use crate::search::{
    Blame, Candidate, CandidateId, Cell, Direction, Evaluation, Measured, Measurement, MetricRules,
    Requirement, RoundId, RowId, Rules, ScoredRow, Split, metrics,
};
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct RowRequest {
    pub cell: Cell,
    pub candidate: Arc<Candidate>,
    /// One of a few rows that a decision is waiting on.
    pub urgent: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct CacheKey {
    text: TextDigest,
    row: RowId,
    /// With the cache off, a call is shared only within one candidate's part in one round.
    scope: Option<(RoundId, CandidateId)>,
}

struct Call {
    cell: Cell,
    falls_short: bool,
    candidate: Arc<Candidate>,
    measurement: Option<Arc<Measurement>>,
}

/// One candidate on some rows, perhaps still running.
pub struct Batch {
    round: RoundId,
    candidate: Arc<Candidate>,
    split: Split,
    /// Places in the table, in the order of the rows.
    calls: Vec<usize>,
    /// How many leading calls are known to have landed, so that checking stays linear.
    landed: usize,
}

impl Batch {
    pub(super) fn new(round: RoundId, candidate: Arc<Candidate>, split: Split) -> Self {
        Self {
            round,
            candidate,
            split,
            calls: Vec::new(),
            landed: 0,
        }
    }

    /// Starts the next repeat of a test. A test has no round, so that field holds the repeat, which keeps
    /// their calls apart.
    pub(super) fn start_repeat(&mut self) {
        self.round.0 += 1;
    }

    pub fn candidate(&self) -> &Arc<Candidate> {
        &self.candidate
    }

    pub fn row_count(&self) -> usize {
        self.calls.len()
    }

    pub fn is_complete(&self) -> bool {
        self.landed == self.calls.len()
    }
}

/// The calls that have been charged so far, so that a shared call is charged once.
#[derive(Clone, Default)]
pub struct ChargedCalls(Vec<bool>);

pub struct ScoreTable {
    cache_on: bool,
    fixed_tasks: bool,
    requirements: Vec<Requirement>,
    direction: Direction,
    metric: Option<Arc<MetricRules>>,
    calls: Vec<Call>,
    by_cell: HashMap<Cell, usize>,
    /// How many calls each candidate has had on each row.
    samples: HashMap<(CandidateId, RowId), u32>,
    cache: HashMap<CacheKey, usize>,
    unsent: Vec<RowRequest>,
    /// Test rows are outside the budget, and in neither count.
    waiting: u64,
    paid: u64,
}

impl ScoreTable {
    pub(super) fn new(rules: &Rules) -> Self {
        Self {
            cache_on: rules.cache,
            fixed_tasks: rules.fixed_tasks,
            requirements: rules.requirements.clone(),
            direction: rules.direction,
            metric: rules.metric.clone(),
            calls: Vec::new(),
            by_cell: HashMap::new(),
            samples: HashMap::new(),
            cache: HashMap::new(),
            unsent: Vec::new(),
            waiting: 0,
            paid: 0,
        }
    }

    /// Metric calls that are asked for and not answered.
    pub fn waiting(&self) -> u64 {
        self.waiting
    }

    /// Metric calls that are answered.
    pub fn paid(&self) -> u64 {
        self.paid
    }

    fn cache_key(&self, round: RoundId, candidate: &Candidate, row: RowId) -> CacheKey {
        let scope = match row.split {
            Split::Test => Some((round, CandidateId::SEED)),
            _ if self.cache_on => None,
            _ => Some((round, candidate.id)),
        };
        CacheKey {
            text: candidate.digest,
            row,
            scope,
        }
    }

    /// How many new calls it would take for `round` to validate `candidate` on `rows` rows.
    pub fn validation_cost(&self, round: RoundId, candidate: &Candidate, rows: usize) -> u64 {
        let keys =
            (0..rows).map(|row| self.cache_key(round, candidate, Split::Validation.row(row)));
        keys.filter(|key| !self.cache.contains_key(key)).count() as u64
    }

    pub(super) fn request(&mut self, batch: &mut Batch, rows: &[usize], urgent: bool) {
        for &index in rows {
            let is_task = self.fixed_tasks && batch.split == Split::Train;
            let row = if is_task {
                Split::Validation
            } else {
                batch.split
            }
            .row(index);
            let key = self.cache_key(batch.round, &batch.candidate, row);
            let fresh = self.calls.len();
            let call = *self.cache.entry(key).or_insert(fresh);
            if call == fresh {
                self.add_call(&batch.candidate, row, urgent);
            }
            batch.calls.push(call);
        }
        self.refresh(batch);
    }

    fn add_call(&mut self, candidate: &Arc<Candidate>, row: RowId, urgent: bool) {
        let samples = self.samples.entry((candidate.id, row)).or_default();
        let cell = Cell {
            candidate: candidate.id,
            row,
            sample: *samples,
        };
        *samples += 1;
        self.by_cell.insert(cell, self.calls.len());
        self.calls.push(Call {
            cell,
            falls_short: false,
            candidate: candidate.clone(),
            measurement: None,
        });
        self.unsent.push(RowRequest {
            cell,
            candidate: candidate.clone(),
            urgent,
        });
        self.waiting += u64::from(row.split != Split::Test);
    }

    /// The calls that have become due and are still unanswered.
    pub(super) fn take_requests(&mut self) -> Vec<RowRequest> {
        let mut requests = std::mem::take(&mut self.unsent);
        requests.retain(|request| self.get(request.cell).is_none());
        requests
    }

    /// `None` if nothing was waiting for this cell.
    pub(super) fn record(
        &mut self,
        cell: Cell,
        measurement: Arc<Measurement>,
    ) -> Option<ScoredRow> {
        let place = *self.by_cell.get(&cell)?;
        if self.calls[place].measurement.is_some() {
            return None;
        }
        if cell.row.split != Split::Test {
            self.waiting -= 1;
            self.paid += u64::from(!measurement.skipped);
        }
        let call = &mut self.calls[place];
        call.falls_short = self.requirements.iter().any(|required| {
            let value = metrics::of_row(&required.metric, &measurement, call.candidate.chars());
            value.is_some() && required.shortfall(value) > 0.0
        });
        call.measurement = Some(measurement);
        self.scored(place)
    }

    pub(super) fn refresh(&self, batch: &mut Batch) {
        let rest = batch.calls[batch.landed..].iter();
        batch.landed += rest
            .take_while(|&&place| self.calls[place].measurement.is_some())
            .count();
    }

    fn scored(&self, place: usize) -> Option<ScoredRow> {
        let call = &self.calls[place];
        let mut row = ScoredRow::new(call.cell, call.measurement.clone()?, self.direction);
        row.falls_short = call.falls_short;
        if let (Some(metric), Some(labels)) = (&self.metric, &row.measurement.labels) {
            row.merit = metric.merit(labels);
        }
        Some(row)
    }

    pub fn get(&self, cell: Cell) -> Option<ScoredRow> {
        self.scored(*self.by_cell.get(&cell)?)
    }

    /// How many of its rows have not landed.
    pub fn missing(&self, batch: &Batch) -> usize {
        let rest = batch.calls[batch.landed..].iter();
        rest.filter(|&&place| self.calls[place].measurement.is_none())
            .count()
    }

    /// The batch's results so far, in the order of its rows.
    pub fn so_far(&self, batch: &Batch) -> Evaluation {
        Evaluation {
            candidate: batch.candidate.clone(),
            split: batch.split,
            metric: self.metric.clone(),
            rows: (batch.calls.iter())
                .filter_map(|&place| self.scored(place))
                .collect(),
        }
    }

    /// The batch's results, once all have landed.
    pub fn result(&self, batch: &Batch) -> Option<Evaluation> {
        batch.is_complete().then(|| self.so_far(batch))
    }

    /// The results so far, with each call charged to the first batch that brings it here.
    pub(super) fn charge(
        &self,
        batch: &Batch,
        ChargedCalls(charged): &mut ChargedCalls,
    ) -> Evaluation {
        charged.resize(self.calls.len(), false);
        let mut rows = Vec::with_capacity(batch.calls.len());
        for &place in &batch.calls {
            if let Some(mut row) = self.scored(place) {
                row.cached = charged[place] || row.measurement.skipped;
                charged[place] = true;
                rows.push(row);
            }
        }
        Evaluation {
            candidate: batch.candidate.clone(),
            split: batch.split,
            metric: self.metric.clone(),
            rows,
        }
    }

    /// An unexplained failure is run again by whoever asks next. It leaves the cache when its round
    /// closes and not when it lands, so that who shares it does not depend on timing.
    pub(super) fn forget_unexplained(&mut self, round: RoundId, evaluation: &Evaluation) {
        for row in evaluation.paid() {
            if row.measurement.measured == Measured::Failed(Blame::Unexplained) {
                let key = self.cache_key(round, &evaluation.candidate, row.cell.row);
                self.cache.remove(&key);
            }
        }
    }
}
