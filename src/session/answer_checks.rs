//! Checks on the expected answers, before any call is paid for.

use super::Context;
use super::prompt_checks::require;
use crate::answer::Labels;
use crate::data::{Dataset, Row, chat, labels};
use crate::error::{Result, refuse};
use crate::evaluate::{AnswerMatcher, BuiltInScorer, members};
use crate::flag::{EXPECTED_FIELD, IGNORE_FINAL_TURNS, SCORER};
use crate::json;
use crate::text::{excerpt, regex};
use crate::warnings::Warnings;
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

static ASSERTION: LazyLock<Regex> = regex!(
    r"^(?:not-)?(?:(?:i?contains(?:-any|-all)?|equals|regex|starts-with|javascript|python|fn|eval|llm-rubric|grade|factuality|similar|levenshtein)(?:\([\d.]+\))?:|(?:is|contains)-json\b)"
);

/// Refuses answers that the scorer cannot use, and tells it the labels.
pub fn prepare(matcher: &mut AnswerMatcher, data: &Dataset, context: &Context) -> Result<()> {
    let is_unnamed = context.plan.data.columns.ignore_final_turns
        || data
            .all_rows()
            .all(|(_, row)| matcher.expected(&row.value).is_null());
    match &matcher.expected_field {
        Some(field) => require(data, field, EXPECTED_FIELD)?,
        None if is_unnamed => refuse!(
            InvalidOption,
            "the {} scorer needs {EXPECTED_FIELD}, the column with the right answer.",
            json::name(matcher.kind)
        ),
        None => {}
    }
    let field = matcher
        .expected_field
        .clone()
        .unwrap_or("the final assistant turn".into());
    let rows = data.named().map(|(_, rows)| rows.clone()).concat();
    let has_labels = matcher.kind == BuiltInScorer::Label || labels(&rows, &field).is_some();
    let (mut all, mut empty, mut list, mut assertion) = (BTreeSet::new(), None, None, None);
    for (split, row) in data.all_rows() {
        let (expected, place) = (matcher.expected(&row.value), || {
            format!("in {split} row {}, \"{field}\"", row.id)
        });
        let text = json::as_text(&expected);
        if let Some(prefix) = ASSERTION.find(&text).map(|found| found.as_str()) {
            let message = format!(
                "{} starts with promptfoo's assertion prefix \"{prefix}\", which is not run here. Take the prefixes out, and choose the check with {SCORER}.",
                place()
            );
            // The others, such as "grade:", could start a real answer.
            if field.starts_with("__expected")
                || (!context.plan.is_resume()
                    && (prefix.contains("contains") || prefix.contains('-')))
            {
                refuse!(InvalidData, "{message}");
            }
            assertion.get_or_insert(message);
        }
        if let Some(problem) = matcher.objection(&expected) {
            refuse!(
                InvalidData,
                "{} {problem}. Correct the row, or choose another {SCORER}.",
                place()
            );
        }
        let answers = members(&expected);
        if text.trim().is_empty() {
            empty.get_or_insert_with(place);
        } else if answers.len() > 1 && matcher.is_choice(&expected) {
            list.get_or_insert_with(|| format!("{} is a list, so any one of its members counts as right. To want the whole list, use {SCORER} json.", place()));
        }
        if has_labels {
            all.insert(answers);
        }
    }
    match empty {
        Some(place) if has_labels => context.refuse_unless_resuming(format!(
            "{place} is empty, so every label would be wrong there. Label the row or drop it. If no label is right, write that as a word, such as none."
        ))?,
        Some(place) => context.warnings.add(format!("{place} is empty, so only an empty output is right.")),
        None => {}
    }
    list.into_iter()
        .chain(assertion)
        .for_each(|warning| context.warnings.add(warning));
    matcher.phrases = all
        .iter()
        .flatten()
        .map(|label| label.to_lowercase())
        .collect();
    if matcher.kind == BuiltInScorer::Label {
        matcher.labels = Labels::of(&all);
    }
    if let Some([one, other]) = matcher.labels.lookalikes() {
        context.warnings.add(format!("{one:?} and {other:?} are two labels in \"{field}\", so an output must spell each exactly. If they mean the same, spell them alike."));
    }
    Ok(())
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

/// A logged reply is not always a right one, so the user is told when it stands as the expected answer.
pub fn mention_final_turns(data: &Dataset, context: &Context) {
    let columns = &context.plan.data.columns;
    let ends_a_chat = |(_, row): (_, &Row)| !chat::expected_answer(&row.value, None).is_null();
    if columns.expected_field.is_none()
        && !columns.ignore_final_turns
        && data.all_rows().any(ends_a_chat)
    {
        context.warnings.add(format!(
            "each conversation's final assistant turn is taken as the expected answer. If those are only old replies, give {IGNORE_FINAL_TURNS}."
        ));
    }
}
