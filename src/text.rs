//! Small helpers for users' text.

use sha2::{Digest, Sha256};

/// The first `count` characters.
pub fn head(text: &str, count: usize) -> &str {
    text.char_indices()
        .nth(count)
        .map_or(text, |(end, _)| &text[..end])
}

/// The last `count` characters.
pub fn tail(text: &str, count: usize) -> &str {
    text.char_indices()
        .rev()
        .take(count)
        .last()
        .map_or("", |(start, _)| &text[start..])
}

/// At most `count` characters, and a mark if there were more.
pub fn excerpt(text: &str, count: usize) -> String {
    let head = head(text, count);
    if head.len() < text.len() {
        format!("{head}…")
    } else {
        head.into()
    }
}

/// About `limit` characters. It keeps both ends, since an answer or an error is usually at the end.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.chars().count().saturating_sub(limit) {
        0 => text.into(),
        cut => format!(
            "{} [… {cut} characters trimmed …] {}",
            head(text, limit - limit / 4),
            tail(text, limit / 4)
        ),
    }
}

pub fn clock(milliseconds: f64) -> String {
    match (milliseconds / 1000.0) as u64 {
        ..10 => format!("{:.1}s", milliseconds / 1000.0),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Safe to print: nothing in it can move the cursor, set a colour or reorder the line.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let safe = |c: char| match c {
        '\n' => Some(c),
        '\r' => None,
        '\t' => Some(' '),
        _ if c.is_control() || reorders(c) => Some('\u{fffd}'),
        _ => Some(c),
    };
    text.chars().filter_map(safe).collect()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// "1 row", "2 rows"
pub fn count(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// One word of a command that the user can paste into their shell.
pub fn shell_word(word: &str) -> String {
    let plain = |c: char| {
        c.is_ascii_alphanumeric() || "_-./:=@".contains(c) || (cfg!(windows) && c == '\\')
    };
    match word.chars().all(plain) {
        true => word.into(),
        false if cfg!(windows) => format!("\"{word}\""),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// A regular expression that is compiled on first use. One with a mistake in it matches nothing.
pub struct Pattern(pub std::sync::LazyLock<Option<regex_lite::Regex>>);

macro_rules! pattern {
    ($source:expr) => {
        $crate::text::Pattern(std::sync::LazyLock::new(|| {
            let compiled = regex_lite::Regex::new($source);
            debug_assert!(compiled.is_ok(), "{compiled:?}");
            compiled.ok()
        }))
    };
}
pub(crate) use pattern;

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(text))
    }

    pub fn replace_all(&self, text: &str, with: impl regex_lite::Replacer) -> String {
        self.0
            .as_ref()
            .map_or(text.into(), |regex| regex.replace_all(text, with).into())
    }

    pub fn find_iter<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let matches = self.0.iter().flat_map(move |regex| regex.find_iter(text));
        matches.map(|found| found.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_on_characters() {
        assert_eq!(
            (
                head("é😀x", 2),
                tail("é😀x", 2),
                head("ab", 5),
                tail("ab", 5)
            ),
            ("é😀", "😀x", "ab", "ab")
        );
    }

    #[test]
    fn escapes_never_reach_a_terminal() {
        assert_eq!(
            printable("a\u{1b}[2J\r\n\u{9b}\u{202e}b"),
            "a\u{fffd}[2J\n\u{fffd}\u{fffd}b"
        );
    }

    #[cfg(unix)]
    #[test]
    fn a_path_stays_one_shell_word() {
        assert_eq!(shell_word("my logs/$(x)'s"), r"'my logs/$(x)'\''s'");
    }
}
