//! Works out whether today's model has to give the expected answers, and how they are then scored.

use super::choosing::{scorer_for, sounds_like_answer};
use crate::data::path::lookup;
use crate::data::{Dataset, Rows, USUAL_EXPECTED_FIELD, chat};
use crate::error::{Code, Result};
use crate::evaluate::BuiltInScorer;
use crate::flag::{JUDGE_MODEL, RUBRIC, SCORER};
use crate::json;
use crate::options::{CommonOptions, Options};
use crate::plan::HostObjects;
use crate::text::excerpt;
use std::collections::HashSet;

/// As the expected column, this says that no column is.
const NO_COLUMN: &str = "none";

/// Whether the scorer needs expected answers, and no column could hold them.
pub fn lacks_answers(common: &CommonOptions, objects: &HostObjects, rows: &Rows) -> bool {
    let (columns, scorer) = (&common.columns, &common.scorer);
    let has = |field: &str| rows.iter().any(|row| lookup(&row.value, field).is_some());
    if let Some(field) = &columns.expected_field {
        return field == NO_COLUMN && !has(field);
    }
    let needs_answers = match &scorer.rubric {
        _ if objects.scorer => objects.scorer_source.contains(USUAL_EXPECTED_FIELD),
        Some(rubric) => rubric.to_lowercase().contains(USUAL_EXPECTED_FIELD),
        None => scorer.scorer_runner_dir.is_none(),
    };
    let inputs = columns.wanted(
        common
            .data
            .seed_candidate
            .as_ref()
            .map(|prompt| &prompt.texts[..]),
    );
    let names = HashSet::<_>::from_iter(
        rows.iter()
            .filter_map(|row| row.value.as_object())
            .flat_map(|row| row.keys()),
    );
    let others = Vec::from_iter(
        names
            .into_iter()
            .filter(|name| *name != "id" && !inputs.contains(name)),
    );
    let could_be_answers = |name: &&String| {
        let cells = Vec::from_iter(rows.iter().map(|row| row.value[name].clone()));
        let is_the_input = inputs.is_empty() && others.len() == 1;
        let varies = cells.iter().any(|cell| *cell != cells[0]) && chat::turns(&cells[0]).is_none();
        sounds_like_answer(name)
            || (!is_the_input
                && varies
                && matches!(
                    scorer_for(&cells),
                    Some(BuiltInScorer::Label | BuiltInScorer::Json)
                ))
    };
    let ends_a_chat = !columns.ignore_final_turns
        && rows
            .iter()
            .all(|row| !chat::expected_answer(&row.value, None).is_null());
    needs_answers && !ends_a_chat && !others.iter().any(could_be_answers)
}

/// Once today's model has given the expected answers. It gives a sentence, if there was a scorer to choose.
pub fn scorer_for_answers(
    options: &mut Options,
    objects: &HostObjects,
    data: &Dataset,
) -> Result<Option<String>> {
    let scorer = &mut options.common.scorer;
    if objects.scorer || scorer.scorer.is_some() || scorer.scorer_runner_dir.is_some() {
        return Ok(None);
    }
    let answers = Vec::from_iter(
        data.all_rows()
            .map(|(_, row)| row.value[USUAL_EXPECTED_FIELD].clone()),
    );
    let Some(kind) = scorer
        .rubric
        .as_ref()
        .map(|_| BuiltInScorer::Judge)
        .or(scorer_for(&answers))
    else {
        return Err(Code::InvalidOption.error(format!(
            "answers such as {} can be compared in several ways. They are kept, so resume with {SCORER} exact, or with {JUDGE_MODEL} and a {RUBRIC} such as 'It agrees with the expected answer.'",
            excerpt(&answers[0].to_string(), 60)
        )));
    };
    Ok(Some(format!(
        "Chosen for you: {SCORER} {}",
        json::name(*scorer.scorer.insert(kind))
    )))
}
