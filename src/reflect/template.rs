//! The reflection prompt.

use super::{Example, ReplyRules, Subject, sections};
use crate::error::{Result, refuse};
use crate::search::Direction;
use crate::{json, text};
use serde_json::{Value, json};

const BUILT_IN: &str = include_str!("template.txt");
/// Ours, Orizu's and gepa's names for the two placeholders that a template must have.
const CURRENT: [&str; 3] = ["<current_candidate>", "<curr_instructions>", "<curr_param>"];
const DATA: [&str; 3] = [
    "<evaluation_data>",
    "<inputs_outputs_feedback>",
    "<side_info>",
];
/// The most characters shown of one text in an example, and of a whole row or output.
const MAX_TEXT_CHARS: usize = 4000;
const MAX_VALUE_CHARS: usize = 16_000;

#[derive(Clone)]
pub struct Template {
    text: String,
    pub objective: String,
    show_rows: bool,
    trim: bool,
    visible_fields: Vec<String>,
}

impl Template {
    pub fn new(given: Option<&str>, objective: &str, show_rows: bool, trim: bool) -> Result<Self> {
        let text = given.unwrap_or(BUILT_IN);
        if ![CURRENT, DATA]
            .iter()
            .all(|names| names.iter().any(|name| text.contains(name)))
        {
            refuse!(
                InvalidOption,
                "--reflection-prompt-template must hold <current_candidate> and <evaluation_data> (or gepa's <curr_param> and <side_info>). If it is meant to be a file, check the path."
            );
        }
        Ok(Self {
            text: text.into(),
            objective: objective.into(),
            show_rows,
            trim,
            visible_fields: Vec::new(),
        })
    }

    pub fn with_visible_fields(self, visible_fields: Vec<String>) -> Self {
        Self {
            visible_fields,
            ..self
        }
    }

    pub fn examples(&self, subject: &Subject) -> Vec<Value> {
        let example = |Example {
                           row,
                           answer,
                           feedback,
                           scored,
                       }: &Example| {
            let mut example = json!({ "row_id": row.id });
            if self.show_rows {
                json::extend(
                    &mut example,
                    json!({ "input": row.value, "output": answer.output }),
                );
                if !answer.trace.is_null() {
                    example["trace"] = answer.trace.clone();
                }
            }
            let error = scored
                .measurement
                .error
                .as_ref()
                .map(|error| &error.message);
            json::merged(
                example,
                json!({ "score": scored.score, "feedback": feedback, "error": error }),
            )
        };
        subject.examples.iter().map(example).collect()
    }

    pub fn render(&self, subject: &Subject, rules: Option<&ReplyRules>) -> String {
        let mut examples = self.examples(subject);
        if self.trim {
            examples
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .flat_map(|example| example.values_mut())
                .for_each(trim);
        }
        let data =
            json::python_indented(&json!({ "objective": self.objective, "examples": examples }));
        let current = subject.current();
        let direction = if subject.task.direction() == Direction::Higher {
            "higher"
        } else {
            "lower"
        };
        let score = sections::score_of(subject, subject.parent().id);
        let extras = [
            ("<other_candidates>", sections::other_candidates(subject)),
            ("<other_components>", sections::other_components(subject)),
            ("<common_errors>", sections::common_errors(subject)),
            ("<failed_attempts>", sections::failed_attempts(subject)),
            (
                "<visible_fields>",
                sections::visible_fields(&self.visible_fields),
            ),
            ("<current_score>", score.unwrap_or("not known yet".into())),
            ("<current_length>", current.chars().count().to_string()),
            (
                "<max_length>",
                rules.map_or("not set".into(), |rules| rules.max_chars.to_string()),
            ),
        ];
        let mut values = vec![("<score_direction>", direction)];
        values.extend(CURRENT.map(|name| (name, current)));
        values.extend(DATA.map(|name| (name, data.as_str())));
        values.extend(extras.iter().map(|(name, value)| (*name, value.as_str())));
        fill(&self.text, &values)
    }
}

/// In one pass, so that a placeholder inside a user's text stays text.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some(start) = rest.find('<') {
        let (name, value) = values
            .iter()
            .find(|(name, _)| rest[start..].starts_with(name))
            .unwrap_or(&("<", "<"));
        filled += &rest[..start];
        filled += value;
        rest = &rest[start + name.len()..];
    }
    filled + rest
}

fn trim(value: &mut Value) {
    json::for_each_string(value, &mut |text| shorten(text, MAX_TEXT_CHARS));
    let mut whole = json::python_indented(value);
    if !value.is_string() && whole.chars().count() > MAX_VALUE_CHARS {
        shorten(&mut whole, MAX_VALUE_CHARS);
        *value = whole.into();
    }
}

/// Keeps both ends, since an answer or an error is usually at the end.
fn shorten(text: &mut String, limit: usize) {
    let cut = text.chars().count().saturating_sub(limit);
    if cut > 0 {
        *text = format!(
            "{} [… {cut} characters trimmed …] {}",
            text::head(text, limit - limit / 4),
            text::tail(text, limit / 4)
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_inside_a_value_stays_text() {
        assert_eq!(
            fill("<<a>> <b> <c>", &[("<a>", "<b>"), ("<b>", "<a>")]),
            "<<b>> <a> <c>"
        );
    }

    #[test]
    fn long_texts_and_long_lists_are_trimmed_visibly() {
        let mut row = json!({ "short": "kept", "long": format!("start{}end", "é".repeat(5000)) });
        trim(&mut row);
        let long = row["long"].as_str().unwrap();
        assert!(row["short"] == "kept" && long.starts_with("start") && long.ends_with("end"));
        assert!(long.contains("[… 1008 characters trimmed …]"));
        let mut list = json!(vec![1; 50_000]);
        trim(&mut list);
        assert!(list.as_str().unwrap().len() < MAX_VALUE_CHARS + 100);
    }
}
