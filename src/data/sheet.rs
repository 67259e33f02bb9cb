//! Excel workbooks.

use super::table::{Line, MAX_COLUMNS, find_named_header};
use super::{Source, Wanted};
use crate::error::Result;
use crate::flag::SHEET;
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use std::io::Cursor;

const MAX_UNPACKED_BYTES: u128 = 1 << 30;

const SAVE_AGAIN: &str = "Save it again as .xlsx or CSV.";

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn records(bytes: &[u8], wanted: &Wanted, source: &Source) -> Result<Vec<Line>> {
    let archive = zip::ZipArchive::new(Cursor::new(bytes))
        .map_err(|cause| source.unreadable(cause, SAVE_AGAIN))?;
    if archive
        .decompressed_size()
        .is_some_and(|size| size > MAX_UNPACKED_BYTES)
    {
        return Err(source.unreadable(
            "it unpacks to over the limit of 1 GiB",
            "Use a smaller file.",
        ));
    }
    let mut workbook =
        Xlsx::new(Cursor::new(bytes)).map_err(|cause| source.unreadable(cause, SAVE_AGAIN))?;
    let all = workbook.sheets_metadata().to_vec();
    let (mut sheets, mut size) = (Vec::new(), super::Size::default());
    for sheet in all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        if wanted
            .sheet
            .map_or(sheet.visible == SheetVisible::Visible, |name| {
                name.eq_ignore_ascii_case(&sheet.name)
            })
        {
            sheets.push(read_sheet(&mut workbook, &sheet.name, &mut size, source));
        }
    }
    // A sheet of notes, or one with broken formulas, does not matter if another plainly holds the data.
    let has_fields = |sheet: &Result<Vec<Line>>| {
        sheet
            .as_ref()
            .is_ok_and(|r| find_named_header(r, wanted).is_some())
    };
    let is_table =
        |sheet: &Result<Vec<Line>>| sheet.as_ref().map_or(true, |records| records.len() > 1);
    let by_fields = sheets.iter().any(has_fields);
    sheets.retain(|sheet| {
        if by_fields {
            has_fields(sheet)
        } else {
            is_table(sheet)
        }
    });
    match (sheets.pop(), sheets.is_empty()) {
        (Some(records), true) => records,
        (found, _) => {
            let names = all
                .iter()
                .map(|sheet| format!("\"{}\"", sheet.name))
                .collect::<Vec<_>>()
                .join(", ");
            let cause = if found.is_some() {
                "several sheets have rows"
            } else {
                "no such sheet has rows"
            };
            Err(source.unreadable(cause, &format!("Choose one of {names} with {SHEET}.")))
        }
    }
}

/// Cell by cell, because a dense range would allocate up to a stray cell in the far corner.
fn read_sheet(
    workbook: &mut Workbook,
    name: &str,
    size: &mut super::Size,
    source: &Source,
) -> Result<Vec<Line>> {
    let unreadable = |cause| source.unreadable(cause, SAVE_AGAIN);
    let mut reader = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let mut records = Vec::<Line>::new();
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(unreadable)? {
        let (line, column) = (
            cell.get_position().0 as usize + 1,
            cell.get_position().1 as usize,
        );
        let format = reader
            .styles()
            .get(style)
            .and_then(|style| style.number_format.as_ref());
        let text = cell_text(
            cell.get_value(),
            format.map_or("", |format| &format.format_code),
        )
        .map_err(|error| source.at(line, format!("a cell holds {error}. Fix its formula")))?;
        if text.is_empty() {
            continue;
        }
        if records.last().is_none_or(|record| record.line != line) {
            records.push(Line {
                line,
                cells: Vec::new(),
            });
        }
        size.rows = records.len() - 1;
        let Some(record) = records.last_mut() else {
            continue;
        };
        size.cells += (column + 1).saturating_sub(record.cells.len());
        size.repeated_bytes += text.len();
        source.check_size(size)?;
        if column >= MAX_COLUMNS {
            return Err(source.at(
                line,
                format!("the sheet is over {MAX_COLUMNS} columns. Keep those the run needs"),
            ));
        }
        record
            .cells
            .resize(record.cells.len().max(column + 1), String::new());
        record.cells[column] = text;
    }
    // A sheet stores no empty cells, so a short row is not a ragged one.
    let width = records
        .iter()
        .take(50)
        .map(|record| record.cells.len())
        .max()
        .unwrap_or(0);
    let padded = super::Size {
        cells: width * records.len(),
        ..Default::default()
    };
    if padded.check().is_ok() {
        records.iter_mut().for_each(|record| {
            record
                .cells
                .resize(width.max(record.cells.len()), String::new())
        });
    }
    Ok(records)
}

/// A format such as `000` or `00000-0000` makes a number a code, whose zeros matter. Other formats only round or
/// decorate a number, and are ignored.
fn as_code(number: String, format: &str) -> String {
    let mask = format.trim_end_matches(";@").replace(['\\', '"'], "");
    let is_mask = mask.starts_with('0') && mask.chars().all(|mark| matches!(mark, '0' | '-' | ' '));
    let places = mask.matches('0').count();
    if !is_mask || number.len() > places || !number.bytes().all(|byte| byte.is_ascii_digit()) {
        return number;
    }
    let padded = format!("{}{number}", "0".repeat(places - number.len()));
    let mut digits = padded.chars();
    mask.trim_end()
        .chars()
        .filter_map(|mark| {
            if mark == '0' {
                digits.next()
            } else {
                Some(mark)
            }
        })
        .collect()
}

fn cell_text(value: &DataRef, format: &str) -> std::result::Result<String, String> {
    let lines = |text: &str| text.replace("\r\n", "\n");
    Ok(match value {
        DataRef::Empty => String::new(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            lines(text)
        }
        DataRef::SharedString(text) => lines(text),
        DataRef::Int(number) => as_code(number.to_string(), format),
        // Excel shows 15 digits, which hides the noise in 0.1 + 0.2.
        DataRef::Float(number) => as_code(
            format!("{number:.14e}")
                .parse()
                .unwrap_or(*number)
                .to_string(),
            format,
        ),
        DataRef::Bool(truth) => truth.to_string().to_uppercase(),
        DataRef::DateTime(moment) => {
            let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
            let (date, time) = (
                format!("{year:04}-{month:02}-{day:02}"),
                format!("{hour:02}:{minute:02}:{second:02}"),
            );
            match moment.as_f64() {
                days if moment.is_duration() => {
                    format!("{}:{minute:02}:{second:02}", (days * 24.0 + 1e-6) as i64)
                }
                days if days < 1.0 => time,
                days if days.fract() == 0.0 => date,
                _ => format!("{date} {time}"),
            }
        }
        DataRef::Error(error) => return Err(error.to_string()),
    })
}
