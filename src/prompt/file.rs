//! A prompt in a file. Each format only says where its texts stand and how they are quoted.

use super::{Prompt, SYSTEM, Turn, USER, messages_file, role_sections, script};
use crate::data::ExactText;
use crate::error::{Code, Error, Result};
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// A file, and for JS or TS the name of a string in it.
#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    pub name: Option<String>,
}

impl Location {
    /// From `FILE` or `FILE#NAME`.
    pub fn parse(given: &str) -> Self {
        match given
            .rsplit_once('#')
            .filter(|(path, _)| !Path::new(given).is_file() && script::is_script(path.as_ref()))
        {
            Some((path, name)) => Self {
                path: path.into(),
                name: Some(name.into()),
            },
            None => Self {
                path: given.into(),
                name: None,
            },
        }
    }

    /// It is all of a JS or TS file.
    pub fn is_whole_script(&self) -> bool {
        self.name.is_none() && script::is_script(&self.path)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.path.display())?;
        self.name.iter().try_for_each(|name| write!(out, "#{name}"))
    }
}

/// The ways to write a text in its place, the most readable first.
pub(super) type Quote = Box<dyn Fn(&str) -> Vec<String>>;

/// One text of a file.
pub(super) struct Part {
    /// `None` unless the file is a chat.
    pub role: Option<String>,
    pub value: String,
    pub place: Range<usize>,
    pub quote: Quote,
    /// In a chat, where its whole message stands.
    pub message: Range<usize>,
}

/// How a format writes a new message, and what stands between two.
pub(super) struct MessageStyle {
    pub write: Box<dyn Fn(&Turn) -> String>,
    pub separator: String,
}

impl Part {
    pub fn unquoted(role: Option<String>, content: &str, place: Range<usize>) -> Self {
        let value = content[place.clone()]
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        Self {
            role,
            value,
            message: place.clone(),
            place,
            quote: Box::new(|text| vec![text.into()]),
        }
    }

    /// The value without the blank lines around it, which belong to the file's layout.
    fn text(&self) -> Range<usize> {
        let end = self.value.trim_end().len();
        let blank = end - self.value[..end].trim_start().len();
        self.value[..blank].rfind('\n').map_or(0, |at| at + 1)..end
    }
}

/// What a format finds in a file. An error is the cause of a failure to read it.
#[derive(Default)]
pub(super) struct Found {
    pub parts: Vec<Part>,
    pub style: Option<MessageStyle>,
    pub ignored: Vec<String>,
    pub expressions: Vec<String>,
}

/// False for a JSON, YAML, JS or TS file that does not parse as one.
fn is_well_formed(path: &Path, content: &str) -> bool {
    match extension(path).as_str() {
        "json" => crate::json::parse(content).is_ok(),
        "yml" | "yaml" => {
            messages_file::load_yaml(content).is_ok_and(|document| document.data.as_str().is_none())
        }
        _ => !script::is_script(path) || script::parses(path, content),
    }
}

pub fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

pub struct PromptFile {
    pub prompt: Prompt,
    /// The settings in it, none of which is used.
    pub ignored: Vec<String>,
    pub content: String,
    location: Location,
    parts: Vec<Part>,
    style: Option<MessageStyle>,
}

impl PromptFile {
    pub fn read(location: Location) -> Result<Self> {
        let content = ExactText::read(&location.path, Code::InvalidOption)?.text;
        Self::parse(location, content)
    }

    pub fn parse(location: Location, content: String) -> Result<Self> {
        let unusable = |cause: String| {
            Code::InvalidOption.error(format!("cannot use {location} as a prompt: {cause}."))
        };
        let found = match &location.name {
            Some(name) => Some(script::read(&location.path, &content, name)),
            None => {
                // A lone carriage return ends a line too. This keeps every place as it is.
                let lines =
                    Vec::from_iter(content.split("\r\n").map(|line| line.replace('\r', "\n")))
                        .join("\r\n");
                let extension = extension(&location.path);
                role_sections::read(&extension, &lines)
                    .or_else(|| messages_file::read(&extension, &lines))
            }
        };
        let is_plain = found.is_none();
        let whole = || Found {
            parts: vec![Part::unquoted(None, &content, 0..content.len())],
            ..Found::default()
        };
        let Found {
            parts,
            style,
            mut ignored,
            expressions,
        } = found.transpose().map_err(unusable)?.unwrap_or_else(whole);
        let text = |part: &Part| part.value[part.text()].to_string();
        let prompt = match &parts[..] {
            [only] if is_plain => Prompt::plain(only.value.trim_end().into()),
            [only] if only.role.is_none() => Prompt {
                expressions,
                ..Prompt::plain(text(only))
            },
            _ => {
                let turn = |part: &Part| Turn {
                    role: part.role.clone().unwrap_or_default(),
                    content: text(part),
                };
                Prompt::chat(parts.iter().map(turn).collect())
                    .map_err(|cause| unusable(format!("it {cause}")))?
            }
        };
        ignored.retain(|name| {
            !["name", "description", "authors", "version", "tags"].contains(&name.as_str())
        });
        ignored.dedup();
        Ok(Self {
            prompt,
            ignored,
            content,
            location,
            parts,
            style,
        })
    }

