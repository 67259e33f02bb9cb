//! The scale that a rubric states, as in "Rate it from 1 to 5". The judge is told it, so both go by the same one.

use crate::error::{Result, refuse};
use crate::flag::{RUBRIC, SCORE_RANGE};
use crate::text::regex;
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

static PASS_OR_FAIL: LazyLock<Regex> = regex!(
    r"(?is)\b(?:score|give|return|award|output)(?: it| a| is| of)* (?:1(?:\.0)? (?:if|when|for)\b.*\b0|0 (?:if|when|for)\b.*\b1)\b"
);
static OF_SCORING: LazyLock<Regex> =
    regex!(r"(?i)\b(?:scale|rat(?:e|ing)|scor(?:e|ing)|grade|points|stars)\b");
/// With the word after it, which shows a count such as "1 to 3 examples".
static RANGE: LazyLock<Regex> = regex!(
    r"(?i)\b(?:([01])(?: \([^)]*\))? ?(?:to|-|–|and) ?(\d{1,3})|out of (\d{1,3})|(\d{1,3})[- ]point)\b( [a-z]+)?"
);
static LEVEL: LazyLock<Regex> =
    regex!(r"(?im)^\W*(?:score )?(\d{1,3})\**(?: points?)? ?(?:=|:| [-–] )");
static LOWER_IS_BETTER: LazyLock<Regex> = regex!(
    r"(?i)\b[01]\W+(?:is |being |means )?(?:the )?(?:best|excellent)\b|lower (?:\w+ )?(?:is|are) better"
);

/// `None` for the usual scale, from 0 to 1.
pub fn stated(rubric: &str) -> Result<Option<(u32, u32)>> {
    let mut scales = BTreeSet::new();
    let sentences = rubric
        .split(['\n', ';'])
        .flat_map(|line| line.split(". "))
        .filter(|sentence| OF_SCORING.is_match(sentence));
    for found in sentences.flat_map(|sentence| RANGE.captures_iter(sentence)) {
        let number = |group: usize| found.get(group)?.as_str().parse::<u32>().ok();
        let is_count = found.get(5).is_some_and(|word| {
            word.as_str().ends_with('s')
                && ![" points", " stars", " as", " is", " this"].contains(&word.as_str())
        });
        let scale = number(1)
            .zip(number(2))
            .or(number(3).map(|top| (0, top)))
            .or(number(4).map(|top| (1, top)));
        scales.extend(scale.filter(|(lowest, highest)| lowest < highest && !is_count));
    }
    let levels = BTreeSet::from_iter(
        LEVEL
            .captures_iter(rubric)
            .filter_map(|level| level[1].parse::<u32>().ok()),
    );
    if scales.is_empty() && levels.len() > 2 {
        scales.extend(levels.first().copied().zip(levels.last().copied()));
    }
    match Vec::from_iter(scales)[..] {
        [] | [(0, 1)] => Ok(None),
        _ if PASS_OR_FAIL.is_match(rubric) && levels.len() < 3 => Ok(None),
        _ if LOWER_IS_BETTER.is_match(rubric) => refuse!(
            InvalidOption,
            "in the {RUBRIC}, a low score is a good one. Turn its scale round, so that higher is better."
        ),
        [only] => Ok(Some(only)),
        _ => refuse!(
            InvalidOption,
            "the {RUBRIC} speaks of several scales. Name that of its final score with {SCORE_RANGE}, such as 1,5."
        ),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_scale_is_taken_only_where_the_rubric_states_one() {
        for (rubric, scale) in [
            ("Rate it from 1 (useless) to 5 (good).", Some((1, 5))),
            ("On a scale of 0-10 say how kind it is.", Some((0, 10))),
            ("Score it out of 100.", Some((0, 100))),
            ("Use a 7-point scale.", Some((1, 7))),
            ("5 = good\n3 = fair\n1 = useless", Some((1, 5))),
            ("Score well if it has 1 to 3 examples.", None),
            ("Score 1 if the rating (1-5) matches, otherwise 0.", None),
        ] {
            assert_eq!(super::stated(rubric).unwrap(), scale, "{rubric}");
        }
        for rubric in [
            "Rate tone 1-5. Rate facts 0-10.",
            "Rate from 1 (best) to 5.",
        ] {
            assert!(super::stated(rubric).is_err(), "{rubric}");
        }
    }
}
