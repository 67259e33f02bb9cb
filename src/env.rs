//! The environment that a run was given, which need not be the process's own, and the secrets in it.

use crate::json;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// Shorter values are placeholders such as `none`, and replacing them would mangle ordinary text.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Default, Deserialize)]
pub struct Env(BTreeMap<String, String>);

pub fn same_name(a: &str, b: &str) -> bool {
    if cfg!(windows) {
        a.eq_ignore_ascii_case(b)
    } else {
        a == b
    }
}

impl Env {
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(key, _)| same_name(key, name))
            .map(|(_, value)| value.as_str())
    }

    /// Trimmed, and `None` if blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.raw(name)
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    pub fn positive(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok().filter(|number| *number > 0)
    }
}

#[cfg(test)]
impl<const N: usize> From<[(&str, &str); N]> for Env {
    fn from(pairs: [(&str, &str); N]) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}

/// Values that must reach no message, event or log.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// The providers' keys, the Orizu token, and whatever looks secret among the variables `passed` to runners.
    pub fn of(env: &Env, passed: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut secrets = Self::default();
        let is_key = |name: &str| {
            name.to_ascii_uppercase().ends_with("_API_KEY") || same_name(name, "ORIZU_TOKEN")
        };
        env.0
            .iter()
            .filter(|(name, _)| is_key(name))
            .for_each(|(_, value)| secrets.add(value));
        passed
            .into_iter()
            .for_each(|(name, value)| secrets.add_variable(&name, &value));
        secrets
    }

    fn add_variable(&mut self, name: &str, value: &str) {
        let name = name.to_ascii_uppercase();
        let last_word = name.rsplit('_').next().unwrap_or_default();
        if [
            "KEY",
            "APIKEY",
            "TOKEN",
            "SECRET",
            "PASSWORD",
            "PGPASSWORD",
            "PASS",
        ]
        .contains(&last_word)
        {
            self.add(value);
        }
        if let Some(password) = reqwest::Url::parse(value)
            .ok()
            .as_ref()
            .and_then(reqwest::Url::password)
        {
            self.add(password);
        }
    }

    pub fn add(&mut self, secret: &str) {
        if secret.trim().len() >= SHORTEST_SECRET {
            self.0.push(secret.trim().into());
            // Longest first, in case one contains another.
            self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
    }

    pub fn scrub(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, "[redacted]");
            }
        }
    }

    pub fn scrubbed(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        self.scrub(&mut text);
        text
    }

    pub fn scrub_value(&self, value: &mut Value) {
        if !self.0.is_empty() {
            json::for_each_string(value, &mut |text| self.scrub(text));
        }
    }

    pub fn scrubbed_value(&self, value: impl serde::Serialize) -> Value {
        let mut value = json::to_value(value);
        self.scrub_value(&mut value);
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_url_passwords_are_scrubbed_and_ordinary_values_kept() {
        let env = Env::from([
            ("MY_API_KEY", "sk-12345678\n"),
            ("LOCAL_API_KEY", "none"),
            ("DB_PASSWORD", "password"),
        ]);
        let passed = [(
            "DATABASE_URL".into(),
            "postgres://me:hunter2hunter2@db/x".into(),
        )];
        let text = Secrets::of(&env, passed).scrubbed("sk-12345678 hunter2hunter2 none password");
        assert_eq!(text, "[redacted] [redacted] none password");
    }
}
