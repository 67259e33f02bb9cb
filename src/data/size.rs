//! Limits on what rows take in memory, which can be hundreds of times the size of their file.

use crate::json;

pub const MAX_BYTES: usize = 512 << 20;
const MAX_ROWS: usize = 500_000;
const MAX_CELLS: usize = 3_000_000;
/// For text that a file stores once and every row gets: column names, and a sheet's strings.
const MAX_REPEATED_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Size {
    pub rows: usize,
    pub cells: usize,
    pub bytes: usize,
    pub repeated_bytes: usize,
}

impl Size {
    /// Counts a JSON text's values without building them.
    pub fn add_json(&mut self, text: &str) {
        self.bytes += text.len();
        let marks = json::with_strings(text)
            .filter(|(_, c, in_string)| !in_string && matches!(c, ',' | '[' | '{'));
        self.cells += marks.count();
    }

    /// The limit that it is over, and the fix.
    pub fn check(&self) -> Result<(), String> {
        let limit = if self.rows > MAX_ROWS {
            format!("{MAX_ROWS} rows")
        } else if self.cells > MAX_CELLS {
            format!("{MAX_CELLS} cells")
        } else if self.bytes > MAX_BYTES {
            format!("{} MiB", MAX_BYTES >> 20)
        } else if self.repeated_bytes > MAX_REPEATED_BYTES {
            format!("{} MiB of text once it is read", MAX_REPEATED_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(format!(
            "the data is over the limit of {limit}. Use a sample of the rows, with only the columns that the run needs"
        ))
    }
}
