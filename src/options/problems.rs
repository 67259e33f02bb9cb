//! Collects all that is wrong with a command, so that one error can report it.

use crate::error::{Code, Error, Result};
use crate::flag::Flag;

#[derive(Default)]
pub struct Problems {
    errors: Vec<Error>,
    /// The flags that were given, and dropped for a bad value.
    dropped: Vec<String>,
}

impl Problems {
    pub fn add(&mut self, error: Error) {
        self.errors.push(error);
    }

    pub fn invalid(&mut self, message: impl Into<String>) {
        self.add(Code::InvalidOption.error(message));
    }

    /// The value, or `None` with the error noted.
    pub fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    /// The same, for the value of `flag`.
    pub fn check_value<T>(&mut self, flag: Flag, result: Result<T>) -> Option<T> {
        if result.is_err() {
            self.dropped.push(flag.long_name());
        }
        self.check(result)
    }

    /// `cause` is from a parser in `values.rs`, or else from serde or clap.
    pub fn bad_value(&mut self, flag: Flag, cause: &str) {
        self.dropped.push(flag.long_name());
        let is_ours = ["must ", "takes ", "names "]
            .iter()
            .any(|verb| cause.starts_with(verb));
        let link = if is_ours { "" } else { "is not valid: " };
        self.invalid(format!("{flag} {link}{cause}."));
    }

    /// Notes that one of `flags` is needed, unless one was given and has been reported already.
    pub fn missing(&mut self, flags: &[Flag], message: String) {
        if !flags
            .iter()
            .any(|flag| self.dropped.contains(&flag.long_name()))
        {
            self.invalid(message);
        }
    }

    /// Notes a conflict if both are given.
    pub fn exclusive(
        &mut self,
        (one, has_one): (impl std::fmt::Display, bool),
        (other, has_other): (Flag, bool),
    ) {
        if has_one && has_other {
            self.invalid(format!(
                "{one} and {other} cannot be used together. Leave one out."
            ));
        }
    }

    pub fn of_other_command(&mut self, flag: Flag, is_eval: bool) {
        let owner = if is_eval {
            "an optimization run, and an eval has no search"
        } else {
            "an eval, and a run compares its winner with its seed"
        };
        self.invalid(format!("{flag} is for {owner}. Leave it out."));
    }

    /// One error for all that has been noted, if anything has. Its code is `InvalidOption` if any problem's is.
    pub fn finish(&mut self) -> Result<()> {
        let mut errors = std::mem::take(&mut self.errors);
        errors.sort_by_key(|error| error.code != Code::InvalidOption);
        let mut messages: Vec<&str> = Vec::new();
        for error in &errors {
            if !messages.contains(&error.message.as_str()) {
                messages.push(&error.message);
            }
        }
        match (errors.first(), messages.len()) {
            (None, _) => Ok(()),
            (Some(only), 1) => Err(only.clone()),
            (Some(first), count) => Err(first.code.error(format!(
                "there are {count} problems:\n- {}",
                messages.join("\n- ")
            ))),
        }
    }
}
