//! `--task-model`: the built-in runner.

use super::{Job, PromptTemplate, Runner, members};
use crate::data::{chat, images, path};
use crate::flag::TASK_MAX_TOKENS;
use crate::json;
use crate::prompt::{self, SYSTEM, Turn, USER};
use crate::provider::{Finish, Message, Model, Speaker, without_thinking};
use crate::retry::{Fault, Severity};
use crate::search::{Answer, join};
use async_trait::async_trait;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;
use unicode_normalization::UnicodeNormalization;

/// How a prompt and a row become messages.
#[derive(Clone, serde::Serialize)]
pub struct Composer {
    pub template: PromptTemplate,
    /// The names of the components, if the prompt is a chat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<Vec<String>>,
    pub input_field: Option<String>,
    pub expected_field: Option<String>,
    pub image_fields: Vec<String>,
    /// How many turns at the start of each conversation the candidate replaces.
    #[serde(skip_serializing_if = "is_zero")]
    pub old_prompt_turns: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignores_final_turns: bool,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Composer {
    /// The columns that the task model is sent.
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        self.template
            .fields
            .iter()
            .chain(&self.input_field)
            .chain(&self.image_fields)
    }
    /// The row with no expected answer in it.
    fn visible(&self, row: &Value) -> Value {
        let mut row = row.clone();
        let expected = self.expected_field.as_ref();
        if let Some(field) = expected.filter(|field| chat::final_answer(&row[field]).is_none()) {
            path::blank(&mut row, field);
        }
        for (name, cell) in row.as_object_mut().into_iter().flatten() {
            // With the answer elsewhere, a history in a placeholder may well end with the assistant.
            let may_hold_answer = self.ignores_final_turns
                || expected.is_none_or(|field| field == name)
                || self.input_field.as_ref() == Some(name);
            if let Some(turns) = chat::without_final_answer(cell).filter(|_| may_hold_answer) {
                *cell = turns;
            }
        }
        row
    }

    /// An error is why the prompt cannot be rendered.
    pub fn messages(&self, texts: &[String], row: &Value) -> Result<Vec<Message>, String> {
        let row = self.visible(row);
        let input = self.input_field.as_ref().map(|field| &row[field]);
        let conversation = input.and_then(conversation);
        let unnamed = self.image_fields.iter().filter(|field| {
            !self.template.fields.contains(field) && self.input_field.as_ref() != Some(field)
        });
        let loose_input = input.filter(|_| conversation.is_none());
        let turns = match &self.chat {
            Some(names) => prompt::turns(names, texts),
            None => vec![Turn {
                role: if input.is_some() { SYSTEM } else { USER }.into(),
                content: join(texts),
            }],
        };
        let rendered: Result<Vec<_>, _> = turns
            .iter()
            .map(|turn| self.template.render(&turn.content, &row))
            .collect();
        let mut parts = json!([
            rendered?,
            loose_input,
            unnamed.map(|field| &row[field]).collect::<Vec<_>>()
        ]);
        let images = images::take(&mut parts);
        let (mut messages, mut is_fixed_so_far) = (Vec::new(), true);
        for (nth, turn) in turns.iter().enumerate() {
            let message = speaker(&turn.role)
                .unwrap_or(Speaker::User)
                .says(json::as_text(&parts[0][nth]));
            // Providers allow few cache marks, so the examples between get none.
            let is_shared = is_fixed_so_far
                && message.role != Speaker::Assistant
                && (nth == 0 || nth + 1 == turns.len());
            is_fixed_so_far &= message.text == turn.content;
            messages.push(if is_shared {
                message.sharing(&self.template.fixed_start(&turn.content))
            } else {
                message
            });
        }
        match conversation {
            Some(turns) => messages.extend(turns.into_iter().skip(self.old_prompt_turns)),
            None => {
                messages.extend(input.map(|_| {
                    Speaker::User.says(json::optional_text(&parts[1]).unwrap_or_default())
                }))
            }
        }
        let last = messages.pop();
        messages.extend(last.map(|last| last.with_images(&images)));
        Ok(messages)
    }
}

