//! One model on one provider's server.

use super::{Completion, Message, failure, reply};
use crate::http::{self, Endpoint};
use crate::retry::{Fault, Severity};
use crate::secrets::Secrets;
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Messages,
    Responses,
    Chat,
}

pub struct Service {
    pub api: Api,
    pub name: String,
    pub endpoint: Endpoint,
    pub key: Option<String>,
    pub key_variable: &'static str,
    pub secrets: Secrets,
}

impl Service {
    pub async fn send(
        &self,
        messages: &[Message],
        max_tokens: Option<u64>,
        settings: &Map<String, Value>,
    ) -> Result<Completion, Fault> {
        let host = self.endpoint.base.origin().ascii_serialization();
        let broken =
            |cause| Severity::Transient.fault(format!("got no answer from {host}: {cause}"));
        let client = self
            .endpoint
            .client()
            .map_err(|cause| Severity::Fatal.fault(format!("cannot use TLS: {cause}")))?;
        let request = self.request(client, &self.body(messages, max_tokens, settings));
        let response = request
            .send()
            .await
            .map_err(|error| broken(http::describe(error)))?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = http::read_body(response).await.map_err(broken)?;
        let reply = match status {
            200..300 => reply::parse(self.api, &body, max_tokens),
            _ => Err(crate::json::parse(&body).unwrap_or(Value::String(body))),
        };
        reply.map_err(|mut error| {
            self.secrets.scrub_value(&mut error);
            failure::classify(status, &headers, &error, self.key_variable)
        })
    }
}
