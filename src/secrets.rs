//! Values that must reach no message, event or log.

use crate::env::Env;
use crate::error::Error;
use crate::json;
use crate::text::regex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex_lite::Regex;
use reqwest::Url;
use serde_json::Value;
use std::sync::LazyLock;

/// Shorter values are placeholders such as `none`, and replacing them would mangle ordinary text.
const SHORTEST: usize = 8;
/// So are plain words up to this length, such as `password` and `postgres`.
const LONGEST_WORD: usize = 10;
/// A value this long is no word that a prompt could have by chance.
const SHORTEST_KEY: usize = 16;
/// These match a name in upper case, with `_` between its words.
static SECRET_NAME: LazyLock<Regex> = regex!(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE|CONNECTION_STRING|(API|ACCESS|PRIVATE)_?KEY)S?(_|\d|$)|_PWD$"
);
/// Such a name can as well be for a project's key or a mode of signing in, so its value has to look the part.
static DOUBTFUL_NAME: LazyLock<Regex> =
    regex!(r"(^|_)(KEYS?|PASS|PAT|SIG|SIGNATURE|AUTH|JWT)(_|\d|$)");
static HARMLESS_NAME: LazyLock<Regex> = regex!(
    r"_(FILE|PATH|DIR|SOCK|URL|NAME|TYPE|MODE|FIELD|LIMIT|COUNT|BUDGET)$|(^|_)((CACHE|SORT|PRIMARY|PARTITION|PUBLIC|PROJECT)_KEY|(STOP|EOS|BOS|PAD)_TOKENS?|(MAX|MIN|NUM)_\w*TOKENS)$"
);
/// In provider settings, these hold a JSON schema, whose names and values are the task's own.
const SCHEMA_FIELDS: [&str; 4] = ["schema", "parameters", "properties", "input_schema"];
static WORD_BREAK: LazyLock<Regex> = regex!("([a-z0-9])([A-Z])");
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
pub const REDACTED: &str = "[redacted]";

/// Each secret in every spelling, longest first in case one contains another.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

fn has_name(pattern: &Regex, name: &str) -> bool {
    let name = WORD_BREAK
        .replace_all(name, "${1}_$2")
        .to_ascii_uppercase()
        .replace(['-', '.'], "_");
    pattern.is_match(&name) && !HARMLESS_NAME.is_match(&name)
}

pub fn sounds_secret(name: &str) -> bool {
    has_name(&SECRET_NAME, name) || has_name(&DOUBTFUL_NAME, name)
}

impl Secrets {
    /// From every variable, and from those that are `passed` to runners with values of their own.
    pub fn of(env: &Env, passed: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut secrets = Self::default();
        for (name, value) in env.iter() {
            secrets.add_named(name, value);
        }
        for (name, value) in passed {
            secrets.add_named(&name, &value);
        }
        secrets
    }

    fn add_named(&mut self, name: &str, value: &str) {
        let looks_the_part = value.len() >= 20 || value.contains(|c: char| c.is_ascii_digit());
        if name.to_ascii_uppercase().ends_with("_CUSTOM_HEADERS") {
            self.add_from_headers(value);
        } else if has_name(&SECRET_NAME, name) || (looks_the_part && has_name(&DOUBTFUL_NAME, name))
        {
            self.add(value);
            // It may be a list of keys, a key behind a word such as `Bearer`, or a JSON file's content.
            match json::parse(value) {
                Ok(fields) if fields.is_object() => self.add_from_settings(&fields),
                _ => value.split([' ', ',']).for_each(|part| self.add(part)),
            }
        }
        self.add_from_url(value);
    }

    /// Whatever is under a name that sounds secret, at any depth.
    pub fn add_from_settings(&mut self, settings: &Value) {
        self.add_from_field("", settings);
    }

