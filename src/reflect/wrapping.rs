//! Takes the new text out of what a model says around it. Whatever the parent has too is part of
//! the text, however much it looks like chatter.

use crate::text::regex;
use regex_lite::Regex;
use std::sync::LazyLock;

static ANNOUNCEMENT: LazyLock<Regex> = regex!(
    r"(?i)^[#*_\s]*(?:(?:.{0,200}\b(?:here(?:['’]s| is| are)|below is|I(?:['’]ve| have))\b.{0,60})?\b(?:(?:improved|revised|updated|new|better|refined|optimi[sz]ed|rewritten|final),? (?:\S+ ){0,2}(?:prompt|version|instructions?|program|code|text))\b(?:.{0,160}:|[.!:]?)|(?:sure|certainly|of course|absolutely)[!,.].{0,200}:|here(?:['’]s| is) (?:the|my|your) (?:prompt|rewrite|revision):)[*_\s]*$"
);
static SIGN_OFF: LazyLock<Regex> = regex!(
    r"(?i)^[#*_\s]*(?:let me know if (?:you|this|that)|(?:I )?hope (?:this|that) helps|would you like me to|this (?:new|revised|updated|improved) (?:version|prompt)|this version |(?:key|main|summary of(?: the)?) (?:changes|improvements)\b|changes(?: made)?[*_]*:|what (?:I )?changed\b|I(?:['’]ve| have)? (?:added|changed|kept|clarified) )"
);
static OPENING_TAG: LazyLock<Regex> = regex!(
    r"(?i)<(?:current|(?:improved|revised|updated|new|optimi[sz]ed|final)[_-]?(?:system_)?(?:prompt|version|instructions?|program|code|text))>"
);
static PLAIN_TAG: LazyLock<Regex> =
    regex!(r"(?i)^<(?:prompt|answer|output|response|result|text|instructions?)>");
const MUSING_TAGS: [&str; 4] = ["reasoning", "analysis", "scratchpad", "reflection"];
/// A line of this length is distinctive: a reply that has it must be quoting the parent.
const DISTINCTIVE_LINE: usize = 10;

pub fn unwrapped<'a>(reply: &'a str, parent: &str) -> &'a str {
    let reply = without_musing(reply, parent);
    if let Some(inside) = inside_tags(reply, parent) {
        return without_fence(inside);
    }
    let announced = after_announcement(reply, parent);
    let text = announced.unwrap_or(reply);
    let text = inside_fence(text, parent, announced.is_some())
        .unwrap_or_else(|| without_sign_off(text, parent));
    let is_ruled_off = text.len() < reply.len() && !parent.starts_with("---");
    without_fence(if is_ruled_off {
        without_rules(text)
    } else {
        text
    })
}

/// Each line, with where it starts and whether it is outside every fence.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str, bool)> {
    let (mut at, mut is_fenced) = (0, false);
    text.split_inclusive('\n').map(move |line| {
        is_fenced ^= line.trim_start().starts_with("```");
        at += line.len();
        (at - line.len(), line, !is_fenced)
    })
}

fn quotes_parent(text: &str, parent: &str) -> bool {
    parent
        .lines()
        .map(str::trim)
        .any(|line| line.len() >= DISTINCTIVE_LINE && text.contains(line))
}

fn without_musing<'a>(reply: &'a str, parent: &str) -> &'a str {
    let after = |name| {
        let (open, close) = (format!("<{name}>"), format!("</{name}>"));
        let (_, rest) = reply.strip_prefix(&open)?.split_once(&close)?;
        (!parent.contains(&open) && !rest.trim().is_empty()).then(|| rest.trim())
    };
    MUSING_TAGS.into_iter().find_map(after).unwrap_or(reply)
}

