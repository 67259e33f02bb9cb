//! The `json` scorer.

use super::built_in::QUOTED_CHARS;
use crate::json;
use crate::text::excerpt;
use serde_json::Value;

/// Of the values in a reply, the last that is of the kind expected: drafts and citations come first.
pub fn as_json(value: &Value, expected: &Value) -> Option<Value> {
    let Some(text) = value.as_str() else {
        return Some(value.clone());
    };
    if let Ok(whole) = json::parse(text) {
        return Some(whole);
    }
    let found = json::embedded(text, |text| json::parse(text).ok());
    let is_citation = |value: &Value| {
        matches!(
            value.as_array().map(Vec::as_slice),
            Some([Value::Number(_)])
        )
    };
    let fit = |value: &Value| match (value, expected) {
        (Value::Object(got), Value::Object(wanted)) => {
            2 + u8::from(wanted.keys().any(|key| got.contains_key(key)))
        }
        (Value::Array(_), Value::Array(_)) => 3 - u8::from(is_citation(value)),
        _ => u8::from(!is_citation(value)),
    };
    found.into_iter().max_by_key(fit)
}

/// The share of the expected fields that match. Extra fields in the output are ignored.
pub fn compare_json(output: &Value, expected: &Value) -> (f64, String) {
    let expected = as_json(expected, &Value::Null).unwrap_or_default();
    let Some(output) = as_json(output, &expected) else {
        return (
            0.0,
            format!(
                "The output is not JSON. Expected {}.",
                excerpt(&expected.to_string(), QUOTED_CHARS)
            ),
        );
    };
    let mut faults = Vec::new();
    let fields = compare_fields("", Some(&output), &expected, &mut faults);
    let feedback = if faults.is_empty() {
        "Correct.".into()
    } else {
        faults.join(" ")
    };
    ((fields - faults.len()) as f64 / fields as f64, feedback)
}

fn compare_fields(
    path: &str,
    got: Option<&Value>,
    wanted: &Value,
    faults: &mut Vec<String>,
) -> usize {
    if let Some(fields) = wanted.as_object().filter(|fields| !fields.is_empty()) {
        let compare = |(name, wanted)| {
            compare_fields(
                &format!("{path}.{name}"),
                got.and_then(|got| got.get(name)),
                wanted,
                faults,
            )
        };
        return fields.iter().map(compare).sum();
    }
    let (name, show) = (
        path.strip_prefix('.').unwrap_or("The value"),
        |value: &Value| excerpt(&value.to_string(), QUOTED_CHARS),
    );
    match got {
        Some(got) if same_json(got, wanted) => {}
        Some(got) => faults.push(format!(
            "{name} should be {}, not {}.",
            show(wanted),
            show(got)
        )),
        None => faults.push(format!(
            "{name} is missing, and should be {}.",
            show(wanted)
        )),
    }
    1
}

/// 1 and 1.0 are the same, but two long integers are compared exactly.
pub fn same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
            x.as_f64() == y.as_f64()
        }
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