    fn add_from_field(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) => self.add_named(name, text),
            Value::Array(items) => items
                .iter()
                .for_each(|item| self.add_from_field(name, item)),
            Value::Object(fields) => {
                for (inner, field) in fields
                    .iter()
                    .filter(|(inner, _)| !SCHEMA_FIELDS.contains(&inner.as_str()))
                {
                    // A header may be given as its name and its value.
                    let inner = value["name"]
                        .as_str()
                        .filter(|_| inner == "value")
                        .unwrap_or(inner);
                    self.add_from_field(if sounds_secret(name) { name } else { inner }, field);
                }
            }
            _ => {}
        }
    }

    /// Lines of `Name: value`, where a value may start with a scheme such as `Bearer`.
    fn add_from_headers(&mut self, lines: &str) {
        for (name, value) in lines.lines().filter_map(|line| line.split_once(':')) {
            if sounds_secret(name.trim()) {
                value.split_whitespace().for_each(|word| self.add(word));
            }
        }
    }

    /// Its password, and any key in its query.
    pub fn add_from_url(&mut self, url: &str) {
        let Ok(url) = Url::parse(url.trim()) else {
            return;
        };
        if url.password().is_none() && url.username().len() >= SHORTEST_KEY {
            self.add(url.username());
        }
        if let Some(password) = url.password() {
            self.add(password);
            self.add(&percent_encoding::percent_decode_str(password).decode_utf8_lossy());
        }
        for (name, value) in url.query_pairs() {
            if sounds_secret(&name) || name == "code" {
                self.add(&value);
            }
        }
    }

    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        let is_word =
            secret.len() <= LONGEST_WORD && secret.bytes().all(|byte| byte.is_ascii_lowercase());
        if secret.len() < SHORTEST || is_word || secret == REDACTED {
            return;
        }
        let quoted = Value::from(secret).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        self.0.extend([
            secret.into(),
            escaped.into(),
            escaped.replace('/', "\\/"),
            json::ascii(escaped).into(),
            utf8_percent_encode(secret, URL_ESCAPED).to_string(),
        ]);
        self.0.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.0.dedup();
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub fn is_a_key_in(&self, text: &str) -> bool {
        self.0
            .iter()
            .any(|secret| secret.len() >= SHORTEST_KEY && text.contains(secret))
    }

    pub fn forget_those_in(&mut self, text: &str) {
        self.0.retain(|secret| !text.contains(secret));
    }

    pub fn scrub(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, REDACTED);
            }
        }
    }

    pub fn scrubbed(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        self.scrub(&mut text);
        text
    }

    pub fn scrubbed_error(&self, error: Error) -> Error {
        Error {
            message: self.scrubbed(error.message),
            cause: error.cause.map(|cause| self.scrubbed(cause)),
            ..error
        }
    }

    /// A key in snake_case is left alone: it may be one of our own fields, and a secret that is a
    /// plain word must not rename those.
    fn is_in_key(&self, key: &str) -> bool {
        self.are_in(key)
            && !key
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    }

    pub fn scrub_value(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::String(text) => self.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_value(item)),
            Value::Object(fields) => {
                fields
                    .values_mut()
                    .for_each(|field| self.scrub_value(field));
                if fields.keys().any(|key| self.is_in_key(key)) {
                    let entries = std::mem::take(fields).into_iter();
                    *fields = entries
                        .map(|(key, field)| (self.scrubbed(key), field))
                        .collect();
                }
            }
            _ => {}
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
    use serde_json::json;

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

    #[test]
    fn a_name_sounds_secret_in_any_spelling() {
        for name in [
            "HF_TOKEN",
            "AWS_SECRET_ACCESS_KEY",
            "SECRET_KEY_BASE",
            "OPENAI_API_KEY_2",
            "PGPASSWORD",
            "MYSQL_PWD",
            "GITHUB_PAT",
            "apiKey",
            "accessToken",
            "x-api-key",
            "Authorization",
            "OPENAI_API_KEYS",
            "STRIPE_KEY_LIVE",
            "GOOGLE_CREDENTIALS_JSON",
        ] {
            assert!(sounds_secret(name), "{name}");
        }
        for name in [
            "PWD",
            "PATH",
            "SSH_AUTH_SOCK",
            "ORIZU_TOKEN_FILE",
            "max_tokens",
            "prompt_cache_key",
            "TOKENIZERS_PARALLELISM",
            "MONKEY",
            "SONAR_PROJECT_KEY",
        ] {
            assert!(!sounds_secret(name), "{name}");
        }
    }

    #[test]
    fn settings_and_variables_hide_keys_and_keep_the_tasks_own_words() {
        let env = Env::from([
            ("AUTH_HEADER", "Bearer abc123def456"),
            ("TEAM_KEY", "PLATFORM"),
            ("REPO", "https://ghp_0123456789abcdef@host.test/a"),
        ]);
        let mut secrets = Secrets::of(&env, []);
        secrets.add_from_settings(&json!({
            "api_keys": { "main": "first-key-value" },
            "headers": [{ "name": "Authorization", "value": "Bearer second-key-value" }],
            "response_format": { "schema": { "properties": { "token": { "enum": ["card_arrival"] } } } },
        }));
        assert_eq!(
            secrets.scrubbed("abc123def456 ghp_0123456789abcdef first-key-value second-key-value PLATFORM card_arrival"),
            "[redacted] [redacted] [redacted] [redacted] PLATFORM card_arrival"
        );
    }

    #[test]
    fn a_secret_is_found_as_a_key_when_escaped_and_in_a_query() {
        let url = "https://gateway.test/v1?api-version=2026-01-01&api-key=q%2Fuery-1234";
        let env = Env::from([("A_API_KEY", "é\"ab/cd+1234"), ("OPENAI_BASE_URL", url)]);
        let leaks = json!({ "é\"ab/cd+1234": [r#"é\"ab\/cd+1234"#, r#"\u00e9\"ab/cd+1234"#, "%C3%A9%22ab%2Fcd%2B1234", url] });
        let url = "https://gateway.test/v1?api-version=2026-01-01&api-key=[redacted]";
        assert_eq!(
            Secrets::of(&env, []).scrubbed_value(leaks),
            json!({ REDACTED: [REDACTED, REDACTED, REDACTED, url] })
        );
    }
}
