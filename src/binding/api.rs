//! The JS API's requests and results, converted to and from the core's.

use crate::cli::HostHandles;
use crate::config::threads::{AutoRule, Facts, ThreadPlan, Threads};
use crate::config::{Options, in_api_terms};
use crate::engine::Observer;
use crate::env::Env;
use crate::error::{Code, Error, Result};
use crate::host::{Callbacks, Host};
use crate::json::{self, camel_keys};
use crate::run::{self, GivenRows, Outcome, Request};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::sync::Arc;

/// A slice of one option's rows, as a JSON array.
pub struct Chunk {
    pub option: String,
    pub first_origin: usize,
    pub rows: String,
}

pub fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    let text = json::mend_surrogates(text);
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(
        |error| {
            let (path, cause) = (error.path().to_string(), error.inner().to_string());
            let cause = cause
                .rsplit_once(" at line ")
                .map_or(cause.as_str(), |(cause, _)| cause);
            Code::InvalidOption.error(match cause.starts_with("unknown field") {
                true => {
                    format!("there is no option `{path}`. See types/options.d.ts for the list.")
                }
                false => format!(
                    "`{path}` is not valid: {}.",
                    cause
                        .replace("u64", "a whole number")
                        .replace("usize", "a whole number")
                ),
            })
        },
    )
}

/// `{ value }`, `{ error }`, or both for a run that started and then failed.
pub fn reply(value: Option<Value>, error: Option<Error>) -> String {
    json!({ "value": value, "error": error.map(|error| Error { message: in_api_terms(&error.message), ..error }) })
        .to_string()
}

pub fn reply_with(result: Result<Value>) -> String {
    result.map_or_else(
        |error| reply(None, Some(error)),
        |value| reply(Some(value), None),
    )
}

/// `optimize` prints nothing, so warnings go to `onEvent`, and into the result.
struct WarningsAsEvents(Arc<dyn Callbacks>);

impl Observer for WarningsAsEvents {
    fn warning(&self, message: &str) {
        self.0.notify(
            "event",
            json!({ "event_type": "warning", "payload": { "message": in_api_terms(message) } }),
        );
    }
}

pub async fn optimize(
    options: &str,
    functions: &str,
    chunks: Vec<Chunk>,
    host: Host,
    handles: &HostHandles,
) -> String {
    let observer = Arc::new(WarningsAsEvents(host.callbacks.clone()));
    let outcome = async {
        let rows = tokio::task::block_in_place(|| gather(chunks))?;
        let request = Request {
            options: read::<Options>(options)?,
            rows,
            functions: read(functions)?,
        };
        run::run(request, host, observer.clone(), handles.warnings(observer)).await
    };
    match outcome.await {
        Ok(Outcome::Ran { finished, error }) => {
            reply(Some(api_result(json::to_value(finished))), error)
        }
        Ok(Outcome::Evaluated { evaluated, error }) => {
            reply(Some(api_result(json::to_value(evaluated))), error)
        }
        Ok(Outcome::Dry(dry_run)) => reply(Some(api_result(dry_run.findings)), dry_run.error),
        Err(error) => reply(None, Some(error)),
    }
}

fn gather(chunks: Vec<Chunk>) -> Result<GivenRows> {
    let mut given = GivenRows::new();
    let mut sizes = std::collections::HashMap::<String, crate::data::Size>::new();
    for Chunk {
        option,
        first_origin,
        rows,
    } in chunks
    {
        let size = sizes.entry(option.clone()).or_default();
        let too_large = |problem| Code::InvalidData.error(format!("`{option}`: {problem}."));
        size.add_json(&rows);
        size.check().map_err(too_large)?;
        let rows = json::parse(&rows).map_err(|cause| {
            Code::InvalidData.error(format!("a row of `{option}` is unusable: {cause}."))
        })?;
        if let Value::Array(rows) = rows {
            size.rows += rows.len();
            size.check().map_err(too_large)?;
            given
                .entry(option)
                .or_insert((first_origin, Vec::new()))
                .1
                .extend(rows);
        }
    }
    Ok(given)
}

/// For a value whose keys are all ours.
fn all_camel_keys(value: Value) -> Value {
    let Value::Object(fields) = camel_keys(value.clone()) else {
        return value;
    };
    fields
        .into_iter()
        // The names of metrics are the user's.
        .map(|(name, field)| {
            if name.ends_with("Metrics") {
                (name, field)
            } else {
                (name, all_camel_keys(field))
            }
        })
        .collect()
}

/// Our own keys become camelCase. A candidate's component names are the user's, and stay.
fn api_result(result: Value) -> Value {
    let map = |value: Value, change: &dyn Fn(Value) -> Value| match value {
        Value::Array(items) => items.into_iter().map(change).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, change(field)))
            .collect(),
        other => other,
    };
    let field = |(name, value): (String, Value)| match name.as_str() {
        "optimization_run_id" => ("run_id".into(), value),
        "local_log_dir" => ("log_dir".into(), value),
        "budget" | "errors" | "test" | "pipeline" | "comparison" | "noise" | "estimate" => {
            (name, all_camel_keys(value))
        }
        "gate" => (
            name,
            serde_json::from_str(&in_api_terms(&value.to_string())).unwrap_or(value),
        ),
        "usage" => (name, all_camel_keys(value)),
        "candidates" | "partial_candidates" => (name, map(value, &camel_keys)),
        "warnings" => (
            name,
            map(value, &|warning| {
                in_api_terms(&json::as_text(&warning)).into()
            }),
        ),
        _ => (name, value),
    };
    let Value::Object(fields) = result else {
        return result;
    };
    camel_keys(fields.into_iter().map(field).collect())
}

pub fn resolve_num_threads(requested: &str, facts: &str, env: &str) -> Result<Value> {
    let requested: Value = read(requested)?;
    let plan = ThreadPlan::new(
        Threads::parse(&json::as_text(&requested))?,
        AutoRule::USUAL,
        &read::<Facts>(facts)?,
        &read::<Env>(env)?,
    );
    Ok(camel_keys(json::to_value(ThreadPlan { requested, ..plan })))
}
