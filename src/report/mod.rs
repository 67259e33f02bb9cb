//! Puts results into words, and renders the report on a run or an eval as a page or as Markdown.

mod bad_labels;
pub mod cost_words;
pub mod eval_verdict;
mod findings;
mod label_words;
mod markdown;
pub mod model_words;
mod overview;
pub mod page;
pub mod resuming;
mod scores;
mod summary;
mod timeline;
pub mod verdict;

use crate::error::Result;
use crate::record::SavedRun;
use crate::secrets::Secrets;
use overview::Overview;
use std::path::Path;

pub fn html(folder: &Path, secrets: &Secrets) -> Result<String> {
    Ok(page::render(&Overview::of(&SavedRun::read(
        folder, secrets,
    )?)))
}

pub fn markdown(folder: &Path, secrets: &Secrets) -> Result<String> {
    Ok(markdown::render(&Overview::of(&SavedRun::read(
        folder, secrets,
    )?)))
}

/// The verdict, the diff and the broken rows, for a CI job's page.
pub fn short_markdown(folder: &Path, secrets: &Secrets) -> Result<String> {
    Ok(markdown::render_short(&Overview::of(&SavedRun::read(
        folder, secrets,
    )?)))
}

/// The headline and the cost.
pub fn outline(saved: &SavedRun) -> (String, Option<f64>) {
    let overview = Overview::of(saved);
    (
        summary::Summary::of(&overview).headline,
        overview.usage().cost_usd,
    )
}
