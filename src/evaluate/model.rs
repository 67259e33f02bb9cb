//! `--task-model`: the built-in runner.

use super::{Job, Runner};
use crate::json;
use crate::provider::without_thinking;
use crate::provider::{Finish, Model, Speaker};
use crate::retry::Fault;
use crate::search::Answer;
use crate::search::join;
use async_trait::async_trait;
use serde_json::{Value, json};
use std::ops::Range;

pub struct ModelRunner {
    pub model: Model,
    /// The seed's own placeholders. No other is filled, so a child cannot ask for the expected answer.
    pub fields: Vec<String>,
    pub input_field: Option<String>,
}

/// Each `{{field}}`, and where it stands. `\{{field}}` is not one.
pub fn placeholders(prompt: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut searched_to = 0;
    prompt.match_indices("}}").filter_map(move |(end, _)| {
        // A name holds no braces, so nothing before the last closing pair needs another look.
        let from = std::mem::replace(&mut searched_to, end);
        let start = from + prompt[from..end].rfind("{{")?;
        let name = prompt[start + 2..end].trim();
        let is_name = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || " _-.".contains(c));
        (is_name && !prompt[..start].ends_with('\\')).then_some((start..end + 2, name))
    })
}

impl ModelRunner {
    /// The system and user messages. Filling takes one pass, so a row's own braces stay text.
    fn messages(&self, job: &Job) -> (Option<String>, String) {
        let (template, row) = (join(&job.texts), &job.row.value);
        let cell = |field: &str| json::optional_text(&row[field]).unwrap_or_default();
        let (mut prompt, mut copied) = (String::new(), 0);
        for (place, field) in placeholders(&template)
            .filter(|(_, name)| self.fields.iter().any(|field| field == name))
        {
            prompt += &template[copied..place.start].replace("\\{{", "{{");
            prompt += &cell(field);
            copied = place.end;
        }
        prompt += &template[copied..].replace("\\{{", "{{");
        match &self.input_field {
            Some(field) => (Some(prompt), cell(field)),
            None => (None, prompt),
        }
    }
}

#[async_trait]
impl Runner for ModelRunner {
    async fn run(&self, job: &Job) -> Result<Answer, Fault> {
        let (system, user) = self.messages(job);
        let system = system.map(|system| Speaker::System.says(system));
        let messages: Vec<_> = system
            .into_iter()
            .chain([Speaker::User.says(user)])
            .collect();
        let reply = self.model.complete(&messages, job.rules.timeout).await?;
        let error = match reply.finish {
            Finish::Whole => None,
            Finish::CutOff => Some(
                "the task model's reply was cut off at its token cap (--task-max-tokens)".into(),
            ),
            Finish::Aborted => Some("the service broke the task model's reply off".into()),
            Finish::Refused => Some("the task model refused".into()),
        };
        let output = without_thinking(&reply.text).unwrap_or_default().into();
        Ok(Answer {
            output,
            error,
            usage: reply.usage,
            ..Answer::default()
        })
    }

    fn input(&self, job: &Job) -> Value {
        let (system, user) = self.messages(job);
        json!({ "model": self.model.label, "system": system, "user": user })
    }
}
