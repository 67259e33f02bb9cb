//! The validated candidates, and which of them win which validation rows.

use super::{
    BestRule, Candidate, CandidateId, Direction, Evaluation, Metrics, Requirement, Rules,
    Violations,
};
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Debug)]
pub struct Validated {
    pub candidate: Arc<Candidate>,
    /// Each row's merit.
    pub scores: Vec<f64>,
    /// The mean, or the metric of the whole set.
    pub score: f64,
    pub evaluation: Evaluation,
    pub metrics: Metrics,
    pub violations: Violations,
    /// The rows that are not in its mean, each with whether the scorer skipped it on purpose.
    pub unscored: BTreeMap<usize, bool>,
}

impl Validated {
    pub fn new(evaluation: &Evaluation, requirements: &[Requirement]) -> Self {
        Self {
            candidate: evaluation.candidate.clone(),
            scores: evaluation.rows.iter().map(|row| row.merit).collect(),
            score: evaluation.score(),
            evaluation: evaluation.clone(),
            metrics: evaluation.metrics(),
            violations: evaluation.violations(requirements),
            unscored: (evaluation.rows.iter().filter(|row| !row.counts()))
                .map(|row| (row.cell.row.index, row.is_skipped()))
                .collect(),
        }
    }

    /// The worst and the best that its mean could be, given its rows with no score. A row that the
    /// scorer skipped for `other` too is not missing.
    fn mean_range(&self, other: Option<&Self>, direction: Direction) -> [f64; 2] {
        let is_missing = |(row, skipped): &(&usize, &bool)| {
            !(**skipped && other.is_some_and(|other| other.unscored.get(row) == Some(&true)))
        };
        let missing = self.unscored.iter().filter(is_missing).count() as f64;
        if missing == 0.0 {
            return [self.score; 2];
        }
        if let Some(rules) = &self.evaluation.metric {
            let theirs = other.map(|other| &other.evaluation);
            let extremes = self.evaluation.label_extremes(theirs, &rules.metric);
            return extremes.map(|counts| rules.metric.of(counts.iter()).unwrap_or(0.0));
        }
        let scored = (self.scores.len() - self.unscored.len()) as f64;
        let seen = self
            .scores
            .iter()
            .chain(other.iter().flat_map(|other| &other.scores));
        direction
            .extremes(seen.copied())
            .map(|end| (scored * self.score + missing * end) / (scored + missing))
    }
}

#[derive(Clone, Debug)]
pub struct Frontier {
    direction: Direction,
    best_rule: BestRule,
    tolerance: f64,
    /// Oldest first. The lists are shared, because every event holds a copy of the frontier.
    members: Arc<Vec<Arc<Validated>>>,
    /// How many rows each member wins.
    wins: Arc<Vec<usize>>,
    row_bests: Arc<Vec<f64>>,
    best: Option<Arc<Validated>>,
}

impl Frontier {
    pub fn new(rules: &Rules) -> Self {
        Self::empty(rules.direction, rules.best, rules.tolerance)
    }

    fn empty(direction: Direction, best_rule: BestRule, tolerance: f64) -> Self {
        Self {
            direction,
            best_rule,
            tolerance,
            members: Arc::default(),
            wins: Arc::default(),
            row_bests: Arc::default(),
            best: None,
        }
    }

    pub fn add(&mut self, member: Arc<Validated>) {
        let members = Arc::make_mut(&mut self.members);
        let wins = Arc::make_mut(&mut self.wins);
        let row_bests = Arc::make_mut(&mut self.row_bests);
        if row_bests.is_empty() {
            row_bests.clone_from(&member.scores);
        }
        let mut won = 0;
        for (row, (best, &score)) in row_bests.iter_mut().zip(&member.scores).enumerate() {
            if self.direction.gain(*best, score) > 0.0 {
                for (other, wins) in members.iter().zip(wins.iter_mut()) {
                    *wins -= usize::from(other.scores[row] == *best);
                }
                *best = score;
            }
            won += usize::from(score == *best);
        }
        let position = members.partition_point(|other| other.candidate.id < member.candidate.id);
        members.insert(position, member);
        wins.insert(position, won);
        self.best = self.find_best().cloned();
    }

    pub fn members(&self) -> &[Arc<Validated>] {
        &self.members
    }

