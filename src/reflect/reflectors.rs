//! A model, a JS function or a runner folder as the reflector.

use super::{Subject, Template};
use crate::evaluate::{Function, error_and_usage};
use crate::json;
use crate::process::Program;
use crate::provider::{Completion, Finish, Model, Speaker};
use crate::retry::{Fault, Severity, UsageMeter};
use crate::search::Usage;
use crate::task::PromptVersion;
use async_trait::async_trait;
use serde_json::{Value, json};
use std::time::Duration;

pub struct Question<'a> {
    pub prompt: &'a str,
    pub subject: &'a Subject<'a>,
    pub template: &'a Template,
    pub timeout: Duration,
    pub meter: &'a UsageMeter,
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
    async fn ask(&self, question: &Question) -> Result<Completion, Fault>;
}

#[async_trait]
impl Reflector for Model {
    async fn ask(&self, question: &Question) -> Result<Completion, Fault> {
        self.complete(&[Speaker::User.says(question.prompt)], question.timeout)
            .await
    }
}

#[async_trait]
impl Reflector for Function {
    async fn ask(&self, question: &Question) -> Result<Completion, Fault> {
        let origins: Vec<_> = question
            .subject
            .examples
            .iter()
            .map(|example| example.row.origin)
            .collect();
        let argument = json::merged(
            question.material(),
            json!({ "prompt": question.prompt, "origins": origins }),
        );
        let reply = self
            .call("reflector", argument, question.timeout, question.meter)
            .await?;
        whole(reply, Usage::default())
    }
}

#[async_trait]
impl Reflector for Program {
    async fn ask(&self, question: &Question) -> Result<Completion, Fault> {
        let (task, mut row) = (&question.subject.task, question.material());
        if let (None, Some(row)) = (&task.components, row.as_object_mut()) {
            row.shift_remove("component");
        }
        let input =
            PromptVersion::local(question.prompt.into(), None).runner_input(&task.run_id, row);
        let mut output = self.call(&input, None, question.timeout).await?;
        match error_and_usage(&output, true)? {
            (Some(error), usage) => Err(Severity::Permanent
                .fault(format!("reported: {error}"))
                .costing(usage)),
            (None, usage) => whole(output["model_response"].take(), usage),
        }
    }
}

fn whole(reply: Value, usage: Usage) -> Result<Completion, Fault> {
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
