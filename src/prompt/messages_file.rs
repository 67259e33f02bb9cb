//! A list of messages in JSON or YAML, alone or under `messages`, as in GitHub's `.prompt.yml`.

use super::Turn;
use super::file::{Found, MessageStyle, Part};
use crate::text::regex;
use regex_lite::Regex;
use saphyr::{LoadableYamlNode, MarkedYamlOwned as Node};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

/// A JSON or YAML file with one of these is meant as a chat, so it is refused if it is not one.
static OF_A_CHAT: LazyLock<Regex> = regex!(
    r#"(?m)^(?:messages|testData):|\b(?:role|type)"?\s*:\s*["']?(?:system|developer|user|human|assistant)\b|"messages"\s*:\s*\[\s*\{|^\s*\[\s*\{[^{}]*"role""#
);
/// From the end of a key to its value, and then the header of a block, if it is one.
static TO_VALUE: LazyLock<Regex> = regex!(r"^\s*:\s*(?:[&!]\S+\s+)*([|>][^\r\n]*)?");

static QUOTED: LazyLock<Regex> = regex!(r#"(?s)^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')"#);

const NOT_A_MESSAGE: &str = "each message needs a \"role\", and a \"content\" that is one text";

/// `None` if it is some other file.
pub fn read(extension: &str, content: &str) -> Option<Result<Found, String>> {
    match extension {
        _ if !OF_A_CHAT.is_match(content) => None,
        "json" => Some(json(content)),
        "yml" | "yaml" => Some(yaml(content)),
        // Any other file, such as `best.txt`, is a chat only if all of it is one.
        _ => json(content)
            .or_else(|_| yaml(content))
            .ok()
            .filter(|found| !found.parts.is_empty())
            .map(Ok),
    }
}

fn json(content: &str) -> Result<Found, String> {
    type Object<'a> = BTreeMap<String, &'a RawValue>;
    let invalid =
        |error: serde_json::Error| format!("it is not a list of messages in JSON: {error}");
    let (mut found, mut list) = (Found::default(), content);
    if content.trim_start().starts_with('{') {
        let mut settings: Object = serde_json::from_str(content).map_err(invalid)?;
        list = settings
            .remove("messages")
            .ok_or("it has no \"messages\" at its top")?
            .get();
        found.ignored.extend(settings.into_keys());
    }
    let place_of = |raw: &RawValue| {
        let start = raw.get().as_ptr().addr() - content.as_ptr().addr();
        start..start + raw.get().len()
    };
    for whole in serde_json::from_str::<Vec<&RawValue>>(list).map_err(invalid)? {
        let mut message: Object = serde_json::from_str(whole.get()).map_err(|_| NOT_A_MESSAGE)?;
        found.style = Some(json_style(content, place_of(whole).start));
        let (role, text) = message
            .remove("role")
            .zip(message.remove("content"))
            .ok_or(NOT_A_MESSAGE)?;
        let string =
            |raw: &RawValue| serde_json::from_str::<String>(raw.get()).map_err(|_| NOT_A_MESSAGE);
        found.parts.push(Part {
            role: Some(string(role)?),
            value: string(text)?,
            place: place_of(text),
            message: place_of(whole),
            quote: Box::new(|text| vec![serde_json::Value::from(text).to_string()]),
        });
        found.ignored.extend(message.into_keys());
    }
    Ok(found)
}

/// What stands before this place on its line.
fn line_before(content: &str, place: usize) -> &str {
    content[..place].rsplit('\n').next().unwrap_or_default()
}

/// For a list in brackets, one of whose messages starts at `start`.
fn json_style(content: &str, start: usize) -> MessageStyle {
    MessageStyle {
        write: Box::new(|turn| {
            format!(
                r#"{{ "role": "{}", "content": {} }}"#,
                turn.role,
                quoted(&turn.content)
            )
        }),
        separator: match line_before(content, start) {
            indent if indent.trim().is_empty() => format!(",\n{indent}"),
            _ => ", ".into(),
        },
    }
}

/// Where a message stands, from its dash to the end of its last line, and how to write another like it.
fn yaml_message(content: &str, message: &Node) -> (Range<usize>, MessageStyle) {
    let start = offset(content, message.span.start);
    let before = &content[..start];
    let dash = before.trim_end().strip_suffix('-').map(str::len);
    let Some(dash) = dash else {
        let end = offset(content, message.span.end);
        let end = end + usize::from(content[end..].starts_with('}'));
        return (start..end, json_style(content, start));
    };
    let indent = " ".repeat(line_before(content, dash).len());
    let mut lines = content[dash..].split_inclusive('\n');
    let first = lines.next().unwrap_or_default();
    let inner =
        lines.take_while(|line| line.trim().is_empty() || line.starts_with(&format!("{indent} ")));
    let length = first.len() + inner.map(str::len).sum::<usize>();
    let separator = format!("\n{indent}");
    let write = move |turn: &Turn| {
        format!(
            "- role: {}\n{indent}  content: {}",
            turn.role,
            quoted(&turn.content)
        )
    };
    let style = MessageStyle {
        write: Box::new(write),
        separator,
    };
    (
        dash..dash + content[dash..dash + length].trim_end().len(),
        style,
    )
}

/// The keys of a YAML mapping, with their nodes and their values.
pub fn entries(node: &Node) -> impl Iterator<Item = (&str, &Node, &Node)> {
    let pairs = node.data.as_mapping().into_iter().flatten();
    pairs.filter_map(|(key, value)| Some((key.data.as_str()?, key, value)))
}

pub fn load_yaml(content: &str) -> Result<Node, String> {
    let documents = Node::load_from_str(content).map_err(|error| {
        format!(
            "line {} is not valid YAML: {}",
            error.marker().line(),
            error.info()
        )
    })?;
    <[Node; 1]>::try_from(documents)
        .map(|[only]| only)
        .map_err(|_| "it must hold one YAML document".into())
}

fn yaml(content: &str) -> Result<Found, String> {
    let (document, mut found) = (load_yaml(content)?, Found::default());
    let mut list = &document;
    for (name, _, value) in entries(&document) {
        match name {
            "messages" => list = value,
            _ => found.ignored.push(name.into()),
        }
    }
    for message in list
        .data
        .as_sequence()
        .ok_or("it has no list of \"messages\" at its top")?
    {
        let entry = |wanted| entries(message).find(|(name, ..)| *name == wanted);
        let ((.., role), (_, key, text)) =
            entry("role").zip(entry("content")).ok_or(NOT_A_MESSAGE)?;
        let hint = || {
            format!(
                "{NOT_A_MESSAGE}. On line {}, put quotes around a text that starts with {{{{ or is a number",
                key.span.start.line()
            )
        };
        let (role, value) = role
            .data
            .as_str()
            .zip(text.data.as_str())
            .ok_or_else(hint)?;
        let (whole, style) = yaml_message(content, message);
        found.style = Some(style);
        found.parts.push(Part {
            message: whole,
            role: Some(role.into()),
            value: value.into(),
            ..yaml_scalar(content, key, text)
        });
        found.ignored.extend(
            entries(message)
                .map(|(name, ..)| name)
                .filter(|name| !["role", "content"].contains(name))
                .map(String::from),
        );
    }
    Ok(found)
}

fn offset(content: &str, marker: saphyr::Marker) -> usize {
    let line_start: usize = content
        .split_inclusive('\n')
        .take(marker.line() - 1)
        .map(str::len)
        .sum();
    line_start + crate::text::head(&content[line_start..], marker.col()).len()
}

/// Other YAML parsers take these for line breaks, or refuse them, unless they are escaped.
fn is_odd(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

/// In double quotes, for JSON and YAML alike.
fn quoted(text: &str) -> String {
    let escape = |c: char| {
        if is_odd(c) {
            format!("\\u{:04x}", c as u32)
        } else {
            c.into()
        }
    };
    serde_json::Value::from(text)
        .to_string()
        .chars()
        .map(escape)
        .collect()
}

/// Where the value of `key` is written, and how to write another there.
fn yaml_scalar(content: &str, key: &Node, value: &Node) -> Part {
    let after_key = offset(content, key.span.end);
    let lead = TO_VALUE.captures(&content[after_key..]);
    let header = lead.as_ref().and_then(|lead| lead.get(1));
    let after_lead = after_key + lead.as_ref().map_or(0, |lead| lead[0].len());
    let mut indent = key.span.start.col() + 2;
    let (start, end) = match header {
        Some(header) => {
            // A block goes on for as long as its lines are indented as far as its first.
            let lines = || content[after_lead..].split_inclusive('\n').skip(1);
            let depth = |line: &str| line.len() - line.trim_start_matches(' ').len();
            let stated = header
                .as_str()
                .chars()
                .take(3)
                .find_map(|c| c.to_digit(10))
                .map(|steps| key.span.start.col() + steps as usize);
            indent = stated
                .or(lines().find(|line| !line.trim().is_empty()).map(depth))
                .unwrap_or(indent)
                .max(indent - 1);
            let block: usize = lines()
                .take_while(|line| line.trim().is_empty() || depth(line) >= indent)
                .map(str::len)
                .sum();
            let block_start = content.len() - lines().map(str::len).sum::<usize>();
            (after_key + header.start(), block_start + block)
        }
        // The parser's own end of a quoted text takes in the comment after it.
        None => (
            after_lead,
            QUOTED
                .find(&content[after_lead..])
                .map_or(offset(content, value.span.end).max(after_lead), |text| {
                    after_lead + text.end()
                }),
        ),
    };
    let header = header.map(|header| format!("|{}", &header.as_str()[1..]));
    let quote = move |text: &str| {
        let indented = text.trim_end().lines().map(|line| {
            if line.is_empty() {
                "\n".into()
            } else {
                format!("\n{}{line}", " ".repeat(indent))
            }
        });
        let usual = if text.ends_with('\n') { "|" } else { "|-" };
        let block = String::from(header.as_deref().unwrap_or(usual)) + &String::from_iter(indented);
        let suits_block = (header.is_some() || text.contains('\n')) && !text.contains(is_odd);
        suits_block
            .then_some(block)
            .into_iter()
            .chain([quoted(text)])
            .collect()
    };
    Part {
        quote: Box::new(quote),
        ..Part::unquoted(
            None,
            content,
            start..start + content[start..end].trim_end().len(),
        )
    }
}
