//! Cells that hold a conversation.

use crate::json;
use serde_json::Value;

/// The turns of a cell that is a list of messages, in OpenAI's form or ShareGPT's. In a table, that
/// is a JSON text.
pub fn turns(cell: &Value) -> Option<Vec<Value>> {
    let is_turn = |turn: &Value| {
        role(turn).is_some()
            && ["content", "value", "tool_calls"]
                .iter()
                .any(|key| turn.get(key).is_some())
    };
    match cell {
        Value::String(text) if text.trim_start().starts_with('[') => {
            turns(&json::parse(text).ok().filter(Value::is_array)?)
        }
        Value::Array(turns) if !turns.is_empty() && turns.iter().all(is_turn) => {
            Some(turns.clone())
        }
        _ => None,
    }
}

pub fn role(turn: &Value) -> Option<&'static str> {
    match turn["role"]
        .as_str()
        .or(turn["from"].as_str())?
        .to_lowercase()
        .as_str()
    {
        "system" | "developer" => Some("system"),
        "user" | "human" => Some("user"),
        "assistant" | "gpt" | "ai" | "model" => Some("assistant"),
        "tool" | "function" => Some("tool"),
        _ => None,
    }
}

/// A turn's text, and the addresses of its images. `None` if it has anything else.
pub fn content(turn: &Value) -> Option<(String, Vec<String>)> {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    match turn.get("content").unwrap_or(&turn["value"]) {
        _ if turn["tool_calls"].get(0).is_some() => return None,
        Value::String(text) => texts.push(text.as_str()),
        parts => {
            for part in parts.as_array()? {
                let (image, source) = (&part["image_url"], &part["source"]);
                match (
                    part["text"].as_str(),
                    source["media_type"].as_str().zip(source["data"].as_str()),
                ) {
                    (Some(text), _) => texts.push(text),
                    (_, Some((kind, data))) => images.push(format!("data:{kind};base64,{data}")),
                    _ => images.push(image["url"].as_str().or(image.as_str())?.into()),
                }
            }
        }
    }
    Some((texts.join("\n"), images))
}

/// A final assistant turn is the expected answer.
pub fn final_answer(cell: &Value) -> Option<String> {
    let last = turns(cell)?
        .pop()
        .filter(|turn| role(turn) == Some("assistant"))?;
    Some(content(&last).map_or_else(|| last.to_string(), |(text, _)| text))
}

pub fn without_final_answer(cell: &Value) -> Option<Value> {
    let mut turns = turns(cell)?;
    while turns
        .pop_if(|turn| role(turn) == Some("assistant"))
        .is_some()
    {}
    Some(turns.into())
}

/// The named field, or with none, the end of a conversation in the row.
pub fn expected_answer(row: &Value, field: Option<&str>) -> Value {
    let ending = match field {
        Some(field) => final_answer(&row[field]),
        None => row
            .as_object()
            .and_then(|row| row.values().find_map(final_answer)),
    };
    ending.map_or_else(
        || field.map_or(Value::Null, |field| row[field].clone()),
        Value::from,
    )
}
