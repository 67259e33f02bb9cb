//! A prompt as a template: `{{field}}` placeholders, or Jinja if the seed uses its blocks or filters.

use crate::data::path::lookup;
use crate::json;
use crate::text::regex;
use minijinja::{Environment, UndefinedBehavior};
use regex_lite::Regex;
use serde_json::Value;
use std::ops::Range;
use std::sync::LazyLock;

static JINJA: LazyLock<Regex> = regex!(r"\{%.*%\}|\{\{[^{}]*\|\s*[a-z_]+[^{}]*\}\}");
static EXPRESSION: LazyLock<Regex> = regex!(r#"^[^\s"':{}][^":{}]*$|^[\w.]+\[["'][^{}]*$"#);
/// Steps of the template engine for one row, which ends a child's endless loop.
const FUEL: u64 = 1_000_000;
/// In a Jinja text, the list that holds the columns whose names Jinja cannot spell.
const ODD_FIELDS: &str = "__fields";

/// Each `{{…}}`, and where it stands. `\{{field}}` is not one.
pub fn double_braces(prompt: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut searched_to = 0;
    prompt.match_indices("}}").filter_map(move |(end, _)| {
        // A name holds no braces, so nothing before the last closing pair needs another look.
        let from = std::mem::replace(&mut searched_to, end);
        let start = from + prompt[from..end].rfind("{{")?;
        let name = prompt[start + 2..end].trim();
        let is_name = !name.is_empty() && !name.contains(['\n', '{', '}']);
        (is_name && !prompt[..start].ends_with('\\')).then_some((start..end + 2, name))
    })
}

/// Those that look like a field's name, and not like JSON. Filters are left off.
pub fn placeholders(prompt: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let names = double_braces(prompt)
        .map(|(place, name)| (place, name.split('|').next().unwrap_or(name).trim()));
    names.filter(|(_, name)| EXPRESSION.is_match(name))
}

fn engine<'a>() -> Environment<'a> {
    let mut engine = Environment::new();
    engine.set_fuel(Some(FUEL));
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine
}

fn for_jinja(value: &Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => number
            .as_i64()
            .map_or(number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(for_jinja).collect::<Vec<_>>().into(),
        Value::Object(fields) => minijinja::Value::from_pairs(
            fields
                .iter()
                .map(|(name, field)| (name.as_str(), for_jinja(field))),
        ),
    }
}

#[derive(Clone, Default, serde::Serialize)]
pub struct PromptTemplate {
    /// What the seed names. No other field is ever filled, so a child cannot ask for the expected answer.
    pub fields: Vec<String>,
    pub is_jinja: bool,
}

impl PromptTemplate {
    /// `has` says whether the rows have a field. An error is why a seed that looks like Jinja is not.
    pub fn of(seed: &str, has: impl Fn(&str) -> bool) -> (Self, Option<String>) {
        let named = double_braces(seed)
            .map(|(_, name)| name)
            .filter(|name| has(name));
        let mut template = Self {
            fields: named.map(String::from).collect(),
            is_jinja: false,
        };
        let source = template.jinja_source(seed);
        if !JINJA.is_match(&source) {
            return (template, None);
        }
        let engine = engine();
        let mut used = match engine.template_from_str(&source) {
            Ok(parsed) => Vec::from_iter(parsed.undeclared_variables(false)),
            Err(error) => return (template, Some(error.to_string())),
        };
        used.sort();
        used.retain(|name| has(name) && !template.fields.contains(name));
        template.fields.extend(used);
        template.is_jinja = true;
        (template, None)
    }

    /// Why a child cannot be rendered, if that is plain without a row.
    pub fn syntax_error(&self, text: &str) -> Option<String> {
        let source = self.is_jinja.then(|| self.jinja_source(text))?;
        engine()
            .template_from_str(&source)
            .err()
            .map(|error| error.to_string())
    }

    /// What every row's rendering of this text starts with.
    pub fn fixed_start(&self, text: &str) -> String {
        let first = if self.is_jinja {
            ["{{", "{%", "{#"]
                .into_iter()
                .filter_map(|mark| text.find(mark))
                .min()
        } else {
            double_braces(text)
                .find(|(_, name)| self.fields.iter().any(|field| field == name))
                .map(|(place, _)| place.start)
        };
        text[..first.unwrap_or(text.len())].replace("\\{{", "{{")
    }

    /// In one pass, so that a row's own braces stay text.
    fn substitute(
        &self,
        text: &str,
        literal: &str,
        value: impl Fn(usize) -> Option<String>,
    ) -> String {
        let (mut filled, mut copied) = (String::new(), 0);
        for (place, name) in double_braces(text) {
            if let Some(value) = self
                .fields
                .iter()
                .position(|field| field == name)
                .and_then(&value)
            {
                filled += &text[copied..place.start].replace("\\{{", literal);
                filled += &value;
                copied = place.end;
            }
        }
        filled + &text[copied..].replace("\\{{", literal)
    }

    fn jinja_source(&self, text: &str) -> String {
        let is_odd = |field: usize| {
            !self.fields[field]
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        self.substitute(text, "{{ '{{' }}", |field| {
            is_odd(field).then(|| format!("{{{{ {ODD_FIELDS}[{field}] }}}}"))
        })
    }

    pub fn render(&self, text: &str, row: &Value) -> Result<String, String> {
        let cell = |field: &String| {
            lookup(row, field)
                .and_then(json::optional_text)
                .unwrap_or_default()
        };
        if !self.is_jinja {
            return Ok(self.substitute(text, "{{", |field| Some(cell(&self.fields[field]))));
        }
        let columns = self
            .fields
            .iter()
            .filter_map(|field| Some((field.as_str(), for_jinja(row.get(field)?))));
        let odd = (
            ODD_FIELDS,
            self.fields.iter().map(cell).collect::<Vec<_>>().into(),
        );
        let context = minijinja::Value::from_pairs(columns.chain([odd]));
        engine()
            .render_str(&self.jinja_source(text), context)
            .map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Rng;
    use serde_json::json;

    #[test]
    fn any_name_is_filled_and_a_rows_own_text_stays_text() {
        let (mut rng, pieces) = (
            Rng::new(0),
            ["{{", "}}", "{% x", "é", "{{a}}", "\\", " ", "<b>"],
        );
        for _ in 0..300 {
            let name = ["a", "What now?", "問題", "a.b", "Q: (1)"][rng.index(5)];
            let cell: String = (0..rng.index(6)).map(|_| pieces[rng.index(8)]).collect();
            let (open, close) = [("", ""), ("{% if n > 1 %}", "{% endif %}")][rng.index(2)];
            let (seed, row) = (
                format!("{open}<{{{{ {name} }}}}>{close}"),
                json!({ name: cell, "n": 2 }),
            );
            let (template, _) = PromptTemplate::of(&seed, |field| lookup(&row, field).is_some());
            assert_eq!(
                template.render(&seed, &row),
                Ok(format!("<{cell}>")),
                "{seed}"
            );
        }
    }

    #[test]
    fn a_child_reaches_only_the_seeds_fields() {
        let row = json!({ "list": ["a", "b"], "gold": "secret" });
        let seed = "{% for item in list %}{{ item | upper }}{% endfor %}";
        let (template, _) = PromptTemplate::of(seed, |field| row.get(field).is_some());
        assert_eq!(template.render(seed, &row).unwrap(), "AB");
        assert!(template.render("{{ gold }}", &row).is_err());
        assert!(template.syntax_error("{% if list %}").is_some());
    }
}
