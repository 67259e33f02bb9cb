//! Reading a reply to a request for worked examples.

use super::example_request::{BLANK, counts};
use super::marks::Marks;
use super::{ReplyRules, Subject, copies, variables};
use crate::copying::{copied_passage, has_whole_input};
use crate::json;
use crate::provider::without_thinking;
use crate::search::{ExamplePlace, Failure, FailureKind, Rng, WorkedExample};
use crate::text::{excerpt, regex};
use regex_lite::Regex;
use serde_json::Value;
use std::sync::LazyLock;

static EXAMPLE_LINE: LazyLock<Regex> =
    regex!(r#"(?i)^[\s\d.*-]*(?:\{\s*["']|\[\s*[\]{]|[\[{]\s*$|input\W*:)"#);

#[derive(Default)]
struct Edits {
    /// Each input, with its output.
    added: Vec<(Value, Value)>,
    dropped: Vec<usize>,
}

impl Edits {
    /// Examples may stand in a list, and that in an object.
    fn add(&mut self, value: &Value) {
        match (
            value.get("input"),
            value.get("output").or(value.get("expected")),
            value,
        ) {
            (Some(input), Some(output), _) if output != BLANK => {
                self.added.push((input.clone(), output.clone()))
            }
            (.., Value::Array(items)) => items.iter().for_each(|item| self.add(item)),
            (None, _, Value::Object(fields)) => fields.values().for_each(|field| self.add(field)),
            _ => {}
        }
        let numbers = value["drop"]
            .as_array()
            .map_or(std::slice::from_ref(&value["drop"]), Vec::as_slice);
        self.dropped.extend(
            numbers
                .iter()
                .filter_map(|number| json::as_text(number).parse::<usize>().ok()),
        );
    }

    /// Read line by line, one bad line spoils no other. Read whole, an example may take several.
    fn of(reply: &str) -> Self {
        let [mut by_line, mut whole] = [Self::default(), Self::default()];
        for value in reply
            .lines()
            .flat_map(|line| json::embedded(line, json::parse_loosely))
        {
            by_line.add(&value);
        }
        json::embedded(reply, json::parse_loosely)
            .iter()
            .for_each(|value| whole.add(value));
        if by_line.added.len() > whole.added.len() {
            by_line
        } else {
            whole
        }
    }

    fn is_empty(&self) -> bool {
        self.added.is_empty() && self.dropped.is_empty()
    }
}

/// Whether the reply is a new version of the text, which may well have examples in it.
fn is_rewrite(reply: &str, current: &str, edits: &Edits) -> bool {
    let looks_like_examples = |text: &str| text.lines().any(|line| EXAMPLE_LINE.is_match(line));
    let first_line = current.lines().next().filter(|line| line.trim().len() > 1);
    match Marks::for_text(current).inside(reply) {
        Some(marked) => edits.is_empty() || !marked.trim_start().starts_with(['{', '[']),
        None if first_line.is_some_and(|line| reply.trim_start().starts_with(line.trim())) => true,
        None => {
            edits.is_empty() && (!looks_like_examples(reply) || current.starts_with(['{', '[']))
        }
    }
}

/// The new text of the component that holds the examples. `None` if the reply is a rewrite.
pub fn read(
    subject: &Subject,
    place: ExamplePlace,
    reply: &str,
    rules: &ReplyRules,
    allows_copies: bool,
) -> Option<Result<String, Failure>> {
    let reply = without_thinking(reply, subject.current())?;
    let edits = Edits::of(reply);
    if is_rewrite(reply, subject.current(), &edits) {
        return None;
    }
    if edits.is_empty() {
        let problem = "the reply has no line of valid JSON with an \"input\" and an \"output\"";
        return Some(Err(FailureKind::UnclearReply.because(problem)));
    }
    Some(
        new_examples(subject, place, &edits.added, allows_copies).and_then(|added| {
            let kept = (1..)
                .zip(&subject.worked_examples)
                .filter(|(number, _)| !edits.dropped.contains(number));
            let mut examples = Vec::from_iter(kept.map(|(_, example)| example.clone()));
            for example in added {
                if examples.iter().all(|held| held.input != example.input) {
                    examples.push(example);
                }
            }
            examples.truncate(counts(subject, Some(rules)).1);
            rules.within_length(place.join(&subject.texts[place.component], &examples))
        }),
    )
}

/// One that copies a row, or that the prompt cannot hold, is left out. The rest are shuffled, since a model
/// leans towards the answers that it saw last.
fn new_examples(
    subject: &Subject,
    place: ExamplePlace,
    given: &[(Value, Value)],
    allows_copies: bool,
) -> Result<Vec<WorkedExample>, Failure> {
    let question = subject.task.prompt_with(&subject.texts).question();
    let rows = Vec::from_iter(subject.shown_rows().filter(|_| !allows_copies));
    let inputs = Vec::from_iter(rows.iter().map(|row| subject.reader.input(row)));
    let private = Vec::from_iter(rows.iter().map(|row| subject.reader.private_part(row)));
    let known = subject.known_text();
    let variables = variables::in_seed(&known);
    let (mut examples, mut problem) = (Vec::new(), None);
    for (input, output) in given {
        let words = |example: &WorkedExample| format!("{}\n{}", example.input, example.output);
        let example = subject
            .reader
            .example(place, question.as_deref(), input, output);
        let Some(example) =
            example.filter(|example| variables::anywhere(&words(example)).is_disjoint(&variables))
        else {
            problem = Some(
                FailureKind::UnclearReply
                    .because("an example is empty, or has template syntax such as {{"),
            );
            continue;
        };
        let whole_row = inputs
            .iter()
            .any(|real| has_whole_input(input, real))
            .then(|| excerpt(&example.input, 60));
        match whole_row.or_else(|| copied_passage(&words(&example), &known, private.iter())) {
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
