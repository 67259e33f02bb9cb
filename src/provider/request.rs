//! Each API's request.

use super::{Api, Message, Service, Speaker};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde_json::{Map, Value, json};

/// Above this cap, Anthropic expects a reply to outlast an idle connection.
const STREAM_ABOVE_TOKENS: u64 = 21_333;

impl Service {
    pub(super) fn request(&self, client: &Client, body: &Value) -> RequestBuilder {
        let path = match self.api {
            Api::Messages => "/v1/messages",
            Api::Responses => "/responses",
            Api::Chat => "/chat/completions",
        };
        let request = client
            .post(self.endpoint.url(path))
            .header(CONTENT_TYPE, "application/json");
        let request = match (&self.key, self.api) {
            (Some(key), Api::Messages) => request
                .header("x-api-key", key)
                .header("anthropic-version", "2023-06-01"),
            (Some(key), _) => request.bearer_auth(key),
            (None, _) => request,
        };
        request.body(body.to_string())
    }

    pub(super) fn body(
        &self,
        messages: &[Message],
        max_tokens: Option<u64>,
        settings: &Map<String, Value>,
    ) -> Value {
        let mut body = json!({ "model": self.name });
        crate::json::extend(&mut body, settings.clone().into());
        let (messages_field, cap_field) = match self.api {
            Api::Responses => ("input", "max_output_tokens"),
            Api::Chat if self.endpoint.base.host_str() == Some("api.openai.com") => {
                ("messages", "max_completion_tokens")
            }
            Api::Messages | Api::Chat => ("messages", "max_tokens"),
        };
        if let Some(cap) = max_tokens {
            body[cap_field] = cap.into();
            if self.api == Api::Messages && cap > STREAM_ABOVE_TOKENS {
                body["stream"] = true.into();
            }
        }
        let (system, turns): (Vec<_>, Vec<_>) = messages
            .iter()
            .partition(|message| self.api == Api::Messages && message.role == Speaker::System);
        if !system.is_empty() {
            body["system"] = system
                .iter()
                .map(|message| message.text.as_str())
                .collect::<Vec<_>>()
                .join("\n\n")
                .into();
        }
        body[messages_field] = turns
            .iter()
            .map(|turn| json!({ "role": turn.role, "content": turn.text }))
            .collect();
        body
    }
}
