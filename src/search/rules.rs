//! The choices that shape a search. They are journaled, so a resumed run keeps them even if the defaults change.

use super::{ExamplePlace, MetricRules, Requirement, WorkedExample};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;
use ts_rs::TS;

#[derive(Clone, Debug)]
pub struct Rules {
    pub search: SearchKind,
    pub seed: i128,
    pub train_rows: usize,
    pub validation_rows: usize,
    pub minibatch_size: usize,
    pub direction: Direction,
    pub strategy: Strategy,
    pub epsilon: f64,
    /// Drops winners whose rows all have another winner, as the paper does.
    pub prune: bool,
    pub best: BestRule,
    pub acceptance: Acceptance,
    /// Totals this close are equal: the order of a float sum must not accept a child.
    pub tolerance: f64,
    pub component_selector: ComponentSelector,
    pub merge: bool,
    pub cache: bool,
    pub skip_perfect: bool,
    pub refuse_duplicates: bool,
    /// Ends a run that can no longer spend or improve.
    pub stop_when_stuck: bool,
    pub show_other_candidates: bool,
    pub overlap: bool,
    /// Makes up for the stale parents that overlap brings.
    pub favour_front_runner: bool,
    /// Plans only from closed iterations, so that timing cannot change the result.
    pub reproducible: bool,
    /// A train row is the validation row with the same index, and is paid for once.
    pub fixed_tasks: bool,
    /// The seed does not name the labels yet, so a score of 0 is no sign of a broken setup.
    pub seed_may_score_zero: bool,
    /// The components that are never edited.
    pub frozen: Vec<usize>,
    pub requirements: Vec<Requirement>,
    /// `None` if no edit touches examples.
    pub examples: Option<ExampleRules>,
    /// A number for each train row's label. It is empty unless the answers are labels.
    pub train_labels: Vec<u8>,
    /// `None` if the score of a set of rows is their mean.
    pub metric: Option<Arc<MetricRules>>,
    /// Prompts that did well on another model, which are the first children.
    pub carried: Vec<Vec<String>>,
    /// The winner is held against another model, so no money is kept for a test of the seed.
    pub tests_only_the_winner: bool,
}

#[derive(Clone, Debug)]
pub struct ExampleRules {
    pub place: ExamplePlace,
    /// If they have, a reflector can learn from rows that nothing was run on.
    pub rows_have_answers: bool,
    /// Train rows that may be tried as they are, each with its index.
    pub copied: Vec<(usize, WorkedExample)>,
}

/// How many labels there are, given each row's number.
pub fn label_count(labels: &[u8]) -> usize {
    labels.iter().max().map_or(0, |last| usize::from(*last) + 1)
}

impl Rules {
    /// The rules of an eval, which only scores. With no rows to search on, the other fields have no effect.
    pub fn without_search(direction: Direction, requirements: Vec<Requirement>) -> Self {
        Self {
            direction,
            requirements,
            cache: true,
            search: SearchKind::Gepa,
            seed: 0,
            train_rows: 0,
            validation_rows: 0,
            minibatch_size: 1,
            strategy: Strategy::Pareto,
            epsilon: 0.0,
            prune: false,
            best: BestRule::Mean,
            acceptance: Acceptance::Strict,
            tolerance: 0.0,
            component_selector: ComponentSelector::RoundRobin,
            merge: false,
            skip_perfect: false,
            refuse_duplicates: false,
            stop_when_stuck: false,
            show_other_candidates: false,
            overlap: true,
            favour_front_runner: false,
            reproducible: false,
            fixed_tasks: false,
            seed_may_score_zero: false,
            frozen: Vec::new(),
            examples: None,
            train_labels: Vec::new(),
            metric: None,
            carried: Vec::new(),
            tests_only_the_winner: false,
        }
    }

    pub fn example_place(&self) -> Option<ExamplePlace> {
        Some(self.examples.as_ref()?.place)
    }

    /// These train rows, with each label in turn, so that any first few cover as many as they can.
    pub fn across_labels(&self, mut rows: Vec<usize>) -> Vec<usize> {
        let mut seen = [0; 256];
        let mut turns = HashMap::new();
        for &row in &rows {
            let count = &mut seen[usize::from(self.train_labels.get(row).copied().unwrap_or(0))];
            turns.insert(row, *count);
            *count += 1;
        }
        rows.sort_by_key(|row| turns[row]);
        rows
    }
    pub fn trial_rows(&self) -> usize {
        self.minibatch_size.min(self.train_rows)
    }

    pub(super) fn call_counts(&self) -> [u64; 2] {
        [self.validation_rows as u64, self.worst_iteration()]
    }

    /// The most metric calls that one iteration can cost.
    pub fn worst_iteration(&self) -> u64 {
        if self.fixed_tasks && self.cache {
            return self.validation_rows as u64;
        }
        (2 * self.trial_rows() + self.validation_rows) as u64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Higher,
    Lower,
    /// Scores are not confined to 0..1, so none is perfect, and a crash is infinitely bad.
    HigherUnbounded,
    LowerUnbounded,
}

impl Direction {
    pub fn new(higher_is_better: bool, unbounded: bool) -> Self {
        match (higher_is_better, unbounded) {
            (true, true) => Self::HigherUnbounded,
            (false, true) => Self::LowerUnbounded,
            (_, false) => Self::of(higher_is_better),
        }
    }

    pub fn of(higher_is_better: bool) -> Self {
        if higher_is_better {
            Self::Higher
        } else {
            Self::Lower
        }
    }

    /// How much better `to` is than `from`.
    pub fn gain(self, from: f64, to: f64) -> f64 {
        match self {
            _ if from == to => 0.0,
            Self::Higher | Self::HigherUnbounded => to - from,
            Self::Lower | Self::LowerUnbounded => from - to,
        }
    }

    pub fn perfect(self) -> f64 {
        match self {
            Self::Higher => 1.0,
            Self::Lower => 0.0,
            Self::HigherUnbounded => f64::INFINITY,
            Self::LowerUnbounded => f64::NEG_INFINITY,
        }
    }

    pub fn is_bounded(self) -> bool {
        self.perfect().is_finite()
    }

    pub fn worst(self) -> f64 {
        1.0 - self.perfect()
    }

    /// The worst and the best that a row with no score might have got. On an unbounded scale, those
    /// are the worst and the best of the scores that were `seen`.
    pub fn extremes(self, seen: impl Iterator<Item = f64>) -> [f64; 2] {
        if self.is_bounded() {
            return [self.worst(), self.perfect()];
        }
        let mut seen: Vec<_> = seen.filter(|score| score.is_finite()).collect();
        seen.sort_by(|a, b| self.gain(*b, *a).total_cmp(&0.0));
        [seen.first(), seen.last()].map(|end| end.copied().unwrap_or(0.0))
    }

    /// A score for which higher is better, from 0 to 1 if it is bounded. It is its own inverse.
    pub fn normalized(self, score: f64) -> f64 {
        self.gain(if self.is_bounded() { self.worst() } else { 0.0 }, score)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ValueEnum, TS)]
#[serde(rename_all = "snake_case")]
pub enum SearchKind {
    Racing,
    #[default]
    Gepa,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Strategy {
    Pareto,
    CurrentBest,
    EpsilonGreedy,
    TopKPareto,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BestRule {
    Mean,
    RowsWon,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Acceptance {
    Strict,
    OrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum ComponentSelector {
    #[serde(alias = "round-robin")]
    #[value(alias = "round-robin")]
    RoundRobin,
    All,
}
