//! The JS API's requests and results, converted to and from the core's.

use crate::cli::HostHandles;
use crate::engine::Observer;
use crate::env::Env;
use crate::error::{Code, Error, Result};
use crate::flag::Spelling;
use crate::host::{Callbacks, Host};
use crate::json;
use crate::options::values::{JsonObject, Parse, Threads};
use crate::options::{EVAL_MARK, Options, Problems};
use crate::plan::threads::{AutoRule, Facts, ThreadPlan};
use crate::session::{self, GivenRows, Outcome, Request};
use heck::ToLowerCamelCase;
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
            let (path, cause) = (error.path(), json::cause_of(error.inner()));
            Code::InvalidOption.error(format!("`{path}` is not valid: {cause}."))
        },
    )
}

/// `{ value }`, `{ error }`, or both for a run that started and then failed.
pub fn reply(value: Option<Value>, error: Option<Error>) -> String {
    json!({ "value": value, "error": error }).to_string()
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
            json!({ "event_type": "warning", "payload": { "message": message } }),
        );
    }
}

pub async fn optimize(
    options: &str,
    objects: &str,
    chunks: Vec<Chunk>,
    host: Host,
    handles: &HostHandles,
) -> String {
    let observer = Arc::new(WarningsAsEvents(host.callbacks.clone()));
    let outcome = async {
        let given: JsonObject = read(options)?;
        let spelling = if given.contains_key(EVAL_MARK) {
            Spelling::Evaluate
        } else {
            Spelling::Optimize
        };
        let run = async {
            let mut problems = Problems::default();
            let options = Options::from_json(given, &mut problems);
            let rows = tokio::task::block_in_place(|| gather(chunks))?;
            let request = Request {
                options,
                problems,
                rows,
                objects: read(objects)?,
                command: None,
            };
            session::run(request, host, observer.clone(), handles.warnings(observer)).await
        };
        spelling.apply(run).await
    };
    match outcome.await {
        Ok(Outcome { finished, error }) => {
            reply(Some(in_camel_case(json::to_value(finished))), error)
        }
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

/// A result with the API's names for its fields, which `types/results.d.ts` declares.
fn in_camel_case(value: Value) -> Value {
    let field = |(name, value): (String, Value)| match name.as_str() {
        "optimization_run_id" => ("runId".into(), value),
        "local_log_dir" => ("logDir".into(), value),
        // The keys inside these are the user's.
        "candidate" | "best_candidate" | "metrics" | "seed_metrics" | "best_metrics" | "row"
        | "input" | "output" | "trace" => (name.to_lower_camel_case(), value),
        _ => (name.to_lower_camel_case(), in_camel_case(value)),
    };
    match value {
        Value::Array(items) => items.into_iter().map(in_camel_case).collect(),
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        other => other,
    }
}

pub fn resolve_num_threads(requested: &str, facts: &str, env: &str) -> Result<Value> {
    let requested: Value = read(requested)?;
    let threads = Threads::parse(&json::as_text(&requested))
        .map_err(|cause| Code::InvalidOption.error(format!("`numThreads` {cause}.")))?;
    let plan = ThreadPlan::new(
        threads,
        AutoRule::USUAL,
        &read::<Facts>(facts)?,
        &read::<Env>(env)?,
    );
    Ok(in_camel_case(json::to_value(ThreadPlan {
        requested,
        ..plan
    })))
}

pub fn render_report(folder: &str, markdown: bool, env: &str) -> Result<Value> {
    let render = if markdown {
        crate::report::markdown
    } else {
        crate::report::html
    };
    render(
        &crate::record::folders::resolve(
            folder.as_ref(),
            crate::options::logs::DEFAULT_LOG_DIR.as_ref(),
            None,
        )?,
        &crate::secrets::Secrets::of(&read(env)?, []),
    )
    .map(Into::into)
}
