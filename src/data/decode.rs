//! Bytes to text, whichever way an editor or a spreadsheet saved it.

use super::Source;
use crate::error::{Code, Error, Result};
use crate::warnings::Warnings;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use std::io::Read;
use std::path::Path;

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// A prompt, template or manifest. Line endings become `\n`.
pub fn read_text(path: &Path, code: Code, warnings: &Warnings) -> Result<String> {
    let bytes = read_bytes(path, MAX_TEXT_BYTES, code)?;
    decode(&bytes, &Source { path, warnings }).map_err(|error| Error { code, ..error })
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

pub(super) fn decode(bytes: &[u8], source: &Source) -> Result<String> {
    if bytes.starts_with(&[0xd0, 0xcf, 0x11, 0xe0]) {
        return Err(source.unreadable(
            "it is an old or password-protected Office file",
            "Save it as .xlsx or CSV.",
        ));
    }
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
    let (text, malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if let Some(start) = text.find('\0') {
        let line = 1 + text[..start].matches('\n').count();
        return Err(source.at(
            line,
            "there is a NUL character, so this is binary or in an unknown encoding. Save it again as UTF-8",
        ));
    }
    let text = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches('\u{1a}');
    let text = if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into()
    };
    if malformed {
        let line = 1 + text
            .chars()
            .take_while(|c| *c != '\u{fffd}')
            .filter(|c| *c == '\n')
            .count();
        return Err(source.at(
            line,
            format!(
                "this line is not {}, but the rest is. Save it again as UTF-8",
                encoding.name()
            ),
        ));
    }
    if encoding == WINDOWS_1252 {
        source.warn("it is not UTF-8, so it was read as Windows-1252. If accents look wrong, save it as UTF-8");
    }
    Ok(text)
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let start = &bytes[..bytes.len().min(256)];
    let zeros = |offset| {
        start
            .iter()
            .skip(offset)
            .step_by(2)
            .filter(|byte| **byte == 0)
            .count()
    };
    // Windows-1252 text hardly ever forms a valid multi-byte sequence, so a file that has them is damaged UTF-8.
    let (wide, broken) = bytes.utf8_chunks().fold((0, 0), |(wide, broken), chunk| {
        (
            wide + chunk.valid().chars().filter(|c| !c.is_ascii()).count(),
            broken + chunk.invalid().len().min(1),
        )
    });
    match (zeros(0), zeros(1)) {
        (even, odd) if odd > start.len() / 8 && odd > 4 * even => UTF_16LE,
        (even, odd) if even > start.len() / 8 && even > 4 * odd => UTF_16BE,
        _ if broken > 10 * wide => WINDOWS_1252,
        _ => UTF_8,
    }
}
