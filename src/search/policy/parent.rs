//! Which candidate an iteration edits, and which others its reflector sees.

use super::front_runner;
use crate::search::{CandidateId, Frontier, Rng, Round, Rules, Strategy, View};

const TOP_K: usize = 5;
const OTHER_CANDIDATES: usize = 2;

pub fn select(view: View, rng: &mut Rng) -> CandidateId {
    let (rules, frontier) = (view.rules, &view.population.frontier.eligible());
    let parent = match rules.strategy {
        Strategy::Pareto => {
            front_runner::choose(view).or_else(|| draw_winner(frontier, rules, rng))
        }
        Strategy::TopKPareto => draw_winner(&frontier.top(TOP_K), rules, rng),
        Strategy::EpsilonGreedy if rng.float() < rules.epsilon => {
            let mut all: Vec<_> = frontier.members().iter().collect();
            all.sort_by_key(|member| &member.candidate.name);
            rng.choose(&all).map(|member| member.candidate.id)
        }
        Strategy::EpsilonGreedy | Strategy::CurrentBest => {
            frontier.best().map(|best| best.candidate.id)
        }
    };
    parent.unwrap_or(CandidateId::SEED)
}

fn draw_winner(frontier: &Frontier, rules: &Rules, rng: &mut Rng) -> Option<CandidateId> {
    let winners = if rules.prune {
        frontier.survivors()
    } else {
        frontier.winners()
    };
    rng.weighted(winners).map(|winner| winner.candidate.id)
}

/// The leader and the newest accepted child: what a proposal in flight would otherwise miss.
pub fn others(view: View, parent: CandidateId) -> Vec<CandidateId> {
    let frontier = &view.population.frontier;
    let validated = frontier.members().iter().map(|member| &member.candidate);
    let accepted = validated.chain(view.watched().filter_map(Round::validating));
    let mut ranked: Vec<_> = accepted.map(|candidate| candidate.id).collect();
    ranked.sort_by(|a, b| b.cmp(a));
    if let Some(leader) = frontier.ranked().first() {
        ranked.insert(0, leader.candidate.id);
    }
    unrelated(view, parent, ranked)
}

/// The first few of `ranked` that are new to the parent. An ancestor's ideas are in it already.
pub fn unrelated(
    view: View,
    parent: CandidateId,
    ranked: impl IntoIterator<Item = CandidateId>,
) -> Vec<CandidateId> {
    let mut others = Vec::new();
    if !view.rules.show_other_candidates {
        return others;
    }
    let ancestors = view.lineage.ancestors(parent);
    for other in ranked {
        let is_known = other == parent || ancestors.contains(&other) || others.contains(&other);
        if !is_known && other != CandidateId::SEED && others.len() < OTHER_CANDIDATES {
            others.push(other);
        }
    }
    others
}
