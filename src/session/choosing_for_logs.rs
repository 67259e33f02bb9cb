//! Works out the options that outputs in the data imply, and a person's verdicts on them.

use super::choosing::{Choice, scorer_for, two_readings};
use crate::data::verdicts::PASS;
use crate::data::{Row, Rows, chat, path};
use crate::error::{Result, refuse};
use crate::evaluate::BuiltInScorer;
use crate::flag::{INPUT_FIELD, REASON_FIELD, SCORER};
use crate::json;
use crate::options::CommonOptions;
use crate::text::regex;
use crate::warnings::Warnings;
use regex_lite::Regex;
use serde_json::{Map, Value};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

static SOUNDS_LIKE_REASONS: LazyLock<Regex> = regex!(
    r"(?i)reason|rationale|critique|explanation|justification|feedback|comment|remark|annotation|(?:^|[^a-z])(?:why|notes?)(?:$|[^a-z])"
);
/// A column is only called a copy of the verdicts if each of its values has this many rows, on average.
const ROWS_PER_VALUE: usize = 5;

/// Nor is it if the rows that fill it would share a verdict by chance more often than this.
const BY_CHANCE: f64 = 0.01;
/// A copy may differ on this share of the rows of the rarer verdict.
const MISMATCHES: f64 = 0.05;
const LETTERS_OF_AN_INPUT: usize = 8;

/// Each field of a nested object becomes a column, such as `meta.comment`, unless the options name it.
fn add_flattened(path: String, cell: &Value, named: &[String], columns: &mut Map<String, Value>) {
    let parsed = path::parsed(cell);
    match parsed.as_ref().unwrap_or(cell) {
        Value::Object(fields) if !named.contains(&path) => {
            for (key, inner) in fields {
                let inner_path = format!("{path}.{key}");
                if !named.contains(&inner_path) {
                    add_flattened(inner_path, inner, named, columns);
                }
            }
        }
        _ => drop(columns.insert(path, cell.clone())),
    }
}

fn flattened(row: &Row, named: &[String]) -> Arc<Row> {
    let mut columns = Map::new();
    for (name, cell) in row.value.as_object().into_iter().flatten() {
        add_flattened(name.clone(), cell, named, &mut columns);
    }
    Row::new(row.id.clone(), columns.into(), row.origin)
}

fn text_in(row: &Row, column: &str) -> Option<String> {
    json::optional_text(&row.value[column]).filter(|text| !text.trim().is_empty())
}

/// Whether only rows of one verdict have it, as when a person explains each thumb down.
fn is_filled_for_one_verdict(rows: &Rows, column: &str, human_field: &str) -> bool {
    let filled = rows.iter().filter(|row| text_in(row, column).is_some());
    let verdicts = Vec::from_iter(filled.map(|row| &row.value[human_field]));
    verdicts.first().is_some_and(|first| {
        let alike = rows.iter().filter(|row| row.value[human_field] == **first);
        let share = alike.count() as f64 / rows.len() as f64;
        verdicts.iter().all(|verdict| verdict == first)
            && share.powf(verdicts.len() as f64) < BY_CHANCE
    })
}

/// Whether some cell has words, as an id or a date has not.
fn has_words(rows: &Rows, column: &str) -> bool {
    rows.iter()
        .filter_map(|row| text_in(row, column))
        .any(|text| {
            let letters = text.chars().filter(|c| c.is_alphabetic()).count();
            letters >= LETTERS_OF_AN_INPUT && (text.contains(' ') || !text.is_ascii())
        })
}

/// Whether the column alone tells nearly every verdict, as a rating does beside a thumb.
fn gives_verdict_away(rows: &Rows, column: &str, human_field: &str) -> bool {
    let (mut by_value, mut all) = (HashMap::<_, [usize; 2]>::new(), [0; 2]);
    for row in rows {
        let verdict = usize::from(row.value[human_field] == PASS);
        by_value.entry(row.value[column].to_string()).or_default()[verdict] += 1;
        all[verdict] += 1;
    }
    let against: usize = by_value
        .values()
        .map(|[fails, passes]| fails.min(passes))
        .sum();
    let is_copy = against as f64 <= MISMATCHES * all[0].min(all[1]) as f64;
    (is_copy && by_value.len() * ROWS_PER_VALUE <= rows.len())
        || is_filled_for_one_verdict(rows, column, human_field)
}

