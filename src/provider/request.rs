//! Each API's request.

use super::{Api, Message, Service, Speaker};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde_json::{Map, Value, json};

/// Above this cap, Anthropic expects a reply to outlast an idle connection.
const STREAM_ABOVE_TOKENS: u64 = 21_333;

impl Api {
    /// The field of a request that holds a reply to a JSON schema, and its value.
    pub(super) fn structured_output(self, schema: &Value) -> (&'static str, Value) {
        let named = json!({ "name": "reply", "strict": true, "schema": schema });
        match self {
            Self::Messages => (
                "output_config",
                json!({ "format": { "type": "json_schema", "schema": schema } }),
            ),
            Self::Responses => (
                "text",
                json!({ "format": crate::json::merged(json!({ "type": "json_schema" }), named) }),
            ),
            Self::Chat => (
                "response_format",
                json!({ "type": "json_schema", "json_schema": named }),
            ),
        }
    }

    fn content(self, message: &Message) -> Value {
        if message.images.is_empty() {
            return message.text.as_str().into();
        }
        let mut parts = Vec::new();
        for image in &message.images {
            let url = format!("data:{};base64,{}", image.media_type, image.data);
            let source =
                json!({ "type": "base64", "media_type": image.media_type, "data": image.data });
            parts.push(match self {
                Self::Messages => json!({ "type": "image", "source": source }),
                Self::Responses => json!({ "type": "input_image", "image_url": url }),
                Self::Chat => json!({ "type": "image_url", "image_url": { "url": url } }),
            });
        }
        if !message.text.is_empty() {
            let kind = if self == Self::Responses {
                "input_text"
            } else {
                "text"
            };
            parts.push(json!({ "type": kind, "text": message.text }));
        }
        parts.into()
    }
}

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
            .map(|turn| json!({ "role": turn.role, "content": self.api.content(turn) }))
            .collect();
        body
    }
}
