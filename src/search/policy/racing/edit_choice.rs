//! Which kind of edit a race tries next: each once, and then those that have paid.

use super::standings::{CandidateStats, Standings};
use crate::search::policy::example_edits;
use crate::search::{Edit, Rng, View};

/// What each kind is taken to gain, in typical steps from a parent to a child, and how many children that counts as.
const EXPECTED_GAINS: [(Edit, f64); 3] = [
    (Edit::Examples, 0.5),
    (Edit::Survey, 0.2),
    (Edit::Mistakes, 0.8),
];
const EXPECTATION_WEIGHT: f64 = 2.0;
/// A child that needs a survey costs this many times as much as another.
const SURVEY_COST: f64 = 2.5;
/// One great child does not make its kind the only one.
const MOST_GAIN: f64 = 2.0;
/// A reflector that has given no usable examples in this many tries is not asked again.
const MOST_FAILURES: u32 = 3;

/// Rows that have no answers can teach examples only through their results.
pub fn needs_survey(view: View, edit: Edit) -> bool {
    let lacks_answers = view
        .rules
        .examples
        .as_ref()
        .is_some_and(|rules| !rules.rows_have_answers);
    edit == Edit::Survey || (edit == Edit::Examples && lacks_answers)
}

pub fn choose(
    view: View,
    standings: &Standings,
    parent: &CandidateStats,
    may_survey: bool,
    rng: &mut Rng,
) -> Edit {
    let begun = |edit| view.edits_begun(edit);
    let is_in_flight = |edit| {
        let proposing = view.in_flight().filter(|round| view.is_proposing(round));
        proposing
            .filter_map(|round| round.plan.mutation())
            .any(|mutation| mutation.edit == edit)
    };
    let children = |edit| {
        standings
            .candidates
            .iter()
            .filter(move |child| child.edit == Some(edit))
    };
    let is_possible = |edit| match edit {
        Edit::Mistakes => true,
        _ if is_in_flight(edit) => false,
        Edit::Survey => {
            may_survey && children(edit).all(|child| child.parent != Some(parent.place))
        }
        Edit::Examples if begun(edit) >= MOST_FAILURES && children(edit).next().is_none() => false,
        // A reflector that answers with a rewrite has said that examples cannot serve.
        Edit::Examples => {
            view.rules.examples.is_some() && children(edit).all(|child| child.brought_examples)
        }
        Edit::CopiedRows => example_edits::may_copy_rows(view),
    };
    let opening = [
        Edit::Examples,
        Edit::Survey,
        Edit::Mistakes,
        Edit::CopiedRows,
    ];
    if let Some(edit) = opening
        .into_iter()
        .find(|&edit| begun(edit) == 0 && is_possible(edit))
    {
        return edit;
    }
    let gain = |child: &CandidateStats| {
        let parent = &standings.candidates[child.parent?];
        let steps = (standings.skill(child).mean - standings.skill(parent).mean)
            / standings.estimator.step_size();
        Some(steps.clamp(0.0, MOST_GAIN))
    };
    let possible = EXPECTED_GAINS
        .into_iter()
        .filter(|(edit, _)| is_possible(*edit));
    let weights = Vec::from_iter(possible.map(|(edit, expected)| {
        let total = EXPECTATION_WEIGHT * expected + children(edit).filter_map(gain).sum::<f64>();
        let cost = if needs_survey(view, edit) {
            SURVEY_COST
        } else {
            1.0
        };
        (
            edit,
            (total / (EXPECTATION_WEIGHT + f64::from(begun(edit))) / cost).powi(2),
        )
    }));
    let mut drawn = rng.float() * weights.iter().map(|(_, weight)| weight).sum::<f64>();
    let chosen = weights.into_iter().find(|(_, weight)| {
        drawn -= weight;
        drawn < 0.0
    });
    chosen.map_or(Edit::Mistakes, |(edit, _)| edit)
}
