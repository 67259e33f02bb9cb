//! The values of `--prompt` and `--baseline`: one file, or `NAME=FILE` for each component.

use crate::error::{Result, refuse};
use crate::flag::Flag;
use crate::prompt::{Location, Prompt, PromptFile};
use crate::warnings::Warnings;

/// The component's name, if it has one, and where its text is.
pub fn split(given: &str) -> (Option<&str>, Location) {
    let whole = Location::parse(given);
    match given
        .split_once('=')
        .filter(|(name, _)| !name.is_empty() && !whole.path.is_file())
    {
        Some((name, file)) => (Some(name), Location::parse(file)),
        None => (None, whole),
    }
}

/// The same value, good from any working folder.
pub fn absolute(given: &str) -> String {
    let (name, mut location) = split(given);
    location.path = std::path::absolute(&location.path).unwrap_or(location.path);
    name.map_or(location.to_string(), |name| format!("{name}={location}"))
}

pub fn read(flag: Flag, files: &[String], warnings: &Warnings) -> Result<Prompt> {
    let mut whole = Prompt::default();
    for given in files {
        let (name, location) = split(given);
        let PromptFile {
            prompt, ignored, ..
        } = PromptFile::read(location)?;
        if !ignored.is_empty() {
            warnings.add(format!("only the messages of {given} are used. These are ignored: {}. The model, its settings and the rows come from the command.", ignored.join(", ")));
        }
        let names = whole.names.get_or_insert_default();
        match name {
            None if files.len() == 1 => return Ok(prompt),
            None => refuse!(
                InvalidOption,
                "with several components each needs a name: {flag} NAME={given}"
            ),
            Some(_) if prompt.is_chat => refuse!(
                InvalidOption,
                "{given} is a chat, which has components of its own. Give it alone, with no name."
            ),
            Some(name) if names.iter().any(|earlier| earlier == name) => {
                refuse!(
                    InvalidOption,
                    "{flag} names the component \"{name}\" twice. Give each its own name."
                )
            }
            Some(name) => names.push(name.into()),
        }
        whole.texts.extend(prompt.texts);
        whole.expressions.extend(prompt.expressions);
    }
    Ok(whole)
}
