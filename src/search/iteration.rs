//! One iteration, from its plan to its verdict: evaluate, reflect, accept, validate.

use super::calls::Batch;
use super::candidate::digest;
use super::knowledge::Repairs;
use super::{
    Candidate, Evaluation, Failure, FailureKind, Plan, Reflection, Rules, Search, Split, Validated,
};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum Verdict {
    /// The parent was perfect on the minibatch.
    Skipped,
    Failed(Failure),
    Rejected,
    /// Accepted, but the budget cannot pay for its validation.
    Deferred(Arc<Candidate>),
    Validated(Arc<Validated>),
}

impl Verdict {
    pub fn accepted(&self) -> bool {
        matches!(self, Self::Deferred(_) | Self::Validated(_))
    }
}

#[derive(Debug)]
pub struct ReflectionRequest {
    pub iteration: u32,
    pub component: usize,
    pub parent: Evaluation,
    pub others: Vec<Arc<Candidate>>,
}

enum Phase {
    ScoringParent,
    Reflecting,
    ScoringChild,
    Validating,
    Done(Verdict),
}

pub struct Iteration {
    pub number: u32,
    pub plan: Plan,
    phase: Phase,
    /// The oldest iteration that was still open when this one began.
    overlaps_from: u32,
    /// The component cursor that its child inherits.
    cursor: usize,
    pub parent_trial: Option<Batch>,
    /// By component.
    pub reflections: Vec<(usize, Option<Arc<Reflection>>)>,
    pub child_trial: Option<Batch>,
    /// Zero until its child has been tried.
    pub repairs: Repairs,
    pub validation: Option<Batch>,
}

impl Iteration {
    pub fn verdict(&self) -> Option<&Verdict> {
        if let Phase::Done(verdict) = &self.phase {
            Some(verdict)
        } else {
            None
        }
    }

    pub fn validating(&self) -> Option<&Arc<Candidate>> {
        self.validation
            .as_ref()
            .filter(|_| matches!(self.phase, Phase::Validating))
            .map(|batch| &batch.candidate)
    }

    pub fn is_on_trial(&self) -> bool {
        self.is_proposing() || matches!(self.phase, Phase::ScoringChild)
    }

    fn is_proposing(&self) -> bool {
        matches!(self.phase, Phase::ScoringParent | Phase::Reflecting)
    }

    /// Budget that it will use, but has not yet asked for.
    pub fn promised_units(&self, rules: &Rules) -> u64 {
        match self.phase {
            Phase::ScoringParent | Phase::Reflecting => rules.trial_rows() as u64,
            Phase::Done(Verdict::Failed(_)) => 1,
            _ => 0,
        }
    }
}

impl Search {
    /// `None` if the plan does not fit this search.
    pub(super) fn start(&mut self, plan: Plan) -> Option<()> {
        let number = self.next_number();
        let mut it = Iteration {
            number,
            plan: plan.clone(),
            phase: Phase::ScoringParent,
            overlaps_from: self.open.front().map_or(number, |oldest| oldest.number),
            cursor: 0,
            parent_trial: None,
            reflections: Vec::new(),
            child_trial: None,
            repairs: Repairs::default(),
            validation: None,
        };
        let within = |indexes: &[usize], count: usize| {
            indexes.iter().all(|&index| index < count).then_some(())
        };
        let components = self.seed.candidate.texts.len();
        match plan {
            Plan::Mutate(mutation) => {
                within(&mutation.rows, self.rules.train_rows)
                    .and(within(&mutation.components, components))?;
                let parent = self.lineage.get_mut(&mutation.parent)?;
                parent.cursor = (mutation.components.last()? + 1) % components;
                it.cursor = parent.cursor;
                it.parent_trial = Some(self.calls.request(
                    number,
                    &parent.candidate,
                    Split::Train,
                    mutation.rows,
                    true,
                ));
            }
            Plan::Merge(merge) => {
                within(&merge.rows, self.rules.validation_rows)
                    .filter(|()| merge.texts.len() == components)?;
                let cursor = merge
                    .parents
                    .iter()
                    .filter_map(|id| self.lineage.get(id))
                    .map(|m| m.cursor)
                    .max()?;
                let child = self.lineage.add(
                    Candidate::child(number, merge.parents.into(), merge.texts),
                    cursor,
                );
                self.merges_tried.insert(child.digest);
                self.children_at_last_merge = self.knowledge().validated_children;
                it.child_trial =
                    Some(
                        self.calls
                            .request(number, &child, Split::Validation, merge.rows, true),
                    );
                it.phase = Phase::ScoringChild;
            }
            Plan::Validate(id) => {
                let child = self.lineage.get(&id)?.candidate.clone();
                it.phase = self.validate(&mut it, child);
            }
        }
        self.open.push_back(it);
        Some(())
    }

    /// Takes every open iteration as far as the results so far allow, oldest first.
    pub(super) fn advance(&mut self) {
        for position in 0..self.open.len() {
            let Some(mut it) = self.open.remove(position) else {
                continue;
            };
            let earlier_proposing = self.open.iter().take(position).any(Iteration::is_proposing);
            while let Some(phase) = self.next_phase(&mut it, earlier_proposing) {
                if let Phase::Done(verdict) = &phase {
                    self.newest.learn(&it, verdict);
                }
                it.phase = phase;
            }
            self.open.insert(position, it);
        }
    }

