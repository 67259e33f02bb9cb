//! `orizu-gepa runs`: past runs and evals, oldest first.

use super::console::Console;
use crate::record::{SavedRun, folders};
use crate::report::{self, cost_words};
use crate::secrets::Secrets;
use crate::text::{excerpt, in_columns};
use serde_json::{Value, json};
use std::path::Path;

/// A path from the working folder, if it is inside that.
fn short(path: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default().join("");
    path.replacen(&*here.to_string_lossy(), "", 1)
}

fn entry(folder: &Path, secrets: &Secrets) -> Value {
    let saved = match SavedRun::read(folder, secrets) {
        Ok(saved) => saved,
        Err(error) => {
            return json!({ "folder": folder, "verdict": format!("Unreadable: {}", error.message) });
        }
    };
    let (options, (headline, cost_usd)) = (saved.options.to_json(), report::outline(&saved));
    let prompt = match &saved.options.common.data.prompt_files[..] {
        [] => format!("{:?}", excerpt(&saved.record().state.seed().text(), 40)),
        files => Vec::from_iter(files.iter().map(|file| short(file))).join(", "),
    };
    let data = ["dataset", "trainset", "datasetVersionId"]
        .into_iter()
        .find_map(|name| options.get(name)?.as_str());
    json!({
        "folder": folder,
        "kind": if saved.options.is_eval() { "eval" } else { "run" },
        "status": saved.record().status(),
        "prompt": prompt,
        "data": data.map(short),
        "cost_usd": cost_usd,
        "verdict": headline,
    })
}

pub fn list(root: &Path, as_json: bool, secrets: &Secrets, console: &Console) {
    let entries = Vec::from_iter(
        folders::all(root, None)
            .iter()
            .map(|folder| entry(folder, secrets)),
    );
    if as_json {
        return console.out_json(&entries.into());
    }
    if entries.is_empty() {
        return console.say(None, &format!("There are no runs in {}.", root.display()));
    }
    const COLUMNS: [&str; 6] = ["folder", "kind", "prompt", "data", "cost_usd", "verdict"];
    let cells = |entry: &Value| {
        COLUMNS.map(|column| {
            entry[column].as_f64().map_or_else(
                || short(entry[column].as_str().unwrap_or("-")),
                cost_words::dollars,
            )
        })
    };
    let heading = COLUMNS.map(|column| column.trim_end_matches("_usd").to_uppercase());
    let lines = Vec::from_iter([heading].into_iter().chain(entries.iter().map(cells)));
    in_columns(&lines).iter().for_each(|line| console.out(line));
}
