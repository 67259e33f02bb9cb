//! A reply without its dress: Unicode's variant forms, LaTeX and Markdown.

use crate::text::regex;
use regex_lite::Regex;
use std::sync::LazyLock;
use unicode_normalization::UnicodeNormalization;

static FRACTION: LazyLock<Regex> =
    regex!(r"(-?)\\[dtc]?frac\s*(?:\{\s*(-?[\d.,]+)\s*\}|(\d))\s*(?:\{\s*([\d.,]+)\s*\}|(\d))");
static MARKUP: LazyLock<Regex> = regex!(
    r"\\(?:text\w*|math\w+|mbox|left|right|displaystyle)\b|\\[!()\[\]]|\^\{?\\circ|\*\*|</?[a-zA-Z_]+>|[{}`]"
);
static ITALICS: LazyLock<Regex> = regex!(r"\B\*([a-zA-Z][^*\n]{0,80}\w)\*\B");
/// In this order. A fraction that is left has more than numbers in it.
const SPELLINGS: [(&str, &str); 14] = [
    ("\\_", "_"),
    ("≤", "<="),
    ("≥", ">="),
    ("\\%", "%"),
    ("\\$", "$"),
    ("\\,", " "),
    ("\\;", " "),
    ("\\ ", " "),
    ("\\pi", "π"),
    ("\\sqrt", "√"),
    ("\\times", "×"),
    ("\\cdot", "×"),
    ("\\pm", "±"),
    ("}{", "/"),
];

pub fn plain(text: &str) -> String {
    let mut folded = String::new();
    let mut was_raised = false;
    for c in text.chars() {
        // Unicode's own folding would make 5² into 52, and 1½ into 11/2.
        let is_raised = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻".contains(c);
        match c {
            _ if is_raised && !was_raised => folded.push('^'),
            '¼'..='¾' | '⅐'..='⅞' => folded.push(' '),
            _ => {}
        }
        folded.push(c);
        was_raised = is_raised;
    }
    let ascii = |c: char| match c {
        '‐'..='–' | '−' => '-',
        '⁄' => '/',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '٠'..='٩' | '۰'..='۹' => char::from(b'0' + (c as u32 % 16) as u8),
        '०'..='९' => char::from(b'0' + (c as u32 - '०' as u32) as u8),
        other => other,
    };
    let text = String::from_iter(
        folded
            .nfkc()
            .filter(|c| !matches!(c, '\r' | '\u{fe0f}'))
            .map(ascii),
    )
    .replace('—', " - ")
    .replace("{,}", ",");
    let mut text = FRACTION.replace_all(&text, " $1$2$3/$4$5").into_owned();
    for (written, meant) in SPELLINGS {
        text = text.replace(written, meant);
    }
    ITALICS
        .replace_all(&MARKUP.replace_all(&text, ""), "$1")
        .into()
}
