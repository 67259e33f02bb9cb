//! The settings of a run that reports to Orizu.

use super::PlanBuilder;
use super::server_seed::Seed;
use crate::flag::*;
use crate::options::OptimizeOptions;
use crate::options::orizu::{DEFAULT_SERVER_WAIT, DEFAULT_TRAIN_SPLIT, DEFAULT_VAL_SPLIT};
use std::time::Duration;

pub struct ServerRun {
    /// `None` leaves it to the environment and the Orizu CLI's login.
    pub url: Option<String>,
    pub project: String,
    pub optimizer_version_id: String,
    pub seed: Seed,
    pub runner_version_id: String,
    pub scorer_version_id: String,
    pub scorer_runner_version_id: String,
    pub dataset_version_id: String,
    pub split_set_id: String,
    pub train_split: String,
    pub val_split: String,
    pub auto_promote: bool,
    pub finish_on_budget: bool,
    pub wait: Duration,
}

impl PlanBuilder<'_> {
    pub(super) fn server(&mut self, run: &OptimizeOptions) -> Option<ServerRun> {
        let (options, common) = (&run.orizu, self.common);
        for (flag, is_given) in [
            (MODEL_CONFIG, options.model_config.is_some()),
            (PROFILE_VERSION, options.profile_version.is_some()),
        ] {
            if is_given && options.instruction_set.is_none() {
                self.problems.invalid(format!(
                    "{flag} chooses a profile on an Orizu server, and needs {INSTRUCTION_SET}."
                ));
            }
        }
        if !options.is_served() {
            if options.auto_promote {
                self.problems.invalid(format!("{AUTO_PROMOTE} needs a run that reports to Orizu. A local run's winner is best.txt in its log folder."));
            }
            return None;
        }
        for (flag, is_given) in [
            (PROMPT, common.data.seed_candidate.is_some()),
            (LOWER_IS_BETTER, common.scorer.lower_is_better),
            (DATASET, common.data.dataset.is_some()),
            (TRAIN, run.splits.trainset.is_some()),
            (VAL, run.splits.valset.is_some()),
        ] {
            if is_given {
                self.problems.invalid(format!("{flag} is for a local run, but the server's ids are given too. Leave out one or the other."));
            }
        }
        if self.is_unbounded() {
            self.problems.invalid(format!("{SCORE_RANGE} unbounded is for local runs, since Orizu takes scores from 0 to 1. Give it as MIN,MAX."));
        }
        let project = options
            .project
            .as_deref()
            .or(self.host.env.get("ORIZU_PROJECT"))
            .unwrap_or_default();
        let mut missing = Vec::from_iter(
            options
                .ids()
                .iter()
                .filter(|(_, id)| id.is_none())
                .map(|(flag, _)| flag.to_string()),
        );
        let seed = self.server_seed(run, &mut missing);
        if project.is_empty() {
            missing.push(format!("{PROJECT} (or ORIZU_PROJECT)"));
        }
        if !missing.is_empty() {
            self.problems.invalid(format!(
                "a run that reports to Orizu also needs {}.",
                missing.join(", ")
            ));
        }
        Some(ServerRun {
            url: options.server.clone(),
            project: project.into(),
            optimizer_version_id: options.optimizer_version_id.clone()?,
            seed: seed?,
            runner_version_id: options.runner_version_id.clone()?,
            scorer_version_id: options.scorer_version_id.clone()?,
            scorer_runner_version_id: options.scorer_runner_version_id.clone()?,
            dataset_version_id: options.dataset_version_id.clone()?,
            split_set_id: options.split_set_id.clone()?,
            train_split: options
                .train_split
                .as_deref()
                .unwrap_or(DEFAULT_TRAIN_SPLIT)
                .into(),
            val_split: options
                .val_split
                .as_deref()
                .unwrap_or(DEFAULT_VAL_SPLIT)
                .into(),
            auto_promote: options.auto_promote,
            finish_on_budget: options.finish_on_budget,
            wait: options
                .server_wait_seconds
                .unwrap_or(DEFAULT_SERVER_WAIT)
                .into(),
        })
    }
}
