//! Replies made of SEARCH and REPLACE blocks.

use crate::text::{excerpt, regex};
use regex_lite::Regex;
use std::ops::Range;
use std::sync::LazyLock;

pub const INSTRUCTION: &str = "Reply with one or more edits in this form, and nothing else:

<<<<<<< SEARCH
whole lines, copied exactly from the current version
=======
the lines to put in their place
>>>>>>> REPLACE

Each SEARCH must match in exactly one place, so include enough lines to make it unique. To add something, search for the line beside it, and repeat that line in the replacement.";

/// A line of our form or near it, of a unified diff, or of OpenAI's patches.
static EDIT_LINE: LazyLock<Regex> = regex!(
    r"(?m)^\W*?(?:<{3,}\s*(?i:search|original|find)|>{3,}\s*(?i:replace|updated)|@@(?: -\d.*|\s*)$|\*\*\* Begin Patch|```diff|<search>.*</search>\s*<replace>|\+\+\+ b/|(?:SEARCH|Search:)\W*$(?s:.*)^\W*(?:REPLACE\b|Replace:))"
);

/// Whether a line is a block's marker. Models miscount its characters, so the length may vary.
fn is_mark(line: &str, mark: char, word: &str) -> bool {
    let line = line.trim();
    let rest = line.trim_start_matches(mark);
    (5..=9).contains(&(line.len() - rest.len())) && rest.trim().eq_ignore_ascii_case(word)
}

pub fn is_patch(text: &str) -> bool {
    text.lines().any(|line| is_mark(line, '<', "SEARCH"))
}

/// Such a reply is never a whole text, even if it cannot be applied.
pub fn looks_like_edit(text: &str) -> bool {
    EDIT_LINE.is_match(text)
}

/// The text with every block applied in turn, or why one cannot be.
pub fn apply(text: &str, reply: &str) -> Result<String, String> {
    let (mut text, mut lines, mut number) = (text.to_string(), reply.lines(), 0);
    while let Some(line) = lines.next() {
        if !is_mark(line, '<', "SEARCH") {
            if looks_like_edit(line) && !line.starts_with("```") {
                return Err(format!(
                    "the line {:?} belongs to no block of the form asked for",
                    excerpt(line, 200)
                ));
            }
            continue;
        }
        number += 1;
        let mut body = Vec::new();
        loop {
            match lines.next().filter(|line| !is_mark(line, '<', "SEARCH")) {
                Some(line) if is_mark(line, '>', "REPLACE") => break,
                Some(line) => body.push(line),
                None => return Err(format!("block {number} has no >>>>>>> REPLACE line")),
            }
        }
        // A heading's underline looks like the divider. The SEARCH has one only if the text has it there too.
        let dividers = Vec::from_iter((0..body.len()).filter(|at| is_mark(body[*at], '=', "")));
        let matched = dividers
            .iter()
            .rfind(|at| !matching_lines(&text, &body[..**at], false).is_empty());
        let divider = *matched
            .or(dividers.first())
            .ok_or(format!("block {number} has no ======= line"))?;
        let (search, replacement) = (&body[..divider], &body[divider + 1..]);
        if replacement.contains(&"=======") && !search.contains(&"=======") {
            return Err(format!("block {number} has more than one ======= line"));
        }
        text = replace(&text, search, replacement).map_err(|problem| {
            format!(
                "the SEARCH of block {number} {problem}: {:?}",
                excerpt(&search.join("\n"), 200)
            )
        })?;
    }
    if number == 0 {
        Err("the reply has no <<<<<<< SEARCH line".into())
    } else {
        Ok(text)
    }
}

fn replace(text: &str, search: &[&str], replacement: &[&str]) -> Result<String, &'static str> {
    let mut places = matching_lines(text, search, true);
    if places.is_empty() {
        places = matching_lines(text, search, false);
    }
    let mut place = match &places[..] {
        [place] => place.clone(),
        [] => return Err("matches no whole lines"),
        _ => return Err("matches in more than one place"),
    };
    let replacement = reindented(replacement, search, &text[place.clone()])
        .ok_or("is not indented as the text is")?;
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if replacement.is_empty() && text[place.end..].starts_with(line_end) {
        place.end += line_end.len();
    }
    Ok([
        &text[..place.start],
        &replacement.join(line_end),
        &text[place.end..],
    ]
    .concat())
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// The runs of whole lines that equal `search`, exactly or apart from white space.
fn matching_lines(text: &str, search: &[&str], exactly: bool) -> Vec<Range<usize>> {
    if search.iter().all(|line| is_blank(line)) {
        return Vec::new();
    }
    let counts = |line: &str| exactly || !is_blank(line);
    let is_same =
        |a: &str, b: &str| a == b || (!exactly && a.split_whitespace().eq(b.split_whitespace()));
    let search: Vec<_> = search.iter().filter(|line| counts(line)).collect();
    let (mut lines, mut at) = (Vec::new(), 0);
    for whole in text.split_inclusive('\n') {
        let line = whole.trim_end_matches(['\r', '\n']);
        if counts(line) {
            lines.push((at..at + line.len(), line));
        }
        at += whole.len();
    }
    let runs = lines.windows(search.len()).filter(|run| {
        run.iter()
            .zip(&search)
            .all(|((_, line), wanted)| is_same(line, wanted))
    });
    runs.map(|run| run[0].0.start..run[run.len() - 1].0.end)
        .collect()
}

