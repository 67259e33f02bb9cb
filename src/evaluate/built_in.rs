//! The built-in scorers that compare an output with a column. Their feedback is what the reflector learns from.

use super::json_match::{as_json, compare_json};
use super::label::Labels;
use super::{Grade, Job, Scorer, number};
use crate::data::chat::expected_answer;
use crate::json;
use crate::retry::Fault;
use crate::search::Answer;
use crate::text::excerpt;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use unicode_normalization::UnicodeNormalization;

pub(super) const QUOTED_CHARS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum BuiltInScorer {
    Exact,
    Contains,
    Label,
    Number,
    Json,
    Judge,
}

pub struct AnswerMatcher {
    pub kind: BuiltInScorer,
    /// Without one, the expected answer is the end of a conversation in the row.
    pub expected_field: Option<String>,
    pub labels: Labels,
    /// For `contains`: the data's labels in lower case, if it has a few.
    pub phrases: BTreeSet<String>,
}

/// A value as text with composed accents, since two ways to write é look the same.
fn plain(value: &Value) -> String {
    json::optional_text(value)
        .unwrap_or_default()
        .trim()
        .nfc()
        .collect()
}

/// A list's members, in a cell's text too, and in SQuAD's `{text: […]}`. Otherwise the one answer.
pub fn acceptable_answers(expected: &Value) -> Vec<String> {
    let written = expected
        .as_str()
        .filter(|text| text.starts_with('['))
        .and_then(json::parse_loosely);
    let list = written.as_ref().unwrap_or(expected);
    let members = list.as_array().or(list["text"].as_array());
    match members.filter(|members| {
        !members.is_empty()
            && members
                .iter()
                .all(|member| member.is_string() || member.is_number())
    }) {
        Some(members) => members.iter().map(plain).collect(),
        None => vec![plain(expected)],
    }
}

impl AnswerMatcher {
    pub fn new(kind: BuiltInScorer, expected_field: Option<String>) -> Self {
        Self {
            kind,
            expected_field,
            labels: Labels::default(),
            phrases: BTreeSet::new(),
        }
    }

    pub fn expected(&self, row: &Value) -> Value {
        expected_answer(row, self.expected_field.as_deref())
    }

    /// What is wrong with an expected answer, if anything.
    pub fn objection(&self, expected: &Value) -> Option<&'static str> {
        let answers = acceptable_answers(expected);
        match self.kind {
            _ if expected.is_null() => Some("is missing"),
            BuiltInScorer::Contains if answers.iter().any(String::is_empty) => {
                Some("is empty, so every output would contain it")
            }
            BuiltInScorer::Number
                if answers
                    .iter()
                    .any(|answer| number::answers(answer).len() != 1) =>
            {
                Some("is not one number, written as 1234.5, 1,234.5 or 3/4")
            }
            BuiltInScorer::Json if as_json(expected, &Value::Null).is_none() => Some("is not JSON"),
            _ => None,
        }
    }

    fn compare(&self, output: &Value, expected: &Value) -> (f64, String) {
        let (got, answers) = (plain(output), acceptable_answers(expected));
        let (shown, goal) = (
            excerpt(&got, QUOTED_CHARS),
            excerpt(&answers.join("\" or \""), QUOTED_CHARS),
        );
        let lower = got.to_lowercase();
        let mut contained = answers
            .iter()
            .map(|answer| answer.to_lowercase())
            .filter(|answer| !answer.is_empty() && lower.contains(answer));
        let wrong = match self.kind {
            BuiltInScorer::Json => return compare_json(output, expected),
            BuiltInScorer::Contains
                if contained.any(|answer| self.stands_alone(&answer, &lower)) =>
            {
                None
            }
            BuiltInScorer::Contains => Some(format!(
                "The output should contain \"{goal}\" as words of its own, but was \"{shown}\"."
            )),
            BuiltInScorer::Label => self.labels.fault(&got, &answers).map(|fault| {
                format!("Expected the label \"{goal}\", but the output {fault}: \"{shown}\".")
            }),
            BuiltInScorer::Number => compare_numbers(&got, &answers),
            _ if answers.contains(&got) || got == plain(expected) => None,
            _ if contained.next().is_some() => Some(format!(
                "Expected exactly \"{goal}\", but got \"{shown}\". The answer is there: give it alone, in that case."
            )),
            _ => Some(format!("Expected \"{goal}\", but got \"{shown}\".")),
        };
        wrong.map_or((1.0, "Correct.".into()), |feedback| (0.0, feedback))
    }

    /// Whether the answer is in the output other than inside a word, as in "unsafe", or inside a longer
    /// label, as in "not spam".
    fn stands_alone(&self, answer: &str, output: &str) -> bool {
        // Scripts with no case have no spaces either, so they never join.
        let joins = |c: char| c.is_lowercase() || c.is_ascii_digit();
        let longer = self
            .phrases
            .iter()
            .filter(|label| label.len() > answer.len() && label.contains(answer));
        let output = longer.fold(output.to_string(), |output, label| {
            output.replace(label, " ")
        });
        output.match_indices(answer).any(|(at, _)| {
            let is_joined_before = answer.starts_with(joins) && output[..at].ends_with(joins);
            let is_joined_after =
                answer.ends_with(joins) && output[at + answer.len()..].starts_with(joins);
            !is_joined_before && !is_joined_after
        })
    }
}

