//! What each step does to the state. Journals replay through this, so it changes only with the
//! journal's format version.

use super::table::Batch;
use super::{LastMerge, ReflectionRequest, Round, State};
use crate::search::{
    Candidate, CandidateId, Cell, Evaluation, Event, Measurement, Reflection, RoundId, RoundPlan,
    Rows, Split, Stage, Step, Verdict, Work,
};
use std::sync::Arc;

/// Why a step does not follow from those before it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum StepError {
    #[error("the step names a candidate that was never proposed")]
    UnknownCandidate,
    #[error("the step names a round that is not open")]
    UnknownRound,
    #[error("the step names a row or a component that the run does not have")]
    OutOfRange,
    #[error("the step answers a call that nothing was waiting for")]
    NotAwaited,
    #[error("the step comes out of order")]
    OutOfOrder,
}

type Applied<T = ()> = Result<T, StepError>;

fn require(holds: bool, error: StepError) -> Applied {
    if holds { Ok(()) } else { Err(error) }
}

impl State {
    pub fn apply(&mut self, step: &Step) -> Applied {
        match step {
            Step::Begin(plan) => self.begin(plan)?,
            Step::Evaluate { round, stage, rows } => self.evaluate(*round, *stage, rows)?,
            Step::Reflect { round, examples } => self.reflect(*round, examples)?,
            Step::Measured { cell, measurement } => self.measured(*cell, measurement)?,
            Step::Replied {
                round,
                component,
                reflection,
            } => {
                *self.awaited_reply(*round, *component)? = Some(reflection.clone());
                self.newest_evidence.add_reflection(reflection);
            }
            Step::Propose { round, texts } => self.propose(*round, texts)?,
            Step::Decide { round, verdict } => self.decide(*round, verdict)?,
            Step::Close(round) => self.close(*round)?,
            Step::Report(round) => self.report(*round)?,
            Step::Test {
                candidate,
                rows,
                extra_repeats,
            } => self.test(*candidate, *rows, *extra_repeats)?,
            Step::Baseline { texts } => {
                require(self.iterations_begun == 0, StepError::OutOfOrder)?;
                self.lineage.add(Candidate::baseline(texts.clone()), 0);
            }
            Step::End(ending) => self
                .events
                .push(Event::Ended(ending.clone(), self.snapshot())),
            Step::Resume {
                limits,
                after_failure,
            } => {
                self.limits = limits.clone();
                if *after_failure {
                    self.newest.stalls.reset();
                    self.closed.stalls.reset();
                    self.newest_evidence.refused_rows.clear();
                    self.closed_evidence.refused_rows.clear();
                }
                self.events.push(Event::Resumed);
            }
        }
        Ok(())
    }

    fn candidate(&self, id: CandidateId) -> Applied<Arc<Candidate>> {
        let found = self.lineage.candidate(id);
        found.cloned().ok_or(StepError::UnknownCandidate)
    }

    /// Its place in `open`.
    fn place(&self, id: RoundId) -> Applied<usize> {
        self.round(id).ok_or(StepError::UnknownRound)?;
        Ok((id.0 - self.rounds_closed) as usize)
    }

    fn undecided_place(&self, id: RoundId) -> Applied<usize> {
        require(self.undecided.contains(&id), StepError::UnknownRound)?;
        self.place(id)
    }

    fn begin(&mut self, plan: &RoundPlan) -> Applied {
        let iteration = self.iterations_begun + u32::from(plan.is_iteration());
        let overlaps_from = self.closed.spent.iterations as u32 + 1;
        let mut round = Round::new(self.next_round(), iteration, overlaps_from, plan.clone());
        let components = self.seed.texts.len();
        match plan {
            RoundPlan::Mutate(mutation) => {
                require(
                    mutation
                        .sample
                        .iter()
                        .all(|&row| row < self.rules.train_rows),
                    StepError::OutOfRange,
                )?;
                let last = mutation.components.iter().max();
                let last = last.filter(|last| **last < components);
                round.cursor = (last.ok_or(StepError::OutOfRange)? + 1) % components;
                let parent = self.lineage.get_mut(mutation.parent);
                parent.ok_or(StepError::UnknownCandidate)?.cursor = round.cursor;
                *self.edits_begun.entry(mutation.edit).or_default() += 1;
            }
            RoundPlan::Merge(merge) => {
                require(merge.texts.len() == components, StepError::OutOfRange)?;
                let first = self.candidate(merge.parents[0])?;
                let second = self.candidate(merge.parents[1])?;
                let parents = merge.parents.iter().filter_map(|&id| self.lineage.get(id));
                let cursor = parents.map(|parent| parent.cursor).max().unwrap_or(0);
                let id = CandidateId(iteration);
                let child = Candidate::child(id, &[&first, &second], merge.texts.clone());
                let child = self.lineage.add(child, cursor);
                self.newest_evidence.add_child(&child, plan, &[], iteration);
                round.candidate = Some(child);
                self.last_merge = LastMerge {
                    iteration,
                    validated_children: self.view().population.validated_children,
                };
            }
            RoundPlan::RowBatch(row_batch) => {
                round.candidate = Some(self.candidate(row_batch.candidate)?);
                self.batch_rows += row_batch.rows.len() as u64;
            }
            RoundPlan::Revisit(id) | RoundPlan::Validate(id) => {
                round.candidate = Some(self.candidate(*id)?);
            }
        }
        self.iterations_begun = iteration;
        self.undecided.insert(round.id);
        self.open.push_back(round);
        Ok(())
    }

