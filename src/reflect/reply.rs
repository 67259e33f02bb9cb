//! What a reply must be to become a candidate.

use super::fixed_parts::FixedParts;
use super::{patch, variables, wrapping};
use crate::flag::{ALLOW_DROPPED_VARIABLES, MAX_CANDIDATE_CHARS, REFLECTION_MAX_TOKENS};
use crate::provider::{Finish, without_thinking};
use crate::search::{Failure, FailureKind};
use std::collections::BTreeSet;

const WHOLE_TEXT: &str = "Reply with the whole new version and nothing else: no preamble, no explanation, no tags and no fence around it.";

/// The rules for one component.
pub struct ReplyRules {
    pub max_chars: usize,
    /// The seed's template variables, which a child must keep.
    pub variables: BTreeSet<String>,
    pub fixed_parts: FixedParts,
    /// How the task model's prompt is rendered.
    pub template: crate::evaluate::PromptTemplate,
    /// Either kind of reply is taken, whichever was asked for.
    pub asks_for_patch: bool,
}

impl ReplyRules {
    /// How to reply, in words for the reflector.
    pub fn format(rules: Option<&Self>) -> String {
        let form = if rules.is_some_and(|rules| rules.asks_for_patch) {
            patch::INSTRUCTION
        } else {
            WHOLE_TEXT
        };
        format!(
            "{}{form}",
            rules.map_or("", |rules| rules.fixed_parts.instruction())
        )
    }

    pub fn check(&self, parent: &str, reply: &str, finish: Finish) -> Result<String, Failure> {
        use FailureKind::*;
        match finish {
            Finish::CutOff => {
                return Err(CutOff.because(format!(
                    "the reply was cut off. Raise {REFLECTION_MAX_TOKENS}"
                )));
            }
            Finish::Refused => return Err(Refused.because("the model refused")),
            Finish::Aborted => return Err(CutOff.because("the service broke the reply off")),
            Finish::Whole => {}
        }
        let answer = without_thinking(reply, parent)
            .ok_or_else(|| OnlyThinking.because("the reply has only thinking, and no answer"))?;
        // A text may itself teach the patch format.
        let is_patch = patch::is_patch(answer) && (self.asks_for_patch || !patch::is_patch(parent));
        let text = if is_patch {
            self.patched(parent, answer)?
        } else {
            self.rewritten(parent, answer)?
        };
        let (length, kept) = (text.chars().count(), variables::anywhere(&text));
        if text.trim().is_empty() {
            return Err(Empty.because("the reply is empty"));
        }
        if length > self.max_chars {
            return Err(TooLong.because(format!(
                "the reply has {length} characters, over {MAX_CANDIDATE_CHARS} {}",
                self.max_chars
            )));
        }
        if let Some(problem) = self.template.syntax_error(&text) {
            return Err(BadTemplate.because(format!(
                "the reply is not a valid Jinja template: {problem}"
            )));
        }
        match self.variables.difference(&kept).next() {
            Some(lost) => Err(MissingVariable.because(format!("the reply lacks the seed's template variable {lost}. If that is not one, set {ALLOW_DROPPED_VARIABLES}"))),
            None => Ok(text),
        }
    }

    fn patched(&self, parent: &str, reply: &str) -> Result<String, Failure> {
        let refused = |reason| FailureKind::BadPatch.because(reason);
        let text = patch::apply(parent, reply).map_err(refused)?;
        match self.fixed_parts.fit(parent, &text) {
            Ok(fitted) if fitted.split_whitespace().eq(text.split_whitespace()) => Ok(fitted),
            _ if self.fixed_parts == FixedParts::FrontMatter => {
                Err(refused("a block changes the front matter".into()))
            }
            _ => Err(refused(
                "a block changes something outside the marked regions".into(),
            )),
        }
    }

    fn rewritten(&self, parent: &str, reply: &str) -> Result<String, Failure> {
        let text = wrapping::unwrapped(reply, parent);
        if text.is_empty() {
            return Ok(String::new());
        }
        self.fixed_parts.fit(parent, text).map_err(|problem| {
            FailureKind::BrokenFrame.because(format!(
                "the reply does not keep the text's fixed parts: {problem}"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(seed: &str, reply: &str) -> Result<String, FailureKind> {
        let rules = ReplyRules {
            max_chars: 60,
            variables: variables::in_seed(seed),
            fixed_parts: FixedParts::None,
            template: Default::default(),
            asks_for_patch: false,
        };
        rules
            .check(seed, reply, Finish::Whole)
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
    fn chatter_around_the_text_goes() {
        let mut rng = crate::search::Rng::new(0);
        let thoughts = [
            "",
            "[THINK]hm[/THINK]",
            "◁think▷hm◁/think▷",
            "<reasoning>hm</reasoning>\n",
            "It is vague.</think>",
            "<|channel|>analysis<|message|>hm<|end|><|channel|>final<|message|>",
        ];
        let openings = [
            "",
            "Here is the improved prompt:\n\n",
            "Sure! Try this:\n",
            "It missed a rule.\n\n**Revised prompt:**\n",
        ];
        let wrappers = [
            ("", ""),
            ("```text\n", "\n```"),
            ("<new_prompt>\n", "\n</new_prompt>"),
        ];
        let closings = [
            "",
            "\n\nLet me know if you want more!",
            "\n\n---\n\nKey changes:\n- a rule",
        ];
        for _ in 0..500 {
            let text = [
                "Answer briefly. Be kind.",
                "Answer briefly.\n\n- Be kind: always",
            ][rng.index(2)];
            let (open, close) = wrappers[rng.index(3)];
            let reply = [
                thoughts[rng.index(6)],
                openings[rng.index(4)],
                open,
                text,
                close,
                closings[rng.index(3)],
            ]
            .concat();
            assert_eq!(
                check("Answer briefly.", &reply).as_deref(),
                Ok(text),
                "{reply}"
            );
        }
    }

    #[test]
    fn inner_fences_and_talk_of_tags_stay() {
        for reply in [
            "Be brief. Never print the </think> tag.",
            "Here is the ticket:\n\nSort it.",
            "New users get a text:\nWelcome.",
            "Sort it.\n\nNew instructions:\nBe brief.",
            "Put it in <new_text>a</new_text> tags.",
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
