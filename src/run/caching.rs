//! What a role's entries in `--cache-dir` are keyed by. Each identity is only ever stored as a hash.

use super::Context;
use super::specs::{RunnerSpec, ScorerSpec};
use crate::error::Result;
use crate::evaluate::{Composer, JUDGE_INSTRUCTIONS};
use crate::process::Folder;
use crate::provider::Model;
use serde_json::{Value, json};

/// Nothing shows what the user's code imports or calls, so its author has to say when that changes.
fn users_key<'a>(context: &'a Context, role: &str, kind: &str) -> Option<&'a str> {
    let key = context.config.options.cache_key.as_deref();
    if key.is_none() {
        context.warnings.add(format!(
            "the {role} is {kind}, so --cache-dir passes it over. To cache it too, give --cache-key, and change that whenever its code changes."
        ));
    }
    key
}

fn function(context: &Context, role: &str) -> Option<Value> {
    Some(json!(["function", users_key(context, role, "a function")?]))
}

fn folder(context: &Context, role: &str, folder: &Folder) -> Result<Option<Value>> {
    let Some(key) = users_key(context, role, "a folder") else {
        return Ok(None);
    };
    let variables = folder.settings(context.config.passed_to_runners(), &context.host.env);
    Ok(Some(json!([key, folder.file_hashes()?, variables])))
}

/// A model object does not show its server or its settings.
fn model(context: &Context, role: &str, model: &Model) -> Option<Value> {
    if model.url().is_none() {
        users_key(context, role, "a model object")?;
    }
    Some(json!([model.identity(), context.config.options.cache_key]))
}

/// `composer` is a task model's, and decides what a text and a row become.
pub fn runner_identity(
    context: &Context,
    spec: &RunnerSpec,
    composer: Option<&Composer>,
) -> Result<Option<Value>> {
    Ok(match spec {
        RunnerSpec::Function => function(context, "runner"),
        RunnerSpec::Folder(runner) => folder(context, "runner", runner)?,
        RunnerSpec::Model(task) => {
            model(context, "task model", task).map(|model| json!([model, composer]))
        }
    })
}

pub fn scorer_identity(context: &Context, spec: &ScorerSpec) -> Result<Option<Value>> {
    let o = &context.config.options;
    Ok(match spec {
        ScorerSpec::Function => {
            function(context, "scorer").map(|key| json!([key, o.input_field, o.expected_field]))
        }
        ScorerSpec::Folder(scorer) => folder(context, "scorer", scorer)?,
        ScorerSpec::Judge {
            model: judge,
            rubric,
        } => model(context, "judge", judge)
            .map(|model| json!([model, JUDGE_INSTRUCTIONS, rubric, o.expected_field])),
        // It is quicker than the disk.
        ScorerSpec::BuiltIn(_) => None,
    })
}
