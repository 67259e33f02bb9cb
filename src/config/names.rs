//! One option has two names: a flag, and the API's camelCase.

use super::Options;

use clap::Args;

pub(super) struct Flag {
    pub flag: String,
    /// As the journal stores it.
    pub field: String,
    /// As a caller of the API writes it.
    option: String,
    pub heading: Option<String>,
}

pub(super) fn flags() -> Vec<Flag> {
    let command = Options::augment_args(clap::Command::new(""));
    let flag = |arg: &clap::Arg| {
        let field = match arg.get_id().as_str() {
            "prompt" => "seedCandidate".into(),
            "baseline_files" => "baseline".into(),
            other => heck::ToLowerCamelCase::to_lower_camel_case(other),
        };
        let option = match field.as_str() {
            "candidateRunnerDir" => "runner.dir",
            "taskModel" => "runner.model",
            "scorerRunnerDir" => "scorer.dir",
            "reflectorDir" => "reflector.dir",
            "reflectionModel" => "reflector",
            other => other,
        };
        Some(Flag {
            flag: format!("--{}", arg.get_long()?),
            option: option.into(),
            heading: arg.get_help_heading().map(String::from),
            field,
        })
    };
    command.get_arguments().filter_map(flag).collect()
}

/// Messages name flags. This rewrites one for a caller of the API, who knows them as options.
pub fn in_api_terms(message: &str) -> String {
    let (flags, mut rest, mut out) = (flags(), message, String::new());
    while let Some(start) = rest.find("--") {
        let length = rest[start..]
            .find(|c: char| c != '-' && !c.is_ascii_lowercase())
            .unwrap_or(rest.len() - start);
        let word = &rest[start..start + length];
        out += &rest[..start];
        match flags.iter().find(|known| known.flag == word) {
            Some(known) => out += &format!("`{}`", known.option),
            None => out += word,
        }
        rest = &rest[start + length..];
    }
    out + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn api_callers_read_option_names() {
        assert_eq!(
            in_api_terms("Set --max-metric-calls or --val, not --other."),
            "Set `maxMetricCalls` or `valset`, not --other."
        );
    }
}
