//! Reading JSON from outside, and spelling it as Python does.

mod loose;

pub use loose::{embedded, parse_loosely, with_strings, without_non_numbers};

use crate::text::regex;
use heck::ToLowerCamelCase;
use regex_lite::{Captures, Regex};
use serde::Serialize;
use serde_json::{Number, Value};
use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

/// Leaves room for the levels that our own logs add, under the parser's limit of 128.
pub const MAX_DEPTH: usize = 100;

pub fn parse(text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}');
    let value =
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend_surrogates(text)));
    value
        .map_err(|error| describe(&error))
        .and_then(within_depth)
}

/// What is wrong with a value, for a reader who never saw it as JSON, and so has no use for a line and column.
pub fn cause_of(error: &serde_json::Error) -> String {
    let cause = error.to_string();
    cause
        .rsplit_once(" at line ")
        .map_or(cause.as_str(), |(cause, _)| cause)
        .into()
}

pub fn describe(error: &serde_json::Error) -> String {
    error
        .to_string()
        .replace("recursion limit exceeded", &too_deep())
}

fn too_deep() -> String {
    format!("it is nested more than {MAX_DEPTH} levels deep")
}

pub fn within_depth(value: Value) -> Result<Value, String> {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    if depth(&value) > MAX_DEPTH {
        Err(too_deep())
    } else {
        Ok(value)
    }
}

/// JS and Python write half a surrogate pair when a text was cut inside an emoji. That should not cost a row.
pub fn mend_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> =
        regex!(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
    if !text.contains("\\ud") && !text.contains("\\uD") {
        return text.into();
    }
    let mend = |found: &Captures| match found.get(1) {
        Some(_) => r"\ufffd".to_string(),
        None => found[0].to_string(),
    };
    ESCAPES.replace_all(text, mend)
}

pub fn to_value(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// The name that an enum's variant has in JSON.
pub fn name(variant: impl Serialize) -> String {
    as_text(&to_value(variant)).into_owned()
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::from)
}

/// `None` for null or a missing value.
pub fn optional_text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| as_text(value).into_owned())
}

/// Adds the fields of `more` to the object `target`.
pub fn extend(target: &mut Value, more: Value) {
    if let (Value::Object(target), Value::Object(more)) = (target, more) {
        target.extend(more);
    }
}

pub fn merged(mut base: Value, more: Value) -> Value {
    extend(&mut base, more);
    base
}

/// Only the object's own keys: deeper ones may be the user's.
pub fn camel_keys(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (key.to_lower_camel_case(), field))
            .collect(),
        other => other,
    }
}

pub fn for_each_string(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| for_each_string(item, change)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| for_each_string(field, change)),
        _ => {}
    }
}

/// Python's `json.dumps(value, sort_keys=True, separators=(",", ":"))`, which is what Orizu hashes.
pub fn python_compact(value: &Value) -> String {
    let mut out = String::new();
    write_python(&mut out, value, None);
    out
}

/// Python's `json.dumps(value, indent=2, ensure_ascii=False)`.
pub fn python_indented(value: &Value) -> String {
    let mut out = String::new();
    write_python(&mut out, value, Some(0));
    out
}

fn write_python(out: &mut String, value: &Value, level: Option<usize>) {
    let (brackets, mut entries): (_, Vec<_>) = match value {
        Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Value::Object(fields) => (
            ['{', '}'],
            fields
                .iter()
                .map(|(key, field)| (Some(key), field))
                .collect(),
        ),
        Value::String(text) => return write_string(out, text, level.is_none()),
        Value::Number(number) => return out.push_str(&python_number(number)),
        _ => return out.push_str(&value.to_string()),
    };
    if level.is_none() {
        entries.sort_by_key(|(key, _)| *key);
    }
    let new_line = |level: Option<usize>| {
        level
            .map(|level| format!("\n{}", "  ".repeat(level)))
            .unwrap_or_default()
    };
    let inner = level.map(|level| level + 1);
    out.push(brackets[0]);
    for (position, (key, item)) in entries.iter().enumerate() {
        out.push_str(if position > 0 { "," } else { "" });
        out.push_str(&new_line(inner));
        if let Some(key) = key {
            write_string(out, key, level.is_none());
            out.push_str(if level.is_some() { ": " } else { ":" });
        }
        write_python(out, item, inner);
    }
    if !entries.is_empty() {
        out.push_str(&new_line(level));
    }
    out.push(brackets[1]);
}

fn write_string(out: &mut String, text: &str, escape: bool) {
    let quoted = serde_json::to_string(text).unwrap_or_default();
    out.push_str(&if escape {
        ascii(&quoted)
    } else {
        quoted.as_str().into()
    });
}

/// The same JSON, with everything beyond printable ASCII escaped.
pub fn ascii(json: &str) -> Cow<'_, str> {
    if json.bytes().all(|byte| byte < 0x7f) {
        return json.into();
    }
    let mut out = String::new();
    for unit in json.encode_utf16() {
        let _ = if unit < 0x7f {
            out.write_char(char::from(unit as u8))
        } else {
            write!(out, "\\u{unit:04x}")
        };
    }
    out.into()
}

fn python_number(number: &Number) -> String {
    let text = number.as_str();
    let float = match text.parse::<f64>() {
        Ok(float) if float.is_finite() && text.contains(['.', 'e', 'E']) => float,
        _ => {
            return if text == "-0" {
                "0".into()
            } else {
                text.into()
            };
        }
    };
    let scientific = format!("{float:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) if !(-4..16).contains(&power) => format!("{digits}e{power:+03}"),
        _ if float.fract() == 0.0 => format!("{float:.1}"),
        _ => float.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_values_as_python_does() {
        let value = parse(
            r#"{"z":[1.0,2.50,1e-7,1E16,0.0001,1e15,9007199254740993,-0.0],"é":"😀\u007f\n","a":{}}"#,
        );
        let expected = r#"{"a":{},"z":[1.0,2.5,1e-07,1e+16,0.0001,1000000000000000.0,9007199254740993,-0.0],"\u00e9":"\ud83d\ude00\u007f\n"}"#;
        assert_eq!(python_compact(&value.unwrap()), expected);
        assert_eq!(
            python_indented(&parse(r#"{"é":[1],"a":[]}"#).unwrap()),
            "{\n  \"é\": [\n    1\n  ],\n  \"a\": []\n}"
        );
    }

    #[test]
    fn half_an_emoji_is_replaced_and_a_whole_one_kept() {
        assert_eq!(
            parse(r#""\ud83d \ud83d\ude00 \\ud83d""#).unwrap(),
            "\u{fffd} 😀 \\ud83d"
        );
    }

    #[test]
    fn deep_nesting_is_refused() {
        for depth in [101, 100_000] {
            assert!(
                parse(&("[".repeat(depth) + &"]".repeat(depth)))
                    .unwrap_err()
                    .contains("100 levels")
            );
        }
    }
}
