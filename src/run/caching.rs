//! What a role's entries in `--cache-dir` are keyed by.

use super::Context;
use super::specs::{RunnerSpec, ScorerSpec};
use crate::error::Result;
use crate::process::Folder;
use serde_json::{Value, json};

/// The variables that a folder is given can change its answers as much as its files can.
fn folder(Context { config, host, .. }: &Context, folder: &Folder) -> Result<Value> {
    let mut variables = folder.variables(&config.options.runner_env, &host.env);
    let servers = folder.base_urls(config.passed_to_runners(), &host.env);
    variables.extend(servers.into_iter().map(|(name, url)| (name, Some(url))));
    variables.retain(|(name, _)| !crate::secrets::sounds_secret(name));
    Ok(json!([folder.content_hash()?, variables]))
}

/// Nothing shows what a function does, so its author has to say when that changes.
fn function(
    Context {
        config, warnings, ..
    }: &Context,
    role: &str,
) -> Option<Value> {
    if config.options.cache_key.is_none() {
        warnings.add(format!("the {role} is a function, so --cache-dir passes it over. Give `cacheKey` to cache it too."));
    }
    Some(json!(["function", config.options.cache_key.as_ref()?]))
}

pub fn runner_identity(context: &Context, spec: &RunnerSpec) -> Result<Option<Value>> {
    let o = &context.config.options;
    Ok(match spec {
        RunnerSpec::Function => function(context, "runner"),
        RunnerSpec::Folder(runner) => Some(folder(context, runner)?),
        RunnerSpec::Model(model) => Some(json!([
            model.identity(),
            o.input_field,
            o.image_fields,
            o.expected_field,
            o.cache_key
        ])),
    })
}

pub fn scorer_identity(context: &Context, spec: &ScorerSpec) -> Result<Option<Value>> {
    let o = &context.config.options;
    Ok(match spec {
        ScorerSpec::Function => {
            function(context, "scorer").map(|key| json!([key, o.input_field, o.expected_field]))
        }
        ScorerSpec::Folder(scorer) => Some(folder(context, scorer)?),
        ScorerSpec::Judge { model, rubric } => Some(json!([
            model.identity(),
            rubric,
            o.expected_field,
            o.cache_key
        ])),
        // It is quicker than the disk.
        ScorerSpec::BuiltIn(_) => None,
    })
}
