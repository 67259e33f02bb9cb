//! Finds what a reply gives as its answer. A `Reader` knows one kind of answer when it sees one, and this module
//! decides which of those in a reply is meant.

mod label;
mod number;
mod passage;
mod plain;
#[cfg(test)]
mod tests;

pub use label::Labels;
pub use number::{Numbers, Quantity};

use crate::json;
use crate::text::{head, regex, tail};
use passage::Passage;
use regex_lite::Regex;
use serde_json::Value;
use std::ops::Range;
use std::sync::LazyLock;

const ANSWER_FIELDS: [&str; 9] = [
    "final_answer",
    "answer",
    "label",
    "labels",
    "category",
    "classification",
    "sentiment",
    "result",
    "output",
];
/// These keep a long or looping reply quick to read.
const MOST_MARKS: usize = 20;
const STATEMENT_CHARS: usize = 500;
const ENDING_CHARS: usize = 4000;

/// A box, a tag, or a field or heading at the start of a line.
static FORMAL_MARK: LazyLock<Regex> = regex!(concat!(
    r"(?im)<(?:final_)?(?:answer|label|category|result)>(?<inside>[^<]*(?:<[^/a-z][^<]*)*)</|\\(?:boxed|fbox)\{",
    r"|^####[ \t]*(?<figure>[^a-z\n]*\d[^a-z\n]*)$|\bfinal answer[*_]*(?: is\b|:)",
    r"|^[ \t#*_>-]*(?:(?:the )?(?:final|correct|best|overall|predicted) )?(?:answer|antwort|réponse|respuesta|resposta|risposta|答案|答え|正解|정답|[Оо]твет",
    r"|(?<of_labels>labels?|categor(?:y|ies)|class|classification|sentiment|intent|verdict|grade|rating|overall))[*_]*(?: ?[:：]|[ \t]*$)"
));
/// The same in a sentence.
static SPOKEN_MARK: LazyLock<Regex> = regex!(concat!(
    r"(?i)(?:^|\b(?:the|my|our) )[*_]*(?:(?:correct|right|best|final|overall|closest|most \w+) )?",
    r"(?:answer|(?<of_labels>choice|option|label|category|classification|sentiment|intent|verdict))[*_]* is\b",
    r"|[.!] [*_]*answer[*_]*:|(?:答案|答え|正解)(?:是|为|は)"
));
/// What comes before one of these was a draft.
static CORRECTION: LazyLock<Regex> = regex!(
    r"(?i)\b(?:wait[,.!]|correction:|on second thought|on reflection,|I made a mistake|I misread|actually,? no\b|scratch that)"
);
static BOLD: LazyLock<Regex> = regex!(r"\*\*([^*\n]+)\*\*");
static FIELD: LazyLock<Regex> = regex!(r"(?m)^[^:\n]{1,30}:(.{1,100})$");

pub trait Reader {
    type Answer: Clone + PartialEq;

    /// The answers that all of `text` is, with nothing else in it.
    fn exactly(&self, _text: &str) -> Option<Vec<Self::Answer>> {
        None
    }

    /// Each answer that a plain text names, in order.
    fn mentions(&self, text: &str) -> Vec<(Range<usize>, Self::Answer)>;

    /// Whether a reply names many on the way to its answer, as a sum does.
    fn is_worked_out(&self) -> bool {
        false
    }

    /// Whether a reply may give several at once.
    fn allows_several(&self) -> bool {
        false
    }
}

/// The different answers that a reply gives. It has no single answer unless there is exactly one.
pub fn stated<R: Reader>(reply: &str, reader: &R) -> Vec<R::Answer> {
    let reply = reply.trim();
    let corrected = || {
        Some(marked_or_not(
            &reply[CORRECTION.find_iter(reply).last()?.end()..],
            reader,
        ))
        .filter(|found| found.len() == 1)
    };
    let found = reader
        .exactly(reply)
        .or_else(|| in_fields(reply, reader))
        .or_else(corrected);
    found.map_or_else(|| marked_or_not(reply, reader), distinct)
}

fn marked_or_not<R: Reader>(reply: &str, reader: &R) -> Vec<R::Answer> {
    let marked =
        after_last(Mark::Formal, reply, reader).or_else(|| after_last(Mark::Spoken, reply, reader));
    distinct(marked.unwrap_or_else(|| unmarked(reply, reader)))
}

fn unmarked<R: Reader>(reply: &str, reader: &R) -> Vec<R::Answer> {
    Passage::new(head(reply, ENDING_CHARS), reader)
        .opening()
        .or_else(|| set_apart(reply, reader))
        .unwrap_or_else(|| Passage::new(tail(reply, ENDING_CHARS), reader).conclusion())
}

