//! The bytes that a page has left, and texts cut to fit them.

use crate::text::shortened;
use serde::Serialize;

/// With no `<` left, nothing in the data can end its script element.
pub fn embedded(value: &impl Serialize) -> String {
    serde_json::to_string(value)
        .unwrap_or_default()
        .replace('<', "\\u003c")
}

pub fn size(value: &impl Serialize) -> usize {
    embedded(value).len() + 1
}

pub struct ByteBudget {
    left: usize,
    /// What the part that is being filled must leave for those after it.
    reserved: usize,
    pub shortened_texts: usize,
}

impl ByteBudget {
    pub fn new(bytes: usize) -> Self {
        Self {
            left: bytes,
            reserved: 0,
            shortened_texts: 0,
        }
    }

    /// The next part may have this share of what is left. What it does not use stays.
    pub fn allow(&mut self, share: f64) {
        self.reserved = (self.left as f64 * (1.0 - share)) as usize;
    }

    pub fn available(&self) -> usize {
        self.left.saturating_sub(self.reserved)
    }

    pub fn spend(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.available();
        if fits {
            self.left -= bytes;
        }
        fits
    }

    pub fn take<T: Serialize>(&mut self, value: T) -> Option<T> {
        self.spend(size(&value)).then_some(value)
    }

    /// Cuts the longest of these until they take about `bytes` together, so that a long one never
    /// crowds a short one out.
    pub fn fit<'a>(&mut self, texts: impl IntoIterator<Item = &'a mut String>, mut bytes: usize) {
        const SHORTEST: usize = 80;
        const MARK: usize = 40;
        let mut sized: Vec<_> = texts.into_iter().map(|text| (size(text), text)).collect();
        sized.sort_by_key(|(size, _)| *size);
        for (still_to_fit, (size, text)) in (1..=sized.len()).rev().zip(sized) {
            let share = (bytes / still_to_fit).max(SHORTEST);
            if size > share + MARK {
                *text = shortened(text, text.chars().count() * (share - MARK) / size);
                self.shortened_texts += 1;
            }
            bytes = bytes.saturating_sub(size.min(share));
        }
    }
}
