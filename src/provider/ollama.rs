//! Ollama's own API. Its OpenAI-style one drops the start of a long prompt without a word.

use super::reply::finish;
use super::{Completion, Finish, Message};
use crate::data::chat::tool_calls;
use crate::json;
use crate::retry::Fault;
use crate::search::Usage;
use crate::sync::lock;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// The settings that are fields of a request. All others, such as `temperature` and `num_ctx`, are its options.
const FIELDS: [&str; 6] = [
    "format",
    "tools",
    "think",
    "keep_alive",
    "logprobs",
    "top_logprobs",
];
const ROOM_FOR_REPLY: usize = 8192;

/// The context size that each model has needed. All roles share it, since Ollama reloads a model whenever it changes.
static CONTEXT_SIZES: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

pub fn body(
    model: &str,
    messages: &[Message],
    max_tokens: Option<u64>,
    settings: &Map<String, Value>,
) -> Value {
    let turn = |message: &Message| {
        let images = Vec::from_iter(message.images.iter().map(|image| &image.data));
        json!({ "role": message.role, "content": message.text, "images": images })
    };
    let messages = Vec::from_iter(messages.iter().map(turn));
    let mut body = json!({ "model": model, "messages": messages, "stream": false, "truncate": false, "shift": false, "options": {} });
    if let Some(size) = lock(&CONTEXT_SIZES).get(model) {
        body["options"]["num_ctx"] = json!(size);
    }
    for (name, value) in settings.clone() {
        match name.as_str() {
            "options" => json::extend(&mut body["options"], value),
            // These are as Chat Completions has them.
            "response_format" if value["type"] == "text" => {}
            "response_format" => {
                body["format"] = value["json_schema"]
                    .get("schema")
                    .cloned()
                    .unwrap_or("json".into())
            }
            "reasoning_effort" => {
                body["think"] = if value == "none" { false.into() } else { value }
            }
            "stop" if value.is_string() => body["options"]["stop"] = json!([value]),
            field if FIELDS.contains(&field) => body[field] = value,
            option => body["options"][option] = value,
        }
    }
    if let Some(cap) = max_tokens {
        body["options"]["num_predict"] = cap.into();
    }
    body
}

pub fn completion(reply: &Value) -> Option<Completion> {
    let message = reply.get("message")?;
    let calls = tool_calls(message["tool_calls"].as_array().into_iter().flatten());
    Some(Completion {
        text: calls
            .or_else(|| json::optional_text(&message["content"]))
            .unwrap_or_default(),
        finish: finish(&reply["done_reason"]),
        usage: Usage {
            token_in: reply["prompt_eval_count"].as_u64(),
            token_out: reply["eval_count"].as_u64(),
            ..Usage::NONE
        },
    })
}

/// Raises the model's context size if this call ran out of it. True if the call should be sent again.
pub fn makes_room(
    model: &str,
    sent: &Value,
    messages: &[Message],
    outcome: &Result<Completion, Fault>,
) -> bool {
    let options = &sent["options"];
    let ran_out = match outcome {
        Ok(reply) => {
            reply.finish == Finish::CutOff
                && options["num_predict"]
                    .as_u64()
                    .is_none_or(|cap| reply.usage.token_out < Some(cap))
        }
        Err(fault) => fault.message.contains("exceed") && fault.message.contains("context"),
    };
    let tokens = messages
        .iter()
        .map(|message| message.text.len() / 2)
        .sum::<usize>();
    // The estimate can be too low, which a refusal shows.
    let refused = options["num_ctx"]
        .as_u64()
        .filter(|_| outcome.is_err())
        .map_or(0, |size| size as usize + 1);
    let needed = (tokens + ROOM_FOR_REPLY)
        .max(refused.min(2 * tokens + ROOM_FOR_REPLY))
        .next_power_of_two();
    let mut sizes = lock(&CONTEXT_SIZES);
    let is_short = ran_out && options["num_ctx"].as_u64() < Some(needed as u64);
    if is_short {
        let size = sizes.entry(model.into()).or_default();
        *size = needed.max(*size);
    }
    is_short
}
