//! Each API's reply.

use super::Api;
use crate::data::chat::tool_calls;
use crate::json;
use crate::search::Usage;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Whole,
    CutOff,
    Refused,
    /// The service broke the reply off, or gave a reason that is not known to mean that it is whole.
    Aborted,
}

#[derive(Debug)]
pub struct Completion {
    pub text: String,
    pub finish: Finish,
    pub usage: Usage,
}

/// The error is the provider's own, which can come with an HTTP 200.
pub(super) fn parse(api: Api, body: &str, cap: Option<u64>) -> Result<Completion, Value> {
    let reply = match json::parse(body) {
        Ok(reply) => reply,
        Err(_) if api == Api::Messages && body.contains("data:") => gather_stream(body)?,
        Err(cause) => return Err(format!("the reply is not JSON ({cause})").into()),
    };
    if let Some(failed) = [&reply, &reply["choices"][0]]
        .into_iter()
        .find(|part| !part["error"].is_null())
    {
        return Err(failed.clone());
    }
    let completion = match api {
        Api::Messages => message(&reply),
        Api::Responses => response(&reply, cap),
        Api::Chat => chat(&reply),
        Api::Ollama => super::ollama::completion(&reply),
    };
    completion.ok_or_else(|| "the reply is not in this API's format".into())
}

fn of_type<'a>(parts: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    parts
        .as_array()
        .into_iter()
        .flatten()
        .filter(move |part| part["type"] == kind)
}

fn texts<'a>(parts: impl Iterator<Item = &'a Value>) -> String {
    parts.filter_map(|part| part["text"].as_str()).collect()
}

/// What a stop reason of any of the APIs means. A server that gives none has nothing to report.
pub(super) fn finish(reason: &Value) -> Finish {
    let reason = reason.as_str().unwrap_or_default().to_lowercase();
    let word = reason.split([':', ' ']).next().unwrap_or_default();
    match word {
        "" | "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "end" | "complete"
        | "completed" | "tool_calls" | "tool_use" | "function_call" => Finish::Whole,
        "length"
        | "max_tokens"
        | "max_output_tokens"
        | "model_length"
        | "model_context_window_exceeded" => Finish::CutOff,
        "refusal"
        | "content_filter"
        | "safety"
        | "recitation"
        | "prohibited_content"
        | "blocklist"
        | "spii"
        | "sensitive"
        | "guardrail_intervened" => Finish::Refused,
        _ => Finish::Aborted,
    }
}

fn usage(reply: &Value, inputs: &[&str], output: &str) -> Usage {
    let usage = &reply["usage"];
    let token_in = inputs
        .iter()
        .filter_map(|field| usage[field].as_u64())
        .reduce(u64::saturating_add);
    // Gemini leaves thinking out of its output tokens, and counts it only in the total.
    let beyond_input = usage["total_tokens"]
        .as_u64()
        .zip(token_in)
        .map(|(total, input)| total.saturating_sub(input));
    // OpenRouter reports what a call cost. With the user's own key, that is only its fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
    let cost_usd = match usage["is_byok"].as_bool() {
        Some(true) => upstream.map(|upstream| upstream + usage["cost"].as_f64().unwrap_or(0.0)),
        _ => usage["cost"].as_f64(),
    };
    let cache = |anthropics: &str, others: &str| {
        let places = [
            &usage[anthropics],
            &usage["input_tokens_details"][others],
            &usage["prompt_tokens_details"][others],
        ];
        places
            .into_iter()
            .filter_map(Value::as_u64)
            .find(|count| *count > 0)
    };
    Usage {
        token_in,
        token_cached: cache("cache_read_input_tokens", "cached_tokens"),
        token_cache_write: cache("cache_creation_input_tokens", "cache_write_tokens"),
        token_out: usage[output].as_u64().max(beyond_input),
        cost_usd,
        ..Usage::NONE
    }
}

fn message(reply: &Value) -> Option<Completion> {
    let calls = tool_calls(reply["content"].as_array()?.iter());
    Some(Completion {
        text: calls.unwrap_or_else(|| texts(of_type(&reply["content"], "text"))),
        finish: finish(&reply["stop_reason"]),
        usage: usage(
            reply,
            &[
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
            ],
            "output_tokens",
        ),
    })
}

