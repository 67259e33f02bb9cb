//! Rows from JSON: lines, an array, the list inside an object, or a table as pandas saves it.

use super::size::Size;
use super::{Source, Wanted, chat, same_field};
use crate::error::Result;
use crate::flag::{TEST, TRAIN, VAL};
use crate::json;
use serde_json::{Map, Value};

const LIST_NAMES: [&str; 6] = ["rows", "data", "items", "records", "examples", "results"];
const SPLIT_NAMES: [&str; 6] = ["train", "val", "valid", "validation", "dev", "test"];

pub fn read(text: &str, wanted: &Wanted, source: &Source) -> Result<Vec<Value>> {
    let mut size = Size::default();
    size.add_json(text);
    source.check_size(&size)?;
    let text = json::mend_surrogates(text);
    let text = json::without_non_numbers(&text);
    let mut stream = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    let mut values = Vec::new();
    while let Some(value) = stream.next() {
        let fix = "Give a JSON array of rows, or one JSON object on each line";
        let value = value.map_err(|error| {
            source.at(error.line(), format!("{}. {fix}", json::describe(&error)))
        })?;
        let line = || text[..stream.byte_offset()].lines().count();
        values.push(
            json::within_depth(value)
                .map_err(|cause| source.at(line(), format!("{cause}. Flatten the row")))?,
        );
        size.rows += 1;
        source.check_size(&size)?;
    }
    let rows = match values.as_mut_slice() {
        [Value::Array(rows)] => std::mem::take(rows),
        [Value::Object(object)] => unwrapped(
            std::mem::take(object),
            wanted,
            text.trim().contains('\n'),
            source,
        )?,
        _ => values,
    };
    source.check_size(&Size {
        rows: rows.len(),
        ..size
    })?;
    Ok(rows)
}

/// One line of JSON Lines can hold a list too, such as a conversation's messages.
fn unwrapped(
    mut object: Map<String, Value>,
    wanted: &Wanted,
    is_indented: bool,
    source: &Source,
) -> Result<Vec<Value>> {
    let splits: Vec<_> = SPLIT_NAMES
        .into_iter()
        .filter(|name| {
            object
                .get(*name)
                .is_some_and(|rows| rows.is_array() || rows.is_object())
        })
        .collect();
    if splits.len() > 1 {
        return Err(source.unreadable(
            format!(
                "it is one object with a list for each of several splits ({})",
                splits.join(", ")
            ),
            &format!("Save each as its own file, and give them as {TRAIN}, {VAL} and {TEST}."),
        ));
    }
    if let Some(rows) = from_log_folder(&object)
        .map_or_else(|| from_pandas(&mut object, source), |rows| Ok(Some(rows)))?
    {
        return Ok(rows);
    }
    let is_row = !wanted.fields.is_empty()
        && wanted
            .fields
            .iter()
            .all(|field| object.keys().any(|key| same_field(key, field)));
    let holds_rows = |(name, value): &(&String, &Value)| {
        let is_likely =
            is_indented || !wanted.fields.is_empty() || LIST_NAMES.contains(&name.as_str());
        !is_row && is_likely && value[0].is_object() && chat::turns(value).is_none()
    };
    let mut lists: Vec<_> = object
        .iter()
        .filter(holds_rows)
        .map(|(name, _)| name.clone())
        .collect();
    if lists.iter().any(|name| LIST_NAMES.contains(&name.as_str())) {
        lists.retain(|name| LIST_NAMES.contains(&name.as_str()));
    }
    match &lists[..] {
        [] => Ok(vec![object.into()]),
        [name] => Ok(object[name]
            .as_array_mut()
            .map(std::mem::take)
            .unwrap_or_default()),
        _ => Err(source.unreadable(
            format!("it is one object with several lists ({})", lists.join(", ")),
            "Save the one with the rows as the whole file.",
        )),
    }
}

/// A run's own `testset.json` has `{"rows": [{"id", "row"}]}`.
fn from_log_folder(object: &Map<String, Value>) -> Option<Vec<Value>> {
    let row = |entry: &Value| {
        let entry = entry
            .as_object()
            .filter(|entry| entry.len() == 2 && entry.contains_key("id"))?;
        entry.get("row").cloned()
    };
    object
        .get("rows")
        .filter(|_| object.len() == 1)?
        .as_array()?
        .iter()
        .map(row)
        .collect()
}

/// `to_json()` gives `{column: {index: cell}}`, or by request `{index: row}` or `{columns, data}`.
fn from_pandas(object: &mut Map<String, Value>, source: &Source) -> Result<Option<Vec<Value>>> {
    let is_indexed = |fields: &Map<String, Value>| {
        !fields.is_empty() && fields.keys().all(|key| key.parse::<u64>().is_ok())
    };
    let list = |name| object.get(name).and_then(Value::as_array);
    let check = |rows: usize, names: Vec<&str>| {
        let repeated_bytes = rows * names.concat().len();
        source.check_size(&Size {
            rows,
            cells: rows * names.len(),
            repeated_bytes,
            bytes: 0,
        })
    };
    if let Some((columns, data)) = list("columns")
        .zip(list("data"))
        .filter(|(_, data)| data.iter().all(Value::is_array))
    {
        let names: Vec<_> = columns
            .iter()
            .map(|name| json::as_text(name).into_owned())
            .collect();
        check(data.len(), names.iter().map(String::as_str).collect())?;
        let row = |cells: &Value| {
            names
                .iter()
                .enumerate()
                .map(|(at, name)| (name.clone(), cells[at].clone()))
                .collect()
        };
        return Ok(Some(data.iter().map(row).collect()));
    }
    if is_indexed(object) && object.values().all(Value::is_object) {
        return Ok(Some(std::mem::take(object).into_values().collect()));
    }
    let is_columns = object
        .values()
        .all(|column| column.as_object().is_some_and(is_indexed));
    let Some(first) = object
        .values()
        .next()
        .and_then(Value::as_object)
        .filter(|_| is_columns)
    else {
        return Ok(None);
    };
    check(first.len(), object.keys().map(String::as_str).collect())?;
    let row = |index: &String| {
        object
            .iter()
            .map(|(name, column)| (name.clone(), column[index].clone()))
            .collect()
    };
    Ok(Some(first.keys().map(row).collect()))
}
