//! JSON as models and Python write it.

use crate::text::regex;
use regex_lite::Regex;
use serde_json::Value;
use std::sync::LazyLock;

static JSON_START: LazyLock<Regex> =
    regex!(r#"^(?:\[\s*)*(?:\{\s*(?:["'/]|\w+:)|\[\s*(?:["'\[]|-?[\d.]+\s*,))"#);

/// Each opening bracket that leads nowhere costs a pass over the text.
const MOST_FALSE_STARTS: usize = 100;

/// The outermost objects and lists in a text that `read` takes, in order.
pub fn embedded(text: &str, read: impl Fn(&str) -> Option<Value>) -> Vec<Value> {
    let (mut found, mut rest, mut false_starts) = (Vec::new(), text, 0);
    while let Some(start) = rest
        .find(['{', '['])
        .filter(|_| false_starts < MOST_FALSE_STARTS)
    {
        rest = &rest[start..];
        match balanced(rest).and_then(|length| Some((read(&rest[..length])?, length))) {
            Some((value, length)) => {
                found.push(value);
                rest = &rest[length..];
            }
            // What lies inside broken JSON is only a fragment of it.
            None if JSON_START.is_match(crate::text::head(rest, 80)) => {
                rest = &rest[balanced(rest).unwrap_or(rest.len())..]
            }
            None => (rest, false_starts) = (&rest[1..], false_starts + 1),
        }
    }
    found
}

/// Each character with its place, and whether it is part of a string in double quotes.
pub fn with_strings(text: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let (mut in_string, mut escaped) = (false, false);
    text.char_indices().map(move |(at, c)| {
        let was_in_string = in_string;
        in_string ^= c == '"' && !escaped;
        escaped = in_string && c == '\\' && !escaped;
        (at, c, was_in_string || in_string)
    })
}

/// The length up to the bracket that closes the first.
fn balanced(text: &str) -> Option<usize> {
    let mut depth = 0;
    for (at, c, _) in with_strings(text).filter(|(.., in_string)| !in_string) {
        depth += i32::from(matches!(c, '{' | '[')) - i32::from(matches!(c, '}' | ']'));
        if depth == 0 {
            return Some(at + 1);
        }
    }
    None
}

/// Python's `NaN` and `Infinity` become `null`.
pub fn without_non_numbers(text: &str) -> std::borrow::Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let (mut mended, mut copied) = (String::new(), 0);
    for (at, _, in_string) in with_strings(text) {
        let word = ["NaN", "-Infinity", "Infinity"]
            .into_iter()
            .find(|word| text[at..].starts_with(word));
        if let Some(word) = word.filter(|_| !in_string && at >= copied) {
            mended.extend([&text[copied..at], "null"]);
            copied = at + word.len();
        }
    }
    (mended + &text[copied..]).into()
}

/// Forgives raw line breaks and stray backslashes in strings, single quotes, bare keys, trailing
/// commas, and Python's constants.
pub fn parse_loosely(text: &str) -> Option<Value> {
    let (mut mended, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '"' | '\'' => {
                mended.push('"');
                loop {
                    match chars.next()? {
                        end if end == c => break,
                        '\\' if chars.next_if_eq(&'\'').is_some() => mended.push('\''),
                        '\\' => mended.extend([
                            '\\',
                            chars.next_if(|c| "\"\\/nrtu".contains(*c)).unwrap_or('\\'),
                        ]),
                        other if other == '"' || other < ' ' => {
                            mended += &format!("\\u{:04x}", other as u32)
                        }
                        other => mended.push(other),
                    }
                }
                mended.push('"');
            }
            '}' | ']' => {
                mended.truncate(mended.trim_end().trim_end_matches(',').len());
                mended.push(c);
            }
            _ if c.is_alphabetic() && !mended.ends_with(|c: char| c.is_ascii_digit()) => {
                let mut word = c.to_string();
                word.extend(std::iter::from_fn(|| {
                    chars.next_if(|c| c.is_alphanumeric() || *c == '_')
                }));
                mended += &match word.as_str() {
                    _ if chars.peek() == Some(&':') => format!("\"{word}\""),
                    "None" => "null".into(),
                    _ => word.to_lowercase(),
                };
            }
            _ => mended.push(c),
        }
    }
    super::parse(text).or_else(|_| super::parse(&mended)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use serde_json::json;

    fn awkward_text(random: &mut StdRng) -> String {
        let pieces = [
            "{", "}", "[", "]", "\"", "'", "\\", ",", ":", "\n", "é", "😀", "NaN", "None", "1",
        ];
        (0..random.random_range(0..12))
            .map(|_| pieces[random.random_range(0..pieces.len())])
            .collect()
    }

    #[test]
    fn json_among_words_is_found_whole_whatever_its_strings_hold() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let value = json!({ "a": awkward_text(&mut random), "b": [awkward_text(&mut random)] });
            let reply = format!("It's {{this}} one: {value} [I think].");
            assert_eq!(
                embedded(&reply, parse_loosely),
                std::slice::from_ref(&value),
                "{reply}"
            );
            let written = value.to_string();
            assert_eq!(without_non_numbers(&written), written);
            let with_comma = format!("{},}}", &written[..written.len() - 1]);
            assert_eq!(parse_loosely(&with_comma), Some(value), "{with_comma}");
        }
    }
}
