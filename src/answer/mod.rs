//! Finds what a reply gives as its answer. A `Reader` knows one kind of answer when it sees one, and this module
//! decides which of those in a reply is meant.

mod label;
mod number;
mod plain;
#[cfg(test)]
mod tests;

pub use label::Labels;
pub use number::{Numbers, Quantity};

use crate::json;
use crate::text::{regex, tail};
use plain::plain;
use regex_lite::Regex;
use serde_json::Value;
use std::ops::Range;
use std::sync::LazyLock;

const ANSWER_FIELDS: [&str; 7] = [
    "final_answer",
    "answer",
    "label",
    "labels",
    "category",
    "classification",
    "result",
];

/// What announces an answer. The answer follows it, or is in its group.
static MARK: LazyLock<Regex> = regex!(concat!(
    r"(?im)<(?:final_)?(?:answer|label|category|result)>((?s:.*?))</|\\(?:boxed|fbox)\{|^####[ \t]*([^a-z\n]+)$",
    r"|\b(?:answer|choice|option|label|category|classification|sentiment|intent|verdict)s?[*_]* (?:is|are|would be)\b",
    r"|\b(?:answer|choice|label|category|class|classification|sentiment|intent|verdict|grade|rating",
    r#"|antwort|réponse|respuesta|resposta|risposta)s?[*_"]* ?:|(?:答案|答え|正解|정답|[Оо]твет)(?:[:：]|是|为|は)"#
));
static SENTENCE_END: LazyLock<Regex> = regex!(r"[.!?]\s+|[。\n]");
static BOLD: LazyLock<Regex> = regex!(r"\*\*([^*\n]+)\*\*");
static ASIDE: LazyLock<Regex> = regex!(r" \([^()]*[^().]{4}[^()]*\)");
static CONCLUDING: LazyLock<Regex> =
    regex!(r"(?i)^(?:so|thus|hence|therefore|overall|in (?:conclusion|summary|short)|finally)\b");
static ALTERNATIVE: LazyLock<Regex> = regex!(
    r#"(?i)^[\s)"',]*(?:/|&|,|and|or(?: maybe| perhaps| possibly)?|oder|ou|或者?|か)[\s("']*$"#
);
static DENIAL_BEFORE: LazyLock<Regex> = regex!(concat!(
    r"(?i)(?:(?:\b(?:not|never|neither|nor|nothing|cannot|rather than|instead of|nicht|keine?[nr]?|pas|não)|n't)",
    r#"(?: [a-z]+){0,4}|\bno|\bnon|не)[ "'(-]+$|(?:不|非|没|无|未|不是|没有|ไม่|ไม่ใช่)$"#
));
static NEW_CLAUSE: LazyLock<Regex> = regex!(r"\b(?:but|so|and|because|means|sondern)\b");
static DENIAL_AFTER: LazyLock<Regex> = regex!(
    r#"(?i)^["')]*(?: is (?:incorrect|wrong|not (?:correct|right|the answer))|ではな|ではあり|じゃな)"#
);

pub trait Reader {
    type Answer: Clone + PartialEq;

    /// The answer that all of `text` is, exactly as it is written.
    fn exactly(&self, _text: &str) -> Option<Self::Answer> {
        None
    }

    /// Each answer that a plain text names, in order.
    fn mentions(&self, text: &str) -> Vec<(Range<usize>, Self::Answer)>;

