//! From a model's name to its API, server and key.

use super::access::Access;
use super::service::CacheMark;
use super::{Api, Hosted, Model, Service, Transport};
use crate::env::Env;
use crate::error::{Code, Result, refuse};
use crate::flag::*;
use crate::http::{Endpoint, parse_url};
use crate::secrets::Secrets;
use crate::text::regex;
use regex_lite::Regex;
use reqwest::Url;
use serde_json::{Map, Value};
use std::sync::LazyLock;

static GPT_VERSION: LazyLock<Regex> = regex!(r"^(?:gateway/)?openai/gpt-(\d)(?:\.(\d+))?\b");

pub(super) const COMPATIBLE: &str = "openai-compatible";
const RESERVED: [&str; 6] = [
    "model",
    "messages",
    "input",
    "max_tokens",
    "max_output_tokens",
    "max_completion_tokens",
];

pub(super) struct Provider {
    pub prefix: &'static str,
    pub api: Api,
    pub url: Option<&'static str>,
    url_variable: Option<&'static str>,
    pub key_variable: &'static str,
    needs_key: bool,
}

pub(super) const OPENAI: Provider = Provider {
    prefix: "openai",
    api: Api::Responses,
    url: Some("https://api.openai.com/v1"),
    url_variable: Some("OPENAI_BASE_URL"),
    key_variable: "OPENAI_API_KEY",
    needs_key: true,
};

#[rustfmt::skip]
const PROVIDERS: [Provider; 6] = [
    Provider { prefix: "anthropic", api: Api::Messages, url: Some("https://api.anthropic.com"),
        url_variable: Some("ANTHROPIC_BASE_URL"), key_variable: "ANTHROPIC_API_KEY", needs_key: true },
    OPENAI,
    Provider { prefix: COMPATIBLE, api: Api::Chat, url: None,
        url_variable: Some("OPENAI_BASE_URL"), key_variable: "OPENAI_COMPATIBLE_API_KEY", needs_key: false },
    Provider { prefix: "ollama", api: Api::Ollama, url: Some("http://localhost:11434"),
        url_variable: None, key_variable: "OLLAMA_API_KEY", needs_key: false },
    Provider { prefix: "openrouter", api: Api::Chat, url: Some("https://openrouter.ai/api/v1"),
        url_variable: None, key_variable: "OPENROUTER_API_KEY", needs_key: true },
    Provider { prefix: "gemini", api: Api::Chat, url: Some("https://generativelanguage.googleapis.com/v1beta/openai"),
        url_variable: None, key_variable: "GEMINI_API_KEY", needs_key: true },
];

/// A name with no prefix is Anthropic's too.
pub fn is_anthropics(model: &str) -> bool {
    !model.contains('/')
        || model
            .trim_start_matches("openrouter/")
            .trim_start_matches("gateway/")
            .starts_with("anthropic/")
}

/// For a name with no prefix that is plainly not Anthropic's.
pub fn likely_provider(model: &str) -> Option<&'static str> {
    let is_openais = ["gpt-", "o1", "o3", "o4"]
        .iter()
        .any(|start| model.starts_with(start));
    is_openais
        .then_some("openai")
        .or(model.starts_with("gemini-").then_some("gemini"))
}

/// OpenAI's models from GPT-5.6 on read their cache only at a breakpoint, and charge for writing to it.
pub fn has_breakpoints(model: &str) -> bool {
    let version = GPT_VERSION.captures(model).map(|found| {
        [1, 2].map(|part| {
            found
                .get(part)
                .and_then(|digits| digits.as_str().parse().ok())
                .unwrap_or(0u8)
        })
    });
    version >= Some([5, 6])
}

/// What a model is used for, and the options that set it up.
pub struct ModelRole {
    pub name: &'static str,
    model: Flag<'static>,
    base_url: Flag<'static>,
    max_tokens: Flag<'static>,
    settings: Flag<'static>,
}

impl ModelRole {
    pub const TASK: Self = Self {
        name: "task",
        model: TASK_MODEL,
        base_url: TASK_BASE_URL,
        max_tokens: TASK_MAX_TOKENS,
        settings: TASK_PROVIDER_SETTINGS,
    };
    pub const BASELINE: Self = Self {
        name: "baseline",
        model: BASELINE_MODEL,
        ..Self::TASK
    };
    pub const JUDGE: Self = Self {
        name: "judge",
        model: JUDGE_MODEL,
        base_url: JUDGE_BASE_URL,
        max_tokens: JUDGE_MAX_TOKENS,
        settings: JUDGE_PROVIDER_SETTINGS,
    };
    pub const REFLECTION: Self = Self {
        name: "reflection",
        model: REFLECTION_MODEL,
        base_url: REFLECTION_BASE_URL,
        max_tokens: REFLECTION_MAX_TOKENS,
        settings: REFLECTION_PROVIDER_SETTINGS,
    };
}

pub struct ModelChoice {
    pub role: ModelRole,
    pub model: String,
    pub base_url: Option<String>,
    pub max_tokens: Option<u64>,
    /// Used if the API requires a cap and none is given.
    pub fallback_max_tokens: Option<u64>,
    pub temperature: Option<f64>,
    pub settings: Map<String, Value>,
}

impl ModelChoice {
    pub fn new(role: ModelRole, model: &str, fallback_max_tokens: Option<u64>) -> Self {
        Self {
            role,
            model: model.into(),
            base_url: None,
            max_tokens: None,
            fallback_max_tokens,
            temperature: None,
            settings: Map::new(),
        }
    }
}

pub struct Providers<'a> {
    pub env: &'a Env,
    pub secrets: &'a Secrets,
    /// Asks OpenAI not to keep requests.
    pub decline_storage: bool,
}

