//! Options as the journal keeps them, and what a resume may change.

use super::values::JsonObject;
use super::{
    CHANGEABLE, CommonOptions, EVAL_MARK, ModeOptions, OptimizeOptions, Options, Problems,
};
use crate::error::{Code, Result, refuse};
use crate::flag::*;
use crate::json;
use crate::search::SearchKind;
use crate::secrets::REDACTED;
use clap::Args;
use serde_json::Value;

/// A resume that gives one option of a set drops the others.
pub const ALTERNATIVES: [&[Flag]; 2] = [
    &[BUDGET, MAX_METRIC_CALLS, MAX_FULL_EVALS],
    &[REFLECTION_MODEL, REFLECTOR_DIR],
];

/// The long names of the flags that are marked as `CHANGEABLE`.
fn changeable() -> Vec<String> {
    let mut command =
        OptimizeOptions::augment_args(CommonOptions::augment_args(clap::Command::new("")));
    command.build();
    let marked = command
        .get_groups()
        .filter(|group| group.get_id() == CHANGEABLE);
    let ids: Vec<_> = marked.flat_map(|group| group.get_args()).collect();
    let arguments = command
        .get_arguments()
        .filter(|argument| ids.contains(&argument.get_id()));
    arguments
        .filter_map(|argument| argument.get_long().map(String::from))
        .collect()
}

/// Whether `given` is the value that the journal kept, in which secrets are hidden.
fn is_same(kept: Option<&Value>, given: Option<&Value>) -> bool {
    match (kept, given) {
        (Some(Value::String(kept)), Some(Value::String(given))) if kept.contains(REDACTED) => {
            let known_parts: Vec<_> = kept.split(REDACTED).map(regex_lite::escape).collect();
            let pattern = format!("^{}$", known_parts.join(r#"(?:[^"\\]|\\.)+"#));
            regex_lite::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(given))
        }
        _ => kept == given,
    }
}

impl Options {
    /// As the journal keeps them: good from any working folder, and without the Redis password.
    pub fn for_journal(&self) -> JsonObject {
        let mut kept = self.clone();
        let CommonOptions {
            data,
            runner,
            scorer,
            concurrency,
            logs,
            ..
        } = &mut kept.common;
        logs.resume = None;
        logs.log_dir = None;
        let mut paths = vec![
            &mut data.dataset,
            &mut logs.config,
            &mut runner.candidate_runner_dir,
            &mut runner.cache_dir,
            &mut scorer.scorer_runner_dir,
        ];
        if let ModeOptions::Optimize(run) = &mut kept.mode {
            paths.extend([&mut run.splits.trainset, &mut run.splits.valset]);
            paths.extend([&mut run.splits.testset, &mut run.reflector.reflector_dir]);
        }
        for path in paths.into_iter().flatten() {
            *path = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
        }
        if let Some(redis) = &mut concurrency.redis {
            let _ = redis.value.set_password(None);
            redis.value.set_query(None);
            redis.text = redis.value.to_string();
        }
        kept.to_json()
    }

    pub fn from_journal(stored: JsonObject) -> Result<Self> {
        let mut problems = Problems::default();
        let options = Self::from_json(stored, &mut problems);
        problems.finish().map(|()| options).map_err(|cause| {
            Code::CannotResume.error(format!(
                "the journal's options are unreadable: {cause} Upgrade orizu-gepa."
            ))
        })
    }

    /// These options on top of a journal's. `search` is the one that the run has, named or not.
    pub fn on_top_of(
        &self,
        stored: &JsonObject,
        search: SearchKind,
        problems: &mut Problems,
    ) -> Result<Self> {
        if self.is_eval() != stored.contains_key(EVAL_MARK) {
            let (kind, command) = if self.is_eval() {
                ("a run", "run")
            } else {
                ("an eval", "eval")
            };
            refuse!(
                CannotResume,
                "{RESUME} names the folder of {kind}. Continue it with `orizu-gepa {command}`, or the API's function for that."
            );
        }
        let (mut all, mut given) = (stored.clone(), self.to_json());
        // A prompt goes by its text, wherever it is read from now.
        given.retain(|name, _| name != "promptFiles" && name != "baselineFiles");
        if given.contains_key(SEARCH.0) {
            all.entry(SEARCH.0).or_insert(json::to_value(search));
        }
        for alternatives in ALTERNATIVES {
            if alternatives.iter().any(|flag| given.contains_key(flag.0)) {
                all.retain(|name, _| !alternatives.contains(&Flag(name)));
            }
        }
        // Today's answers have been paid for, and left it open how to score by them.
        if stored.contains_key("measuresAgreement") && !stored.contains_key(SCORER.0) {
            let scoring = super::fields(super::rows::ScorerOptions::default());
            all.extend(
                given
                    .clone()
                    .into_iter()
                    .filter(|(name, _)| scoring.contains_key(name)),
            );
        }
        let changeable = changeable();
        for name in given.keys().chain(self.cleared.keys()) {
            let flag = Flag(name);
            if !is_same(all.get(name), given.get(name)) && !changeable.contains(&flag.long_name()) {
                problems.add(Code::CannotResume.error(format!(
                    "{flag} differs from the run being resumed, and cannot change. Leave it out, or start a new run."
                )));
            }
        }
        problems.finish()?;
        // Each of several models needs its price, so a new one adds to those. The last for a name counts.
        if let (true, Some(Value::Array(old)), Some(Value::Array(new))) = (
            stored.contains_key(MATCH.0) || stored.contains_key("otherTaskModels"),
            stored.get(PRICE.0),
            given.get_mut(PRICE.0),
        ) {
            new.splice(
                0..0,
                Vec::from_iter(old.iter().filter(|price| !new.contains(price)).cloned()),
            );
        }
        all.extend(self.cleared.clone());
        all.extend(given);
        Self::from_journal(all)
    }
}
