//! Version 1 journaled only the start of an iteration, and worked out the rest again on each replay.
//! These are the rules that it used, which now write their decisions down. This file is frozen: it
//! must not follow the policies.

use super::v1_format as v1;
use crate::record::{Record, Unscored};
use crate::search::{
    Acceptance, Answer, Blame, Briefing, CandidateId, Cell, Evaluation, FailureKind, Measured,
    Measurement, Merge, Mutation, Notes, Round, RoundId, RoundPlan, RowError, Split, Stage, State,
    Step, Verdict, View,
};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

type Translated<T = ()> = Result<T, String>;

/// What later lines show of each iteration's fate.
#[derive(Default)]
pub struct Hindsight {
    validated: HashSet<u32>,
    closed: HashSet<u32>,
}

impl Hindsight {
    pub fn note(&mut self, record: &v1::Record) {
        match record {
            v1::Record::Step(v1::Step::Row(key, _)) if key.split == Split::Validation => {
                self.validated.insert(key.iteration);
            }
            v1::Record::Step(v1::Step::Close(iteration)) => drop(self.closed.insert(*iteration)),
            _ => {}
        }
    }
}

pub struct Translator {
    hindsight: Hindsight,
    state: Option<State>,
    awaited: HashMap<v1::RowKey, Cell>,
    records: Vec<Record>,
}

/// Names are `seed` and `iter-N-child-…`.
fn id(name: &str) -> CandidateId {
    let number = name
        .split('-')
        .nth(1)
        .and_then(|number| number.parse().ok());
    CandidateId(number.unwrap_or(0))
}

impl Translator {
    pub fn new(hindsight: Hindsight) -> Self {
        Self {
            hindsight,
            state: None,
            awaited: HashMap::new(),
            records: Vec::new(),
        }
    }

    pub fn translate(&mut self, record: v1::Record) -> Translated<Vec<Record>> {
        let same = match record {
            v1::Record::Step(step) => {
                self.step(step)?;
                return Ok(std::mem::take(&mut self.records));
            }
            v1::Record::Start(start) => {
                self.state = Some(State::new(
                    start.rules.clone(),
                    start.limits.clone(),
                    start.seed.clone(),
                ));
                self.note_requests(0)?;
                Record::Start(start)
            }
            v1::Record::Unscored(outcome) => Record::Unscored(Box::new(Unscored {
                rows: 1,
                task: outcome.task_usage,
                scorer: outcome.scorer_usage,
                at_ms: outcome.span.end_ms(),
                ..Unscored::default()
            })),
            v1::Record::Options(options) => Record::Options(options),
            v1::Record::Delivered(sequence) => Record::Delivered(sequence),
            v1::Record::StatusSent(status) => Record::StatusSent(status),
            v1::Record::PromotionIntent(candidate) => Record::PromotionIntent(candidate),
            v1::Record::PromotionRefused => Record::PromotionRefused,
            v1::Record::Promoted(promotion) => Record::Promoted(promotion),
        };
        Ok(vec![same])
    }

    fn state(&mut self) -> Translated<&mut State> {
        self.state.as_mut().ok_or("the run has no start".into())
    }

    fn apply(&mut self, step: Step) -> Translated {
        let state = self.state()?;
        state.apply(&step).map_err(|cause| cause.to_string())?;
        state.take_events();
        // Every round was an iteration, and test rows went under 0.
        self.note_requests(if let Step::Evaluate { round, .. } = step {
            round.0
        } else {
            0
        })?;
        self.records.push(Record::Step(step));
        Ok(())
    }

    fn note_requests(&mut self, iteration: u32) -> Translated {
        for request in self.state()?.take_requests().0 {
            let key = v1::RowKey {
                iteration,
                candidate: request.candidate.name.clone(),
                split: request.cell.row.split,
                row: request.cell.row.index,
            };
            self.awaited.insert(key, request.cell);
        }
        Ok(())
    }

