//! Cells that hold a conversation.

use super::path::parsed;
use serde_json::{Value, json};

/// A turn in OpenAI's form, from that or ShareGPT's, Gemini's or one of LangChain's.
fn turn(given: &Value) -> Option<Value> {
    let inner = given.get("kwargs").or(given.get("data")).unwrap_or(given);
    // The Responses API has a model's thinking and its calls as items of their own.
    if let Some("reasoning" | "function_call") = given["type"].as_str() {
        return Some(json!({ "role": "assistant", "tool_calls": [given] }));
    }
    let class = given["id"]
        .as_array()
        .and_then(|path| path.last())
        .unwrap_or(&Value::Null);
    let names = [
        &inner["role"],
        &given["from"],
        &given["type"],
        class,
        &given[0],
    ];
    let role = names
        .into_iter()
        .find_map(|name| role_named(name.as_str()?))
        .or(given.get("parts").and(Some("user")))?;
    let pairs_text = given
        .as_array()
        .filter(|pair| pair.len() == 2)
        .map(|pair| &pair[1]);
    let content = ["content", "value", "parts"]
        .iter()
        .find_map(|key| inner.get(key))
        .or(pairs_text);
    let calls = inner.get("tool_calls").cloned().or(inner
        .get("function_call")
        .filter(|call| call.is_object())
        .map(|call| json!([call])));
    (content.is_some() || calls.is_some())
        .then(|| json!({ "role": role, "content": content, "tool_calls": calls }))
}

/// Where the list of messages is in a cell, as a JSON pointer.
fn place_of_list(cell: &Value) -> Option<&'static str> {
    let is_chat = |list: &Value| {
        let items = list.as_array().map_or(&[][..], Vec::as_slice);
        items.first().is_some_and(|first| turn(first).is_some())
            && items
                .iter()
                .all(|item| item.is_object() || turn(item).is_some())
    };
    ["", "/messages", "/contents"]
        .into_iter()
        .chain(cell.get(1).is_none().then_some("/0"))
        .find(|place| cell.pointer(place).is_some_and(is_chat))
}

/// The turns of a cell that is a list of messages. In a table, that is a JSON text. An item of an unknown kind counts as a tool's.
pub fn turns(cell: &Value) -> Option<Vec<Value>> {
    let parsed = parsed(cell);
    let cell = parsed.as_ref().unwrap_or(cell);
    let items = cell.pointer(place_of_list(cell)?)?.as_array()?.iter();
    Some(
        items
            .map(|item| turn(item).unwrap_or(json!({ "role": "tool" })))
            .collect(),
    )
}

pub fn role(turn: &Value) -> Option<&str> {
    turn["role"].as_str()
}

pub fn role_named(name: &str) -> Option<&'static str> {
    match name
        .to_lowercase()
        .trim_end_matches("chunk")
        .trim_end_matches("message")
    {
        "system" | "developer" => Some("system"),
        "user" | "human" => Some("user"),
        "assistant" | "gpt" | "ai" | "model" | "function_call" => Some("assistant"),
        "tool" | "function" | "observation" => Some("tool"),
        _ => None,
    }
}

/// A turn's text, and the addresses of its images. `None` if it has anything else.
pub fn content(turn: &Value) -> Option<(String, Vec<String>)> {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    match &turn["content"] {
        _ if turn["tool_calls"].get(0).is_some() => return None,
        Value::String(text) => texts.push(text.as_str()),
        parts => {
            let is_thinking = |part: &&Value| {
                part["thought"] == true
                    || ["thinking", "redacted_thinking", "reasoning"]
                        .iter()
                        .any(|kind| part["type"] == *kind)
            };
            for part in parts.as_array()?.iter().filter(|part| !is_thinking(part)) {
                let image = &part["image_url"];
                let source = ["source", "inlineData", "inline_data"]
                    .iter()
                    .find_map(|key| part.get(key))
                    .unwrap_or(&Value::Null);
                let kind = ["media_type", "mimeType", "mime_type"]
                    .iter()
                    .find_map(|key| source[key].as_str());
                match (
                    part["text"].as_str().or(part.as_str()),
                    kind.zip(source["data"].as_str()),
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
    let parts = [&last["tool_calls"], &last["content"]]
        .into_iter()
        .filter_map(Value::as_array)
        .flatten();
    tool_calls(parts)
        .or_else(|| Some(content(&last).map_or_else(|| last.to_string(), |(text, _)| text)))
}

/// The tool calls among a reply's parts, in any API's form, as JSON: `{"name", "arguments"}`, or a list of those.
pub fn tool_calls<'a>(parts: impl Iterator<Item = &'a Value>) -> Option<String> {
    let is_call = |part: &&Value| {
        part["type"].as_str().is_none_or(|kind| {
            [
                "function",
                "function_call",
                "tool_use",
                "tool_call",
                "tool-call",
            ]
            .contains(&kind)
        })
    };
    let call = |part: &Value| {
        let call = part
            .get("function")
            .or(part.get("functionCall"))
            .unwrap_or(part);
        let given = ["arguments", "input", "args"]
            .iter()
            .find_map(|key| call.get(key))
            .filter(|given| *given != "");
        let arguments = given.map_or(json!({}), |given| {
            parsed(given).unwrap_or_else(|| given.clone())
        });
        Some(
            json!({ "name": call["name"].as_str().or(call["toolName"].as_str())?, "arguments": arguments }),
        )
    };
    match &Vec::from_iter(parts.filter(is_call).filter_map(call))[..] {
        [] => None,
        [only] => Some(only.to_string()),
        several => Some(json!(several).to_string()),
    }
}

pub fn without_final_answer(cell: &Value) -> Option<Value> {
    let roles = turns(cell)?;
    let mut given = parsed(cell).unwrap_or_else(|| cell.clone());
    let answers = roles
        .iter()
        .rev()
        .take_while(|turn| role(turn) == Some("assistant"));
    let place = place_of_list(&given)?;
    given
        .pointer_mut(place)?
        .as_array_mut()?
        .truncate(roles.len() - answers.count());
    Some(given)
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
