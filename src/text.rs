//! Small helpers for users' text.

use sha2::{Digest, Sha256};

/// For English, and rough estimates.
pub const CHARS_PER_TOKEN: f64 = 4.0;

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

/// Each line of a table, with its cells padded to their column's width.
pub fn in_columns<const N: usize>(lines: &[[String; N]]) -> Vec<String> {
    let width = |column: usize| {
        lines
            .iter()
            .map(|line| line[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let padded = |line: &[String; N]| {
        let cells = line
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell:0$}  ", width(column)));
        String::from_iter(cells).trim_end().to_string()
    };
    lines.iter().map(padded).collect()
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
    if cfg!(windows) {
        windows_word(word)
    } else {
        shlex::try_quote(word).unwrap_or_default().into()
    }
}

/// Double quotes suit both cmd and PowerShell, unless PowerShell would expand something in them.
fn windows_word(word: &str) -> String {
    static BEFORE_A_QUOTE: std::sync::LazyLock<regex_lite::Regex> = regex!(r#"(\\+)("|$)"#);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"_-./:=\".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else if word.contains(['$', '`']) {
        format!("'{}'", word.replace('\'', "''"))
    } else {
        format!(
            "\"{}\"",
            BEFORE_A_QUOTE
                .replace_all(word, "$1$1$2")
                .replace('"', "\"\"")
        )
    }
}

/// A regular expression of ours, for a `static`. It is compiled on first use.
macro_rules! regex {
    ($source:expr) => {
        std::sync::LazyLock::new(|| {
            #[allow(clippy::expect_used)]
            regex_lite::Regex::new($source).expect("the pattern is a constant")
        })
    };
}
pub(crate) use regex;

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

    #[test]
    fn a_word_stays_one_on_windows() {
        for (word, quoted) in [
            (r"logs\a-1", r"logs\a-1"),
            ("", r#""""#),
            ("@rubric.md", r#""@rubric.md""#),
            (r"my logs\", r#""my logs\\""#),
            (r#"{"a": "b & c"}"#, r#""{""a"": ""b & c""}""#),
            ("it's $(x)", "'it''s $(x)'"),
        ] {
            assert_eq!(windows_word(word), quoted);
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_path_stays_one_shell_word() {
        let path = "my logs/$(x)'s";
        let printed = std::process::Command::new("sh")
            .args(["-c", &format!("printf %s {}", shell_word(path))])
            .output();
        assert_eq!(printed.unwrap().stdout, path.as_bytes());
    }
}
