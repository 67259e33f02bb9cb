//! A row as an example: its input, and the answer that is expected.

use crate::data::path::lookup;
use crate::data::{Dataset, Row, chat};
use crate::evaluate::{PromptTemplate, placeholders};
use crate::json;
use crate::search::{ExampleForm, ExamplePlace, WorkedExample};
use serde_json::{Map, Value};

/// A user message with more words of its own than this holds instructions. Those may be rewritten, and are not
/// repeated in each example.
const LONGEST_FRAME: usize = 40;
/// What a first set of examples aims for: this many, or so many for each label, within a count and a length.
const USUAL_COUNT: usize = 16;
const PER_LABEL: usize = 3;
const MOST_EXAMPLES: usize = 40;
const MOST_CHARS: usize = 6000;

#[derive(Clone)]
pub struct RowReader {
    input_columns: Vec<String>,
    /// The expected column, if the rows have it.
    expected_field: Option<String>,
    ignores_final_turns: bool,
    /// How many examples a first set should have.
    pub example_count: usize,
    /// The mean length of a row's input and answer.
    pub example_chars: usize,
    /// No option names the input columns.
    pub is_guessed: bool,
    /// A person's verdict and reasons. A judge is given all the other columns.
    pub persons_columns: Vec<String>,
}

/// A conversation's turns before its answer. One message alone is just its text.
fn transcript(cell: &Value) -> Option<String> {
    let mut turns = chat::turns(&chat::without_final_answer(cell)?)?;
    turns.retain(|turn| chat::role(turn) != Some("system"));
    let line = |turn: &Value| {
        let text = chat::content(turn).map_or_else(|| turn.to_string(), |(text, _)| text);
        match turns.len() {
            1 => text,
            _ => format!("{}: {text}", chat::role(turn).unwrap_or_default()),
        }
    };
    Some(Vec::from_iter(turns.iter().map(line)).join("\n"))
}

impl RowReader {
    pub fn new(
        expected_field: &str,
        ignores_final_turns: bool,
        data: &Dataset,
        labels: usize,
    ) -> Self {
        let is_there = |field: &&str| data.train.iter().any(|row| row.value.get(field).is_some());
        let mut reader = Self {
            input_columns: data.grouping.input_columns.clone(),
            expected_field: Some(expected_field).filter(is_there).map(String::from),
            ignores_final_turns,
            example_count: 0,
            example_chars: 0,
            is_guessed: data.grouping.is_guessed,
            persons_columns: Vec::new(),
        };
        let first = &data.train[..data.train.len().min(MOST_EXAMPLES)];
        let length =
            |row| reader.input(row).to_string().len() + reader.expected(row).to_string().len();
        let mean_length = first.iter().map(|row| length(row)).sum::<usize>() / first.len().max(1);
        reader.example_chars = mean_length;
        reader.example_count = (PER_LABEL * labels)
            .clamp(USUAL_COUNT, MOST_EXAMPLES)
            .min(MOST_CHARS / mean_length.max(1))
            .max(2);
        reader
    }

    /// The value of its one input column, or an object of several.
    pub fn input(&self, row: &Row) -> Value {
        let cell = |column: &String| {
            let cell = lookup(&row.value, column).unwrap_or_default();
            transcript(&cell).map_or_else(|| cell.into_owned(), Value::from)
        };
        match &self.input_columns[..] {
            [] => row.value.clone(),
            [only] => cell(only),
            several => several
                .iter()
                .map(|column| (column.clone(), cell(column)))
                .collect(),
        }
    }

    /// What must not be copied into a prompt: all that the runner may take as input.
    pub fn private_part(&self, row: &Row) -> Value {
        let takes_whole_row = self.is_guessed || !self.persons_columns.is_empty();
        let Some(fields) = row.value.as_object().filter(|_| takes_whole_row) else {
            return self.input(row);
        };
        let others = fields.iter().filter(|(name, _)| {
            self.expected_field.as_ref() != Some(name) && !self.persons_columns.contains(name)
        });
        others
            .map(|(_, cell)| chat::without_final_answer(cell).unwrap_or_else(|| cell.clone()))
            .collect()
    }

    /// Null if it has none.
    pub fn expected(&self, row: &Row) -> Value {
        match self.expected_field.as_deref() {
            None if self.ignores_final_turns => Value::Null,
            field => chat::expected_answer(&row.value, field),
        }
    }

    /// An example as the model will see it. `user` is the last message of a chat with a system message, and an earlier
    /// turn takes its form.
    pub fn example(
        &self,
        place: ExamplePlace,
        user: Option<&str>,
        input: &Value,
        output: &Value,
    ) -> Option<WorkedExample> {
        let input = &transcript(input).map_or_else(|| input.clone(), Value::from);
        let fields = match (&self.input_columns[..], input) {
            ([only], Value::Object(fields)) if fields.len() == 1 && fields.contains_key(only) => {
                fields.clone()
            }
            ([only], _) => Map::from_iter([(only.clone(), input.clone())]),
            (_, Value::Object(fields)) => fields.clone(),
            _ => Map::from_iter([(String::new(), input.clone())]),
        };
        let frame = user.filter(|_| place.form == ExampleForm::Turns);
        let input = frame
            .and_then(|frame| filled(frame, &fields))
            .unwrap_or_else(|| listed(&fields));
        let example = WorkedExample {
            input: input.trim().into(),
            output: json::optional_text(output)?.trim().into(),
        };
        place.can_hold(&example).then_some(example)
    }
}

/// The fields that the frame has no place for come before it.
fn filled(frame: &str, fields: &Map<String, Value>) -> Option<String> {
    let (template, _) = PromptTemplate::of(frame, |name| fields.contains_key(name));
    let marks: usize = placeholders(frame).map(|(place, _)| place.len()).sum();
    if template.fields.is_empty() || frame.len() - marks > LONGEST_FRAME {
        return None;
    }
    let others = fields
        .iter()
        .filter(|(name, _)| !template.fields.contains(name));
    let others = String::from_iter(
        others.map(|(name, value)| format!("{name}: {}\n", json::as_text(value))),
    );
    Some(others + &template.render(frame, &fields.clone().into()).ok()?)
}

fn listed(fields: &Map<String, Value>) -> String {
    let line = |(name, value): (&String, &Value)| match fields.len() {
        1 => json::optional_text(value).unwrap_or_default(),
        _ => format!("{name}: {}", json::as_text(value)),
    };
    Vec::from_iter(fields.iter().map(line)).join("\n")
}
