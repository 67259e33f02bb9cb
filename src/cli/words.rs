//! Parses a command's words so that every bad one is reported, where clap would stop at the first.

use crate::flag::Flag;
use crate::options::Problems;
use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command};
use std::error::Error;

fn flag<'a>(word: &str, command: &'a Command) -> Option<&'a Arg> {
    let name = word.strip_prefix("--")?.split('=').next();
    command.get_arguments().find(|arg| arg.get_long() == name)
}

/// Joins each value to its flag with `=`, so that it may start with a hyphen, as in `--objective "- be brief"`.
/// A word that is itself a flag stays one, so that a missing value is still an error.
fn join_values(argv: &[String], command: &Command) -> Vec<String> {
    let is_flag =
        |word: &str| ["-h", "--help", "-q"].contains(&word) || flag(word, command).is_some();
    let mut words: Vec<String> = Vec::new();
    for word in argv {
        let last = words
            .last_mut()
            .filter(|last| last.starts_with("--") && !last.contains('='));
        let takes_it = last.as_ref().is_some_and(|last| match flag(last, command) {
            Some(arg) => {
                arg.get_action().takes_values()
                    && arg.get_num_args().is_none_or(|count| count.takes_values())
                    && !is_flag(word)
            }
            // A mistyped flag's value is no second mistake.
            None => !word.starts_with('-') && *last != "--help",
        });
        match last {
            Some(last) if takes_it => *last = format!("{last}={word}"),
            _ => words.push(word.clone()),
        }
    }
    words
}

/// The words that are wrong are left out, and added to `problems`. `other` is the other of `run` and `eval`.
/// An error is the help, if that was asked for.
pub fn parse(
    argv: &[String],
    command: &mut Command,
    other: &Command,
    problems: &mut Problems,
) -> Result<ArgMatches, clap::Error> {
    let mut words = join_values(argv, command);
    if let Ok(matches) = command.try_get_matches_from_mut(&words) {
        return Ok(matches);
    }
    words.retain(|word| match command.try_get_matches_from_mut([word]) {
        Err(error) if error.use_stderr() => {
            note(word, &error, command, other, problems);
            false
        }
        _ => true,
    });
    command.try_get_matches_from_mut(&words)
}

fn note(
    word: &str,
    error: &clap::Error,
    command: &Command,
    other: &Command,
    problems: &mut Problems,
) {
    let Some(arg) = flag(word, command) else {
        return match flag(word, other).and_then(Arg::get_long) {
            Some(name) => problems.of_other_command(Flag(name), command.get_name() == "eval"),
            None => problems.invalid(unknown(word, error)),
        };
    };
    let value = word.split_once('=').map(|(_, value)| value);
    let choices = Vec::from_iter(
        arg.get_possible_values()
            .iter()
            .map(|choice| choice.get_name().to_string()),
    );
    let cause = match (error.source(), value) {
        (Some(cause), _) => cause.to_string(),
        (_, Some(_)) if error.kind() == ErrorKind::TooManyValues => "takes no value".into(),
        (_, Some(value)) if !choices.is_empty() => {
            format!("takes one of {}, not \"{value}\"", choices.join(", "))
        }
        _ => "takes a value, and was given none".into(),
    };
    problems.bad_value(Flag(arg.get_long().unwrap_or_default()), &cause);
}

fn unknown(word: &str, error: &clap::Error) -> String {
    if !word.starts_with('-') {
        return format!(
            "\"{word}\" follows no flag that takes a value. If it is part of one, put the whole value in quotes."
        );
    }
    let name = word.split('=').next().unwrap_or(word);
    match error.get(clap::error::ContextKind::SuggestedArg) {
        Some(similar) => format!("there is no flag {name}. Did you mean {similar}?"),
        None => format!("there is no flag {name}. See --help for the list."),
    }
}
