//! What a model is sent, whatever its API.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    System,
    User,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: Speaker,
    pub text: String,
}

impl Speaker {
    pub fn says(self, text: impl Into<String>) -> Message {
        Message {
            role: self,
            text: text.into(),
        }
    }
}