fn response(reply: &Value, cap: Option<u64>) -> Option<Completion> {
    let output = reply["output"]
        .as_array()
        .filter(|_| reply["status"] != "failed")?;
    let parts = |kind| {
        let answers =
            of_type(&reply["output"], "message").filter(|message| message["phase"] != "commentary");
        answers.flat_map(move |message| of_type(&message["content"], kind))
    };
    let usage = usage(reply, &["input_tokens"], "output_tokens");
    let refused = parts("refusal").next().is_some()
        || reply["incomplete_details"]["reason"] == "content_filter";
    // llama.cpp says `completed` even when it stopped at the cap.
    let at_cap = usage
        .token_out
        .zip(cap)
        .is_some_and(|(used, cap)| used >= cap);
    Some(Completion {
        text: tool_calls(output.iter()).unwrap_or_else(|| texts(parts("output_text"))),
        finish: if refused {
            Finish::Refused
        } else if reply["status"] == "incomplete" || at_cap {
            Finish::CutOff
        } else {
            finish(&reply["status"])
        },
        usage,
    })
}

fn chat(reply: &Value) -> Option<Completion> {
    let choice = reply["choices"].get(0)?;
    let (content, stop) = (&choice["message"]["content"], &choice["finish_reason"]);
    let refused = choice["message"]["refusal"]
        .as_str()
        .is_some_and(|text| !text.is_empty());
    let calls = tool_calls(
        choice["message"]["tool_calls"]
            .as_array()
            .into_iter()
            .flatten(),
    );
    Some(Completion {
        text: calls
            .or(content.as_str().map(String::from))
            .unwrap_or_else(|| texts(of_type(content, "text"))),
        finish: if refused {
            Finish::Refused
        } else {
            finish(stop)
        },
        usage: usage(reply, &["prompt_tokens"], "completion_tokens"),
    })
}