    fn step(&mut self, step: v1::Step) -> Translated {
        let step = match step {
            v1::Step::Plan(plan) => return self.begin(plan),
            v1::Step::Row(key, outcome) => self.row(&key, *outcome)?,
            v1::Step::Reflection {
                iteration,
                component,
                reflection,
            } => Step::Replied {
                round: RoundId(iteration),
                component,
                reflection,
            },
            v1::Step::Close(iteration) => Step::Close(RoundId(iteration)),
            v1::Step::Test(name, rows) => Step::Test {
                candidate: id(&name),
                rows,
                extra_repeats: 0,
            },
            v1::Step::End(ending) => Step::End(ending),
            v1::Step::Resume {
                limits,
                after_failure,
            } => Step::Resume {
                limits,
                after_failure,
            },
        };
        self.apply(step)?;
        self.advance()
    }

    fn begin(&mut self, plan: v1::Plan) -> Translated {
        let round = self.state()?.view().next_round();
        let (plan, first) = match plan {
            v1::Plan::Mutate {
                parent,
                others,
                components,
                rows,
            } => {
                let first = Step::evaluate(round, Stage::Parent, Split::Train, &rows);
                let mutation = Mutation {
                    edit: Default::default(),
                    sample: Vec::new(),
                    parent: id(&parent),
                    others: others.iter().map(|name| id(name)).collect(),
                    components,
                    rows,
                    briefing: Briefing::default(),
                };
                (RoundPlan::Mutate(mutation), Some(first))
            }
            v1::Plan::Merge {
                parents,
                ancestor,
                texts,
                rows,
                bar,
            } => {
                let first = Step::evaluate(round, Stage::Trial, Split::Validation, &rows);
                let parents = parents.map(|name| id(&name));
                (
                    RoundPlan::Merge(Merge {
                        parents,
                        ancestor: id(&ancestor),
                        texts,
                        rows,
                        bar,
                    }),
                    Some(first),
                )
            }
            v1::Plan::Validate(name) => (RoundPlan::Revisit(id(&name)), None),
        };
        self.apply(Step::Begin(plan))?;
        if let Some(first) = first {
            self.apply(first)?;
        }
        self.advance()
    }

    fn row(&mut self, key: &v1::RowKey, outcome: v1::RowOutcome) -> Translated<Step> {
        let cell = self
            .awaited
            .remove(key)
            .ok_or("nothing was waiting for this row")?;
        let error = outcome.error_source.zip(outcome.error);
        let measurement = Measurement {
            labels: None,
            measured: if outcome.failed {
                Measured::Failed(Blame::Unexplained)
            } else {
                Measured::Scored(outcome.score)
            },
            unclamped: outcome.unclamped,
            metrics: Default::default(),
            components_run: Vec::new(),
            error: error.map(|(source, message)| RowError { source, message }),
            skipped: false,
            cut_off: false,
            task_usage: outcome.task_usage,
            scorer_usage: outcome.scorer_usage,
            span: outcome.span,
        };
        if !measurement.is_unanswered() {
            let answer = Answer {
                output: outcome.output,
                raw_response: outcome.raw_response,
                error: None,
                usage: outcome.task_usage,
                ..Answer::default()
            };
            let notes = Notes {
                feedback: outcome.feedback,
                scorer_response: outcome.scorer_response,
            };
            self.records.extend([
                Record::Answered {
                    cell,
                    answer: answer.into(),
                },
                Record::Noted { cell, notes },
            ]);
        }
        Ok(Step::Measured {
            cell,
            measurement: Arc::new(measurement),
        })
    }

    /// Takes every open iteration as far as the results so far allow, oldest first.
    fn advance(&mut self) -> Translated {
        let open: Vec<_> = self
            .state()?
            .view()
            .undecided()
            .map(|round| round.id)
            .collect();
        for id in open {
            while let Some(step) = self
                .state
                .as_ref()
                .and_then(|state| decide(state, id, &self.hindsight))
            {
                self.apply(step)?;
            }
        }
        Ok(())
    }
}

