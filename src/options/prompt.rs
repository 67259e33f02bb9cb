//! A prompt as an option: one text, or several named components.

use crate::data::read_text;
use crate::error::{Code, Result, refuse};
use crate::flag::Flag;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use std::path::Path;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    /// The components' names, unless it is a plain text.
    pub names: Option<Vec<String>>,
    pub texts: Vec<String>,
}

impl Prompt {
    /// From one file, or from `NAME=FILE` for each component.
    pub fn read(flag: Flag, files: &[String]) -> Result<Self> {
        let read = |path: &str| {
            read_text(Path::new(path), Code::InvalidOption).map(|text| text.trim_end().into())
        };
        if let [file] = files
            && (!file.contains('=') || Path::new(file).is_file())
        {
            return Ok(Self {
                names: None,
                texts: vec![read(file)?],
            });
        }
        let (mut names, mut texts) = (Vec::new(), Vec::new());
        for given in files {
            let Some((name, file)) = given.split_once('=').filter(|(name, _)| !name.is_empty())
            else {
                refuse!(
                    InvalidOption,
                    "with several components each needs a name: {flag} NAME={given}"
                );
            };
            if names.iter().any(|earlier| earlier == name) {
                refuse!(
                    InvalidOption,
                    "{flag} names the component \"{name}\" twice. Give each its own name."
                );
            }
            names.push(name.to_string());
            texts.push(read(file)?);
        }
        Ok(Self {
            names: Some(names),
            texts,
        })
    }

    /// Its texts in the order of `other`'s components. `None` unless the two have the same components.
    pub fn texts_in_order_of(&self, other: &Self) -> Option<Vec<String>> {
        match (&self.names, &other.names) {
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
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        match &self.names {
            Some(names) => to.collect_map(names.iter().zip(&self.texts)),
            None => to.serialize_str(&self.texts.concat()),
        }
    }
}

impl<'de> Deserialize<'de> for Prompt {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let is_texts = |components: &Map<_, _>| {
            !components.is_empty() && components.values().all(Value::is_string)
        };
        match Value::deserialize(from)? {
            Value::String(text) => Ok(Self {
                names: None,
                texts: vec![text],
            }),
            Value::Object(components) if is_texts(&components) => Ok(Self {
                names: Some(components.keys().cloned().collect()),
                texts: components
                    .values()
                    .filter_map(Value::as_str)
                    .map(String::from)
                    .collect(),
            }),
            _ => Err(D::Error::custom(
                "must be a string, or an object of strings with at least one component",
            )),
        }
    }
}
