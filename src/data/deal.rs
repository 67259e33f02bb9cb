//! Deals the rows of `--dataset` into splits. A row's split depends only on the rows before it with
//! the same label, so every split gets its share of each label, and appending rows moves none.

use crate::search::Rng;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

/// Each row's split, as its place in `shares`.
pub fn deal(labels: &[String], shares: [f64; 3], seed: i128) -> Vec<usize> {
    let mut by_label: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (row, label) in labels.iter().enumerate() {
        by_label.entry(label).or_default().push(row);
    }
    let mut splits = vec![0; labels.len()];
    for (label, rows) in by_label {
        let digest = Sha256::digest(format!("{seed}:{label}"));
        let own_seed = digest[..8]
            .iter()
            .fold(0, |seed, byte| seed << 8 | i128::from(*byte));
        let dealt = deal_one_label(rows.len(), shares, &mut Rng::new(own_seed));
        rows.into_iter()
            .zip(dealt)
            .for_each(|(row, split)| splits[row] = split);
    }
    splits
}

fn deal_one_label(rows: usize, shares: [f64; 3], rng: &mut Rng) -> Vec<usize> {
    let total: f64 = shares.iter().sum();
    let (mut dealt, mut counts) = (Vec::new(), [0.0; 3]);
    for seen in 1..=rows {
        // Only a split that is short of its share can get a row, so none is ever a whole row ahead.
        let owed = [0, 1, 2]
            .map(|split| (seen as f64 * shares[split] / total - counts[split] - 1e-9).max(0.0));
        let draw = rng.float() * owed.iter().sum::<f64>();
        let split =
            usize::from(draw >= owed[0]) + usize::from(draw >= owed[0] + owed[1] && owed[2] > 0.0);
        counts[split] += 1.0;
        dealt.push(split);
    }
    // A rare label goes to train first, then validation, then test, before any split has it twice.
    for split in (0..3).filter(|&split| shares[split] > 0.0) {
        let can_spare = |other: &usize| counts[*other] > 1.0 || *other > split;
        if let Some(row) = dealt
            .iter()
            .rposition(can_spare)
            .filter(|_| counts[split] == 0.0)
        {
            counts[dealt[row]] -= 1.0;
            (dealt[row], counts[split]) = (split, 1.0);
        }
    }
    dealt
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_label_gets_its_share_and_old_rows_stay() {
        let labels: Vec<_> = (0..130).map(|row| (row % 10 == 0).to_string()).collect();
        for seed in 0..50 {
            let (before, after) = (
                deal(&labels[..100], [3.0, 1.0, 1.0], seed),
                deal(&labels, [3.0, 1.0, 1.0], seed),
            );
            assert_eq!(before, after[..100]);
            let rare = [0, 1, 2].map(|split| {
                before
                    .iter()
                    .step_by(10)
                    .filter(|dealt| **dealt == split)
                    .count()
            });
            assert_eq!(rare, [6, 2, 2]);
            let mut three = deal(&labels[1..4], [8.0, 1.0, 1.0], seed);
            three.sort();
            assert_eq!(three, [0, 1, 2]);
        }
    }
}