    fn evaluate(&mut self, id: RoundId, stage: Stage, rows: &Rows) -> Applied {
        let place = self.undecided_place(id)?;
        let (split, rows) = match rows {
            Rows::Listed(split, rows) => (*split, rows.clone()),
            Rows::WholeValidation => (Split::Validation, (0..self.rules.validation_rows).collect()),
        };
        require(
            rows.iter().all(|&row| row < self.rows_in(split)),
            StepError::OutOfRange,
        )?;
        let round = &self.open[place];
        let candidate = match (stage, round.plan.mutation()) {
            (Stage::Parent, Some(mutation)) => self.candidate(mutation.parent)?,
            (Stage::Parent, None) => return Err(StepError::OutOfOrder),
            _ => round.candidate.clone().ok_or(StepError::OutOfOrder)?,
        };
        let batch = self.open[place].stage_mut(stage);
        require(
            batch.is_none() || stage == Stage::Parent,
            StepError::OutOfOrder,
        )?;
        let batch = batch.get_or_insert_with(|| Batch::new(id, candidate, split));
        self.table.request(batch, &rows, stage != Stage::Validation);
        Ok(())
    }

    fn reflect(&mut self, id: RoundId, examples: &[usize]) -> Applied {
        let place = self.undecided_place(id)?;
        let round = &self.open[place];
        let (RoundPlan::Mutate(mutation), Some(batch), []) =
            (&round.plan, &round.parent_trial, &round.reflections[..])
        else {
            return Err(StepError::OutOfOrder);
        };
        let mut parent = self.table.so_far(batch);
        parent
            .rows
            .retain(|row| examples.contains(&row.cell.row.index));
        let others = mutation.others.iter().map(|&id| self.candidate(id));
        let others = others.collect::<Applied<Vec<_>>>()?;
        let results =
            |cells: &[Cell]| Vec::from_iter(cells.iter().filter_map(|&cell| self.table.get(cell)));
        let mut attempts = Vec::new();
        for (id, cells) in &mutation.briefing.failed_attempts {
            attempts.push((self.candidate(*id)?, results(cells)));
        }
        let mut mistakes = results(&mutation.briefing.mistakes);
        mistakes.retain(|row| !examples.contains(&row.cell.row.index));
        let mut awaited = Vec::new();
        for &component in &mutation.components {
            let (mut parent, mut mistakes) = (parent.clone(), mistakes.clone());
            for rows in [&mut parent.rows, &mut mistakes] {
                rows.retain(|row| row.measurement.may_have_run(component));
            }
            if parent.rows.is_empty() && !examples.is_empty() {
                continue;
            }
            awaited.push((component, None));
            self.unsent.push(ReflectionRequest {
                round: id,
                component,
                edit: mutation.edit,
                example_place: self.rules.example_place(),
                parent,
                others: others.clone(),
                scores: mutation.briefing.scores.clone(),
                mistakes,
                attempts: attempts.clone(),
                successes: mutation.briefing.successes.clone(),
                weak_labels: mutation.briefing.weak_labels.clone(),
                sample: mutation.sample.clone(),
            });
        }
        self.open[place].reflections = awaited;
        self.open[place].examples = examples.to_vec();
        Ok(())
    }

    pub(super) fn awaited_reply(
        &mut self,
        id: RoundId,
        component: usize,
    ) -> Applied<&mut Option<Arc<Reflection>>> {
        let place = self.undecided_place(id)?;
        let mut replies = self.open[place].reflections.iter_mut();
        let awaited = replies.find(|(asked, reply)| *asked == component && reply.is_none());
        awaited.map(|(_, reply)| reply).ok_or(StepError::NotAwaited)
    }

    fn measured(&mut self, cell: Cell, measurement: &Arc<Measurement>) -> Applied {
        let row = self.table.record(cell, measurement.clone());
        let row = row.ok_or(StepError::NotAwaited)?;
        self.newest_evidence.add_row(&row, &self.rules);
        let is_seeds = cell.candidate == CandidateId::SEED && cell.row.split == Split::Validation;
        if is_seeds && self.undecided.contains(&RoundId(0)) {
            self.note_seed_row(&row);
        }
        for id in &self.undecided {
            let round = &mut self.open[(id.0 - self.rounds_closed) as usize];
            round
                .batches_mut()
                .for_each(|batch| self.table.refresh(batch));
        }
        self.finish_tests();
        Ok(())
    }

