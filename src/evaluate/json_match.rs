//! The `json` scorer.

use super::Grade;
use super::built_in::QUOTED_CHARS;
use crate::json;
use crate::search::LabelResult;
use crate::text::excerpt;
use serde_json::Value;
use std::collections::BTreeMap;
use unicode_normalization::UnicodeNormalization;

/// An output is only read this far for fields that it has invented.
const MOST_FIELDS: usize = 1000;
const FIELD_NAME_CHARS: usize = 100;

/// A cell may hold it as text, as Python prints it, or in a fence.
pub fn expected_json(cell: &Value) -> Option<Value> {
    let Some(text) = cell.as_str() else {
        return Some(cell.clone());
    };
    let only = || <[Value; 1]>::try_from(json::embedded(text, json::parse_loosely)).ok();
    json::parse_loosely(text).or_else(|| only().map(|[value]| value))
}

/// Of the values in a reply, the last that is of the kind expected: drafts and citations come first.
fn given_json(output: &Value, expected: &Value) -> Option<Value> {
    let Some(text) = output.as_str() else {
        return Some(output.clone());
    };
    let fit = |value: &Value| match (value, expected) {
        (Value::Object(got), Value::Object(wanted)) => {
            1 + u8::from(wanted.keys().any(|key| got.contains_key(key)))
        }
        (Value::Array(got), Value::Array(_)) => {
            2 - u8::from(matches!(got[..], [] | [Value::Number(_)]))
        }
        _ => 0,
    };
    let found = || json::embedded(text, |text| json::parse(text).ok()).into_iter();
    json::parse(text)
        .ok()
        .or_else(|| found().filter(|value| fit(value) > 0).max_by_key(fit))
}

/// The share of the expected fields that match. An extra field is ignored, and an extra item in a list is wrong.
pub fn compare_json(output: &Value, expected: &Value) -> Grade {
    let expected = expected_json(expected).unwrap_or_default();
    let Some(output) = given_json(output, &expected) else {
        return Grade::unreadable(&format!("It is not JSON. Expected {}", shown(&expected)));
    };
    let mut fields = Vec::new();
    compare_fields("", Some(&output), &expected, &mut fields);
    let faults = Vec::from_iter(fields.iter().flatten().map(String::as_str));
    if faults.is_empty() {
        return Grade::right();
    }
    Grade {
        score: (fields.len() - faults.len()) as f64 / fields.len() as f64,
        ..Grade::wrong(faults.join(" "))
    }
}

fn shown(value: &Value) -> String {
    excerpt(&value.to_string(), QUOTED_CHARS)
}

/// Adds to `fields` what is wrong with each one, if anything.
fn compare_fields(
    path: &str,
    got: Option<&Value>,
    wanted: &Value,
    fields: &mut Vec<Option<String>>,
) {
    let name = match path {
        "" => "The value",
        _ => path.trim_start_matches('.'),
    };
    match (wanted, got) {
        (Value::Object(members), _) if !members.is_empty() => {
            for (key, wanted) in members {
                compare_fields(
                    &format!("{path}.{key}"),
                    got.and_then(|got| got.get(key)),
                    wanted,
                    fields,
                );
            }
        }
        (Value::Array(items), _) if !items.is_empty() => {
            for (index, wanted) in items.iter().enumerate() {
                compare_fields(
                    &format!("{path}[{index}]"),
                    got.and_then(|got| got.get(index)),
                    wanted,
                    fields,
                );
            }
            let extra = got
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .skip(items.len());
            fields
                .extend(extra.map(|item| Some(format!("{name} should not have {}.", shown(item)))));
        }
        (_, Some(got)) if same_json(got, wanted) => fields.push(None),
        (_, Some(got)) => fields.push(Some(format!(
            "{name} should be {}, not {}.",
            shown(wanted),
            shown(got)
        ))),
        (_, None) => fields.push(Some(format!(
            "{name} is missing, and should be {}.",
            shown(wanted)
        ))),
    }
}

/// A value inside a JSON answer. The items of a list have places of their own, and share a name.
struct Field<'a> {
    place: String,
    name: String,
    value: &'a Value,
}

/// A null or an empty text is no value.
fn add_fields<'a>(field: Field<'a>, found: &mut Vec<Field<'a>>) {
    let inner = |place: String, name: String, value| Field { place, name, value };
    let Field { place, name, value } = &field;
    match value {
        Value::Object(members) => members.iter().for_each(|(key, value)| {
            let name = format!("{name}{}{key}", if name.is_empty() { "" } else { "." });
            add_fields(inner(format!("{place}{key:?}"), name, value), found)
        }),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, value)| {
            add_fields(
                inner(format!("{place}[{index}]"), format!("{name}[]"), value),
                found,
            )
        }),
        Value::Null => {}
        Value::String(text) if text.is_empty() => {}
        _ => found.push(field),
    }
}

fn fields(value: Option<&Value>) -> Vec<Field<'_>> {
    let mut found = Vec::new();
    if let Some(value) = value {
        let (place, name) = Default::default();
        add_fields(Field { place, name, value }, &mut found);
    }
    found
}

/// A field with the wrong value is both missed, and given wrongly.
pub fn fields_compared(output: Option<&Value>, expected: &Value) -> LabelResult {
    let expected = expected_json(expected).unwrap_or_default();
    let output = output.and_then(|output| given_json(output, &expected));
    let name = |field: &Field| match field.name.as_str() {
        "" => "value".into(),
        name => excerpt(name, FIELD_NAME_CHARS),
    };
    let given = fields(output.as_ref());
    let mut unmatched = BTreeMap::from_iter(given.iter().map(|field| (&field.place, field)));
    let mut result = LabelResult::default();
    for wanted in fields(Some(&expected)) {
        let got = unmatched.get(&wanted.place);
        if got.is_some_and(|got| same_json(got.value, wanted.value)) {
            unmatched.remove(&wanted.place);
            result.hits.push(name(&wanted));
        } else {
            result.misses.push(name(&wanted));
        }
    }
    result.extras = unmatched
        .into_values()
        .take(MOST_FIELDS)
        .map(name)
        .collect();
    result
}

/// 1 and 1.0 are the same, as are two ways to write é. Two long integers are compared exactly.
pub fn same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
            x.as_f64() == y.as_f64()
        }
        (Value::String(x), Value::String(y)) => x.nfc().eq(y.nfc()),
        (Value::Array(x), Value::Array(y)) => {
            x.len() == y.len() && x.iter().zip(y).all(|(x, y)| same_json(x, y))
        }
        (Value::Object(x), Value::Object(y)) => {
            x.len() == y.len()
                && x.iter()
                    .all(|(k, x)| y.get(k).is_some_and(|y| same_json(x, y)))
        }
        _ => a == b,
    }
}
