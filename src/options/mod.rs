//! The options as the user gave them, typed and in groups. A field is at once a flag, the API's option in
//! camelCase, and what the journal stores, so its name never changes. Its doc comment is its line of `--help`.

mod data;
mod gates;
pub mod limits;
pub mod logs;
pub mod orizu;
mod problems;
pub mod prompt_files;
pub mod reflection;
mod resume;
pub mod rows;
pub mod search;
pub mod values;

pub use data::Columns;
pub use gates::{DEFAULT_MARGIN, EvalOptions, FailIf, GateOptions};
pub use problems::Problems;
pub use resume::ALTERNATIVES;

use crate::flag::{BASELINE, Flag, HUMAN_FIELD, PROMPT, REFLECTION_PROMPT_TEMPLATE, RUBRIC};
use crate::json;
use crate::prompt::Prompt;
use crate::warnings::Warnings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use values::{JsonObject, text_or_file};

/// Marks an option that a resume may change, since that leaves the journal's results true.
const CHANGEABLE: &str = "changeable";
/// Set among an eval's options, in the API and in the journal.
pub const EVAL_MARK: &str = "evaluating";

/// The sections of `--help`.
pub mod heading {
    pub const DATA: &str = "Prompt and data (no account needed)";
    pub const RUNNER: &str = "Running a row";
    pub const SCORER: &str = "Scoring a row";
    pub const GATES: &str = "Comparing and gating";
    pub const LIMITS: &str = "Limits (the first one reached ends the run)";
    pub const CONCURRENCY: &str = "Concurrency";
    pub const OUTPUT: &str = "Logs, output and resuming";
    pub const REFLECTION: &str = "Reflection";
    pub const SEARCH: &str = "Search";
    pub const SCHEDULER: &str = "The scheduler";
    pub const ORIZU: &str = "Reporting to Orizu";
    pub const COMPAT: &str = "Compatibility";
}

/// The groups that a run and an eval both take.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[command(group = clap::ArgGroup::new(CHANGEABLE).multiple(true))]
pub struct CommonOptions {
    #[command(flatten)]
    #[serde(flatten)]
    pub data: data::DataOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub columns: Columns,
    #[command(flatten)]
    #[serde(flatten)]
    pub runner: rows::RunnerOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub scorer: rows::ScorerOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub gates: GateOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub spending: limits::SpendingOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub concurrency: rows::ConcurrencyOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub logs: logs::LogOptions,
}

/// The groups that only a run takes.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
pub struct OptimizeOptions {
    #[command(flatten)]
    #[serde(flatten)]
    pub splits: data::SplitOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub matching: gates::MatchOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub limits: limits::SearchLimitOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub reflector: reflection::ReflectorOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub editing: reflection::EditingOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub search: search::SearchOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub scheduler: search::SchedulerOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub orizu: orizu::OrizuOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub compat: orizu::CompatOptions,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ModeOptions {
    Optimize(Box<OptimizeOptions>),
    Eval(EvalOptions),
}

#[derive(Clone, Debug)]
pub struct Options {
    pub common: CommonOptions,
    pub mode: ModeOptions,
    /// The options that the API was given as `false` or `[]`, which a resume must tell from those left out.
    cleared: JsonObject,
}

fn fields(group: impl Serialize) -> JsonObject {
    match json::to_value(group) {
        serde_json::Value::Object(fields) => fields,
        _ => JsonObject::new(),
    }
}

/// Takes the options of `G` out of `given`. Each is tried alone, so that every bad one is reported.
fn take_groups<G: Default + Serialize + DeserializeOwned>(
    given: &mut JsonObject,
    problems: &mut Problems,
) -> G {
    // Through text, as serde cannot flatten the big numbers of a `Value`.
    let parse = |options: serde_json::Value| serde_json::from_str::<G>(&options.to_string());
    let mut valid = JsonObject::new();
    for name in fields(G::default()).keys() {
        let Some(value) = given.shift_remove(name) else {
            continue;
        };
        match parse(json!({ name: value })) {
            Ok(_) => drop(valid.insert(name.clone(), value)),
            Err(cause) => problems.bad_value(Flag(name), &json::cause_of(&cause)),
        }
    }
    parse(valid.into()).unwrap_or_default()
}

impl Options {
    pub fn new(mut common: CommonOptions, mode: ModeOptions) -> Self {
        let runner = &mut common.runner;
        if runner.task_model.is_none() && !runner.other_task_models.is_empty() {
            runner.task_model = Some(runner.other_task_models.remove(0));
        }
        Self {
            common,
            mode,
            cleared: JsonObject::new(),
        }
    }

