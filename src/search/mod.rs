//! GEPA as a state machine, with no clock, I/O or JS. Everything that changes it is a [`Step`], and the journal is
//! the list of those steps, so replaying the journal rebuilds the search and its events without a paid call.

mod budget;
mod calls;
mod candidate;
mod controller;
mod event;
mod front_runner;
mod frontier;
mod iteration;
mod knowledge;
mod merge;
mod outcome;
mod parent;
mod plan;
mod planner;
mod rng;
mod rules;
mod sampler;
mod seed;
#[cfg(test)]
pub mod simulation;
mod stop;
#[cfg(test)]
mod tests;

pub use budget::{Budget, Limits, Preset, Spent};
pub use calls::{Evaluation, RowKey, RowRequest, ScoredRow};
pub use candidate::{Candidate, SEED_ID, join};
pub use controller::{Controller, Pipeline, TargetMode, Width};
pub use event::{Ending, Event, IterationReport, Promotion, Snapshot, Status};
pub use frontier::{Frontier, Validated};
pub use iteration::{ReflectionRequest, Verdict};
pub use outcome::{ErrorSource, Failure, FailureKind, Reflection, RowOutcome, Span, Split, Usage};
pub use plan::{Merge, Plan};
pub use rng::Rng;
pub use rules::{Acceptance, BestRule, ComponentSelector, Direction, Rules, Strategy};
pub use seed::SeedEvidence;
pub use stop::StopReason;

use calls::{Batch, Calls};
use candidate::{Lineage, TextDigest};
use iteration::Iteration;
use knowledge::Knowledge;
use serde::{Deserialize, Serialize};
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use stop::Streaks;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Plan(Plan),
    Row(RowKey, Arc<RowOutcome>),
    Reflection {
        iteration: u32,
        component: usize,
        reflection: Arc<Reflection>,
    },
    /// Charges and reports the oldest open iteration. The seed's validation is number 0.
    Close(u32),
    /// Scores a candidate on this many test rows, outside the budget.
    Test(String, usize),
    End(Ending),
    Resume {
        limits: Limits,
        after_failure: bool,
    },
}

#[derive(Debug, thiserror::Error)]
#[error("the step does not follow from those before it")]
pub struct UnexpectedStep;

pub struct Search {
    pub rules: Rules,
    pub limits: Limits,
    lineage: Lineage,
    calls: Calls,
    seed: Batch,
    pub seed_evidence: SeedEvidence,
    seed_scored: bool,
    seed_closed: bool,
    /// Started and not yet closed, in order.
    open: VecDeque<Iteration>,
    /// From every finished iteration, and from the closed ones alone.
    newest: Knowledge,
    closed: Knowledge,
    spent: Spent,
    streaks: Streaks,
    merges_tried: HashSet<TextDigest>,
    children_at_last_merge: u32,
    testing: VecDeque<Batch>,
    tested: Vec<Evaluation>,
    unsent: Vec<ReflectionRequest>,
    events: Vec<Event>,
}

impl Search {
    pub fn new(rules: Rules, limits: Limits, seed: Vec<String>) -> Self {
        let (mut lineage, mut calls) = (Lineage::default(), Calls::new(rules.cache));
        let seed = lineage.add(Candidate::seed(seed), 0);
        Self {
            seed: calls.request(0, &seed, Split::Validation, 0..rules.validation_rows, false),
            seed_evidence: SeedEvidence::default(),
            seed_scored: false,
            seed_closed: false,
            open: VecDeque::new(),
            newest: Knowledge::new(&rules),
            closed: Knowledge::new(&rules),
            spent: Spent::default(),
            streaks: Streaks::default(),
            merges_tried: HashSet::new(),
            children_at_last_merge: 0,
            testing: VecDeque::new(),
            tested: Vec::new(),
            unsent: Vec::new(),
            events: vec![Event::Started(Budget {
                limits: limits.clone(),
                spent: Spent::default(),
            })],
            rules,
            limits,
            lineage,
            calls,
        }
    }

    pub fn apply(&mut self, step: Step) -> Result<(), UnexpectedStep> {
        self.take(step).ok_or(UnexpectedStep)?;
        if !self.seed_scored
            && let Some(seed) = self.calls.poll(&mut self.seed)
        {
            self.seed_scored = true;
            self.newest.frontier.add(Arc::new(Validated::from(&seed)));
        }
        self.advance();
        while let Some(batch) = self
            .testing
            .pop_front_if(|batch| self.calls.poll(batch).is_some())
        {
            let evaluation = self.calls.charge(&batch);
            self.tested.push(evaluation.clone());
            self.events.push(Event::Tested(evaluation));
        }
        Ok(())
    }

    fn take(&mut self, step: Step) -> Option<()> {
        match step {
            Step::Plan(plan) => self.start(plan)?,
            Step::Row(key, outcome) => {
                self.calls.land(&key, outcome.clone()).then_some(())?;
                if key.iteration == 0 && key.split == Split::Validation {
                    self.seed_evidence.add(&outcome, self.rules.direction);
                }
            }
            Step::Reflection {
                iteration,
                component,
                reflection,
            } => {
                *self.awaited_reflection(iteration, component)? = Some(reflection);
            }
            Step::Close(0) => self.close_seed()?,
            Step::Close(number) => self.close(number)?,
            Step::Test(id, rows) => {
                let candidate = &self.lineage.get(&id)?.candidate;
                self.testing.push_back(self.calls.request(
                    0,
                    candidate,
                    Split::Test,
                    0..rows,
                    false,
                ));
            }
            Step::End(ending) => self.events.push(Event::Ended(ending, self.snapshot())),
            Step::Resume {
                limits,
                after_failure,
            } => {
                self.limits = limits;
                if after_failure {
                    self.streaks.forgive();
                }
                self.events.push(Event::Resumed);
            }
        }
        Some(())
    }

