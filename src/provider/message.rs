//! What a model is sent, whatever its API.

use serde::Serialize;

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

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: Speaker,
    pub text: String,
    pub images: Vec<Image>,
}

impl Speaker {
    pub fn says(self, text: impl Into<String>) -> Message {
        Message {
            role: self,
            text: text.into(),
            images: Vec::new(),
        }
    }
}

impl Message {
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
