//! Deals the rows of `--dataset` into splits. A hash of its group gives each row a place on a line
//! that is cut into train, validation and test, so other rows have no say in where it goes. Only if
//! a label would miss its share are that label's cuts moved, and no further than they must be.

use super::groups::{Key, key};
use std::collections::{BTreeMap, HashMap};

/// A label may miss its share of a split by this much, or by one group if that is more.
const TOLERANCE: f64 = 0.2;

/// Each row's split, as its place in `shares`.
pub fn deal(groups: &[Key], labels: &[String], shares: [f64; 3], seed: i128) -> Vec<usize> {
    let mut labels_of: HashMap<Key, BTreeMap<&str, usize>> = HashMap::new();
    for (group, label) in groups.iter().zip(labels) {
        *labels_of
            .entry(*group)
            .or_default()
            .entry(label)
            .or_default() += 1;
    }
    let mut by_label: HashMap<&str, Vec<(f64, Key)>> = HashMap::new();
    for (group, labels) in labels_of {
        let commonest = labels.into_iter().max_by_key(|(_, rows)| *rows);
        let label = commonest.map_or("", |(label, _)| label);
        let place = key(&format!("{seed}:{group}")) as f64 / Key::MAX as f64;
        by_label.entry(label).or_default().push((place, group));
    }
    let mut splits = HashMap::new();
    for mut placed in by_label.into_values() {
        placed.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let places: Vec<_> = placed.iter().map(|(place, _)| *place).collect();
        let [validation_from, test_from] = cuts(&places, shares);
        for (rank, (_, group)) in placed.into_iter().enumerate() {
            splits.insert(
                group,
                usize::from(rank >= validation_from) + usize::from(rank >= test_from),
            );
        }
    }
    groups.iter().map(|group| splits[group]).collect()
}

/// Where validation and test begin among one label's sorted places.
fn cuts(places: &[f64], shares: [f64; 3]) -> [usize; 2] {
    let total: f64 = shares.iter().sum();
    let [train, validation, test] = shares.map(|share| share / total);
    let count = places.len();
    let below = |cut: f64| places.partition_point(|place| *place < cut);
    let near_share = |found: usize, share: f64| {
        let due = share * count as f64;
        // A split keeps at least one, so a rare label has no room to miss its share in either direction.
        let tolerance = (TOLERANCE * due).max((due - 1.0).clamp(0.5, 1.0)) + 1e-9;
        found
            .clamp(
                (due - tolerance).ceil() as usize,
                (due + tolerance) as usize,
            )
            .max(1)
    };
    // A rare label goes to train first, then validation, then test.
    let tested = if test > 0.0 {
        near_share(count - below(train + validation), test).min(count.saturating_sub(2))
    } else {
        0
    };
    let test_from = count - tested;
    let validated =
        near_share(test_from.saturating_sub(below(train)), validation).min(test_from - 1);
    [test_from - validated, test_from]
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ops::Range;

    const SHARES: [f64; 3] = [3.0, 1.0, 1.0];

    fn dealt(rows: Range<Key>, label: impl Fn(Key) -> Key, seed: i128) -> Vec<usize> {
        let labels: Vec<_> = rows.clone().map(|row| label(row).to_string()).collect();
        deal(&Vec::from_iter(rows), &labels, SHARES, seed)
    }

    fn sizes<'a>(dealt: impl Iterator<Item = &'a usize> + Clone) -> [usize; 3] {
        [0, 1, 2].map(|split| dealt.clone().filter(|dealt| **dealt == split).count())
    }

    #[test]
    fn every_label_gets_its_share() {
        for seed in 0..100 {
            let all = dealt(0..100, |row| Key::from(row % 10 == 0), seed);
            let [_, validation, test] = sizes(all.iter().step_by(10));
            assert!(
                (1..=3).contains(&validation) && (1..=3).contains(&test),
                "{seed}"
            );
            let [_, validation, test] = sizes(all.iter());
            assert!(
                (16..=24).contains(&validation) && (16..=24).contains(&test),
                "{seed}"
            );
            for (count, expected) in [(1, [1, 0, 0]), (2, [1, 1, 0]), (3, [1, 1, 1])] {
                assert_eq!(sizes(dealt(0..count, |_| 0, seed).iter()), expected);
            }
        }
    }

    #[test]
    fn added_rows_move_few_others_and_none_from_train_to_test() {
        let mut moved = 0;
        for seed in 0..100 {
            let (before, after) = (
                dealt(0..240, |row| row % 3, seed),
                dealt(0..264, |row| row % 3, seed),
            );
            for (before, after) in before.iter().zip(after) {
                assert!(before.abs_diff(after) < 2);
                moved += usize::from(*before != after);
            }
        }
        assert!(moved < 100 * 240 / 75, "{moved}");
        assert_eq!(
            dealt(0..6000, |row| row % 3, 0),
            dealt(0..9000, |row| row % 2, 0)[..6000]
        );
    }
}
