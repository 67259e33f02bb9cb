//! What a reply must be to become a candidate.

use super::fixed_parts::FixedParts;
use super::marks::Marks;
use super::{patch, variables, wrapping};
use crate::flag::{ALLOW_DROPPED_VARIABLES, MAX_CANDIDATE_CHARS, REFLECTION_MAX_TOKENS};
use crate::provider::{Finish, without_thinking};
use crate::search::{Failure, FailureKind};
use crate::text::{excerpt, regex};
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

static ASKED_TAG: LazyLock<Regex> = regex!(
    r"(?i)\b(?:in|inside|within|between|with|using) (?:the |an? )?`?<(\w*(?:prompt|instructions?|version|text|new|improved|revised)\w*)>"
);
static ASKED_FENCE: LazyLock<Regex> = regex!(
    r"(?i)\b(?:in|inside|within|between|using) (?:\w+ ){0,2}(?:```|code blocks?|fence|backticks)"
);

/// The rules for one component.
pub struct ReplyRules {
    pub max_chars: usize,
    /// The user set it. The default is only a guard, and would read as an invitation.
    pub is_limit_named: bool,
    /// The seed's template variables, which a child must keep.
    pub variables: BTreeSet<String>,
    pub fixed_parts: FixedParts,
    /// How the task model's prompt is rendered.
    pub template: crate::evaluate::PromptTemplate,
    /// Either kind of reply is taken, whichever was asked for.
    pub asks_for_patch: bool,
    /// The judge's scale, if the text is its rubric.
    pub rubric_range: Option<(f64, f64)>,
    /// The user's own reflection template, which may ask for a fence or tags of its own.
    pub users_template: String,
}

impl ReplyRules {
    /// How to reply, in words for the reflector.
    pub fn format(rules: Option<&Self>, parent: &str) -> String {
        let Some(rules) = rules else {
            return "Reply with the whole new version and nothing else: no preamble, no explanation, no tags and no fence around it.".into();
        };
        let form = if rules.asks_for_patch {
            patch::INSTRUCTION.into()
        } else {
            Marks::for_text(parent).instruction()
        };
        format!("{}{form}", rules.fixed_parts.instruction())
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
        let text = self.new_text(parent, reply)?;
        if let Some(note) = wrapping::elision(&text, parent) {
            return Err(UnclearReply.because(format!(
                "the reply leaves text out, with {:?} in its place",
                excerpt(note, 200)
            )));
        }
        let kept = variables::anywhere(&text);
        if text.trim().is_empty() {
            return Err(Empty.because("the reply is empty"));
        }
        if let Some(problem) = self.template.syntax_error(&text) {
            return Err(BadTemplate.because(format!(
                "the reply is not a valid Jinja template: {problem}"
            )));
        }
        if let Some(problem) = self
            .rubric_range
            .and_then(|range| super::rubric::problem(&text, parent, range))
        {
            return Err(UnclearReply.because(problem));
        }
        // The application fills only the form that the seed has, though we would fill either.
        let is_other_form = |variable: &&String| {
            let name = variable.trim_matches(['$', '{', '}']);
            let other = if variable.starts_with('$') {
                format!("{{{{{name}}}}}")
            } else {
                format!("${{{name}}}")
            };
            (variable.starts_with("{{") || variable.starts_with('$'))
                && self.variables.contains(&other)
        };
        if let Some(variable) = kept
            .difference(&self.variables)
            .find(is_other_form)
            .filter(|_| self.variables.is_subset(&kept))
        {
            return Err(BadTemplate.because(format!(
                "the reply has {variable}, which the seed writes in another way"
            )));
        }
        match self.variables.difference(&kept).next() {
            Some(lost) => Err(MissingVariable.because(format!("the reply lacks the seed's template variable {lost}. If that is not one, set {ALLOW_DROPPED_VARIABLES}"))),
            None => Ok(text),
        }
    }

    pub fn within_length(&self, text: String) -> Result<String, Failure> {
        match text.chars().count() {
            length if length > self.max_chars => Err(FailureKind::TooLong.because(format!(
                "the new text has {length} characters, over {MAX_CANDIDATE_CHARS} {}",
                self.max_chars
            ))),
            _ => Ok(text),
        }
    }

