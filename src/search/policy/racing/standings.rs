//! The evidence of a run, sorted by candidate and fed to the estimator.

use super::estimator::{Belief, Estimator, StepPrior};
use super::squash::Squash;
use crate::search::state::Fact;
use crate::search::{
    Candidate, CandidateId, Flaws, MetricMeans, RowId, Rules, ScoredRow, Split, View,
};
use std::collections::HashMap;

/// A race uses at most this many rows of a split. More would add next to nothing to an estimate,
/// and every sweep would pay for them.
const POOL: usize = 2000;

pub struct Entrant {
    pub id: CandidateId,
    /// Its place in the estimator, and in the list of entrants.
    pub place: usize,
    pub parent: Option<usize>,
    /// The place of the seed's child that it descends from, and its distance from the seed.
    pub family: usize,
    pub generation: u32,
    /// Normalized, for each row of the pool that it has been run on. `None` is a row set aside.
    pub scores: HashMap<RowId, Option<f64>>,
    /// The train rows that it or an ancestor was written from, and how often.
    pub taught: HashMap<usize, i32>,
    /// Its results on validation rows, those outside the pool too.
    pub validation_rows: usize,
    /// The total of those that the scorer gave a score, and how many they are.
    pub validation_total: f64,
    pub validation_counted: usize,
    /// As far as its rows show. Until it has any, they are its parent's.
    pub flaws: Flaws,
    metrics: MetricMeans,
    crashes: usize,
}

pub struct Standings {
    pub estimator: Estimator,
    pub entrants: Vec<Entrant>,
    places: HashMap<CandidateId, usize>,
    rows: HashMap<RowId, usize>,
    train_pool: Vec<usize>,
    validation_pool: Vec<usize>,
    facts_read: usize,
    /// For an unbounded scale.
    squash: Option<Squash>,
}

/// Evenly spread, whatever order the rows are in.
fn pool(rows: usize) -> Vec<usize> {
    const PRIME: u64 = 2_654_435_761;
    let chosen = |index: &usize| *index as u64 * PRIME % (rows as u64) < POOL as u64;
    (0..rows).filter(chosen).collect()
}

impl Standings {
    pub fn new(rules: &Rules, prior: StepPrior) -> Self {
        let mut standings = Self {
            estimator: Estimator::new(prior),
            entrants: Vec::new(),
            places: HashMap::new(),
            rows: HashMap::new(),
            train_pool: pool(rules.train_rows),
            validation_pool: pool(rules.validation_rows),
            facts_read: 0,
            squash: (!rules.direction.is_bounded()).then(Squash::default),
        };
        standings.enter(CandidateId::SEED, None, HashMap::new());
        standings
    }

    /// Reads the facts that are new. `after_score` gets the estimator after each score.
    pub fn read(&mut self, view: View, after_score: impl Fn(&mut Estimator)) {
        for fact in &view.evidence.facts[self.facts_read..] {
            match fact {
                Fact::Child(child, examples) => self.add_child(child, examples),
                Fact::Row(row) if self.add_row(row, view) => after_score(&mut self.estimator),
                Fact::Row(_) => {}
            }
        }
        self.facts_read = view.evidence.facts.len();
    }

    fn enter(&mut self, id: CandidateId, parent: Option<usize>, taught: HashMap<usize, i32>) {
        let place = self.entrants.len();
        self.places.insert(id, place);
        let flaws = parent
            .map(|parent| self.entrants[parent].flaws)
            .unwrap_or_default();
        let ancestor = parent
            .filter(|&parent| parent > 0)
            .map(|parent| &self.entrants[parent]);
        let (family, generation) = ancestor.map_or((place, u32::from(place > 0)), |parent| {
            (parent.family, parent.generation + 1)
        });
        self.entrants.push(Entrant {
            family,
            generation,
            id,
            flaws,
            metrics: MetricMeans::default(),
            crashes: 0,
            place,
            parent,
            scores: HashMap::new(),
            taught,
            validation_rows: 0,
            validation_total: 0.0,
            validation_counted: 0,
        });
    }

    fn add_child(&mut self, child: &Candidate, examples: &[usize]) {
        let parents = || child.parents.iter().filter_map(|&id| self.get(id));
        let mut taught = HashMap::new();
        parents().for_each(|parent| taught.extend(&parent.taught));
        for &row in examples {
            *taught.entry(row).or_insert(0) += 1;
        }
        let stronger = parents().max_by(|a, b| self.skill(a).mean.total_cmp(&self.skill(b).mean));
        let parent = stronger.map_or(0, |parent| parent.place);
        self.estimator.add_child(parent);
        self.enter(child.id, Some(parent), taught);
    }

