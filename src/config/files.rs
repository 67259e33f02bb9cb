//! Options that name a text file are replaced by its text, so that a resume does not depend on the file.

use super::Options;
use super::values::SeedCandidate;
use crate::data::read_text;
use crate::error::{Code, Result, refuse};
use serde_json::Map;
use std::path::Path;

impl Options {
    pub fn inline_files(&mut self) -> Result<()> {
        let texts = [
            &mut self.reflection_prompt_template,
            &mut self.reflection_provider_settings,
            &mut self.task_provider_settings,
            &mut self.judge_provider_settings,
            &mut self.rubric,
        ];
        for text in texts.into_iter().flatten() {
            if let Some(path) = text
                .strip_prefix('@')
                .or_else(|| Path::new(text).is_file().then_some(text.as_str()))
            {
                *text = read_text(Path::new(path), Code::InvalidOption)?;
            }
        }
        if !self.prompt.is_empty() {
            self.seed_candidate = Some(read_candidate("--prompt", &self.prompt)?);
        }
        if !self.baseline_files.is_empty() {
            self.baseline = Some(read_candidate("--baseline", &self.baseline_files)?);
        }
        Ok(())
    }
}

/// One file, or `NAME=FILE` for each component.
fn read_candidate(flag: &str, files: &[String]) -> Result<SeedCandidate> {
    let read = |path: &str| {
        Ok(read_text(Path::new(path), Code::InvalidOption)?
            .trim_end()
            .to_string())
    };
    if let [file] = files
        && (!file.contains('=') || Path::new(file).is_file())
    {
        return read(file).map(SeedCandidate::Text);
    }
    let mut components = Map::new();
    for given in files {
        let Some((name, file)) = given.split_once('=').filter(|(name, _)| !name.is_empty()) else {
            refuse!(
                InvalidOption,
                "with several components each needs a name: {flag} NAME={given}"
            );
        };
        if components.insert(name.into(), read(file)?.into()).is_some() {
            refuse!(
                InvalidOption,
                "{flag} names the component \"{name}\" twice. Give each its own name."
            );
        }
    }
    Ok(SeedCandidate::Components(components))
}
