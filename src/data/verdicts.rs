//! A person's verdicts: yes or no in any usual spelling, or a rating. Each becomes `pass` or `fail`.

use super::path::lookup;
use super::{Row, Rows};
use crate::error::{Result, refuse};
use crate::json;
use crate::text::{count, excerpt, regex};
use crate::warnings::Warnings;
use regex_lite::Regex;
use std::sync::LazyLock;

pub const PASS: &str = "pass";
pub const FAIL: &str = "fail";

/// Without case, spaces or joining marks.
const YES: &str = "yes y true t up thumbsup thumbup upvote good pass passed ok correct right positive like liked \
    helpful accept accepted approve approved oui ja si sí sim + 👍 ✓ ✔ ✅";
const NO: &str = "no n false f down thumbsdown thumbdown downvote bad fail failed notok incorrect wrong negative dislike \
    disliked unhelpful nothelpful reject rejected non nein não 👎 ✗ ✘ ❌";
const NO_VERDICT: [&str; 7] = ["", "na", "n/a", "nan", "none", "null", "unrated"];
/// A scale ends at the first of these that no rating is above.
const USUAL_TOPS: [f64; 7] = [1.0, 2.0, 3.0, 5.0, 7.0, 10.0, 100.0];

/// What is often written for no rating.
const FILLERS: [f64; 4] = [-1.0, -9.0, -99.0, 99.0];
/// Up to this share of the ratings, at each end, could be slips.
const RARE: f64 = 0.05;

static RATING: LazyLock<Regex> =
    regex!(r"^([+-]?\d+(?:[.,]\d{1,2})?|0\.\d+) ?(?:stars?|(?:/|out of) ?(\d+))?$");

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Passes(bool),
    /// With the top of its scale, if it says that.
    Rating(f64, Option<f64>),
    /// It is a no beside a plus, and otherwise stands for an empty cell.
    Dash,
    None,
}

fn read_one(text: &str) -> Option<Verdict> {
    let text = text.trim().to_lowercase();
    let is_ornament = |c: char| {
        matches!(
            c,
            ' ' | '_' | '-' | '.' | '!' | ':' | '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}'
        )
    };
    let word = text.replace(is_ornament, "");
    let is_among = |words: &str| words.split_whitespace().any(|known| known == word);
    if let Some(found) = RATING.captures(&text) {
        let number = |group| found.get(group)?.as_str().replace(',', ".").parse().ok();
        return Some(Verdict::Rating(number(1)?, number(2)));
    }
    match word.as_str() {
        _ if text == "-" => Some(Verdict::Dash),
        word if NO_VERDICT.contains(&word) => Some(Verdict::None),
        _ if is_among(YES) || is_among(NO) => Some(Verdict::Passes(is_among(YES))),
        stars if stars.chars().all(|c| "★⭐☆".contains(c)) => Some(Verdict::Rating(
            stars.matches(['★', '⭐']).count() as f64,
            Some(5.0),
        )),
        _ => None,
    }
}

/// The lowest and the highest of the scale that these ratings are on.
fn scale(verdicts: &[Verdict], column: &str) -> Result<Option<[f64; 2]>> {
    let ratings = Vec::from_iter(verdicts.iter().filter_map(|verdict| match verdict {
        Verdict::Rating(rating, top) => Some((*rating, *top)),
        _ => None,
    }));
    let Some(least) = ratings.iter().map(|(rating, _)| *rating).reduce(f64::min) else {
        return Ok(None);
    };
    let most = ratings
        .iter()
        .map(|(rating, _)| rating.abs())
        .fold(0.0, f64::max);
    let stated = ratings.iter().filter_map(|(_, top)| *top).reduce(f64::max);
    match stated.or(USUAL_TOPS.into_iter().find(|top| *top >= most)) {
        Some(top) if least < 0.0 => Ok(Some([-top, top])),
        Some(top) if top == 1.0 || least < 1.0 => Ok(Some([0.0, top])),
        Some(top) if top > 2.0 => Ok(Some([1.0, top])),
        _ => refuse!(
            InvalidData,
            "the numbers in the column {column:?} are on no usual scale, so it is unclear which are good. Write each as yes or no."
        ),
    }
}

fn passes(verdict: Verdict, [lowest, highest]: [f64; 2]) -> Option<bool> {
    match verdict {
        Verdict::Passes(passes) => Some(passes),
        // Between a thumb up and a thumb down, 0 is no vote.
        Verdict::Rating(0.0, _) if lowest == -1.0 => None,
        Verdict::Rating(rating, _) => Some(rating > (lowest + highest) / 2.0),
        Verdict::Dash | Verdict::None => None,
    }
}

/// The place of the furthest of a few ratings that could be slips or fillers, and without which other rows would have
/// other verdicts.
fn stray_rating(verdicts: &[Verdict], with_them: [f64; 2]) -> Option<usize> {
    let mut ratings = Vec::from_iter(verdicts.iter().filter_map(|verdict| match verdict {
        Verdict::Rating(rating, None) => Some(*rating),
        _ => None,
    }));
    ratings.sort_by(f64::total_cmp);
    let few = (RARE * ratings.len() as f64) as usize;
    let usual = *ratings.get(few)?..=*ratings.iter().nth_back(few)?;
    let is_stray = |verdict: &Verdict| match verdict {
        Verdict::Rating(rating, None) => {
            !usual.contains(rating) || (FILLERS.contains(rating) && with_them[1] > 1.0)
        }
        _ => false,
    };
    let others = Vec::from_iter(
        verdicts
            .iter()
            .copied()
            .filter(|verdict| !is_stray(verdict)),
    );
    let without = scale(&others, "").ok()??;
    others
        .iter()
        .find(|other| passes(**other, with_them) != passes(**other, without))?;
    let furthest = if with_them[0] < without[0] {
        ratings.first()
    } else {
        ratings.last()
    };
    verdicts
        .iter()
        .position(|verdict| Some(*verdict) == furthest.map(|end| Verdict::Rating(*end, None)))
}

