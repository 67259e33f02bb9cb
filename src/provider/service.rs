//! One model on one provider's server.

use super::access::Access;
use super::{Completion, Message, failure, ollama, reply};
use crate::http::{self, Endpoint};
use crate::retry::{Fault, Severity, within};
use crate::search::Usage;
use crate::secrets::Secrets;
use reqwest::Response;
use serde_json::{Map, Value};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Messages,
    Responses,
    Chat,
    Ollama,
}

/// How a request marks the end of what is worth caching, for a model that caches only there.
#[derive(Clone, Copy, PartialEq)]
pub enum CacheMark {
    Anthropic,
    OpenAi,
}

pub struct Service {
    pub api: Api,
    pub name: String,
    pub endpoint: Endpoint,
    pub access: Access,
    pub secrets: Secrets,
    pub cache_mark: Option<CacheMark>,
    /// OpenAI keeps each Responses call, and so users' rows, unless it is told not to.
    pub declines_storage: bool,
    /// A Chat Completions server that takes its cap only as `max_completion_tokens`.
    pub refuses_max_tokens: AtomicBool,
}

impl Service {
    pub async fn send(
        &self,
        messages: &[Message],
        max_tokens: Option<u64>,
        settings: &Map<String, Value>,
        timeout: Duration,
    ) -> Result<Completion, Fault> {
        let sets_context = settings.contains_key("num_ctx")
            || settings
                .get("options")
                .is_some_and(|options| options.get("num_ctx").is_some());
        let mut spent = Usage::NONE;
        loop {
            let body = self.body(messages, max_tokens, settings);
            match self.post(&body, max_tokens, timeout).await {
                // A reasoning model refuses `max_tokens`. That is free, and the only way to know, so the call
                // is sent again.
                Err(fault) if self.asks_for_other_cap(&body, &fault) => {
                    self.refuses_max_tokens.store(true, Relaxed);
                }
                outcome
                    if self.api == Api::Ollama
                        && !sets_context
                        && ollama::makes_room(&self.name, &body, messages, &outcome) =>
                {
                    spent = outcome.map_or(spent, |reply| spent + reply.usage);
                }
                outcome => {
                    return outcome.map(|reply| Completion {
                        usage: reply.usage + spent,
                        ..reply
                    });
                }
            }
        }
    }

    fn asks_for_other_cap(&self, body: &Value, fault: &Fault) -> bool {
        self.api == Api::Chat
            && body.get("max_tokens").is_some()
            && fault.severity == Severity::Permanent
            && fault.message.contains("max_completion_tokens")
    }

    async fn post(
        &self,
        body: &Value,
        cap: Option<u64>,
        timeout: Duration,
    ) -> Result<Completion, Fault> {
        let client = self
            .endpoint
            .client()
            .map_err(|cause| Severity::Fatal.fault(format!("cannot use TLS: {cause}")))?;
        let began = tokio::time::Instant::now();
        let sent = async {
            let response = self.request(client, body).send().await;
            response.map_err(|error| self.broken(http::describe(error)))
        };
        let response = within(timeout, sent).await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        // A reply that began well was paid for, however it ends.
        let billed = if (200..300).contains(&status) {
            Usage::UNREPORTED
        } else {
            Usage::NONE
        };
        let text = if body["stream"] == true {
            read_stream(response, timeout, |cause| self.broken(cause))
                .await
                .map_err(|fault| fault.costing(billed))?
        } else {
            tokio::time::timeout_at(began + timeout, http::read_body(response))
                .await
                .map_err(|_| Fault::timeout(timeout))?
                .map_err(|cause| self.broken(cause).costing(billed))?
        };
        let reply = match status {
            200..300 => reply::parse(self.api, &text, cap),
            _ => Err(crate::json::parse(&text).unwrap_or(Value::String(text))),
        };
        reply.map_err(|mut error| {
            self.secrets.scrub_value(&mut error);
            let fault = failure::classify(status, &headers, &error, self.access.key_variable);
            // An object is the provider's own error, for which it charges nothing.
            if error.is_string() {
                fault.costing(billed)
            } else {
                fault
            }
        })
    }

    fn broken(&self, cause: String) -> Fault {
        let host = self.endpoint.base.origin().ascii_serialization();
        Severity::Transient.fault(format!("got no answer from {host}: {cause}"))
    }
}

/// A stream is paid for as it comes, so only one that has gone silent is given up.
async fn read_stream(
    response: Response,
    silence: Duration,
    broken: impl Fn(String) -> Fault,
) -> Result<String, Fault> {
    let mut body = http::Body::new(response);
    while within(silence, async { body.read_more().await.map_err(&broken) }).await? {}
    Ok(body.text())
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::{StreamExt, stream};

    /// Reads a stream that sends a dot after each of these gaps, with a timeout of 2 seconds.
    async fn read_dots(gaps_in_seconds: Vec<u64>) -> Result<String, Fault> {
        let dots = stream::iter(gaps_in_seconds).then(async |gap| {
            tokio::time::sleep(Duration::from_secs(gap)).await;
            std::io::Result::Ok(".")
        });
        let response = ::http::Response::new(reqwest::Body::wrap_stream(dots));
        read_stream(response.into(), Duration::from_secs(2), |cause| {
            panic!("{cause}")
        })
        .await
    }

    #[tokio::test(start_paused = true)]
    async fn a_stream_that_is_alive_outlasts_the_timeout_and_a_silent_one_does_not() {
        assert_eq!(read_dots(vec![1; 5]).await.unwrap(), ".....");
        assert!(read_dots(vec![1, 3]).await.is_err());
    }
}
