//! A part of a reply as plain text, with the answers that it names and does not deny.

use super::{Reader, plain::plain};
use crate::text::{head, regex, tail};
use regex_lite::Regex;
use std::ops::Range;
use std::sync::LazyLock;

static SENTENCE_END: LazyLock<Regex> = regex!(r"[.!?]\s+|[。\n]");
static ASIDE: LazyLock<Regex> = regex!(r" \([^()]*[^().]{4}[^()]*\)");
/// The 9 of "from 9 eggs" is a circumstance, and not the result.
static CIRCUMSTANCE: LazyLock<Regex> =
    regex!(r"\b(?:in|for|from|after|over|across|during|per|every)(?: all| the| those)* \d+ [a-z]");
/// What may stand between a mark and its answer.
static FILLER: LazyLock<Regex> = regex!(
    r"(?i)\b(?:about|approximately|around|clearly|definitely|most|likely|probably|therefore|thus|option|choice|letter)\b"
);
static CONCLUDING: LazyLock<Regex> = regex!(
    r"(?i)\b(?:so|thus|hence|therefore|overall|in (?:conclusion|summary|short)|finally|should be|matches|(?:I|we)(?:'d| would| will)? (?:classify|rate|say|pick|choose|go with))\b"
);
static ALTERNATIVE: LazyLock<Regex> = regex!(
    r#"(?i)^[\s()"',]*(?:/|&|,|and|or(?: maybe| perhaps| possibly)?|oder|ou|或者?|か)[\s("']*$"#
);
/// Only words that add nothing may stand between a denial and what it denies.
static DENIAL_BEFORE: LazyLock<Regex> = regex!(concat!(
    r"(?i)(?:(?:\b(?:not|never|neither|nor|nothing|cannot|rather than|instead of|rules? out|hardly|unlikely|without|far from|anything but|no longer|non è|nicht|keine?[nr]?|pas|não|no es)|n't)",
    r"(?: (?:an?|any|the|be|as|to|very|really|quite|entirely|necessarily|considered|classified|think|believe|say|call|seem|look|like|this|that|it|is|it's|option|é|un|une|eine?))*",
    r#"|\bno(?: [a-z]+ of| (?:direct|clear|real|obvious))?|\bnon|не)[ "'(-]+$|(?:不|非|没|无|未|不是|不算|没有|ไม่|ไม่ใช่)$"#
));
static DENIAL_AFTER: LazyLock<Regex> = regex!(
    r#"(?i)^["')]*(?: is (?:incorrect|wrong|not (?:correct|right|the answer))|[:?] (?:no|false)(?:$|[^\w ])|ではな|ではあり|じゃな|[이가] 아[니닙]| does not (?:hold|apply))"#
);

pub struct Passage<'a, R: Reader> {
    reader: &'a R,
    text: String,
    mentions: Vec<(Range<usize>, R::Answer)>,
}

fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

impl<'a, R: Reader> Passage<'a, R> {
    pub fn new(part: &str, reader: &'a R) -> Self {
        let text = plain(part);
        let mut mentions = reader.mentions(&text);
        mentions.retain(|(place, _)| {
            let before = tail(&text[..place.start], 60);
            let is_denied = match reader.is_worked_out() {
                true => before.ends_with("not "),
                false => {
                    DENIAL_BEFORE.is_match(before)
                        || DENIAL_AFTER.is_match(head(&text[place.end..], 30))
                }
            };
            !is_denied
        });
        if let Some(answers) = reader.exactly(part.trim()) {
            mentions = answers
                .into_iter()
                .map(|answer| (0..text.len(), answer))
                .collect();
        }
        Self {
            reader,
            text,
            mentions,
        }
    }

    fn answers(&self, which: Range<usize>) -> Vec<R::Answer> {
        self.mentions[which]
            .iter()
            .map(|(_, answer)| answer.clone())
            .collect()
    }

    pub fn all(&self) -> Vec<R::Answer> {
        self.answers(0..self.mentions.len())
    }

    /// The text between the `nth` mention and the next.
    fn after(&self, nth: usize) -> &str {
        let end = self
            .mentions
            .get(nth + 1)
            .map_or(self.text.len(), |(next, _)| next.start);
        self.text
            .get(self.mentions[nth].0.end..end)
            .unwrap_or_default()
    }

    /// How many mentions start before `place`.
    fn before(&self, place: usize) -> usize {
        self.mentions
            .partition_point(|(other, _)| other.start < place)
    }

    pub fn leading(&self) -> Option<R::Answer> {
        let (place, answer) = self.mentions.first()?;
        (!has_words(&FILLER.replace_all(&self.text[..place.start], ""))).then(|| answer.clone())
    }

    pub fn whole(&self) -> Option<R::Answer> {
        self.leading()
            .filter(|_| !has_words(&self.text[self.mentions[0].0.end..]))
    }

