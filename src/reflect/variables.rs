//! The template variables of a text, as opposed to the braces of any code in it.

use crate::evaluate::placeholders;
use crate::text::regex;
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

static SINGLE: LazyLock<Regex> = regex!(r"\$?\{+[A-Za-z_][\w.]*\}");
static SHELL: LazyLock<Regex> = regex!(r"^\$\{[A-Z_][A-Z\d_]*\}$");
/// A line on which braces are a language's own interpolation.
static INTERPOLATING: LazyLock<Regex> =
    regex!(r#"\b(?:f|rf|fr)["']|\.format\(|\w!\(|(?:=|\w\()\s*`|\breturn `|^\s*import\b"#);
static LATEX: LazyLock<Regex> = regex!(r"\\[a-z]+(?:\{[^{}]*\})+");
static F_STRING: LazyLock<Regex> = regex!(r#"\bf""#);
static LOOP: LazyLock<Regex> = regex!(r"\{%[-+]?\s*for\s+([\w, ()]+?)\s+in\s+(\w+)");
static SET: LazyLock<Regex> = regex!(r"\{%[-+]?\s*set\s+(\w+)");

/// Each `{{name}}`, `{name}` and `${name}`, spelled without inner spaces.
pub fn in_seed(text: &str) -> BTreeSet<String> {
    let (mut found, is_script) = (BTreeSet::new(), text.starts_with("#!"));
    let mut fence = None;
    for line in text.lines() {
        if let Some(language) = line.trim().strip_prefix("```") {
            fence = if fence.is_some() {
                None
            } else {
                Some(language)
            };
        }
        let is_code = is_script
            || INTERPOLATING.is_match(line)
            || fence.is_some_and(|language| {
                !["", "text", "txt", "md", "markdown", "json", "xml"].contains(&language)
            });
        for variable in anywhere(&LATEX.replace_all(line, "")) {
            let is_real = match variable.starts_with("{{") {
                true => !F_STRING.is_match(line) && !line.contains("${{"),
                false => !SHELL.is_match(&variable) && (!is_code || line.trim() == variable),
            };
            found.extend(is_real.then_some(variable));
        }
    }
    // A Jinja template may rename what it defines itself.
    let defined = Vec::from_iter(LOOP.captures_iter(text).chain(SET.captures_iter(text)));
    let own = Vec::from_iter(
        defined
            .iter()
            .flat_map(|names| words(&names[1]))
            .chain(["loop"]),
    );
    found.retain(|variable| !words(variable).take(1).any(|name| own.contains(&name)));
    found
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// All that has the shape of one, since a reply may move a variable into a fence.
pub fn anywhere(text: &str) -> BTreeSet<String> {
    let single = SINGLE
        .find_iter(text)
        .map(|found| found.as_str())
        .filter(|variable| !variable.contains("{{"));
    let double = placeholders(text).map(|(_, name)| format!("{{{{{name}}}}}"));
    let looped_over = LOOP
        .captures_iter(text)
        .filter(|found| &found[2] != "range")
        .map(|found| format!("{{{{{}}}}}", &found[2]));
    double
        .chain(looped_over)
        .chain(single.map(String::from))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_has_no_variables() {
        let text = "Use {a}, ${b} and {{ c }}, not \\{{d}}.\nprint(f\"{n}\")\ncd ${HOME}\nlog(`${e}`)\n\\boxed{x}\n```sh\necho ${g}\n```\n```python\n{code}\n```";
        assert_eq!(
            Vec::from_iter(in_seed(text)),
            ["${b}", "{a}", "{code}", "{{c}}"]
        );
    }
}