    fn awaited_reflection(
        &mut self,
        iteration: u32,
        component: usize,
    ) -> Option<&mut Option<Arc<Reflection>>> {
        let reflections = &mut self
            .open
            .iter_mut()
            .find(|it| it.number == iteration)?
            .reflections;
        reflections
            .iter_mut()
            .find(|(c, reply)| *c == component && reply.is_none())
            .map(|(_, reply)| reply)
    }

    fn charge(&mut self, batch: &Batch) -> Evaluation {
        let evaluation = self.calls.charge(batch);
        for outcome in evaluation.paid() {
            self.spent.metric_calls += 1;
            self.spent.cost_usd += outcome.usage().cost_usd.unwrap_or(0.0);
        }
        evaluation
    }

    fn close_seed(&mut self) -> Option<()> {
        (self.seed_scored && !self.seed_closed).then_some(())?;
        let evaluation = self.charge(&self.seed.clone());
        self.seed_closed = true;
        self.spent.full_evals += 1;
        self.closed
            .frontier
            .add(Arc::new(Validated::from(&evaluation)));
        self.events
            .push(Event::SeedValidated(evaluation, self.snapshot()));
        Some(())
    }

    fn close(&mut self, number: u32) -> Option<()> {
        let verdict = self
            .open
            .front()
            .filter(|it| it.number == number && self.seed_closed)?
            .verdict()?
            .clone();
        let (it, before) = (self.open.pop_front()?, self.snapshot());
        self.closed.learn(&it, &verdict);
        let [parent_trial, child_trial, validation] =
            [&it.parent_trial, &it.child_trial, &it.validation]
                .map(|batch| Some(self.charge(batch.as_ref()?)));
        let reflections: Vec<_> = it
            .reflections
            .into_iter()
            .filter_map(|(c, reply)| Some((c, reply?)))
            .collect();
        let failure = if let Verdict::Failed(failure) = &verdict {
            Some(failure.clone())
        } else {
            None
        };
        let reflected = !reflections.is_empty();
        self.spent.iterations += 1;
        self.spent.proposals += u64::from(reflected);
        self.spent.failed_reflections += u64::from(failure.is_some());
        self.spent.full_evals += u64::from(validation.is_some());
        self.spent.cost_usd += reflections
            .iter()
            .filter_map(|(_, reply)| reply.usage.cost_usd)
            .sum::<f64>();
        let paid_rows = self.spent.metric_calls - before.budget.spent.metric_calls;
        let (plan, after) = (it.plan, self.snapshot());
        let report = IterationReport {
            number,
            plan,
            parent_trial,
            reflections,
            child_trial,
            validation,
            verdict,
            before,
            after,
        };
        self.streaks
            .record(reflected, failure.as_ref(), paid_rows, report.is_new_best());
        self.events.push(Event::Iteration(Box::new(report)));
        Some(())
    }

    fn next_number(&self) -> u32 {
        self.spent.iterations as u32 + self.open.len() as u32 + 1
    }

    /// The calls that have become due and are still unanswered.
    pub fn take_requests(&mut self) -> (Vec<RowRequest>, Vec<ReflectionRequest>) {
        let mut reflections = std::mem::take(&mut self.unsent);
        reflections.retain(|request| {
            self.awaited_reflection(request.iteration, request.component)
                .is_some()
        });
        (self.calls.take_requests(), reflections)
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            frontier: self.closed.frontier.clone(),
            budget: Budget {
                limits: self.limits.clone(),
                spent: self.spent,
            },
        }
    }

    /// The budget with every call that has landed, those of unfinished iterations too.
    pub fn budget(&self) -> Budget {
        Budget {
            limits: self.limits.clone(),
            spent: Spent {
                metric_calls: self.calls.landed,
                ..self.spent
            },
        }
    }

    /// Every candidate validated so far, even if an earlier iteration is still open.
    pub fn frontier(&self) -> &Frontier {
        &self.newest.frontier
    }

    pub fn seed(&self) -> &Arc<Candidate> {
        &self.seed.candidate
    }

    /// A row that the seed is known to get an answer on, to tell an outage from a bad row or a bad child.
    pub fn proven_row(&self) -> Option<RowRequest> {
        let (row, _) = self
            .calls
            .landed_rows(&self.seed)
            .find(|(_, outcome)| !outcome.failed)?;
        let key = RowKey {
            iteration: 0,
            candidate: SEED_ID.into(),
            split: Split::Validation,
            row,
        };
        Some(RowRequest {
            key,
            candidate: self.seed().clone(),
            urgent: true,
        })
    }

    pub fn iterations_in_flight(&self) -> usize {
        self.open.iter().filter(|it| it.verdict().is_none()).count()
    }

    pub fn deferred(&self) -> usize {
        self.newest.deferred.len()
    }

    pub fn last_reflection_failure(&self) -> Option<&Failure> {
        self.streaks.last_failure.as_ref()
    }

    pub fn test_result(&self, id: &str) -> Option<&Evaluation> {
        self.tested
            .iter()
            .find(|evaluation| evaluation.candidate.id == id)
    }

    /// Whether its test is done or under way.
    pub fn is_tested(&self, id: &str) -> bool {
        self.test_result(id).is_some() || self.testing.iter().any(|batch| batch.candidate.id == id)
    }
}