/// A judge that saw the person's reasons would seem to agree, and would not in use.
fn hide_reasons(
    common: &mut CommonOptions,
    rows: &Rows,
    command: Option<&str>,
    warnings: &Warnings,
) -> Result<()> {
    let columns = &mut common.columns;
    let (Some(human_field), Some(output_field)) = (&columns.human_field, &columns.output_field)
    else {
        return Ok(());
    };
    let named = columns.wanted(None);
    let rows = &Rows::from_iter(rows.iter().map(|row| flattened(row, &named)));
    let objects = rows.iter().filter_map(|row| row.value.as_object());
    let in_rubric = columns.wanted(Some(common.scorer.rubric.as_slice()));
    let mut others = BTreeSet::from_iter(objects.flat_map(|row| row.keys().cloned()));
    others.retain(|name| name != "id" && !named.contains(name));
    let sounds_like_reasons = |name: &String| {
        columns.reason_fields.is_empty()
            && SOUNDS_LIKE_REASONS.is_match(name)
            && !in_rubric.contains(name)
            && rows.iter().any(|row| text_in(row, name).is_some())
    };
    let (telling, shown): (Vec<_>, Vec<_>) = others
        .into_iter()
        .partition(|name| sounds_like_reasons(name) || gives_verdict_away(rows, name, human_field));
    let has_input = columns.input_field.is_some()
        || shown.iter().any(|name| has_words(rows, name))
        || rows
            .iter()
            .all(|row| chat::turns(&row.value[output_field]).is_some());
    let could_be_input = |name: &&String| {
        !has_input
            && !gives_verdict_away(rows, name, human_field)
            && rows.iter().all(|row| text_in(row, name).is_some())
    };
    if let Some(name) = telling.iter().find(could_be_input) {
        return Err(two_readings(
            format!(
                "the column {name:?} could be the input, which the judge must see, or the person's reasons, which it must not."
            ),
            [INPUT_FIELD, REASON_FIELD]
                .map(|flag| vec![(flag, name.clone())])
                .into(),
            command,
        ));
    }
    for name in &telling {
        warnings.add(match gives_verdict_away(rows, name, human_field) {
            true => format!("the column {name:?} gives the person's verdict away, so the judge does not see it."),
            false => format!("the column {name:?} is taken for the person's reasons, so the judge does not see it. If it should, write {{{{{name}}}}} in the rubric, or name the reasons with {REASON_FIELD}."),
        });
    }
    columns.reason_fields.extend(telling);
    Ok(())
}

/// `rows` have each verdict as `pass` or `fail`.
pub fn fill_in(
    common: &mut CommonOptions,
    rows: &Rows,
    command: Option<&str>,
    warnings: &Warnings,
) -> Result<()> {
    let columns = &mut common.columns;
    let Some(output_field) = &columns.output_field else {
        return Ok(());
    };
    let lacks_reply = |cell| chat::turns(cell).is_some() && chat::final_answer(cell).is_none();
    if let Some(row) = rows
        .iter()
        .find(|row| lacks_reply(&row.value[output_field]))
    {
        refuse!(
            InvalidData,
            "in row {}, the conversation in the column {output_field:?} does not end with an assistant's turn, so it has no output to grade. End it with the turn that is to be graded.",
            row.id
        );
    }
    // The turn that is graded is no expected answer.
    columns.ignore_final_turns |= rows
        .iter()
        .any(|row| chat::final_answer(&row.value[output_field]).is_some());
    hide_reasons(common, rows, command, warnings)
}

/// The built-in scorer, if none is named.
pub fn scorer(common: &mut CommonOptions, rows: &Rows, chosen: &mut Vec<Choice>) {
    let (columns, scorer) = (&common.columns, &mut common.scorer);
    if columns.human_field.is_some() {
        scorer.scorer.get_or_insert(BuiltInScorer::Judge);
        common.gates.metric = common.gates.metric.take().or("kappa".parse().ok());
    } else if scorer.scorer.is_none() {
        let answers = |field| {
            Vec::from_iter(
                rows.iter()
                    .map(|row| chat::expected_answer(&row.value, Some(field))),
            )
        };
        scorer.scorer = match scorer.rubric {
            Some(_) => Some(BuiltInScorer::Judge),
            None => columns
                .expected_field
                .as_deref()
                .and_then(|field| scorer_for(&answers(field))),
        };
        chosen.extend(scorer.scorer.map(|kind| (SCORER, json::name(kind))));
    }
}