    /// `None` while the iteration has to wait.
    fn next_phase(&mut self, it: &mut Iteration, earlier_proposing: bool) -> Option<Phase> {
        Some(match it.phase {
            Phase::ScoringParent => {
                let parent = self.calls.poll(it.parent_trial.as_mut()?)?;
                if self.rules.skip_perfect
                    && parent
                        .scores()
                        .all(|score| score == self.rules.direction.perfect())
                {
                    return Some(Phase::Done(Verdict::Skipped));
                }
                self.reflect(it, &parent)?
            }
            // Which of two equal replies is the duplicate must not depend on which came first.
            Phase::Reflecting if self.rules.reproducible && earlier_proposing => return None,
            Phase::Reflecting => match self.propose(it)? {
                Ok(child) => self.try_child(it, &child)?,
                Err(failure) => Phase::Done(Verdict::Failed(failure)),
            },
            Phase::ScoringChild => {
                let child = self.calls.poll(it.child_trial.as_mut()?)?;
                if !self.accepts(it, &child)? {
                    self.lineage.get_mut(&child.candidate.id)?.rejected = true;
                    return Some(Phase::Done(Verdict::Rejected));
                }
                self.validate(it, child.candidate)
            }
            Phase::Validating => {
                let validation = self.calls.poll(it.validation.as_mut()?)?;
                Phase::Done(Verdict::Validated(Arc::new(Validated::from(&validation))))
            }
            Phase::Done(_) => return None,
        })
    }

    fn reflect(&mut self, it: &mut Iteration, parent: &Evaluation) -> Option<Phase> {
        let Plan::Mutate(mutation) = &it.plan else {
            return None;
        };
        for &component in &mutation.components {
            let others = mutation.others.iter().filter_map(|id| self.lineage.get(id));
            let others = others.map(|member| member.candidate.clone()).collect();
            self.unsent.push(ReflectionRequest {
                iteration: it.number,
                component,
                parent: parent.clone(),
                others,
            });
            it.reflections.push((component, None));
        }
        Some(Phase::Reflecting)
    }

    /// One usable reply is enough for a child: the others were paid for, but need not sink it.
    fn propose(&mut self, it: &Iteration) -> Option<Result<Arc<Candidate>, Failure>> {
        let replies = it
            .reflections
            .iter()
            .map(|(component, reply)| Some((*component, &reply.as_ref()?.proposal)));
        let replies: Vec<_> = replies.collect::<Option<_>>()?;
        if replies.iter().all(|(_, proposal)| proposal.is_err()) {
            return replies.first()?.1.clone().err().map(Err);
        }
        let parent = &it.parent_trial.as_ref()?.candidate;
        let mut texts = parent.texts.clone();
        for (component, proposal) in replies {
            if let Ok(text) = proposal {
                texts[component].clone_from(text);
            }
        }
        if let Some(twin) = self.twin(it, &texts) {
            return Some(Err(FailureKind::Duplicate
                .because(format!("the reply is the same as candidate {twin}"))));
        }
        Some(Ok(self.lineage.add(
            Candidate::child(it.number, vec![parent.id.clone()], texts),
            it.cursor,
        )))
    }

    /// A validated or in-flight candidate with the same texts.
    fn twin(&self, it: &Iteration, texts: &[String]) -> Option<&str> {
        let digest = self.rules.refuse_duplicates.then(|| digest(texts))?;
        let twins = self.lineage.members().filter(|member| {
            let born = member.candidate.iteration;
            let alive = match self.rules.reproducible {
                true => born < it.number && (born >= it.overlaps_from || !member.rejected),
                false => !member.rejected,
            };
            alive && member.candidate.digest == digest
        });
        twins
            .min_by_key(|member| member.candidate.iteration)
            .map(|member| member.candidate.id.as_str())
    }

    fn try_child(&mut self, it: &mut Iteration, child: &Arc<Candidate>) -> Option<Phase> {
        let Plan::Mutate(mutation) = &it.plan else {
            return None;
        };
        it.child_trial =
            Some(
                self.calls
                    .request(it.number, child, Split::Train, mutation.rows.clone(), true),
            );
        Some(Phase::ScoringChild)
    }

    fn accepts(&self, it: &mut Iteration, child: &Evaluation) -> Option<bool> {
        if let Plan::Merge(merge) = &it.plan {
            return Some(
                self.rules.direction.gain(merge.bar, child.total()) >= -self.rules.tolerance,
            );
        }
        let parent = self.calls.poll(it.parent_trial.as_mut()?)?;
        // A row that the parent never got to answer is no evidence that the child is better.
        let fair = parent
            .rows
            .iter()
            .zip(&child.rows)
            .filter(|(parent, _)| !parent.outcome.failed);
        let scores: Vec<_> = fair
            .map(|(parent, child)| (parent.outcome.score, child.outcome.score))
            .collect();
        let (before, after) = scores
            .iter()
            .fold((0.0, 0.0), |sums, row| (sums.0 + row.0, sums.1 + row.1));
        let direction = self.rules.direction;
        let room = direction.gain(before, direction.perfect() * scores.len() as f64);
        it.repairs = Repairs {
            gained: direction.gain(before, after),
            room,
        };
        Some(!scores.is_empty() && self.rules.accepts(before, after))
    }

    /// However many are in flight, the run overspends by less than one iteration's worst case.
    fn validate(&mut self, it: &mut Iteration, child: Arc<Candidate>) -> Phase {
        let rows = self.rules.validation_rows;
        let total =
            self.committed_metric_units() + self.calls.validation_cost(it.number, &child, rows);
        if self
            .limits
            .metric_calls
            .is_some_and(|limit| total >= limit.saturating_add(self.rules.worst_iteration()))
        {
            return Phase::Done(Verdict::Deferred(child));
        }
        it.validation =
            Some(
                self.calls
                    .request(it.number, &child, Split::Validation, 0..rows, false),
            );
        Phase::Validating
    }
}
