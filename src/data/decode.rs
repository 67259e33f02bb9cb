//! Reads a file as text: UTF-8, or the encoding that its byte-order mark names.

use crate::error::{Code, Result};
use encoding_rs::UTF_8;
use std::io::Read;
use std::path::Path;

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// A prompt, template or manifest.
pub fn read_text(path: &Path, code: Code) -> Result<String> {
    decode(&read_bytes(path, MAX_TEXT_BYTES, code)?, path, code)
}

/// A file's text with its line endings as they are, which can be written back in the same encoding.
pub struct ExactText {
    pub text: String,
    byte_order_mark: Vec<u8>,
}

impl ExactText {
    pub fn read(path: &Path, code: Code) -> Result<Self> {
        let bytes = read_bytes(path, MAX_TEXT_BYTES, code)?;
        decode(&bytes, path, code)?;
        let length = encoding_rs::Encoding::for_bom(&bytes).map_or(0, |(_, length)| length);
        Ok(Self {
            text: UTF_8.decode(&bytes).0.into(),
            byte_order_mark: bytes[..length].into(),
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = self.byte_order_mark.clone();
        match bytes[..] {
            [0xff, 0xfe] => bytes.extend(self.text.encode_utf16().flat_map(u16::to_le_bytes)),
            [0xfe, 0xff] => bytes.extend(self.text.encode_utf16().flat_map(u16::to_be_bytes)),
            _ => bytes.extend(self.text.as_bytes()),
        }
        bytes
    }
}

pub(super) fn read_bytes(path: &Path, limit: u64, code: Code) -> Result<Vec<u8>> {
    let unreadable = |cause| code.cannot("read", path, cause, "Check the path.");
    let file = std::fs::File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let mut bytes = Vec::new();
    if size <= limit {
        file.take(limit + 1)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
    }
    if size.max(bytes.len() as u64) > limit {
        return Err(code.cannot(
            "read",
            path,
            format!("it is over the limit of {} MiB", limit >> 20),
            "Use a smaller file.",
        ));
    }
    Ok(bytes)
}

/// Line endings become `\n`. Other encodings are refused, since a wrong guess would be paid for and scored.
pub(super) fn decode(bytes: &[u8], path: &Path, code: Code) -> Result<String> {
    if bytes.starts_with(&[0xd0, 0xcf, 0x11, 0xe0]) {
        let cause = "it is an old or password-protected Office file";
        return Err(code.cannot("read", path, cause, "Save it as .xlsx or CSV."));
    }
    let (text, encoding, malformed) = UTF_8.decode(bytes);
    let text = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches('\u{1a}');
    let text = if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into()
    };
    let refusal = |start: usize, problem: &str| {
        let line = 1 + text[..start].matches('\n').count();
        let fix = "Save the file again with the encoding UTF-8, which Excel calls \"CSV UTF-8\".";
        Err(code.cannot("read", path, format!("line {line} {problem}"), fix))
    };
    if let Some(start) = text.find('\0') {
        return refusal(
            start,
            "has a NUL character, as binary files and unmarked UTF-16 do",
        );
    }
    if let Some(start) = text.find('\u{fffd}').filter(|_| malformed) {
        return refusal(start, &format!("is not {} text", encoding.name()));
    }
    Ok(text)
}
