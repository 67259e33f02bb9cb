//! A prompt: one text, several named components, or a chat. `file` reads one from where a team keeps it, and writes it back.

mod file;
mod messages_file;
mod role_sections;
mod script;
#[cfg(test)]
mod tests;

pub use crate::turn::{ASSISTANT, SYSTEM, Turn, USER};
pub use file::{Location, PromptFile, extension};

use crate::json;
use crate::search::join;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

/// A chat's components are `SYSTEM`, `USER` and this one, which has the turns between them as JSON.
pub const EXAMPLES: &str = "examples";

/// The turns of a chat with these components. An empty component has none.
pub fn turns(names: &[String], texts: &[String]) -> Vec<Turn> {
    let of_component = |(name, text): (&String, &String)| match name.as_str() {
        _ if text.is_empty() => Vec::new(),
        EXAMPLES => serde_json::from_str(text).unwrap_or_default(),
        role => vec![Turn {
            role: role.into(),
            content: text.clone(),
        }],
    };
    names.iter().zip(texts).flat_map(of_component).collect()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    /// The components' names, unless it is a plain text.
    pub names: Option<Vec<String>>,
    pub texts: Vec<String>,
    pub is_chat: bool,
    /// What a template literal has in `${…}`.
    pub expressions: Vec<String>,
}

impl Prompt {
    pub fn plain(text: String) -> Self {
        Self {
            texts: vec![text],
            ..Self::default()
        }
    }

    /// An error is the rest of a sentence about the list.
    pub fn chat(mut turns: Vec<Turn>) -> Result<Self, String> {
        for turn in &mut turns {
            let role = crate::data::chat::role_named(&turn.role).filter(|role| *role != "tool");
            turn.role = role
                .ok_or(format!(
                    "has the role {:?}, and only system, user and assistant can be sent",
                    turn.role
                ))?
                .into();
        }
        let user = turns
            .pop_if(|turn| turn.role == USER)
            .map(|turn| turn.content);
        let system = turns
            .first()
            .is_some_and(|turn| turn.role == SYSTEM)
            .then(|| turns.remove(0).content);
        if system.is_none() && user.is_none() {
            return Err("neither starts with a system message nor ends with a user message, so it has nothing to improve".into());
        }
        let examples = (!turns.is_empty()).then(|| json::to_value(turns).to_string());
        let components = [(SYSTEM, system), (EXAMPLES, examples), (USER, user)];
        let (names, texts) = components
            .into_iter()
            .filter_map(|(name, text)| Some((name.to_string(), text?)))
            .unzip();
        Ok(Self {
            names: Some(names),
            texts,
            is_chat: true,
            ..Self::default()
        })
    }

    /// The names of its components, if it is a chat.
    pub fn chat_names(&self) -> Option<&[String]> {
        self.names.as_deref().filter(|_| self.is_chat)
    }

    /// Its messages. A text that is no chat has no role.
    pub fn turns(&self) -> Vec<Turn> {
        let roleless = |text: &String| Turn {
            role: String::new(),
            content: text.clone(),
        };
        match self.chat_names() {
            Some(names) => turns(names, &self.texts),
            None => self.texts.iter().map(roleless).collect(),
        }
    }

    /// The last message of a chat that also has instructions before it.
    pub fn question(&self) -> Option<String> {
        let mut turns = self.turns();
        let last = turns.pop_if(|last| last.role == USER)?;
        (turns.first()?.role != USER).then_some(last.content)
    }

    /// A chat's turns between its system message and its last user message.
    pub fn examples(&self) -> Vec<Turn> {
        let place = self
            .chat_names()
            .and_then(|names| names.iter().position(|name| name == EXAMPLES));
        place.map_or(Vec::new(), |at| {
            turns(&[EXAMPLES.into()], &self.texts[at..])
        })
    }

    /// Whether it has the same words, in the same order.
    pub fn reads_as(&self, other: &Self) -> bool {
        let words = |prompt: &Self| prompt.turns().into_iter().map(|turn| turn.content);
        words(self).eq(words(other))
    }

    /// All of its words, in order.
    pub fn text(&self) -> String {
        join(&Vec::from_iter(
            self.turns().into_iter().map(|turn| turn.content),
        ))
    }

    /// Gives a chat every component, empty if need be, so that any two chats can be compared.
    pub fn pad(&mut self) {
        let all = [SYSTEM, EXAMPLES, USER].map(String::from);
        if let Some(names) = self.chat_names() {
            let text_of =
                |name| Some(self.texts[names.iter().position(|known| known == name)?].clone());
            self.texts = all
                .iter()
                .map(|name| text_of(name).unwrap_or_default())
                .collect();
            self.names = Some(all.into());
        }
    }

    /// Its texts in the order of `other`'s components. `None` unless the two have the same components.
    pub fn texts_in_order_of(&self, other: &Self) -> Option<Vec<String>> {
        match (&self.names, &other.names) {
            _ if self.is_chat != other.is_chat => None,
            (None, None) => Some(self.texts.clone()),
            (Some(names), Some(wanted)) if names.len() == wanted.len() => {
                let text_of = |wanted| {
                    Some(self.texts[names.iter().position(|name| name == wanted)?].clone())
                };
                wanted.iter().map(text_of).collect()
            }
            _ => None,
        }
    }
}

impl Serialize for Prompt {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.names {
            Some(names) if self.is_chat => to.collect_seq(turns(names, &self.texts)),
            Some(names) => to.collect_map(names.iter().zip(&self.texts)),
            None => to.serialize_str(&self.texts.concat()),
        }
    }
}

impl<'de> Deserialize<'de> for Prompt {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let is_texts = |components: &Map<_, _>| {
            !components.is_empty() && components.values().all(Value::is_string)
        };
        match Value::deserialize(from)? {
            Value::String(text) => Ok(Self::plain(text)),
            list @ Value::Array(_) => {
                let turns = serde_json::from_value(list).map_err(|_| D::Error::custom("must have only { role, content } in its list, each with a string as its content"))?;
                Self::chat(turns).map_err(|cause| D::Error::custom(format!("it {cause}")))
            }
            Value::Object(components) if is_texts(&components) => Ok(Self {
                names: Some(components.keys().cloned().collect()),
                texts: components
                    .values()
                    .filter_map(Value::as_str)
                    .map(String::from)
                    .collect(),
                ..Self::default()
            }),
            _ => Err(D::Error::custom(
                "must be a string, a list of messages, or an object of strings with at least one component",
            )),
        }
    }
}
