//! Creating a run. The request has no idempotency key, so one whose outcome is unknown is never sent again.

use super::Client;
use crate::error::{Code, Result};
use crate::flag::{LOG_DIR, PROJECT};
use crate::json;
use crate::plan::{Seed, ServerRun};
use crate::task::Task;
use crate::warnings::Warnings;
use serde_json::{Value, json};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

/// A run has no folder until it has an id, so the intent to create one is a file beside the folders.
const INTENT_PREFIX: &str = ".creating-";

pub async fn create_run(
    client: &Client,
    run: &ServerRun,
    task: &Task,
    has_newer_fields: bool,
    metadata: &Value,
    log_root: Option<&Path>,
    warnings: &Warnings,
) -> Result<String> {
    let Task { prompt, scorer, .. } = task;
    let scorer_version_id = scorer
        .scorer_version_id
        .as_ref()
        .unwrap_or(&run.scorer_version_id);
    let prompt_version = match &run.seed {
        Seed::PromptVersion(id) => Some(id),
        _ => prompt
            .prompt_version_id
            .as_ref()
            .filter(|_| !task.is_whole_set()),
    };
    let mut body = json!({
        "optimizerVersionId": run.optimizer_version_id,
        "promptVersionIds": Vec::from_iter(prompt_version),
        "scorers": (["selection", "reflection"].map(|role| json!({ "scorerVersionId": scorer_version_id, "role": role }))),
        "datasetVersionId": run.dataset_version_id,
        "splitSetId": run.split_set_id,
        "trainSplitName": run.train_split,
        "validationSplitName": run.val_split,
        "metadata": metadata,
    });
    if has_newer_fields {
        body["runnerVersionId"] = json!(
            prompt
                .runner_version_id
                .as_ref()
                .unwrap_or(&run.runner_version_id)
        );
    }
    if let Some(set) = &prompt.instruction_set {
        if let Some(id) = &set.model_config_settings_version_id {
            body["modelConfigSettingsVersionId"] = json!(id);
        }
        if task.is_whole_set() {
            body["instructionSetProfileVersionId"] = set.profile_version_id.clone();
        }
    }
    let intent = log_root
        .map(|root| record_intent(root, &run.project, warnings))
        .transpose()?;
    let reply = Client::persist(run.wait, false, || client.create_run(&run.project, &body)).await;
    if let Some((path, file)) = intent {
        drop(file);
        let _ = std::fs::remove_file(path);
    }
    let unknown = |cause: &dyn std::fmt::Display| {
        let fix = "The request was not sent again, and nothing was spent. Look for an empty run in the dashboard, then launch again";
        Code::Server
            .error(format!(
                "it is unknown whether the run was created: {cause}. {fix}."
            ))
            .caused_by(cause)
    };
    match reply {
        Ok(reply) => json::optional_text(&reply["optimization_run_id"])
            .filter(|id| !id.trim_matches('.').is_empty())
            .ok_or_else(|| unknown(&"the reply has no run id")),
        Err(cause) if cause.is_uncertain() => Err(unknown(&cause)),
        Err(cause) => Err(Code::Server
            .error(format!(
                "cannot create the run: {cause}. Check {PROJECT} and the ids."
            ))
            .caused_by(cause)),
    }
}

/// The file is locked while its launch lives, so an unlocked one is from a launch that was killed.
fn record_intent(root: &Path, project: &str, warnings: &Warnings) -> Result<(PathBuf, File)> {
    for entry in std::fs::read_dir(root).into_iter().flatten().flatten() {
        let abandoned = entry
            .file_name()
            .to_string_lossy()
            .starts_with(INTENT_PREFIX)
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok());
        if let Some(note) = abandoned
            .then(|| std::fs::read_to_string(entry.path()).ok())
            .flatten()
            .filter(|note| !note.is_empty())
        {
            warnings.add(format!("an earlier launch was stopped while creating a run ({note}). The dashboard may show it as an empty run."));
            let _ = std::fs::remove_file(entry.path());
        }
    }
    let path = root.join(format!("{INTENT_PREFIX}{}", uuid::Uuid::new_v4()));
    let write = || {
        let mut file = File::create(&path)?;
        let _ = file.lock();
        write!(
            file,
            "in {project}, at {}",
            humantime::format_rfc3339_seconds(std::time::SystemTime::now())
        )?;
        file.sync_data().map(|()| file)
    };
    let file = write().map_err(|cause| {
        Code::LogFolder.cannot("write", &path, cause, &format!("Choose another {LOG_DIR}."))
    })?;
    Ok((path, file))
}
