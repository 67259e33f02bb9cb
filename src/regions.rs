//! Finds a text's front matter, and its marked regions.

use std::ops::Range;

const START: &str = "EVOLVE-BLOCK-START";
const END: &str = "EVOLVE-BLOCK-END";

/// The length of the front matter at the top, in YAML's or TOML's fences.
pub fn front_matter(text: &str) -> usize {
    let mut lines = text.split_inclusive('\n');
    let Some(first) = lines
        .next()
        .filter(|line| matches!(line.trim_end(), "---" | "+++"))
    else {
        return 0;
    };
    let (mut length, mut has_key) = (first.len(), false);
    for line in lines {
        length += line.len();
        if line.trim_end() == first.trim_end() {
            return if has_key { length } else { 0 };
        }
        let key = line.split_once([':', '=']).map(|(key, _)| key.trim_end());
        has_key |= key.is_some_and(|key| !key.is_empty() && !key.contains(' '));
    }
    0
}

/// What lies between each pair of marker lines, or what is wrong with the markers. A line that
/// names both markers only speaks of them.
pub fn regions(text: &str) -> Result<Vec<Range<usize>>, String> {
    let (mut regions, mut open, mut at) = (Vec::new(), None, 0);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        match (line.contains(START), line.contains(END), open) {
            (true, false, None) => open = Some((at + line.len(), number)),
            (true, false, Some((_, first))) => {
                return Err(format!(
                    "line {number} has an {START} inside the region that began on line {first}"
                ));
            }
            (false, true, Some((start, _))) => {
                regions.push(start..at);
                open = None;
            }
            (false, true, None) => {
                return Err(format!(
                    "line {number} has an {END} with no {START} before it"
                ));
            }
            _ => {}
        }
        at += line.len();
    }
    match open {
        Some((_, number)) => Err(format!(
            "the {START} on line {number} has no {END} after it"
        )),
        None => Ok(regions),
    }
}

/// The first stretch of a text that may change.
pub fn editable_part(text: &str) -> Range<usize> {
    let first_region = regions(text)
        .ok()
        .and_then(|regions| regions.into_iter().next());
    first_region.unwrap_or(front_matter(text)..text.len())
}
