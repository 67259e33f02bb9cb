//! One estimate for every candidate, from one table of evidence.
//!
//! A candidate has a skill and a row has a difficulty, and the expected score is the logistic
//! function of their difference. A child's skill is its parent's plus a step. The size of a step,
//! its mean, and the noise in a score are all learned from the run. A sweep improves the rows one
//! at a time and then solves the family tree exactly, so it takes time in step with the evidence.

/// The standard deviation of difficulties, and of the seed's skill.
const SPREAD: f64 = 3.0;
/// A first rewrite changes the most: its variance is this many times that of a later step.
const SEED_STEP: f64 = 2.5;
/// Until the run shows otherwise, the mean step is 0, with the weight of this many children.
const DRIFT_WEIGHT: f64 = 6.0;
/// A rewrite that breaks everything counts as a step of at most three standard deviations.
const LONGEST_STEP_SQUARED: f64 = 9.0;
/// The scores that sweeps may go over for each new one.
const SWEEP_WORK: usize = 120;
/// A row of unknown difficulty says less about a skill, but also tells of the row.
const ROW_DOUBT: f64 = 0.3;
/// The most that a score can be worth, in right-or-wrong answers.
const MOST_SHARPNESS: f64 = 100.0;
const DAMPING: f64 = 0.7;

/// What is believed of a step before the run has shown any.
#[derive(Clone, Copy)]
pub struct StepPrior {
    deviation: f64,
    /// How many children this belief counts as.
    weight: f64,
}

impl StepPrior {
    /// For searching, where it costs more to miss a gain than to look for one in vain.
    pub const HOPEFUL: Self = Self {
        deviation: 0.45,
        weight: 8.0,
    };
    /// For telling the user what was gained.
    pub const SCEPTICAL: Self = Self {
        deviation: 0.2,
        weight: 2.0,
    };
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

#[derive(Clone, Copy)]
pub struct Belief {
    pub mean: f64,
    pub variance: f64,
}

struct Node {
    parent: usize,
    skill: Belief,
    /// How far its skill would follow a correction to its parent's.
    coupling: f64,
}

#[derive(Default)]
struct RowFit {
    difficulty: f64,
    /// What its scores say about its difficulty, as a precision.
    information: f64,
    /// Each candidate's normalized score.
    scores: Vec<(usize, f64)>,
}

/// Candidates and rows go by their place in the order in which they were added.
pub struct Estimator {
    nodes: Vec<Node>,
    rows: Vec<RowFit>,
    observations: usize,
    prior: StepPrior,
    /// The variance of the rows' difficulties.
    row_variance: f64,
    step_variance: f64,
    /// The mean step from the seed, and from any other parent. First edits often gain what later ones cannot.
    drifts: [f64; 2],
    /// Between two candidates on one row: the squared differences seen, and what coin tosses with
    /// the same means would have given.
    disagreement: f64,
    coin_disagreement: f64,
    work_allowed: usize,
}

impl Estimator {
    /// The seed is candidate 0.
    pub fn new(prior: StepPrior) -> Self {
        let seed = Node {
            parent: 0,
            skill: Belief {
                mean: 0.0,
                variance: SPREAD.powi(2),
            },
            coupling: 0.0,
        };
        Self {
            nodes: vec![seed],
            rows: Vec::new(),
            observations: 0,
            prior,
            row_variance: SPREAD.powi(2),
            step_variance: prior.deviation.powi(2),
            drifts: [0.0; 2],
            disagreement: 0.0,
            coin_disagreement: 0.0,
            work_allowed: 0,
        }
    }

    pub fn add_child(&mut self, parent: usize) -> usize {
        let Belief { mean, variance } = self.nodes[parent].skill;
        self.nodes.push(Node {
            parent,
            skill: Belief {
                mean: mean + self.drift_from(parent),
                variance: variance + self.step_from(parent),
            },
            coupling: 1.0,
        });
        self.nodes.len() - 1
    }

