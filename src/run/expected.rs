//! Checks on the expected answers, before any call is paid for.

use super::fields::{all_rows, require};
use crate::data::{Dataset, labels};
use crate::error::{Result, refuse};
use crate::evaluate::{BuiltInScorer, Comparison, acceptable_answers};
use crate::json;
use crate::text::{Pattern, excerpt, pattern};
use crate::warnings::Warnings;
use std::collections::BTreeSet;

static ASSERTION: Pattern = pattern!(
    r"^(?:not-)?(?:(?:i?contains(?:-any|-all)?|equals|regex|starts-with|javascript|python|fn|eval|llm-rubric|grade|factuality|similar|levenshtein)(?:\([\d.]+\))?:|(?:is|contains)-json\b)"
);
/// Every pair is compared, and with more than this they are not labels.
const MOST_COMPARED: usize = 300;

/// Refuses answers that the scorer cannot use, and tells it the labels.
pub fn prepare(comparison: &mut Comparison, data: &Dataset, warnings: &Warnings) -> Result<()> {
    let is_unnamed = all_rows(data).all(|(_, row)| comparison.expected(&row.value).is_null());
    match &comparison.expected_field {
        Some(field) => require(data, field, "--expected-field")?,
        None if is_unnamed => refuse!(
            InvalidOption,
            "the {} scorer needs --expected-field, the column with the right answer.",
            json::name(comparison.kind)
        ),
        None => {}
    }
    let field = comparison
        .expected_field
        .clone()
        .unwrap_or("the final assistant turn".into());
    let (mut all, mut empty, mut list, mut assertion) = (BTreeSet::new(), None, None, None);
    for (split, row) in all_rows(data) {
        let (expected, place) = (comparison.expected(&row.value), || {
            format!("in {split} row {}, \"{field}\"", row.id)
        });
        let text = json::as_text(&expected);
        if let Some(prefix) = ASSERTION.find_iter(&text).next() {
            let message = format!(
                "{} starts with promptfoo's assertion prefix \"{prefix}\", which is not run here. Take the prefixes out, and choose the check with --scorer.",
                place()
            );
            if field.starts_with("__expected") {
                refuse!(InvalidData, "{message}");
            }
            assertion.get_or_insert(message);
        }
        if let Some(problem) = comparison.objection(&expected) {
            refuse!(
                InvalidData,
                "{} {problem}. Correct the row, or choose another --scorer.",
                place()
            );
        }
        let answers = acceptable_answers(&expected);
        if text.trim().is_empty() {
            empty.get_or_insert_with(|| {
                format!("{} is empty, so only an empty output is right.", place())
            });
        } else if answers.len() > 1 && comparison.kind != BuiltInScorer::Json {
            list.get_or_insert_with(|| format!("{} is a list, so any one of its members counts as right. To want the whole list, use --scorer json.", place()));
        }
        if matches!(
            comparison.kind,
            BuiltInScorer::Label | BuiltInScorer::Contains
        ) {
            all.extend(answers);
        }
    }
    [empty, list, assertion]
        .into_iter()
        .flatten()
        .for_each(|warning| warnings.add(warning));
    match comparison.kind {
        BuiltInScorer::Label => all.iter().for_each(|label| comparison.labels.add(label)),
        _ => warn_of_nested_answers(&all, warnings),
    }
    Ok(())
}

fn warn_of_nested_answers(answers: &BTreeSet<String>, warnings: &Warnings) {
    let answers: Vec<_> = answers
        .iter()
        .take(MOST_COMPARED)
        .map(|answer| answer.to_lowercase())
        .collect();
    let mut pairs = answers
        .iter()
        .flat_map(|inner| answers.iter().map(move |outer| (inner, outer)));
    if let Some((inner, outer)) =
        pairs.find(|(inner, outer)| inner != outer && outer.contains(*inner))
    {
        let (inner, outer) = (excerpt(inner, 80), excerpt(outer, 80));
        warnings.add(format!("the expected answer \"{inner}\" lies inside \"{outer}\", so the contains scorer takes the second for the first. For labels, use --scorer label."));
    }
}

/// A label that train lacks cannot be learned, and one that a later split lacks is never measured.
pub fn warn_of_missing_labels(data: &Dataset, field: &str, warnings: &Warnings) {
    let rows: Vec<_> = data
        .named()
        .into_iter()
        .flat_map(|(_, rows)| rows.iter().cloned())
        .collect();
    let Some(labels) = labels(&rows, field) else {
        return;
    };
    let (all, mut rest) = (BTreeSet::from_iter(&labels), &labels[..]);
    for (name, rows) in data.named() {
        let present;
        (present, rest) = rest.split_at(rows.len());
        let present = BTreeSet::from_iter(present);
        let missing: Vec<_> = all
            .difference(&present)
            .map(|label| format!("{label:?}"))
            .collect();
        if !rows.is_empty() && !missing.is_empty() {
            warnings.add(format!(
                "the {name} split has no row with the label {}. Add rows for each.",
                excerpt(&missing.join(" or "), 300)
            ));
        }
    }
}
