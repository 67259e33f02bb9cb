//! Keeps test rows apart from those that the search learns from.

use super::{Context, prompt_checks};
use crate::data::groups::Grouping;
use crate::data::path::lookup;
use crate::data::{Dataset, Rows};
use crate::error::{Result, refuse};
use crate::flag::{EXPECTED_FIELD, GROUP_BY, HUMAN_FIELD, INPUT_FIELD, OUTPUT_FIELD, REASON_FIELD};
use crate::text::count;
use std::collections::HashSet;

/// Which of these rows count as one. A column that an option names must be in some of them.
pub fn grouping<'a>(
    context: &Context,
    seed: &[String],
    lists: impl IntoIterator<Item = &'a Rows>,
) -> Result<Grouping> {
    let (plan, columns) = (&context.plan, &context.plan.data.columns);
    let rows: Vec<_> = lists.into_iter().flatten().map(|row| &**row).collect();
    for (flag, column) in [
        (INPUT_FIELD, &columns.input_field),
        (EXPECTED_FIELD, &columns.expected_field),
        (GROUP_BY, &columns.group_by),
        (OUTPUT_FIELD, &columns.output_field),
        (HUMAN_FIELD, &columns.human_field),
    ]
    .into_iter()
    .filter_map(|(flag, column)| Some((flag, column.as_ref()?)))
    .chain(
        columns
            .reason_fields
            .iter()
            .map(|column| (REASON_FIELD, column)),
    ) {
        if let Some(first) = rows.first()
            && !plan.is_resume()
            && rows.iter().all(|row| lookup(&row.value, column).is_none())
        {
            refuse!(
                InvalidData,
                "{flag} names the column \"{column}\", which no row has. The columns are: {}.",
                prompt_checks::column_list(first)
            );
        }
    }
    Ok(columns.grouping(plan.rows.runner.model().and(Some(seed)), &rows))
}

/// The train, validation and test rows of `--dataset`.
pub fn deal(context: &Context, rows: Rows, grouping: &Grouping) -> Result<[Rows; 3]> {
    let plan = &context.plan.data;
    let has_own_test = plan.splits[2].is_some();
    let shares = if has_own_test {
        plan.shares.without_test()
    } else {
        plan.shares
    };
    let total = rows.len();
    let inputs = rows
        .iter()
        .map(|row| grouping.input(row))
        .collect::<HashSet<_>>()
        .len();
    let splits = Dataset::deal(rows, shares, plan.seed, plan.columns.expected(), grouping)?;
    if 2 * inputs < total && grouping.group_by.is_none() {
        context.warnings.add(format!(
            "the {total} rows have only {inputs} different values of {}, and the rows of each stay in one split. If that is not the input, name it with {INPUT_FIELD}.",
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
            "every test row has the same {same} as a train or validation row, so a test would prove nothing. Give test rows of their own. If that is not the input, name it with {INPUT_FIELD}."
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