    pub fn add_row(&mut self) -> usize {
        self.rows.push(RowFit::default());
        self.rows.len() - 1
    }

    pub fn add_score(&mut self, candidate: usize, row: usize, score: f64) {
        if let Some(&(_, other)) = self.rows[row].scores.last() {
            self.disagreement += (score - other).powi(2);
            self.coin_disagreement += score * (1.0 - other) + other * (1.0 - score);
        }
        self.rows[row].scores.push((candidate, score));
        self.observations += 1;
        for _ in 0..3 {
            self.fit_row(row);
        }
    }

    /// To follow each new score. How often it sweeps depends only on how many there have been, so a
    /// replay comes to the same estimates, and the time for each score is bounded.
    pub fn catch_up(&mut self) {
        let size = self.observations + self.nodes.len();
        self.work_allowed = (self.work_allowed + SWEEP_WORK).min(3 * size);
        while self.work_allowed >= size {
            self.work_allowed -= size;
            self.sweep();
        }
    }

    /// How many right-or-wrong answers one score is worth. It is 1 if that is what scores are.
    fn sharpness(&self) -> f64 {
        ((self.coin_disagreement + 0.5) / (self.disagreement + 0.5)).clamp(1.0, MOST_SHARPNESS)
    }

    /// A first rewrite changes the most.
    fn step_from(&self, parent: usize) -> f64 {
        self.step_variance * if parent == 0 { SEED_STEP } else { 1.0 }
    }

    fn drift_from(&self, parent: usize) -> f64 {
        self.drifts[usize::from(parent > 0)]
    }

    fn fit_row(&mut self, row: usize) {
        let sharpness = self.sharpness();
        let prior = 1.0 / self.row_variance;
        let row = &mut self.rows[row];
        let mut slope = -row.difficulty * prior;
        row.information = 0.0;
        for &(candidate, score) in &row.scores {
            let expected = logistic(self.nodes[candidate].skill.mean - row.difficulty);
            slope += sharpness * (expected - score);
            row.information += sharpness * expected * (1.0 - expected);
        }
        row.difficulty += (slope / (row.information + prior)).clamp(-1.5, 1.5);
    }

    pub fn sweep(&mut self) {
        let sharpness = self.sharpness();
        let prior = 1.0 / self.row_variance;
        let mut slopes = vec![0.0; self.nodes.len()];
        let mut precisions = vec![0.0; self.nodes.len()];
        for index in 0..self.rows.len() {
            self.fit_row(index);
            let row = &self.rows[index];
            for &(candidate, score) in &row.scores {
                let expected = logistic(self.nodes[candidate].skill.mean - row.difficulty);
                let weight = sharpness * expected * (1.0 - expected);
                slopes[candidate] += sharpness * (score - expected);
                // What a score says about its row's difficulty, it cannot say about the skill.
                let elsewhere = (row.information - weight).max(0.0) + prior;
                precisions[candidate] += weight * elsewhere / (weight + elsewhere);
            }
        }
        self.solve_tree(&slopes, precisions);
        self.learn_steps();
        self.recentre();
    }

    /// Gaussian belief propagation: evidence goes up to the seed, and beliefs come back down.
    fn solve_tree(&mut self, slopes: &[f64], mut precisions: Vec<f64>) {
        let mut pulls: Vec<f64> = (self.nodes.iter().enumerate())
            .map(|(place, node)| precisions[place] * node.skill.mean + slopes[place])
            .collect();
        for child in (1..self.nodes.len()).rev() {
            let parent = self.nodes[child].parent;
            let coupling = 1.0 / (1.0 + precisions[child] * self.step_from(parent));
            self.nodes[child].coupling = coupling;
            pulls[parent] +=
                coupling * (pulls[child] - precisions[child] * self.drift_from(parent));
            precisions[parent] += coupling * precisions[child];
        }
        let seed_variance = 1.0 / (precisions[0] + SPREAD.powi(-2));
        let mut means = vec![pulls[0] * seed_variance];
        self.nodes[0].skill.variance = seed_variance;
        for (child, pull) in pulls.into_iter().enumerate().skip(1) {
            let Node {
                parent, coupling, ..
            } = self.nodes[child];
            let step = self.step_from(parent);
            means.push(coupling * (means[parent] + self.drift_from(parent) + step * pull));
            self.nodes[child].skill.variance =
                coupling * step + coupling.powi(2) * self.nodes[parent].skill.variance;
        }
        for (node, mean) in self.nodes.iter_mut().zip(means) {
            node.skill.mean += (DAMPING * (mean - node.skill.mean)).clamp(-1.0, 1.0);
        }
    }

