//! Whether a run edits worked examples, and where it keeps them.

use super::{Plan, PlanBuilder};
use crate::data::{Dataset, Row, labels};
use crate::evaluate::PromptTemplate;
use crate::flag::{EXAMPLES_FORM, FREEZE, TASK_MODEL};
use crate::options::reflection::Examples;
use crate::options::{OptimizeOptions, prompt_files};
use crate::prompt::{EXAMPLES, Prompt, SYSTEM, USER, extension};
use crate::reflect::{FixedParts, RowReader};
use crate::search::{ExampleForm, ExamplePlace, ExampleRules, Rng, Rules, SearchKind, label_count};
use crate::task::{PLAIN_TEXT, Task};
use std::sync::Arc;

/// For a runner of the user's own, a file with any other extension is taken for a program.
const PROMPT_EXTENSIONS: [&str; 12] = [
    "", "txt", "md", "mdx", "markdown", "prompt", "prompty", "jinja", "jinja2", "j2", "hbs",
    "mustache",
];

#[derive(Clone, Copy)]
pub struct ExamplePlan {
    place: ExamplePlace,
    is_asked_for: bool,
}

impl PlanBuilder<'_> {
    /// For turns, this makes the prompt a chat with a component for them.
    pub(super) fn examples(
        &mut self,
        run: &OptimizeOptions,
        search: SearchKind,
    ) -> Option<ExamplePlan> {
        let asked = run.editing.examples;
        let form = match asked {
            Some(Examples::Text) => ExampleForm::Text,
            Some(Examples::Turns) => ExampleForm::Turns,
            None if search == SearchKind::Racing && self.suits_examples(run) => {
                match self.takes_turns() {
                    Ok(()) if self.prompt.is_chat => ExampleForm::Turns,
                    _ => ExampleForm::Text,
                }
            }
            None | Some(Examples::None) => return None,
        };
        if form == ExampleForm::Turns {
            if let Err(problem) = self.takes_turns() {
                self.problems.invalid(format!(
                    "{EXAMPLES_FORM} turns {problem}, or use {EXAMPLES_FORM} text."
                ));
                return None;
            }
            self.make_room_for_turns();
        }
        let names = self.prompt.names.clone().unwrap_or(vec![PLAIN_TEXT.into()]);
        let mut free = (0..names.len()).filter(|&at| !run.editing.freeze.contains(&names[at]));
        let component = match form {
            ExampleForm::Turns => free.find(|&at| names[at] == EXAMPLES),
            ExampleForm::Text if self.prompt.is_chat => free.find(|&at| names[at] != EXAMPLES),
            ExampleForm::Text => free.max_by_key(|&at| names[at] == EXAMPLES),
        };
        if component.is_none() && asked.is_some() {
            self.problems.invalid(format!(
                "{FREEZE} leaves {EXAMPLES_FORM} no component to write in. Leave one of them out."
            ));
        }
        let place = ExamplePlace {
            form,
            component: component?,
        };
        Some(ExamplePlan {
            place,
            is_asked_for: asked.is_some(),
        })
    }

    /// A row shows what a whole system takes and gives, so examples suit only a prompt that is all of it.
    fn suits_examples(&self, run: &OptimizeOptions) -> bool {
        let (common, prompt) = (self.common, &self.prompt);
        let is_code_file = |file: &String| {
            let (_, location) = prompt_files::split(file);
            location.name.is_none()
                && !PROMPT_EXTENSIONS.contains(&extension(&location.path).as_str())
        };
        let may_be_program = prompt.names.is_some()
            || self.is_unbounded()
            || common.data.prompt_files.iter().any(is_code_file)
            || prompt.texts.iter().any(|text| text.starts_with("#!"));
        (prompt.is_chat || common.runner.task_model.is_some() || !may_be_program)
            && prompt
                .texts
                .iter()
                .all(|text| FixedParts::of(text) != Ok(FixedParts::Regions))
            && common.columns.image_fields.is_empty()
            && common.columns.human_field.is_none()
            // An example would teach a model to write a call as text.
            && common.runner.tools.is_none()
            && run.reflector.reflection_prompt_template.is_none()
            && self.profile.show_rows
    }

    /// Whether the row's input is in the prompt, and not in a message that follows it.
    fn holds_input(&self) -> bool {
        let is_name = |name: &str| !name.contains(['"', ':']);
        let (template, _) = PromptTemplate::of(&self.prompt.text(), is_name);
        self.common.columns.input_field.is_none() && !template.fields.is_empty()
    }

    /// An error is the rest of a sentence about the option.
    fn takes_turns(&self) -> Result<(), String> {
        let has_task_model = self.common.runner.task_model.is_some();
        match &self.prompt.names {
            None if has_task_model => Ok(()),
            Some(names) if self.prompt.is_chat => match names.iter().any(|name| name == USER)
                || !self.holds_input()
            {
                true => Ok(()),
                false => Err(
                    "needs the row's input to come after them. End the chat with a user message"
                        .into(),
                ),
            },
            _ => Err(format!(
                "needs a chat, or one text and {TASK_MODEL}. Give the prompt as a list of messages"
            )),
        }
    }

    fn make_room_for_turns(&mut self) {
        let role = if self.holds_input() { USER } else { SYSTEM };
        let Prompt {
            names,
            texts,
            is_chat,
            ..
        } = &mut self.prompt;
        let names = names.get_or_insert(vec![role.into()]);
        *is_chat = true;
        if !names.iter().any(|name| name == EXAMPLES) {
            let at = usize::from(names[0] == SYSTEM);
            names.insert(at, EXAMPLES.into());
            texts.insert(at, String::new());
        }
    }
}

