//! Which training rows an iteration sees. They follow from its number alone, so overlapping iterations differ.

use crate::search::{Rng, Rules};

pub fn sample(rules: &Rules, iteration: u32) -> Vec<usize> {
    if let Some(metric) = &rules.metric {
        // Each row's chance is in step with what it has at stake.
        let mut rng = Rng::new(rules.seed.wrapping_sub(i128::from(iteration) << 64));
        let waits =
            (0..rules.train_rows).map(|row| (-rng.float().ln() / metric.train_stake(row), row));
        let mut waits = Vec::from_iter(waits);
        waits.sort_by(|a, b| a.0.total_cmp(&b.0));
        return Vec::from_iter(waits.iter().take(rules.minibatch_size).map(|(_, row)| *row));
    }
    minibatch(
        rules.seed,
        iteration,
        rules.minibatch_size,
        rules.train_rows,
    )
}

fn minibatch(seed: i128, iteration: u32, size: usize, train_rows: usize) -> Vec<usize> {
    let mut rows: Vec<usize> = (0..train_rows).collect();
    if train_rows <= size {
        return rows;
    }
    let per_epoch = train_rows.div_ceil(size);
    let done = iteration.saturating_sub(1) as usize;
    Rng::new(seed.wrapping_add((done / per_epoch) as i128)).shuffle(&mut rows);
    rows.iter()
        .cycle()
        .skip(done % per_epoch * size)
        .take(size)
        .copied()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn every_epoch_shows_every_row_in_full_batches_without_repeats() {
        let mut rng = Rng::new(1);
        for seed in -100..100 {
            let (size, rows) = (1 + rng.index(9), 1 + rng.index(40));
            let per_epoch = rows.div_ceil(size) as u32;
            let first = rng.index(4) as u32 * per_epoch + 1;
            let mut seen = HashSet::new();
            for iteration in first..first + per_epoch {
                let batch: HashSet<usize> =
                    minibatch(seed, iteration, size, rows).into_iter().collect();
                assert_eq!(batch.len(), size.min(rows));
                seen.extend(batch);
            }
            assert_eq!(seen, (0..rows).collect());
        }
    }

    #[test]
    fn a_short_last_slice_is_filled_from_the_front() {
        assert_eq!(minibatch(0, 4, 3, 10), [6, 7, 8]);
    }
}
