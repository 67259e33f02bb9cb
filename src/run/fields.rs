//! The columns that the built-in runner and scorers read.

use crate::config::Options;
use crate::data::{Dataset, Row};
use crate::error::{Result, refuse};
use crate::evaluate::{Comparison, placeholders};
use crate::warnings::Warnings;
use crate::{json, text};

fn prompt_fields(seed: &[String]) -> Vec<String> {
    seed.iter()
        .flat_map(|text| placeholders(text))
        .map(|(_, name)| name.into())
        .collect()
}

/// The columns that the options and the prompt name.
pub fn wanted(options: &Options, seed: &[String]) -> Vec<String> {
    let in_prompt = if options.task_model.is_some() {
        prompt_fields(seed)
    } else {
        Vec::new()
    };
    options
        .expected_field
        .iter()
        .chain(&options.input_field)
        .cloned()
        .chain(in_prompt)
        .collect()
}

fn all_rows(data: &Dataset) -> impl Iterator<Item = (&'static str, &Row)> {
    data.named()
        .into_iter()
        .flat_map(|(split, rows)| rows.iter().map(move |row| (split, &**row)))
}

fn columns(row: &Row) -> Vec<&str> {
    row.value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys().map(String::as_str))
        .collect()
}

pub fn require(data: &Dataset, field: &str, asker: &str) -> Result<()> {
    if let Some((split, row)) = all_rows(data).find(|(_, row)| row.value.get(field).is_none()) {
        let columns = text::excerpt(&columns(row).join(", "), 300);
        refuse!(
            InvalidData,
            "{asker} needs the column \"{field}\", which {split} row {} lacks. Its columns are: {columns}.",
            row.id
        );
    }
    Ok(())
}

/// The fields that fill the prompt, and the one that is the user's message.
pub fn for_task_model(
    options: &Options,
    seed: &[String],
    data: &Dataset,
) -> Result<(Vec<String>, Option<String>)> {
    let (fields, expected) = (prompt_fields(seed), options.expected_field.as_deref());
    let is_expected =
        |field: &str| expected.is_some_and(|expected| crate::data::same_field(expected, field));
    if let Some(field) = fields
        .iter()
        .chain(&options.input_field)
        .find(|field| is_expected(field))
    {
        refuse!(
            InvalidOption,
            "\"{field}\" is the --expected-field, and would show the task model the answer. Take it out of the prompt and of --input-field."
        );
    }
    expected
        .iter()
        .try_for_each(|field| require(data, field, "--expected-field"))?;
    let mut input_field = options.input_field.clone();
    if fields.is_empty() && input_field.is_none() && !data.is_one_task() {
        let mut others = all_rows(data)
            .next()
            .map(|(_, row)| row)
            .map(columns)
            .unwrap_or_default();
        others.retain(|column| *column != "id" && !is_expected(column));
        let [only] = others[..] else {
            refuse!(
                InvalidOption,
                "the prompt has no {{{{field}}}}, so --input-field must name the column to send. The columns are: {}.",
                text::excerpt(&others.join(", "), 300)
            );
        };
        input_field = Some(only.into());
    }
    fields
        .iter()
        .try_for_each(|field| require(data, field, &format!("the prompt's {{{{{field}}}}}")))?;
    input_field
        .iter()
        .try_for_each(|field| require(data, field, "--input-field"))?;
    Ok((fields, input_field))
}

pub fn check_expected(comparison: &Comparison, data: &Dataset, warnings: &Warnings) -> Result<()> {
    let field = &comparison.expected_field;
    if field.is_empty() {
        refuse!(
            InvalidOption,
            "the {} scorer needs --expected-field, the column with the right answer.",
            json::name(comparison.kind)
        );
    }
    require(data, field, "--expected-field")?;
    if let Some((split, id, problem)) = all_rows(data)
        .find_map(|(split, row)| Some((split, &row.id, comparison.objection(&row.value)?)))
    {
        refuse!(
            InvalidData,
            "in {split} row {id}, \"{field}\" {problem}. Correct the row, or choose another --scorer."
        );
    }
    if let Some((split, row)) =
        all_rows(data).find(|(_, row)| json::as_text(&row.value[field]).trim().is_empty())
    {
        warnings.add(format!(
            "in {split} row {}, \"{field}\" is empty, so only an empty output is right.",
            row.id
        ));
    }
    Ok(())
}
