//! A model object of the host's, such as one from the Vercel AI SDK.

use super::failure::classify;
use super::{Completion, Finish, Message};
use crate::data::chat::tool_calls;
use crate::host::{Callbacks, Thrown};
use crate::retry::{Fault, Severity, UsageMeter};
use crate::search::Usage;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::sync::Arc;

pub struct Hosted {
    pub callbacks: Arc<dyn Callbacks>,
    /// `task`, `baseline`, `judge` or `reflection`.
    pub role: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    text: String,
    tool_calls: Vec<Value>,
    finish_reason: String,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cached_input_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

/// The text goes in two parts, of which the first is worth caching, and may be empty.
fn for_host(message: &Message) -> Value {
    let (shared, rest) = message.cacheable().unwrap_or(("", &message.text));
    json!({ "role": message.role, "shared": shared, "rest": rest, "images": message.images })
}

/// A provider's error means the same as it does over HTTP. One with no status is not a provider's.
fn fault(thrown: Thrown) -> Fault {
    let Some(status) = thrown.status else {
        return thrown.into();
    };
    let body = crate::json::parse(&thrown.body)
        .unwrap_or_else(|_| json!({ "type": thrown.labels, "message": thrown.message }));
    let (over_http, own) = (
        classify(status, &Default::default(), &body, "its key"),
        Fault::from(thrown),
    );
    Fault {
        severity: over_http.severity,
        wait: own.wait.or(over_http.wait),
        ..own
    }
}

impl Hosted {
    pub(super) async fn send(
        &self,
        messages: &[Message],
        max_tokens: Option<u64>,
        settings: &Map<String, Value>,
        has_breakpoints: bool,
    ) -> Result<Completion, Fault> {
        let messages: Vec<_> = messages.iter().map(for_host).collect();
        let request = json!({ "role": self.role, "messages": messages, "maxTokens": max_tokens, "settings": settings, "hasBreakpoints": has_breakpoints });
        let reply = self
            .callbacks
            .call("model", request, &UsageMeter::default())
            .await
            .map_err(fault)?;
        let reply: Reply = serde_json::from_value(reply).map_err(|cause| {
            Severity::Fatal.fault(format!(
                "gave a reply that is not a language model's: {cause}"
            ))
        })?;
        let finish = match reply.finish_reason.as_str() {
            "stop" | "tool-calls" | "unknown" => Finish::Whole,
            "length" => Finish::CutOff,
            "content-filter" => Finish::Refused,
            _ => Finish::Aborted,
        };
        let usage = Usage {
            token_in: reply.input_tokens,
            token_out: reply.output_tokens,
            token_cached: reply.cached_input_tokens.filter(|count| *count > 0),
            token_cache_write: reply.cache_write_tokens.filter(|count| *count > 0),
            ..Usage::NONE
        };
        Ok(Completion {
            text: tool_calls(reply.tool_calls.iter()).unwrap_or(reply.text),
            finish,
            usage,
        })
    }
}
