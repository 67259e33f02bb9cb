//! The types of options' values. Each is parsed by the same code from a flag, the API and the journal.
//! An error is the rest of a sentence that starts with the option's name.

use crate::data::{Shares, read_text};
use crate::error::Code;
use crate::json;
use crate::provider::{Schema, Tools};
use crate::retry::Rates;
use crate::search::{Requirement, SetMetric};
use crate::text::regex;
use regex_lite::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use std::path::Path;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

/// Declares a number that must be in a range.
macro_rules! number {
    ($name:ident($inner:ty), $range:expr, $rule:literal) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize)]
        pub struct $name(pub $inner);

        impl FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                match text.trim().parse::<$inner>() {
                    Ok(number) if $range.contains(&number) => Ok(Self(number)),
                    _ => Err(format!("must be {}, not {text}", $rule)),
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                Value::deserialize(from)?
                    .to_string()
                    .parse()
                    .map_err(D::Error::custom)
            }
        }
    };
}

number!(Count(u64), 1.., "a whole number of at least 1");
number!(Size(usize), 1.., "a whole number of at least 1");
number!(WholeNumber(u32), 0.., "a whole number, 0 or more");
number!(
    Repeats(u32),
    1..=1000,
    "a whole number of at least 1, and at most 1000"
);
number!(Seed(i128), i128::MIN.., "a whole number");
number!(Number(f64), f64::MIN..=f64::MAX, "a number");
number!(
    Dollars(f64),
    f64::MIN_POSITIVE..=f64::MAX,
    "a number above 0"
);
number!(
    Seconds(f64),
    f64::MIN_POSITIVE..=1e7,
    "a number above 0, and at most 10 million"
);
number!(NonNegative(f64), 0.0..=f64::MAX, "a number, 0 or more");
number!(Ratio(f64), 1.0..=f64::MAX, "a number of at least 1");
number!(
    Weight(f64),
    f64::MIN_POSITIVE..=1.0,
    "a number above 0 and at most 1"
);

impl From<Seconds> for Duration {
    fn from(seconds: Seconds) -> Self {
        Self::from_secs_f64(seconds.0)
    }
}

/// A value with the text that it was parsed from, which is what the journal stores.
#[derive(Clone, Debug)]
pub struct Parsed<T> {
    pub value: T,
    pub text: String,
}

/// A value that is written as a text.
pub trait Parse: Sized {
    fn parse(text: &str) -> Result<Self, String>;

    /// The text to parse, which may be in a file that `given` names.
    fn read(given: &str) -> Result<String, String> {
        Ok(given.into())
    }
}

impl<T: Parse> FromStr for Parsed<T> {
    type Err = String;
    fn from_str(given: &str) -> Result<Self, String> {
        let text = T::read(given)?;
        Ok(Self {
            value: T::parse(&text)?,
            text,
        })
    }
}

impl<T> Serialize for Parsed<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&self.text)
    }
}

/// The API may also give a number, a list of numbers or an object.
impl<'de, T: Parse> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(from)? {
            Value::Array(items) => Vec::from_iter(items.iter().map(json::as_text)).join(","),
            other => json::as_text(&other).into(),
        };
        text.parse().map_err(D::Error::custom)
    }
}

/// The value of an option, if it was given.
pub fn value<T: Clone>(option: &Option<Parsed<T>>) -> Option<T> {
    option.as_ref().map(|parsed| parsed.value.clone())
}

/// As a text, this would be a slip that every call pays for.
static FILE_NAME: LazyLock<Regex> = regex!(r"^[\w./\\:~-]+\.(?:md|txt|json|ya?ml)$");

/// The content of the file that `@path` or a bare path names, or else the text itself.
pub fn text_or_file(given: &str) -> crate::error::Result<String> {
    match given.strip_prefix('@') {
        Some(path) => read_text(Path::new(path), Code::InvalidOption),
        None if Path::new(given).is_file() || FILE_NAME.is_match(given) => {
            read_text(Path::new(given), Code::InvalidOption)
        }
        None => Ok(given.into()),
    }
}

pub type JsonObject = Map<String, Value>;

/// The error never quotes the text, which may hold a key.
impl Parse for JsonObject {
    fn parse(text: &str) -> Result<Self, String> {
        const EXAMPLE: &str = r#"such as {"name": "value"}"#;
        match json::parse(text) {
            Ok(Value::Object(fields)) => Ok(fields),
            Ok(_) => Err(format!("must be a JSON object, {EXAMPLE}")),
            Err(cause) => Err(format!(
                "must be a JSON object, {EXAMPLE}, and is not valid JSON: {cause}"
            )),
        }
    }

    fn read(given: &str) -> Result<String, String> {
        text_or_file(given)
            .map_err(|error| format!("names a file: {}", error.message.trim_end_matches('.')))
    }
}

/// The JSON itself, which is what the API and the journal give, or the file that holds it.
fn json_or_file(given: &str) -> Result<String, String> {
    match given.trim_start().starts_with(['{', '[']) && !Path::new(given).is_file() {
        true => Ok(given.into()),
        false => JsonObject::read(&format!("@{}", given.strip_prefix('@').unwrap_or(given))),
    }
}

fn parse_json(text: &str) -> Result<Value, String> {
    json::parse(text).map_err(|cause| format!("must be JSON, and is not: {cause}"))
}

