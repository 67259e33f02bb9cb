//! The built-in scorers that compare an output with a column. Their feedback is what the reflector learns from.

use super::json_match::{compare_json, expected_json, same_json};
use super::{Grade, Job, Scorer};
use crate::answer::{Labels, Numbers, Quantity, stated};
use crate::data::chat::expected_answer;
use crate::json;
use crate::retry::Fault;
use crate::search::Answer;
use crate::text::{excerpt, tail};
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

/// A list, in a cell's text too, and in SQuAD's `{text: […]}`.
fn list(expected: &Value) -> Option<Vec<Value>> {
    let written = expected
        .as_str()
        .filter(|text| text.starts_with('['))
        .and_then(json::parse_loosely);
    let list = written.as_ref().unwrap_or(expected);
    let members = list.as_array().or(list["text"].as_array())?;
    members
        .iter()
        .all(|member| member.is_string() || member.is_number())
        .then(|| members.clone())
}

/// A list's members, or else the one answer.
pub fn members(expected: &Value) -> Vec<String> {
    list(expected).map_or_else(
        || vec![plain(expected)],
        |list| list.iter().map(plain).collect(),
    )
}

fn the_number(text: &str) -> Option<Quantity> {
    let [only] = stated(text, &Numbers).try_into().ok()?;
    only.value.is_some().then_some(only)
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", excerpt(text, QUOTED_CHARS))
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

    /// Whether any one member of an expected list is right. Under `exact`, `[1, 3, 4]` is itself the answer.
    pub fn is_choice(&self, expected: &Value) -> bool {
        let members = list(expected).unwrap_or_default();
        let is_sequence = members.iter().all(Value::is_number)
            && members.iter().any(|member| !same_json(member, &members[0]));
        match self.kind {
            BuiltInScorer::Exact => !members.is_empty() && !is_sequence,
            BuiltInScorer::Contains | BuiltInScorer::Number => !members.is_empty(),
            _ => false,
        }
    }

    fn acceptable(&self, expected: &Value) -> Vec<String> {
        if self.is_choice(expected) {
            members(expected)
        } else {
            vec![plain(expected)]
        }
    }

    /// What is wrong with an expected answer, if anything.
    pub fn objection(&self, expected: &Value) -> Option<&'static str> {
        let answers = self.acceptable(expected);
        // In a column that has 1,5, nobody could tell what 1,500 means.
        let is_number =
            |answer: &String| the_number(answer).is_some_and(|number| !number.has_decimal_comma);
        match self.kind {
            _ if expected.is_null() => Some("is missing"),
            BuiltInScorer::Contains if answers.iter().any(String::is_empty) => {
                Some("is empty, so every output would contain it")
            }
            BuiltInScorer::Number if !answers.iter().all(is_number) => {
                Some("is not one number, written as 1234.5, 1,234.5 or 3/4")
            }
            BuiltInScorer::Json if expected_json(expected).is_none() => Some("is not JSON"),
            _ => None,
        }
    }

    fn compare(&self, output: &Value, expected: &Value) -> Grade {
        let (got, answers) = (plain(output), self.acceptable(expected));
        match self.kind {
            BuiltInScorer::Json => compare_json(output, expected),
            BuiltInScorer::Label => self.compare_labels(&got, expected),
            BuiltInScorer::Number => compare_numbers(&got, &answers),
            BuiltInScorer::Contains => self.look_inside(&got, &answers),
            _ => compare_exactly(&got, expected, &answers),
        }
    }

    fn compare_labels(&self, output: &str, expected: &Value) -> Grade {
        let (got, wanted) = (
            BTreeSet::from_iter(stated(output, &self.labels)),
            self.labels.in_cell(&members(expected)),
        );
        let names = |labels: &BTreeSet<String>| match labels.len() {
            0 => "no label".into(),
            _ => Vec::from_iter(labels.iter().map(|label| quoted(label))).join(" and "),
        };
        let feedback = || {
            format!(
                "Expected {}, but the output gives {}",
                names(&wanted),
                names(&got)
            )
        };
        match got.len() {
            _ if got == wanted && !output.is_empty() => Grade::right(),
            1 => Grade::wrong(format!("{}.", feedback())),
            2.. if self.labels.are_sets => Grade::wrong(format!("{}.", feedback())),
            _ => Grade::unreadable(&format!("{}: {}", feedback(), quoted(output))),
        }
    }

    fn look_inside(&self, output: &str, answers: &[String]) -> Grade {
        let lower = output.to_lowercase();
        if answers
            .iter()
            .any(|answer| self.stands_alone(&answer.to_lowercase(), &lower))
        {
            return Grade::right();
        }
        Grade::wrong(format!(
            "The output should contain {} as words of its own, but was {}.",
            quoted(&answers.join("\" or \"")),
            quoted(output)
        ))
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

fn compare_exactly(output: &str, expected: &Value, answers: &[String]) -> Grade {
    // A list or an object has no spacing of its own to insist on.
    let is_same_value = || {
        let wanted = crate::data::path::parsed(expected)
            .filter(Value::is_array)
            .unwrap_or_else(|| expected.clone());
        (wanted.is_array() || wanted.is_object())
            && json::parse_loosely(output).is_some_and(|got| same_json(&got, &wanted))
    };
    if answers.iter().any(|answer| answer == output) || is_same_value() {
        return Grade::right();
    }
    let (goal, shown, lower) = (
        quoted(&answers.join("\" or \"")),
        quoted(output),
        output.to_lowercase(),
    );
    Grade::wrong(
        if answers
            .iter()
            .any(|answer| !answer.is_empty() && lower.contains(&answer.to_lowercase()))
        {
            format!(
                "Expected exactly {goal}, but got {shown}. The answer is there: give it alone, in that case."
            )
        } else {
            format!("Expected {goal}, but got {shown}.")
        },
    )
}

fn compare_numbers(output: &str, answers: &[String]) -> Grade {
    let wanted = Vec::from_iter(answers.iter().filter_map(|answer| the_number(answer)));
    let written = |number: &Quantity| number.value.unwrap_or_default().to_string();
    let goal = Vec::from_iter(wanted.iter().map(written)).join(" or ");
    match the_number(output) {
        Some(got) if wanted.contains(&got) => Grade::right(),
        Some(got) => Grade::wrong(format!(
            "Expected {goal}, but the output's answer is {}.",
            written(&got)
        )),
        None => Grade::unreadable(&format!(
            "Expected {goal} as one plain number, but the output ends: {}",
            quoted(tail(output, 200))
        )),
    }
}

#[async_trait]
impl Scorer for AnswerMatcher {
    async fn score(&self, job: &Job, answer: &Answer) -> Result<Grade, Fault> {
        Ok(self.compare(&answer.output, &self.expected(&job.row.value)))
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
        let grade = AnswerMatcher::new(kind, None).compare(&output.into(), &expected.into());
        (grade.score, grade.feedback.unwrap())
    }

    #[test]
    fn each_scorer_gives_its_score() {
        let cases = [
            (Exact, " billing\n", "billing", 1.0),
            (Exact, "Billing", "billing", 0.0),
            (Exact, "7", "007", 0.0),
            (Exact, "UK", "['Britain', 'UK']", 1.0),
            (Exact, "[1,3,4]", "[1, 3, 4]", 1.0),
            (Exact, "3", "[1, 3, 4]", 0.0),
            (Exact, "3", "[3, 3]", 1.0),
            (Contains, "It is BILLING.", "billing", 1.0),
            (Contains, "unsafe", "safe", 0.0),
            (Contains, "It is 42.", "4", 0.0),
            (Contains, "答えは東京です", "東京", 1.0),
            (Contains, "Un cafe\u{301}.", "Café", 1.0),
            (Number, "50%", "1/2", 1.0),
            (Number, "2.5 million", "2.5", 0.0),
            (
                Json,
                "```json\n{\"a\": 1.0, \"x\": 0}\n```",
                r#"{"a":1,"b":2}"#,
                0.5,
            ),
            (Json, "[9007199254740992]", "[9007199254740993]", 0.0),
            (
                Json,
                r#"[{"a": 1, "x": 0}, {"a": 3}]"#,
                "[{'a': 1}, {'a': 2}]",
                0.5,
            ),
            (Json, "[1, 2]", "[1]", 0.5),
            (Json, r#"{"items": [{"a": 1}, {"a""#, r#"{"a":1}"#, 0.0),
            (Json, r#"{"x": {"a": 1}, oops}"#, r#"{"a":1}"#, 0.0),
            (Json, "no", "{}", 0.0),
            (Json, r#"See [2] and {x}: {"a": 1} [3]"#, r#"{"a":1}"#, 1.0),
            (Json, r#"By [1], it is ["a"] [2]"#, r#"["a"]"#, 1.0),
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
