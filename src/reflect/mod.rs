//! Reflection: from a parent's results on a minibatch to a new text for one of its components.

mod fixed_parts;
mod marks;
mod patch;
mod reflectors;
mod refusals;
mod reply;
mod sections;
mod template;
mod variables;
mod wrapping;

pub use fixed_parts::FixedParts;
pub use patch::is_patch;
pub use reflectors::Reflector;
pub use reply::ReplyRules;
pub use template::Template;
pub use variables::in_seed as variables_in_seed;

use crate::data::Row;
use crate::error::{Code, Result};
use crate::provider::{Completion, Finish};
use crate::retry::{GaveUp, Price, RateLimiters, Severity, Tries, UsageMeter};
use crate::search::{
    Answer, Candidate, FailureKind, Reflection, ReflectionRequest, ScoredRow, Span, Usage,
};
use crate::secrets::Secrets;
use crate::task::Task;
use reflectors::Question;
use refusals::Refusal;
use std::sync::Arc;
use std::time::Duration;

/// One train row, and what the parent made of it.
pub struct Example {
    pub row: Arc<Row>,
    pub answer: Arc<Answer>,
    pub feedback: Option<String>,
    pub scored: ScoredRow,
}

/// What is being reflected on.
pub struct Subject {
    pub request: ReflectionRequest,
    pub task: Arc<Task>,
    pub examples: Vec<Example>,
    /// The feedback on the request's other mistakes, and on those of each failed attempt.
    pub feedback: Vec<String>,
    pub attempt_feedback: Vec<Vec<String>>,
}

impl Subject {
    fn parent(&self) -> &Candidate {
        &self.request.parent.candidate
    }

    /// The text to improve.
    fn current(&self) -> &str {
        &self.parent().texts[self.request.component]
    }
}

/// A reflector, with the template before it and the checks after it.
pub struct Rewriter {
    pub reflector: Arc<dyn Reflector>,
    pub template: Template,
    /// By component. Without them, any reply is a candidate.
    pub rules: Option<Vec<ReplyRules>>,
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

impl Rewriter {
    /// A reflection that fails is still a reflection. An error ends the run.
    pub async fn propose(
        &self,
        mut subject: Subject,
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
            && matches!(
                failure.kind,
                FailureKind::BadPatch | FailureKind::UnclearReply
            )
        {
            let prompt = format!(
                "{}\n\nYour last reply was:\n\n{}\n\nNone of it was used, because {}. Give all of it again, corrected. {}",
                reflection.prompt,
                reflection.response,
                failure.message,
                ReplyRules::format(self.rules_for(&subject), subject.current())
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

    /// A row can hold a secret too.
    fn prompt(&self, subject: &Subject) -> String {
        self.secrets
            .scrubbed(self.template.render(subject, self.rules_for(subject)))
    }

    /// One request, with its retries. Its cost is added to `meter`.
    async fn ask(
        &self,
        prompt: String,
        subject: &Subject,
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
        let (proposal, response, refusal) = match limiters
            .retry(self.tries, meter, || self.reflector.ask(&question))
            .await
        {
            Ok(Completion {
                text,
                finish,
                usage,
            }) => {
                meter.add(usage);
                let proposal = match self.rules_for(subject) {
                    Some(rules) => rules.check(subject.current(), &text, finish),
                    None => Ok(text.trim().into()),
                };
                (
                    proposal,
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
                    Err(FailureKind::CallFailed.because(message)),
                    String::new(),
                    refusals::of_fault(&fault),
                )
            }
        };
        let reflection = Reflection {
            prompt,
            response,
            proposal,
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
