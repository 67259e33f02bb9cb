//! The record of a search. Applying a step is bookkeeping, and takes no decision, so replaying a
//! journal gives the same state and the same events whatever the policies have become.

mod apply;
mod evidence;
mod population;
mod round;
mod seed;
mod stalls;
mod table;
mod view;

pub use evidence::{Fact, Origin};
pub use population::{Population, Repairs};
pub use round::{ReflectionRequest, Round};
pub use seed::SeedEvidence;
pub use stalls::StallCounters;
pub use table::{RowRequest, ScoreTable};
pub use view::View;

use super::candidate::Lineage;
use super::{
    Budget, Candidate, CandidateId, Edit, Evaluation, Event, Frontier, Limits, Measured, RoundId,
    RoundPlan, Rules, ScoredRow, Snapshot, Spent, Split, Step,
};
use evidence::Evidence;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use table::{Batch, ChargedCalls};

/// When the latest merge began.
#[derive(Clone, Copy, Default)]
pub struct LastMerge {
    pub iteration: u32,
    pub validated_children: u32,
}

pub struct State {
    rules: Rules,
    limits: Limits,
    seed: Arc<Candidate>,
    lineage: Lineage,
    table: ScoreTable,
    seed_evidence: SeedEvidence,
    /// The seed's quickest good answer on a validation row.
    proven_row: Option<(RowRequest, f64)>,

    /// Begun and not yet closed, in order.
    open: VecDeque<Round>,
    undecided: BTreeSet<RoundId>,
    rounds_closed: u32,
    iterations_begun: u32,
    edits_begun: HashMap<Edit, u32>,
    last_merge: LastMerge,
    /// The rows of every batch that has begun.
    batch_rows: u64,

    /// From every decided round, from the closed ones, and from those that events have told of.
    newest: Population,
    closed: Population,
    reported: Population,
    newest_evidence: Evidence,
    closed_evidence: Evidence,

    testing: VecDeque<Batch>,
    tested: Vec<Evaluation>,
    charged_tests: ChargedCalls,
    /// What the tests had cost when none was last under way, which does not depend on timing.
    tests_usd: f64,
    unsent: Vec<ReflectionRequest>,
    events: Vec<Event>,
}

