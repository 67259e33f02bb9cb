//! What finished iterations have taught the search.

use super::{Candidate, Frontier, Iteration, Plan, Rules, Verdict};
use std::collections::HashMap;
use std::sync::Arc;

/// On minibatches: the score that children gained over their parent, and the most that they could have.
#[derive(Clone, Copy, Default)]
pub struct Repairs {
    pub gained: f64,
    pub room: f64,
}

impl Repairs {
    pub fn add(&mut self, other: Self, weight: f64) {
        self.gained += weight * other.gained;
        self.room += weight * other.room;
    }
}

pub struct Knowledge {
    pub frontier: Frontier,
    /// Accepted children that the budget could not validate.
    pub deferred: Vec<Arc<Candidate>>,
    /// By parent.
    pub repairs: HashMap<String, Repairs>,
    pub validated_children: u32,
    pub accepted_merges: u32,
    pub trials: u32,
}

impl Knowledge {
    pub fn new(rules: &Rules) -> Self {
        Self {
            frontier: Frontier::new(rules),
            deferred: Vec::new(),
            repairs: HashMap::new(),
            validated_children: 0,
            accepted_merges: 0,
            trials: 0,
        }
    }

    pub fn learn(&mut self, it: &Iteration, verdict: &Verdict) {
        match &it.plan {
            Plan::Mutate(mutation) => {
                self.repairs
                    .entry(mutation.parent.clone())
                    .or_default()
                    .add(it.repairs, 1.0);
                self.trials += 1;
                self.validated_children += u32::from(matches!(verdict, Verdict::Validated(_)));
            }
            Plan::Merge(_) => self.accepted_merges += u32::from(verdict.accepted()),
            Plan::Validate(id) => self.deferred.retain(|child| child.id != *id),
        }
        match verdict {
            Verdict::Validated(child) => self.frontier.add(child.clone()),
            Verdict::Deferred(child) => self.deferred.push(child.clone()),
            Verdict::Skipped | Verdict::Failed(_) | Verdict::Rejected => {}
        }
    }

    /// The share of iterations that go on to a validation, starting from a half.
    pub fn acceptance_rate(&self) -> f64 {
        f64::from(self.validated_children + 1) / f64::from(self.trials + 2)
    }
}
