//! Prompty and Dotprompt: front matter, and then a template in which marks start each role's message.

use super::file::{Found, MessageStyle, Part};
use super::messages_file::{entries, load_yaml};
use super::{ASSISTANT, Turn};
use crate::text::regex;
use regex_lite::Regex;

use std::sync::LazyLock;

static FRONT_MATTER: LazyLock<Regex> =
    regex!(r"^(?:\s*#.*\n)*\s*---[ \t]*\r?\n((?s:.*?)\n)??---[ \t]*(?:\r?\n|$)");
static PROMPTY_ROLE: LazyLock<Regex> = regex!(
    r"(?im)^[ \t]*#?[ \t]*(system|developer|user|assistant|function|tool)(?:\[[^\]\n]*\])?[ \t]*:[ \t]*\r?$"
);
static COMPUTED_ROLE: LazyLock<Regex> =
    regex!(r"(?m)^[ \t]*\{\{[^{}]*role[^{}]*\}\}[ \t]*:[ \t]*\r?$");
static DOTPROMPT_ROLE: LazyLock<Regex> = regex!(r#"\{\{~?\s*role\s+["'](\w+)["']\s*~?\}\}"#);
/// All of Handlebars but a plain `{{name}}`.
static HELPER: LazyLock<Regex> =
    regex!(r"\{\{\s*(?:[^\w\s]|history\s*\}|[\w.]+\s+[^\s}])[^}]*\}\}");

fn prompty_message(turn: &Turn) -> String {
    format!("{}:\n{}", turn.role, turn.content)
}

fn dotprompt_message(turn: &Turn) -> String {
    let role = if turn.role == ASSISTANT {
        "model"
    } else {
        &turn.role
    };
    format!("{{{{role \"{role}\"}}}}\n{}", turn.content)
}

/// `None` if it is some other file.
pub fn read(extension: &str, content: &str) -> Option<Result<Found, String>> {
    let front = FRONT_MATTER.captures(content);
    let body_start = front.as_ref().map_or(0, |front| front[0].len());
    let body = &content[body_start..];
    let is_named = |wanted: &str| extension == wanted;
    let starts_with_role = PROMPTY_ROLE.find(body).is_some_and(|mark| {
        body[..mark.start()].trim().is_empty()
            && mark.as_str().starts_with(|c: char| c.is_lowercase())
    });
    let (marks, first_role, unrendered, write): (_, _, _, fn(&Turn) -> String) =
        if is_named("prompty") || (front.is_some() && starts_with_role) {
            (&PROMPTY_ROLE, "system", &COMPUTED_ROLE, prompty_message)
        } else if (is_named("prompt") || front.is_some())
            && (DOTPROMPT_ROLE.is_match(body) || (is_named("prompt") && front.is_some()))
        {
            (&DOTPROMPT_ROLE, "user", &HELPER, dotprompt_message)
        } else {
            return None;
        };
    let mut sections = vec![(
        first_role.to_string(),
        body_start..content.len(),
        body_start,
    )];
    for mark in marks.captures_iter(body) {
        let place = mark.get(0)?.range();
        sections.last_mut()?.1.end = body_start + place.start;
        sections.push((
            mark[1].to_string(),
            body_start + place.end..content.len(),
            body_start + place.start,
        ));
    }
    let style = MessageStyle {
        write: Box::new(write),
        separator: "\n\n".into(),
    };
    let mut found = Found {
        style: Some(style),
        ..Found::default()
    };
    for (role, place, mark_start) in sections {
        let text = &content[place.clone()];
        if let Some(syntax) = unrendered.find(text) {
            return Some(Err(format!(
                "its {} is not rendered here. Give each message a fixed role, and fill it with plain {{{{fields}}}}",
                syntax.as_str().trim()
            )));
        }
        let start = place.end - text.trim_start().len();
        if start < place.end {
            let end = start + text.trim().len();
            found.parts.push(Part {
                message: mark_start..end,
                ..Part::unquoted(Some(role), content, start..end)
            });
        }
    }
    if let Some(settings) = front
        .and_then(|front| front.get(1))
        .and_then(|front| load_yaml(front.as_str()).ok())
    {
        found
            .ignored
            .extend(entries(&settings).map(|(name, ..)| name.into()));
    }
    Some(Ok(found))
}
