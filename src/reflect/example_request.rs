//! What a request for worked examples says.

use super::template::{MOST_EVIDENCE_CHARS, trim};
use super::{ReplyRules, Subject};
use crate::json;
use crate::search::{ExampleForm, WorkedExample};
use serde_json::{Value, json};

/// What stands for a text in the form of a reply.
pub const BLANK: &str = "…";
/// Later edits may make the set this many times as large as a first one.
const MOST_GROWTH: f64 = 1.5;
/// What an example takes beside its input and its output, at most.
const FRAME_CHARS: usize = 80;

/// The size of a first set, and the most that any may have, within the limit on length.
pub fn counts(subject: &Subject, rules: Option<&ReplyRules>) -> (usize, usize) {
    let rest = subject
        .request
        .example_place
        .map_or(0, |place| subject.texts[place.component].len());
    let room = rules.map_or(usize::MAX, |rules| {
        rules.max_chars.saturating_sub(rest + FRAME_CHARS)
    });
    let fitting = (room / (subject.reader.example_chars + FRAME_CHARS)).max(1);
    let count = subject.reader.example_count;
    let most = ((MOST_GROWTH * count as f64) as usize).min(fitting);
    (count.min(fitting), most.max(subject.worked_examples.len()))
}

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

pub fn task(subject: &Subject, rules: Option<&ReplyRules>) -> String {
    let ((count, most), held) = (counts(subject, rules), subject.worked_examples.len());
    let shown = match subject.request.example_place.map(|place| place.form) {
        Some(ExampleForm::Turns) => "as earlier turns of its conversation",
        _ => "with its instructions",
    };
    if held == 0 {
        return format!(
            "Write about {count} worked examples, which the system will be shown {shown}. Cover every kind of input, and every answer if they come from a fixed set. Give more to those that are easy to confuse."
        );
    }

    format!(
        "Improve the worked examples, which the system is shown {shown}. Work out what the mistakes have in common, and add examples that would teach that, and that tell apart the cases which it confuses. Drop any that mislead it, or that repeat another. To replace one, drop it and add another. There are {held} now, and there may be up to {most}."
    )
}

pub fn reply_format(subject: &Subject, rules: Option<&ReplyRules>) -> String {
    let form = subject
        .examples
        .first()
        .filter(|_| !subject.reader.is_guessed)
        .map(|example| subject.reader.input(&example.row));
    let input = match form.as_ref().and_then(Value::as_object) {
        Some(fields) => Value::from_iter(fields.keys().map(|name| (name.clone(), BLANK))),
        None => BLANK.into(),
    };
    let mut format = format!(
        "Reply with one line of JSON for each new example: {}",
        json!({ "input": input, "output": BLANK })
    );
    if !subject.worked_examples.is_empty() {
        format += "\nTo drop examples, add a line with their numbers: {\"drop\":[2,5]}";
    }
    format!(
        "{format}\n\nOnly if examples cannot serve here, as when the text is a program and no prompt, write a better version of the text and no examples. In that case: {}",
        ReplyRules::format(rules, subject.current())
    )
}
