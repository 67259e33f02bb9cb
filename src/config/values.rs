//! The values that options take.

use crate::error::{Result, refuse};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a string, or an object of strings")]
pub enum SeedCandidate {
    Text(String),
    Components(Map<String, Value>),
}

impl SeedCandidate {
    /// The components' names, if they have any, and their texts.
    pub fn parts(&self) -> Result<(Option<Vec<String>>, Vec<String>)> {
        let components = match self {
            Self::Text(text) => return Ok((None, vec![text.clone()])),
            Self::Components(components) => components,
        };
        match components
            .values()
            .map(|text| text.as_str().map(String::from))
            .collect::<Option<Vec<_>>>()
        {
            Some(texts) if !texts.is_empty() => {
                Ok((Some(components.keys().cloned().collect()), texts))
            }
            _ => refuse!(
                InvalidOption,
                "--prompt needs at least one component, and each must be a string."
            ),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Redact {
    Rows,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum FailIf {
    Worse,
    NotBetter,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    Rewrite,
    Patch,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
pub enum Compat {
    #[serde(rename = "0.3.7")]
    #[value(name = "0.3.7")]
    V037,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum OrizuEngine {
    Official,
    Legacy,
}

/// Two finite numbers, as in `1,10`.
pub fn number_pair(text: &str) -> Option<(f64, f64)> {
    let number = |text: &str| {
        text.trim()
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
    };
    text.split_once(',')
        .and_then(|(a, b)| number(a).zip(number(b)))
}
