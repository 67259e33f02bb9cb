//! Which candidate an iteration edits, and which others its reflector sees.

use super::{Candidate, Frontier, Rng, Rules, Search, Strategy};
use std::sync::Arc;

const TOP_K: usize = 5;
const OTHER_CANDIDATES: usize = 2;

impl Search {
    pub(super) fn select_parent(&self, rng: &mut Rng) -> Arc<Candidate> {
        let frontier = &self.knowledge().frontier;
        let best = || frontier.best().map(|best| best.candidate.clone());
        let parent = match self.rules.strategy {
            Strategy::Pareto => self
                .front_runner()
                .or_else(|| draw_winner(frontier, &self.rules, rng)),
            Strategy::TopKPareto => draw_winner(&frontier.top(TOP_K), &self.rules, rng),
            Strategy::EpsilonGreedy if rng.float() < self.rules.epsilon => {
                let mut all: Vec<_> = frontier
                    .members()
                    .iter()
                    .map(|member| &member.candidate)
                    .collect();
                all.sort_by_key(|candidate| &candidate.id);
                rng.choose(&all).copied().cloned()
            }
            Strategy::EpsilonGreedy | Strategy::CurrentBest => best(),
        };
        parent.unwrap_or_else(|| self.seed.candidate.clone())
    }

    /// The leader and the newest accepted child: what a proposal in flight would otherwise miss.
    pub(super) fn other_candidates(&self, parent: &Candidate) -> Vec<String> {
        if !self.rules.show_other_candidates {
            return Vec::new();
        }
        let frontier = &self.knowledge().frontier;
        let ranked = frontier
            .ranked()
            .into_iter()
            .map(|member| &member.candidate);
        let accepted = frontier
            .members()
            .iter()
            .map(|member| &member.candidate)
            .chain(self.under_validation());
        let mut newest: Vec<_> = accepted.collect();
        newest.sort_by_key(|candidate| std::cmp::Reverse(candidate.iteration));
        let ancestors = self.lineage.ancestors(&parent.id);
        let mut others = Vec::new();
        for other in ranked.take(1).chain(newest) {
            // An ancestor's ideas are in the parent already.
            let known = other.id == parent.id
                || ancestors.contains(other.id.as_str())
                || others.contains(&other.id);
            if !known && other.iteration > 0 && others.len() < OTHER_CANDIDATES {
                others.push(other.id.clone());
            }
        }
        others
    }
}

fn draw_winner(frontier: &Frontier, rules: &Rules, rng: &mut Rng) -> Option<Arc<Candidate>> {
    let winners = if rules.prune {
        frontier.survivors()
    } else {
        frontier.winners()
    };
    rng.weighted(winners).map(|winner| winner.candidate.clone())
}
