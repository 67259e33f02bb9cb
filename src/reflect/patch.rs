//! Replies made of SEARCH and REPLACE blocks.

use crate::text::excerpt;
use std::ops::Range;

pub const INSTRUCTION: &str = "Reply with one or more edits in this form, and nothing else:

<<<<<<< SEARCH
lines copied exactly from the current version
=======
the lines to put in their place
>>>>>>> REPLACE

Each SEARCH must match in exactly one place, so include enough lines to make it unique. To add something, search for the line beside it, and repeat that line in the replacement.";

/// Whether a line is a block's marker. Models miscount its characters, so the length may vary.
fn is_mark(line: &str, mark: char, word: &str) -> bool {
    let line = line.trim();
    let rest = line.trim_start_matches(mark);
    (5..=9).contains(&(line.len() - rest.len())) && rest.trim().eq_ignore_ascii_case(word)
}

pub fn is_patch(text: &str) -> bool {
    text.lines().any(|line| is_mark(line, '<', "SEARCH"))
}

/// The text with every block applied in turn, or why one cannot be.
pub fn apply(text: &str, reply: &str) -> Result<String, String> {
    let (mut text, mut lines, mut number) = (text.to_string(), reply.lines(), 0);
    while lines.any(|line| is_mark(line, '<', "SEARCH")) {
        number += 1;
        let mut body = Vec::new();
        loop {
            match lines.next().filter(|line| !is_mark(line, '<', "SEARCH")) {
                Some(line) if is_mark(line, '>', "REPLACE") => break,
                Some(line) => body.push(line),
                None => return Err(format!("block {number} has no >>>>>>> REPLACE line")),
            }
        }
        // A heading's underline looks like the divider, so one of the exact length goes first.
        let exact = body.iter().position(|line| line.trim() == "=======");
        let divider = exact.or_else(|| body.iter().position(|line| is_mark(line, '=', "")));
        let divider = divider.ok_or(format!("block {number} has no ======= line"))?;
        let (search, replacement) = (&body[..divider], &body[divider + 1..]);
        text = replace(&text, search, replacement).map_err(|problem| {
            format!(
                "the SEARCH of block {number} {problem}: {:?}",
                excerpt(&search.join("\n"), 200)
            )
        })?;
    }
    Ok(text)
}

fn replace(text: &str, search: &[&str], replacement: &[&str]) -> Result<String, String> {
    let Some(first) = search.iter().find(|line| !line.trim().is_empty()) else {
        return Err("is empty".into());
    };
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let wanted = search.join(line_end);
    let mut places = matching_lines(text, search, true);
    let mut replacement: Vec<String> = replacement.iter().map(|line| line.to_string()).collect();
    if places.is_empty() {
        places = matching_lines(text, search, false);
        if let [place] = &places[..] {
            reindent(
                &mut replacement,
                indent(first),
                indent(&text[place.clone()]),
            );
        }
    }
    if places.is_empty() {
        // `rfind` sees a second match that overlaps the first.
        places.extend(
            text.find(&wanted)
                .into_iter()
                .chain(text.rfind(&wanted))
                .map(|at| at..at + wanted.len()),
        );
        places.dedup();
    }
    let mut place = match &places[..] {
        [place] => place.clone(),
        [] => return Err("matches nowhere".into()),
        _ => return Err("matches in more than one place".into()),
    };
    let starts_line = place.start == 0 || text[..place.start].ends_with('\n');
    if replacement.is_empty() && starts_line && text[place.end..].starts_with(line_end) {
        place.end += line_end.len();
    }
    Ok([
        &text[..place.start],
        &replacement.join(line_end),
        &text[place.end..],
    ]
    .concat())
}

/// The runs of whole lines that equal `search`, exactly or apart from white space.
fn matching_lines(text: &str, search: &[&str], exactly: bool) -> Vec<Range<usize>> {
    let counts = |line: &str| exactly || !line.trim().is_empty();
    let is_same = |a: &str, b: &str| {
        if exactly {
            a == b
        } else {
            a.split_whitespace().eq(b.split_whitespace())
        }
    };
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

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// A block that has lost its indentation would break a Python program.
fn reindent(lines: &mut [String], from: &str, to: &str) {
    let is_right_already = lines
        .iter()
        .find(|line| !line.trim().is_empty())
        .is_some_and(|line| indent(line) == to);
    for line in lines
        .iter_mut()
        .filter(|line| !is_right_already && !line.trim().is_empty())
    {
        if let Some(rest) = line.strip_prefix(from) {
            *line = format!("{to}{rest}");
        }
    }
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
            ("Be brief. Be kind.", "brief", "clear", "Be clear. Be kind."),
        ] {
            let reply = format!("Two things.\n```\n{}```", block(search, replacement));
            assert_eq!(apply(text, &reply).unwrap(), result);
        }
    }

    #[test]
    fn a_block_that_does_not_fit_says_why() {
        for (reply, reason) in [
            (block("a", "c"), "more than one"),
            (block("colour", "c"), "nowhere"),
            (block("", "c"), "is empty"),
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
            assert_eq!(
                apply(&text, &block(&search.join("\n"), "new")),
                Ok(lines.join("\n"))
            );
        }
    }
}