    /// Each child counts as far as its own rows, and its descendants', have pinned its step down.
    fn learn_steps(&mut self) {
        let (mut known, mut totals, mut squares) = ([0.0; 2], [0.0; 2], 0.0);
        for node in &self.nodes[1..] {
            let parent = self.nodes[node.parent].skill;
            let scale = self.step_from(node.parent) / self.step_variance;
            let kind = usize::from(node.parent > 0);
            let surprise = node.skill.mean - parent.mean - self.drifts[kind];
            let unknown = node.coupling
                + (1.0 - node.coupling).powi(2) * parent.variance / self.step_from(node.parent);
            let weight = (1.0 - unknown).max(0.0);
            known[kind] += weight;
            totals[kind] += (surprise + weight * self.drifts[kind]) / scale;
            squares += surprise
                .powi(2)
                .min(LONGEST_STEP_SQUARED * self.step_from(node.parent))
                / scale;
        }
        let StepPrior { deviation, weight } = self.prior;
        let variance = (squares + weight * deviation.powi(2)) / (known[0] + known[1] + weight);
        // Only part of the way, since the skills have yet to follow.
        self.step_variance += 0.2 * (variance - self.step_variance);
        for (kind, drift) in self.drifts.iter_mut().enumerate() {
            *drift += 0.2 * (totals[kind] / (known[kind] + DRIFT_WEIGHT) - *drift);
        }
    }

    /// Rows that are all alike look different by chance. Taking that for difficulty would credit a
    /// candidate for each row that its rivals happened to fail, so an estimate for the user learns how
    /// much rows really differ. The search does not, since it only has to rank.
    pub fn learn_row_variance(&mut self) {
        let prior = 1.0 / self.row_variance;
        let squares: f64 = self.rows.iter().map(|row| row.difficulty.powi(2)).sum();
        let known: f64 = self
            .rows
            .iter()
            .map(|row| row.information / (row.information + prior))
            .sum();
        self.row_variance = ((squares + 1.0) / (known + 1.0)).min(SPREAD.powi(2));
    }

    /// Moving every skill and difficulty together changes no score, so sweeps would take long over it.
    fn recentre(&mut self) {
        let total: f64 = self.rows.iter().map(|row| row.difficulty).sum();
        let seed_weight = self.row_variance / SPREAD.powi(2);
        let shift = (total + seed_weight * self.nodes[0].skill.mean)
            / (self.rows.len() as f64 + seed_weight);
        self.rows.iter_mut().for_each(|row| row.difficulty -= shift);
        self.nodes
            .iter_mut()
            .for_each(|node| node.skill.mean -= shift);
    }

    pub fn skill(&self, candidate: usize) -> Belief {
        self.nodes[candidate].skill
    }

    pub fn step_size(&self) -> f64 {
        self.step_variance.sqrt()
    }

    /// The covariance of each candidate's skill with this one's.
    pub fn covariances(&self, candidate: usize) -> Vec<f64> {
        let mut covariances = vec![None; self.nodes.len()];
        let (mut place, mut coupling) = (candidate, 1.0);
        loop {
            let node = &self.nodes[place];
            covariances[place] = Some(coupling * node.skill.variance);
            if place == 0 {
                break;
            }
            coupling *= node.coupling;
            place = node.parent;
        }
        let mut all: Vec<f64> = Vec::with_capacity(self.nodes.len());
        for (node, known) in self.nodes.iter().zip(covariances) {
            all.push(known.unwrap_or_else(|| node.coupling * all[node.parent]));
        }
        all
    }

