//! How much text a call sends, which is most of what tells a dear call from a cheap one in advance.

use crate::data::path::lookup;
use crate::data::{Dataset, Row, Rows, images};
use crate::reflect::MOST_EVIDENCE_CHARS;
use crate::search::{Candidate, Edit, ReflectionRequest, RowRequest};
use serde_json::Value;

/// An image costs about as much as this much text, whatever its file's size.
const IMAGE_BYTES: usize = 4000;
/// The most of one row that a reflector is shown.
const EXAMPLE_BYTES: f64 = 16_000.0;
/// A high figure, so that a text's cost is not overestimated.
const BYTES_PER_TOKEN: f64 = 5.0;

#[derive(Default)]
pub struct InputSizes {
    /// The columns that are sent. With none, the whole row may be.
    columns: Vec<String>,
    /// The least that a byte of a row's call, and of a reflection, is known to cost.
    pub row_usd_per_byte: f64,
    pub reflection_usd_per_byte: f64,
}

fn bytes(value: &Value) -> usize {
    match value {
        Value::String(text) if images::parts(text).is_some() => IMAGE_BYTES,
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes).sum(),
        Value::Object(fields) if fields.contains_key("media_type") => IMAGE_BYTES,
        Value::Object(fields) => fields.values().map(bytes).sum(),
        _ => 4,
    }
}

fn text_bytes(candidate: &Candidate) -> f64 {
    candidate.texts.iter().map(String::len).sum::<usize>() as f64
}

impl InputSizes {
    /// The prices are for a million input tokens, of models that are known to be sent all that is counted.
    pub fn new(columns: Vec<String>, row_price: f64, reflection_price: f64) -> Self {
        Self {
            columns,
            row_usd_per_byte: row_price / 1e6 / BYTES_PER_TOKEN,
            reflection_usd_per_byte: reflection_price / 1e6 / BYTES_PER_TOKEN,
        }
    }

    fn of_row(&self, row: &Row) -> f64 {
        if self.columns.is_empty() {
            return bytes(&row.value) as f64;
        }
        let cells = self
            .columns
            .iter()
            .filter_map(|column| lookup(&row.value, column));
        cells.map(|cell| bytes(&cell)).sum::<usize>() as f64
    }

    pub fn of_call(&self, request: &RowRequest, data: &Dataset) -> f64 {
        text_bytes(&request.candidate) + self.of_row(data.row(request.cell.row))
    }

    /// A row whose input alone costs more than `usd`, and what that costs.
    pub fn row_dearer_than<'a>(
        &self,
        usd: f64,
        data: &'a Dataset,
    ) -> Option<(&'static str, &'a Row, f64)> {
        data.all_rows().find_map(|(split, row)| {
            let cost = self.of_row(row) * self.row_usd_per_byte;
            (cost > usd).then_some((split, row, cost))
        })
    }

    pub fn of_reflection(&self, request: &ReflectionRequest, data: &Dataset) -> f64 {
        let texts = request.others.iter().chain([&request.parent.candidate]);
        let size = |row: &Row| self.of_row(row).min(EXAMPLE_BYTES);
        let results: f64 = request
            .parent
            .rows
            .iter()
            .map(|scored| size(data.row(scored.cell.row)))
            .sum();
        let sample: f64 = request
            .sample
            .iter()
            .map(|&row| size(&data.train[row]))
            .sum();
        let most = if request.edit == Edit::Mistakes {
            f64::MAX
        } else {
            MOST_EVIDENCE_CHARS as f64
        };
        texts.map(|candidate| text_bytes(candidate)).sum::<f64>()
            + results.min(most)
            + sample.min(most)
    }

    /// How many validation rows one test row may cost as much as. It is at least 1.
    pub fn test_row_weight(&self, data: &Dataset, seed: &Candidate) -> f64 {
        let mean = |rows: &Rows| {
            text_bytes(seed)
                + rows.iter().map(|row| self.of_row(row)).sum::<f64>() / rows.len().max(1) as f64
        };
        (mean(&data.test) / mean(&data.validation).max(1.0)).max(1.0)
    }
}