/// Anthropic's event stream, as the message that it adds up to.
fn gather_stream(body: &str) -> Result<Value, Value> {
    let (mut text, mut stop_reason, mut usage) = (String::new(), Value::Null, json!({}));
    // Each block that calls a tool, with the JSON of its input so far.
    let mut calls: Vec<(Value, String)> = Vec::new();
    for mut event in body
        .lines()
        .filter_map(|line| json::parse(line.strip_prefix("data:")?).ok())
    {
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => json::extend(&mut usage, event["message"]["usage"].clone()),
            "content_block_start" if event["content_block"]["name"].is_string() => {
                calls.push((event["content_block"].take(), String::new()))
            }
            "content_block_delta" if event["delta"]["type"] == "input_json_delta" => {
                if let Some((_, input)) = calls.last_mut() {
                    *input += event["delta"]["partial_json"].as_str().unwrap_or_default();
                }
            }
            "content_block_start" => {
                text += event["content_block"]["text"].as_str().unwrap_or_default()
            }
            "content_block_delta" => text += event["delta"]["text"].as_str().unwrap_or_default(),
            "message_delta" => {
                stop_reason = event["delta"]["stop_reason"].clone();
                if let Value::Object(mut counts) = event["usage"].take() {
                    counts.retain(|_, count| !count.is_null());
                    json::extend(&mut usage, counts.into());
                }
            }
            "message_stop" => {
                let calls = calls
                    .into_iter()
                    .map(|(call, input)| json::merged(call, json!({ "input": input })));
                let content =
                    Vec::from_iter(calls.chain([json!({ "type": "text", "text": text })]));
                return Ok(
                    json!({ "content": content, "stop_reason": stop_reason, "usage": usage }),
                );
            }
            "error" => return Err(event),
            _ => {}
        }
    }
    Err("the stream ended before the message did".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(api: Api, reply: Value) -> (String, Finish) {
        let completion = parse(api, &reply.to_string(), Some(50)).unwrap();
        (completion.text, completion.finish)
    }

    #[test]
    fn only_the_answer_is_text() {
        let blocks = json!([{"type": "thinking", "text": "no"}, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]);
        assert_eq!(
            read(Api::Messages, json!({"content": blocks})),
            ("ab".into(), Finish::Whole)
        );
        let message = |phase, text| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
        let output = [message("commentary", "no"), message("final_answer", "yes")];
        assert_eq!(
            read(Api::Responses, json!({"output": output, "error": null})).0,
            "yes"
        );
        assert_eq!(
            read(
                Api::Chat,
                json!({"choices": [{"message": {"content": null}}]})
            )
            .0,
            ""
        );
    }

    #[test]
    fn a_tool_call_is_the_same_output_on_every_api() {
        let (wanted, arguments) = (
            r#"{"name":"wake","arguments":{"hour":7}}"#,
            r#"{"hour": 7}"#,
        );
        let block = json!({"type": "tool_use", "name": "wake", "input": {"hour": 7}});
        let call = json!({"function": {"name": "wake", "arguments": arguments}});
        for (api, reply) in [
            (
                Api::Messages,
                json!({"content": [{"type": "text", "text": "On it."}, block]}),
            ),
            (
                Api::Responses,
                json!({"output": [{"type": "function_call", "name": "wake", "arguments": arguments}]}),
            ),
            (
                Api::Chat,
                json!({"choices": [{"message": {"tool_calls": [call]}}]}),
            ),
            (
                Api::Ollama,
                json!({"message": {"content": "", "tool_calls": [call]}}),
            ),
        ] {
            assert_eq!(read(api, reply).0, wanted);
        }
        let piece = |json| json!({"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": json}});
        let start = json!({"type": "content_block_start", "content_block": {"type": "tool_use", "name": "wake", "input": {}}});
        let events = [
            start,
            piece(&arguments[..4]),
            piece(&arguments[4..]),
            json!({"type": "message_stop"}),
        ];
        let stream = events.map(|event| format!("data: {event}\n\n")).concat();
        assert_eq!(parse(Api::Messages, &stream, None).unwrap().text, wanted);
    }

    #[test]
    fn each_api_shows_a_cut_off_or_a_refusal() {
        let cases = [
            (
                Api::Messages,
                json!({"content": [], "stop_reason": "model_context_window_exceeded"}),
                Finish::CutOff,
            ),
            (
                Api::Messages,
                json!({"content": [], "stop_reason": "refusal"}),
                Finish::Refused,
            ),
            (
                Api::Responses,
                json!({"output": [], "status": "incomplete"}),
                Finish::CutOff,
            ),
            (
                Api::Responses,
                json!({"output": [], "status": "completed", "usage": {"output_tokens": 50}}),
                Finish::CutOff,
            ),
            (
                Api::Responses,
                json!({"output": [{"type": "message", "content": [{"type": "refusal"}]}]}),
                Finish::Refused,
            ),
            (
                Api::Chat,
                json!({"choices": [{"finish_reason": "length"}]}),
                Finish::CutOff,
            ),
            (
                Api::Chat,
                json!({"choices": [{"message": {"refusal": "no"}}]}),
                Finish::Refused,
            ),
        ];
        for (api, reply, finish) in cases {
            assert_eq!(read(api, reply).1, finish);
        }
    }

    #[test]
    fn a_stream_counts_only_if_it_reaches_its_end() {
        let events = [
            r#"{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":2}}}"#,
            r#"{"type":"ping"}"#,
            r#"{"type":"content_block_delta","delta":{"type":"text_delta","text":"hi"}}"#,
            r#"{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"output_tokens":3}}"#,
        ];
        let stream = |last: &str| {
            events
                .iter()
                .chain([&last])
                .map(|event| format!("data: {event}\r\n\r\n"))
                .collect::<String>()
        };
        let whole = parse(Api::Messages, &stream(r#"{"type":"message_stop"}"#), None).unwrap();
        assert_eq!(
            (
                whole.text.as_str(),
                whole.usage.token_in,
                whole.usage.token_out
            ),
            ("hi", Some(7), Some(3))
        );
        assert!(parse(Api::Messages, &stream("{}"), None).is_err());
        assert_eq!(
            parse(
                Api::Messages,
                &stream(r#"{"type":"error","error":1}"#),
                None
            )
            .unwrap_err()["error"],
            1
        );
    }
}
