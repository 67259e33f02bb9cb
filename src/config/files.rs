//! Options that name a text file are replaced by its text, so that a resume does not depend on the file.

use super::Options;
use super::values::SeedCandidate;
use crate::data::read_text;
use crate::error::{Code, Result, refuse};
use crate::warnings::Warnings;
use serde_json::Map;
use std::path::Path;

impl Options {
    pub fn inline_files(&mut self, warnings: &Warnings) -> Result<()> {
        let texts = [
            &mut self.reflection_prompt_template,
            &mut self.reflection_provider_settings,
            &mut self.task_provider_settings,
            &mut self.rubric,
        ];
        for text in texts.into_iter().flatten() {
            if let Some(path) = text
                .strip_prefix('@')
                .or_else(|| Path::new(text).is_file().then_some(text.as_str()))
            {
                *text = read_text(Path::new(path), Code::InvalidOption, warnings)?;
            }
        }
        let read = |path: &str| {
            Ok(read_text(Path::new(path), Code::InvalidOption, warnings)?
                .trim_end()
                .to_string())
        };
        match self.prompt.as_slice() {
            [] => {}
            [file] if !file.contains('=') || Path::new(file).is_file() => {
                self.seed_candidate = Some(SeedCandidate::Text(read(file)?));
            }
            several => {
                let mut components = Map::new();
                for given in several {
                    let Some((name, file)) =
                        given.split_once('=').filter(|(name, _)| !name.is_empty())
                    else {
                        refuse!(
                            InvalidOption,
                            "with several components each needs a name: --prompt NAME={given}"
                        );
                    };
                    if components.insert(name.into(), read(file)?.into()).is_some() {
                        refuse!(
                            InvalidOption,
                            "--prompt names the component \"{name}\" twice. Give each its own name."
                        );
                    }
                }
                self.seed_candidate = Some(SeedCandidate::Components(components));
            }
        }
        Ok(())
    }
}
