//! A prompt as a template: `{{field}}` placeholders, or Jinja if the seed uses its blocks or filters.

use crate::data::Dataset;
use crate::data::path::{lookup, parsed};
use crate::json;
use crate::text::regex;
use minijinja::{Environment, UndefinedBehavior};
use regex_lite::Regex;
use serde_json::Value;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

static JINJA: LazyLock<Regex> = regex!(r"\{%.*%\}|\{\{[^{}]*\|\s*[a-z_]+[^{}]*\}\}");
static SLICE: LazyLock<Regex> = regex!(r"\[[^\[\]:]*:[^\[\]]*\]");
static SET: LazyLock<Regex> = regex!(r"\bset\s+(\w+)(\s*=[^%]*)");
static LOOP_OVER: LazyLock<Regex> = regex!(r"\bfor [\w, ()]+ in (\w+)\s*-?%\}");
static DOLLAR: LazyLock<Regex> = regex!(r"\$\{([^{}\n]+)\}");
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
    minijinja_contrib::add_to_environment(&mut engine);
    engine.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    engine.set_fuel(Some(FUEL));
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine
}

/// What a Jinja text takes from outside. The engine's own list leaves out a name that is only sliced, or that a `set`
/// may assign again, so those are taken out first.
fn variables(source: &str) -> Result<BTreeSet<String>, minijinja::Error> {
    let engine = engine();
    engine.template_from_str(source)?;
    let source = SLICE.replace_all(source, "[0]");
    let source = SET.replace_all(&source, |set: &regex_lite::Captures| {
        let is_conditional = source
            .find("if ")
            .is_some_and(|at| set.get(0).is_some_and(|set| at < set.start()));
        format!(
            "set {}{}{}",
            if set[2].contains(&set[1]) || is_conditional {
                "__"
            } else {
                ""
            },
            &set[1],
            &set[2]
        )
    });
    Ok(engine
        .template_from_str(&source)?
        .undeclared_variables(false)
        .into_iter()
        .collect())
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
    /// The columns that Jinja gets as lists or objects, though a table has them as JSON texts.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    containers: BTreeSet<String>,
}

impl PromptTemplate {
    /// `has` says whether the rows have a field. An error is why a seed that looks like Jinja is not.
    pub fn of(seed: &str, has: impl Fn(&str) -> bool) -> (Self, Option<String>) {
        let dollars = DOLLAR
            .captures_iter(seed)
            .filter_map(|found| Some(found.get(1)?.as_str()));
        let named = double_braces(seed)
            .map(|(_, name)| name)
            .chain(dollars)
            .filter(|name| has(name));
        let mut template = Self {
            fields: named.map(String::from).collect(),
            ..Self::default()
        };
        let source = template.jinja_source(seed);
        let uses_column = |(_, inside): (_, &str)| {
            !has(inside)
                && variables(&format!("{{{{ {inside} }}}}"))
                    .is_ok_and(|names| names.iter().any(|name| has(name)))
        };
        if !JINJA.is_match(&source) && !double_braces(seed).any(uses_column) {
            return (template, None);
        }
        let mut used = match variables(&source) {
            Ok(used) => used,
            Err(error) => return (template, Some(error.to_string())),
        };
        used.retain(|name| has(name) && !template.fields.contains(name));
        template.fields.extend(used);
        template.is_jinja = true;
        (template, None)
    }

    /// Finds the columns that hold JSON on every row, and that the seed does more with than print.
    pub fn find_json_columns(&mut self, seed: &str, data: &Dataset) {
        let rest = self.substitute(seed, "", |_| Some(String::new()));
        let holds_json = |field: &&String| {
            let mut texts = data
                .all_rows()
                .map(|(_, row)| &row.value[field])
                .filter(|cell| cell.as_str().is_some_and(|text| !text.trim().is_empty()))
                .peekable();
            texts.peek().is_some() && texts.all(|cell| parsed(cell).is_some())
        };
        let used = variables(&rest).unwrap_or_default();
        self.containers = self
            .fields
            .iter()
            .filter(|field| self.is_jinja && used.contains(*field))
            .filter(holds_json)
            .cloned()
            .collect();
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
        let text = &*self.in_double_braces(text);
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

    /// `${field}` means the same as `{{field}}`.
    fn in_double_braces<'a>(&self, text: &'a str) -> std::borrow::Cow<'a, str> {
        DOLLAR.replace_all(text, |found: &regex_lite::Captures| {
            if self.fields.iter().any(|field| *field == found[1]) {
                format!("{{{{{}}}}}", &found[1])
            } else {
                found[0].into()
            }
        })
    }

    /// In one pass, so that a row's own braces stay text.
    fn substitute(
        &self,
        text: &str,
        literal: &str,
        value: impl Fn(usize) -> Option<String>,
    ) -> String {
        let text = &*self.in_double_braces(text);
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
                .and_then(|cell| json::optional_text(&cell))
                .unwrap_or_default()
        };
        if !self.is_jinja {
            return Ok(self.substitute(text, "{{", |field| Some(cell(&self.fields[field]))));
        }
        let is_text = |name: &str| {
            row[name].as_str().is_some_and(|text| !text.is_empty())
                && self.fields.iter().any(|field| field == name)
                && !self.containers.contains(name)
        };
        if let Some(found) = LOOP_OVER
            .captures_iter(text)
            .find(|found| is_text(&found[1]) && !text.contains(&format!("set {}", &found[1])))
        {
            return Err(format!(
                "it loops over \"{}\", which holds text, and not a JSON list on every row",
                &found[1]
            ));
        }
        let columns = self.fields.iter().filter_map(|field| {
            let cell = row.get(field)?;
            Some((
                field.as_str(),
                for_jinja(
                    self.containers
                        .get(field)
                        .and_then(|_| parsed(cell))
                        .as_ref()
                        .unwrap_or(cell),
                ),
            ))
        });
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
    fn jinja_works_as_it_does_in_python() {
        let row = json!({ "text": " Refund it ", "list": "['a', 'b']", "facts": r#"{"due": 1}"# });
        for (seed, filled) in [
            ("{{ text[:4] }}", " Ref"),
            ("{% set text = text.strip() %}{{ text }}", "Refund it"),
            (
                "{{ text | trim | truncate(length=7, leeway=0) }}",
                "Refu...",
            ),
            ("{% for x in list %}{{ x }}{% endfor %}", "ab"),
            ("{% for x in text.split() %}{{ x }}{% endfor %}", "Refundit"),
            (
                "{% for k, v in facts.items() %}{{ k }}{{ v }}{% endfor %}",
                "due1",
            ),
            ("{{ list | length }}{{ list[:1] | first }}", "2a"),
            (r#"{{ "+".join(list) }}"#, "a+b"),
            ("{% for x in text | split %}{{ x }}{% endfor %}", "Refundit"),
            ("{{facts.due}} {{list[1]}} {{list}}", "1 b ['a', 'b']"),
        ] {
            let (mut template, _) = PromptTemplate::of(seed, |field| lookup(&row, field).is_some());
            let test = vec![crate::data::Row::new("0".into(), row.clone(), None)];
            template.find_json_columns(
                seed,
                &Dataset {
                    test,
                    ..Dataset::default()
                },
            );
            assert_eq!(template.render(seed, &row).as_deref(), Ok(filled), "{seed}");
        }
        let seed = "{% for x in text %}{% endfor %}";
        assert!(
            PromptTemplate::of(seed, |name| name == "text")
                .0
                .render(seed, &row)
                .is_err()
        );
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
