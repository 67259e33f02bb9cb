//! `orizu-gepa.config.*`, which holds the API's options. JS loads it, and flags overrule it.

use super::Cli;
use crate::error::{Code, Result};
use crate::flag::*;
use crate::options::logs::DEFAULT_LOG_DIR;
use crate::options::values::JsonObject;
use crate::options::{ALTERNATIVES, Options};
use crate::plan::HostObjects;
use crate::record::Replay;
use crate::record::folders::{self, Kind};
use crate::retry::UsageMeter;
use crate::session::{GivenRows, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// A flag of one of these sets drops the file's other options in it.
const ONE_OF: [&[Flag]; 5] = [
    &[
        TASK_MODEL,
        Flag("otherTaskModels"),
        CANDIDATE_RUNNER_DIR,
        OUTPUT_FIELD,
    ],
    &[SCORER, SCORER_RUNNER_DIR],
    &[PROMPT, Flag("promptFiles"), HUMAN_FIELD],
    &[DATASET, TRAIN],
    &[DATASET, VAL],
];

/// The file's options that set up a role, which go when a flag replaces that role by another kind.
const SETTINGS: [(Flag, &[Flag]); 3] = [
    (TASK_MODEL, &[TASK_BASE_URL, TASK_PROVIDER_SETTINGS]),
    (
        REFLECTION_MODEL,
        &[REFLECTION_BASE_URL, REFLECTION_PROVIDER_SETTINGS],
    ),
    (SCORER, &[SCORE_RANGE, LOWER_IS_BETTER]),
];

#[derive(Deserialize)]
struct Loaded {
    /// As JSON, with the file's own path and the task's name among them.
    options: String,
    objects: HostObjects,
    rows: GivenRows,
}

impl Loaded {
    /// Drops each function, model object and array in whose place `named` has something else.
    fn give_way_to(&mut self, own: &JsonObject, named: &JsonObject) {
        let is_replaced = |flags: &[Flag]| {
            flags.iter().any(|flag| {
                named
                    .get(flag.0)
                    .is_some_and(|value| own.get(flag.0) != Some(value))
            })
        };
        let objects = &mut self.objects;
        objects.runner &= !is_replaced(ONE_OF[0]);
        objects.scorer &= !is_replaced(ONE_OF[1]);
        objects.reflector &= !is_replaced(&[REFLECTION_MODEL, REFLECTOR_DIR]);
        objects
            .models
            .retain(|role| !is_replaced(&[Flag(&format!("{role}Model"))]));
        objects.arrays.retain(|name| match Flag(name) {
            DATASET => !is_replaced(&[DATASET, TRAIN, VAL]),
            TEST => !is_replaced(&[TEST]),
            split => !is_replaced(&[DATASET, split]),
        });
    }
}

impl Cli<'_> {
    async fn ask_host<T: DeserializeOwned>(
        &self,
        role: &str,
        argument: Value,
    ) -> Result<Option<T>> {
        let reply = self
            .host
            .callbacks
            .call(role, argument, &UsageMeter::default())
            .await;
        let reply = reply.map_err(|thrown| {
            Code::InvalidOption.error(thrown.message.trim_start_matches("Error: "))
        })?;
        serde_json::from_str(&reply.to_string()).map_err(|cause| {
            Code::InvalidOption.error(format!("the config file is unusable: {cause}."))
        })
    }

    /// Where the log folders are, when no flag says.
    pub(super) async fn log_root(&self, config: Option<&Path>) -> Result<PathBuf> {
        let configured = self.ask_host("logDir", json!({ "path": config })).await?;
        Ok(configured.unwrap_or(DEFAULT_LOG_DIR.into()))
    }

    /// The folder that `given` names, which may be `latest`.
    pub(super) async fn log_folder(&self, given: &Path, kind: Option<Kind>) -> Result<PathBuf> {
        let root = if given == Path::new(folders::LATEST) {
            self.log_root(None).await?
        } else {
            PathBuf::new()
        };
        folders::resolve(given, &root, kind)
    }

    /// Puts the file's options under the flags. A resume has its options already, and takes only functions and rows,
    /// from the file that it began with.
    pub(super) async fn add_config(
        &self,
        request: &mut Request,
        may_search: bool,
        is_json: bool,
    ) -> Result<()> {
        let (flags, logs) = (request.options.to_json(), &mut request.options.common.logs);
        let mut named = flags.clone();
        if let Some(folder) = logs.resume.clone() {
            if folder == Path::new(folders::LATEST) && logs.log_dir.is_none() {
                logs.log_dir = Some(self.log_root(logs.config.as_deref()).await?);
            }
            crate::session::find_resumed_folder(&mut request.options)?;
            named = Replay::first_options(
                request
                    .options
                    .common
                    .logs
                    .resume
                    .as_deref()
                    .unwrap_or(&folder),
            );
            named.extend(flags.clone());
        }
        let is_resume = flags.contains_key(RESUME.0);
        let wanted = json!({
            "path": named.get("config"),
            "task": named.get("task"),
            "maySearch": may_search && !is_resume && !request.options.is_served(),
            "keepsStdout": is_json,
        });
        let Some(mut loaded) = self.ask_host::<Loaded>("config", wanted).await? else {
            return Ok(());
        };
        let mut own: JsonObject =
            serde_json::from_str(&crate::json::mend_surrogates(&loaded.options))
                .unwrap_or_default();
        let had_runner = loaded.objects.runner;
        loaded.give_way_to(&own, &named);
        if had_runner && !loaded.objects.runner && !is_resume {
            self.console.say(
                None,
                "The config file's runner function is not used, since a flag replaces it.",
            );
        }
        (request.objects, request.rows) = (loaded.objects, loaded.rows);
        if !is_resume {
            let kind = |options: &JsonObject, role: Flag| {
                Some(
                    options
                        .get(role.0)?
                        .as_str()?
                        .split('/')
                        .next()?
                        .to_string(),
                )
            };
            for (role, settings) in SETTINGS {
                // Settings beside no model of their own are for whichever one is named.
                let has_role = own.contains_key(role.0) || role == SCORER;
                if has_role && flags.contains_key(role.0) && kind(&flags, role) != kind(&own, role)
                {
                    own.retain(|name, _| !settings.contains(&Flag(name)));
                }
            }
            for set in ONE_OF
                .into_iter()
                .chain(ALTERNATIVES)
                .filter(|set| set.iter().any(|flag| flags.contains_key(flag.0)))
            {
                own.retain(|name, _| !set.contains(&Flag(name)));
            }
            request.options.drop_other_commands(&mut own);
            own.extend(flags);
            request.options = Options::from_json(own, &mut request.problems);
        }
        Ok(())
    }
}
