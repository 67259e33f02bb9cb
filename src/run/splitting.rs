//! Keeps test rows apart from those that the search learns from.

use super::{Context, fields};
use crate::config::Options;
use crate::data::groups::{Grouping, likely_input_columns};
use crate::data::path::lookup;
use crate::data::{Dataset, Row, Rows};
use crate::error::{Result, refuse};
use crate::evaluate::PromptTemplate;
use crate::search::join;
use crate::text::count;
use std::collections::HashSet;

/// A row's input is what the task model is sent, or what the options name.
pub fn grouping(options: &Options, seed: &[String], rows: &[&Row]) -> Result<Grouping> {
    let has = |column: &str| rows.iter().any(|row| lookup(&row.value, column).is_some());
    let named = [
        ("--input-field", &options.input_field),
        ("--expected-field", &options.expected_field),
        ("--group-by", &options.group_by),
    ];
    for (flag, column) in named {
        if let (Some(column), Some(row)) = (column, rows.first())
            && !has(column)
            && options.resume.is_none()
        {
            refuse!(
                InvalidData,
                "{flag} names the column \"{column}\", which no row has. The columns are: {}.",
                fields::column_list(row)
            );
        }
    }
    let mut input_columns = Vec::from_iter(options.input_field.clone());
    if options.task_model.is_some() {
        input_columns.extend(PromptTemplate::of(&join(seed), has).0.fields);
    }
    let is_guessed = input_columns.is_empty();
    if is_guessed {
        input_columns = likely_input_columns(rows, options.expected_column());
    }
    input_columns.extend(options.image_fields.iter().cloned());
    input_columns.sort();
    input_columns.dedup();
    Ok(Grouping {
        input_columns,
        is_guessed: is_guessed && options.task_model.is_none(),
        group_by: options.group_by.clone(),
    })
}

/// The train, validation and test rows of `--dataset`.
pub fn deal(
    context: &Context,
    rows: Rows,
    grouping: &Grouping,
    has_own_test: bool,
) -> Result<[Rows; 3]> {
    let config = &context.config;
    let shares = if has_own_test {
        config.shares.without_test()
    } else {
        config.shares
    };

    let (total, inputs) = (
        rows.len(),
        rows.iter()
            .map(|row| grouping.input(row))
            .collect::<HashSet<_>>()
            .len(),
    );
    let splits = Dataset::deal(
        rows,
        shares,
        config.seed(),
        config.options.expected_column(),
        grouping,
    )?;
    if 2 * inputs < total && grouping.group_by.is_none() {
        context.warnings.add(format!(
            "the {total} rows have only {inputs} different values of {}, and the rows of each stay in one split. If that is not the input, name it with --input-field.",
            grouping.described()
        ));
    }
    Ok(splits)
}

pub fn leave_out_seen_test_rows(context: &Context, data: &mut Dataset) -> Result<()> {
    let seen = data.leave_out_seen_test_rows();
    let Some(first) = seen.first() else {
        return Ok(());
    };
    let same = match &data.grouping.group_by {
        Some(_) => format!("input or {}", data.grouping.described()),
        None => data.grouping.described(),
    };
    if data.test.is_empty() {
        refuse!(
            InvalidData,
            "every test row has the same {same} as a train or validation row, so a test would prove nothing. Give test rows of their own. If that is not the input, name it with --input-field."
        );
    }
    context.warnings.add(format!(
        "the test leaves out {} (such as row {}) with the same {same} as a train or validation row.",
        count(seen.len(), "row"),
        first.id
    ));
    Ok(())
}

pub fn warn_of_validation_rows_in_train(context: &Context, data: &Dataset) {
    let shared = data.validation_rows_in_train();
    if let Some(first) = shared.first() {
        context.warnings.add(format!(
            "the train and validation splits share {} (such as validation row {}), so only a test split can show a gain.",
            count(shared.len(), "row"),
            first.id
        ));
    }
}