    /// The `nth` answer, and any that is offered beside it, as in "B or C".
    fn with_alternatives(&self, nth: usize) -> Vec<R::Answer> {
        let is_joined = |to_next: usize| {
            to_next + 1 < self.mentions.len() && ALTERNATIVE.is_match(self.after(to_next))
        };
        self.answers(
            nth - usize::from(nth > 0 && is_joined(nth - 1))..nth + 1 + usize::from(is_joined(nth)),
        )
    }

    /// Each sentence that names an answer, with the numbers of its mentions.
    fn sentences(&self) -> Vec<(Range<usize>, Range<usize>)> {
        let ends = SENTENCE_END.find_iter(&self.text).map(|end| end.end());
        let (mut sentences, mut start) = (Vec::new(), 0);
        for end in ends.chain([self.text.len()]) {
            sentences.push((start..end, self.before(start)..self.before(end)));
            start = end;
        }
        sentences.retain(|(_, named)| !named.is_empty());
        sentences
    }

    /// The "1." of a numbered step.
    fn starts_a_list(&self) -> bool {
        self.text.trim_start().starts_with("1. ") && self.mentions.len() > 1
    }

    /// The answer that a line starts with. A sum that starts it gives its result.
    pub fn stated_first(&self) -> Option<Vec<R::Answer>> {
        self.leading().filter(|_| !self.starts_a_list())?;
        let is_operator = |between: &str| {
            between.contains(['=', '+', '-', '*', '×', '/', '÷']) && !has_words(between)
        };
        let mut nth = 0;
        while self.reader.is_worked_out()
            && nth + 1 < self.mentions.len()
            && is_operator(self.after(nth))
        {
            nth += 1;
        }
        if self.reader.is_worked_out() && self.after(nth) == " to " && nth + 1 < self.mentions.len()
        {
            return Some(self.answers(nth..nth + 2));
        }
        Some(self.with_alternatives(nth))
    }

    pub fn in_first_sentence(&self) -> Option<Vec<R::Answer>> {
        let (sentence, named) = self.sentences().into_iter().next()?;
        (!has_words(&self.text[..sentence.start])).then(|| self.answers(named))
    }

    /// An answer that stands first and apart, with its reasons after it. A list of the options is none.
    pub fn opening(&self) -> Option<Vec<R::Answer>> {
        let answer = self
            .leading()
            .filter(|_| !self.reader.allows_several() && !self.starts_a_list())?;
        let after = self.after(0).trim_start_matches(['"', ' ']);
        let stands_apart = match self.reader.is_worked_out() {
            true => after.trim_start_matches('.').starts_with('\n'),
            false => {
                after.starts_with(['\n', '.', ')', ':', ',', '-', '!', '(', '。'])
                    || after.starts_with("because")
            }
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

    /// With nothing marked: the answer that the last sentence with one arrives at, or else all that are named.
    pub fn conclusion(&self) -> Vec<R::Answer> {
        let sentences = self.sentences();
        let Some((sentence, named)) = sentences.last().cloned() else {
            return Vec::new();
        };
        let (text, last) = (&self.text[sentence.clone()], named.end - 1);
        if self.reader.is_worked_out() {
            let asides = Vec::from_iter(
                ASIDE
                    .find_iter(text)
                    .chain(CIRCUMSTANCE.find_iter(text))
                    .map(|aside| aside.range()),
            );
            let is_aside = |nth: &usize| {
                asides
                    .iter()
                    .any(|aside| aside.contains(&(self.mentions[*nth].0.start - sentence.start)))
            };
            return self.with_alternatives(named.rev().find(|nth| !is_aside(nth)).unwrap_or(last));
        }
        if self.reader.allows_several()
            && named
                .clone()
                .any(|nth| nth < last && self.after(nth).trim() == "or")
        {
            return Vec::new();
        }
        let cues = CONCLUDING
            .find_iter(text)
            .map(|cue| self.before(sentence.start + cue.end()));
        if let Some(first) = cues.filter(|first| *first <= last).last() {
            return self.answers(first..named.end);
        }
        // With no such word, it must end on its answer, and not have opened with another.
        let is_bare = !has_words(&self.text[sentence.start..self.mentions[named.start].0.start]);
        let is_own_paragraph = is_bare && self.text[..sentence.start].ends_with("\n\n");
        let has_opening =
            sentences[0].1.len() == 1 && !has_words(&self.text[..sentences[0].0.start]);
        let concludes = !has_words(self.after(last))
            && !text.trim_end().ends_with('?')
            && (is_own_paragraph || (!has_opening && !is_bare));
        if concludes && !self.reader.allows_several() {
            self.answers(named)
        } else {
            self.all()
        }
    }
}
