//! The headers that get a request in: a key, an account, and whatever a gateway asks for.

use super::Api;
use super::catalog::{COMPATIBLE, OPENAI, Provider};
use crate::env::Env;
use crate::error::{Result, refuse};
use crate::http::parse_url;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const AZURE_KEY: &str = "AZURE_OPENAI_API_KEY";
const OPENAI_ACCOUNT: [(&str, &str); 2] = [
    ("openai-organization", "OPENAI_ORG_ID"),
    ("openai-project", "OPENAI_PROJECT_ID"),
];

pub struct Access {
    pub headers: HeaderMap,
    /// The variable to check if the service refuses the key.
    pub key_variable: &'static str,
    /// There is a key, or headers of the user's that may stand for one.
    pub is_given: bool,
}

impl Access {
    /// What belongs to a provider goes only to it: nothing of OpenAI's is sent to a compatible
    /// server somewhere else.
    pub fn new(provider: &Provider, url: &Url, env: &Env) -> Result<Self> {
        let is_openai = provider.prefix == OPENAI.prefix
            || (provider.prefix == COMPATIBLE && is_openai_server(url, env));
        let other_key = match provider.prefix {
            "anthropic" => Some(ANTHROPIC_TOKEN),
            "gemini" => Some("GOOGLE_API_KEY"),
            _ => is_openai.then_some(OPENAI.key_variable),
        };
        let is_openais_api = [OPENAI.prefix, COMPATIBLE].contains(&provider.prefix);
        let has_version =
            is_openais_api && url.query_pairs().any(|(name, _)| name == "api-version");
        let is_azure = has_version
            || (is_openais_api
                && url
                    .host_str()
                    .is_some_and(|host| host.ends_with(".azure.com")));
        let key = [provider.key_variable]
            .into_iter()
            .chain(is_azure.then_some(AZURE_KEY))
            .chain(other_key)
            .find_map(|name| Some((name, env.get(name)?)));
        let mut access = Self {
            headers: HeaderMap::new(),
            key_variable: key.map_or(provider.key_variable, |(name, _)| name),
            is_given: key.is_some(),
        };
        if let Some((_, key)) = key {
            access.add_key(key, provider.api, has_version)?;
        }
        if provider.api == Api::Messages {
            let version = HeaderValue::from_static("2023-06-01");
            access.headers.insert("anthropic-version", version);
            // A gateway may want its token beside Anthropic's key.
            if let Some(token) = env.get(ANTHROPIC_TOKEN) {
                access.set("authorization", &format!("Bearer {token}"), ANTHROPIC_TOKEN)?;
            }
        }
        if is_openai {
            for (header, variable) in OPENAI_ACCOUNT {
                if let Some(id) = env.get(variable) {
                    access.set(header, id, variable)?;
                }
            }
        }
        if is_openai && provider.prefix == COMPATIBLE {
            access.add_custom(&OPENAI, env)?;
        }
        access.add_custom(provider, env)?;
        Ok(access)
    }

    fn add_key(&mut self, key: &str, api: Api, has_version: bool) -> Result<()> {
        let variable = self.key_variable;
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            refuse!(
                MissingCredentials,
                "{variable} has spaces or symbols that no key has. Copy it again."
            );
        }
        match api {
            Api::Messages if variable == ANTHROPIC_TOKEN => Ok(()),
            Api::Messages => self.set("x-api-key", key, variable),
            // Azure's older endpoints take a key only here. An Entra token is no key.
            _ if has_version && !key.starts_with("eyJ") => self.set("api-key", key, variable),
            _ => self.set("authorization", &format!("Bearer {key}"), variable),
        }
    }

    /// One `Name: value` on each line, as the providers' SDKs read them.
    fn add_custom(&mut self, provider: &Provider, env: &Env) -> Result<()> {
        let variable = provider.key_variable.replace("API_KEY", "CUSTOM_HEADERS");
        let lines = env.get(&variable).unwrap_or_default().lines();
        for line in lines.filter(|line| !line.trim().is_empty()) {
            let Some((name, value)) = line.split_once(':') else {
                refuse!(
                    InvalidOption,
                    "{variable} has a line with no colon. Give one \"Name: value\" on each line."
                );
            };
            self.set(name.trim(), value.trim(), &variable)?;
            self.is_given = true;
        }
        Ok(())
    }

    /// The message never quotes the header, which may be a secret.
    fn set(&mut self, name: &str, value: &str, variable: &str) -> Result<()> {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
        else {
            refuse!(
                InvalidOption,
                "{variable} has symbols that an HTTP header cannot hold. Copy it again."
            );
        };
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }
}

fn is_openai_server(url: &Url, env: &Env) -> bool {
    let openai = env.get("OPENAI_BASE_URL").or(OPENAI.url);
    openai
        .and_then(|openai| parse_url(openai).ok())
        .is_some_and(|openai| openai.origin() == url.origin())
}
