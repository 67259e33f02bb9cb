//! Drives a search on a fake clock. Answers depend only on what is asked, and delays on `timing`
//! too. Every step goes through the journal's serialization before it is applied.

use super::*;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

const TOPICS: u64 = 8;
pub const ROW_USD: f64 = 0.001;
const REFLECTION_USD: f64 = 0.01;
const REFLECTION_MS: u64 = 100;

pub fn rules() -> Rules {
    Rules {
        search: SearchKind::Gepa,
        seed: 0,
        train_rows: 30,
        validation_rows: 12,
        minibatch_size: 3,
        direction: Direction::Higher,
        fixed_tasks: false,
        seed_may_score_zero: false,
        frozen: Vec::new(),
        requirements: Vec::new(),
        examples: None,
        train_labels: Vec::new(),
        carried: Vec::new(),
        tests_only_the_winner: false,
        metric: None,
        strategy: Strategy::Pareto,
        epsilon: 0.1,
        prune: true,
        best: BestRule::Mean,
        acceptance: Acceptance::Strict,
        tolerance: 1e-9,
        component_selector: ComponentSelector::RoundRobin,
        merge: false,
        cache: true,
        skip_perfect: true,
        refuse_duplicates: true,
        stop_when_stuck: true,
        show_other_candidates: true,
        overlap: true,
        favour_front_runner: true,
        reproducible: false,
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The seed's results on the first validation rows.
pub fn evaluation(results: &[Measured]) -> Evaluation {
    let row = |(index, &measured): (usize, &Measured)| {
        let cell = Cell {
            candidate: CandidateId::SEED,
            row: Split::Validation.row(index),
            sample: 0,
        };
        ScoredRow::new(cell, Arc::new(measured.into()), Direction::Higher)
    };
    Evaluation {
        metric: None,
        candidate: Arc::new(Candidate::seed(Vec::new())),
        split: Split::Validation,
        rows: results.iter().enumerate().map(row).collect(),
    }
}

pub trait World {
    fn measure(&mut self, request: &RowRequest) -> Measured;
    fn reflect(&mut self, request: &ReflectionRequest) -> Result<String, Failure>;
}

/// Each row needs one topic, in one component. The reflector adds the topic of a row that failed.
pub struct Topics {
    pub direction: Direction,
    /// One in this many rows, and reflections, fails.
    pub failure_rate: Option<u64>,
}

impl Topics {
    fn fails(&self, what: impl Hash) -> bool {
        self.failure_rate
            .is_some_and(|rate| hash(what).is_multiple_of(rate))
    }

    fn topic(row: RowId, components: usize) -> (usize, String) {
        (row.index % components, (hash(row) % TOPICS).to_string())
    }
}

impl World for Topics {
    fn measure(
        &mut self,
        RowRequest {
            cell, candidate, ..
        }: &RowRequest,
    ) -> Measured {
        if self.fails((&candidate.texts, cell.row.index)) {
            return Measured::Failed([Blame::Candidate, Blame::Row][cell.row.index % 2]);
        }
        let (component, topic) = Self::topic(cell.row, candidate.texts.len());
        let partial = (1 + cell.row.index % 7) as f64 / 15.0;
        let score = if candidate.texts[component].contains(&topic) {
            1.0
        } else {
            partial
        };
        Measured::Scored(self.direction.normalized(score))
    }

    fn reflect(&mut self, request: &ReflectionRequest) -> Result<String, Failure> {
        if self.fails(request.round) {
            return Err(FailureKind::CutOff.because("cut"));
        }
        let texts = &request.parent.candidate.texts;
        let missed = request
            .parent
            .rows
            .iter()
            .filter(|row| row.is_mistake(self.direction));
        let mut topics = missed.map(|row| Self::topic(row.cell.row, texts.len()));
        let mut text: Vec<char> = texts[request.component].chars().collect();
        if let Some((_, topic)) = topics.find(|(needed_in, _)| *needed_in == request.component) {
            text.extend(topic.chars());
        }
        text.sort_unstable();
        Ok(text.into_iter().collect())
    }
}

pub struct Simulation {
    pub state: State,
    policy: Policy,
    pub world: Box<dyn World>,
    pub iterations_at_once: IterationsAtOnce,
    pub slots: usize,
    pub timing: u64,
    /// How long the first reflection takes, on average.
    pub first_reflection_ms: u64,
    pub steps: Vec<Step>,
    pub events: Vec<Event>,
    pub now: u64,
    pub paid_rows: u64,
    pub cost_usd: f64,
    due: BTreeMap<(u64, u64), Step>,
    waiting: Vec<RowRequest>,
    running: usize,
    scheduled: u64,
}

impl Simulation {
    pub fn new(rules: Rules, limits: Limits, components: usize, iterations_at_once: usize) -> Self {
        Self {
            policy: Policy::new(&rules),
            world: Box::new(Topics {
                direction: rules.direction,
                failure_rate: None,
            }),
            state: State::new(rules, limits, vec!["0".into(); components]),
            iterations_at_once: iterations_at_once.into(),
            slots: 64,
            timing: 0,
            first_reflection_ms: REFLECTION_MS,
            steps: Vec::new(),
            events: Vec::new(),
            now: 0,
            paid_rows: 0,
            cost_usd: 0.0,
            due: BTreeMap::new(),
            waiting: Vec::new(),
            running: 0,
            scheduled: 0,
        }
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            iterations_at_once: self.iterations_at_once,
            slots: self.slots,
            elapsed_ms: self.now as f64,
            cost_usd: self.cost_usd,
            test_rows: 0.0,
        }
    }

    pub fn next_step(&mut self) -> Option<Step> {
        let conditions = self.conditions();
        self.policy.next(self.state.view(), &conditions)
    }

    pub fn finished(&mut self) -> Option<StopReason> {
        let conditions = self.conditions();
        self.policy.finished(self.state.view(), &conditions)
    }

    pub fn apply(&mut self, step: Step) {
        let stored: Step = serde_json::from_str(&serde_json::to_string(&step).unwrap()).unwrap();
        self.state.apply(&stored).unwrap();
        self.cost_usd += match step {
            Step::Measured { .. } => ROW_USD,
            Step::Replied { .. } => REFLECTION_USD,
            _ => 0.0,
        };
        self.steps.push(step);
        self.events.extend(self.state.take_events());
    }

    /// A call that takes about `mean` milliseconds and costs `usd`.
    fn schedule(&mut self, mean: u64, usd: f64, step: impl FnOnce(Usage, Span) -> Step) {
        self.scheduled += 1;
        let delay = 1 + hash((self.timing, self.scheduled)) % (2 * mean - 1);
        let usage = Usage {
            cost_usd: Some(usd),
            ..Usage::default()
        };
        let span = Span {
            duration_ms: delay as f64,
            ..Span::default()
        };
        self.due
            .insert((self.now + delay, self.scheduled), step(usage, span));
    }

    fn start_calls(&mut self) {
        let (rows, reflections) = self.state.take_requests();
        self.waiting.extend(rows);
        while self.running < self.slots && !self.waiting.is_empty() {
            let urgent = self.waiting.iter().position(|request| request.urgent);
            let request = self.waiting.remove(urgent.unwrap_or(0));
            let measured = self.world.measure(&request);
            self.running += 1;
            self.paid_rows += 1;
            self.schedule(10, ROW_USD, |task_usage, span| Step::Measured {
                cell: request.cell,
                measurement: Arc::new(Measurement {
                    task_usage,
                    span,
                    ..measured.into()
                }),
            });
        }
        for request in reflections {
            let proposal = self.world.reflect(&request);
            let mean_ms = std::mem::replace(&mut self.first_reflection_ms, REFLECTION_MS);
            self.schedule(mean_ms, REFLECTION_USD, |usage, span| Step::Replied {
                round: request.round,
                component: request.component,
                reflection: Arc::new(Reflection {
                    refused_rows: Vec::new(),
                    for_component: None,
                    prompt: String::new(),
                    response: String::new(),
                    proposal,
                    usage,
                    span,
                }),
            });
        }
    }

    pub fn run(mut self) -> Self {
        loop {
            while let Some(step) = self.next_step() {
                self.apply(step);
            }
            self.start_calls();
            let Some(((time, _), step)) = self.due.pop_first() else {
                return self;
            };
            self.now = time;
            self.running -= usize::from(matches!(step, Step::Measured { .. }));
            self.apply(step);
        }
    }

    pub fn rounds(&self) -> impl Iterator<Item = &RoundReport> {
        self.events.iter().filter_map(|event| match event {
            Event::Round(report) => Some(&**report),
            _ => None,
        })
    }

    pub fn iterations(&self) -> impl Iterator<Item = &RoundReport> {
        self.rounds()
            .filter(|report| report.work.plan.is_iteration())
    }

    /// Everything that an observer of the events could tell apart, short of timings.
    pub fn outline(&self) -> Vec<String> {
        let tell = |RoundReport {
                        work,
                        verdict,
                        after,
                        ..
                    }: &RoundReport| {
            let rows = work.evaluations().flat_map(|evaluation| &evaluation.rows);
            let rows: Vec<_> = rows
                .map(|row| (row.cell.row, row.score, row.cached))
                .collect();
            let plan = match work.plan.mutation() {
                Some(plan) => format!("{:?}", (plan.parent, &plan.others, &plan.briefing.scores)),
                None => format!("{:?}", work.plan),
            };
            format!(
                "{:?}",
                (
                    plan,
                    &work.candidate,
                    rows,
                    &work.examples,
                    verdict,
                    after.budget.spent
                )
            )
        };
        self.rounds().map(tell).collect()
    }
}
