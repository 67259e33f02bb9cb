//! The options for the reflector, and for what it may change.

use super::values::{Count, Description, JsonObject, NonNegative, Parsed, Seconds, Size};
use super::{CHANGEABLE, heading};
use crate::flag::{DESCRIBE, FREEZE};
use crate::task::PLAIN_TEXT;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

pub const DEFAULT_MODEL: &str = "anthropic/claude-opus-4-7";
pub const DEFAULT_OBJECTIVE: &str =
    "Raise the score while keeping the behaviour that the text is meant to have.";
pub const DEFAULT_ATTEMPTS: u32 = 3;
pub const DEFAULT_TIMEOUT: Seconds = Seconds(600.0);
/// Anthropic requires a cap. Only the tokens that are used are paid for, so it is generous.
pub const ANTHROPIC_TOKENS: u64 = 16_384;
pub const DEFAULT_MAX_CHARS: usize = 100_000;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::REFLECTION)]
pub struct ReflectorOptions {
    #[arg(long, value_name = "PROVIDER/MODEL", group = CHANGEABLE,
        help = format!("The model that rewrites the prompt. Providers: anthropic, openai, openai-compatible, ollama, openrouter, gemini [default: a strong one of the task model's provider, or else {DEFAULT_MODEL}]"))]
    pub reflection_model: Option<String>,
    /// A runner folder that reflects, in place of a model
    #[arg(long, value_name = "DIR", group = CHANGEABLE)]
    pub reflector_dir: Option<PathBuf>,
    #[arg(long, value_name = "N", group = CHANGEABLE,
        help = format!("The cap on output tokens, thinking included [default: none, or {ANTHROPIC_TOKENS} for Anthropic, for which a run that reports to Orizu must give it]"))]
    pub reflection_max_tokens: Option<Count>,
    /// Not sent unless given
    #[arg(long, value_name = "T", group = CHANGEABLE)]
    pub reflection_temperature: Option<NonNegative>,
    /// A JSON object merged into each request
    #[arg(long, value_name = "JSON|@FILE", group = CHANGEABLE)]
    pub reflection_provider_settings: Option<Parsed<JsonObject>>,
    /// The reflection model's Chat Completions server
    #[arg(long, value_name = "URL", group = CHANGEABLE)]
    pub reflection_base_url: Option<String>,
    /// Your own template, with <current_candidate> and <evaluation_data>
    #[arg(long, value_name = "TEXT|@FILE", group = CHANGEABLE)]
    pub reflection_prompt_template: Option<String>,
    /// What the reflector is told to aim for [default: a higher score, with the intended behaviour kept]
    #[arg(long, value_name = "TEXT")]
    pub objective: Option<String>,
    #[arg(long, value_name = "N", group = CHANGEABLE,
        help = format!("Tries of each reflection, in all [default: {DEFAULT_ATTEMPTS}]"))]
    pub reflection_retry_attempts: Option<Count>,
    #[arg(long, value_name = "SECONDS", group = CHANGEABLE,
        help = format!("How long one try of a reflection may take [default: {}]", DEFAULT_TIMEOUT.0))]
    pub reflection_http_timeout_seconds: Option<Seconds>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::REFLECTION)]
pub struct EditingOptions {
    #[arg(long, value_name = "N", group = CHANGEABLE,
        help = format!("A longer reply never becomes a candidate [default: {DEFAULT_MAX_CHARS}, or twice the seed's length if that is more]"))]
    pub max_candidate_chars: Option<Size>,
    /// Ask for the whole text, or for SEARCH and REPLACE blocks [default: patch for long texts and those with regions]
    #[arg(long, value_name = "HOW", group = CHANGEABLE)]
    pub edit: Option<ReplyFormat>,
    /// Where the search may put worked examples that the reflector writes [default: turns for a chat, text for another prompt, and none for a program or with --search gepa]
    #[arg(long, value_name = "WHERE")]
    pub examples: Option<Examples>,
    /// Let a candidate quote train rows, and try some as examples. Otherwise they stay out of the prompt
    #[arg(long, group = CHANGEABLE)]
    pub allow_copied_rows: bool,
    /// Keep this component as it is. Repeatable
    #[arg(long, value_name = "NAME")]
    pub freeze: Vec<String>,
    /// Tell the reflector what a component is for. Repeatable
    #[arg(long = "describe", value_name = "NAME=TEXT", group = CHANGEABLE)]
    pub descriptions: Vec<Parsed<Description>>,
    /// Take a reply even if it lacks one of the seed's template variables
    #[arg(long, group = CHANGEABLE)]
    pub allow_dropped_variables: bool,
}

impl EditingOptions {
    /// What is wrong with the components that these options name. A plain text has no `names`.
    pub fn problems_with(&self, names: Option<&[String]>) -> Vec<String> {
        let plain = [PLAIN_TEXT.to_string()];
        let names = names.unwrap_or(&plain);
        let frozen = self.freeze.iter().map(|name| (FREEZE, name));
        let described = self
            .descriptions
            .iter()
            .map(|parsed| (DESCRIBE, &parsed.value.component));
        let unknown = frozen
            .chain(described)
            .filter(|(_, name)| !names.contains(name));
        let mut problems = Vec::from_iter(unknown.map(|(flag, name)| {
            format!(
                "{flag} names \"{name}\", which is not a component. They are: {}.",
                names.join(", ")
            )
        }));
        if names.iter().all(|name| self.freeze.contains(name)) {
            problems.push(all_frozen());
        }
        problems
    }
}

pub fn all_frozen() -> String {
    format!("{FREEZE} names every component, so nothing could change. Leave one out.")
}

impl ReflectorOptions {
    pub fn model(&self) -> &str {
        self.reflection_model.as_deref().unwrap_or(DEFAULT_MODEL)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ReplyFormat {
    Rewrite,
    Patch,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Examples {
    Text,
    Turns,
    None,
}