fn inside_tags<'a>(reply: &'a str, parent: &str) -> Option<&'a str> {
    let plain = PLAIN_TAG.find(reply).map(|found| found.as_str());
    let open = plain.or_else(|| OPENING_TAG.find(reply).map(|found| found.as_str()))?;
    let close = open.replacen('<', "</", 1);
    let (before, rest) = reply.split_once(open)?;
    let (inside, after) = rest.rsplit_once(&close)?;
    let is_wrapper = match plain {
        Some(_) => after.is_empty() && !inside.contains(open),
        None => {
            before.trim_end_matches(' ').is_empty()
                || before.trim_end_matches(' ').ends_with(['\n', ':'])
        }
    };
    (is_wrapper && !parent.contains(open)).then(|| inside.trim())
}

fn after_announcement<'a>(reply: &'a str, parent: &str) -> Option<&'a str> {
    let (at, line, _) = lines(reply).find(|(at, line, is_prose)| {
        // Further down, "New instructions:" could be a heading of the text itself.
        let is_placed = *at == 0
            || line.to_lowercase().contains("here")
            || line.to_lowercase().contains(" prompt");
        *is_prose
            && is_placed
            && ANNOUNCEMENT.is_match(line.trim())
            && !parent.contains(line.trim())
    })?;
    let rest = reply[at + line.len()..].trim();
    let would_lose_text = quotes_parent(&reply[..at], parent) && !quotes_parent(rest, parent);
    (!rest.is_empty() && !would_lose_text).then_some(rest)
}

/// The one fenced block among chatter: the block that was announced, or that has the parent's lines.
fn inside_fence<'a>(text: &'a str, parent: &str, is_announced: bool) -> Option<&'a str> {
    let mut fences = lines(text).filter(|(_, line, _)| line.starts_with("```"));
    let ((start, ..), (end, last, _)) = (fences.next()?, fences.last()?);
    let block = text[start..end + last.len()].trim_end();
    let outside = [&text[..start], &text[end + last.len()..]].concat();
    let is_the_text =
        (is_announced && start == 0) || (quotes_parent(block, parent) && !parent.contains("```"));
    (is_the_text && !quotes_parent(&outside, parent) && without_fence(block).len() < block.len())
        .then_some(block)
}

fn without_sign_off<'a>(text: &'a str, parent: &str) -> &'a str {
    let sign_off = lines(text).find(|(at, line, is_prose)| {
        let starts_paragraph = ["\n\n", "\n\r\n", "---\n"]
            .iter()
            .any(|gap| text[..*at].ends_with(gap));
        *is_prose
            && starts_paragraph
            && SIGN_OFF.is_match(line)
            && !parent.contains(line.trim())
            && !quotes_parent(&text[*at..], parent)
    });
    sign_off.map_or(text, |(at, ..)| text[..at].trim_end())
}

/// The `---` lines that set a text apart from the chatter.
fn without_rules(text: &str) -> &str {
    let text = text.strip_prefix("---\n").unwrap_or(text);
    text.strip_suffix("\n---").unwrap_or(text).trim()
}

/// Removes a fence only if the first line's is the one that the last line closes.
fn without_fence(reply: &str) -> &str {
    let fence_of = |line: &str| {
        let line = line.trim();
        let mark = line
            .chars()
            .next()
            .filter(|mark| matches!(mark, '`' | '~'))?;
        let info = line.trim_start_matches(mark);
        (line.len() - info.len() >= 3 && !info.contains(mark))
            .then(|| (mark, line.len() - info.len(), info.is_empty()))
    };
    let Some((first, rest)) = reply.split_once('\n') else {
        return reply;
    };
    let (inside, last) = rest.rsplit_once('\n').unwrap_or(("", rest));
    let (Some((mark, length, _)), Some((last_mark, last_length, true))) =
        (fence_of(first), fence_of(last))
    else {
        return reply;
    };
    let mut nested = false;
    let mut previous = "";
    for line in inside.lines().filter(|line| !line.trim().is_empty()) {
        match fence_of(line).filter(|(other, count, _)| *other == mark && *count >= length) {
            // A bare fence closes the outer block, unless the line before it announces an inner one.
            Some((_, _, true)) if !nested && !previous.trim_end().ends_with(':') => return reply,
            Some(_) => nested = !nested,
            None => {}
        }
        previous = line;
    }
    if mark == last_mark && last_length >= length && !nested {
        inside.trim()
    } else {
        reply
    }
}
