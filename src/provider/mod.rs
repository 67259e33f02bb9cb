//! Calls to language models, over Anthropic's Messages, OpenAI's Responses and Chat Completions.

mod catalog;
mod failure;
mod reply;
mod request;
mod thinking;

pub use catalog::{ModelChoice, Providers};
pub use reply::{Completion, Finish};
pub use thinking::without_thinking;

use crate::secrets::Secrets;

use crate::http::{self, Endpoint};
use crate::retry::{Fault, Severity, within};
use serde_json::{Map, Value};

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Api {
    Messages,
    Responses,
    Chat,
}

pub struct Model {
    /// As the user wrote it.
    pub label: String,
    api: Api,
    name: String,
    endpoint: Endpoint,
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

    /// One try.
    pub async fn complete(
        &self,
        system: Option<&str>,
        user: &str,
        timeout: Duration,
    ) -> Result<Completion, Fault> {
        within(timeout, self.send(system, user)).await
    }

    async fn send(&self, system: Option<&str>, user: &str) -> Result<Completion, Fault> {
        let host = self.endpoint.base.origin().ascii_serialization();
        let broken =
            |cause| Severity::Transient.fault(format!("got no answer from {host}: {cause}"));
        let client = self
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
        if let Ok(Completion {
            finish: Finish::Aborted,
            usage,
            ..
        }) = reply
        {
            return Err(Severity::Transient
                .fault("got a reply that the service broke off")
                .costing(usage));
        }
        reply.map_err(|mut error| {
            self.secrets.scrub_value(&mut error);
            failure::classify(status, &headers, &error, self.key_variable)
        })
    }
}
