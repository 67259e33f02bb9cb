//! Drives a [`Search`] on a fake clock. Answers depend only on what is asked; delays depend on `timing` too.

use super::*;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

const TOPICS: u64 = 8;

pub fn rules() -> Rules {
    Rules {
        seed: 0,
        train_rows: 30,
        validation_rows: 12,
        minibatch_size: 3,
        direction: Direction::Higher,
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

/// Each row needs one topic, in one component. The reflector adds the topic of a row that failed.
pub struct Simulation {
    pub search: Search,
    pub width: Width,
    pub timing: u64,
    /// One in this many rows, and reflections, fails.
    pub failure_rate: Option<u64>,
    pub steps: Vec<Step>,
    pub events: Vec<Event>,
    pub now: u64,
    pub paid_rows: u64,
    due: BTreeMap<(u64, u64), Step>,
    scheduled: u64,
}

impl Simulation {
    pub fn new(rules: Rules, limits: Limits, components: usize, width: usize) -> Self {
        let search = Search::new(rules, limits, vec!["0".into(); components]);
        let width = width.into();
        let (steps, events, due) = Default::default();
        Self {
            search,
            width,
            timing: 0,
            failure_rate: None,
            steps,
            events,
            now: 0,
            paid_rows: 0,
            due,
            scheduled: 0,
        }
    }

    fn fails(&self, what: impl Hash) -> bool {
        self.failure_rate
            .is_some_and(|rate| hash(what).is_multiple_of(rate))
    }

    fn topic(split: Split, row: usize, components: usize) -> (usize, String) {
        (row % components, (hash((split, row)) % TOPICS).to_string())
    }

    fn answer(&self, RowRequest { key, candidate, .. }: RowRequest) -> Step {
        let (component, topic) = Self::topic(key.split, key.row, candidate.texts.len());
        let failed = self.fails((&candidate.texts, key.row));
        let score = match candidate.texts[component].contains(&topic) {
            _ if failed => 0.0,
            true => 1.0,
            false => 0.25,
        };
        Step::Row(
            key,
            RowOutcome {
                score,
                failed,
                ..RowOutcome::default()
            }
            .into(),
        )
    }

    fn reflect(
        &self,
        ReflectionRequest {
            iteration,
            component,
            parent,
            ..
        }: ReflectionRequest,
    ) -> Step {
        let texts = &parent.candidate.texts;
        let missed = parent
            .rows
            .iter()
            .filter(|scored| scored.outcome.score < 1.0);
        let mut topics = missed.map(|scored| Self::topic(Split::Train, scored.row, texts.len()));
        let mut text: Vec<char> = texts[component].chars().collect();
        text.extend(
            topics
                .find(|(needed_in, _)| *needed_in == component)
                .iter()
                .flat_map(|(_, topic)| topic.chars()),
        );
        text.sort_unstable();
        let proposal = if self.fails(iteration) {
            Err(FailureKind::CutOff.because("cut"))
        } else {
            Ok(text.into_iter().collect())
        };
        let (prompt, response, usage, span) = Default::default();
        Step::Reflection {
            iteration,
            component,
            reflection: Reflection {
                prompt,
                response,
                proposal,
                usage,
                span,
            }
            .into(),
        }
    }

    pub fn apply(&mut self, step: Step) {
        self.steps.push(step.clone());
        self.search.apply(step).unwrap();
        self.events.extend(self.search.take_events());
    }

    pub fn run(mut self) -> Self {
        loop {
            while let Some(step) = self.search.next_step(self.width) {
                self.apply(step);
            }
            let (rows, reflections) = self.search.take_requests();
            self.paid_rows += rows.len() as u64;
            let rows: Vec<_> = rows.into_iter().map(|row| (10, self.answer(row))).collect();
            let reflections: Vec<_> = reflections
                .into_iter()
                .map(|request| (100, self.reflect(request)))
                .collect();
            for (mean, step) in rows.into_iter().chain(reflections) {
                self.scheduled += 1;
                self.due.insert(
                    (
                        self.now + 1 + hash((self.timing, self.scheduled)) % (2 * mean),
                        self.scheduled,
                    ),
                    step,
                );
            }
            let Some(((time, _), step)) = self.due.pop_first() else {
                return self;
            };
            self.now = time;
            self.apply(step);
        }
    }

    pub fn iterations(&self) -> impl Iterator<Item = &IterationReport> {
        self.events.iter().filter_map(|event| {
            if let Event::Iteration(report) = event {
                Some(&**report)
            } else {
                None
            }
        })
    }

    /// Everything that an observer of the events could tell apart.
    pub fn story(&self) -> Vec<String> {
        self.iterations()
            .map(|report| format!("{report:?}"))
            .collect()
    }
}
