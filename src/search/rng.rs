//! Python's `random.Random`, so that a seed gives the run that it gave in orizu 0.3.7.

use rand_mt::Mt;

pub struct Rng(Mt);

impl Rng {
    pub fn new(seed: i128) -> Self {
        let magnitude = seed.unsigned_abs();
        let words = (128 - magnitude.leading_zeros()).div_ceil(32).max(1);
        Self(Mt::new_with_key(
            (0..words).map(|word| (magnitude >> (32 * word)) as u32),
        ))
    }

    /// A float in `0..1`, from 53 bits.
    pub fn float(&mut self) -> f64 {
        let (high, low) = (self.0.next_u32() >> 5, self.0.next_u32() >> 6);
        (f64::from(high) * 67_108_864.0 + f64::from(low)) / 9_007_199_254_740_992.0
    }

    /// An index below `count`, or 0 if there is none.
    pub fn index(&mut self, count: usize) -> usize {
        let count = u32::try_from(count).unwrap_or(u32::MAX).max(1);
        loop {
            let draw = self.0.next_u32() >> count.leading_zeros();
            if draw < count {
                return draw as usize;
            }
        }
    }

    pub fn choose<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.index(items.len()))
    }

    /// The same draw as `choose` makes from a list that repeats each item by its weight.
    pub fn weighted<T>(&mut self, items: Vec<(T, usize)>) -> Option<T> {
        let mut draw = self.index(items.iter().map(|(_, weight)| weight).sum());
        for (item, weight) in items {
            if draw < weight {
                return Some(item);
            }
            draw -= weight;
        }
        None
    }

    /// Up to `count` different items. Far fewer than there are take no time for the rest.
    pub fn sample(&mut self, items: &[usize], count: usize) -> Vec<usize> {
        if count >= items.len() {
            return items.to_vec();
        }
        let mut drawn: Vec<_> = (0..count).map(|_| items[self.index(items.len())]).collect();
        drawn.sort_unstable();
        drawn.dedup();
        drawn
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for position in (1..items.len()).rev() {
            items.swap(position, self.index(position + 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_python() {
        let known: [(i128, [u8; 10], f64, usize); 5] = [
            (0, [7, 8, 1, 5, 3, 4, 2, 0, 9, 6], 0.8444218515250481, 3),
            (1, [6, 8, 9, 7, 5, 3, 0, 4, 1, 2], 0.13436424411240122, 0),
            (7, [8, 3, 1, 4, 7, 0, 9, 6, 2, 5], 0.32383276483316237, 1),
            (-9, [9, 8, 3, 2, 0, 6, 1, 4, 5, 7], 0.46300735781502145, 2),
            (
                4_294_967_301,
                [5, 3, 6, 1, 9, 0, 8, 4, 7, 2],
                0.15727238718789782,
                2,
            ),
        ];
        for (seed, shuffled, float, index) in known {
            let mut items = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
            Rng::new(seed).shuffle(&mut items);
            assert_eq!(items, shuffled);
            let mut rng = Rng::new(seed);
            assert_eq!((rng.float(), rng.index(5)), (float, index));
        }
    }
}
