//! The evidence of a run, sorted by candidate and fed to the estimator.

use super::estimator::{Belief, Estimator, StepPrior};
use super::score_normalizer::ScoreNormalizer;
use crate::search::state::{Fact, Origin};
use crate::search::{
    Candidate, CandidateId, Edit, LabelCounts, MetricMeans, MetricRules, RowId, Rules, ScoredRow,
    Split, View, Violations,
};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A race uses at most this many rows of a split. More would add next to nothing to an estimate,
/// and every sweep would pay for them.
const POOL: usize = 2000;
/// A candidate gets this many rows of a label that a requirement names before others, or a rare one would be missed.
const FIRST_REQUIRED_ROWS: usize = 8;

pub struct CandidateStats {
    pub id: CandidateId,
    /// Its place in the estimator, and in the list of candidates.
    pub place: usize,
    pub parent: Option<usize>,
    /// The place of the seed's child that it descends from, and its distance from the seed.
    pub family: usize,
    pub generation: u32,
    /// `None` for the seed and for a merge.
    pub edit: Option<Edit>,
    /// How many iterations had begun when it joined the race.
    pub iterations_begun: u32,
    /// Its examples are not its parent's.
    pub brought_examples: bool,
    /// Normalized, for each row of the pool that it has been run on. `None` is a row set aside.
    pub scores: HashMap<RowId, Option<f64>>,
    /// The train rows that it or an ancestor was written from, and how often a result on each was shown.
    pub shown_rows: HashMap<usize, i32>,
    /// Its results on validation rows, those outside the pool too.
    pub validation_rows: usize,
    /// The total of those that the scorer gave a score, how many they are, and their labels.
    validation_total: f64,
    validation_counted: usize,
    validation_labels: LabelCounts,
    /// As far as its rows show. Until it has any, they are its parent's.
    pub violations: Violations,
    metrics: MetricMeans,
    /// How many of the rows behind those have a label that a requirement names.
    required_rows: usize,
    crashes: usize,
}

impl CandidateStats {
    /// How many rows both have a score on, or 0 if `other` did better on any.
    pub fn rows_unbeaten_by(&self, other: &Self) -> usize {
        let mut pairs =
            (self.scores.iter()).filter_map(|(row, own)| own.zip(*other.scores.get(row)?));
        let count = pairs.try_fold(0, |count, (own, others)| {
            (own >= others).then_some(count + 1)
        });
        count.unwrap_or(0)
    }
}

pub struct Standings {
    pub estimator: Estimator,
    pub candidates: Vec<CandidateStats>,
    places: HashMap<CandidateId, usize>,
    rows: HashMap<RowId, usize>,
    train_pool: Vec<usize>,
    validation_pool: Vec<usize>,
    facts_read: usize,
    /// For an unbounded scale.
    normalizer: Option<ScoreNormalizer>,
    metric: Option<Arc<MetricRules>>,
    /// The rows on which a label that a requirement names is expected, or has been given.
    required_rows: HashSet<RowId>,
}

/// The rows that a race may use, spread evenly over the split.
fn pool(rows: usize) -> Vec<usize> {
    const PRIME: u64 = 2_654_435_761;
    let chosen = |index: &usize| *index as u64 * PRIME % (rows as u64) < POOL as u64;
    (0..rows).filter(chosen).collect()
}

impl Standings {
    pub fn new(rules: &Rules, prior: StepPrior) -> Self {
        let mut standings = Self {
            estimator: Estimator::new(prior),
            candidates: Vec::new(),
            places: HashMap::new(),
            rows: HashMap::new(),
            train_pool: pool(rules.train_rows),
            validation_pool: pool(rules.validation_rows),
            facts_read: 0,
            normalizer: (!rules.direction.is_bounded()).then(ScoreNormalizer::default),
            metric: rules.metric.clone(),
            required_rows: HashSet::new(),
        };
        standings.enter(CandidateId::SEED, None, None, HashMap::new());
        standings
    }

    /// Reads the facts that are new. `after_score` gets the estimator after each score.
    pub fn read(&mut self, view: View, after_score: impl Fn(&mut Estimator)) {
        for fact in &view.evidence.facts[self.facts_read..] {
            match fact {
                Fact::Child(child, origin) => self.add_child(view, child, origin),
                Fact::Row(row) if self.add_row(row, view) => after_score(&mut self.estimator),
                Fact::Row(_) => {}
            }
        }
        self.facts_read = view.evidence.facts.len();
    }

