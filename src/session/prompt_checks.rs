//! The columns that reach the task model, checked before any call is paid for.

use super::Context;
use super::inputs::Inputs;
use crate::flag::{EXPECTED_FIELD, INPUT_FIELD};

use crate::data::path::lookup;
use crate::data::{Dataset, Row, chat, same_field};
use crate::error::{Result, refuse};
use crate::evaluate::{
    Composer, JUDGE_MATERIAL, PromptTemplate, conversation, placeholders, rubric_fields,
};
use crate::prompt::Prompt;

use crate::text::{self, regex};
use crate::warnings::Warnings;
use regex_lite::Regex;
use std::sync::LazyLock;

static HANDLEBARS: LazyLock<Regex> = regex!(r"\{\{[#/>^]\s?\w+[^{}]*\}\}");
static JINJA_MARK: LazyLock<Regex> = regex!(r"\{%[^%]*%\}|\{\{[^{}]*\|[^{}]*\}\}");
static OTHER_SYNTAX: LazyLock<Regex> = regex!(r"<%=?[^%]+%>|\{\{\{[^{}]+\}\}\}");
static OTHER_PLACEHOLDER: LazyLock<Regex> = regex!(r"\$?\{+[^{}\n]+\}+|%\(\w+\)s|\$\w+");

fn columns(row: &Row) -> Vec<&str> {
    row.value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys().map(String::as_str))
        .collect()
}

pub(super) fn column_list(row: &Row) -> String {
    text::excerpt(&columns(row).join(", "), 300)
}

pub fn require(data: &Dataset, field: &str, asker: impl std::fmt::Display) -> Result<()> {
    if let Some((split, row)) = data
        .all_rows()
        .find(|(_, row)| lookup(&row.value, field).is_none())
    {
        let columns = column_list(row);
        refuse!(
            InvalidData,
            "{asker} needs the column \"{field}\", which {split} row {} lacks. Its columns are: {columns}.",
            row.id
        );
    }
    Ok(())
}

/// A rubric's `{{fields}}` are filled as a prompt's are.
pub fn for_rubric(context: &Context, rubric: &str, data: &Dataset) -> Result<PromptTemplate> {
    let has = |field: &str| {
        JUDGE_MATERIAL.contains(&field)
            || data
                .all_rows()
                .any(|(_, row)| lookup(&row.value, field).is_some())
    };
    let (mut template, _) = PromptTemplate::of(rubric, has);
    template.find_json_columns(rubric, data);
    let names = placeholders(rubric)
        .filter(|(_, name)| !template.is_jinja && !JUDGE_MATERIAL.contains(name));
    let missing = names.filter_map(|(_, name)| {
        require(data, name, format!("the rubric's {{{{{name}}}}}"))
            .err()
            .map(|error| error.message)
    });
    let marks = OTHER_PLACEHOLDER
        .find_iter(rubric)
        .map(|mark| mark.as_str())
        .filter(|mark| is_unfilled(mark, &has));
    let unfilled = marks
        .map(|mark| format!("the rubric's {mark} is not filled in. Write it in double braces."));
    let failures = data
        .all_rows()
        .filter(|_| template.is_jinja)
        .filter_map(|(split, row)| {
            let cause = template
                .render(rubric, &rubric_fields(&row.value, &"".into(), &"".into()))
                .err()?;
            Some(format!(
                "the rubric's Jinja fails on {split} row {}: {cause}.",
                row.id
            ))
        });
    let problem = missing.chain(unfilled).chain(failures).next();
    match problem {
        Some(problem) => context
            .refuse_unless_resuming(problem)
            .map(|()| PromptTemplate::default()),
        None => Ok(template),
    }
}

/// The system turns that every conversation starts with. They are the prompt that wrote the logs.
fn shared_system_turns(data: &Dataset, field: &str) -> usize {
    let mut chats = data
        .all_rows()
        .map(|(_, row)| chat::turns(&row.value[field]).unwrap_or_default());
    let mut shared = chats.next().unwrap_or_default();
    shared.truncate(
        shared
            .iter()
            .take_while(|turn| chat::role(turn) == Some("system"))
            .count(),
    );
    for chat in chats {
        shared.truncate(
            shared
                .iter()
                .zip(&chat)
                .take_while(|(one, other)| one == other)
                .count(),
        );
    }
    shared.len()
}