impl Providers<'_> {
    /// `hosted` is given if the host has a model object for this role.
    pub fn model(&self, choice: ModelChoice, hosted: Option<Hosted>) -> Result<Model> {
        if let Some(hosted) = hosted {
            return Ok(Model {
                label: choice.model.clone(),
                transport: Transport::Hosted(hosted),
                max_tokens: choice.max_tokens,
                settings: settings(&choice, Api::Chat)?,
            });
        }
        let (flag, model) = (choice.role.model, choice.model.as_str());
        let (prefix, name) = model.split_once('/').unwrap_or(("anthropic", model));
        let Some(provider) = PROVIDERS.iter().find(|provider| provider.prefix == prefix) else {
            let known = PROVIDERS.map(|provider| provider.prefix).join("/, ");
            refuse!(
                InvalidOption,
                "{flag} has the unknown provider \"{prefix}\". Start it with one of {known}/."
            );
        };
        // A gateway may serve any model under Anthropic's API.
        let has_gateway = self.env.get("ANTHROPIC_BASE_URL").is_some()
            && [
                "ANTHROPIC_API_KEY",
                "ANTHROPIC_AUTH_TOKEN",
                "ANTHROPIC_CUSTOM_HEADERS",
            ]
            .iter()
            .any(|name| self.env.get(name).is_some());
        if let Some(owner) = likely_provider(model).filter(|_| !has_gateway) {
            refuse!(
                InvalidOption,
                "{flag} {model} names no provider. Did you mean {owner}/{model}?"
            );
        }
        if name.trim().is_empty() {
            refuse!(
                InvalidOption,
                "{flag} needs a model's name after \"{prefix}/\"."
            );
        }
        let max_tokens = choice.max_tokens.or(choice
            .fallback_max_tokens
            .filter(|_| provider.api == Api::Messages));
        if provider.api == Api::Messages && max_tokens.is_none() {
            refuse!(
                InvalidOption,
                "{model} is Anthropic's, and that API requires a cap on output tokens. Set {}, such as 8192, or choose another {flag}.",
                choice.role.max_tokens
            );
        }
        let (settings, url) = (
            settings(&choice, provider.api)?,
            self.base_url(provider, &choice)?,
        );
        let access = Access::new(provider, &url, self.env)?;
        if !access.is_given && provider.needs_key {
            refuse!(
                MissingCredentials,
                "{flag} {model} needs a key. Set {}, or choose another {flag}.",
                access.key_variable
            );
        }
        let service = Service {
            api: provider.api,
            name: name.into(),
            access,
            secrets: self.secrets.clone(),
            cache_mark: match provider.prefix {
                _ if is_anthropics(model) => Some(CacheMark::Anthropic),
                COMPATIBLE if url.host_str() == Some("api.openai.com") => {
                    has_breakpoints(&format!("openai/{name}")).then_some(CacheMark::OpenAi)
                }
                _ => has_breakpoints(model).then_some(CacheMark::OpenAi),
            },
            declines_storage: self.decline_storage && provider.api == Api::Responses,
            refuses_max_tokens: (url.host_str() == Some("api.openai.com")).into(),
            endpoint: Endpoint::new(url, self.env),
        };
        Ok(Model {
            label: model.into(),
            transport: Transport::Http(Box::new(service)),
            max_tokens,
            settings,
        })
    }

    fn base_url(&self, provider: &Provider, choice: &ModelChoice) -> Result<Url> {
        let flag = choice.role.base_url.to_string();
        let variable = provider.url_variable.unwrap_or_default();
        if choice.base_url.is_some() && !matches!(provider.api, Api::Chat | Api::Ollama) {
            refuse!(
                InvalidOption,
                "{flag} is for Chat Completions servers. Start the model with {COMPATIBLE}/, or set {variable}."
            );
        }
        let given = choice
            .base_url
            .as_deref()
            .map(|url| (flag.as_str(), url))
            .or(self.env.get(variable).map(|url| (variable, url)));
        let Some((source, url)) = given.or(provider.url.map(|url| ("the provider's URL", url)))
        else {
            refuse!(
                InvalidOption,
                "{} needs a server. Set {flag}, such as http://localhost:8080/v1.",
                choice.model
            );
        };
        // Ollama's address is often given with the path of its OpenAI-style API.
        let own_api = url
            .trim_end_matches('/')
            .strip_suffix("/v1")
            .filter(|_| provider.api == Api::Ollama);
        parse_url(own_api.unwrap_or(url))
            .map_err(|problem| Code::InvalidOption.error(format!("{source} {problem}.")))
    }
}

fn settings(choice: &ModelChoice, api: Api) -> Result<Map<String, Value>> {
    let (flag, mut settings) = (choice.role.settings, choice.settings.clone());
    if let Some(field) = RESERVED.iter().find(|field| settings.contains_key(**field)) {
        refuse!(
            InvalidOption,
            "{flag} may not set \"{field}\". Use {} and {}.",
            choice.role.model,
            choice.role.max_tokens
        );
    }
    // Whether to stream is the client's business.
    settings.shift_remove("stream");
    if let Some(temperature) = choice.temperature
        && settings
            .insert("temperature".into(), temperature.into())
            .is_some_and(|old| old.as_f64() != Some(temperature))
    {
        refuse!(
            InvalidOption,
            "{REFLECTION_TEMPERATURE} disagrees with the temperature in {flag}. Leave one out."
        );
    }
    let thinks = settings
        .get("thinking")
        .is_some_and(|thinking| !thinking.is_null() && thinking["type"] != "disabled");
    if api == Api::Messages && thinks && settings.contains_key("temperature") {
        refuse!(
            InvalidOption,
            "Anthropic takes no temperature beside \"thinking\" in {flag}. Leave out {REFLECTION_TEMPERATURE}."
        );
    }
    Ok(settings)
}
