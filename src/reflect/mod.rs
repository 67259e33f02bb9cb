//! Reflection: from a parent's results on a minibatch to a new text for one of its components.

mod reply;
mod template;

pub use reply::{ReplyRules, without_thinking};
pub use template::Template;

use crate::data::{Dataset, Row};
use crate::error::{Code, Result};
use crate::evaluate::{Answer, Function};
use crate::json;
use crate::process::Program;
use crate::provider::{Completion, Finish, Model};
use crate::retry::{Fault, Severity, Traffic};
use crate::search::{
    Candidate, FailureKind, Reflection, ReflectionRequest, RowOutcome, Span, Split, Usage,
};
use crate::task::{Context, Task};
use async_trait::async_trait;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

const FIRST_RETRY_WAIT: Duration = Duration::from_secs(1);

/// What is being reflected on.
pub struct Subject {
    pub request: ReflectionRequest,
    pub task: Arc<Task>,
    pub data: Arc<Dataset>,
}

impl Subject {
    fn parent(&self) -> &Candidate {
        &self.request.parent.candidate
    }

    fn rows(&self) -> impl Iterator<Item = (&Row, &RowOutcome)> {
        self.request
            .parent
            .rows
            .iter()
            .map(|scored| (&**self.data.row(Split::Train, scored.row), &*scored.outcome))
    }
}

pub struct Question<'a> {
    prompt: &'a str,
    subject: &'a Subject,
    template: &'a Template,
    timeout: Duration,
}

impl Question<'_> {
    fn material(&self) -> Value {
        let Subject { request, task, .. } = self.subject;
        json!({
            "candidate": task.candidate_value(&request.parent.candidate.texts),
            "component": task.component_name(request.component),
            "examples": self.template.examples(self.subject),
        })
    }
}

#[async_trait]
pub trait Reflector: Send + Sync {
    async fn ask(&self, question: &Question) -> std::result::Result<Completion, Fault>;
}

#[async_trait]
impl Reflector for Model {
    async fn ask(&self, question: &Question) -> std::result::Result<Completion, Fault> {
        self.complete(None, question.prompt, question.timeout).await
    }
}

#[async_trait]
impl Reflector for Function {
    async fn ask(&self, question: &Question) -> std::result::Result<Completion, Fault> {
        let rows: Vec<_> = question.subject.rows().map(|(row, _)| row.origin).collect();
        let argument = json::merged(
            question.material(),
            json!({ "prompt": question.prompt, "origins": rows }),
        );
        whole(
            self.call("reflector", argument, question.timeout).await?,
            Usage::default(),
        )
    }
}

#[async_trait]
impl Reflector for Program {
    async fn ask(&self, question: &Question) -> std::result::Result<Completion, Fault> {
        let (task, mut row) = (&question.subject.task, question.material());
        if let (None, Some(row)) = (&task.components, row.as_object_mut()) {
            row.shift_remove("component");
        }
        let input = Context::local(question.prompt.into(), None).runner_input(&task.run_id, row);
        let mut output = self.call(&input, None, question.timeout).await?;
        match Answer::error_and_usage(&output, true)? {
            (Some(error), usage) => Err(Severity::Permanent
                .fault(format!("reported: {error}"))
                .costing(usage)),
            (None, usage) => whole(output["model_response"].take(), usage),
        }
    }
}

fn whole(reply: Value, usage: Usage) -> std::result::Result<Completion, Fault> {
    match reply {
        Value::String(text) => Ok(Completion {
            text,
            finish: Finish::Whole,
            usage,
        }),
        other => {
            let gave = crate::text::excerpt(&other.to_string(), 200);
            Err(Severity::Permanent
                .fault(format!("must give the new text as a string, not {gave}"))
                .costing(usage))
        }
    }
}

/// A reflector, with the template before it and the checks after it.
pub struct Proposer {
    pub reflector: Box<dyn Reflector>,
    pub template: Template,
    /// By component. Without them, any reply is a candidate.
    pub rules: Option<Vec<ReplyRules>>,
    pub attempts: u32,
    pub timeout: Duration,
}

impl Proposer {
    /// A reflection that fails is still a reflection. An error ends the run.
    pub async fn propose(&self, subject: &Subject, traffic: &Traffic) -> Result<Reflection> {
        let prompt = self.template.render(subject);
        let question = Question {
            prompt: &prompt,
            subject,
            template: &self.template,
            timeout: self.timeout,
        };
        let (reply, wasted) = traffic
            .retry(self.attempts, FIRST_RETRY_WAIT, || {
                self.reflector.ask(&question)
            })
            .await;
        let (proposal, response, usage) = match reply {
            Ok(Completion {
                text,
                finish,
                usage,
            }) => {
                let rules = self
                    .rules
                    .as_ref()
                    .map(|rules| &rules[subject.request.component]);
                (
                    rules.map_or_else(
                        || Ok(text.trim().into()),
                        |rules| rules.check(&text, finish),
                    ),
                    text,
                    wasted + usage,
                )
            }
            Err(Fault {
                severity: Severity::Fatal,
                message,
                ..
            }) => {
                return Err(Code::ReflectionFailed
                    .error(format!("the reflector {message}."))
                    .caused_by(message));
            }
            Err(fault) => (
                Err(FailureKind::CallFailed.because(format!("the reflector {}", fault.message))),
                String::new(),
                wasted,
            ),
        };
        Ok(Reflection {
            prompt,
            response,
            proposal,
            usage,
            span: Span::default(),
        })
    }
}
