//! The options that say what a reflector may change, and how.

use super::values::Edit;
use super::{Config, Options, defaults};
use crate::error::{Code, Result, refuse};
use crate::reflect::{FixedParts, ReplyRules, is_patch, variables_in_seed};
use crate::search::Requirement;
use crate::search::metrics::{COST, LATENCY};
use crate::task::Task;

/// Above this many characters a rewrite is slow and dear, and loses things.
const LONG_TEXT: usize = 8000;

pub fn requirements(options: &Options) -> Result<Vec<Requirement>> {
    let mut requirements = Vec::new();
    for text in &options.require {
        let Some(requirement) = Requirement::parse(text) else {
            refuse!(
                InvalidOption,
                "--require takes a metric, >= or <=, and a number, such as 'safety>=0.9', not \"{text}\". In a shell, put it in quotes."
            );
        };
        if options.cache_dir.is_some() && [COST, LATENCY].contains(&requirement.metric.as_str()) {
            refuse!(
                InvalidOption,
                "--require {requirement} has to measure real calls, so leave out --cache-dir."
            );
        }
        requirements.push(requirement);
    }
    Ok(requirements)
}

fn component(flag: &str, name: &str, task: &Task) -> Result<usize> {
    let names = task.components.clone().unwrap_or(vec!["prompt".into()]);
    names.iter().position(|known| known == name).ok_or_else(|| {
        Code::InvalidOption.error(format!(
            "{flag} names \"{name}\", which is not a component. They are: {}.",
            names.join(", ")
        ))
    })
}

impl Config {
    pub fn frozen(&self, task: &Task) -> Result<Vec<usize>> {
        let frozen = self
            .options
            .freeze
            .iter()
            .map(|name| component("--freeze", name, task));
        let frozen = frozen.collect::<Result<Vec<_>>>()?;
        let count = task.components.as_ref().map_or(1, Vec::len);
        if (0..count).all(|component| frozen.contains(&component)) {
            refuse!(
                InvalidOption,
                "--freeze names every component, so nothing could change. Leave one out."
            );
        }
        Ok(frozen)
    }

    /// Each component that has one, and its description.
    pub fn descriptions(&self, task: &Task) -> Result<Vec<(usize, String)>> {
        let mut descriptions = Vec::new();
        for given in &self.options.descriptions {
            let Some((name, text)) = given.split_once('=') else {
                refuse!(
                    InvalidOption,
                    "--describe takes NAME=TEXT, where a single text's name is prompt, not \"{given}\"."
                );
            };
            descriptions.push((component("--describe", name, task)?, text.into()));
        }
        Ok(descriptions)
    }

    /// By component. `None` takes any reply as it is.
    pub fn reply_rules(
        &self,
        task: &Task,
        seed: &[String],
        has_rows: bool,
    ) -> Result<Option<Vec<ReplyRules>>> {
        let (o, frozen) = (&self.options, self.frozen(task)?);
        if !self.profile.guarded || o.evaluating {
            return Ok(None);
        }
        let mut all = Vec::new();
        for (component, text) in seed.iter().enumerate() {
            let fixed_parts = match FixedParts::of(text) {
                Ok(fixed_parts) => fixed_parts,
                // A run that has begun must open, whatever its seed.
                Err(_) if frozen.contains(&component) || o.resume.is_some() => FixedParts::None,
                Err(problem) => refuse!(
                    InvalidOption,
                    "in the text \"{}\", {problem}. Give each region one marker of each kind, on lines of their own.",
                    task.component_name(component)
                ),
            };
            let chars = text.chars().count();
            // A user's template has its own words on how to reply.
            let suits_patches = (fixed_parts == FixedParts::Regions || chars > LONG_TEXT)
                && o.reflection_prompt_template.is_none()
                && !is_patch(text);
            let is_guarded = has_rows && !o.allow_dropped_variables;
            all.push(ReplyRules {
                max_chars: o
                    .max_candidate_chars
                    .unwrap_or(defaults::MAX_CANDIDATE_CHARS.max(2 * chars)),
                variables: if is_guarded {
                    variables_in_seed(text)
                } else {
                    Default::default()
                },
                fixed_parts,
                template: Default::default(),
                asks_for_patch: o.edit.map_or(suits_patches, |edit| edit == Edit::Patch),
            });
        }
        Ok(Some(all))
    }
}
