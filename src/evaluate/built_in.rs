//! The built-in scorers that compare an output with a column. Their feedback is what the reflector learns from.

use super::{Grade, Job, Scorer};
use crate::json;
use crate::retry::Fault;
use crate::search::Answer;
use crate::text::excerpt;
use async_trait::async_trait;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::LazyLock;

const QUOTED_CHARS: usize = 500;
static NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?:\B-\$?)?(?:(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\B\.\d+)(?:[eE][-+]?\d+)?")
        .ok()
});

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum BuiltInScorer {
    Exact,
    Contains,
    Number,
    Json,
    Judge,
}

pub struct Comparison {
    pub kind: BuiltInScorer,
    pub expected_field: String,
}

impl Comparison {
    /// What is wrong with a row's expected answer, if anything.
    pub fn objection(&self, row: &Value) -> Option<&'static str> {
        let expected = &row[&self.expected_field];
        let text = json::as_text(expected);
        match self.kind {
            _ if expected.is_null() => Some("is missing"),
            BuiltInScorer::Contains if text.trim().is_empty() => {
                Some("is empty, so every output would contain it")
            }
            BuiltInScorer::Number if numbers(&text).len() != 1 => {
                Some("is not one number, written as 1234.5 or 1,234.5")
            }
            BuiltInScorer::Json if as_json(expected).is_none() => Some("is not JSON"),
            _ => None,
        }
    }

    fn compare(&self, output: &Value, expected: &Value) -> (f64, String) {
        let (got, wanted) = (
            json::optional_text(output).unwrap_or_default(),
            json::as_text(expected),
        );
        let (got, wanted) = (got.trim(), wanted.trim());
        let (shown, goal) = (excerpt(got, QUOTED_CHARS), excerpt(wanted, QUOTED_CHARS));
        let contains = || got.to_lowercase().contains(&wanted.to_lowercase());
        let wrong = match self.kind {
            BuiltInScorer::Json => return compare_json(output, expected),
            BuiltInScorer::Contains => (!contains())
                .then(|| format!("The output should contain \"{goal}\", but was \"{shown}\".")),
            BuiltInScorer::Number => match (numbers(got).pop(), numbers(wanted).pop()) {
                (Some(got), Some(wanted)) if same_number(got, wanted) => None,
                (Some(got), _) => Some(format!(
                    "Expected {goal}, but the last number in the output is {got}."
                )),
                (None, _) => Some(format!("Expected {goal}, but the output has no number.")),
            },
            _ if got == wanted => None,
            _ if contains() && !wanted.is_empty() => Some(format!(
                "Expected exactly \"{goal}\", but got \"{shown}\". The answer is there: give it alone, in that case."
            )),
            _ => Some(format!("Expected \"{goal}\", but got \"{shown}\".")),
        };
        wrong.map_or((1.0, "Correct.".into()), |feedback| (0.0, feedback))
    }
}

#[async_trait]
impl Scorer for Comparison {
    async fn score(&self, job: &Job, answer: &Answer) -> Result<Grade, Fault> {
        let (score, feedback) = self.compare(&answer.output, &job.row.value[&self.expected_field]);
        Ok(Grade {
            score,
            feedback: Some(feedback),
            ..Grade::default()
        })
    }

    fn input(&self, job: &Job, answer: &Answer) -> Value {
        json!({ "scorer": self.kind, "output": answer.output, "expected": job.row.value[&self.expected_field] })
    }
}

fn numbers(text: &str) -> Vec<f64> {
    let text = text.replace('−', "-");
    let found = NUMBER.iter().flat_map(|pattern| pattern.find_iter(&text));
    found
        .filter_map(|number| number.as_str().replace([',', '$'], "").parse().ok())
        .collect()
}

fn same_number(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-12 * a.abs().max(b.abs())
}

/// The JSON in a reply, which models like to put in a fence or a sentence.
pub fn embedded_json(text: &str) -> Option<Value> {
    let from = |(start, _)| {
        serde_json::Deserializer::from_str(&text[start..])
            .into_iter()
            .next()?
            .ok()
    };
    let starting = |bracket| text.match_indices(bracket).take(20).find_map(from);
    let first = text.chars().find(|c| matches!(c, '{' | '['));
    let found = || {
        first
            .and_then(starting)
            .or_else(|| starting('{'))
            .and_then(|value| json::within_depth(value).ok())
    };
    json::parse(text).ok().or_else(found)
}

fn as_json(value: &Value) -> Option<Value> {
    value.as_str().map_or(Some(value.clone()), embedded_json)
}

/// The share of the expected fields that match. Extra fields in the output are ignored.
fn compare_json(output: &Value, expected: &Value) -> (f64, String) {
    let expected = as_json(expected).unwrap_or_default();
    let Some(output) = as_json(output) else {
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
fn same_json(a: &Value, b: &Value) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;
    use BuiltInScorer::*;

    fn compare(kind: BuiltInScorer, output: &str, expected: &str) -> (f64, String) {
        Comparison {
            kind,
            expected_field: String::new(),
        }
        .compare(&output.into(), &expected.into())
    }

    #[test]
    fn each_scorer_gives_its_score() {
        let cases = [
            (Exact, " billing\n", "billing", 1.0),
            (Exact, "Billing", "billing", 0.0),
            (Exact, "7", "007", 0.0),
            (Contains, "It is BILLING.", "billing", 1.0),
            (Contains, "shipping", "billing", 0.0),
            (Number, "3 boxes cost $1,234.50.", "1234.5", 1.0),
            (Number, "It falls to -4", "-4", 1.0),
            (Number, "pages 3-4", "4", 1.0),
            (Number, "about .5", "0.50", 1.0),
            (Number, "4, not 5", "4", 0.0),
            (
                Json,
                "Sure:\n```json\n{\"a\": 1.0, \"b\": {\"c\": 2}, \"extra\": 0}\n```",
                r#"{"a":1,"b":{"c":3}}"#,
                0.5,
            ),
            (
                Json,
                r#"{"id": 9007199254740992}"#,
                r#"{"id": 9007199254740993}"#,
                0.0,
            ),
            (Json, "no", "{}", 0.0),
        ];
        for (kind, output, expected, score) in cases {
            assert_eq!(compare(kind, output, expected).0, score, "{output}");
        }
    }

    #[test]
    fn feedback_says_what_to_change() {
        assert!(
            compare(Exact, "Billing.", "billing")
                .1
                .contains("give it alone")
        );
        assert_eq!(
            compare(Json, r#"{"a":{"b":1}}"#, r#"{"a":{"b":2},"c":true}"#).1,
            "a.b should be 2, not 1. c is missing, and should be true."
        );
    }

    #[test]
    fn a_decimal_comma_is_not_guessed_at() {
        assert!(
            Comparison {
                kind: Number,
                expected_field: "n".into()
            }
            .objection(&json!({"n": "1,5"}))
            .is_some()
        );
    }
}
