//! Worked examples in a prompt: where they stand, and how they are taken out and put back.

#[cfg(test)]
mod tests;

use crate::json;
use crate::regions::editable_part;
use crate::text::regex;
use crate::turn::{ASSISTANT, Turn, USER};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

static VARIABLE: LazyLock<Regex> = regex!(r"\{[{%]|\{[A-Za-z_][\w.]*\}");
static LEADS_UP: LazyLock<Regex> = regex!(r#":$|^\s*(?:<[^/][^<>]*>|```\w*|"""|#+ .*)$"#);
/// What a template engine would not leave as it is.
static TEMPLATE_SYNTAX: LazyLock<Regex> = regex!(r"\{[{%#]|\$\{");

/// The block reads as a transcript. A small model starts its reply with a label such as "Output:", imitates tags,
/// and loses accuracy if a sentence follows the last example.
const OPEN: &str = "Examples:\n\nuser\n";
const OUTPUT: &str = "\nassistant\n";
const NEXT: &str = "\n\nuser\n";
const CLOSE: &str = "\n\n---";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkedExample {
    pub input: String,
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExampleForm {
    /// A block in the component's text.
    Text,
    /// Pairs of turns at the end of a chat's `examples`.
    Turns,
}

/// Where a run's candidates keep their examples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ExamplePlace {
    pub form: ExampleForm,
    pub component: usize,
}

impl ExamplePlace {
    /// A candidate's texts without its examples, and those.
    pub fn take(self, texts: &[String]) -> (Vec<String>, Vec<WorkedExample>) {
        let mut texts = texts.to_vec();
        let examples;
        (texts[self.component], examples) = self.split(&texts[self.component]);
        (texts, examples)
    }

    /// The component's text without its examples, and those.
    pub fn split(self, text: &str) -> (String, Vec<WorkedExample>) {
        let found = match self.form {
            ExampleForm::Text => split_text(text),
            ExampleForm::Turns => split_turns(text),
        };
        found.unwrap_or_else(|| (text.into(), Vec::new()))
    }

    /// The component's text, from what `split` gives.
    pub fn join(self, rest: &str, examples: &[WorkedExample]) -> String {
        match self.form {
            _ if examples.is_empty() => rest.into(),
            ExampleForm::Text => join_text(rest, examples),
            ExampleForm::Turns => join_turns(rest, examples),
        }
    }

    /// Whether it would reach the model, and be read back, as it is written.
    pub fn can_hold(self, example: &WorkedExample) -> bool {
        let is_plain = |text: &str| !text.trim().is_empty() && !TEMPLATE_SYNTAX.is_match(text);
        // Twice, since its end and the next one's start may together read as a mark.
        let twice = [example.clone(), example.clone()];
        is_plain(&example.input)
            && is_plain(&example.output)
            && self.split(&self.join("", &twice)).1 == twice
    }
}

fn split_text(text: &str) -> Option<(String, Vec<WorkedExample>)> {
    let (before, rest) = text.rsplit_once(OPEN)?;
    let (block, after) = rest.split_once(CLOSE)?;
    let example = |pair: &str| {
        let (input, output) = pair.split_once(OUTPUT)?;
        Some(WorkedExample {
            input: input.into(),
            output: output.into(),
        })
    };
    let rest = match after.strip_prefix("\n\n") {
        Some(after) => format!("{before}{after}"),
        None => format!("{}{after}", before.strip_suffix("\n\n").unwrap_or(before)),
    };
    Some((rest, block.split(NEXT).map(example).collect::<Option<_>>()?))
}

/// Where the line that ends `text` begins, or the label or the tag that leads up to it.
fn start_of_lead(text: &str) -> usize {
    let start = text.rfind('\n').map_or(0, |at| at + 1);
    let before = text[..start].trim_end();
    let last_line = before.rsplit('\n').next().unwrap_or_default();
    match text[start..].trim().is_empty() && LEADS_UP.is_match(last_line) {
        true => before.len() - last_line.len(),
        false => start,
    }
}

/// The block goes last, or before the first variable, so that the row's own input follows it.
fn join_text(text: &str, examples: &[WorkedExample]) -> String {
    let pairs = examples
        .iter()
        .map(|example| format!("{}{OUTPUT}{}", example.input, example.output));
    let block = format!("{OPEN}{}{CLOSE}", Vec::from_iter(pairs).join(NEXT));
    let part = editable_part(text);
    let editable = &text[part.clone()];
    let place = match VARIABLE.find(editable) {
        Some(variable) => part.start + start_of_lead(&editable[..variable.start()]),
        None => part.end,
    };
    match text.split_at(place) {
        ("", "") => block,
        (before, "") => format!("{before}\n\n{block}"),
        (before, after) => format!("{before}{block}\n\n{after}"),
    }
}

/// Turns that are no question and answer, or that are filled from the row, are no examples, nor are any before them.
fn split_turns(text: &str) -> Option<(String, Vec<WorkedExample>)> {
    let (mut turns, mut examples) = (serde_json::from_str::<Vec<Turn>>(text).ok()?, Vec::new());
    while let [.., asked, answered] = &turns[..]
        && (asked.role == USER && answered.role == ASSISTANT)
        && ![asked, answered]
            .iter()
            .any(|turn| TEMPLATE_SYNTAX.is_match(&turn.content))
    {
        examples.push(WorkedExample {
            input: asked.content.clone(),
            output: answered.content.clone(),
        });
        turns.truncate(turns.len() - 2);
    }
    examples.reverse();
    let rest = (!turns.is_empty()).then(|| json::to_value(turns).to_string());
    Some((rest.unwrap_or_default(), examples))
}

fn join_turns(rest: &str, examples: &[WorkedExample]) -> String {
    let mut turns: Vec<Turn> = serde_json::from_str(rest).unwrap_or_default();
    for WorkedExample { input, output } in examples {
        turns.extend(
            [(USER, input), (ASSISTANT, output)].map(|(role, content)| Turn {
                role: role.into(),
                content: content.clone(),
            }),
        );
    }
    json::to_value(turns).to_string()
}