fn speaker(role: &str) -> Option<Speaker> {
    match role {
        SYSTEM => Some(Speaker::System),
        USER => Some(Speaker::User),
        "assistant" => Some(Speaker::Assistant),
        _ => None,
    }
}

/// `None` unless every turn is text and inline images, which all three APIs can take.
pub fn conversation(cell: &Value) -> Option<Vec<Message>> {
    let message = |turn: &Value| {
        let speaker = speaker(chat::role(turn)?)?;
        let (text, urls) = chat::content(turn)?;
        urls.iter()
            .all(|url| images::parts(url).is_some())
            .then(|| speaker.says(text).with_images(&urls))
    };
    chat::turns(cell)?.iter().map(message).collect()
}

/// The expected answers of all the rows, in lower case.
pub struct KnownAnswers(HashSet<String>);

impl KnownAnswers {
    pub fn new(expected: impl Iterator<Item = Value>) -> Self {
        let answers = expected.flat_map(|expected| members(&expected));
        Self(
            answers
                .filter(|answer| !answer.is_empty())
                .map(|answer| answer.to_lowercase())
                .collect(),
        )
    }

    /// Whether all of a reply that was cut off is exactly an answer. With none to go by, a cap of one
    /// token can only mean that one token is the answer.
    fn is_whole(&self, reply: &str, cap: Option<u64>) -> bool {
        let reply = reply.trim();
        self.0
            .contains(&reply.nfc().collect::<String>().to_lowercase())
            || json::parse(reply).is_ok_and(|value| value.is_object())
            || (self.0.is_empty() && cap == Some(1) && !reply.is_empty())
    }
}

pub struct ModelRunner {
    pub model: Arc<Model>,
    pub composer: Composer,
    pub known_answers: KnownAnswers,
    pub timeout: Duration,
}

#[async_trait]
impl Runner for ModelRunner {
    async fn run(&self, job: &Job) -> Result<Answer, Fault> {
        let prompt = join(&job.texts);
        let messages = self.composer.messages(&job.texts, &job.row.value);
        let messages = messages.map_err(|cause| {
            Severity::Permanent.fault(format!("cannot render the prompt: {cause}"))
        })?;
        let reply = self.model.complete(&messages, self.timeout).await?;
        let output = without_thinking(&reply.text, &prompt).unwrap_or_default();
        let cut_off = reply.finish == Finish::CutOff
            && !self.known_answers.is_whole(output, self.model.max_tokens());
        let error = match reply.finish {
            Finish::Whole => None,
            Finish::CutOff => cut_off.then(|| {
                format!("the task model's reply was cut off at its token cap ({TASK_MAX_TOKENS})")
            }),
            Finish::Aborted => Some("the service broke the task model's reply off".into()),
            Finish::Refused => Some("the task model refused".into()),
        };
        Ok(Answer {
            output: output.into(),
            error,
            cut_off: (cut_off || (reply.finish == Finish::Refused && output.trim().is_empty()))
                && job.rules.cut_offs_are_failures,
            usage: reply.usage,
            ..Answer::default()
        })
    }

    fn input(&self, job: &Job) -> Value {
        let messages = self
            .composer
            .messages(&job.texts, &job.row.value)
            .unwrap_or_default();
        let system = messages
            .first()
            .filter(|first| first.role == Speaker::System);
        let mut input = json!({ "model": self.model.label, "system": system.map(|system| &system.text), "user": messages.last().map(|last| &last.text) });
        if messages.len() > 2 {
            input["turns"] = messages[usize::from(system.is_some())..]
                .iter()
                .map(|turn| json!({ "role": turn.role, "text": turn.text }))
                .collect();
        }
        input
    }
}
