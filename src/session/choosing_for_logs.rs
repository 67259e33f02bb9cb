//! Works out the options that outputs in the data imply, and a person's verdicts on them.

use super::choosing::{Choice, two_readings};
use crate::data::{Rows, chat};
use crate::error::Result;
use crate::flag::{INPUT_FIELD, REASON_FIELD};
use crate::json;
use crate::options::{Columns, CommonOptions};
use crate::text::regex;
use regex_lite::Regex;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

static SOUNDS_LIKE_REASONS: LazyLock<Regex> = regex!(
    r"(?i)reason|rationale|critique|explanation|justification|feedback|comment|remark|(?:^|[^a-z])(?:why|notes?)$"
);
/// A column is only called a copy of the verdicts if each of its values has this many rows, on average.
const ROWS_PER_VALUE: usize = 5;

/// Whether the column alone tells the verdict on every row, as a rating does beside a thumb.
fn gives_verdict_away(rows: &Rows, column: &str, human_field: &str) -> bool {
    let mut verdicts = HashMap::new();
    let agrees = rows.iter().all(|row| {
        let verdict = &row.value[human_field];
        *verdicts
            .entry(row.value[column].to_string())
            .or_insert(verdict)
            == verdict
    });
    agrees && verdicts.len() * ROWS_PER_VALUE <= rows.len()
}

/// A judge that saw the person's reasons would seem to agree, and would not in use.
fn hide_reasons(
    columns: &mut Columns,
    rows: &Rows,
    command: Option<&str>,
    chosen: &mut Vec<Choice>,
) -> Result<()> {
    let Some(human_field) = columns.human_field.clone() else {
        return Ok(());
    };
    let (named, objects) = (
        columns.wanted(None),
        rows.iter().filter_map(|row| row.value.as_object()),
    );
    let mut others = BTreeSet::from_iter(objects.flat_map(|row| row.keys()));
    others.retain(|name| *name != "id" && !named.contains(name));
    let has_text = |name: &str| {
        rows.iter()
            .any(|row| json::optional_text(&row.value[name]).is_some_and(|text| !text.is_empty()))
    };
    let is_telling = |name: &&&String| {
        (SOUNDS_LIKE_REASONS.is_match(name) && has_text(name))
            || gives_verdict_away(rows, name, &human_field)
    };
    let telling = Vec::from_iter(
        others
            .iter()
            .filter(is_telling)
            .map(|name| name.to_string()),
    );
    if let ([only], 1, None) = (&telling[..], others.len(), &columns.input_field)
        && rows
            .iter()
            .all(|row| json::optional_text(&row.value[only]).is_some_and(|text| !text.is_empty()))
    {
        return Err(two_readings(
            format!(
                "the column {only:?} could be the input, which the judge must see, or the person's reasons, which it must not."
            ),
            vec![
                vec![(INPUT_FIELD, only.clone())],
                vec![(REASON_FIELD, only.clone())],
            ],
            command,
        ));
    }
    chosen.extend(telling.iter().map(|name| (REASON_FIELD, name.clone())));
    columns.reason_fields.extend(telling);
    Ok(())
}

/// `rows` have each verdict as `pass` or `fail`.
pub fn fill_in(
    common: &mut CommonOptions,
    rows: &Rows,
    command: Option<&str>,
    chosen: &mut Vec<Choice>,
) -> Result<()> {
    let columns = &mut common.columns;
    let Some(output_field) = &columns.output_field else {
        return Ok(());
    };
    // The turn that is graded is no expected answer.
    columns.ignore_final_turns |= rows
        .iter()
        .any(|row| chat::final_answer(&row.value[output_field]).is_some());
    hide_reasons(columns, rows, command, chosen)
}
