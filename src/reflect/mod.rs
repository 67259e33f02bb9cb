//! Reflection: from a parent's results on a minibatch to a new text for one of its components.

mod reflectors;
mod reply;
mod sections;
mod template;

pub use reflectors::Reflector;
pub use reply::ReplyRules;
pub use template::Template;

use crate::data::Row;
use crate::error::{Code, Result};
use crate::provider::Completion;
use crate::retry::{GaveUp, Price, Severity, Tab, Traffic, Tries};
use crate::search::{
    Answer, Candidate, FailureKind, Reflection, ReflectionRequest, ScoredRow, Span,
};
use crate::task::Task;
use reflectors::Question;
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
    pub complaints: Vec<String>,
    pub attempt_complaints: Vec<Vec<String>>,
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
pub struct Proposer {
    pub reflector: Box<dyn Reflector>,
    pub template: Template,
    /// By component. Without them, any reply is a candidate.
    pub rules: Option<Vec<ReplyRules>>,
    pub tries: Tries,
    pub timeout: Duration,
    pub price: Option<Price>,
}

impl Proposer {
    /// A reflection that fails is still a reflection. An error ends the run.
    pub async fn propose(
        &self,
        subject: &Subject,
        traffic: &Traffic,
        tab: &Tab,
    ) -> Result<Reflection> {
        let rules = self
            .rules
            .as_ref()
            .map(|rules| &rules[subject.request.component]);
        let prompt = self.template.render(subject, rules);
        let question = Question {
            prompt: &prompt,
            subject,
            template: &self.template,
            timeout: self.timeout,
            tab,
        };
        let (proposal, response) = match traffic
            .retry(self.tries, tab, || self.reflector.ask(&question))
            .await
        {
            Ok(Completion {
                text,
                finish,
                usage,
            }) => {
                tab.add(usage);
                match rules {
                    Some(rules) => (rules.check(&text, finish), text),
                    None => (Ok(text.trim().into()), text),
                }
            }
            Err(GaveUp { fault, .. }) => {
                let message = format!("the reflector {}", fault.message);
                if fault.severity == Severity::Fatal {
                    return Err(Code::ReflectionFailed
                        .error(format!("{message}."))
                        .caused_by(fault.message));
                }
                (Err(FailureKind::CallFailed.because(message)), String::new())
            }
        };
        Ok(Reflection {
            prompt,
            response,
            proposal,
            usage: tab.take(),
            span: Span::default(),
        })
    }
}
