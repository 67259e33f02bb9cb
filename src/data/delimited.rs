//! CSV and its relatives.

use super::table::{Line, find_named_header, usual};
use super::{Size, Source, Wanted};
use crate::error::Result;
use std::borrow::Cow;

/// On a tie the earlier wins: tabs and semicolons turn up in prose less often than commas do.
const DELIMITERS: [u8; 4] = *b"\t;,|";
const SAMPLE: usize = 200;
const SAMPLE_CHARS: usize = 1 << 20;
/// As wide as a spreadsheet can be, empty cells and all.
const WIDEST_LINE: usize = 16_384;

pub fn records(text: &str, wanted: &Wanted, source: &Source) -> Result<Vec<Line>> {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let (delimiter, text, first_line) = match first
        .trim_matches(['"', ' '])
        .to_ascii_lowercase()
        .as_bytes()
    {
        [b's', b'e', b'p', b'=', delimiter @ ..0x80, ..] => (*delimiter, rest, 2),
        _ => (
            detect(crate::text::head(text, SAMPLE_CHARS), wanted),
            text,
            1,
        ),
    };
    let is_padded = is_padded(crate::text::head(text, SAMPLE_CHARS), delimiter);
    let text = &checked(text, delimiter, is_padded)
        .map_err(|(line, problem)| source.at(line + first_line, problem))?;
    let (mut records, mut size) = (Vec::new(), Size::default());
    for record in split(text, delimiter, first_line).filter(Line::has_text) {
        size.rows = records.len();
        size.cells += record.cells.len();
        source.check_size(&size)?;
        records.push(record);
    }
    Ok(records)
}

fn split(text: &str, delimiter: u8, first_line: usize) -> impl Iterator<Item = Line> {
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
            Line {
                line: line + blank_lines + first_line - 1,
                cells: record.iter().map(String::from).collect(),
            }
        })
}

/// The delimiter that finds the wanted columns, or else cuts most lines into the same number of cells.
fn detect(text: &str, wanted: &Wanted) -> u8 {
    let fit = |delimiter: u8| {
        let sample: Vec<_> = split(text, delimiter, 1)
            .filter(Line::has_text)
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

/// The text, without the spaces after its delimiters if it `is_padded`, or else a line and what is wrong on it.
/// The parser would read on past a stray quote, silently merging rows, and would hold all of a very wide line.
fn checked(
    text: &str,
    delimiter: u8,
    is_padded: bool,
) -> std::result::Result<Cow<'_, str>, (usize, String)> {
    const FIX: &str = "Put the whole cell in quotes, and double each quote inside it";
    let bytes = text.as_bytes();
    let spaces_from = |at: usize| bytes[at..].iter().take_while(|byte| **byte == b' ').count();
    let (mut unpadded, mut copied) = (String::new(), 0);
    let (mut at, mut line, mut cells) = (0, 0, 1);
    let (mut opened_on, mut is_cell_start) = (None, true);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        line += usize::from(byte == b'\n');
        match (opened_on, byte) {
            (None, b'"') if is_cell_start => opened_on = Some(line),
            (None, b'\n') => cells = 1,
            (None, _) if byte == delimiter => {
                cells += 1;
                if is_padded {
                    unpadded += &text[copied..at];
                    at += spaces_from(at);
                    copied = at;
                }
            }
            (Some(_), b'"') if bytes.get(at) == Some(&b'"') => at += 1,
            (Some(opened), b'"') => {
                let next = bytes.get(at + spaces_from(at));
                if next.is_some_and(|next| ![delimiter, b'\n'].contains(next)) {
                    let problem = "a cell starts with a quote, but goes on after the closing one";
                    return Err((opened, format!("{problem}. {FIX}")));
                }
                opened_on = None;
            }
            _ => {}
        }
        if cells > WIDEST_LINE {
            let fix = "Keep those the run needs";
            return Err((
                line,
                format!("there are more than {WIDEST_LINE} columns. {fix}"),
            ));
        }
        is_cell_start = byte == delimiter || byte == b'\n';
    }
    match opened_on {
        Some(line) => Err((line, format!("a quote opens here and never closes. {FIX}"))),
        None if is_padded => Ok((unpadded + &text[copied..]).into()),
        None => Ok(text.into()),
    }
}
