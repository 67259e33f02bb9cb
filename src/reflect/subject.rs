//! What one reflection is about: the request, with the rows and the outputs that it names.

use super::RowReader;
use crate::data::{Dataset, Row};
use crate::json;
use crate::search::{
    Answer, Candidate, Cell, Edit, ReflectionRequest, Rng, ScoredRow, Split, WorkedExample,
};
use crate::task::Task;
use serde_json::Value;
use std::sync::Arc;

/// One row, and what a candidate made of it.
pub struct Example {
    pub row: Arc<Row>,
    pub answer: Arc<Answer>,
    pub feedback: Option<String>,
    pub scored: ScoredRow,
    /// What another candidate gave, if it got right a row that this one did not.
    pub right_answer: Option<Arc<Answer>>,
}

impl Example {
    /// Why it went wrong.
    pub fn remarks(&self) -> impl Iterator<Item = &str> {
        let error = self.scored.measurement.error.as_ref();
        error
            .map(|error| error.reason())
            .into_iter()
            .chain(self.feedback.as_deref())
    }
}

pub struct Subject<'a> {
    pub request: ReflectionRequest,
    pub task: &'a Task,
    pub reader: &'a RowReader,
    /// The parent's results. In a survey, the mistakes come first.
    pub examples: Vec<Example>,
    /// The parent's other mistakes, and those of each failed attempt.
    pub mistakes: Vec<Example>,
    pub attempts: Vec<Vec<Example>>,
    pub sample: Vec<Arc<Row>>,
    /// The parent's texts without its worked examples, and those.
    pub texts: Vec<String>,
    pub worked_examples: Vec<WorkedExample>,
}

/// Feedback may be an object with a remark for each component, and is stored as its JSON. Any other key of
/// such an object is for all of them.
fn feedback_for(task: &Task, component: usize, feedback: String) -> Option<String> {
    let own = task.component_name(component);
    let is_component = |name: &String| task.components.iter().flatten().any(|known| known == name);
    let Ok(Value::Object(mut remarks)) = serde_json::from_str(&feedback) else {
        return Some(feedback);
    };
    if !remarks.keys().any(is_component) {
        return Some(feedback);
    }
    remarks.retain(|name, _| name == own || !is_component(name));
    match remarks.keys().all(|name| name == own) {
        true => json::optional_text(remarks.get(own)?),
        false => Some(Value::Object(remarks).to_string()),
    }
}

impl<'a> Subject<'a> {
    pub fn new(
        request: ReflectionRequest,
        task: &'a Task,
        data: &Dataset,
        reader: &'a RowReader,
        answer_of: impl Fn(Cell) -> Option<Arc<Answer>>,
        feedback_on: impl Fn(Cell) -> Option<String>,
    ) -> Self {
        let is_mistake = |scored: &ScoredRow| scored.is_mistake(task.direction());
        let example = |scored: &ScoredRow| {
            let success = request
                .successes
                .iter()
                .find(|cell| cell.row == scored.cell.row && is_mistake(scored));
            let is_held_out = scored.cell.row.split != Split::Train && !task.fixed_tasks;
            let feedback = feedback_on(scored.cell).filter(|_| !is_held_out);
            Example {
                row: data.row(scored.cell.row).clone(),
                answer: answer_of(scored.cell).unwrap_or_default(),
                feedback: feedback
                    .and_then(|feedback| feedback_for(task, request.component, feedback)),
                scored: scored.clone(),
                right_answer: success.and_then(|cell| answer_of(*cell)),
            }
        };
        let all = |rows: &[ScoredRow]| Vec::from_iter(rows.iter().map(example));
        let mut examples = all(&request.parent.rows);
        if request.edit != Edit::Mistakes {
            // Two edits of one parent share their rows, and should not dwell on the same few.
            Rng::new(request.round.0.into()).shuffle(&mut examples);
            examples.sort_by_key(|example| !is_mistake(&example.scored));
        }
        let (texts, worked_examples) = parts(&request, &request.parent.candidate);
        Self {
            examples,
            mistakes: all(&request.mistakes),
            attempts: request.attempts.iter().map(|(_, rows)| all(rows)).collect(),
            sample: request
                .sample
                .iter()
                .map(|&row| data.train[row].clone())
                .collect(),
            texts,
            worked_examples,
            request,
            task,
            reader,
        }
    }

    pub fn parent(&self) -> &Candidate {
        &self.request.parent.candidate
    }

    pub fn edits_examples(&self) -> bool {
        self.request.edit == Edit::Examples
    }

    /// The text to improve.
    pub fn current(&self) -> &str {
        &self.texts[self.request.component]
    }

    /// Another candidate's version of that text, and its worked examples.
    pub fn version_of(&self, candidate: &Candidate) -> (String, Vec<WorkedExample>) {
        let (mut texts, examples) = parts(&self.request, candidate);
        (texts.swap_remove(self.request.component), examples)
    }

    /// A rewrite keeps the parent's worked examples, unless it brings its own.
    pub fn with_examples(&self, text: &str) -> String {
        match self
            .request
            .example_place
            .filter(|place| place.component == self.request.component)
        {
            Some(place) if place.split(text).1.is_empty() => {
                place.join(text, &self.worked_examples)
            }
            _ => text.into(),
        }
    }

    /// The parent's words, which a child may keep wherever they came from.
    pub fn known_text(&self) -> String {
        self.task.prompt_with(&self.parent().texts).text()
    }

    /// Every row that the reflector may have seen, or seen quoted.
    pub fn shown_rows(&self) -> impl Iterator<Item = &Arc<Row>> {
        let results = self
            .examples
            .iter()
            .chain(&self.mistakes)
            .chain(self.attempts.iter().flatten());
        results.map(|example| &example.row).chain(&self.sample)
    }
}

fn parts(request: &ReflectionRequest, candidate: &Candidate) -> (Vec<String>, Vec<WorkedExample>) {
    match request.example_place {
        Some(place) => place.take(&candidate.texts),
        None => (candidate.texts.clone(), Vec::new()),
    }
}
