//! The reflection prompt.

use super::subject::Example;
use super::{ReplyRules, Subject, example_request, sections};
use crate::error::{Result, refuse};
use crate::flag::REFLECTION_PROMPT_TEMPLATE;
use crate::provider::{Schema, Tools};
use crate::search::{Edit, Requirement};
use crate::{json, text};
use serde_json::{Value, json};

const BUILT_IN: &str = include_str!("template.txt");
const FOR_SOLUTIONS: &str = include_str!("solution_template.txt");
const FOR_EXAMPLES: &str = include_str!("examples_template.txt");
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
/// A survey, or a sample, ends with the row that takes it past this.
pub const MOST_EVIDENCE_CHARS: usize = 30_000;

#[derive(Clone)]
pub struct Template {
    /// The user's own, if there is one.
    pub text: Option<String>,
    pub objective: String,
    show_rows: bool,
    trim: bool,
    pub visible_fields: Vec<String>,
    pub schema: Option<Schema>,
    pub tools: Option<Tools>,
    pub descriptions: Vec<(usize, String)>,
    pub requirements: Vec<Requirement>,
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
                "{REFLECTION_PROMPT_TEMPLATE} must hold <current_candidate> and <evaluation_data> (or gepa's <curr_param> and <side_info>). If it is meant to be a file, check the path."
            );
        }
        Ok(Self {
            text: given.map(String::from),
            descriptions: Vec::new(),
            requirements: Vec::new(),
            objective: objective.into(),
            show_rows,
            trim,
            visible_fields: Vec::new(),
            schema: None,
            tools: None,
        })
    }

    pub fn examples(&self, subject: &Subject) -> Vec<Value> {
        let example = |Example {
                           row,
                           answer,
                           feedback,
                           scored,
                           right_answer,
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
                if let Some(right) = right_answer
                    .as_ref()
                    .filter(|right| right.output != answer.output)
                {
                    example["output_that_was_right"] = right.output.clone();
                }
            }
            let mut metrics = scored.measurement.metrics.clone();
            for Requirement { metric, .. } in &self.requirements {
                let value = crate::search::metrics::of_row(
                    metric,
                    &scored.measurement,
                    subject.parent().chars(),
                );
                metrics.extend(value.map(|value| (metric.clone(), value)));
            }
            if !metrics.is_empty() {
                example["metrics"] = json::to_value(metrics);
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

    pub fn render(
        &self,
        subject: &Subject,
        rules: Option<&ReplyRules>,
        reply_format: &str,
    ) -> String {
        let mut examples = self.examples(subject);
        if self.trim {
            for example in &mut examples {
                crate::data::images::take(example);
            }
            examples
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .flat_map(|example| example.values_mut())
                .for_each(trim);
        }
        if subject.request.edit != Edit::Mistakes {
            let mut length = 0;
            examples.retain(|example| {
                let has_room = length < MOST_EVIDENCE_CHARS;
                length += example.to_string().len();
                has_room
            });
        }
        let data =
            json::python_indented(&json!({ "objective": self.objective, "examples": examples }));
        let current = subject.current();
        let scale = if subject.task.unbounded {
            "Scores have no fixed range (null is a crash)"
        } else {
            "Scores go from 0 to 1"
        };
        let direction = if subject.task.scorer.higher_is_better {
            "higher"
        } else {
            "lower"
        };
        let score = sections::score_of(subject, subject.parent().id);
        let extras = [
            ("<other_candidates>", sections::other_candidates(subject)),
            (
                "<other_components>",
                sections::other_components(subject, &self.descriptions),
            ),
            (
                "<description>",
                sections::description(subject, &self.descriptions),
            ),
            ("<requirements>", sections::requirements(&self.requirements)),
            ("<reply_format>", reply_format.into()),
            (
                "<common_errors>",
                sections::common_errors(subject) + &sections::weak_labels(subject),
            ),
            ("<failed_attempts>", sections::failed_attempts(subject)),
            (
                "<visible_fields>",
                sections::visible_fields(&self.visible_fields)
                    + &sections::reply_shape(self.schema.as_ref(), self.tools.as_ref()),
            ),
            ("<current_score>", score.unwrap_or("not known yet".into())),
            ("<current_length>", current.chars().count().to_string()),
            (
                "<max_length>",
                rules.map_or("not set".into(), |rules| rules.max_chars.to_string()),
            ),
        ];
        // A user's template may have these words as tags of its own.
        let is_built_in = self.text.is_none() || subject.edits_examples();
        let own = [
            ("<overall_score>", sections::overall_score(subject)),
            ("<task_model>", sections::task_model(subject)),
            ("<worked_examples>", sections::worked_examples(subject)),
            ("<survey>", sections::survey(subject)),
            ("<sample>", sections::sample(subject)),
            ("<examples_task>", example_request::task(subject, rules)),
            ("<length>", sections::length(subject, rules)),
        ];
        let extras = Vec::from_iter(
            extras
                .into_iter()
                .chain(own.into_iter().filter(|_| is_built_in)),
        );
        let mut values = vec![("<score_direction>", direction), ("<score_scale>", scale)];
        values.extend(CURRENT.map(|name| (name, current)));
        values.extend(DATA.map(|name| (name, data.as_str())));
        values.extend(extras.iter().map(|(name, value)| (*name, value.as_str())));
        let mut text = String::from(match &self.text {
            _ if subject.edits_examples() => FOR_EXAMPLES,
            Some(users_own) => users_own,
            None if subject.task.fixed_tasks => FOR_SOLUTIONS,
            None => BUILT_IN,
        });
        // What the user asked for by another option is said, even if their template has no place for it.
        for (name, is_needed) in [
            ("<description>", !self.descriptions.is_empty()),
            ("<requirements>", !self.requirements.is_empty()),
            (
                "<reply_format>",
                rules.is_some_and(|rules| {
                    rules.asks_for_patch || rules.fixed_parts == super::FixedParts::Regions
                }),
            ),
        ] {
            if is_needed && !text.contains(name) {
                text += &format!("\n{name}");
            }
        }
        fill(&text, &values)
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

pub fn trim(value: &mut Value) {
    json::for_each_string(value, &mut |text| {
        *text = text::shortened(text, MAX_TEXT_CHARS)
    });
    let whole = json::python_indented(value);
    if !value.is_string() && whole.chars().count() > MAX_VALUE_CHARS {
        *value = text::shortened(&whole, MAX_VALUE_CHARS).into();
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
