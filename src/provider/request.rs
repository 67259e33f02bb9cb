//! Each API's request.

use super::{Api, Model};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

/// Above this cap, Anthropic expects a reply to outlast an idle connection.
const STREAM_ABOVE_TOKENS: u64 = 21_333;

impl Model {
    pub(super) fn request(
        &self,
        client: &Client,
        system: Option<&str>,
        user: &str,
    ) -> RequestBuilder {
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
        request.body(self.body(system, user).to_string())
    }

    fn body(&self, system: Option<&str>, user: &str) -> Value {
        let mut body = json!({ "model": self.name });
        let mut messages = vec![json!({ "role": "user", "content": user })];
        let (messages_field, cap_field) = match self.api {
            Api::Responses => ("input", "max_output_tokens"),
            Api::Chat if self.endpoint.base.host_str() == Some("api.openai.com") => {
                ("messages", "max_completion_tokens")
            }
            Api::Messages | Api::Chat => ("messages", "max_tokens"),
        };
        crate::json::extend(&mut body, self.settings.clone().into());
        match system {
            Some(system) if self.api == Api::Messages => body["system"] = system.into(),
            Some(system) => messages.insert(0, json!({ "role": "system", "content": system })),
            None => {}
        }
        if let Some(cap) = self.max_tokens {
            body[cap_field] = cap.into();
            if self.api == Api::Messages && cap > STREAM_ABOVE_TOKENS {
                body["stream"] = true.into();
            }
        }
        body[messages_field] = messages.into();
        body
    }
}
