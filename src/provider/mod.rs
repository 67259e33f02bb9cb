//! Calls to language models: over Anthropic's Messages, OpenAI's Responses, Chat Completions and Ollama's API, or
//! through an object of the host's.

mod access;
mod catalog;
mod estimate;
mod failure;
mod hosted;
mod message;
mod ollama;
mod reply;
mod reply_shape;
mod request;
mod service;
mod thinking;

pub use catalog::{
    ModelChoice, ModelRole, Providers, has_breakpoints, is_anthropics, likely_provider,
};
pub use hosted::Hosted;
pub use message::{Message, Speaker};
pub use reply::{Completion, Finish};
pub use reply_shape::{Schema, Tools};
pub use thinking::without_thinking;

use crate::retry::{Fault, Severity, within};
use serde_json::{Map, Value, json};
use service::{Api, Service};
use std::time::Duration;

enum Transport {
    Http(Box<Service>),
    Hosted(Hosted),
}

pub struct Model {
    /// As the user wrote it.
    pub label: String,
    transport: Transport,
    max_tokens: Option<u64>,
    settings: Map<String, Value>,
}

impl Model {
    pub fn reports_cost(&self) -> bool {
        matches!(self.transport, Transport::Http(_)) && self.label.starts_with("openrouter/")
    }

    /// Its server, unless it is the host's object.
    pub fn url(&self) -> Option<&str> {
        match &self.transport {
            Transport::Http(service) => Some(service.endpoint.base.as_str()),
            Transport::Hosted(_) => None,
        }
    }

    pub fn max_tokens(&self) -> Option<u64> {
        self.max_tokens
    }

    /// All that is known to be sent, beside the messages. It holds keys, so it is only ever hashed.
    pub fn identity(&self) -> Value {
        let headers: Vec<_> = match &self.transport {
            Transport::Http(service) => (service.access.headers.iter())
                .map(|(name, value)| (name.as_str(), value.as_bytes()))
                .collect(),
            Transport::Hosted(_) => Vec::new(),
        };
        json!([
            self.label,
            self.url(),
            headers,
            self.max_tokens,
            self.settings
        ])
    }

    /// One try.
    pub async fn complete(
        &self,
        messages: &[Message],
        timeout: Duration,
    ) -> Result<Completion, Fault> {
        self.complete_as(messages, None, timeout).await
    }

    /// With a JSON schema, this asks for structured output.
    pub async fn complete_as(
        &self,
        messages: &[Message],
        schema: Option<&Value>,
        timeout: Duration,
    ) -> Result<Completion, Fault> {
        let settings = schema.map_or_else(
            || self.settings.clone(),
            |schema| self.settings_with(schema, false),
        );
        let outcome = match &self.transport {
            Transport::Http(service) => {
                service
                    .send(messages, self.max_tokens, &settings, timeout)
                    .await
            }
            Transport::Hosted(hosted) => {
                within(
                    timeout,
                    hosted.send(
                        messages,
                        self.max_tokens,
                        &settings,
                        has_breakpoints(&self.label),
                    ),
                )
                .await
            }
        };
        let mut completion = outcome.map_err(|mut fault| {
            if fault.severity == Severity::TimedOut || fault.usage.unreported.is_some() {
                if fault.severity == Severity::TimedOut {
                    fault.usage.token_out = Some(
                        self.max_tokens
                            .unwrap_or(u64::MAX)
                            .min(estimate::TIMED_OUT_TOKENS),
                    );
                }
                estimate::fill_in_tokens(messages, "", &mut fault.usage);
                fault.usage.unreported = None;
            }
            fault
        })?;
        estimate::fill_in_tokens(messages, &completion.text, &mut completion.usage);
        if completion.finish == Finish::Aborted {
            return Err(Severity::Transient
                .fault("got a reply that the service broke off")
                .costing(completion.usage));
        }
        Ok(completion)
    }
}