    fn difficulty(&self, row: Option<usize>) -> Belief {
        let prior = 1.0 / self.row_variance;
        match row.map(|row| &self.rows[row]) {
            Some(row) => Belief {
                mean: row.difficulty,
                variance: 1.0 / (row.information + prior),
            },
            None => Belief {
                mean: 0.0,
                variance: 1.0 / prior,
            },
        }
    }

    /// The likely score on a row, which is `None` if no candidate has been run on it.
    pub fn expected_score(&self, candidate: usize, row: Option<usize>) -> f64 {
        let difficulty = self.difficulty(row);
        let doubt = (1.0 + difficulty.variance * std::f64::consts::FRAC_PI_8).sqrt();
        logistic((self.skill(candidate).mean - difficulty.mean) / doubt)
    }

    /// The score that fits the evidence best, with no allowance for doubt about the row.
    pub fn fitted_score(&self, candidate: usize, row: usize) -> f64 {
        logistic(self.skill(candidate).mean - self.rows[row].difficulty)
    }

    /// What one more score would say about the candidate's skill, as a precision.
    pub fn information(&self, candidate: usize, row: Option<usize>) -> f64 {
        let expected = self.expected_score(candidate, row);
        let weight = self.sharpness() * expected * (1.0 - expected);
        weight / (1.0 + ROW_DOUBT * weight * self.difficulty(row).variance)
    }

    /// The same, for a typical row of those that a batch picks.
    pub fn typical_information(&self) -> f64 {
        0.15 * self.sharpness()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Rng;

    /// Children of the seed with these skills, each scored on 150 rows that vary widely.
    fn fitted(skills: &[f64], score: impl Fn(f64, f64) -> f64) -> Estimator {
        let (mut estimator, mut rng) = (Estimator::new(StepPrior::HOPEFUL), Rng::new(1));
        for _ in 1..skills.len() {
            estimator.add_child(0);
        }
        for step in 0..150 {
            let (row, difficulty) = (estimator.add_row(), f64::from(step - 75) / 20.0);
            for (candidate, skill) in skills.iter().enumerate() {
                estimator.add_score(
                    candidate,
                    row,
                    score(logistic(skill - difficulty), rng.float()),
                );
                estimator.catch_up();
            }
        }
        estimator
    }

    fn lead(estimator: &Estimator, candidate: usize) -> f64 {
        estimator.skill(candidate).mean - estimator.skill(0).mean
    }

    #[test]
    fn finds_the_order_of_skills_through_right_or_wrong_answers() {
        let estimator = fitted(&[0.0, 1.5, -1.5], |chance, luck| f64::from(luck < chance));
        assert!(
            (0.8..2.2).contains(&lead(&estimator, 1))
                && (-2.2..-0.8).contains(&lead(&estimator, 2))
        );
    }

    #[test]
    fn scores_with_little_noise_show_a_small_gain_that_coin_tosses_would_hide() {
        let estimator = fitted(&[0.0, 0.1, -0.1], |chance, luck| {
            chance * (0.98 + 0.02 * luck)
        });
        assert!((lead(&estimator, 1) - 0.1).abs() < 0.02 && estimator.skill(1).variance < 0.002);
    }

    #[test]
    fn great_first_edits_do_not_put_an_untried_grandchild_in_the_lead() {
        let mut estimator = fitted(&[0.0, 3.0, 2.0], |chance, luck| f64::from(luck < chance));
        let (sibling, grandchild) = (estimator.add_child(0), estimator.add_child(1));
        assert!(lead(&estimator, sibling) > 0.1);
        assert_eq!(lead(&estimator, grandchild), lead(&estimator, 1));
    }

    #[test]
    fn learns_that_steps_are_small_when_no_child_differs() {
        let estimator = fitted(&[0.0; 30], |chance, luck| f64::from(luck < chance));
        assert!(estimator.step_size() < 0.3);
    }
}