    /// From the API or a journal. What is wrong is left out, and added to `problems`.
    pub fn from_json(mut given: JsonObject, problems: &mut Problems) -> Self {
        let is_eval = given.shift_remove(EVAL_MARK).is_some();
        let mut cleared = given.clone();
        cleared.retain(|_, value| *value == false || *value == json!([]));
        let common = take_groups(&mut given, problems);
        let mode = if is_eval {
            ModeOptions::Eval(take_groups(&mut given, problems))
        } else {
            ModeOptions::Optimize(take_groups(&mut given, problems))
        };
        let of_other_mode = Self::of_other_mode(is_eval);
        for (name, value) in given {
            cleared.shift_remove(&name);
            match of_other_mode.get(&name) {
                Some(unset) if *unset == value => {}
                Some(_) => problems.of_other_command(Flag(&name), is_eval),
                None => problems.invalid(format!(
                    "there is no option `{name}`. See types/options.d.ts for the list."
                )),
            }
        }
        Self {
            common,
            mode,
            cleared,
        }
    }

    /// The options that belong only to the other of a run and an eval, with their unset values.
    fn of_other_mode(is_eval: bool) -> JsonObject {
        if is_eval {
            fields(OptimizeOptions::default())
        } else {
            fields(EvalOptions::default())
        }
    }

    /// Takes the other command's options out of `given`.
    pub fn drop_other_commands(&self, given: &mut JsonObject) {
        let others = Self::of_other_mode(self.is_eval());
        given.retain(|name, _| !others.contains_key(name));
    }

    /// It names one of the ids of an Orizu server.
    pub fn is_served(&self) -> bool {
        matches!(&self.mode, ModeOptions::Optimize(run) if run.orizu.is_served())
    }

    /// The options that are set, by their names in the journal.
    pub fn to_json(&self) -> JsonObject {
        let mut all = fields(&self.common);
        all.extend(fields(&self.mode));
        let mut unset = fields(CommonOptions::default());
        unset.extend(fields(OptimizeOptions::default()));
        all.retain(|name, value| !value.is_null() && unset.get(name) != Some(value));
        if self.is_eval() {
            all.insert(EVAL_MARK.into(), true.into());
        }
        all
    }

    /// Today's model, if one is to be matched.
    pub fn matched(&self) -> Option<&str> {
        match &self.mode {
            ModeOptions::Optimize(run) => run.matching.matched.as_deref(),
            ModeOptions::Eval(_) => None,
        }
    }

    pub fn measures_agreement(&self) -> bool {
        matches!(&self.mode, ModeOptions::Optimize(run) if run.matching.measures_agreement)
    }

    pub fn has_several_models(&self) -> bool {
        !self.is_eval()
            && (self.matched().is_some() || !self.common.runner.other_task_models.is_empty())
    }

    pub fn is_eval(&self) -> bool {
        matches!(self.mode, ModeOptions::Eval(_))
    }

    /// Replaces each option that names a text file by its text, so that a resume does not depend on the file.
    pub fn read_files(&mut self, problems: &mut Problems, warnings: &Warnings) {
        let CommonOptions {
            data,
            scorer,
            columns,
            logs,
            ..
        } = &mut self.common;
        let rubric_file = (scorer.rubric.as_deref())
            .map(|given| given.strip_prefix('@').unwrap_or(given))
            .filter(|path| std::path::Path::new(path).is_file())
            .map(prompt_files::absolute);
        let mut prompts = vec![(PROMPT, &mut data.prompt_files, &mut data.seed_candidate)];
        let mut texts = vec![(RUBRIC, &mut scorer.rubric)];
        match &mut self.mode {
            ModeOptions::Optimize(run) => texts.push((
                REFLECTION_PROMPT_TEMPLATE,
                &mut run.reflector.reflection_prompt_template,
            )),
            ModeOptions::Eval(eval) => {
                prompts.push((BASELINE, &mut eval.baseline_files, &mut eval.baseline))
            }
        }
        for (flag, files, prompt) in prompts {
            if !files.is_empty() {
                *prompt = problems.check_value(flag, prompt_files::read(flag, files, warnings));
                *files = files
                    .iter()
                    .map(|file| prompt_files::absolute(file))
                    .collect();
            }
        }
        for (flag, text) in texts {
            *text = text
                .take()
                .and_then(|given| problems.check_value(flag, text_or_file(&given)));
        }
        if logs.resume.is_some() {
            return;
        }
        // Against a person's verdicts, the rubric is the candidate. Other outputs in the data need none.
        if columns.human_field.is_some() {
            problems.exclusive((HUMAN_FIELD, true), (PROMPT, data.seed_candidate.is_some()));
            let rubric = scorer.rubric.as_deref().unwrap_or_default();
            data.seed_candidate = Some(Prompt::plain(rubric.trim_end().into()));
            data.prompt_files = Vec::from_iter(rubric_file);
        } else if columns.output_field.is_some() {
            data.seed_candidate
                .get_or_insert(Prompt::plain(String::new()));
        }
    }
}