    fn enter(
        &mut self,
        id: CandidateId,
        parent: Option<usize>,
        edit: Option<Edit>,
        shown_rows: HashMap<usize, i32>,
    ) {
        let place = self.candidates.len();
        self.places.insert(id, place);
        let violations = parent
            .map(|parent| self.candidates[parent].violations)
            .unwrap_or_default();
        let ancestor = parent
            .filter(|&parent| parent > 0)
            .map(|parent| &self.candidates[parent]);
        let (family, generation) = ancestor.map_or((place, u32::from(place > 0)), |parent| {
            (parent.family, parent.generation + 1)
        });
        self.candidates.push(CandidateStats {
            required_rows: 0,
            family,
            generation,
            edit,
            iterations_begun: 0,
            brought_examples: false,
            id,
            violations,
            metrics: MetricMeans::default(),
            crashes: 0,
            place,
            parent,
            scores: HashMap::new(),
            shown_rows,
            validation_rows: 0,
            validation_total: 0.0,
            validation_counted: 0,
            validation_labels: LabelCounts::default(),
        });
    }

    fn add_child(&mut self, view: View, child: &Candidate, origin: &Origin) {
        let parents = || child.parents.iter().filter_map(|&id| self.get(id));
        let mut shown_rows = HashMap::new();
        parents().for_each(|parent| shown_rows.extend(&parent.shown_rows));
        for &row in &origin.sample {
            shown_rows.entry(row).or_insert(0);
        }
        for &row in &origin.results_shown {
            *shown_rows.entry(row).or_insert(0) += 1;
        }
        let stronger = parents().max_by(|a, b| self.skill(a).mean.total_cmp(&self.skill(b).mean));
        let parent = stronger.map_or(0, |parent| parent.place);
        self.estimator.add_child(parent);
        self.enter(child.id, Some(parent), origin.edit, shown_rows);
        let examples = |id| {
            Some(
                view.rules
                    .example_place()?
                    .take(&view.lineage.candidate(id)?.texts)
                    .1,
            )
        };
        let brought_examples = examples(child.id) != examples(self.candidates[parent].id);
        if let Some(entered) = self.candidates.last_mut() {
            entered.iterations_begun = origin.iterations_begun;
            entered.brought_examples = brought_examples;
        }
    }