pub fn for_task_model(context: &Context, texts: &[String], inputs: &Inputs) -> Result<Composer> {
    let data = &inputs.data;
    let (named, warnings) = (&context.plan.data.columns, &context.warnings);
    let prompt = Prompt {
        texts: texts.into(),
        ..context.plan.prompt.clone()
    };
    let (seed, expected) = (prompt.text(), named.expected_field.as_deref());
    for expression in &prompt.expressions {
        require(data, expression, format!("the prompt's ${{{expression}}}"))?;
    }
    let has = |field: &str| {
        data.all_rows()
            .any(|(_, row)| lookup(&row.value, field).is_some())
    };
    let (template, unrendered) = read_template(&seed, data, &has)?;
    // A conversation has both the input and, in its last turn, the answer.
    let ends_a_chat = |field: &str| {
        data.all_rows()
            .all(|(_, row)| chat::final_answer(&row.value[field]).is_some())
    };
    let is_expected = |field: &str| {
        expected.is_some_and(|expected| same_field(expected, field) && !ends_a_chat(expected))
    };
    if let Some(field) = template
        .fields
        .iter()
        .chain(&named.input_field)
        .find(|field| is_expected(field))
    {
        refuse!(
            InvalidOption,
            "\"{field}\" is the {EXPECTED_FIELD}, and would show the task model the answer. Take it out of the prompt and of {INPUT_FIELD}."
        );
    }
    expected
        .iter()
        .try_for_each(|field| require(data, field, EXPECTED_FIELD))?;
    let mut input_field = named.input_field.clone();
    if template.fields.is_empty() && input_field.is_none() && !data.is_one_task() {
        let mut others = data
            .all_rows()
            .next()
            .map(|(_, row)| columns(row))
            .unwrap_or_default();
        others.retain(|column| {
            *column != "id"
                && named.group_by.as_deref() != Some(column)
                && !is_expected(column)
                && !named.image_fields.iter().any(|field| field == column)
        });
        input_field = match others[..] {
            [only] => Some(only.into()),
            [] if !named.image_fields.is_empty() => None,
            _ => refuse!(
                InvalidOption,
                "the prompt has no {{{{field}}}}, so {INPUT_FIELD} must name the column to send. The columns are: {}.",
                text::excerpt(&others.join(", "), 300)
            ),
        };
    }
    input_field
        .iter()
        .try_for_each(|field| require(data, field, INPUT_FIELD))?;
    let old_prompt_turns = input_field
        .as_ref()
        .filter(|_| inputs.task.replaces_old_prompt)
        .map_or(0, |field| shared_system_turns(data, field));
    if old_prompt_turns > 0 {
        warnings.add("every conversation starts with the same system turn. It is taken as the old prompt, and yours is sent in its place.");
    }
    let composer = Composer {
        ignores_final_turns: named.ignore_final_turns,
        chat: prompt.chat_names().map(Vec::from),
        old_prompt_turns,
        template,
        input_field,
        expected_field: named.expected_field.clone(),
        image_fields: named.image_fields.clone(),
    };
    // Syntax that names no column may be text that the prompt is about.
    let is_lost = |word: &str| {
        let is_sent = composer.input_field.as_deref() == Some(word)
            || composer.template.fields.iter().any(|field| field == word);
        !word.is_empty() && has(word) && !is_sent && !is_expected(word)
    };
    for Unrendered { mark, problem } in unrendered {
        if (prompt.is_chat && mark.contains("{%"))
            || is_lost(placeholder_name(&mark))
            || mark
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(is_lost)
        {
            context.refuse_unless_resuming(problem)?;
        } else {
            warnings.add(problem);
        }
    }
    check_rows(&composer, texts, data, warnings)?;
    Ok(composer)
}

/// Something that looks like a placeholder, and would reach the model as it is.
struct Unrendered {
    mark: String,
    problem: String,
}

/// What is inside `{name}`, `{name:.2f}`, `$name` or `%(name)s`.
fn placeholder_name(mark: &str) -> &str {
    let inside = mark
        .trim_end_matches(")s")
        .trim_matches(['$', '{', '}', '%', '(', ' ']);
    inside
        .split_once([':', '!'])
        .filter(|(_, format)| !format.contains([' ', '"']))
        .map_or(inside, |(name, _)| name)
}