    fn new_text(&self, parent: &str, reply: &str) -> Result<String, Failure> {
        let marks = Marks::for_text(parent);
        let answer = match without_thinking(reply, parent) {
            // The end of a thought that lies between the marks is part of the text.
            Some(answer) if answer.contains(&marks.close) && !answer.contains(&marks.open) => reply,
            Some(answer) => answer,
            None => {
                return Err(
                    FailureKind::OnlyThinking.because("the reply has only thinking, and no answer")
                );
            }
        };
        let marked = marks
            .inside(answer)
            .or_else(|| self.in_users_marks(parent, answer));
        let text = marked.unwrap_or(answer);
        // A text may itself teach the patch format, and one between the marks may speak of other diffs.
        let is_other_edit = || {
            marked.is_none()
                && patch::looks_like_edit(
                    &Vec::from_iter(wrapping::new_lines(text, parent)).join("\n"),
                )
        };
        if (patch::is_patch(text) && (self.asks_for_patch || !patch::is_patch(parent)))
            || is_other_edit()
        {
            return self.patched(parent, text);
        }
        let text = wrapping::inside_fence(text)
            .or_else(|| {
                wrapping::inside_introduced_fence(text, parent).filter(|_| marked.is_none())
            })
            .filter(|_| wrapping::inside_fence(parent.trim()).is_none())
            .unwrap_or(text);
        let problem = match marked {
            Some(_) => answer
                .rsplit_once(&marks.close)
                .and_then(|(_, after)| {
                    wrapping::elision(&format!("{text}{after}"), parent).map(drop)
                })
                .map(|()| "leaves part of the text out".into()),
            None if marks.are_in(text) => Some(format!(
                "does not have one {} and one {}",
                marks.open, marks.close
            )),
            None => wrapping::is_wrapped(text, parent)
                .then(|| "has remarks or a wrapper around the new text".into()),
        };
        match problem {
            Some(problem) => Err(FailureKind::UnclearReply.because(format!("the reply {problem}"))),
            None => self.rewritten(parent, text),
        }
    }