    /// Whether a sentence that names several ends with its answer, as a sum does.
    fn comes_last(&self) -> bool {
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
    let found = reader
        .exactly(reply)
        .map(|answer| vec![answer])
        .or_else(|| in_fields(reply, reader))
        .or_else(|| after_last_mark(reply, reader))
        .or_else(|| Passage::new(reply, reader).opening())
        .or_else(|| in_bold(reply, reader))
        .unwrap_or_else(|| Passage::new(reply, reader).conclusion());
    distinct(found)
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

/// In a JSON object: the field that is named as the answer, or else those that hold nothing but one.
fn in_fields<R: Reader>(reply: &str, reader: &R) -> Option<Vec<R::Answer>> {
    let mut objects = json::embedded(reply, json::parse_loosely);
    objects.retain(Value::is_object);
    let object = objects.pop()?;
    // A tool call has its answer in its arguments, or else in its name.
    let fields = Vec::from_iter(
        [&object["arguments"], &object]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten(),
    );
    let texts = |value: &Value| match value {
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
            return Some(
                texts(value)
                    .iter()
                    .flat_map(|text| stated(text, reader))
                    .collect(),
            );
        }
    }
    let others = fields
        .iter()
        .filter(|(name, _)| !name.contains("confidence") && !name.contains("probability"));
    let texts = others.flat_map(|(_, value)| texts(value));
    unless_empty(
        texts
            .filter_map(|text| Passage::new(&text, reader).whole())
            .collect(),
    )
}

/// A mark with no answer after it, as in "the answer is unclear at first", gives way to the one before.
fn after_last_mark<R: Reader>(reply: &str, reader: &R) -> Option<Vec<R::Answer>> {
    let marks = Vec::from_iter(MARK.captures_iter(reply));
    for mark in marks.iter().rev() {
        let rest = &reply[mark.get(0)?.end()..];
        if mark[0].ends_with('{') {
            let inside = inside_braces(rest);
            let result = inside.rsplit('=').next().filter(|_| reader.comes_last());
            return Some(Passage::new(result.unwrap_or(inside), reader).all());
        }
        if let Some(inside) = mark.get(1).or(mark.get(2)) {
            return Some(stated(inside.as_str(), reader));
        }
        let rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ':');
        let rest = rest.strip_prefix("**\n").unwrap_or(rest).trim_start();
        let end = if reader.allows_several() {
            "\n\n"
        } else {
            "\n"
        };
        let statement = Passage::new(rest.split(end).next()?, reader).statement();
        if statement.is_some() {
            return statement;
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

/// The one answer that the last paragraph sets in bold.
fn in_bold<R: Reader>(reply: &str, reader: &R) -> Option<Vec<R::Answer>> {
    let paragraph = reply.rsplit("\n\n").next()?;
    let affirmed = Passage::new(paragraph, reader).all();
    let spans = BOLD.captures_iter(paragraph);
    let bold = spans.filter_map(|span| Passage::new(&span[1], reader).leading());
    Some(distinct(bold.filter(|answer| affirmed.contains(answer))))
        .filter(|bold| bold.len() == 1 && !paragraph.contains('\n') && !reader.allows_several())
}

/// A part of a reply as plain text, with the answers that it names and does not deny.
struct Passage<'a, R: Reader> {
    reader: &'a R,
    text: String,
    mentions: Vec<(Range<usize>, R::Answer)>,
}

fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

impl<'a, R: Reader> Passage<'a, R> {
    fn new(part: &str, reader: &'a R) -> Self {
        let text = plain(part);
        let mut mentions = reader.mentions(&text);
        if let Some(answer) = reader.exactly(part.trim()) {
            mentions = vec![(0..text.len(), answer)];
        }
        mentions.retain(|(place, _)| {
            let denial = DENIAL_BEFORE.find(tail(&text[..place.start], 60));
            denial.is_none_or(|denial| NEW_CLAUSE.is_match(denial.as_str()))
                && !DENIAL_AFTER.is_match(crate::text::head(&text[place.end..], 30))
        });
        Self {
            reader,
            text,
            mentions,
        }
    }

    fn all(&self) -> Vec<R::Answer> {
        self.mentions
            .iter()
            .map(|(_, answer)| answer.clone())
            .collect()
    }

    fn leading(&self) -> Option<R::Answer> {
        let (place, answer) = self.mentions.first()?;
        (!has_words(&self.text[..place.start])).then(|| answer.clone())
    }

    fn whole(&self) -> Option<R::Answer> {
        self.leading()
            .filter(|_| !has_words(&self.text[self.mentions[0].0.end..]))
    }

    /// The `nth` answer, and any that is offered beside it, as in "B or C".
    fn with_alternatives(&self, nth: usize) -> Vec<R::Answer> {
        let mut answers = vec![self.mentions[nth].1.clone()];
        for pair in self.mentions[nth.saturating_sub(1)..]
            .windows(2)
            .take(1 + nth.min(1))
        {
            if ALTERNATIVE.is_match(&self.text[pair[0].0.end..pair[1].0.start]) {
                answers.extend(pair.iter().map(|(_, answer)| answer.clone()));
            }
        }
        answers
    }

    /// Each sentence that names an answer, with the numbers of its mentions.
    fn sentences(&self) -> Vec<(Range<usize>, Range<usize>)> {
        let ends = SENTENCE_END.find_iter(&self.text).map(|end| end.end());
        let (mut sentences, mut start, mut first) = (Vec::new(), 0, 0);
        for end in ends.chain([self.text.len()]) {
            let next = self
                .mentions
                .partition_point(|(place, _)| place.start < end);
            if next > first {
                sentences.push((start..end, first..next));
            }
            (start, first) = (end, next);
        }
        sentences
    }

    /// What follows a mark: the answer that its first sentence starts with, or works out, or names alone.
    fn statement(&self) -> Option<Vec<R::Answer>> {
        let (sentence, named) = self
            .sentences()
            .into_iter()
            .next()
            .filter(|(sentence, _)| !has_words(&self.text[..sentence.start]))?;
        if self.reader.allows_several() {
            return Some(self.all());
        }
        let before_asides = self.text[..sentence.end].split(" (").next()?;
        let result = before_asides
            .rfind('=')
            .filter(|_| self.reader.comes_last());
        let first = self
            .mentions
            .partition_point(|(place, _)| Some(place.start) < result);
        if named.contains(&first) && (self.reader.comes_last() || self.leading().is_some()) {
            return Some(self.with_alternatives(first));
        }
        Some(self.all()[named].to_vec())
    }

    /// An answer that stands first and apart, with its reasons after it. A list of the options is none.
    fn opening(&self) -> Option<Vec<R::Answer>> {
        let answer = self.leading().filter(|_| !self.reader.allows_several())?;
        let after = self.text[self.mentions[0].0.end..].trim_start_matches(['"', ' ']);
        let stands_apart = if self.reader.comes_last() {
            after.trim_start_matches('.').starts_with("\n\n")
        } else {
            after.starts_with(['\n', '.', ')', ':', ',', '-', '!', '(', '。'])
                || after.starts_with("because")
        };
        let opens_a_line = |(place, other): &(Range<usize>, R::Answer)| {
            *other != answer
                && !has_words(
                    self.text[..place.start]
                        .rsplit('\n')
                        .next()
                        .unwrap_or_default(),
                )
        };
        (stands_apart && !self.mentions.iter().any(opens_a_line)).then(|| self.with_alternatives(0))
    }

    /// With nothing marked: the only answer that is named, or the one that the reply concludes with.
    fn conclusion(&self) -> Vec<R::Answer> {
        let Some((sentence, named)) = self.sentences().pop() else {
            return Vec::new();
        };
        let (text, last) = (&self.text[sentence.clone()], named.end - 1);
        if self.reader.comes_last() {
            let asides = Vec::from_iter(ASIDE.find_iter(text).map(|aside| aside.range()));
            let is_aside = |nth: &usize| {
                asides
                    .iter()
                    .any(|aside| aside.contains(&(self.mentions[*nth].0.start - sentence.start)))
            };
            return self.with_alternatives(named.rev().find(|nth| !is_aside(nth)).unwrap_or(last));
        }
        let ends_with_it = !has_words(&self.text[self.mentions[last].0.end..]);
        let is_bare = !has_words(&self.text[sentence.start..self.mentions[named.start].0.start]);
        // A bare label on the last line may be the end of a list.
        let is_listed = is_bare
            && self.text[..sentence.start].ends_with('\n')
            && !self.text[..sentence.start].ends_with("\n\n")
            && (self.reader.allows_several() || self.leading().is_some());
        let concludes = CONCLUDING.is_match(text.trim_start()) || (ends_with_it && !is_listed);
        let all = self.all();
        if concludes { all[named].to_vec() } else { all }
    }
}
