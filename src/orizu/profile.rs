//! Finds the version of an instruction set's profile that a run starts from, and checks it.

use super::Client;
use crate::error::{Code, Result, refuse};
use crate::flag::{CANDIDATE_VERSION_ID, INSTRUCTION_SET, MODEL_CONFIG, PROFILE_VERSION, PROJECT};
use crate::json;
use crate::plan::NamedProfile;
use crate::process::InstructionSet;
use crate::task::PromptVersion;
use serde_json::Value;
use std::collections::BTreeSet;
use std::time::Duration;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn keys(list: &Value) -> BTreeSet<&str> {
    items(list).filter_map(Value::as_str).collect()
}

/// The version's id.
pub async fn resolve(
    client: &Client,
    project: &str,
    named: &NamedProfile,
    patience: Duration,
) -> Result<String> {
    let NamedProfile {
        set,
        model,
        version,
    } = named;
    let reply = Client::persist(patience, true, || client.instruction_set(set, project)).await.map_err(|cause| {
        let message = format!("cannot fetch the instruction set {set}: {cause}. Check {INSTRUCTION_SET} and {PROJECT}.");
        Code::Server.error(message).caused_by(cause)
    })?;
    // Each refusal ends with the Orizu CLI's own name for it.
    let refusal = |code: &str, problem: String| {
        Code::Server.error(format!(
            "the instruction set {set} {problem} (instruction_set_profile_{code})."
        ))
    };
    let live = || {
        items(&reply["instructionSet"]["profiles"])
            .filter(|profile| profile["modelConfigArchivedAt"].is_null())
    };
    let profile = live().find(|profile| profile["modelConfigIdentity"] == *model).ok_or_else(|| {
        let models = Value::from_iter(live().map(|profile| profile["modelConfigIdentity"].clone()));
        refusal("not_found", format!("has no profile for {model}, or it is archived. {MODEL_CONFIG} may be one of {models}"))
    })?;
    let mut versions = items(&profile["versions"]);
    let (chosen, incomplete) = match version {
        Some(number) => {
            let missing = || {
                refusal(
                    "version_not_found",
                    format!("has no version {number} for {model}. Check {PROFILE_VERSION}"),
                )
            };
            (
                versions
                    .find(|known| known["versionNumber"] == *number)
                    .ok_or_else(missing)?,
                "version_incomplete",
            )
        }
        None => {
            let production = &profile["production"];
            let listed =
                versions.find(|known| known["profileVersionId"] == production["profileVersionId"]);
            (listed.unwrap_or(production), "production_incomplete")
        }
    };
    if chosen["componentKeys"].is_array()
        && keys(&chosen["componentKeys"]) != keys(&reply["instructionSet"]["shape"])
    {
        let problem = format!(
            "has other components than that version of its profile for {model}. Complete it, or choose another {PROFILE_VERSION}"
        );
        return Err(refusal(incomplete, problem));
    }
    json::optional_text(&chosen["profileVersionId"]).ok_or_else(|| {
        refusal(
            "not_promoted",
            format!(
                "has no version in production for {model}. Promote one, or give {PROFILE_VERSION}"
            ),
        )
    })
}

/// A variable that was left over from another run must not overrule the flags.
pub fn check_is_named(set: &InstructionSet, named: &NamedProfile) -> Result<()> {
    let (model, number) = (&set.model_config["identity"], &set.version_number);
    let is_other_version = named
        .version
        .is_some_and(|version| number.is_number() && *number != version);
    if !set.name.eq_ignore_ascii_case(&named.set) || *model != named.model || is_other_version {
        refuse!(
            InvalidOption,
            "ORIZU_INSTRUCTION_SET_PROFILE_VERSION_ID is version {number} of {} for {model}, which is not what {INSTRUCTION_SET} names. Unset it.",
            set.name
        );
    }
    Ok(())
}

/// The texts of a profile's context. With several, the context is left with no body.
pub fn seed(prompt: &mut PromptVersion, version_id: &str) -> Result<Vec<String>> {
    let Some(set) = prompt
        .instruction_set
        .as_mut()
        .filter(|set| !set.shape.is_empty())
    else {
        refuse!(
            Server,
            "the server sent no instruction set for the profile version {version_id}. An older server needs {CANDIDATE_VERSION_ID}."
        );
    };
    set.profile_version_id = version_id.into();
    let texts = set.texts().map_err(|key| {
        Code::Server.error(format!(
            "the component \"{key}\" of {} is pinned to a file in Git, so it cannot be optimized. Choose a version that has its text.",
            set.name
        ))
    })?;
    prompt.body = None;
    if let ([key], [text]) = (&set.shape[..], &texts[..]) {
        if prompt.prompt_version_id.is_none() {
            refuse!(
                Server,
                "the server named no prompt version for the one component of {}, so no run can be created.",
                set.name
            );
        }
        set.prompt_component_key = Some(key.clone());
        prompt.body = Some(text.clone());
    }
    Ok(texts)
}