fn decide(state: &State, id: RoundId, hindsight: &Hindsight) -> Option<Step> {
    let (view, round) = (state.view(), state.round(id)?);
    if round.verdict.is_some() || !round.is_answered() {
        return None;
    }
    if round.validation.is_some() {
        return Some(Step::decide(id, Verdict::Validated));
    }
    let accepted = match (&round.plan, &round.trial) {
        (RoundPlan::Mutate(mutation), _) if round.reflections.is_empty() => {
            let parent = view.table.result(round.parent_trial.as_ref()?)?;
            let is_perfect = parent
                .scores()
                .all(|score| score == view.rules.direction.perfect());
            return Some(match view.rules.skip_perfect && is_perfect {
                true => Step::decide(id, Verdict::Skipped),
                false => Step::Reflect {
                    round: id,
                    examples: mutation.rows.clone(),
                },
            });
        }
        (RoundPlan::Mutate(_), _) if round.candidate.is_none() => return propose(view, round),
        (RoundPlan::Mutate(mutation), None) => {
            return Some(Step::evaluate(
                id,
                Stage::Trial,
                Split::Train,
                &mutation.rows,
            ));
        }
        (RoundPlan::Mutate(_), Some(trial)) => {
            accepts(view, round, &view.table.result(trial)?, hindsight)?
        }
        (RoundPlan::Merge(merge), Some(trial)) => {
            let total = view.table.result(trial)?.total();
            view.rules.direction.gain(merge.bar, total) >= -view.rules.tolerance
        }
        _ => true,
    };
    if !accepted {
        return Some(Step::decide(id, Verdict::Rejected));
    }
    let proposing = view
        .undecided()
        .filter(|other| other.is_proposing())
        .count();
    let total = state.budget().spent.metric_units()
        + view.table.waiting()
        + (proposing * view.rules.trial_rows()) as u64
        + view
            .table
            .validation_cost(id, round.candidate.as_ref()?, view.rules.validation_rows);
    let ceiling = view
        .limits
        .metric_calls
        .map(|limit| limit.saturating_add(view.rules.worst_iteration()));
    Some(match ceiling.is_some_and(|ceiling| total >= ceiling) {
        true => Step::decide(id, Verdict::Deferred),
        false => Step::validate(id),
    })
}

fn propose(view: View, round: &Round) -> Option<Step> {
    let mut earlier = view.undecided().take_while(|other| other.id < round.id);
    if view.rules.reproducible && earlier.any(Round::is_proposing) {
        return None;
    }
    let mut texts = round.parent_trial.as_ref()?.candidate().texts.clone();
    let mut failures = Vec::new();
    for (component, reply) in &round.reflections {
        match &reply.as_ref()?.proposal {
            Ok(text) => texts[*component].clone_from(text),
            Err(failure) => failures.push(failure.clone()),
        }
    }
    if failures.len() == round.reflections.len() {
        return Some(Step::decide(
            round.id,
            Verdict::Failed(failures.swap_remove(0)),
        ));
    }
    let twins = view.lineage.alike(&texts).filter(|member| {
        let born = member.candidate.id.0;
        let alive = match view.rules.reproducible {
            true => born < round.iteration && (born >= round.overlaps_from || !member.rejected),
            false => !member.rejected,
        };
        view.rules.refuse_duplicates && alive && member.candidate.texts == texts
    });
    let Some(twin) = twins.min_by_key(|member| member.candidate.id) else {
        return Some(Step::Propose {
            round: round.id,
            texts,
        });
    };
    let message = format!("the reply is the same as candidate {}", twin.candidate.name);
    Some(Step::decide(
        round.id,
        Verdict::Failed(FailureKind::Duplicate.because(message)),
    ))
}

fn accepts(view: View, round: &Round, child: &Evaluation, hindsight: &Hindsight) -> Option<bool> {
    let parent = view.table.result(round.parent_trial.as_ref()?)?;
    let (mut before, mut after, mut compared) = (0.0, 0.0, false);
    for (parent, child) in parent.rows.iter().zip(&child.rows) {
        if !parent.measurement.failed() {
            before += parent.score;
            after += child.score;
            compared = true;
        }
    }
    let gain = view.rules.direction.gain(before, after);
    // Version 1 read some numbers back with another last digit. With no tolerance, a run that it
    // resumed may have broken a tie the other way, and only what followed shows which.
    if view.rules.tolerance == 0.0 && gain.abs() < 1e-12 {
        let needs_rows =
            view.table
                .validation_cost(round.id, &child.candidate, view.rules.validation_rows)
                > 0;
        if hindsight.validated.contains(&round.iteration) {
            return Some(true);
        }
        if needs_rows && hindsight.closed.contains(&round.iteration) {
            return Some(false);
        }
    }
    Some(
        compared
            && match view.rules.acceptance {
                Acceptance::Strict => gain > view.rules.tolerance,
                Acceptance::OrEqual => gain >= -view.rules.tolerance,
            },
    )
}
