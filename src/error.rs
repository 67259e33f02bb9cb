//! The one error type. Its message names the cause and the fix, and its code is part of the public API.

use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::path::Path;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    InvalidOption,
    InvalidData,
    InvalidRunner,
    MissingCredentials,
    LogFolder,
    CannotResume,
    CannotApply,
    Server,
    DegenerateSeed,
    ScoresOutOfRange,
    RunnerFailed,
    ReflectionFailed,
    Queue,
    Interrupted,
    Internal,
}

/// Which of the calls for a row went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorSource {
    Candidate,
    Scorer,
}

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub cause: Option<String>,
    #[serde(skip)]
    pub at_fault: Option<ErrorSource>,
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error {
            code: self,
            message: message.into(),
            cause: None,
            at_fault: None,
        }
    }

    /// "cannot `action` `path`: `cause`. `fix`"
    pub fn cannot(self, action: &str, path: &Path, cause: impl Display, fix: &str) -> Error {
        self.error(format!(
            "cannot {action} {}: {cause}. {fix}",
            path.display()
        ))
        .caused_by(cause)
    }
}

impl Error {
    pub fn blaming(self, source: ErrorSource) -> Self {
        Self {
            at_fault: Some(source),
            ..self
        }
    }

    pub fn caused_by(self, cause: impl Display) -> Self {
        Self {
            cause: Some(cause.to_string()),
            ..self
        }
    }
}

/// Returns early with an error of the given code.
macro_rules! refuse {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::error::Code::$code.error(format!($($message)+)))
    };
}
pub(crate) use refuse;

/// An error and all that led to it: HTTP errors keep the useful part at the bottom.
pub fn chain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