    fn propose(&mut self, id: RoundId, texts: &[String]) -> Applied {
        let place = self.undecided_place(id)?;
        let round = &self.open[place];
        let (RoundPlan::Mutate(mutation), None) = (&round.plan, &round.candidate) else {
            return Err(StepError::OutOfOrder);
        };
        require(texts.len() == self.seed.texts.len(), StepError::OutOfRange)?;
        let parent = self.candidate(mutation.parent)?;
        let child = Candidate::child(CandidateId(round.iteration), &[&parent], texts.to_vec());
        let child = self.lineage.add(child, round.cursor);
        self.newest_evidence
            .add_child(&child, &round.plan, &round.examples, self.iterations_begun);
        self.open[place].candidate = Some(child);
        Ok(())
    }

    fn decide(&mut self, id: RoundId, verdict: &Verdict) -> Applied {
        let place = self.undecided_place(id)?;
        let round = &mut self.open[place];
        let fits = round.validation.is_some() == (*verdict == Verdict::Validated);
        require(fits && round.is_answered(), StepError::OutOfOrder)?;
        round.verdict = Some(verdict.clone());
        self.undecided.remove(&id);
        self.newest.learn(
            round,
            verdict,
            &self.table,
            &self.limits,
            self.iterations_begun,
        );
        let child = round.candidate.as_ref();
        if let Some(member) = child.and_then(|child| self.lineage.get_mut(child.id)) {
            member.rejected |= *verdict == Verdict::Rejected;
        }
        Ok(())
    }

    fn report(&mut self, id: RoundId) -> Applied {
        let place = self.place(id)?;
        let round = &mut self.open[place];
        let (Some(verdict), false) = (&round.verdict, round.reported) else {
            return Err(StepError::OutOfOrder);
        };
        let report = self.reported.learn(
            round,
            verdict,
            &self.table,
            &self.limits,
            self.iterations_begun,
        );
        round.reported = true;
        self.events.push(Event::Round(Box::new(report)));
        Ok(())
    }

    fn close(&mut self, id: RoundId) -> Applied {
        require(self.place(id)? == 0, StepError::OutOfOrder)?;
        let verdict = self.open[0].verdict.clone().ok_or(StepError::OutOfOrder)?;
        if !self.open[0].reported {
            self.report(id)?;
        }
        let report = self.closed.learn(
            &self.open[0],
            &verdict,
            &self.table,
            &self.limits,
            self.iterations_begun,
        );
        self.open.pop_front();
        self.rounds_closed += 1;
        for evaluation in report.work.evaluations() {
            self.table.forget_unexplained(id, evaluation);
        }
        if self.rules.reproducible {
            self.add_closed_evidence(&report.work);
        }
        Ok(())
    }

    fn add_closed_evidence(&mut self, work: &Work) {
        let evidence = &mut self.closed_evidence;
        if let (RoundPlan::Mutate(_) | RoundPlan::Merge(_), Some(child)) =
            (&work.plan, &work.candidate)
        {
            evidence.add_child(child, &work.plan, &work.examples, self.iterations_begun);
        }
        for row in work.evaluations().flat_map(|evaluation| &evaluation.rows) {
            if !row.cached || row.measurement.skipped {
                evidence.add_row(row, &self.rules);
            }
        }
        for (_, reflection) in &work.reflections {
            evidence.add_reflection(reflection);
        }
    }

    fn test(&mut self, candidate: CandidateId, rows: usize, extra_repeats: u32) -> Applied {
        let mut batch = Batch::new(RoundId(0), self.candidate(candidate)?, Split::Test);
        let rows: Vec<_> = (0..rows).collect();
        for _ in 0..=extra_repeats {
            self.table.request(&mut batch, &rows, false);
            batch.start_repeat();
        }
        self.testing.push_back(batch);
        self.finish_tests();
        Ok(())
    }

    fn finish_tests(&mut self) {
        while let Some(batch) = self.testing.pop_front_if(|batch| {
            self.table.refresh(batch);
            batch.is_complete()
        }) {
            let evaluation = self.table.charge(&batch, &mut self.charged_tests);
            self.tested.push(evaluation.clone());
            self.events.push(Event::Tested(evaluation));
            if self.testing.is_empty() {
                let paid = self.tested.iter().flat_map(Evaluation::paid);
                self.tests_usd = paid
                    .filter_map(|row| row.measurement.usage().cost_usd)
                    .sum();
            }
        }
    }
}