/// Puts `pass` or `fail` in each row's `column`, and leaves out the rows with no verdict. The lists share one scale.
pub fn read(mut lists: Vec<&mut Rows>, column: &str, warnings: &Warnings) -> Result<()> {
    let (mut verdicts, mut has_plus, mut has_column) = (Vec::new(), false, false);
    for row in lists.iter().flat_map(|rows| rows.iter()) {
        let cell = lookup(&row.value, column);
        let text = cell
            .as_deref()
            .and_then(json::optional_text)
            .unwrap_or_default();
        let Some(verdict) = read_one(&text) else {
            refuse!(
                InvalidData,
                "in row {}, the verdict {:?} in the column {column:?} is no yes, no or rating. Correct it, or leave the cell empty.",
                row.id,
                excerpt(&text, 60)
            );
        };
        verdicts.push(verdict);
        has_plus |= text.trim() == "+";
        has_column |= cell.is_some();
    }
    // A column that no row has is reported with the others.
    if !has_column {
        return Ok(());
    }
    let [lowest, highest] = scale(&verdicts, column)?.unwrap_or([0.0, 1.0]);
    let stray = stray_rating(&verdicts, [lowest, highest]);
    if let Some(row) = stray.and_then(|at| lists.iter().flat_map(|rows| rows.iter()).nth(at)) {
        refuse!(
            InvalidData,
            "in row {}, the rating {} in the column {column:?} puts all the others on a scale of {lowest} to {highest}. Correct it, or leave the cell empty. If it is right, write it as in 8/10, or each verdict as yes or no.",
            row.id,
            json::as_text(&lookup(&row.value, column).unwrap_or_default())
        );
    }
    let middle = (lowest + highest) / 2.0;
    let passes = Vec::from_iter(verdicts.into_iter().map(|verdict| match verdict {
        Verdict::Dash => has_plus.then_some(false),
        other => passes(other, [lowest, highest]),
    }));
    let [passed, failed, unrated] = [Some(true), Some(false), None]
        .map(|kind| passes.iter().filter(|one| **one == kind).count());
    let rule =
        format!("a rating above {middle} is taken as a pass, on a scale of {lowest} to {highest}");
    if passed.min(failed) == 0 {
        refuse!(
            InvalidData,
            "the column {column:?} has {passed} verdicts that pass and {failed} that fail, and a judge can only be checked against both. Add some of each. In it, {rule}."
        );
    }
    if highest > 1.0 {
        warnings.add(format!(
            "in the column {column:?}, {rule}. To draw the line elsewhere, write each as yes or no."
        ));
    }
    if unrated > 0 {
        warnings.add(format!(
            "the run leaves out {} with no verdict in the column {column:?}.",
            count(unrated, "row")
        ));
    }
    let mut passes = passes.into_iter();
    for rows in &mut lists {
        let with_verdict = |row: &std::sync::Arc<Row>| {
            let mut value = row.value.clone();
            value[column] = if passes.next()?? { PASS } else { FAIL }.into();
            Some(Row::new(row.id.clone(), value, row.origin))
        };
        **rows = rows.iter().filter_map(with_verdict).collect();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Wanted, identify};
    use serde_json::{Value, json};

    /// A letter for each row that is kept.
    fn verdicts(cells: Value) -> std::result::Result<String, String> {
        let values = cells
            .as_array()
            .unwrap()
            .iter()
            .map(|cell| json!({ "v": cell }));
        let mut rows = identify(values.collect(), &Wanted::default(), None);
        read(vec![&mut rows], "v", &Warnings::new(|_| {})).map_err(|error| error.message)?;
        Ok(rows
            .iter()
            .map(|row| &row.value["v"].as_str().unwrap()[..1])
            .collect())
    }

    #[test]
    fn every_usual_spelling_and_scale_is_read() {
        for (cells, wanted) in [
            (
                json!(["👍🏽", "👎", " Thumbs-Up", "thumbs_down", "", null, "N/A"]),
                "pfpf",
            ),
            (
                json!([true, false, "TRUE", "No.", "1", 0, "1.0"]),
                "pfpfpfp",
            ),
            (json!([1, -1, 0, "+1"]), "pfp"),
            (json!(["+", "-"]), "pf"),
            (json!(["yes", "-", "no"]), "pf"),
            (json!([1, 3, 4, "3,5"]), "ffpp"),
            (json!([5, 6, 9]), "fpp"),
            (json!(["2/10", "3/10", "7/10", "5/10"]), "ffpf"),
            (json!(["★★★★☆", "★★☆☆☆", "5 stars"]), "pfp"),
            (json!([0.2, 0.875]), "fp"),
        ] {
            assert_eq!(verdicts(cells.clone()).as_deref(), Ok(wanted), "{cells}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for (cells, cause) in [
            (json!(["yes", "maybe"]), "in row 1, the verdict \"maybe\""),
            (json!([1, 2]), "no usual scale"),
            (json!([1, 3, 5, -1]), "in row 3, the rating -1"),
            (json!([1, 99, 3, 5]), "in row 1, the rating 99"),
            (json!([[1, 0].repeat(15), vec![-1]].concat()), "in row 30"),
            (
                json!([[1, 4].repeat(20), vec![44, 55]].concat()),
                "in row 41",
            ),
            (json!([4, 5]), "2 verdicts that pass and 0 that fail"),
        ] {
            assert!(verdicts(cells).unwrap_err().contains(cause), "{cause}");
        }
    }
}
