//! A flag's value may start with a hyphen, as in `--objective "- be brief"`.

use clap::Command;

/// Joins such a value to its flag with `=`. A word that is itself a flag stays one, so that a
/// missing value is still an error.
pub fn join_values(argv: &[String], command: &Command) -> Vec<String> {
    let commands = || [command].into_iter().chain(command.get_subcommands());
    let flag = |word: &str| {
        let name = word.strip_prefix("--")?;
        commands()
            .flat_map(Command::get_arguments)
            .find(|arg| arg.get_long() == Some(name))
    };
    let takes_value = |word: &str| {
        flag(word).is_some_and(|arg| {
            arg.get_action().takes_values()
                && arg.get_num_args().is_none_or(|count| count.takes_values())
        })
    };
    let is_flag = |word: &str| {
        ["-h", "--help", "-q"].contains(&word)
            || flag(word.split('=').next().unwrap_or(word)).is_some()
    };
    let mut joined: Vec<String> = Vec::new();
    for word in argv {
        match joined.last_mut() {
            Some(last) if word.starts_with('-') && !is_flag(word) && takes_value(last) => {
                *last = format!("{last}={word}");
            }
            _ => joined.push(word.clone()),
        }
    }
    joined
}
