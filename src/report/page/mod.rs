//! The report as one HTML file with no network requests. Users' text is only ever JSON in it, which
//! the scripts in `browser/` turn into text nodes.

mod data;
mod edits;
mod filling;
mod numbers;
mod room;
mod selection;

use super::reading::Log;
use crate::text::regex;
use regex_lite::Regex;
use std::sync::LazyLock;

/// They are modules for the type checker's sake, and one script in the page, so a file comes after those that it imports.
const SCRIPTS: [&str; 13] = [
    include_str!("browser/dom.js"),
    include_str!("browser/model.js"),
    include_str!("browser/panel.js"),
    include_str!("browser/prompt.js"),
    include_str!("browser/row.js"),
    include_str!("browser/candidate.js"),
    include_str!("browser/verdict.js"),
    include_str!("browser/findings.js"),
    include_str!("browser/progress.js"),
    include_str!("browser/lineage.js"),
    include_str!("browser/heat-map.js"),
    include_str!("browser/timeline.js"),
    include_str!("browser/main.js"),
];
static MODULE_SYNTAX: LazyLock<Regex> = regex!(r"(?m)^import [^']*'[^']*'\r?\n|^export ");

pub fn render(log: &Log) -> String {
    format!(
        include_str!("browser/page.html"),
        style = include_str!("browser/page.css"),
        script = MODULE_SYNTAX.replace_all(&SCRIPTS.concat(), ""),
        data = room::embedded(&filling::page(log)),
    )
}