fn indents<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let lines = lines.into_iter().filter(|line| !is_blank(line));
    lines
        .map(|line| &line[..line.len() - line.trim_start().len()])
        .collect()
}

/// The replacement, moved sideways as far as `search` has to move to be `found`. `None` if its lines would have to
/// move by different amounts, or if the replacement may have been moved already.
fn reindented(replacement: &[&str], search: &[&str], found: &str) -> Option<Vec<String>> {
    let (given, real) = (indents(search.iter().copied()), indents(found.lines()));
    let (added, removed) = match real[0].strip_suffix(given[0]) {
        Some(added) => (added, ""),
        None => ("", given[0].strip_suffix(real[0])?),
    };
    let moved = |line: &str| Some(format!("{added}{}", line.strip_prefix(removed)?));
    let is_in_step = given
        .iter()
        .zip(&real)
        .all(|(given, real)| moved(given).as_deref() == Some(real));
    let may_be_moved =
        given[0] != real[0] && indents(replacement.iter().copied()).first() == Some(&real[0]);
    if !is_in_step || may_be_moved {
        return None;
    }
    replacement
        .iter()
        .map(|line| {
            if is_blank(line) {
                Some(line.to_string())
            } else {
                moved(line)
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Rng;

    fn block(search: &str, replacement: &str) -> String {
        format!("<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n")
    }

    #[test]
    fn a_block_matches_exactly_and_then_apart_from_white_space() {
        for (text, search, replacement, result) in [
            ("x = 10\nx = 1", "x = 1", "x = 2", "x = 10\nx = 2"),
            (
                "if a:\n    b  = 1\n",
                "b = 1",
                "if c:\n    d()",
                "if a:\n    if c:\n        d()\n",
            ),
            ("a\r\nb\r\nc", "a\nb", "d\ne", "d\r\ne\r\nc"),
            ("T\n=======\na", "T\n=======\na", "U\n=======", "U\n======="),
        ] {
            let reply = format!("Two things.\n```\n{}```", block(search, replacement));
            assert_eq!(apply(text, &reply).unwrap(), result);
        }
    }

    #[test]
    fn a_block_that_does_not_fit_says_why() {
        for (reply, reason) in [
            (block("a", "c"), "more than one"),
            (block("colo", "c"), "no whole lines"),
            (block("", "c"), "no whole lines"),
            (block("a\n  color", "c"), "not indented"),
            (block("color", "c").replace("SEARCH", "SEARCH>"), "no block"),
            ("<<<<<<< SEARCH\ncolor\n=======\nc".into(), "no >>>>>>>"),
        ] {
            assert!(apply("a\ncolor\na", &reply).unwrap_err().contains(reason));
        }
    }

    #[test]
    fn any_run_of_distinct_lines_can_be_replaced() {
        let mut rng = Rng::new(0);
        for _ in 0..500 {
            let pieces = ["", " ", "\t", "é", "<<", "= "];
            let mut lines: Vec<_> = (0..1 + rng.index(12))
                .map(|n| format!("{}{n}{}", pieces[rng.index(6)], pieces[rng.index(6)]))
                .collect();
            let (text, from) = (lines.join("\n"), rng.index(lines.len()));
            let to = from + 1 + rng.index(lines.len() - from);
            let search: Vec<_> = lines.splice(from..to, ["new".into()]).collect();
            let margin = ["", "    "][rng.index(2)];
            let shifted = |lines: &[String]| {
                Vec::from_iter(lines.iter().map(|line| format!("{margin}{line}"))).join("\n")
            };
            let text = shifted(&Vec::from_iter(text.lines().map(String::from)));
            assert_eq!(
                apply(&text, &block(&search.join("\n"), "new")),
                Ok(shifted(&lines))
            );
        }
    }
}