    /// True if it is evidence. A row that a lineage was shown is none for it, as it may have
    /// learned the answer by heart.
    fn add_row(&mut self, scored: &ScoredRow, view: View) -> bool {
        let (row, rules) = (scored.cell.row, view.rules);
        let in_pool = self.pool(row.split).binary_search(&row.index).is_ok();
        let Some(&place) = self.places.get(&scored.cell.candidate) else {
            return false;
        };
        let entrant = &mut self.entrants[place];
        let mut score = rules.direction.normalized(scored.score);
        if row.split == Split::Validation && scored.cell.sample == 0 {
            entrant.validation_rows += 1;
            if score.is_finite() && scored.counts() {
                entrant.validation_counted += 1;
                entrant.validation_total += score;
            }
        }
        // The winner is judged on validation rows, so once it has those, train rows must not outvote them.
        if row.split == Split::Validation || entrant.validation_rows == 0 {
            if row.split == Split::Validation && entrant.validation_rows == 1 {
                (entrant.metrics, entrant.crashes) = Default::default();
            }
            if !rules.requirements.is_empty() {
                let chars = view
                    .lineage
                    .candidate(entrant.id)
                    .map_or(0, |candidate| candidate.chars());
                entrant.metrics.add(&scored.measurement, chars);
            }
            let others_can = self
                .squash
                .as_ref()
                .is_some_and(|squash| squash.has_seen(row));
            entrant.crashes += usize::from(scored.is_crash() && others_can);
            entrant.flaws = Flaws::new(
                &rules.requirements,
                &entrant.metrics.means(),
                entrant.crashes,
            );
        }
        if let Some(squash) = &mut self.squash {
            score = squash.apply(row, score);
        }
        if !in_pool {
            return false;
        }
        // Such a row counts against a winner, so a race must not favour a candidate for being skipped.
        let is_evidence =
            scored.is_evidence() || (scored.is_skipped() && self.rows.contains_key(&row));
        entrant.scores.insert(row, is_evidence.then_some(score));
        let was_taught = row.split == Split::Train && entrant.taught.contains_key(&row.index);
        if was_taught || !is_evidence {
            return false;
        }
        let row = *self
            .rows
            .entry(row)
            .or_insert_with(|| self.estimator.add_row());
        self.estimator.add_score(place, row, score);
        true
    }

    pub fn get(&self, id: CandidateId) -> Option<&Entrant> {
        self.entrants.get(*self.places.get(&id)?)
    }

    pub fn pool(&self, split: Split) -> &[usize] {
        match split {
            Split::Train => &self.train_pool,
            Split::Validation => &self.validation_pool,
            Split::Test => &[],
        }
    }

    pub fn skill(&self, entrant: &Entrant) -> Belief {
        self.estimator.skill(entrant.place)
    }

    /// The best estimate among the least flawed, and the older on a tie.
    pub fn leader(&self) -> &Entrant {
        let mut leader = &self.entrants[0];
        for entrant in &self.entrants {
            if self.order(entrant, leader).is_lt() {
                leader = entrant;
            }
        }
        leader
    }

    fn order(&self, a: &Entrant, b: &Entrant) -> std::cmp::Ordering {
        a.flaws
            .compare(&b.flaws)
            .then(self.skill(b).mean.total_cmp(&self.skill(a).mean))
    }

    /// How far ahead of the seed it is, in standard deviations.
    pub fn lead_over_seed(&self, entrant: &Entrant) -> f64 {
        if entrant.flaws < self.entrants[0].flaws {
            return f64::INFINITY;
        }
        let (skill, seed) = (self.skill(entrant), self.estimator.skill(0));
        let shared = self.estimator.covariances(entrant.place)[0];
        (skill.mean - seed.mean)
            / (skill.variance + seed.variance - 2.0 * shared)
                .max(1e-12)
                .sqrt()
    }

    /// Best estimate first.
    pub fn ranked(&self) -> Vec<&Entrant> {
        let mut ranked: Vec<_> = self.entrants.iter().collect();
        ranked.sort_by(|a, b| self.order(a, b));
        ranked
    }

    pub fn expected_score(&self, entrant: &Entrant, row: RowId) -> f64 {
        self.estimator
            .expected_score(entrant.place, self.rows.get(&row).copied())
    }

    pub fn information(&self, entrant: &Entrant, row: RowId) -> f64 {
        self.estimator
            .information(entrant.place, self.rows.get(&row).copied())
    }

    /// Its likely normalized mean on the validation rows: the seed's own, plus the fitted gain. A fit
    /// to squashed scores says nothing of raw ones, so there it is the mean of the rows so far.
    pub fn likely_mean(&self, entrant: &Entrant) -> Option<f64> {
        if self.squash.is_some() {
            return (entrant.validation_counted > 0)
                .then(|| entrant.validation_total / entrant.validation_counted as f64);
        }
        let seed = &self.entrants[0];
        let (mut gain, mut count) = (0.0, 0.0);
        for &index in &self.validation_pool {
            if let Some(&row) = self.rows.get(&Split::Validation.row(index)) {
                gain += self.estimator.fitted_score(entrant.place, row)
                    - self.estimator.fitted_score(0, row);
                count += 1.0;
            }
        }
        let seed_mean = seed.validation_total / seed.validation_counted as f64;
        (count > 0.0 && seed.validation_counted > 0)
            .then(|| (seed_mean + gain / count).clamp(0.0, 1.0))
    }
}
