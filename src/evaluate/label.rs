//! The `label` scorer: which of a task's labels an answer names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

const DENIALS: [&str; 5] = ["not", "no", "non", "never", "t"];

/// A text's words, without case, markup and punctuation, but `C++`, `C#` and `-1` stay themselves. Scripts
/// with no spaces go a character at a time.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut chars) = (Vec::new(), String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        let is_digit_next = chars.peek().is_some_and(char::is_ascii_digit);
        let is_part = match c {
            '+' | '#' => !word.is_empty(),
            '-' => word.is_empty() && is_digit_next,
            '.' => is_digit_next && word.ends_with(|c: char| c.is_ascii_digit()),
            _ => c.is_alphanumeric(),
        };
        let stands_alone = c >= '\u{2600}' && (is_part || !('\u{3000}'..'\u{10000}').contains(&c));
        if is_part && !stands_alone {
            word.push(c);
        } else {
            words.push(std::mem::take(&mut word));
            words.extend(stands_alone.then(|| c.to_string()));
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

fn key(text: &str) -> Vec<String> {
    words(text).iter().map(|word| word.to_lowercase()).collect()
}

#[derive(Default)]
pub struct Labels {
    by_words: HashMap<Vec<String>, String>,
    /// How many words the labels have.
    lengths: BTreeSet<usize>,
}

impl Labels {
    pub fn add(&mut self, label: &str) {
        let words = key(label);
        self.lengths.insert(words.len());
        self.by_words.entry(words).or_insert_with(|| label.into());
    }

    /// What is wrong with the answer, if anything.
    pub fn fault(&self, answer: &str, expected: &[String]) -> Option<String> {
        let is_expected = |label: &str| expected.iter().any(|expected| key(expected) == key(label));
        if expected.iter().any(|label| label == answer) {
            return None;
        }
        match &self.named(answer)[..] {
            [(label, false)] if is_expected(label) => None,
            [(label, false)] => Some(format!("names \"{label}\"")),
            [(label, true)] => Some(format!("only denies \"{label}\"")),
            [] => Some("names no label".into()),
            _ => Some("names more than one label".into()),
        }
    }

    /// Each label once, and whether it is denied. "not spam" goes before the "spam" inside it.
    fn named(&self, answer: &str) -> Vec<(&str, bool)> {
        let (written, lower) = (words(answer), key(answer));
        let (mut named, mut at) = (BTreeMap::new(), 0);
        while at < lower.len() {
            // In a sentence, "a" is an article and not the label A.
            let is_article = lower.len() > 1
                && (written[at] == "a" || (written[at] == "I" && at + 1 < lower.len()));
            let shortest = if is_article { 2 } else { 1 };
            let mut longest_first = self.lengths.range(shortest..).rev();
            let found = longest_first
                .find_map(|length| self.by_words.get_key_value(lower.get(at..at + length)?));
            if let Some((_, label)) = found {
                *named.entry(label.as_str()).or_default() |=
                    at > 0 && DENIALS.contains(&lower[at - 1].as_str());
            }
            at += found.map_or(1, |(key, _)| key.len());
        }
        named.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_must_name_its_label_alone() {
        let mut labels = Labels::default();
        for label in [
            "spam", "not_spam", "safe", "unsafe", "A", "B", "C", "C++", "1", "-1", "東京",
        ] {
            labels.add(label);
        }
        for (answer, expected, is_right) in [
            ("**Not Spam.**", "not_spam", true),
            ("not spam", "spam", false),
            ("<label>UNSAFE</label>", "unsafe", true),
            ("unsafe", "safe", false),
            ("safe or unsafe", "safe", false),
            ("It isn't safe", "safe", false),
            ("It is a (B).", "B", true),
            ("C++", "C", false),
            ("-1", "1", false),
            ("答えは東京です。", "東京", true),
        ] {
            assert_eq!(
                labels.fault(answer, &[expected.into()]).is_none(),
                is_right,
                "{answer}"
            );
        }
    }
}
