//! The report as one HTML file with no network requests. Users' text is only ever JSON in it, which
//! the scripts in `web/` turn into text nodes.

mod builder;
mod byte_budget;
pub mod data;
mod edits;
mod labels;
mod numbers;
mod selection;

use super::overview::Overview;

pub fn render(overview: &Overview) -> String {
    format!(
        include_str!("../../../web/page.html"),
        style = include_str!("../../../web/page.css"),
        script = include_str!("../../../web/bundle.min.js"),
        data = byte_budget::embedded(&builder::page(overview)),
    )
}
