//! Whether a child did well enough on its few rows to be worth a validation.

use crate::search::{Acceptance, Evaluation, Merge, Rules};

pub fn accepts(rules: &Rules, parent: &Evaluation, child: &Evaluation) -> bool {
    if parent.pairs(child).next().is_none() {
        return false;
    }
    // A few rows may have no case of a label, and then say nothing of its rate.
    let mut requirements = rules.requirements.clone();
    requirements.retain(|required| {
        let is_measured = |side: &Evaluation| side.metrics().contains_key(&required.metric);
        !required.is_of_label || (is_measured(parent) && is_measured(child))
    });
    let violations = [parent, child].map(|evaluation| evaluation.violations(&requirements));
    if violations[0] != violations[1] {
        return violations[1] < violations[0];
    }
    let (before, after) = parent.paired_totals(child);
    let gain = rules.direction.gain(before, after);
    match rules.acceptance {
        Acceptance::Strict => gain > rules.tolerance,
        Acceptance::OrEqual => gain >= -rules.tolerance,
    }
}

/// A merge has to match the better of its parents.
pub fn accepts_merge(rules: &Rules, merge: &Merge, child: &Evaluation) -> bool {
    rules.direction.gain(merge.bar, child.total()) >= -rules.tolerance
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Measured::{Failed, Scored};
    use crate::search::simulation::{evaluation, rules};
    use crate::search::{Blame, Measured};

    fn strict(parent: [Measured; 3], child: [Measured; 3]) -> bool {
        accepts(&rules(), &evaluation(&parent), &evaluation(&child))
    }

    #[test]
    fn the_order_of_a_sum_accepts_no_child() {
        let (falling, rising) = ([0.3, 0.2, 0.1].map(Scored), [0.1, 0.2, 0.3].map(Scored));
        assert!(!strict(falling, rising));
        let or_equal = Rules {
            acceptance: Acceptance::OrEqual,
            ..rules()
        };
        assert!(accepts(
            &or_equal,
            &evaluation(&rising),
            &evaluation(&falling)
        ));
        let unknown = evaluation(&[Failed(Blame::Unexplained); 3]);
        assert!(!accepts(&or_equal, &unknown, &evaluation(&rising)));
    }

    #[test]
    fn a_failure_counts_both_ways_once_it_is_the_candidates_own() {
        let with = |first| [first, Scored(0.5), Scored(0.5)];
        assert!(strict(with(Failed(Blame::Candidate)), with(Scored(0.1))));
        assert!(!strict(with(Failed(Blame::Unexplained)), with(Scored(1.0))));
        let better_elsewhere = |first| [first, Scored(0.7), Scored(0.5)];
        assert!(!strict(
            with(Scored(0.5)),
            better_elsewhere(Failed(Blame::Candidate))
        ));
        assert!(strict(
            with(Scored(0.5)),
            better_elsewhere(Failed(Blame::Unexplained))
        ));
    }
}