impl Plan {
    /// A number for each train row's label, if the answers are labels.
    pub(super) fn train_labels(&self, data: &Dataset) -> Vec<u8> {
        let mut known = Vec::new();
        let number = |label| {
            let place = known
                .iter()
                .position(|known| *known == label)
                .unwrap_or(known.len());
            if place == known.len() {
                known.push(label);
            }
            place as u8
        };
        labels(&data.train, self.data.columns.expected())
            .into_iter()
            .flatten()
            .map(number)
            .collect()
    }

    pub fn row_reader(&self, data: &Dataset) -> RowReader {
        let labels = label_count(&self.train_labels(data));
        let columns = &self.data.columns;
        let mut reader =
            RowReader::new(columns.expected(), columns.ignore_final_turns, data, labels);
        reader.persons_columns = columns.persons();
        reader
    }

    pub(super) fn example_rules(
        &self,
        task: &Task,
        data: &Dataset,
        rules: &Rules,
    ) -> Option<ExampleRules> {
        let run = self.optimize()?;
        let place = run
            .search
            .examples
            .filter(|plan| plan.is_asked_for || !(task.fixed_tasks || task.is_whole_set()))?
            .place;
        let reader = self.row_reader(data);
        let has_answer = |row: &&Arc<Row>| !reader.expected(row).is_null();
        let question = self.prompt.question();
        let as_example = |index: usize| {
            let row = &data.train[index];
            let (input, output) = (reader.input(row), reader.expected(row));
            let example = reader.example(place, question.as_deref(), &input, &output)?;
            (!self.secrets.are_in(&row.value.to_string())).then_some((index, example))
        };
        let mut rng = Rng::new(rules.seed);
        let mut rows = Vec::from_iter(
            (0..data.train.len()).filter(|_| run.reflection.editing.allow_copied_rows),
        );
        rng.shuffle(&mut rows);
        let rows = rules.across_labels(rows).into_iter();
        let mut copied = Vec::from_iter(rows.filter_map(as_example).take(reader.example_count));
        rng.shuffle(&mut copied);
        Some(ExampleRules {
            place,
            rows_have_answers: 2 * data.train.iter().filter(has_answer).count() > data.train.len(),
            copied,
        })
    }
}
