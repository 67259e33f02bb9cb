//! What a role's entries in `--cache-dir` are keyed by. Each identity is only ever stored as a hash.

use super::Context;
use crate::error::Result;
use crate::evaluate::{Composer, JUDGE_INSTRUCTIONS};
use crate::flag::{CACHE_DIR, CACHE_KEY};
use crate::plan::{Caller, ScorerSpec};
use crate::process::Folder;
use crate::provider::Model;
use serde_json::{Value, json};

/// Nothing shows what the user's code imports or calls, so its author has to say when that changes.
fn users_key<'a>(context: &'a Context, role: &str, kind: &str) -> Option<&'a str> {
    let key = context.plan.rows.cache_key.as_deref();
    if key.is_none() {
        context.warnings.add(format!(
            "the {role} is {kind}, so {CACHE_DIR} passes it over. To cache it too, give {CACHE_KEY}, and change that whenever its code changes."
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
    let variables = folder.settings(&context.plan.rows.passed, &context.host.env);
    Ok(Some(json!([key, folder.file_hashes()?, variables])))
}

/// A model object does not show its server or its settings.
fn model(context: &Context, role: &str, model: &Model) -> Option<Value> {
    if model.url().is_none() {
        users_key(context, role, "a model object")?;
    }
    Some(json!([model.identity(), context.plan.rows.cache_key]))
}

/// `composer` is a task model's, and decides what a text and a row become.
pub fn runner_identity(
    context: &Context,
    spec: &Caller,
    composer: Option<&Composer>,
) -> Result<Option<Value>> {
    Ok(match spec {
        Caller::Function => function(context, "runner"),
        Caller::Column(column) => Some(json!(["column", column])),
        Caller::Folder(runner) if runner.is_remote() => {
            context.warnings.add(format!("the runner is remote, and may be deployed anew at any time, so {CACHE_DIR} passes it over."));
            None
        }
        Caller::Folder(runner) => folder(context, "runner", runner)?,
        Caller::Model(task) => {
            model(context, "task model", task).map(|model| json!([model, composer]))
        }
    })
}

pub fn scorer_identity(context: &Context) -> Result<Option<Value>> {
    let columns = &context.plan.data.columns;
    Ok(match &context.plan.rows.scorer {
        ScorerSpec::Function(_) => function(context, "scorer")
            .map(|key| json!([key, columns.input_field, columns.expected_field])),
        ScorerSpec::Folder(scorer) => folder(context, "scorer", scorer)?,
        ScorerSpec::Judge {
            model: judge,
            rubric,
        } => model(context, "judge", judge).map(|model| {
            let mut identity = vec![
                model,
                json!(JUDGE_INSTRUCTIONS),
                json!(rubric),
                json!(columns.expected_field),
            ];
            // Only what changes the request is added, so that other entries stay valid.
            let range = context.plan.rows.rules.score_range;
            if range != (0.0, 1.0) || rubric.contains('{') || columns.ignore_final_turns {
                identity.push(json!([range, columns.ignore_final_turns]));
            }
            if columns.output_field.is_some() || !columns.reason_fields.is_empty() {
                identity.push(json!([
                    columns.output_field,
                    columns.human_field,
                    columns.reason_fields
                ]));
            }
            identity.into()
        }),
        // It is quicker than the disk.
        ScorerSpec::BuiltIn(_) | ScorerSpec::None => None,
    })
}
