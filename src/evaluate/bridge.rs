//! A remote candidate runner, which the Orizu CLI reaches for us through a bridge on this machine.

use super::folder::{candidate_input, read_answer};
use super::{Job, Runner};
use crate::env::Env;
use crate::error::{Result, refuse};
use crate::http::{self, Endpoint};
use crate::retry::{Fault, Severity};
use crate::search::Answer;
use crate::{json, text};
use async_trait::async_trait;
use reqwest::{Method, Url};
use serde_json::{Value, json};
use std::time::Duration;

const URL: &str = "ORIZU_REMOTE_RUNNER_BRIDGE_URL";
const DESCRIPTION_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Bridge(Endpoint);

impl Bridge {
    pub fn new(env: &Env) -> Result<Self> {
        let Some(given) = env.get(URL) else {
            refuse!(
                InvalidRunner,
                "the candidate runner is remote, and {URL} is not set. Launch the run through the Orizu CLI, which sets it."
            );
        };
        // A name could resolve to another machine.
        let is_local =
            |url: &Url| url.scheme() == "http" && url.domain().is_none() && http::is_loopback(url);
        match Url::parse(given).ok().filter(is_local) {
            Some(url) => Ok(Self(Endpoint::new(url, env))),
            None => refuse!(
                InvalidRunner,
                "{URL} must be HTTP to a loopback address, such as http://127.0.0.1:8000."
            ),
        }
    }

    /// An error is the rest of a sentence about the runner.
    async fn send(
        &self,
        method: Method,
        body: Option<Value>,
    ) -> std::result::Result<Value, String> {
        let lost = |cause| format!("cannot be reached through the Orizu CLI's bridge: {cause}");
        let mut request = self
            .0
            .client()
            .map_err(lost)?
            .request(method, self.0.base.clone());
        if let Some(body) = body {
            request = request
                .header("content-type", "application/json")
                .body(body.to_string());
        }
        let response = request
            .send()
            .await
            .map_err(|error| lost(http::describe(error)))?;
        let status = response.status().as_u16();
        let body = http::read_body(response).await.map_err(lost)?;
        match json::parse(&body).unwrap_or(Value::String(body)) {
            reply if status == 200 && reply.is_object() => Ok(reply),
            reply => {
                let said = text::excerpt(&json::as_text(reply.get("error").unwrap_or(&reply)), 500);
                let code = json::optional_text(&reply["code"]).unwrap_or(format!("HTTP {status}"));
                Err(format!("failed remotely ({code}): {said}"))
            }
        }
    }

    /// Its name, its deployed version, and the rows on which it has used live data so far.
    pub async fn describe(&self) -> std::result::Result<Value, String> {
        let reply = tokio::time::timeout(DESCRIPTION_TIMEOUT, self.send(Method::GET, None)).await;
        reply.unwrap_or(Err(
            "was not described by the Orizu CLI's bridge in time".into()
        ))
    }
}

#[async_trait]
impl Runner for Bridge {
    /// The bridge has its own retries and timeouts, so a failure there ends the run.
    async fn run(&self, job: &Job) -> std::result::Result<Answer, Fault> {
        let output = self.send(Method::POST, Some(self.input(job))).await;
        read_answer(
            job,
            output.map_err(|problem| Severity::Fatal.fault(problem))?,
            false,
        )
    }

    fn input(&self, job: &Job) -> Value {
        json::merged(candidate_input(job), json!({ "row_id": job.row.id }))
    }
}
