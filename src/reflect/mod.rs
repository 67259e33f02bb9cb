//! Reflection: from a parent's results on a minibatch to a new text for one of its components.

mod example_reply;
mod example_request;
mod fixed_parts;
mod marks;
mod patch;
mod reflectors;
mod refusals;
mod reply;
mod row_reader;
mod rubric;
mod sections;
mod subject;
mod template;
mod variables;
mod wrapping;

pub use fixed_parts::FixedParts;
pub use patch::is_patch;
pub use reflectors::Reflector;
pub use reply::ReplyRules;
pub use row_reader::RowReader;
pub use rubric::purpose_of_rubric;
pub use subject::Subject;
pub use template::{MOST_EVIDENCE_CHARS, Template};
pub use variables::in_seed as variables_in_seed;

use crate::copying::copied_passage;
use crate::error::{Code, Result};
use crate::flag::ALLOW_COPIED_ROWS;
use crate::provider::{Completion, Finish};
use crate::retry::{GaveUp, Price, RateLimiters, Severity, Tries, UsageMeter};
use crate::search::{Failure, FailureKind, Reflection, Span, Usage};
use crate::secrets::Secrets;
use reflectors::Question;
use refusals::Refusal;
use std::sync::Arc;
use std::time::Duration;

/// A reflector, with the template before it and the checks after it.
pub struct Rewriter {
    pub reflector: Arc<dyn Reflector>,
    pub template: Template,
    /// By component. Without them, any reply is a candidate.
    pub rules: Option<Vec<ReplyRules>>,
    pub reader: RowReader,
    pub allows_copies: bool,
    pub tries: Tries,
    pub timeout: Duration,
    pub price: Option<Price>,
    pub secrets: Secrets,
}

/// How one request to the reflector went.
struct Asked {
    reflection: Reflection,
    refusal: Option<Refusal>,
}

/// How a reply is to be mended, if it is worth asking once more.
fn remedy(kind: FailureKind) -> Option<&'static str> {
    match kind {
        FailureKind::BadPatch | FailureKind::UnclearReply => Some("corrected"),
        FailureKind::TooLong => Some("shortened to well under that"),
        FailureKind::CopiesRow => Some("with nothing taken word for word from an input"),
        _ => None,
    }
}

fn copies(passage: &str) -> Failure {
    FailureKind::CopiesRow.because(format!(
        "the reply copies {passage:?} from a row's input, which takes {ALLOW_COPIED_ROWS}"
    ))
}

impl Rewriter {
    /// A reflection that fails is still a reflection. An error ends the run.
    pub async fn propose(
        &self,
        mut subject: Subject<'_>,
        limiters: &RateLimiters,
        meter: &UsageMeter,
    ) -> Result<Reflection> {
        let mut asked = self
            .ask(self.prompt(&subject), &subject, limiters, meter)
            .await?;
        if asked.refusal.is_some() && self.rules.is_some() {
            asked = self
                .ask_with_fewer_rows(asked, &mut subject, limiters, meter)
                .await?;
        }
        let mut reflection = asked.reflection;
        if let Err(failure) = &reflection.proposal
            && let Some(remedy) = remedy(failure.kind)
        {
            let prompt = format!(
                "{}\n\nYour last reply was:\n\n{}\n\nNone of it was used, because {}. Give all of it again, {remedy}. {}",
                reflection.prompt,
                reflection.response,
                failure.message,
                self.reply_format(&subject)
            );
            reflection = Reflection {
                refused_rows: reflection.refused_rows,
                ..self
                    .ask(prompt, &subject, limiters, meter)
                    .await?
                    .reflection
            };
        }
        Ok(Reflection {
            usage: meter.take(),
            ..reflection
        })
    }

    fn rules_for(&self, subject: &Subject) -> Option<&ReplyRules> {
        Some(&self.rules.as_ref()?[subject.request.component])
    }

    fn reply_format(&self, subject: &Subject) -> String {
        match subject.edits_examples() {
            true => example_request::reply_format(subject, self.rules_for(subject)),
            false => ReplyRules::format(self.rules_for(subject), subject.current()),
        }
    }

    /// A row can hold a secret too.
    fn prompt(&self, subject: &Subject) -> String {
        let format = self.reply_format(subject);
        self.secrets.scrubbed(
            self.template
                .render(subject, self.rules_for(subject), &format),
        )
    }

    /// The new text, and the component that it is for if the reply has examples.
    fn read(
        &self,
        subject: &Subject,
        reply: &str,
        finish: Finish,
    ) -> (std::result::Result<String, Failure>, Option<usize>) {
        let Some(all_rules) = &self.rules else {
            return (Ok(reply.trim().into()), None);
        };
        if let Some(place) = subject
            .request
            .example_place
            .filter(|_| subject.edits_examples() && matches!(finish, Finish::Whole | Finish::CutOff))
            && let Some(text) = example_reply::read(subject, place, reply, &all_rules[place.component], self.allows_copies)
            // The examples that are whole are worth having, even if the rest were cut off.
            && (finish == Finish::Whole || text.is_ok())
        {
            return (text, Some(place.component));
        }
        let rules = &all_rules[subject.request.component];
        let text = rules
            .check(subject.current(), reply, finish)
            .and_then(|text| {
                let inputs = Vec::from_iter(
                    subject
                        .shown_rows()
                        .map(|row| self.reader.private_part(row)),
                );
                match copied_passage(&text, &subject.known_text(), inputs.iter())
                    .filter(|_| !self.allows_copies)
                {
                    Some(passage) => Err(copies(&passage)),
                    None => rules.within_length(subject.with_examples(&text)),
                }
            });
        (text, None)
    }

    /// One request, with its retries. Its cost is added to `meter`.
    async fn ask(
        &self,
        prompt: String,
        subject: &Subject<'_>,
        limiters: &RateLimiters,
        meter: &UsageMeter,
    ) -> Result<Asked> {
        let question = Question {
            prompt: &prompt,
            subject,
            template: &self.template,
            timeout: self.timeout,
            meter,
        };
        let ((proposal, for_component), response, refusal) = match limiters
            .retry(self.tries, meter, || self.reflector.ask(&question))
            .await
        {
            Ok(Completion {
                text,
                finish,
                usage,
            }) => {
                meter.add(usage);
                (
                    self.read(subject, &text, finish),
                    text,
                    (finish == Finish::Refused).then_some(Refusal::OfContent),
                )
            }
            Err(GaveUp { fault, .. }) => {
                let message = format!("the reflector {}", fault.message);
                if fault.severity == Severity::Fatal {
                    return Err(Code::ReflectionFailed
                        .error(format!("{message}."))
                        .caused_by(fault.message));
                }
                (
                    (Err(FailureKind::CallFailed.because(message)), None),
                    String::new(),
                    refusals::of_fault(&fault),
                )
            }
        };
        let reflection = Reflection {
            prompt,
            response,
            proposal,
            for_component,
            refused_rows: Vec::new(),
            usage: Usage::NONE,
            span: Span::default(),
        };
        Ok(Asked {
            reflection,
            refusal,
        })
    }
}