    /// The file's content with this prompt in place of its own, and all else as it is. It is read back to be sure.
    pub fn with_prompt(&self, prompt: &Prompt) -> Result<String> {
        let (old, new) = (self.prompt.turns(), prompt.turns());
        if self.prompt.examples() == prompt.examples() {
            return self.with_texts(&old, &new);
        }
        let content = self
            .with_examples(&prompt.examples())
            .ok_or_else(|| self.cannot_hold())?;
        match Self::parse(self.location.clone(), content) {
            Ok(file)
                if file.prompt.examples() == prompt.examples()
                    && self.is_as_well_formed(&file.content) =>
            {
                file.with_texts(&file.prompt.turns(), &new)
            }
            _ => Err(self.cannot_hold()),
        }
    }

    fn is_as_well_formed(&self, changed: &str) -> bool {
        is_well_formed(&self.location.path, changed)
            || !is_well_formed(&self.location.path, &self.content)
    }

    fn line_end(&self) -> &'static str {
        if self.content.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        }
    }

    /// The content with these turns after the system message. Those that it has already stay as they are written.
    fn with_examples(&self, new: &[Turn]) -> Option<String> {
        let (style, old) = (self.style.as_ref()?, self.prompt.examples());
        let first = usize::from(self.prompt.chat_names()?[0] == SYSTEM);
        let parts = &self.parts[first..first + old.len()];
        let written = |turn: &Turn| match old.iter().position(|kept| kept == turn) {
            Some(at) => self.content[parts[at].message.clone()].to_string(),
            None => (style.write)(turn).replace('\n', self.line_end()),
        };
        let separator = style.separator.replace('\n', self.line_end());
        let (place, mut messages): (_, String) = if first == 0 {
            let place = self.parts[0].message.start..self.parts[old.len()].message.start;
            (
                place,
                new.iter().map(|turn| written(turn) + &separator).collect(),
            )
        } else {
            let place = self.parts[0].message.end..self.parts[old.len()].message.end;
            (
                place,
                new.iter()
                    .map(|turn| separator.clone() + &written(turn))
                    .collect(),
            )
        };
        // A message that was alone in its file may have had no mark.
        let only = &self.parts[0];
        if first == 0
            && self.content[only.message.start..only.place.start]
                .trim()
                .is_empty()
        {
            messages += &(style.write)(&Turn {
                role: USER.into(),
                content: String::new(),
            })
            .replace('\n', self.line_end());
        }
        Some(
            [
                &self.content[..place.start],
                &messages,
                &self.content[place.end..],
            ]
            .concat(),
        )
    }

    fn with_texts(&self, old: &[Turn], new: &[Turn]) -> Result<String> {
        let contents =
            |turns: &[Turn]| Vec::from_iter(turns.iter().map(|turn| turn.content.clone()));
        let (old, new) = (contents(old), contents(new));
        if new.len() != self.parts.len() {
            return Err(self.cannot_hold());
        }
        let (mut content, mut wanted) = (self.content.clone(), old.clone());
        // From the end, so that earlier places stay where they are.
        for (nth, part) in self
            .parts
            .iter()
            .enumerate()
            .rev()
            .filter(|(nth, _)| old[*nth] != new[*nth])
        {
            let start = part.value.find(&old[nth]).unwrap_or(0);
            let value = [
                &part.value[..start],
                &new[nth],
                &part.value[start + old[nth].len()..],
            ]
            .concat();
            wanted[nth].clone_from(&new[nth]);
            let put_in = |quoted: String| {
                [
                    &content[..part.place.start],
                    &quoted.replace('\n', self.line_end()),
                    &content[part.place.end..],
                ]
                .concat()
            };
            let reads_back = |changed: &String| {
                self.is_as_well_formed(changed)
                    && Self::parse(self.location.clone(), changed.clone()).is_ok_and(|file| {
                        let same = |(got, wanted): (&String, &String)| got.trim() == wanted.trim();
                        let got = contents(&file.prompt.turns());
                        file.prompt.names == self.prompt.names
                            && got.len() == wanted.len()
                            && got.iter().zip(&wanted).all(same)
                    })
            };
            content = (part.quote)(&value)
                .into_iter()
                .map(put_in)
                .find(reads_back)
                .ok_or_else(|| self.cannot_hold())?;
        }
        Ok(content)
    }

    fn cannot_hold(&self) -> Error {
        Code::InvalidOption.error(format!(
            "{} would not parse, or would not read back as the winner, so nothing was written. The winner is in the run's best.txt.",
            self.location
        ))
    }
}
