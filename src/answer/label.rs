//! A task's labels, and where a text names them.

use super::{Reader, plain::plain};
use crate::text::{head, regex, tail};
use regex_lite::Regex;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::LazyLock;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// These are ordinary words when another word follows, unless it is one that follows a name.
const ORDINARY_WORDS: [&str; 5] = ["a", "A", "I", "no", "No"];
static AFTER_A_NAME: LazyLock<Regex> = regex!(
    r"^ (?:is|and|or|because|since|as|was|seems|fits|it|the|this|there|he|she|they|[A-Z]\w*)\b"
);

/// A figure after one of these is a bound, as in ">5", "4/5" and "a scale of 1 to 5".
static BEFORE_A_BOUND: LazyLock<Regex> =
    regex!(r"(?:\S-|^-|[<>]=?|\d ?/ ?|out of |scale (?:of|from) (?:\d to )?| -)$");

/// Scripts with no spaces between words go a character at a time.
fn is_in_word(c: char) -> bool {
    let is_unspaced =
        matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{d7ff}');
    (c.is_alphanumeric() || is_combining_mark(c)) && !is_unspaced
}

/// Words, numbers and symbols in lower case. What only joins two words is none, so `not_spam` is "not spam".
fn tokens(text: &str) -> Vec<(Range<usize>, String)> {
    let mut places: Vec<Range<usize>> = Vec::new();
    for (at, c) in text.char_indices() {
        let (before, end) = (&text[..at], at + c.len_utf8());
        let is_between =
            |test: fn(char) -> bool| before.ends_with(test) && text[end..].starts_with(test);
        let continues = (is_in_word(c)
            && places
                .last()
                .is_some_and(|last| text[last.clone()].starts_with(is_in_word)))
            || (c == '.' && is_between(|c| c.is_ascii_digit()));
        match places.last_mut() {
            Some(last) if continues && last.end == at => last.end = end,
            _ if c.is_whitespace() || c == '_' || (c == '-' && is_between(char::is_alphabetic)) => {
            }
            _ => places.push(at..end),
        }
    }
    let folded = |token: &str| match token.split_once('.') {
        Some((whole, zeros)) if !zeros.is_empty() && zeros.bytes().all(|digit| digit == b'0') => {
            whole.into()
        }
        _ => token.to_lowercase(),
    };
    places
        .into_iter()
        .map(|place| (place.clone(), folded(&text[place])))
        .collect()
}

/// Whether what stands at `place` is only a part of something else, as A is of "A+", "I'd" and "U.S.A".
fn is_part(text: &str, place: &Range<usize>) -> bool {
    let (before, named, after) = (
        &text[..place.start],
        &text[place.clone()],
        &text[place.end..],
    );
    let joiners = ['-', '_', '\'', '.'];
    let is_joined = before
        .strip_suffix(joiners)
        .is_some_and(|rest| rest.ends_with(is_in_word))
        || after
            .strip_prefix(joiners)
            .is_some_and(|rest| rest.starts_with(is_in_word) && !rest.starts_with("star"));
    let has_sign = after.starts_with(['+', '-', '#'])
        && named.ends_with(is_in_word)
        && !after.starts_with("-star");
    let is_in_figure = named.starts_with(|c: char| c.is_ascii_digit())
        && BEFORE_A_BOUND.is_match(tail(before, 20));
    let is_word_next = after
        .strip_prefix(' ')
        .is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
    let is_mid_sentence = before.trim_end_matches(' ').ends_with(char::is_alphabetic);
    let is_ordinary = is_word_next
        && ORDINARY_WORDS.contains(&named)
        && !(named == "A" && is_mid_sentence)
        && (named == "a" || !AFTER_A_NAME.is_match(head(after, 12)));
    is_joined || has_sign || is_in_figure || is_ordinary
}

#[derive(Default)]
pub struct Labels {
    all: BTreeSet<String>,
    /// Labels that differ only in case or spelling, such as "US" and "us", have the same tokens.
    by_tokens: HashMap<Vec<String>, Vec<String>>,
    lengths: BTreeSet<usize>,
    /// A cell may hold several.
    pub are_sets: bool,
}

