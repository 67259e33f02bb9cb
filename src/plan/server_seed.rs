//! What a run that reports to Orizu starts from: a prompt version, or an instruction set's profile.

use super::PlanBuilder;
use crate::flag::*;
use crate::options::OptimizeOptions;
use crate::options::orizu::{OrizuEngine, OrizuOptions, ProfileVersion, filled};
use crate::search::ComponentSelector;
use clap::ValueEnum;

/// The Orizu CLI resolves the profile itself, and passes it on in these.
const VERSION_ID: &str = "ORIZU_INSTRUCTION_SET_PROFILE_VERSION_ID";
const SELECTOR: &str = "ORIZU_COMPONENT_SELECTOR";

pub enum Seed {
    PromptVersion(String),
    /// With the profile that the flags name, which it has to be a version of.
    ProfileVersion(String, Option<NamedProfile>),
    Named(NamedProfile),
    /// A resumed profile run has its version in its journal, wherever production has moved since.
    Stored,
}

pub struct NamedProfile {
    pub set: String,
    pub model: String,
    /// `None` is the one in production.
    pub version: Option<u32>,
}

impl PlanBuilder<'_> {
    /// If nothing names one, `missing` says so.
    pub(super) fn server_seed(
        &mut self,
        run: &OptimizeOptions,
        missing: &mut Vec<String>,
    ) -> Option<Seed> {
        let (options, is_resume) = (&run.orizu, self.common.logs.resume.is_some());
        let hosts_id = self.host.env.get(VERSION_ID).filter(|_| !is_resume);
        let profile_choices = [
            (
                INSTRUCTION_SET.to_string(),
                filled(&options.instruction_set).is_some(),
            ),
            (MODEL_CONFIG.to_string(), options.model_config.is_some()),
            (
                PROFILE_VERSION.to_string(),
                options.profile_version.is_some(),
            ),
            (VERSION_ID.to_string(), hosts_id.is_some()),
        ];
        let prompt_version = filled(&options.candidate_version_id);
        let is_legacy = run.compat.engine == Some(OrizuEngine::Legacy);
        let others = [
            (CANDIDATE_VERSION_ID.to_string(), prompt_version.is_some()),
            (format!("{ENGINE} legacy"), is_legacy),
            (COMPAT.to_string(), run.compat.compat.is_some()),
        ];
        let first_given = |named: &[(String, bool)]| {
            named
                .iter()
                .find(|(_, is_given)| *is_given)
                .map(|(name, _)| name.clone())
        };
        if let Some((choice, other)) = first_given(&profile_choices).zip(first_given(&others)) {
            self.problems.invalid(format!(
                "{choice} is for a profile run, and cannot be used with {other}. Leave one out."
            ));
        }
        if is_legacy && !is_resume && run.search.component_selector.is_some() {
            self.problems.invalid(format!("{COMPONENT_SELECTOR} cannot be used with {ENGINE} legacy, which optimizes one text."));
        }
        match (prompt_version, hosts_id, filled(&options.instruction_set)) {
            (Some(id), ..) => Some(Seed::PromptVersion(id.into())),
            _ if is_resume => Some(Seed::Stored),
            (_, Some(id), set) => Some(Seed::ProfileVersion(
                id.into(),
                set.and_then(|set| self.named_profile(set, options)),
            )),
            (_, _, Some(set)) => self.named_profile(set, options).map(Seed::Named),
            _ => {
                missing.push(format!("{CANDIDATE_VERSION_ID} or {INSTRUCTION_SET}"));
                None
            }
        }
    }

    /// From `SET` or `SET/PROVIDER/MODEL`, either perhaps with `@v3`, and the flags that say the same.
    fn named_profile(&mut self, given: &str, options: &OrizuOptions) -> Option<NamedProfile> {
        let versioned = given
            .rsplit_once('@')
            .and_then(|(rest, version)| Some((rest, version.parse::<ProfileVersion>().ok()?)));
        let (rest, version) =
            versioned.map_or((given, None), |(rest, version)| (rest, Some(version.0)));
        let (set, model) = rest
            .split_once('/')
            .map_or((rest, None), |(set, model)| (set, Some(model)));
        let (own_model, own_version) = (
            filled(&options.model_config),
            options.profile_version.map(|version| version.0),
        );
        for (flag, disagrees) in [
            (
                MODEL_CONFIG,
                model
                    .zip(own_model)
                    .is_some_and(|(one, other)| one != other),
            ),
            (
                PROFILE_VERSION,
                version
                    .zip(own_version)
                    .is_some_and(|(one, other)| one != other),
            ),
        ] {
            if disagrees {
                self.problems.invalid(format!(
                    "{INSTRUCTION_SET} {given} and {flag} disagree. Leave one out."
                ));
            }
        }
        let Some(model) = model.or(own_model).filter(|model| model.contains('/')) else {
            self.problems.invalid(format!(
                "{INSTRUCTION_SET} {given} needs a model too. Give {MODEL_CONFIG} PROVIDER/MODEL."
            ));
            return None;
        };
        Some(NamedProfile {
            set: set.into(),
            model: model.into(),
            version: version.or(own_version),
        })
    }

    pub(super) fn hosts_component_selector(
        &mut self,
        run: &OptimizeOptions,
    ) -> Option<ComponentSelector> {
        let given = self
            .host
            .env
            .get(SELECTOR)
            .filter(|_| run.orizu.is_served())?;
        let selector = ComponentSelector::from_str(given, false).ok();
        if selector.is_none() {
            self.problems.invalid(format!(
                "{SELECTOR} must be round_robin or all, not {given}."
            ));
        }
        selector
    }
}