    /// What lies between the tags, or in the fence, that the user's template asks for the new text in.
    fn in_users_marks<'a>(&self, parent: &str, reply: &'a str) -> Option<&'a str> {
        let tags = ASKED_TAG
            .captures_iter(&self.users_template)
            .map(|tag| Marks::named(&tag[1]));
        let is_text_itself = || {
            reply
                .lines()
                .next()
                .is_some_and(|line| !line.starts_with("```") && parent.contains(line))
        };
        tags.filter(|tags| !parent.contains(&tags.open))
            .find_map(|tags| tags.inside(reply))
            .or_else(|| {
                wrapping::fenced_part(reply)
                    .filter(|_| ASKED_FENCE.is_match(&self.users_template) && !is_text_itself())
            })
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

    fn rewritten(&self, parent: &str, text: &str) -> Result<String, Failure> {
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
    use crate::search::Rng;
    use FailureKind::*;

    fn check_with(template: &str, seed: &str, reply: &str) -> Result<String, FailureKind> {
        let rules = ReplyRules {
            max_chars: 200,
            is_limit_named: true,
            variables: variables::in_seed(seed),
            fixed_parts: FixedParts::None,
            template: Default::default(),
            asks_for_patch: false,
            rubric_range: None,
            users_template: template.into(),
        };
        rules
            .check(seed, reply, Finish::Whole)
            .and_then(|text| rules.within_length(text))
            .map_err(|failure| failure.kind)
    }

    fn check(seed: &str, reply: &str) -> Result<String, FailureKind> {
        check_with("", seed, reply)
    }

    #[test]
    fn any_text_survives_between_the_marks() {
        let lines = [
            "Here is the improved prompt:",
            "",
            "  é",
            "```",
            "</think>",
            "<new_text>",
            "</new_text>",
            "Key changes:",
            "---",
            "{}",
        ];
        let before = [
            "",
            "<think>Try <new_text>a</new_text></think>",
            "Sure! It follows.\n\n",
            "[THINK]hm[/THINK]",
        ];
        let mut rng = Rng::new(0);
        for _ in 0..2000 {
            let middle = Vec::from_iter((0..rng.index(6)).map(|_| lines[rng.index(lines.len())]));
            let parent = format!(" Start\n{}\nEnd", middle.join("\n"));
            let (Marks { open, close }, text) = (Marks::for_text(&parent), format!("{parent}!"));
            let reply = format!(
                "{}{open}\n{text}\n{close}{}",
                before[rng.index(4)],
                ["", "\nHope this helps."][rng.index(2)]
            );
            assert_eq!(check(&parent, &reply), Ok(text), "{reply}");
        }
    }

    #[test]
    fn thinking_and_an_outer_fence_go() {
        let cases = [
            ("Here is the new version:\n\n```\nNew.\n```", "New."),
            ("<think>It ends at `</think>`, so</think>New.", "New."),
            ("hm\n</think>\n```text\r\nNew.\r\n```", "New."),
            ("````\n```\n1\n```\n````", "```\n1\n```"),
            ("```\nUse:\n```\n1\n```\n```", "Use:\n```\n1\n```"),
            (
                "It is in <new_text> tags.\n<new_text>\nNew.\n</new_text>",
                "New.",
            ),
        ];
        for (reply, text) in cases {
            assert_eq!(check("", reply).unwrap(), text);
        }
    }

    #[test]
    fn a_users_template_may_ask_for_marks_of_its_own() {
        let reply = "It was vague.\n```\nNew.\n```\nDone.";
        assert_eq!(
            check_with("Give it within ``` blocks.", "Old.", reply).unwrap(),
            "New."
        );
        let reply = "<prompt>New.</prompt> <why>Vague.</why>";
        assert_eq!(
            check_with("Give it in <prompt>, and reasons in <why>.", "Old.", reply).unwrap(),
            "New."
        );
        let reply = "New.\n<examples>a</examples>\n```\nb\n```";
        assert_eq!(
            check_with(
                "<examples>\n```\n<side_info>\n```\n</examples>",
                "Old.",
                reply
            )
            .unwrap(),
            reply
        );
    }

    #[test]
    fn a_plain_reply_is_taken_whole() {
        for reply in [
            "Be brief. Never print the </think> tag.",
            "Follow these instructions:\n\nSort it.",
            "Write notes.\n\nKey changes: one line each.\n\nName nobody.",
            "Fix typos (keep names unchanged). Keep the rest of the sentence unchanged.",
            "```a\n1\n```\nand\n```b\n2\n```",
            "<role>Sort it.</role>",
        ] {
            assert_eq!(check("Old.", reply).unwrap(), reply);
        }
    }

    #[test]
    fn an_unusable_reply_says_why() {
        let old = "Sort the ticket.";
        let cases = [
            (old, "Hier ist der neue Prompt:\n\nSortiere.", UnclearReply),
            (old, "Voilà :\nSort the ticket. Well.", UnclearReply),
            (old, "Vague.\n\n**Revised prompt:**\nSort.", UnclearReply),
            (
                old,
                "Try this.\n```\nSort the ticket. Well.\n```",
                UnclearReply,
            ),
            (old, r#"{"prompt": "Sort."}"#, UnclearReply),
            (old, "<new_text>\nSort.", UnclearReply),
            (old, "I put it in <new_text> and </new_text>.", UnclearReply),
            (old, "Be kind. The rest is unchanged.", UnclearReply),
            (old, "```diff\n-Sort\n+Route\n```", BadPatch),
            (old, "Sort.\n[... the rest is unchanged ...]", UnclearReply),
            (
                old,
                "<new_text>x = 1\n// ... existing code ...</new_text>",
                UnclearReply,
            ),
            (old, "@@ -1 +1 @@\n-Sort\n+Route", BadPatch),
            ("", "```\n```", Empty),
            ("", "<think>hm", OnlyThinking),
            ("", &"x".repeat(201), TooLong),
            ("{{a}}", "{a}", MissingVariable),
            ("${a}", "{a}", MissingVariable),
            ("${a}", "${a} {{a}}", BadTemplate),
            (
                "{% for d in docs %}{{ d }}{% endfor %}",
                "Gone.",
                MissingVariable,
            ),
        ];
        for (seed, reply, kind) in cases {
            assert_eq!(check(seed, reply), Err(kind), "{reply}");
        }
    }

    #[test]
    fn json_and_loop_variables_are_not_the_seeds_variables() {
        assert!(check(r#"{{ a }} {"b": {"c": 1}} {}"#, "Now {{a}}").is_ok());
        let looping =
            |name| format!("{{% for {name} in docs %}}{{{{ {name}.title }}}}{{% endfor %}}");
        assert!(check(&looping("d"), &looping("source")).is_ok());
    }
}