    pub fn get(&self, id: CandidateId) -> Option<&Arc<Validated>> {
        let position = self
            .members
            .binary_search_by_key(&id, |member| member.candidate.id);
        self.members.get(position.ok()?)
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Validated>> {
        self.members
            .iter()
            .find(|member| member.candidate.name == name)
    }

    pub fn row_bests(&self) -> &[f64] {
        &self.row_bests
    }

    pub fn rows_won<'a>(&'a self, member: &'a Validated) -> impl Iterator<Item = usize> + 'a {
        (0..self.row_bests.len()).filter(|&row| member.scores[row] == self.row_bests[row])
    }

    /// Every candidate that wins a row, with how many it wins, in order of name.
    pub fn winners(&self) -> Vec<(&Arc<Validated>, usize)> {
        let counted = self.members.iter().zip(self.wins.iter().copied());
        let mut winners: Vec<_> = counted.filter(|(_, won)| *won > 0).collect();
        winners.sort_by_key(|(member, _)| &member.candidate.name);
        winners
    }

    /// The winners that are left once the redundant ones are dropped, worst mean first.
    pub fn survivors(&self) -> Vec<(&Arc<Validated>, usize)> {
        let mut survivors = self.winners();
        let mut winners_left = vec![0usize; self.row_bests.len()];
        for row in survivors
            .iter()
            .flat_map(|(member, _)| self.rows_won(member))
        {
            winners_left[row] += 1;
        }
        survivors
            .sort_by(|(a, _), (b, _)| self.by_mean(a, b).then(a.candidate.id.cmp(&b.candidate.id)));
        survivors.retain(|(member, _)| {
            let needed = self.rows_won(member).any(|row| winners_left[row] == 1);
            if !needed {
                self.rows_won(member).for_each(|row| winners_left[row] -= 1);
            }
            needed
        });
        survivors.sort_by_key(|(member, _)| &member.candidate.name);
        survivors
    }

    /// The frontier among the `count` best means alone.
    pub fn top(&self, count: usize) -> Self {
        let mut top = Self::empty(self.direction, self.best_rule, self.tolerance);
        self.ranked()
            .into_iter()
            .take(count)
            .for_each(|member| top.add(member.clone()));
        top
    }

    /// The frontier among the candidates with no more violations than the best has.
    pub fn eligible(&self) -> Self {
        let is_eligible = |member: &&Arc<Validated>| {
            self.best()
                .is_some_and(|best| member.violations <= best.violations)
        };
        if self.members.iter().all(|member| is_eligible(&member)) {
            return self.clone();
        }
        let mut eligible = Self::empty(self.direction, self.best_rule, self.tolerance);
        self.members
            .iter()
            .filter(is_eligible)
            .for_each(|member| eligible.add(member.clone()));
        eligible
    }

    /// Best mean first, and the older first on a tie.
    pub fn ranked(&self) -> Vec<&Arc<Validated>> {
        let mut ranked: Vec<_> = self.members.iter().collect();
        ranked.sort_by(|a, b| self.by_mean(b, a));
        ranked
    }

    pub fn best(&self) -> Option<&Arc<Validated>> {
        self.best.as_ref()
    }

    /// The worst that its mean could be, beside the seed's.
    pub fn sure_mean(&self, member: &Validated) -> f64 {
        let seed = self
            .get(CandidateId::SEED)
            .filter(|_| !member.candidate.is_seed());
        member.mean_range(seed.map(|seed| &**seed), self.direction)[0]
    }

    /// Whether its rows with no score, or the seed's, could put it behind the seed.
    fn may_trail_the_seed(&self, member: &Validated) -> bool {
        let Some(seed) = self
            .get(CandidateId::SEED)
            .filter(|seed| seed.violations <= member.violations)
        else {
            return false;
        };
        let [_, seeds_best] = seed.mean_range(Some(member), self.direction);
        let has_gaps = !(seed.unscored.is_empty() && member.unscored.is_empty());
        // On an unbounded scale, a row that it alone lacks could be any amount worse.
        let is_open = !self.direction.is_bounded()
            && member
                .unscored
                .keys()
                .any(|row| !seed.unscored.contains_key(row));
        let lead = self.direction.gain(seeds_best, self.sure_mean(member));
        has_gaps && !member.candidate.is_seed() && (is_open || lead <= self.tolerance)
    }

    /// A member that only rows with no score keep from being the best.
    pub fn passed_over(&self) -> Option<&Arc<Validated>> {
        let (best, first) = (self.best()?, *self.ranked().first()?);
        let leads = first.violations <= best.violations
            && self.direction.gain(best.score, first.score) > self.tolerance;
        (leads && self.best_rule == BestRule::Mean && first.unscored.len() < first.scores.len())
            .then_some(first)
    }

    /// The members whose means can be set beside the seed's.
    pub fn comparable(&self) -> Vec<Arc<Validated>> {
        let is_comparable = |member: &&Arc<Validated>| {
            member.candidate.is_seed()
                || self.sure_mean(member) == member.score
                || !self.may_trail_the_seed(member)
        };
        self.members.iter().filter(is_comparable).cloned().collect()
    }

    fn find_best(&self) -> Option<&Arc<Validated>> {
        match self.best_rule {
            BestRule::Mean => self
                .members
                .iter()
                .filter(|member| !self.may_trail_the_seed(member))
                .reduce(|best, member| {
                    let scores_better = self
                        .direction
                        .gain(self.sure_mean(best), self.sure_mean(member))
                        > self.tolerance;
                    if member.violations < best.violations
                        || (member.violations == best.violations && scores_better)
                    {
                        member
                    } else {
                        best
                    }
                }),
            BestRule::RowsWon => {
                let best_first = self
                    .winners()
                    .into_iter()
                    .min_by(|a, b| b.1.cmp(&a.1).then(self.by_mean(b.0, a.0)));
                best_first.map(|(member, _)| member)
            }
        }
    }

    fn by_mean(&self, a: &Validated, b: &Validated) -> Ordering {
        b.violations
            .compare(&a.violations)
            .then(self.direction.gain(b.score, a.score).total_cmp(&0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Rng;
    use crate::search::simulation::rules;

    fn frontier(rules: &Rules, scores: &[Vec<f64>]) -> Frontier {
        let mut frontier = Frontier::new(rules);
        for (age, scores) in scores.iter().enumerate() {
            let candidate = Arc::new(Candidate::child(CandidateId(age as u32), &[], Vec::new()));
            let mean = scores.iter().sum::<f64>() / scores.len() as f64;
            frontier.add(Arc::new(Validated {
                metrics: Metrics::new(),
                violations: Violations::default(),
                unscored: BTreeMap::new(),
                evaluation: crate::search::simulation::evaluation(&[]),
                candidate,
                scores: scores.clone(),
                score: mean,
            }));
        }
        frontier
    }

    fn bits(rows: &[&str]) -> Vec<Vec<f64>> {
        rows.iter()
            .map(|row| row.bytes().map(|bit| f64::from(bit - b'0')).collect())
            .collect()
    }

    fn weights(rows: &[&str]) -> Vec<usize> {
        let mut weights = vec![0; rows.len()];
        for (member, won) in frontier(&rules(), &bits(rows)).survivors() {
            weights[member.candidate.id.0 as usize] = won;
        }
        weights
    }

    #[test]
    fn pruning_gives_the_known_weights() {
        assert_eq!(weights(&["1001", "1100", "0111"]), [0, 2, 3]);
        assert_eq!(weights(&["110", "110"]), [0, 3]);
        assert_eq!(weights(&["1100", "0010", "1000"]), [3, 2, 0]);
    }

    #[test]
    fn survivors_cover_every_row_and_each_is_needed() {
        let mut rng = Rng::new(5);
        for case in 0..300 {
            let (rows, count) = (1 + rng.index(8), 1 + rng.index(8));
            let scores: Vec<Vec<f64>> = (0..count)
                .map(|_| (0..rows).map(|_| rng.index(3) as f64 / 2.0).collect())
                .collect();
            let rules = Rules {
                direction: Direction::of(case % 2 == 0),
                ..rules()
            };
            let frontier = frontier(&rules, &scores);
            let survivors = frontier.survivors();
            let unbeaten = |member: &Validated, row: usize| {
                scores
                    .iter()
                    .all(|other| rules.direction.gain(member.scores[row], other[row]) <= 0.0)
            };
            let holders = |row| {
                survivors
                    .iter()
                    .filter(|(member, _)| unbeaten(member, row))
                    .count()
            };
            assert!((0..rows).all(|row| holders(row) > 0));
            assert!(survivors.iter().all(|(member, _)| {
                (0..rows).any(|row| unbeaten(member, row) && holders(row) == 1)
            }));
        }
    }

    #[test]
    fn the_best_is_the_earliest_best_mean_or_the_most_rows() {
        let scores = [
            vec![0.7, 0.7, 1.0],
            vec![0.8, 0.8, 0.0],
            vec![1.0, 0.7, 0.7],
        ];
        let best = |best, scores| {
            frontier(&Rules { best, ..rules() }, scores)
                .best()
                .unwrap()
                .candidate
                .id
                .0
        };
        assert_eq!(best(BestRule::Mean, &scores), 0);
        assert_eq!(best(BestRule::RowsWon, &scores[..2]), 1);
    }

    #[test]
    fn the_top_frontier_ignores_a_specialist_with_a_poor_mean() {
        let frontier = frontier(&rules(), &bits(&["0001", "1100", "0110"]));
        let ages = |frontier: &Frontier| {
            frontier
                .survivors()
                .iter()
                .map(|(m, _)| m.candidate.id.0)
                .collect::<Vec<_>>()
        };
        assert_eq!(ages(&frontier), [0, 1, 2]);
        assert_eq!(ages(&frontier.top(2)), [1, 2]);
    }
}
