//! What finished iterations have taught the search.

use super::{Candidate, Frontier, Plan, Rules, Validated, Verdict};
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Yield {
    pub iterations: u32,
    pub better_children: u32,
}

pub struct Knowledge {
    pub frontier: Frontier,
    /// Accepted children that the budget could not validate.
    pub deferred: Vec<Arc<Candidate>>,
    /// By parent.
    pub yields: HashMap<String, Yield>,
    pub validated_children: u32,
    pub accepted_merges: u32,
    pub trials: u32,
}

impl Knowledge {
    pub fn new(rules: &Rules) -> Self {
        Self {
            frontier: Frontier::new(rules),
            deferred: Vec::new(),
            yields: HashMap::new(),
            validated_children: 0,
            accepted_merges: 0,
            trials: 0,
        }
    }

    pub fn learn(&mut self, rules: &Rules, plan: &Plan, verdict: &Verdict) {
        match plan {
            Plan::Mutate(mutation) => {
                let improves = |child: &Validated| {
                    let parent = self.frontier.get(&mutation.parent);
                    parent.is_none_or(|parent| rules.direction.gain(parent.mean, child.mean) > 0.0)
                };
                let improved = matches!(verdict, Verdict::Validated(child) if improves(child));
                let tally = self.yields.entry(mutation.parent.clone()).or_default();
                tally.iterations += 1;
                tally.better_children += u32::from(improved);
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