    /// True if it is evidence. A row that a lineage was shown is none for it, as it may have
    /// learned the answer by heart.
    fn add_row(&mut self, scored: &ScoredRow, view: View) -> bool {
        let (row, rules) = (scored.cell.row, view.rules);
        let in_pool = self.pool(row.split).binary_search(&row.index).is_ok();
        let Some(&place) = self.places.get(&scored.cell.candidate) else {
            return false;
        };
        let stats = &mut self.candidates[place];
        let mut score = rules.direction.normalized(scored.merit);
        if row.split == Split::Validation && scored.cell.sample == 0 {
            stats.validation_rows += 1;
            if score.is_finite() && scored.counts() {
                stats.validation_counted += 1;
                stats.validation_total += score;
                if let (Some(_), Some(labels)) = (&self.metric, &scored.measurement.labels) {
                    stats.validation_labels.add(labels);
                }
            }
        }
        // The winner is judged on validation rows, so once it has those, train rows must not outvote them.
        if row.split == Split::Validation || stats.validation_rows == 0 {
            if row.split == Split::Validation && stats.validation_rows == 1 {
                (stats.metrics, stats.crashes, stats.required_rows) = Default::default();
            }
            if !rules.requirements.is_empty() {
                let chars = view
                    .lineage
                    .candidate(stats.id)
                    .map_or(0, |candidate| candidate.chars());
                stats.metrics.add(&scored.measurement, chars);
            }
            let others_can = self
                .normalizer
                .as_ref()
                .is_some_and(|normalizer| normalizer.has_seen(row));
            stats.crashes += usize::from(scored.is_crash() && others_can);
            if scored.has_required_label(&rules.requirements) {
                self.required_rows.insert(row);
                stats.required_rows += 1;
            }
            stats.violations = Violations::new(&rules.requirements, &stats.metrics, stats.crashes);
        }
        if let Some(normalizer) = &mut self.normalizer {
            score = normalizer.apply(row, score);
        }
        if !in_pool {
            return false;
        }
        // Such a row counts against a winner, so a race must not favour a candidate for being skipped.
        let is_evidence =
            scored.is_evidence() || (scored.is_skipped() && self.rows.contains_key(&row));
        stats.scores.insert(row, is_evidence.then_some(score));
        let was_taught = row.split == Split::Train && stats.shown_rows.contains_key(&row.index);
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

    pub fn get(&self, id: CandidateId) -> Option<&CandidateStats> {
        self.candidates.get(*self.places.get(&id)?)
    }

    pub fn pool(&self, split: Split) -> &[usize] {
        match split {
            Split::Train => &self.train_pool,
            Split::Validation => &self.validation_pool,
            Split::Test => &[],
        }
    }

    pub fn skill(&self, stats: &CandidateStats) -> Belief {
        self.estimator.skill(stats.place)
    }

    /// The best estimate among those with the fewest violations, and the older on a tie.
    pub fn leader(&self) -> &CandidateStats {
        let mut leader = &self.candidates[0];
        for stats in &self.candidates {
            if self.order(stats, leader).is_lt() {
                leader = stats;
            }
        }
        leader
    }

    fn order(&self, a: &CandidateStats, b: &CandidateStats) -> std::cmp::Ordering {
        a.violations
            .compare(&b.violations)
            .then(self.skill(b).mean.total_cmp(&self.skill(a).mean))
    }

    /// How far ahead of the seed it is, in standard deviations.
    pub fn lead_over_seed(&self, stats: &CandidateStats) -> f64 {
        if stats.violations < self.candidates[0].violations {
            return f64::INFINITY;
        }
        let (skill, seed) = (self.skill(stats), self.estimator.skill(0));
        let shared = self.estimator.covariances(stats.place)[0];
        (skill.mean - seed.mean)
            / (skill.variance + seed.variance - 2.0 * shared)
                .max(1e-12)
                .sqrt()
    }

    /// Best estimate first.
    pub fn ranked(&self) -> Vec<&CandidateStats> {
        let mut ranked: Vec<_> = self.candidates.iter().collect();
        ranked.sort_by(|a, b| self.order(a, b));
        ranked
    }

    pub fn expected_score(&self, stats: &CandidateStats, row: RowId) -> f64 {
        self.estimator
            .expected_score(stats.place, self.rows.get(&row).copied())
    }

    pub fn information(&self, stats: &CandidateStats, row: RowId) -> f64 {
        let information = (self.estimator).information(stats.place, self.rows.get(&row).copied());
        let is_due = stats.required_rows < FIRST_REQUIRED_ROWS && self.required_rows.contains(&row);
        information + f64::from(is_due)
    }

    /// Its normalized score on the validation rows that it has been run on.
    pub fn seen_score(&self, stats: &CandidateStats) -> Option<f64> {
        match &self.metric {
            Some(rules) => rules.metric.of(stats.validation_labels.iter()),
            None => (stats.validation_counted > 0)
                .then(|| stats.validation_total / stats.validation_counted as f64),
        }
    }

    /// Its likely normalized mean on the validation rows: the seed's own, plus the fitted gain. A fit to
    /// normalized scores says nothing of raw ones, so there it is the mean of the rows so far.
    pub fn likely_mean(&self, stats: &CandidateStats) -> Option<f64> {
        if self.normalizer.is_some() {
            return self.seen_score(stats);
        }
        let seed = &self.candidates[0];
        let (mut gain, mut count) = (0.0, 0.0);
        for &index in &self.validation_pool {
            if let Some(&row) = self.rows.get(&Split::Validation.row(index)) {
                gain += self.estimator.fitted_score(stats.place, row)
                    - self.estimator.fitted_score(0, row);
                count += 1.0;
            }
        }
        let seed_score = self.seen_score(seed)?;
        let scale = self.metric.as_ref().map_or(1.0, |metric| metric.scale);
        (count > 0.0).then(|| (seed_score + scale * gain / count).clamp(seed_score.min(0.0), 1.0))
    }
}