impl Parse for Schema {
    fn parse(text: &str) -> Result<Self, String> {
        Self::new(parse_json(text)?)
    }

    fn read(given: &str) -> Result<String, String> {
        json_or_file(given)
    }
}

impl Parse for Tools {
    fn parse(text: &str) -> Result<Self, String> {
        Self::new(parse_json(text)?)
    }

    fn read(given: &str) -> Result<String, String> {
        json_or_file(given)
    }
}

/// `None` is the mean.
impl Parse for Option<SetMetric> {
    fn parse(text: &str) -> Result<Self, String> {
        match (text.trim(), SetMetric::parse(text.trim())) {
            ("mean", _) => Ok(None),
            (_, Some(metric)) => Ok(Some(metric)),
            _ => Err(format!(
                "takes mean, macro-f1, balanced-accuracy, kappa or f1[LABEL], not {text:?}"
            )),
        }
    }
}

impl Parse for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        let time = match text.trim().parse() {
            Ok(seconds) => Self::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text.trim()).ok(),
        };
        time.filter(|time| matches!(u64::try_from(time.as_millis()), Ok(1..)))
            .ok_or(format!(
                "takes a time such as 90s, 20m or 2h, not \"{text}\""
            ))
    }
}

impl Parse for Shares {
    fn parse(text: &str) -> Result<Self, String> {
        let share = |part: &str| part.trim().trim_end_matches('%').parse().ok();
        let shares: Option<Vec<f64>> = text.split([',', '/', ':']).map(share).collect();
        shares.and_then(|shares| Self::new(&shares)).ok_or(format!(
            "takes the shares of train, validation and test, such as 60,20,20, not \"{text}\""
        ))
    }
}

impl Parse for Requirement {
    fn parse(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or(format!(
            "takes a metric, >= or <=, and a number, such as 'safety>=0.9', not \"{text}\". In a shell, put it in quotes"
        ))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScoreRange {
    Between(f64, f64),
    Unbounded,
}

impl Parse for ScoreRange {
    fn parse(text: &str) -> Result<Self, String> {
        let ends: Result<Vec<f64>, _> = text.split(',').map(|end| end.trim().parse()).collect();
        match ends.as_deref() {
            Ok(&[min, max]) if min < max && (max - min).is_finite() => Ok(Self::Between(min, max)),
            _ if text == "unbounded" => Ok(Self::Unbounded),
            _ => Err(format!(
                "takes the lowest and the highest score, such as 1,10, or the word unbounded, not \"{text}\""
            )),
        }
    }
}

/// How many rows run at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threads {
    Auto,
    Adaptive,
    Count(u64),
}

impl Parse for Threads {
    fn parse(text: &str) -> Result<Self, String> {
        match (text.trim().to_lowercase().as_str(), text.trim().parse()) {
            ("auto", _) => Ok(Self::Auto),
            ("adaptive", _) => Ok(Self::Adaptive),
            (_, Ok(count @ 1..)) => Ok(Self::Count(count)),
            _ => Err(format!(
                "takes auto, adaptive or a positive whole number, not \"{text}\""
            )),
        }
    }
}

/// The error never quotes the URL, which may hold a password.
impl Parse for reqwest::Url {
    fn parse(text: &str) -> Result<Self, String> {
        match Self::parse(text) {
            Ok(url) if matches!(url.scheme(), "redis" | "rediss") => Ok(url),
            _ => Err("takes a URL such as redis://localhost:6379. Percent-encode any symbols in a password".into()),
        }
    }
}

/// The price of a model or a role.
#[derive(Clone, Debug)]
pub struct NamedPrice {
    pub name: String,
    pub rates: Rates,
}

impl NamedPrice {
    /// From `NAME=INPUT,OUTPUT[,CACHED[,CACHE_WRITE]]`, where the last two may be blank.
    fn read(text: &str) -> Option<Self> {
        let (name, list) = text.rsplit_once('=')?;
        let mut figures = [None; 4];
        for (position, figure) in list.split(',').map(str::trim).enumerate() {
            let slot = figures.get_mut(position)?;
            if !figure.is_empty() {
                *slot = Some(
                    figure
                        .parse()
                        .ok()
                        .filter(|usd| (0.0..=f64::MAX).contains(usd))?,
                );
            }
        }
        let [input, output, cached_input, cache_write] = figures;
        let rates = Rates {
            input: input?,
            output: output?,
            cached_input,
            cache_write,
        };
        Some(Self {
            name: name.trim().into(),
            rates,
        })
    }
}

impl Parse for NamedPrice {
    fn parse(text: &str) -> Result<Self, String> {
        Self::read(text).ok_or(format!(
            "takes a model and its USD per million input and output tokens, and perhaps cached ones, such as openai/gpt-5=1.25,10,0.125, not \"{text}\""
        ))
    }
}

/// What a component is for.
#[derive(Clone, Debug)]
pub struct Description {
    pub component: String,
    pub text: String,
}

impl Parse for Description {
    fn parse(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((component, text)) => Ok(Self {
                component: component.into(),
                text: text.into(),
            }),
            None => Err(format!(
                "takes NAME=TEXT, where a single text's name is prompt, not \"{text}\""
            )),
        }
    }
}
