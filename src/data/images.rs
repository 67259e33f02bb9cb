//! Images in rows. Each is a data URL, so that a log folder and the cache have all of a row.

use super::decode::read_bytes;
use super::{Row, Rows};
use crate::error::{Code, Result, refuse};
use crate::flag::IMAGE_FIELD;
use crate::json;
use crate::text::regex;
use base64::Engine;
use regex_lite::Regex;
use serde_json::Value;
use std::path::Path;
use std::sync::LazyLock;

static DATA_URL: LazyLock<Regex> = regex!(r"^data:image/[\w.+;=-]+;base64,[\w+/-]+=*");
const MAX_IMAGE_BYTES: u64 = 20 << 20;

/// The media type and the base64 of a text that is an image's data URL.
pub fn parts(text: &str) -> Option<(&str, &str)> {
    let (kind, data) = text.trim().strip_prefix("data:")?.split_once(";base64,")?;
    kind.starts_with("image/").then_some((kind, data))
}

/// Puts a short mark in place of each image, and gives their data URLs.
pub fn take(value: &mut Value) -> Vec<String> {
    let mut images = Vec::new();
    take_into(value, &mut images);
    images
}

fn take_into(value: &mut Value, images: &mut Vec<String>) {
    let anthropic = value["media_type"].as_str().zip(value["data"].as_str());
    if let Some((kind, data)) = anthropic.filter(|(kind, _)| kind.starts_with("image/")) {
        *value = format!("data:{kind};base64,{data}").into();
    }
    match value {
        Value::String(text) => {
            let mut from = 0;
            while let Some(start) = text[from..].find("data:image/").map(|at| from + at) {
                let end = DATA_URL
                    .find(&text[start..])
                    .map_or(start, |url| start + url.end());
                from = start + 1;
                if parts(&text[start..end]).is_some() {
                    images.push(text[start..end].into());
                    text.replace_range(start..end, &format!("[image {}]", images.len()));
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| take_into(item, images)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| take_into(field, images)),
        _ => {}
    }
}

/// Reads the files that these columns name. A path starts from `folder`, or else the working folder.
pub fn inline(rows: Rows, fields: &[String], folder: &Path) -> Result<Rows> {
    if fields.is_empty() {
        return Ok(rows);
    }
    let (mut inlined, mut bytes) = (Vec::new(), 0);
    for row in rows {
        let mut value = row.value.clone();
        for field in fields {
            let Some(cell) = value.get_mut(field) else {
                refuse!(
                    InvalidData,
                    "{IMAGE_FIELD} needs the column \"{field}\", which row {} lacks.",
                    row.id
                );
            };
            let name = json::optional_text(cell).unwrap_or_default();
            if !name.trim().is_empty() && parts(&name).is_none() {
                let beside = folder.join(name.trim());
                let url = data_url(if beside.is_file() {
                    &beside
                } else {
                    Path::new(name.trim())
                })?;
                bytes += url.len();
                *cell = url.into();
            }
        }
        if bytes > super::size::MAX_BYTES {
            refuse!(
                InvalidData,
                "the images of {IMAGE_FIELD} are over the limit of {} MiB. Use fewer or smaller ones.",
                super::size::MAX_BYTES >> 20
            );
        }
        inlined.push(Row::new(row.id.clone(), value, row.origin));
    }
    Ok(inlined)
}

fn data_url(path: &Path) -> Result<String> {
    let bytes = read_bytes(path, MAX_IMAGE_BYTES, Code::InvalidData)?;
    let kind = match bytes.as_slice() {
        [0x89, b'P', b'N', b'G', ..] => "png",
        [0xff, 0xd8, ..] => "jpeg",
        [b'G', b'I', b'F', b'8', ..] => "gif",
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => "webp",
        _ => refuse!(
            InvalidData,
            "{} is not a PNG, JPEG, GIF or WebP image. Convert it to one.",
            path.display()
        ),
    };
    Ok(format!(
        "data:image/{kind};base64,{}",
        base64::prelude::BASE64_STANDARD.encode(bytes)
    ))
}
