//! Works out the options that a run was not given: a rubric's scale, and with a task model its columns, scorer and reflector.
//! They are then stored as if they had been typed. Where the data allows two readings, the user chooses.

use super::{GivenRows, choosing_for_logs, choosing_for_match};
use crate::answer::{Numbers, Reader};
use crate::data::path::lookup;
use crate::data::{self, Rows, Wanted, chat};
use crate::error::{Code, Result};
use crate::evaluate::{BuiltInScorer, PromptTemplate, expected_json, rubric_scale};
use crate::flag::*;
use crate::json;
use crate::options::reflection::DEFAULT_MODEL;
use crate::options::values::{ScoreRange, value};
use crate::options::{CommonOptions, DEFAULT_MARGIN, ModeOptions, Options, Problems};
use crate::plan::HostObjects;
use crate::text::{excerpt, shell_word};
use crate::warnings::Warnings;
use serde_json::Value;
use std::collections::HashSet;

/// For each provider. On a server of the user's own, the task model is the only one known to be there.
const REFLECTORS: [(&str, &str); 4] = [
    ("anthropic", DEFAULT_MODEL),
    ("openai", "openai/gpt-5.5"),
    ("gemini", "gemini/gemini-pro-latest"),
    ("openrouter", "openrouter/openai/gpt-5.5"),
];
const MOST_CHOICES: usize = 8;

