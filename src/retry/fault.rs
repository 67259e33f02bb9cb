//! What went wrong with one try of a call, and what that means for the next.

use crate::search::Usage;
use crate::text::regex;
use regex_lite::Regex;
use std::sync::LazyLock;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    Transient,
    TimedOut,
    /// A rate limit or an overload. It says nothing of the call, which only has to wait.
    RateLimited,
    /// Another try would fail in the same way.
    Permanent,
    /// Every other call would fail too, as with a bad key.
    Fatal,
    /// It was not tried, because the limit in dollars leaves nothing for it.
    OverLimit,
}

#[derive(Debug)]
pub struct Fault {
    pub severity: Severity,
    pub message: String,
    /// How long the service asked us to wait.
    pub wait: Option<Duration>,
    /// What the failed try cost all the same.
    pub usage: Box<Usage>,
}

fn any_of(alternatives: &[&str]) -> String {
    format!("(?im){}", alternatives.join("|"))
}

/// Compilers speak of overloads and parsers of line 429, so those need their context.
static RATE_LIMIT: LazyLock<Regex> = regex!(&any_of(&[
    r"rate[ _-]?limit(s|ed|error|exceeded|_\w+)?\b",
    r"too[ _-]?many[ _-]?(concurrent )?requests",
    r"resource(_| | has been )?exhausted",
    r"throttlingexception|\bthrottled\b",
    r"overloaded_?error|(is|are|currently|temporarily|server|model|service|api) overloaded\W*($|[.,;:] |please|try|with|right)",
    r#"(^|[:"] ?|\b5\d\d )overloaded\W*$"#,
    r"\b(http(/[\d.]+)?|status|status_?code|code|error|responded with)\W{1,4}[45]29\b",
    r"(^|: )[45]29( (client |status |\{)|\W*$)",
]));
/// These come as a 429, but no wait would help.
static SPENT_QUOTA: LazyLock<Regex> = regex!(&any_of(&[
    "insufficient_quota",
    "spend_limit_reached",
    "credit balance is too low",
    "budget_exceeded",
    "reached your specified (workspace )?api usage limits",
]));
/// The service was not reached, or was not working.
static UNAVAILABLE: LazyLock<Regex> = regex!(&any_of(&[
    r"connect(ion)?[ _]?(error|reset|refused|aborted|closed|failed|lost|timed out)|(lost|failed|unable) (the )?(connection|to connect)",
    r"\b(econn\w+|enotfound|etimedout|eai_again|epipe|e(host|net)unreach)\b",
    r"fetch failed|socket hang up|network ?(error|is unreachable)|(remote|server) ?disconnected|name resolution",
    r"(api|read|connect|request) ?time(d )?out|max retries exceeded",
    r"service ?unavailable|bad gateway|gateway time-?out|internal ?server ?error",
    r#"\b(http|status|status_?code|error code)\W{1,4}5\d\d\b"#,
]));
/// The service objects to what it was sent.
static REFUSED_CONTENT: LazyLock<Regex> = regex!(&any_of(&[
    r"content.?(filter|policy|management|violates)|moderation|flagged|safety|guardrail|prohibited|inappropriate",
    r"usage (polic|guideline)|context.?(length|window)|(prompt|input) is too long",
]));
static TOO_LARGE: LazyLock<Regex> = regex!("(?i)request too large for");

pub fn says_quota_is_spent(text: &str) -> bool {
    SPENT_QUOTA.is_match(text)
}

pub fn says_content_is_refused(text: &str) -> bool {
    REFUSED_CONTENT.is_match(text)
}

pub fn says_service_is_unavailable(text: &str) -> bool {
    UNAVAILABLE.is_match(text)
}

impl Severity {
    /// Classifies an error by its text. The text may quote a row, so the result is never `Fatal`.
    pub fn of_text(text: &str) -> Self {
        if SPENT_QUOTA.is_match(text) || TOO_LARGE.is_match(text) {
            Self::Permanent
        } else if RATE_LIMIT.is_match(text) && !REFUSED_CONTENT.is_match(text) {
            Self::RateLimited
        } else {
            Self::Transient
        }
    }

    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault {
            severity: self,
            message: message.into(),
            wait: None,
            usage: Box::default(),
        }
    }
}

impl Fault {
    pub fn from_text(message: String) -> Self {
        Severity::of_text(&message).fault(message)
    }

    pub fn timeout(limit: Duration) -> Self {
        Severity::TimedOut.fault(format!("timed out after {} s", limit.as_secs_f64()))
    }

    pub fn costing(self, usage: Usage) -> Self {
        Self {
            usage: Box::new(usage),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_sdks_rate_limits_are_known_by_their_words() {
        for text in [
            "429 Rate limit reached for gpt-5 in organization org-x on tokens per min",
            "openai.RateLimitError: Error code: 429 - {'error': {}}",
            r#"529 {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#,
            "Overloaded",
            "503 The model is overloaded. Please try again later.",
            "google.api_core.exceptions.ResourceExhausted: Resource has been exhausted",
            "ThrottlingException: Too many tokens, please wait",
            "Request failed with status code 429",
            "urllib.error.HTTPError: HTTP Error 429",
            "exited with code 1. Its stderr ends: 429",
            "429 Client Error for url",
        ] {
            assert_eq!(Severity::of_text(text), Severity::RateLimited, "{text}");
        }
    }

    #[test]
    fn a_lookalike_is_an_ordinary_failure() {
        for text in [
            "call of overloaded f(int) is ambiguous",
            "error: call of overloaded 'f(int)' is ambiguous",
            "operator + is overloaded for this type",
            "SyntaxError at line 429",
            "at parse (/app/run.js:429:13)",
            "File \"run.py\", line 429, in main",
            "Unexpected token at position 429",
            "expected 429 but got 430",
            "Cannot find module 'rate-limiter'",
        ] {
            assert_eq!(Severity::of_text(text), Severity::Transient, "{text}");
        }
    }

    #[test]
    fn an_unavailable_service_is_told_from_a_wrong_answer() {
        for text in [
            "APIConnectionError: Connection error.",
            "connect ECONNREFUSED 127.0.0.1:80",
            "TypeError: fetch failed",
            "APITimeoutError: Request timed out.",
            "Error code: 503 - {}",
            "502 Bad Gateway",
        ] {
            assert!(says_service_is_unavailable(text), "{text}");
        }
        for text in [
            "SyntaxError at line 503",
            "the program timed out",
            "expected 500 but got 3",
        ] {
            assert!(!says_service_is_unavailable(text), "{text}");
        }
    }

    #[test]
    fn a_429_that_no_wait_would_cure_is_not_waited_for() {
        assert_eq!(
            Severity::of_text("429 insufficient_quota"),
            Severity::Permanent
        );
        let large = "429 Request too large for gpt-5 on tokens per min. See rate-limits";
        assert_eq!(Severity::of_text(large), Severity::Permanent);
    }
}
