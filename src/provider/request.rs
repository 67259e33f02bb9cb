//! Each API's request.

use super::service::CacheMark;
use super::{Api, Message, Service, Speaker, ollama};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde_json::{Map, Value, json};
use std::sync::atomic::Ordering::Relaxed;

/// Above this cap, Anthropic expects a reply to outlast an idle connection.
const STREAM_ABOVE_TOKENS: u64 = 21_333;

impl Service {
    pub(super) fn request(&self, client: &Client, body: &Value) -> RequestBuilder {
        let path = match self.api {
            Api::Messages => "/v1/messages",
            Api::Responses => "/responses",
            Api::Chat => "/chat/completions",
            Api::Ollama => "/api/chat",
        };
        client
            .post(self.endpoint.url(path))
            .header(CONTENT_TYPE, "application/json")
            .headers(self.access.headers.clone())
            .body(body.to_string())
    }

    pub(super) fn body(
        &self,
        messages: &[Message],
        max_tokens: Option<u64>,
        settings: &Map<String, Value>,
    ) -> Value {
        if self.api == Api::Ollama {
            return ollama::body(&self.name, messages, max_tokens, settings);
        }
        let mut body = json!({ "model": self.name });
        // Otherwise each row is written to the cache, which costs more and is never read.
        if self.cache_mark == Some(CacheMark::OpenAi) {
            body["prompt_cache_options"] = json!({ "mode": "explicit" });
        }
        if self.declines_storage {
            body["store"] = false.into();
        }
        crate::json::extend(&mut body, settings.clone().into());
        let (messages_field, cap_field) = match self.api {
            Api::Responses => ("input", "max_output_tokens"),
            Api::Chat if self.refuses_max_tokens.load(Relaxed) => {
                ("messages", "max_completion_tokens")
            }
            _ => ("messages", "max_tokens"),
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
            body["system"] = self.system(settings.get("system"), &system);
        }
        body[messages_field] = turns
            .iter()
            .map(|turn| json!({ "role": turn.role, "content": self.content(turn) }))
            .collect();
        body
    }

    /// Anthropic's system prompt: that of the settings, and then the messages'.
    fn system(&self, in_settings: Option<&Value>, messages: &[&Message]) -> Value {
        let mut blocks = match in_settings {
            Some(Value::Array(blocks)) => blocks.clone(),
            Some(Value::String(text)) => vec![self.text_part(text)],
            _ => Vec::new(),
        };
        for message in messages {
            let (cached, rest) = self.split_for_cache(message);
            blocks.extend(cached);
            blocks.extend((!rest.is_empty()).then(|| self.text_part(rest)));
        }
        if blocks
            .iter()
            .any(|block| block["cache_control"].is_object())
        {
            return blocks.into();
        }
        let texts = blocks.iter().filter_map(|block| block["text"].as_str());
        texts.collect::<Vec<_>>().join("\n\n").into()
    }

    /// The cached part comes first, because a cache holds only what comes before anything that varies.
    fn content(&self, message: &Message) -> Value {
        let (cached, rest) = self.split_for_cache(message);
        if cached.is_none() && message.images.is_empty() {
            return rest.into();
        }
        let mut parts = Vec::from_iter(cached);
        for image in &message.images {
            let url = format!("data:{};base64,{}", image.media_type, image.data);
            let source =
                json!({ "type": "base64", "media_type": image.media_type, "data": image.data });
            parts.push(match self.api {
                Api::Messages => json!({ "type": "image", "source": source }),
                Api::Responses => {
                    json!({ "type": "input_image", "image_url": url, "detail": "auto" })
                }
                Api::Chat | Api::Ollama => {
                    json!({ "type": "image_url", "image_url": { "url": url } })
                }
            });
        }
        parts.extend((!rest.is_empty()).then(|| self.text_part(rest)));
        parts.into()
    }

    fn split_for_cache<'a>(&self, message: &'a Message) -> (Option<Value>, &'a str) {
        let Some(((shared, rest), mark)) = message.cacheable().zip(self.cache_mark) else {
            return (None, &message.text);
        };
        let mut part = self.text_part(shared);
        match mark {
            CacheMark::Anthropic => part["cache_control"] = json!({ "type": "ephemeral" }),
            CacheMark::OpenAi => part["prompt_cache_breakpoint"] = json!({ "mode": "explicit" }),
        }
        (Some(part), rest)
    }

    fn text_part(&self, text: &str) -> Value {
        let kind = match self.api {
            Api::Responses => "input_text",
            _ => "text",
        };
        json!({ "type": kind, "text": text })
    }
}
