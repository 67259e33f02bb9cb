//! The environment that a runner gets, which is far less than ours.

use super::{Folder, platform};
use crate::env::{Env, same_name};
use crate::warnings::Warnings;

const INHERITED: &str = "PATH SystemRoot WINDIR HOME TMPDIR TEMP TMP LANG LC_ALL PYTHONPATH NODE_PATH \
    ANTHROPIC_API_KEY OPENAI_API_KEY";
const GOOGLE_KEYS: &str = "GEMINI_API_KEY GOOGLE_API_KEY";
const CERTIFICATES: &str = "AWS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO GRPC_DEFAULT_SSL_ROOTS_FILE_PATH \
    NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_FILE";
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
    pub inherited: Inherited,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inherited {
    /// What orizu 0.3.7 passes on.
    Oldest,
    /// Also OpenRouter's key, each key's base URL, and where certificates are.
    Usual,
    /// The same without Google's keys, as under Orizu's official engine.
    Official,
}

impl Inherited {
    fn names(self) -> impl Iterator<Item = &'static str> {
        let more: &[&str] = match self {
            Self::Oldest => &[GOOGLE_KEYS],
            Self::Usual => &[GOOGLE_KEYS, "OPENROUTER_API_KEY", CERTIFICATES],
            Self::Official => &["OPENROUTER_API_KEY", CERTIFICATES],
        };
        let lists = [INHERITED].into_iter().chain(more.iter().copied());
        lists
            .flat_map(str::split_whitespace)
            .chain(platform::ALSO_INHERITED.iter().copied())
    }
}

impl Folder {
    /// The base URLs of the keys that it inherits. A key of its manifest's own is for a host of its own.
    fn base_urls(&self, passed: &Passed, env: &Env) -> Vec<(String, String)> {
        let asked = self.variables(&passed.names, env);
        let is_inherited = |key: &str| {
            let is_replaced = |(name, value): &(String, Option<String>)| {
                same_name(name, key) && value.as_deref() != env.raw(key)
            };
            passed.inherited.names().any(|name| name == key)
                && env.get(key).is_some()
                && !asked.iter().any(is_replaced)
        };
        BASE_URLS
            .into_iter()
            .filter(|(key, _)| passed.inherited != Inherited::Oldest && is_inherited(key))
            .filter_map(|(_, name)| Some((name.into(), env.get(name)?.into())))
            .collect()
    }

    /// All of its environment that could change what it answers.
    pub fn settings(&self, passed: &Passed, env: &Env) -> Vec<(String, String)> {
        let mut variables = self.environment(passed, env, &Warnings::new(|_| {}));
        let places = || {
            PLACES
                .split_whitespace()
                .chain(CERTIFICATES.split_whitespace())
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
        let mut variables: Vec<(String, String)> = passed
            .inherited
            .names()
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
