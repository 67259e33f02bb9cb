//! The environment that a runner gets, which is far less than ours.

use super::{Folder, platform};
use crate::env::{Env, same_name};
use crate::warnings::Warnings;

const INHERITED: &str = "PATH SystemRoot WINDIR HOME TMPDIR TEMP TMP LANG LC_ALL PYTHONPATH NODE_PATH \
    ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY";
/// They say where things are on this machine, and differ between two that run the same program.
const PLACES: &str = "PATH SystemRoot WINDIR HOME TMPDIR TEMP TMP";

/// Without its base URL, a gateway's key would be sent to the provider's own host.
const BASE_URLS: [(&str, &str); 4] = [
    ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
    ("GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
];

/// What runners get of our environment, beside the usual.
pub struct Passed {
    /// From `--runner-env`.
    pub names: Vec<String>,
    pub base_urls: bool,
}

impl Folder {
    /// The base URLs of the keys that it inherits. A key of its manifest's own is for a host of its own.
    fn base_urls(&self, passed: &Passed, env: &Env) -> Vec<(String, String)> {
        let asked = self.variables(&passed.names, env);
        let is_inherited = |key: &str| {
            let is_replaced = |(name, value): &(String, Option<String>)| {
                same_name(name, key) && value.as_deref() != env.raw(key)
            };
            env.get(key).is_some() && !asked.iter().any(is_replaced)
        };
        BASE_URLS
            .into_iter()
            .filter(|(key, _)| passed.base_urls && is_inherited(key))
            .filter_map(|(_, name)| Some((name.into(), env.get(name)?.into())))
            .collect()
    }

    /// All of its environment that could change what it answers.
    pub fn settings(&self, passed: &Passed, env: &Env) -> Vec<(String, String)> {
        let mut variables = self.environment(passed, env, &Warnings::new(|_| {}));
        let places = || {
            PLACES
                .split_whitespace()
                .chain(platform::ALSO_INHERITED.iter().copied())
        };
        variables.retain(|(name, _)| !places().any(|place| place == name));
        variables
    }

    /// Later entries win.
    pub(super) fn environment(
        &self,
        passed: &Passed,
        env: &Env,
        warnings: &Warnings,
    ) -> Vec<(String, String)> {
        let inherited = INHERITED
            .split_whitespace()
            .chain(platform::ALSO_INHERITED.iter().copied());
        let mut variables: Vec<(String, String)> = inherited
            .filter_map(|name| Some((name.into(), env.raw(name)?.into())))
            .collect();
        variables.extend(self.base_urls(passed, env));
        for (name, value) in self.variables(&passed.names, env) {
            let is_token = ["ORIZU_TOKEN", "ORIZU_TOKEN_FILE"]
                .iter()
                .any(|token| same_name(token, &name))
                || value
                    .as_deref()
                    .is_some_and(|value| Some(value.trim()) == env.get("ORIZU_TOKEN"));
            match value {
                _ if is_token => warnings.add(format!(
                    "{name} is the Orizu token, which runners never get."
                )),
                Some(value) => variables.push((name, value)),
                None => warnings.add(format!(
                    "{} is not set, so runners do not get it.",
                    name.split('=').next().unwrap_or_default()
                )),
            }
        }
        variables
    }
}