fn compare_numbers(output: &str, answers: &[String]) -> Option<String> {
    let wanted: Vec<_> = answers
        .iter()
        .flat_map(|answer| number::answers(answer))
        .collect();
    let goal = wanted
        .iter()
        .map(|number| number.value.to_string())
        .collect::<Vec<_>>()
        .join(" or ");
    match number::answers(output).pop() {
        Some(got) if wanted.iter().any(|wanted| got.is(*wanted)) => None,
        Some(got) => Some(format!(
            "Expected {goal}, but the output's final number is {}.",
            got.value
        )),
        None => Some(format!("Expected {goal}, but the output has no number.")),
    }
}

#[async_trait]
impl Scorer for AnswerMatcher {
    async fn score(&self, job: &Job, answer: &Answer) -> Result<Grade, Fault> {
        let (score, feedback) = self.compare(&answer.output, &self.expected(&job.row.value));
        Ok(Grade {
            score,
            feedback: Some(feedback),
            ..Grade::default()
        })
    }

    fn input(&self, job: &Job, answer: &Answer) -> Value {
        json!({ "scorer": self.kind, "output": answer.output, "expected": self.expected(&job.row.value) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use BuiltInScorer::*;

    fn compare(kind: BuiltInScorer, output: &str, expected: &str) -> (f64, String) {
        AnswerMatcher::new(kind, None).compare(&output.into(), &expected.into())
    }

    #[test]
    fn each_scorer_gives_its_score() {
        let cases = [
            (Exact, " billing\n", "billing", 1.0),
            (Exact, "Billing", "billing", 0.0),
            (Exact, "7", "007", 0.0),
            (Contains, "It is BILLING.", "billing", 1.0),
            (Contains, "shipping", "billing", 0.0),
            (Contains, "unsafe", "safe", 0.0),
            (Contains, "It is 42.", "4", 0.0),
            (Contains, "答えは東京です", "東京", 1.0),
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
            (Json, r#"See [2] and {x}: {"a": 1} [3]"#, r#"{"a":1}"#, 1.0),
            (Json, r#"By [1], it is ["a"] [2]"#, r#"["a"]"#, 1.0),
            (Exact, "UK", "['Britain', 'UK']", 1.0),
            (Exact, "[1, 2]", "[1, 2]", 1.0),
            (Contains, "Un cafe\u{301}.", "Café", 1.0),
            (Number, "50%", "1/2", 1.0),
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
            AnswerMatcher::new(Number, None)
                .objection(&json!("1,5"))
                .is_some()
        );
    }
}
