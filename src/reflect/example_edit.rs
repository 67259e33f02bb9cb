//! Asking for worked examples, and reading the reply.

use super::marks::Marks;
use super::template::{MOST_EVIDENCE_CHARS, trim};
use super::{ReplyRules, Subject, copies};
use crate::copying::{copied_passage, is_same_input};

use crate::json;
use crate::prompt::USER;
use crate::provider::without_thinking;
use crate::search::{ExampleForm, ExamplePlace, Failure, FailureKind, Rng, WorkedExample};
use crate::text::excerpt;
use serde_json::{Value, json};

/// Later edits may make the set this many times as large as a first one.
const MOST_GROWTH: f64 = 1.5;

/// One line for each, numbered so that it can be dropped.
pub fn numbered(examples: &[WorkedExample]) -> String {
    let line = |(number, example): (u32, &WorkedExample)| {
        format!(
            "{}\n",
            json::merged(json!({ "number": number }), json::to_value(example))
        )
    };
    (1..).zip(examples).map(line).collect()
}

/// The sampled rows, each with what the parent gave if that is known to be wrong.
pub fn sample(subject: &Subject) -> String {
    let mut lines = String::new();
    for row in subject
        .sample
        .iter()
        .filter(|row| subject.examples.iter().all(|shown| shown.row.id != row.id))
    {
        let mut line =
            json!({ "input": subject.reader.input(row), "expected": subject.reader.expected(row) });
        if let Some(mistake) = subject
            .mistakes
            .iter()
            .find(|mistake| mistake.row.id == row.id)
        {
            line["wrong_output"] = mistake.answer.output.clone();
        }
        trim(&mut line);
        if lines.len() < MOST_EVIDENCE_CHARS {
            lines += &format!("{line}\n");
        }
    }
    lines
}

pub fn task(subject: &Subject) -> String {
    let (count, held) = (subject.reader.example_count, subject.worked_examples.len());
    let shown = match subject.request.example_place.map(|place| place.form) {
        Some(ExampleForm::Turns) => "as earlier turns of its conversation",
        _ => "with its instructions",
    };
    if held == 0 {
        return format!(
            "Write about {count} worked examples, which the system will be shown {shown}. Cover every kind of input, and every answer if they come from a fixed set. Give more to those that are easy to confuse."
        );
    }
    let most = ((MOST_GROWTH * count as f64) as usize).max(held);
    format!(
        "Improve the worked examples, which the system is shown {shown}. Work out what the mistakes have in common, and add examples that would teach that, and that tell apart the cases which it confuses. Drop any that mislead it, or that repeat another. To replace one, drop it and add another. There are {held} now, and there may be up to {most}."
    )
}

pub fn reply_format(subject: &Subject, rules: Option<&ReplyRules>) -> String {
    let form = subject
        .examples
        .first()
        .map(|example| subject.reader.input(&example.row));
    let input = match form.as_ref().and_then(Value::as_object) {
        Some(fields) => Value::from_iter(fields.keys().map(|name| (name.clone(), "…"))),
        None => "…".into(),
    };
    let mut format = format!(
        "Reply with one line of JSON for each new example: {}",
        json!({ "input": input, "output": "…" })
    );
    if !subject.worked_examples.is_empty() {
        format += "\nTo drop examples, add a line with their numbers: {\"drop\":[2,5]}";
    }
    format!(
        "{format}\n\nOnly if examples cannot serve here, as when the text is a program and no prompt, write a better version of the text and no examples. In that case: {}",
        ReplyRules::format(rules, subject.current())
    )
}

fn objects(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.into_iter().flat_map(objects).collect(),
        Value::Object(mut fields) if fields.get("examples").is_some_and(Value::is_array) => {
            let listed = fields.remove("examples").into_iter().flat_map(objects);
            listed.chain([fields.into()]).collect()
        }
        other => vec![other],
    }
}

/// The new text of the component that holds the examples. `None` if the reply is a rewrite.
pub fn read(
    subject: &Subject,
    place: ExamplePlace,
    reply: &str,
    allows_copies: bool,
) -> Option<Result<String, Failure>> {
    let reply = without_thinking(reply, subject.current())?;
    // A rewrite may hold JSON that the text already had.
    let is_known = |part: &str| subject.current().contains(part);
    let lines = json::embedded(reply, |part| {
        if is_known(part) {
            Some(Value::Null)
        } else {
            json::parse_loosely(part)
        }
    });
    let lines = Vec::from_iter(lines.into_iter().flat_map(objects));
    let answer = |line: &Value| line.get("output").or(line.get("expected")).cloned();
    let added = Vec::from_iter(
        lines
            .iter()
            .filter_map(|line| Some((line.get("input")?, answer(line)?))),
    );
    let numbers = lines.iter().flat_map(|line| objects(line["drop"].clone()));
    let dropped =
        Vec::from_iter(numbers.filter_map(|number| json::as_text(&number).parse::<usize>().ok()));
    let marked = Marks::for_text(subject.current()).inside(reply);
    if marked.is_some_and(|text| !text.trim_start().starts_with(['{', '[']) || added.is_empty()) {
        return None;
    }
    if added.is_empty() && dropped.is_empty() {
        let is_meant_as_examples = reply.contains("\"input\"") && !is_known("\"input\"");
        let problem = "the reply has no line of valid JSON with an \"input\" and an \"output\"";
        return is_meant_as_examples.then(|| Err(FailureKind::UnclearReply.because(problem)));
    }
    Some(
        new_examples(subject, place, &added, allows_copies).map(|added| {
            let kept = (1..)
                .zip(&subject.worked_examples)
                .filter(|(number, _)| !dropped.contains(number));
            let mut examples = Vec::from_iter(kept.map(|(_, example)| example.clone()));
            for example in added {
                if examples.iter().all(|held| held.input != example.input) {
                    examples.push(example);
                }
            }
            place.join(&subject.texts[place.component], &examples)
        }),
    )
}

/// One that copies a row, or that the prompt cannot hold, is left out. The rest are shuffled, since a model
/// leans towards the answers that it saw last.
fn new_examples(
    subject: &Subject,
    place: ExamplePlace,
    given: &[(&Value, Value)],
    allows_copies: bool,
) -> Result<Vec<WorkedExample>, Failure> {
    let names = subject
        .task
        .components
        .as_ref()
        .filter(|_| subject.task.is_chat);
    let user = names.and_then(|names| names.iter().position(|name| name == USER));
    let user = user.map(|at| subject.texts[at].as_str());
    let (inputs, known) = (
        Vec::from_iter(subject.shown_inputs().filter(|_| !allows_copies)),
        subject.known_text(),
    );
    let (mut examples, mut problem) = (Vec::new(), None);
    for (input, output) in given {
        let Some(example) = subject.reader.example(place, user, input, output) else {
            problem = Some(
                FailureKind::UnclearReply
                    .because("an example is empty, or has template syntax such as {{"),
            );
            continue;
        };
        let whole_row = inputs
            .iter()
            .any(|real| is_same_input(real, input))
            .then(|| excerpt(&example.input, 60));
        let words = format!("{}\n{}", example.input, example.output);
        match whole_row.or_else(|| copied_passage(&words, &known, inputs.iter())) {
            Some(passage) => problem = Some(copies(&passage)),
            None => examples.push(example),
        }
    }
    Rng::new(subject.request.round.0.into()).shuffle(&mut examples);
    match problem {
        Some(problem) if 2 * examples.len() < given.len() => Err(problem),
        _ => Ok(examples),
    }
}
