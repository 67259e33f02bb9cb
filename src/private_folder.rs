//! The folders that we fill with users' rows and outputs, which must not end up in a repository.

use std::io::Write;
use std::path::Path;

const FILE: &str = ".gitignore";
const CONTENT: &str =
    "# Written by orizu-gepa, since this folder holds rows and model outputs.\n*\n";

/// Has git ignore the folder. A file that is there already is the user's choice, and stays.
pub fn mark(folder: &Path) -> std::io::Result<()> {
    match std::fs::File::create_new(folder.join(FILE)) {
        Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
        file => file?.write_all(CONTENT.as_bytes()),
    }
}

pub fn is_marked(folder: &Path) -> bool {
    std::fs::read(folder.join(FILE)).is_ok_and(|content| content == CONTENT.as_bytes())
}
