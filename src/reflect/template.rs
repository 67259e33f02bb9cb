//! The reflection prompt.

use super::Subject;
use crate::error::{Result, refuse};
use crate::search::Direction;
use crate::{json, text};
use serde_json::{Value, json};

const BUILT_IN: &str = include_str!("template.txt");
const CURRENT: [&str; 2] = ["<current_candidate>", "<curr_instructions>"];
const DATA: [&str; 2] = ["<evaluation_data>", "<inputs_outputs_feedback>"];
/// The most characters shown of one text in an example, and of a whole row or output.
const MAX_TEXT_CHARS: usize = 4000;
const MAX_VALUE_CHARS: usize = 16_000;

#[derive(Clone)]
pub struct Template {
    text: String,
    pub objective: String,
    show_rows: bool,
    trim: bool,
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
                "--reflection-prompt-template must hold <current_candidate> and <evaluation_data> (or <curr_instructions> and <inputs_outputs_feedback>). If it is meant to be a file, check the path."
            );
        }
        Ok(Self {
            text: text.into(),
            objective: objective.into(),
            show_rows,
            trim,
        })
    }

    pub fn examples(&self, subject: &Subject) -> Vec<Value> {
        let example = |(row, outcome): (&crate::data::Row, &crate::search::RowOutcome)| {
            let mut example = json!({ "row_id": row.id });
            if self.show_rows {
                json::extend(
                    &mut example,
                    json!({ "input": row.value, "output": outcome.output }),
                );
            }
            json::merged(
                example,
                json!({ "score": outcome.score, "feedback": outcome.feedback, "error": outcome.error }),
            )
        };
        subject.rows().map(example).collect()
    }

    pub fn render(&self, subject: &Subject) -> String {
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
        let current = &subject.parent().texts[subject.request.component];
        let direction = if subject.task.direction() == Direction::Higher {
            "higher"
        } else {
            "lower"
        };
        let values = [
            (CURRENT[0], current.as_str()),
            (CURRENT[1], current),
            (DATA[0], &data),
            (DATA[1], &data),
            ("<other_candidates>", &other_candidates(subject)),
            ("<other_components>", &other_components(subject)),
            ("<score_direction>", direction),
        ];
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

fn other_candidates(subject: &Subject) -> String {
    let component = subject.request.component;
    let mut shown = vec![&subject.parent().texts[component]];
    let mut section = String::new();
    for text in subject
        .request
        .others
        .iter()
        .map(|other| &other.texts[component])
    {
        if !shown.contains(&text) {
            shown.push(text);
            section += &format!("\n<other>\n{text}\n</other>\n");
        }
    }
    let lead = "\nThese other versions also did well. Take from them whatever is useful and missing from the current one.\n";
    if section.is_empty() {
        section
    } else {
        format!("{lead}{section}")
    }
}

fn other_components(subject: &Subject) -> String {
    let (task, edited) = (&subject.task, subject.request.component);
    let others = subject
        .parent()
        .texts
        .iter()
        .enumerate()
        .filter(|(component, _)| *component != edited);
    let part = |(component, text)| {
        format!(
            "\n<part name={:?}>\n{text}\n</part>\n",
            task.component_name(component)
        )
    };
    let section: String = others.map(part).collect();
    let name = task.component_name(edited);
    let lead = format!(
        "\nThe text is the part named {name:?} of a larger system. These other parts stay as they are, so do not repeat them.\n"
    );
    if section.is_empty() {
        section
    } else {
        lead + &section
    }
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
