//! CSV and its relatives.

use super::table::{Record, find_named_header, usual};
use super::{Size, Source, Wanted};
use crate::error::Result;

/// On a tie the earlier wins: tabs and semicolons turn up in prose less often than commas do.
const DELIMITERS: [u8; 4] = *b"\t;,|";
const SAMPLE: usize = 200;
const SAMPLE_CHARS: usize = 1 << 20;
/// As wide as a spreadsheet can be, empty cells and all.
const WIDEST_LINE: usize = 16_384;

pub fn records(text: &str, wanted: &Wanted, source: &Source) -> Result<Vec<Record>> {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let (delimiter, text, first_line) = match first
        .trim_matches(['"', ' '])
        .to_ascii_lowercase()
        .as_bytes()
    {
        [b's', b'e', b'p', b'=', delimiter, ..] => (*delimiter, rest, 2),
        _ => (
            detect(crate::text::head(text, SAMPLE_CHARS), wanted),
            text,
            1,
        ),
    };
    let unpadded = is_padded(crate::text::head(text, SAMPLE_CHARS), delimiter)
        .then(|| without_padding(text, delimiter));
    let text = unpadded.as_deref().unwrap_or(text);
    if let Some((line, problem)) = misplaced_quote(text, delimiter) {
        let fix = "Put the whole cell in quotes, and double each quote inside it";
        return Err(source.at(line + first_line, format!("{problem}. {fix}")));
    }
    if let Some(line) = too_wide(text, delimiter) {
        return Err(source.at(
            line + first_line,
            format!("there are more than {WIDEST_LINE} columns. Keep those the run needs"),
        ));
    }
    let (mut records, mut size) = (Vec::new(), Size::default());
    for record in split(text, delimiter, first_line).filter(Record::has_text) {
        size.rows = records.len();
        size.cells += record.cells.len();
        source.check_size(&size)?;
        records.push(record);
    }
    Ok(records)
}

/// The parser would hold all of such a line's cells before it gave any.
fn too_wide(text: &str, delimiter: u8) -> Option<usize> {
    let (mut line, mut cells, mut quoted, mut may_open) = (0, 1, false, true);
    for byte in text.bytes() {
        let toggles = byte == b'"' && (quoted || may_open);
        quoted ^= toggles;
        may_open = !quoted && (toggles || byte == delimiter || byte == b'\n');
        line += usize::from(byte == b'\n');
        cells = if byte == b'\n' && !quoted {
            1
        } else {
            cells + usize::from(byte == delimiter && !quoted)
        };
        if cells > WIDEST_LINE {
            return Some(line);
        }
    }
    None
}

fn split(text: &str, delimiter: u8, first_line: usize) -> impl Iterator<Item = Record> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter);
    builder
        .from_reader(text.as_bytes())
        .into_records()
        .map_while(std::result::Result::ok)
        .map(move |record| {
            // The parser's position is from before the blank lines that it skips.
            let (line, byte) = record
                .position()
                .map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
            let blank_lines = text
                .bytes()
                .skip(byte)
                .take_while(|byte| *byte == b'\n')
                .count();
            Record {
                line: line + blank_lines + first_line - 1,
                cells: record.iter().map(String::from).collect(),
            }
        })
}

/// The delimiter that finds the wanted columns, or else cuts most lines into the same number of cells.
fn detect(text: &str, wanted: &Wanted) -> u8 {
    let fit = |delimiter: u8| {
        let sample: Vec<_> = split(text, delimiter, 1)
            .filter(Record::has_text)
            .take(SAMPLE)
            .collect();
        let width = usual(sample.iter().map(|record| record.cells.len()));
        let regular = sample
            .iter()
            .filter(|record| width > 1 && record.cells.len() == width)
            .count();
        (regular > 0).then(|| {
            (
                find_named_header(&sample, wanted).is_some(),
                regular * 1000 / sample.len(),
            )
        })
    };
    let fitting = DELIMITERS
        .into_iter()
        .rev()
        .filter_map(|delimiter| Some((delimiter, fit(delimiter)?)));
    fitting
        .max_by_key(|(_, fit)| *fit)
        .map_or(b',', |(delimiter, _)| delimiter)
}

/// Typed by hand, as `a, b`: every line has a space after its first delimiter.
fn is_padded(text: &str, delimiter: u8) -> bool {
    let seconds = split(text, delimiter, 1)
        .take(SAMPLE)
        .filter_map(|record| record.cells.into_iter().nth(1));
    seconds
        .filter(|cell| !cell.is_empty())
        .map(|cell| cell.starts_with(' '))
        .reduce(|all, one| all && one)
        == Some(true)
}

fn without_padding(text: &str, delimiter: u8) -> String {
    let (mut quoted, mut may_open, mut padding) = (false, true, false);
    let kept = |c: &char| {
        if padding && *c == ' ' {
            return false;
        }
        // As in the parser, a quote opens only at a cell's start, or as the second of a doubled pair.
        let toggles = *c == '"' && (quoted || may_open);
        quoted ^= toggles;
        padding = !quoted && *c == char::from(delimiter);
        may_open = !quoted && (toggles || padding || *c == '\n');
        true
    };
    text.chars().filter(kept).collect()
}

/// The parser reads on past a stray quote, which would silently merge rows or drop the quotes from a cell.
fn misplaced_quote(text: &str, delimiter: u8) -> Option<(usize, &'static str)> {
    let mut bytes = text.bytes().peekable();
    let (mut line, mut opened_on, mut at_cell_start) = (0, None, true);
    while let Some(byte) = bytes.next() {
        line += usize::from(byte == b'\n');
        match (opened_on, byte) {
            (None, b'"') if at_cell_start => opened_on = Some(line),
            (Some(opened), b'"') if bytes.next_if_eq(&b'"').is_none() => {
                while bytes.next_if_eq(&b' ').is_some() {}
                if bytes
                    .peek()
                    .is_some_and(|next| ![delimiter, b'\n'].contains(next))
                {
                    return Some((
                        opened,
                        "a cell starts with a quote, but goes on after the closing one",
                    ));
                }
                opened_on = None;
            }
            _ => {}
        }
        at_cell_start = byte == delimiter || byte == b'\n';
    }
    opened_on.map(|line| (line, "a quote opens here and never closes"))
}