/// The parts of "billing, refund". The comma in 1,000 parts nothing.
fn parts(cell: &str) -> Vec<&str> {
    let is_figure = cell
        .split(',')
        .skip(1)
        .all(|group| group.len() >= 3 && group.bytes().take(3).all(|byte| byte.is_ascii_digit()));
    let parts = cell.split(|c| c == ';' || c == '|' || (c == ',' && !is_figure));
    parts
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect()
}

impl Labels {
    /// Each of `cells` is a list of labels, or one text. Texts are split at commas only if at least half of their parts
    /// stand in other cells too, since "Arts, Crafts" may be one label.
    pub fn of(cells: &BTreeSet<Vec<String>>) -> Self {
        let split = Vec::from_iter(
            cells
                .iter()
                .flatten()
                .map(|text| BTreeSet::from_iter(parts(text))),
        );
        let of_several =
            BTreeSet::from_iter(split.iter().filter(|parts| parts.len() > 1).flatten());
        let recurring = of_several.iter().filter(|part| {
            split
                .iter()
                .filter(|cell| cell.contains(**part))
                .nth(1)
                .is_some()
        });
        let mut labels = Self {
            are_sets: cells.iter().any(|cell| cell.len() != 1)
                || 2 * recurring.count() >= of_several.len().max(1),
            ..Self::default()
        };
        labels.all = cells.iter().flat_map(|cell| labels.in_cell(cell)).collect();
        for label in &labels.all {
            let text = plain(label);
            let key = Vec::from_iter(
                tokens(text.trim_end_matches(['.', '?']))
                    .into_iter()
                    .map(|(_, token)| token),
            );
            labels.lengths.insert(key.len());
            labels.by_tokens.entry(key).or_default().push(label.clone());
        }
        labels
    }

    pub fn in_cell(&self, cell: &[String]) -> BTreeSet<String> {
        match cell {
            [text] if self.are_sets => parts(text).into_iter().map(String::from).collect(),
            _ => cell.iter().cloned().collect(),
        }
    }

    /// Two labels that only their exact spelling tells apart.
    pub fn lookalikes(&self) -> Option<&[String]> {
        self.by_tokens
            .values()
            .filter_map(|alike| alike.get(..2))
            .min()
    }
}

impl Reader for Labels {
    type Answer = String;

    /// In a plain list, an item that is no label still counts, and makes the set wrong.
    fn exactly(&self, text: &str) -> Option<Vec<String>> {
        if let Some(label) = self.all.get(&String::from_iter(text.nfc())) {
            return Some(vec![label.clone()]);
        }
        let items = text
            .lines()
            .filter(|_| self.are_sets)
            .flat_map(parts)
            .map(|item| {
                plain(item)
                    .trim_matches(|c| "-*•[]\"'. ".contains(c))
                    .to_string()
            });
        let read = |item: String| match &self.mentions(&item)[..] {
            [(place, label)] if place.len() == item.len() => Some(label.clone()),
            [] if item.split_whitespace().count() <= 2 && !item.ends_with(':') => Some(item),
            _ => None,
        };
        let listed: Vec<String> = items
            .filter(|item| !item.is_empty())
            .map(read)
            .collect::<Option<_>>()?;
        Some(listed).filter(|listed| listed.first().is_some_and(|first| self.all.contains(first)))
    }

    /// "not spam" goes before the "spam" inside it.
    fn mentions(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let (places, tokens): (Vec<_>, Vec<_>) = tokens(text).into_iter().unzip();
        let (mut found, mut at) = (Vec::new(), 0);
        while at < tokens.len() {
            let longest = self.lengths.range(1..).rev().find_map(|&length| {
                let alike = self.by_tokens.get(tokens.get(at..at + length)?)?;
                let place = places[at].start..places[at + length - 1].end;
                let label = match &alike[..] {
                    [only] => only,
                    _ => alike
                        .iter()
                        .find(|label| plain(label) == text[place.clone()])?,
                };
                (!is_part(text, &place)).then(|| (length, (place, label.clone())))
            });
            at += longest.as_ref().map_or(1, |(length, _)| *length);
            found.extend(longest.map(|(_, mention)| mention));
        }
        found
    }

    fn allows_several(&self) -> bool {
        self.are_sets
    }
}
