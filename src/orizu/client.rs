//! Requests to the control plane.

use super::credentials;
use crate::env::Env;
use crate::error::Result;
use crate::http::{self, Endpoint};
use crate::secrets::Secrets;
use crate::sync::lock;
use crate::{json, text};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::Value;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const READ_TIMEOUT: Duration = Duration::from_secs(180);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const RUNS: &str = "/api/cli/optimization-runs";

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub status: Option<u16>,
    /// False if the request never left, as when the connection was refused.
    sent: bool,
    wait: Option<Duration>,
    message: String,
}

impl CallError {
    pub fn is_transient(&self) -> bool {
        self.status
            .is_none_or(|status| matches!(status, 408 | 429 | 500..))
    }

    /// The server objects to the request itself, and not to its token, its size or its timing.
    pub fn is_refusal(&self) -> bool {
        self.status.is_some_and(|status| {
            (400..500).contains(&status) && !matches!(status, 401 | 408 | 413 | 429)
        })
    }

    /// Whether the server may have acted on the request all the same.
    pub fn is_uncertain(&self) -> bool {
        self.sent && self.status.is_none_or(|status| status >= 500)
    }

    pub fn wait(&self, failures: u32) -> Duration {
        let backoff =
            || http::backoff(Duration::from_millis(200), failures, Duration::from_secs(2));
        self.wait
            .map_or_else(backoff, |wait| wait.min(Duration::from_secs(15)))
    }
}

pub struct Client {
    endpoint: Endpoint,
    env: Env,
    token: Mutex<String>,
}

impl Client {
    pub fn new(flag: Option<&str>, journaled: Option<&str>, env: &Env) -> Result<Self> {
        let url = credentials::server(flag, journaled, env)?;
        Ok(Self {
            token: Mutex::new(credentials::token(&url, env)?),
            endpoint: Endpoint::new(url, env),
            env: env.clone(),
        })
    }

    pub fn url(&self) -> &str {
        self.endpoint.base.as_str().trim_end_matches('/')
    }

    pub fn token(&self) -> String {
        lock(&self.token).clone()
    }

    pub async fn exec_context(
        &self,
        query: &[(&str, &str)],
    ) -> std::result::Result<Value, CallError> {
        self.call(Method::GET, "/api/cli/runners/exec-context", query, None)
            .await
    }

    pub async fn instruction_set(
        &self,
        name: &str,
        project: &str,
    ) -> std::result::Result<Value, CallError> {
        let path = format!(
            "/api/cli/instruction-sets/{}",
            utf8_percent_encode(name, ESCAPED)
        );
        self.call(Method::GET, &path, &[("project", project)], None)
            .await
    }

    pub async fn create_run(
        &self,
        project: &str,
        body: &Value,
    ) -> std::result::Result<Value, CallError> {
        self.call(Method::POST, RUNS, &[("project", project)], Some(body))
            .await
    }

    pub async fn post_event(
        &self,
        run_id: &str,
        event: &Value,
    ) -> std::result::Result<Value, CallError> {
        self.call(Method::POST, &run_path(run_id, "/events"), &[], Some(event))
            .await
    }

    pub async fn promote(
        &self,
        run_id: &str,
        body: &Value,
    ) -> std::result::Result<Value, CallError> {
        self.call(Method::POST, &run_path(run_id, "/promote"), &[], Some(body))
            .await
    }

    pub async fn patch_run(
        &self,
        run_id: &str,
        body: &Value,
    ) -> std::result::Result<Value, CallError> {
        self.call(Method::PATCH, &run_path(run_id, ""), &[], Some(body))
            .await
    }

    /// Retries for up to `patience`. A call with no idempotency key is repeated only if it surely did
    /// nothing.
    pub async fn persist<F>(
        patience: Duration,
        idempotent: bool,
        call: impl Fn() -> F,
    ) -> std::result::Result<Value, CallError>
    where
        F: Future<Output = std::result::Result<Value, CallError>>,
    {
        let (began, mut failures) = (Instant::now(), 0);
        loop {
            match call().await {
                Err(error)
                    if error.is_transient()
                        && (idempotent || !error.is_uncertain())
                        && began.elapsed() < patience =>
                {
                    tokio::time::sleep(error.wait(failures)).await;
                }
                other => return other,
            }
            failures += 1;
        }
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> std::result::Result<Value, CallError> {
        let mut token = self.token();
        let mut reply = self.send(method.clone(), path, query, body, &token).await;
        if reply.as_ref().is_err_and(|error| error.status == Some(401))
            && let Some(fresh) = credentials::renewed_token(&self.endpoint.base, &self.env)
                .ok()
                .filter(|fresh| *fresh != token)
        {
            token = fresh;
            lock(&self.token).clone_from(&token);
            reply = self.send(method, path, query, body, &token).await;
        }
        reply
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Option<&Value>,
        token: &str,
    ) -> std::result::Result<Value, CallError> {
        let lost = |sent, cause| CallError {
            status: None,
            sent,
            wait: None,
            message: format!("no answer from {}: {cause}", self.url()),
        };
        let client = self.endpoint.client().map_err(|cause| lost(false, cause))?;
        let request = client
            .request(method, self.endpoint.url(path))
            .query(query)
            .bearer_auth(token);
        let request = match body {
            Some(body) => request
                .header("content-type", "application/json")
                .body(body.to_string())
                .timeout(WRITE_TIMEOUT),
            None => request.timeout(READ_TIMEOUT),
        };
        let response = request.send().await.map_err(|error| {
            lost(
                !error.is_connect() && !error.is_builder(),
                http::describe(error),
            )
        })?;
        let (status, wait) = (response.status(), http::retry_after(response.headers()));
        let text = http::read_body(response)
            .await
            .map_err(|cause| lost(true, cause))?;
        let reply = json::parse(&text).unwrap_or(Value::String(text));
        if status.is_success() {
            return Ok(reply);
        }
        let mut secrets = Secrets::default();
        secrets.add(token);
        let said = text::excerpt(
            secrets
                .scrubbed(json::as_text(reply.get("error").unwrap_or(&reply)))
                .trim(),
            300,
        );
        let fix = if status == 401 {
            ". Run `orizu login`, or check ORIZU_TOKEN"
        } else {
            ""
        };
        Err(CallError {
            status: Some(status.as_u16()),
            sent: true,
            wait,
            message: format!(
                "{} answered HTTP {}: {said}{fix}",
                self.url(),
                status.as_u16()
            ),
        })
    }
}

fn run_path(run_id: &str, rest: &str) -> String {
    format!("{RUNS}/{}{rest}", utf8_percent_encode(run_id, ESCAPED))
}