fn is_unfilled(mark: &str, has: &impl Fn(&str) -> bool) -> bool {
    !mark.starts_with("{{") && !mark.starts_with("${") && has(placeholder_name(mark))
}

fn read_template(
    seed: &str,
    data: &Dataset,
    has: &impl Fn(&str) -> bool,
) -> Result<(PromptTemplate, Vec<Unrendered>)> {
    const FIX: &str = "Write {{column}}, or use Jinja.";
    let (mut template, jinja_error) = PromptTemplate::of(seed, has);
    template.find_json_columns(seed, data);
    let mut unrendered = Vec::new();
    let mut add = |mark: &str, problem: String| {
        unrendered.push(Unrendered {
            mark: mark.into(),
            problem,
        })
    };
    if let Some(error) = &jinja_error {
        add(
            &JINJA_MARK
                .find_iter(seed)
                .map(|found| found.as_str())
                .collect::<String>(),
            format!(
                "the prompt looks like a Jinja template, but is not one ({error}), so its blocks and filters would be sent as text. Liquid and Nunjucks extensions are not rendered."
            ),
        );
    }
    for block in HANDLEBARS
        .find_iter(seed)
        .map(|found| found.as_str())
        .filter(|block| !block.starts_with("{{/"))
    {
        add(
            block,
            format!("the prompt's {block} is Handlebars or Mustache, which is not rendered. {FIX}"),
        );
    }
    for mark in OTHER_SYNTAX.find_iter(seed).map(|found| found.as_str()) {
        add(
            mark,
            format!("the prompt's {mark} is a template syntax that is not rendered. {FIX}"),
        );
    }
    for mark in OTHER_PLACEHOLDER
        .find_iter(seed)
        .map(|found| found.as_str())
        .filter(|mark| is_unfilled(mark, has))
    {
        add(
            mark,
            format!(
                "the prompt's {mark} names a column, but is not filled in. {FIX} If it is meant as text, rename the column."
            ),
        );
    }
    for (_, name) in placeholders(seed).filter(|_| !template.is_jinja) {
        if has(name)
            || name
                .chars()
                .all(|c| c.is_alphanumeric() || " _-.".contains(c))
        {
            require(data, name, format!("the prompt's {{{{{name}}}}}"))?;
        } else {
            add(
                name,
                format!(
                    "the prompt's {{{{{name}}}}} is not a column, so it is sent as it is. If that is meant, write it as \\{{{{{name}}}}}."
                ),
            );
        }
    }
    Ok((template, unrendered))
}

fn check_rows(
    composer: &Composer,
    seed: &[String],
    data: &Dataset,
    warnings: &Warnings,
) -> Result<()> {
    let fields: Vec<_> = composer.fields().collect();
    let (mut empty, mut odd_chat) = (None, None);
    for (split, row) in data.all_rows() {
        if composer.template.is_jinja
            && let Err(cause) = composer.messages(seed, &row.value)
        {
            refuse!(
                InvalidData,
                "the prompt's Jinja fails on {split} row {}: {cause}. The row's columns are: {}.",
                row.id,
                column_list(row)
            );
        }
        let is_empty = |field: &&String| {
            lookup(&row.value, field).is_none_or(|cell| {
                cell.is_null() || cell.as_str().is_some_and(|text| text.trim().is_empty())
            })
        };
        if !fields.is_empty() && fields.iter().all(is_empty) {
            empty.get_or_insert_with(|| format!("{split} row {} has an empty input (\"{}\"), so the task model gets nothing to answer. Fill it in, or drop the row.", row.id, fields[0]));
        }
        let input = composer.input_field.as_ref().map(|field| &row.value[field]);
        if input.is_some_and(|cell| chat::turns(cell).is_some() && conversation(cell).is_none()) {
            odd_chat.get_or_insert_with(|| format!("the conversation in {split} row {} has tool calls or linked files, so it is sent as JSON text and not as turns. A runner of your own can send those.", row.id));
        }
    }
    [empty, odd_chat]
        .into_iter()
        .flatten()
        .for_each(|warning| warnings.add(warning));
    Ok(())
}