/// An option, and its value.
pub(super) type Choice = (Flag<'static>, String);

/// Gives a sentence on what it chose, if it chose anything.
pub fn fill_in(
    options: &mut Options,
    objects: &HostObjects,
    arrays: &GivenRows,
    command: Option<&str>,
    problems: &mut Problems,
    warnings: &Warnings,
) -> Option<String> {
    let mut chosen = Vec::new();
    let has_task_model = options.common.runner.task_model.is_some() && !options.is_served();
    let scorer = &mut options.common.scorer;
    let is_built_in = !objects.scorer && scorer.scorer_runner_dir.is_none();
    if is_built_in
        && scorer.score_range.is_none()
        && let Some(rubric) = &scorer.rubric
        && let Some(Some((lowest, highest))) = problems.check(rubric_scale::stated(rubric))
    {
        let range = format!("{lowest},{highest}");
        scorer.score_range = range.parse().ok();
        chosen.push((SCORE_RANGE, range));
    }
    if options.matched().is_some() {
        if value(&options.common.scorer.score_range) != Some(ScoreRange::Unbounded) {
            options.common.gates.margin.get_or_insert(DEFAULT_MARGIN);
        }
        let rows = rows(options, objects, arrays).unwrap_or_default();
        let lacks_answers =
            !rows.is_empty() && choosing_for_match::lacks_answers(&options.common, objects, &rows);
        if let (true, ModeOptions::Optimize(run)) = (lacks_answers, &mut options.mode) {
            run.matching.measures_agreement = true;
            options.common.columns.expected_field = None;
        }
    }
    if has_task_model
        && !options.measures_agreement()
        && is_built_in
        && (options.common.scorer.scorer.is_none()
            || options.common.columns.expected_field.is_none())
    {
        // Rows that cannot be read are reported when the run reads them.
        if let Some(rows) = rows(options, objects, arrays).filter(|rows| !rows.is_empty()) {
            problems.check_value(
                SCORER,
                read_columns(&mut options.common, &rows, command, &mut chosen),
            );
        }
    }
    let is_aligning = options.common.columns.human_field.is_some();
    if is_aligning || options.common.columns.output_field.is_some() {
        let mut rows = rows(options, objects, arrays).unwrap_or_default();
        if let Some(column) = &options.common.columns.human_field
            && data::verdicts::read(vec![&mut rows], column, &Warnings::new(|_| {})).is_err()
        {
            rows.clear();
        }
        if is_built_in {
            choosing_for_logs::scorer(&mut options.common, &rows, &mut chosen);
        }
        problems.check(choosing_for_logs::fill_in(
            &mut options.common,
            &rows,
            command,
            warnings,
        ));
    }
    if has_task_model || is_aligning {
        chosen.extend(reflector(options, objects));
    }
    let words = Vec::from_iter(
        chosen
            .iter()
            .map(|(flag, value)| format!("{flag} {}", shell_word(value))),
    );
    (!words.is_empty()).then(|| format!("Chosen for you: {}", words.join(" ")))
}

/// One that goes with the task model, or with a judge that is being aligned.
fn reflector(options: &mut Options, objects: &HostObjects) -> Option<Choice> {
    let (ModeOptions::Optimize(run), common) = (&mut options.mode, &options.common) else {
        return None;
    };
    let (role, model, base_url) = match common.columns.human_field {
        Some(_) => (
            "judge",
            &common.scorer.judge_model,
            &common.scorer.judge_base_url,
        ),
        None => (
            "task",
            &common.runner.task_model,
            &common.runner.task_base_url,
        ),
    };
    let own = &mut run.reflector;
    let is_set_up = own.reflection_model.is_some()
        || own.reflector_dir.is_some()
        || own.reflection_provider_settings.is_some()
        || own.reflection_base_url.is_some();
    if is_set_up
        || objects.reflector
        || objects.models.iter().any(|other| other.starts_with(role))
        || run.compat.compat.is_some()
    {
        return None;
    }
    let task_model = model.as_deref()?;
    let provider = task_model
        .split_once('/')
        .map_or("anthropic", |(provider, _)| provider);
    let provider = crate::provider::likely_provider(task_model).unwrap_or(provider);
    let strong = REFLECTORS.into_iter().find(|(known, _)| *known == provider);
    own.reflection_base_url.clone_from(base_url);
    Some((
        REFLECTION_MODEL,
        own.reflection_model
            .insert(strong.map_or(task_model, |(_, model)| model).into())
            .clone(),
    ))
}

/// The rows of `--dataset`, or else the train rows.
fn rows(options: &Options, objects: &HostObjects, arrays: &GivenRows) -> Option<Rows> {
    let CommonOptions { data, columns, .. } = &options.common;
    let wanted = Wanted {
        fields: columns.wanted(Some(&data.seed_candidate.as_ref()?.texts)),
        sheet: data.sheet.as_deref(),
        lifted: Vec::new(),
    };
    if let Some(flag) = [DATASET, TRAIN]
        .into_iter()
        .find(|flag| objects.arrays.iter().any(|name| name == flag.0))
    {
        return Some(data::identify(arrays.get(flag.0)?.1.clone(), &wanted, None));
    }
    let file = match &options.mode {
        ModeOptions::Optimize(run) => data.dataset.as_ref().or(run.splits.trainset.as_ref()),
        ModeOptions::Eval(_) => data.dataset.as_ref(),
    };
    data::read_rows(file?, &wanted, &Warnings::new(|_| {})).ok()
}

pub(super) fn sounds_like_answer(column: &str) -> bool {
    let starts = [
        "expected", "answer", "label", "output", "target", "gold", "ground", "ideal",
    ];
    starts
        .iter()
        .any(|start| column.to_lowercase().starts_with(start))
}

/// The scorer that suits these answers, if only one does.
pub(super) fn scorer_for(answers: &[Value]) -> Option<BuiltInScorer> {
    let texts = Vec::from_iter(
        answers
            .iter()
            .filter_map(json::optional_text)
            .filter(|text| !text.trim().is_empty()),
    );
    let is_record = |value: Value| value.is_object() || value[0].is_object();
    let is_number = |text: &String| matches!(&Numbers.mentions(text.trim())[..], [(place, _)] if place.len() == text.trim().len());
    let is_short = |text: &String| text.chars().count() <= 80 && !text.starts_with('[');
    if texts.is_empty() {
        None
    } else if texts.iter().all(|text| {
        text.trim_start().starts_with(['{', '['])
            && expected_json(&text.as_str().into()).is_some_and(is_record)
    }) {
        Some(BuiltInScorer::Json)
    } else if texts.iter().all(is_number) {
        Some(BuiltInScorer::Number)
    } else if texts.iter().all(is_short) && 2 * HashSet::<_>::from_iter(&texts).len() <= texts.len()
    {
        Some(BuiltInScorer::Label)
    } else {
        None
    }
}

/// The error that lists the `choices`, each as a command if there is one.
pub(super) fn two_readings(
    question: String,
    choices: Vec<Vec<Choice>>,
    command: Option<&str>,
) -> crate::error::Error {
    let line = |choice: &Vec<Choice>| {
        let words = choice
            .iter()
            .map(|(flag, value)| format!(" {flag} {}", shell_word(value)));
        format!(
            "\n  {}{}",
            command.unwrap_or_default(),
            String::from_iter(words)
        )
    };
    Code::InvalidOption.error(format!(
        "{question} Choose one:{}",
        String::from_iter(choices.iter().take(MOST_CHOICES).map(line))
    ))
}

fn read_columns(
    common: &mut CommonOptions,
    rows: &Rows,
    command: Option<&str>,
    chosen: &mut Vec<Choice>,
) -> Result<()> {
    let (columns, scorer) = (&mut common.columns, &mut common.scorer);
    if scorer.scorer.is_none() && scorer.rubric.is_some() {
        scorer.scorer = Some(BuiltInScorer::Judge);
        chosen.push((SCORER, "judge".into()));
    }
    // A judge needs no expected answer.
    if scorer.scorer == Some(BuiltInScorer::Judge) {
        return Ok(());
    }
    let seed = common
        .data
        .seed_candidate
        .as_ref()
        .map(|prompt| prompt.text())
        .unwrap_or_default();
    let has = |field: &str| rows.iter().any(|row| lookup(&row.value, field).is_some());
    let mut inputs = PromptTemplate::of(&seed, has).0.fields;
    inputs.extend(
        columns
            .input_field
            .iter()
            .chain(&columns.image_fields)
            .cloned(),
    );
    let mut others: Vec<&str> = Vec::new();
    for name in rows
        .iter()
        .filter_map(|row| row.value.as_object())
        .flat_map(|row| row.keys())
    {
        let is_input = inputs
            .iter()
            .any(|input| input == name || input.split(['.', '[']).next() == Some(name));
        if !is_input
            && name != "id"
            && columns.group_by.as_ref() != Some(name)
            && !others.contains(&name.as_str())
        {
            others.push(name);
        }
    }
    let answers = |field: Option<&str>| {
        let answer = |row: &data::Row| {
            field
                .and_then(|field| lookup(&row.value, field))
                .filter(|cell| chat::turns(cell).is_none())
                .map_or_else(
                    || chat::expected_answer(&row.value, field),
                    |cell| cell.into_owned(),
                )
        };
        Vec::from_iter(rows.iter().map(|row| answer(row)))
    };
    let ends_a_chat =
        !columns.ignore_final_turns && answers(None).iter().all(|answer| !answer.is_null());
    if columns.expected_field.is_none() && !(ends_a_chat && others.len() + inputs.len() == 1) {
        let only = |test: &dyn Fn(&str) -> bool| {
            <[&str; 1]>::try_from(Vec::from_iter(
                others.iter().copied().filter(|name| test(name)),
            ))
            .ok()
        };
        // Of two columns, an input is not the one with a few labels, or with numbers.
        let expected = match others.len() + usize::from(!inputs.is_empty()) {
            _ if ends_a_chat => None,
            2 if inputs.is_empty() => only(&|name| scorer_for(&answers(Some(name))).is_some())
                .or(only(&sounds_like_answer)),
            2 => only(&|_| true),
            _ => only(&sounds_like_answer)
                .filter(|[name]| name.to_lowercase().starts_with("expected")),
        };
        // The names must not say otherwise, and a column that never varies is no answer.
        let is_plausible = |[name]: &[&str; 1]| {
            let is_another_likelier = others
                .iter()
                .copied()
                .chain(inputs.iter().map(String::as_str))
                .any(sounds_like_answer);
            let all = answers(Some(name));
            sounds_like_answer(name)
                || (!is_another_likelier && all.iter().any(|answer| *answer != all[0]))
        };
        let Some([expected]) = expected.filter(is_plausible) else {
            if others.is_empty() || (ends_a_chat && scorer.scorer.is_some()) {
                return Ok(());
            }
            // The likeliest comes first, with the longest of the other columns as its input.
            let length = |name: &&str| {
                answers(Some(name))
                    .iter()
                    .map(|cell| json::as_text(cell).len())
                    .sum::<usize>()
            };
            let mut likeliest = others.clone();
            likeliest.sort_by_key(|name| {
                (
                    !sounds_like_answer(name),
                    scorer_for(&answers(Some(name))).is_none(),
                )
            });
            let choice = |name: &str| {
                let input = others
                    .iter()
                    .copied()
                    .filter(|other| *other != name && inputs.is_empty() && others.len() > 2)
                    .max_by_key(length);
                [(EXPECTED_FIELD, name.into())]
                    .into_iter()
                    .chain(input.map(|input| (INPUT_FIELD, input.into())))
                    .collect()
            };
            return Err(two_readings(
                "it is not plain which column holds the right answer.".into(),
                likeliest.into_iter().map(choice).collect(),
                command,
            ));
        };
        chosen.push((
            EXPECTED_FIELD,
            columns.expected_field.insert(expected.into()).clone(),
        ));
    }
    others.retain(|name| columns.expected_field.as_deref() != Some(name));
    match others[..] {
        _ if !inputs.is_empty() => {}
        [] => {}
        [only] => chosen.push((INPUT_FIELD, columns.input_field.insert(only.into()).clone())),
        _ => {
            let choices = others
                .iter()
                .map(|name| vec![(INPUT_FIELD, name.to_string())])
                .collect();
            return Err(two_readings(
                "the prompt has no {{field}}, and more than one column could be the input.".into(),
                choices,
                command,
            ));
        }
    }
    if scorer.scorer.is_none() {
        let answers = answers(columns.expected_field.as_deref());
        let Some(kind) = scorer_for(&answers) else {
            if answers.iter().all(Value::is_null) {
                return Ok(());
            }
            let mut choices = Vec::from(
                ["exact", "contains", "label", "judge"]
                    .map(|name| vec![(SCORER, name.to_string())]),
            );
            choices[3].extend([
                (
                    JUDGE_MODEL,
                    common.runner.task_model.clone().unwrap_or_default(),
                ),
                (RUBRIC, "It agrees with the expected answer.".into()),
            ]);
            let question = format!(
                "expected answers such as {} can be scored in several ways.",
                excerpt(&answers[0].to_string(), 60)
            );
            return Err(two_readings(question, choices, command));
        };
        chosen.push((SCORER, json::name(*scorer.scorer.insert(kind))));
    }
    Ok(())
}
