//! What a model is sent, whatever its API.

use serde::Serialize;

/// No model caches fewer than 512 tokens.
const SHORTEST_CACHED_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    System,
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub media_type: String,
    /// In base64.
    pub data: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub role: Speaker,
    pub text: String,
    pub images: Vec<Image>,
    /// How many bytes at the start of the text are the same in many calls.
    shared: usize,
}

impl Speaker {
    pub fn says(self, text: impl Into<String>) -> Message {
        Message {
            role: self,
            text: text.into(),
            images: Vec::new(),
            shared: 0,
        }
    }
}

impl Message {
    /// Says that other calls start with `start` too. It counts as far as the text does.
    pub fn sharing(mut self, start: &str) -> Self {
        let pairs = self.text.chars().zip(start.chars());
        self.shared = pairs
            .take_while(|(a, b)| a == b)
            .map(|(c, _)| c.len_utf8())
            .sum();
        self
    }

    /// The start that is worth caching, and the rest. They part at the end of a line, since a
    /// service may put a break between them.
    pub fn cacheable(&self) -> Option<(&str, &str)> {
        let (start, rest) = self.text.split_at_checked(self.shared)?;
        let end = if rest.trim().is_empty() {
            self.text.len()
        } else {
            start.rfind('\n')? + 1
        };
        Some(self.text.split_at(end))
            .filter(|(start, _)| start.trim().len() >= SHORTEST_CACHED_BYTES)
    }

    pub fn with_images(mut self, data_urls: &[String]) -> Self {
        let images = data_urls
            .iter()
            .filter_map(|url| crate::data::images::parts(url));
        self.images.extend(images.map(|(kind, data)| Image {
            media_type: kind.into(),
            data: data.into(),
        }));
        self
    }
}
