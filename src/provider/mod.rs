//! Calls to language models, over Anthropic's Messages, OpenAI's Responses and Chat Completions.

mod catalog;
mod failure;
mod reply;
mod request;

pub use catalog::{ModelChoice, Providers};
pub use reply::{Completion, Finish};

use crate::env::Secrets;
use crate::host::lock;
use crate::http::{self, Endpoint};
use crate::retry::{Fault, Severity, within};
use serde_json::{Map, Value};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Api {
    Messages,
    Responses,
    Chat,
}

/// One provider's server, shared by every model on it so that a 429 holds them all back.
struct Server {
    endpoint: Endpoint,
    closed_until: Mutex<Instant>,
}

impl Server {
    fn held_until(&self) -> Option<Instant> {
        Some(*lock(&self.closed_until)).filter(|until| *until > Instant::now())
    }
}

pub struct Model {
    /// As the user wrote it.
    pub label: String,
    api: Api,
    name: String,
    server: Arc<Server>,
    key: Option<String>,
    key_variable: &'static str,
    max_tokens: Option<u64>,
    settings: Map<String, Value>,
    secrets: Secrets,
}

impl Model {
    pub fn reports_cost(&self) -> bool {
        self.label.starts_with("openrouter/")
    }

    /// One try. The wait behind another call's 429 does not count against `timeout`.
    pub async fn complete(
        &self,
        system: Option<&str>,
        user: &str,
        timeout: Duration,
    ) -> Result<Completion, Fault> {
        while let Some(until) = self.server.held_until() {
            tokio::time::sleep_until(until).await;
        }
        within(timeout, self.send(system, user)).await
    }

    async fn send(&self, system: Option<&str>, user: &str) -> Result<Completion, Fault> {
        let host = self.server.endpoint.base.origin().ascii_serialization();
        let broken =
            |cause| Severity::Transient.fault(format!("got no answer from {host}: {cause}"));
        let client = self
            .server
            .endpoint
            .client()
            .map_err(|cause| Severity::Fatal.fault(format!("cannot use TLS: {cause}")))?;
        let response = self
            .request(client, system, user)
            .send()
            .await
            .map_err(|error| broken(http::describe(error)))?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = http::read_body(response).await.map_err(broken)?;
        let reply = match status {
            200..300 => reply::parse(self.api, &body, self.max_tokens),
            _ => Err(crate::json::parse(&body).unwrap_or(Value::String(body))),
        };
        reply.map_err(|mut error| {
            self.secrets.scrub_value(&mut error);
            let (fault, hold) = failure::classify(status, &headers, &error, self.key_variable);
            let mut closed_until = lock(&self.server.closed_until);
            *closed_until = (*closed_until).max(Instant::now() + hold);
            fault
        })
    }
}