fn distinct<T: PartialEq>(all: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in all {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn unless_empty<T>(answers: Vec<T>) -> Option<Vec<T>> {
    Some(answers).filter(|answers| !answers.is_empty())
}

/// In a JSON object that starts or ends a reply: the field that is named as the answer, or else those that hold just one.
fn in_fields<R: Reader>(reply: &str, reader: &R) -> Option<Vec<R::Answer>> {
    let is_whole = reply.starts_with('{') && reply.ends_with('}');
    if !reply.starts_with('{') && !reply.ends_with('}') && !reply.contains("```") {
        return None;
    }
    let object = json::embedded(reply, json::parse_loosely)
        .into_iter()
        .rfind(Value::is_object)?;
    // A tool call has its answer in its arguments, or else in its name.
    let fields = Vec::from_iter(
        [&object["arguments"], &object]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten(),
    );
    let texts = |value: &Value| match value {
        Value::Array(items) if reader.allows_several() => {
            vec![Vec::from_iter(items.iter().map(json::as_text)).join(", ")]
        }
        Value::Array(items) => {
            Vec::from_iter(items.iter().map(|item| json::as_text(item).to_string()))
        }
        other => vec![json::as_text(other).to_string()],
    };
    for wanted in ANSWER_FIELDS {
        if let Some((_, value)) = fields
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
        {
            let found = Vec::from_iter(texts(value).iter().flat_map(|text| stated(text, reader)));
            if !found.is_empty() || wanted.ends_with("answer") {
                return Some(found);
            }
        }
    }
    let others = fields
        .iter()
        .filter(|(name, _)| !name.contains("confidence") && !name.contains("probability"));
    let texts = others.flat_map(|(name, value)| {
        [
            texts(value),
            Vec::from_iter((*value == true).then(|| name.to_string())),
        ]
        .concat()
    });
    let just_one = |text: String| {
        reader
            .exactly(&text)
            .or_else(|| Some(vec![Passage::new(&text, reader).whole()?]))
    };
    unless_empty(texts.filter_map(just_one).flatten().collect()).or(is_whole.then(Vec::new))
}

#[derive(Clone, Copy)]
enum Mark {
    Formal,
    Spoken,
}

/// A mark with no answer after it, as in "the answer is unclear at first", gives way to the one before.
fn after_last<R: Reader>(kind: Mark, reply: &str, reader: &R) -> Option<Vec<R::Answer>> {
    let (marks, is_formal) = match kind {
        Mark::Formal => (&FORMAL_MARK, true),
        Mark::Spoken => (&SPOKEN_MARK, false),
    };
    let marks = Vec::from_iter(
        marks
            .captures_iter(reply)
            .filter(|mark| mark.name("of_labels").is_none() || !reader.is_worked_out()),
    );
    let enclosed = Vec::from_iter(marks.iter().filter_map(|mark| mark.name("inside")));
    if reader.allows_several() && enclosed.len() > 1 {
        return Some(
            enclosed
                .iter()
                .flat_map(|inside| stated(inside.as_str(), reader))
                .collect(),
        );
    }
    for mark in marks.iter().rev().take(MOST_MARKS) {
        let rest = &reply[mark.get(0)?.end()..];
        if mark[0].ends_with('{') {
            let inside = inside_braces(rest);
            let result = inside.rsplit('=').next().filter(|_| reader.is_worked_out());
            return Some(Passage::new(result.unwrap_or(inside), reader).all());
        }
        if let Some(inside) = mark.name("inside").or(mark.name("figure")) {
            return Some(stated(inside.as_str(), reader));
        }
        let rest = rest
            .strip_prefix("**")
            .filter(|_| mark[0].matches("**").count() == 1)
            .unwrap_or(rest);
        let rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ':');
        let line = head(rest, STATEMENT_CHARS)
            .lines()
            .next()
            .unwrap_or_default();
        let found = match reader.allows_several() {
            true => reader
                .exactly(rest)
                .or_else(|| reader.exactly(line).filter(|_| !line.starts_with('-')))
                .or_else(|| unless_empty(Passage::new(rest.split("\n\n").next()?, reader).all())),
            false => Passage::new(line, reader).stated_first(),
        };
        let found = found.or_else(|| match reader.is_worked_out() {
            // A whole solution may follow "Answer:".
            true => unless_empty(unmarked(
                if is_formal {
                    rest
                } else {
                    line.split(". ").next()?
                },
                reader,
            )),
            // "Label: Mixed" is an answer, though it is none of ours.
            false => Passage::new(line, reader).in_first_sentence().or((is_formal
                && (1..4).contains(&line.split_whitespace().count()))
            .then(Vec::new)),
        });
        if found.is_some() {
            return found;
        }
    }
    None
}

/// Up to the brace that closes one that is already open.
fn inside_braces(text: &str) -> &str {
    let mut depth = 1;
    let end = text.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    });
    &text[..end.unwrap_or(0)]
}

/// The one answer that is set in bold, or that is all of a field. Of a sum, only the last line counts.
fn set_apart<R: Reader>(reply: &str, reader: &R) -> Option<Vec<R::Answer>> {
    let part = tail(
        if reader.is_worked_out() {
            reply.lines().last()?
        } else {
            reply
        },
        ENDING_CHARS,
    );
    let affirmed = Passage::new(part, reader).all();
    let only_one = |spans: &Regex| {
        let read = |span: regex_lite::Captures| {
            let passage = Passage::new(&span[1], reader);
            if reader.is_worked_out() {
                passage.leading()
            } else {
                passage.whole()
            }
        };
        let found = distinct(
            spans
                .captures_iter(part)
                .filter_map(read)
                .filter(|answer| affirmed.contains(answer)),
        );
        Some(found).filter(|found| found.len() == 1 && !reader.allows_several())
    };
    only_one(&BOLD).or_else(|| only_one(&FIELD).filter(|_| !reader.is_worked_out()))
}
