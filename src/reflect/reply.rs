//! What a reply must be to become a candidate.

use crate::evaluate::placeholders;
use crate::provider::{Finish, without_thinking};
use crate::search::{Failure, FailureKind};
use regex_lite::Regex;
use std::collections::BTreeSet;

/// The rules for one component.
pub struct ReplyRules {
    pub max_chars: usize,
    variables: BTreeSet<String>,
}

impl ReplyRules {
    pub fn new(seed: &str, max_chars: usize) -> Self {
        Self {
            max_chars,
            variables: variables(seed),
        }
    }

    pub fn check(&self, reply: &str, finish: Finish) -> Result<String, Failure> {
        use FailureKind::*;
        match finish {
            Finish::CutOff => {
                return Err(CutOff.because("the reply was cut off. Raise --reflection-max-tokens"));
            }
            Finish::Refused => return Err(Refused.because("the model refused")),
            Finish::Aborted => return Err(CutOff.because("the service broke the reply off")),
            Finish::Whole => {}
        }
        let answer = without_thinking(reply)
            .ok_or_else(|| OnlyThinking.because("the reply has only thinking, and no answer"))?;
        let text = without_fence(without_wrapper(answer));
        if text.is_empty() {
            return Err(Empty.because("the reply is empty"));
        }
        let (length, kept) = (text.chars().count(), variables(text));
        if length > self.max_chars {
            return Err(TooLong.because(format!(
                "the reply has {length} characters, over --max-candidate-chars {}",
                self.max_chars
            )));
        }
        match self
            .variables
            .iter()
            .find(|variable| !kept.contains(*variable))
        {
            Some(lost) => Err(MissingVariable.because(format!(
                "the reply lacks the seed's template variable {lost}"
            ))),
            None => Ok(text.into()),
        }
    }
}

/// Each `{{name}}`, `{name}` and `${name}`, spelled without inner spaces.
fn variables(text: &str) -> BTreeSet<String> {
    let single = Regex::new(r"\$?\{+[A-Za-z_][\w.]*\}").ok();
    let single = single
        .iter()
        .flat_map(|pattern| pattern.find_iter(text))
        .map(|found| found.as_str());
    let single = single
        .filter(|variable| !variable.contains("{{"))
        .map(String::from);
    placeholders(text)
        .map(|(_, name)| format!("{{{{{name}}}}}"))
        .chain(single)
        .collect()
}

/// Models sometimes echo the tags that the built-in template puts around the text.
fn without_wrapper(reply: &str) -> &str {
    reply
        .strip_prefix("<current>")
        .and_then(|rest| rest.strip_suffix("</current>"))
        .map_or(reply, str::trim)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn check(seed: &str, reply: &str) -> Result<String, FailureKind> {
        ReplyRules::new(seed, 60)
            .check(reply, Finish::Whole)
            .map_err(|failure| failure.kind)
    }

    #[test]
    fn thinking_and_an_outer_fence_go() {
        let cases = [
            ("<think>hm</think>\nNew.", "New."),
            ("<think>It ends at `</think>`, so</think>New.", "New."),
            ("hm\n</think>\n```text\r\nNew.\r\n```", "New."),
            ("````\n```\n1\n```\n````", "```\n1\n```"),
            ("```md\nUse\n```json\n1\n```\n```", "Use\n```json\n1\n```"),
            ("```\nUse:\n```\n1\n```\n```", "Use:\n```\n1\n```"),
        ];
        for (reply, text) in cases {
            assert_eq!(check("", reply).unwrap(), text);
        }
    }

    #[test]
    fn inner_fences_and_talk_of_tags_stay() {
        for reply in [
            "Use:\n```json\n1\n```",
            "```a\n1\n```\nand\n```b\n2\n```",
            "Reason in <think></think> tags.",
            "Answer after `</think>`.",
        ] {
            assert_eq!(check("", reply).unwrap(), reply);
        }
    }

    #[test]
    fn an_unusable_reply_says_why() {
        let cases = [
            ("", "```\n```", FailureKind::Empty),
            ("", "<think>hm", FailureKind::OnlyThinking),
            ("", "<think>hm</think> ", FailureKind::OnlyThinking),
            ("", &"x".repeat(61), FailureKind::TooLong),
            ("{{a}}", "{a}", FailureKind::MissingVariable),
            ("{a}", "{{a}}", FailureKind::MissingVariable),
            ("${a}", "{a}", FailureKind::MissingVariable),
        ];
        for (seed, reply, kind) in cases {
            assert_eq!(check(seed, reply), Err(kind), "{reply}");
        }
    }

    #[test]
    fn json_in_the_seed_is_not_a_variable() {
        assert!(check(r#"{{ a }} {"b": {"c": 1}} {}"#, "Now {{a}}").is_ok());
    }
}
