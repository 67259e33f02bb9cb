//! The options of a run that reports to Orizu.

use super::{Options, defaults};
use crate::env::Env;
use crate::error::{Result, refuse};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct ServerRun {
    pub project: String,
    pub optimizer_version_id: String,
    pub candidate_version_id: String,
    pub runner_version_id: String,
    pub scorer_version_id: String,
    pub scorer_runner_version_id: String,
    pub dataset_version_id: String,
    pub split_set_id: String,
    pub train_split: String,
    pub val_split: String,
    pub wait: Duration,
}

impl ServerRun {
    /// `None` for a local run, which gives none of the server's ids.
    pub fn new(o: &Options, env: &Env) -> Result<Option<Self>> {
        let mut missing = Vec::new();
        let mut need = |flag: &'static str, value: &Option<String>| {
            value
                .clone()
                .filter(|value| !value.trim().is_empty())
                .unwrap_or_else(|| {
                    missing.push(flag);
                    String::new()
                })
        };
        let run = Self {
            optimizer_version_id: need("--optimizer-version-id", &o.optimizer_version_id),
            candidate_version_id: need("--candidate-version-id", &o.candidate_version_id),
            runner_version_id: need("--runner-version-id", &o.runner_version_id),
            scorer_version_id: need("--scorer-version-id", &o.scorer_version_id),
            scorer_runner_version_id: need(
                "--scorer-runner-version-id",
                &o.scorer_runner_version_id,
            ),
            dataset_version_id: need("--dataset-version-id", &o.dataset_version_id),
            split_set_id: need("--split-set-id", &o.split_set_id),
            project: o
                .project
                .as_deref()
                .or(env.get("ORIZU_PROJECT"))
                .unwrap_or_default()
                .into(),
            train_split: o
                .train_split
                .as_deref()
                .unwrap_or(defaults::TRAIN_SPLIT)
                .into(),
            val_split: o.val_split.as_deref().unwrap_or(defaults::VAL_SPLIT).into(),
            wait: Duration::from_secs_f64(
                o.server_wait_seconds
                    .unwrap_or(defaults::SERVER_WAIT_SECONDS),
            ),
        };
        if missing.len() == 7 {
            if o.auto_promote {
                refuse!(
                    InvalidOption,
                    "--auto-promote needs a run that reports to Orizu. A local run's winner is best.txt in its log folder."
                );
            }
            return Ok(None);
        }
        let local = [
            ("--prompt", o.seed_candidate.is_some()),
            ("--lower-is-better", o.lower_is_better),
        ];
        let files = [
            ("--dataset", &o.dataset),
            ("--train", &o.trainset),
            ("--val", &o.valset),
        ]
        .map(|(f, v)| (f, v.is_some()));
        if let Some((flag, _)) = local.into_iter().chain(files).find(|(_, given)| *given) {
            refuse!(
                InvalidOption,
                "{flag} is for a local run, but the server's ids are given too. Leave out one or the other."
            );
        }
        if run.project.is_empty() {
            missing.push("--project (or ORIZU_PROJECT)");
        }
        if !missing.is_empty() {
            refuse!(
                InvalidOption,
                "a run that reports to Orizu also needs {}.",
                missing.join(", ")
            );
        }
        Ok(Some(run))
    }
}
