//! A model object of the host's, such as one from the Vercel AI SDK.

use super::failure::starts_with_spent_quota;
use super::{Completion, Finish, Message};
use crate::host::Callbacks;
use crate::retry::{Fault, Severity, UsageMeter, says_content_is_refused, says_quota_is_spent};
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

impl Hosted {
    pub(super) async fn send(
        &self,
        messages: &[Message],
        max_tokens: Option<u64>,
        settings: &Map<String, Value>,
    ) -> Result<Completion, Fault> {
        let messages: Vec<_> = messages.iter().map(for_host).collect();
        let request = json!({ "role": self.role, "messages": messages, "maxTokens": max_tokens, "settings": settings });
        let reply = self
            .callbacks
            .call("model", request, &UsageMeter::default())
            .await
            .map_err(|thrown| {
                let status = thrown.status;
                // With no status, the error is not a provider's.
                let is_spent = status.is_some()
                    && (says_quota_is_spent(&thrown.labels)
                        || starts_with_spent_quota(&thrown.message));
                let fault = Fault::from(thrown);
                let severity = match (fault.severity, status) {
                    _ if is_spent => Severity::Fatal,
                    (Severity::Transient, Some(403)) if says_content_is_refused(&fault.message) => {
                        Severity::Permanent
                    }
                    (Severity::Transient, Some(401..=403)) => Severity::Fatal,
                    (Severity::Transient, Some(404)) => Severity::Permanent,
                    (severity, _) => severity,
                };
                Fault { severity, ..fault }
            })?;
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
            text: reply.text,
            finish,
            usage,
        })
    }
}
