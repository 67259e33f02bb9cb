//! Fields inside fields, named as `a.b[0]`.

use crate::json;
use serde_json::Value;
use std::borrow::Cow;

fn steps(path: &str) -> impl Iterator<Item = &str> {
    let steps = path
        .split(['.', '['])
        .map(|step| step.trim().trim_end_matches(']'));
    steps.map(|step| step.trim_matches(['"', '\'']))
}

/// The list or the object that a cell holds as text, as a table's cells do.
pub fn parsed(cell: &Value) -> Option<Value> {
    let text = cell
        .as_str()
        .filter(|text| text.trim_start().starts_with(['[', '{']))?;
    json::parse_loosely(text)
}

fn child<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    value
        .get(step)
        .or_else(|| value.get(step.parse::<usize>().ok()?))
}

/// A column with that very name goes first.
pub fn lookup<'a>(row: &'a Value, path: &str) -> Option<Cow<'a, Value>> {
    let descend = |value: Cow<'a, Value>, step: &str| match (parsed(&value), value) {
        (None, Cow::Borrowed(value)) => child(value, step).map(Cow::Borrowed),
        (parsed, value) => child(parsed.as_ref().unwrap_or(&value), step)
            .cloned()
            .map(Cow::Owned),
    };
    row.get(path)
        .map(Cow::Borrowed)
        .or_else(|| steps(path).try_fold(Cow::Borrowed(row), descend))
}

/// Blanks a field, under its own name and where it is nested.
pub fn blank(row: &mut Value, path: &str) {
    row.get_mut(path).map(Value::take);
    let mut value = Some(row);
    for step in steps(path) {
        value = value.and_then(|value| {
            *value = parsed(value).unwrap_or_else(|| value.take());
            match step.parse::<usize>() {
                Ok(index) if value.is_array() => value.get_mut(index),
                _ => value.get_mut(step),
            }
        });
    }
    value.map(Value::take);
}