impl State {
    /// It starts with the seed's validation under way, as round 0.
    pub fn new(rules: Rules, limits: Limits, seed: Vec<String>) -> Self {
        let mut lineage = Lineage::default();
        let started = Event::Started(Budget {
            limits: limits.clone(),
            spent: Spent::default(),
            call_counts: rules.call_counts(),
        });
        let mut state = Self {
            seed: lineage.add(Candidate::seed(seed), 0),
            lineage,
            table: ScoreTable::new(&rules),
            seed_evidence: SeedEvidence::default(),
            proven_row: None,
            open: VecDeque::new(),
            undecided: BTreeSet::new(),
            rounds_closed: 0,
            iterations_begun: 0,
            edits_begun: HashMap::new(),
            last_merge: LastMerge::default(),
            batch_rows: 0,
            newest: Population::new(&rules),
            closed: Population::new(&rules),
            reported: Population::new(&rules),
            newest_evidence: Evidence::default(),
            closed_evidence: Evidence::default(),
            testing: VecDeque::new(),
            tested: Vec::new(),
            charged_tests: ChargedCalls::default(),
            tests_usd: 0.0,
            unsent: Vec::new(),
            events: vec![started],
            rules,
            limits,
        };
        for step in [
            Step::Begin(RoundPlan::Validate(CandidateId::SEED)),
            Step::validate(RoundId(0)),
        ] {
            let applied = state.apply(&step);
            debug_assert!(applied.is_ok());
        }
        state
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn seed(&self) -> &Arc<Candidate> {
        &self.seed
    }

    fn next_round(&self) -> RoundId {
        RoundId(self.rounds_closed + self.open.len() as u32)
    }

    /// `None` once it has closed.
    pub fn round(&self, id: RoundId) -> Option<&Round> {
        self.open
            .get(id.0.checked_sub(self.rounds_closed)? as usize)
    }

    /// The calls that have become due and are still unanswered.
    pub fn take_requests(&mut self) -> (Vec<RowRequest>, Vec<ReflectionRequest>) {
        let mut reflections = std::mem::take(&mut self.unsent);
        reflections.retain(|request| self.awaited_reply(request.round, request.component).is_ok());
        (self.table.take_requests(), reflections)
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// The search as its events have told it so far.
    pub fn snapshot(&self) -> Snapshot {
        self.reported.snapshot(&self.limits)
    }

    /// The budget with every call that has landed, those of unfinished rounds too.
    pub fn budget(&self) -> Budget {
        Budget {
            limits: self.limits.clone(),
            call_counts: self.rules.call_counts(),
            spent: Spent {
                metric_calls: self.table.paid(),
                ..self.newest.spent
            },
        }
    }

    /// Every candidate validated so far, even if an earlier round is still open.
    pub fn frontier(&self) -> &Frontier {
        &self.newest.frontier
    }

    /// A row that the seed is known to get an answer on, to tell an outage from a bad child or row.
    pub fn proven_row(&self) -> Option<&RowRequest> {
        self.proven_row.as_ref().map(|(request, _)| request)
    }

    fn note_seed_row(&mut self, row: &ScoredRow) {
        self.seed_evidence.add(row, &self.rules);
        let ms = row.measurement.span.duration_ms;
        let is_quickest = self.proven_row.as_ref().is_none_or(|(_, best)| ms < *best);
        if is_quickest && matches!(row.measurement.measured, Measured::Scored(_)) {
            let request = RowRequest {
                cell: row.cell,
                candidate: self.seed.clone(),
                urgent: true,
            };
            self.proven_row = Some((request, ms));
        }
    }

    /// Oldest first.
    pub fn candidates(&self) -> impl Iterator<Item = &Arc<Candidate>> {
        self.lineage.candidates()
    }

    /// Every train and validation row that has landed.
    pub fn measured_rows(&self) -> impl Iterator<Item = &ScoredRow> {
        self.newest_evidence
            .facts
            .iter()
            .filter_map(|fact| match fact {
                Fact::Row(row) => Some(row),
                Fact::Child(..) => None,
            })
    }

    /// What an ending has to report out of turn, so that its events hold every verdict.
    pub fn unreported(&self) -> Vec<RoundId> {
        let decided = self.open.iter().filter(|round| round.verdict.is_some());
        decided
            .filter(|round| !round.reported)
            .map(|round| round.id)
            .collect()
    }

    /// The calls that were paid for in rounds and tests that are not finished.
    pub fn unfinished(&self) -> Event {
        let mut charged = self.reported.charged();
        let unreported = self.open.iter().filter(|round| !round.reported);
        let rounds = unreported.map(|round| round.work(&self.table, &mut charged));
        let tests = self.testing.iter().map(|batch| self.table.so_far(batch));
        Event::Unfinished(rounds.collect(), tests.collect())
    }

    pub fn test_result(&self, id: CandidateId) -> Option<&Evaluation> {
        self.tested.iter().find(|test| test.candidate.id == id)
    }

    /// Its test's results, finished or not.
    pub fn test_so_far(&self, id: CandidateId) -> Option<Evaluation> {
        let under_way = self.testing.iter().find(|batch| batch.candidate().id == id);
        under_way
            .map(|batch| self.table.so_far(batch))
            .or_else(|| self.test_result(id).cloned())
    }

    /// How many test calls are done, and how many there are.
    pub fn test_progress(&self) -> (usize, usize) {
        let done: usize = self.tested.iter().map(|test| test.rows.len()).sum();
        let asked: usize = self.testing.iter().map(Batch::row_count).sum();
        let missing: usize = self
            .testing
            .iter()
            .map(|batch| self.table.missing(batch))
            .sum();
        (done + asked - missing, done + asked)
    }

    pub fn candidates_tested(&self) -> usize {
        self.tested.len()
    }

    /// Whether its test is done or under way.
    pub fn is_tested(&self, id: CandidateId) -> bool {
        let mut under_way = self.testing.iter();
        self.test_result(id).is_some() || under_way.any(|batch| batch.candidate().id == id)
    }

    fn rows_in(&self, split: Split) -> usize {
        match split {
            Split::Train => self.rules.train_rows,
            Split::Validation => self.rules.validation_rows,
            Split::Test => 0,
        }
    }
}
