//! Tells a reply that is more, or less, than the new text. Such a reply is asked for again, and never cut by its wording.
//! Whatever the parent has too is part of the text, however much it looks like chatter.

use crate::json;
use crate::text::regex;
use regex_lite::Regex;
use std::sync::LazyLock;

/// A first line that ends in a colon introduces the text if it has one of these.
static INTRODUCING: LazyLock<Regex> = regex!(
    r"(?i)^\W*(?:sure|certainly|of course|absolutely)\b|\bprompt|versi[oóã]|rewrit|revis|improved|提示|プロンプト|프롬프트|промпт"
);
static REMARK: LazyLock<Regex> = regex!(concat!(
    r"(?i)^\W*(?:(?:improved|revised|updated|new|optimi[sz]ed|final) (?:\w+ )?(?:prompt|version)\W*$|new instruction:$",
    r"|.*\b(?:here(?:'s|’s| is| are)|below is) (?:the|an?|my|your) (?:improved|revised|updated|new|better|optimi[sz]ed) ",
    r"|changes made\W*$|let me know if you|(?:I )?hope (?:this|that) helps|this (?:new|revised|updated|improved) (?:version|prompt))"
));
static OUTER_TAG: LazyLock<Regex> = regex!(
    r"(?i)^<(?:current|answer|output|response|result|text|reasoning|analysis|scratchpad|\w*prompt|(?:improved|revised|updated|new|final)\w*)>"
);
static ADDRESSING_US: LazyLock<Regex> = regex!(
    r"(?i)^(?:(?:sure|certainly|of course|absolutely)[!,.]|here you go|here(?:['’]s| is) the prompt|I(?:['’]m| am) sorry|I can(?:not|['’]t)|no changes? (?:is |are )?needed)"
);
/// A line in place of text, such as "[the rest is unchanged]" or "// ... existing code ...".
static NOTE: LazyLock<Regex> = regex!(concat!(
    r"(?i)^(?:(?:#|//|/\*|<!--) ?)?(?:[\[(<*]|\.\.\.|…)\W*(?:[\w ,'-]{0,50}\b(?:unchanged|the same|as before|as above|omitted|rest as is|no other changes|original prompt)",
    r"|(?:existing|remaining|rest of(?: the)?) (?:code|prompt|text|instructions|content)[\w ]{0,20}|(?:\.\.\.|…)[\])])\W*$",
    r"|^(?:#|//|/\*|<!--) ?(?:the )?(?:rest|remainder|remaining)\b[\w ]{0,40}\b(?:unchanged|same|as before|omitted)\W*$"
));
/// The same as a closing sentence.
static CLOSING_NOTE: LazyLock<Regex> = regex!(
    r"(?i)(?:\b(?:the rest|the remainder|everything else|all other \w+)(?: of the \w+)? (?:is|are|remains?|stays?) (?:unchanged|the same)\.?\**|\[[^\]]*\b(?:rest|remainder)\b[^\]]*\])$"
);

/// The trimmed lines of `text` that `parent` does not have.
pub fn new_lines<'a>(text: &'a str, parent: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !parent.contains(line))
}

/// A note that stands for a part of the parent which `text` lacks.
pub fn elision<'a>(text: &'a str, parent: &'a str) -> Option<&'a str> {
    new_lines(parent, text).next()?;
    let lacks_end = parent
        .lines()
        .last()
        .is_some_and(|end| !text.contains(end.trim()));
    let closing = text
        .lines()
        .last()
        .filter(|last| lacks_end && !parent.contains(last) && CLOSING_NOTE.is_match(last));
    new_lines(text, parent)
        .find(|line| NOTE.is_match(line))
        .or(closing)
}

/// Whether a reply with no marks has something around the text.
pub fn is_wrapped(reply: &str, parent: &str) -> bool {
    let (first, rest) = reply.split_once('\n').unwrap_or((reply, ""));
    let parents_start = crate::text::head(parent.trim_start(), 20)
        .lines()
        .next()
        .filter(|start| start.len() >= 10);
    let leads_to_text =
        |after: &str| parents_start.is_some_and(|start| after.trim_start().starts_with(start));
    let is_introduced = first
        .trim_end_matches(['*', ' ', '\r'])
        .ends_with([':', '：'])
        && !parent.contains(first.trim())
        && !parent
            .lines()
            .take(1)
            .any(|line| INTRODUCING.is_match(line))
        && (INTRODUCING.is_match(first) || leads_to_text(rest));
    let fences_the_text = !parent.contains("```")
        && reply
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| block.split_once('\n'))
            .any(|(_, block)| leads_to_text(block));
    let is_json = |text: &str| text.starts_with(['{', '"']) && json::parse(text).is_ok();
    is_introduced
        || (ADDRESSING_US.is_match(first) && !parent.contains(first))
        || fences_the_text
        || OUTER_TAG
            .find(reply)
            .is_some_and(|tag| !parent.contains(tag.as_str()))
        || (is_json(reply) && !parent.trim_start().starts_with(['{', '"']))
        || new_lines(reply, parent).any(|line| REMARK.is_match(line))
}

/// What lies inside a fence that is all of the reply. Fences inside it must pair up.
pub fn inside_fence(reply: &str) -> Option<&str> {
    let (first, rest) = reply.split_once('\n')?;
    let (inside, last) = rest.rsplit_once('\n').unwrap_or(("", rest));
    let fence = last.trim();
    let is_fence = fence.len() >= 3
        && ['`', '~']
            .iter()
            .any(|mark| fence.chars().all(|c| c == *mark));
    let (mut is_nested, mut previous) = (false, "");
    for line in inside
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
    {
        // A bare fence closes the outer block, unless the line before it announces an inner one.
        if line == fence && !is_nested && !previous.ends_with(':') {
            return None;
        }
        is_nested ^= line.starts_with(fence);
        previous = line;
    }
    (is_fence && first.starts_with(fence) && !is_nested)
        .then(|| inside.trim_start_matches(['\r', '\n']).trim_end())
}

/// The same after a line that introduces it, which a reflector function that writes its own request may well give.
pub fn inside_introduced_fence<'a>(reply: &'a str, parent: &str) -> Option<&'a str> {
    let (first, rest) = reply.split_once('\n')?;
    inside_fence(rest.trim_start()).filter(|_| REMARK.is_match(first) && !parent.contains(first))
}

/// From the first fence to the last, for a template that asks for the text in one.
pub fn fenced_part(reply: &str) -> Option<&str> {
    inside_fence(reply.get(reply.find("```")?..reply.rfind("```")? + 3)?)
}
