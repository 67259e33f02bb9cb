//! What a provider's error means for the next try.

use crate::http::retry_after;
use crate::retry::{Fault, Severity, says_content_is_refused, says_quota_is_spent};
use crate::{json, text};
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::time::Duration;

/// Gemini gives its wait in the body, as `"14s"`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let mut details = error["details"].as_array()?.iter();
    let delay = details.find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// Only the start of a message is read, since the rest may quote the row that was sent.
fn starts_with_spent_quota(message: &str) -> bool {
    says_quota_is_spent(
        text::head(message, 80)
            .split(['"', '\''])
            .next()
            .unwrap_or_default(),
    )
}

/// Gemini asks for a short wait even where the limit is 0, or is spent for the day.
fn is_beyond_waiting(error: &Value, said: &str) -> bool {
    let details = error["details"].as_array().into_iter().flatten();
    let mut violations = details
        .filter_map(|detail| detail["violations"].as_array())
        .flatten();
    said.contains("limit: 0,")
        || said.ends_with("limit: 0")
        || violations.any(|quota| {
            quota["quotaValue"] == "0" || json::as_text(&quota["quotaId"]).contains("PerDay")
        })
}

pub fn classify(status: u16, headers: &HeaderMap, body: &Value, key_variable: &str) -> Fault {
    // Gemini wraps its errors in an array.
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").unwrap_or(body);
    let said = json::as_text(error.get("message").unwrap_or(error));
    // OpenRouter puts the real status in the body of a 200.
    let inner = error["code"]
        .as_u64()
        .and_then(|code| u16::try_from(code).ok());
    let status = inner
        .filter(|code| status < 300 && (400..600).contains(code))
        .unwrap_or(status);
    let labels = [
        &error["type"],
        &error["code"],
        &error["status"],
        &error["details"]["error_code"],
    ];
    let labels = serde_json::json!(labels).to_string();
    let is_spent = says_quota_is_spent(&labels) || starts_with_spent_quota(&said);
    let by_words = Severity::of_text(&format!("{labels} {said}"));
    // Some answer 403 when moderation flags one input, which says nothing of the key.
    let flagged = error["metadata"]["reasons"].is_array()
        || error["metadata"]["patterns"].is_array()
        || (status == 403 && says_content_is_refused(&said));
    // Gemini answers 400 to a bad key, and Anthropic to an empty account.
    let bad_key =
        (matches!(status, 401 | 403) && !flagged) || said.starts_with("API key not valid");

    let should_retry = headers
        .get("x-should-retry")
        .and_then(|value| value.to_str().ok()?.parse::<bool>().ok());
    let (severity, fix) = match status {
        402 if error["metadata"]["reason"] == "in_flight_budget_exhausted" => {
            (Severity::RateLimited, String::new())
        }
        429 if is_beyond_waiting(error, &said) => (
            Severity::Fatal,
            " This quota is 0, or is spent for today: raise it, or resume when it is back".into(),
        ),
        _ if is_spent || status == 402 => {
            (Severity::Fatal, " The quota is spent: add credit".into())
        }
        _ if bad_key && should_retry != Some(true) => {
            (Severity::Fatal, format!(" Check {key_variable}"))
        }
        300..400 => (
            Severity::Permanent,
            " Redirects are not followed: give the final URL".into(),
        ),
        _ if by_words == Severity::Permanent => (Severity::Permanent, String::new()),
        _ if !should_retry.unwrap_or(matches!(status, 200..300 | 408 | 409 | 429 | 500..)) => {
            (Severity::Permanent, String::new())
        }
        408 => (Severity::TimedOut, String::new()),
        429 | 529 => (Severity::RateLimited, String::new()),
        _ if by_words == Severity::RateLimited
            || Severity::of_text(&said) == Severity::RateLimited =>
        {
            (Severity::RateLimited, String::new())
        }
        _ => (Severity::Transient, String::new()),
    };
    let message = format!(
        "got HTTP {status}: {}.{fix}",
        text::excerpt(said.trim().trim_end_matches('.'), 500)
    );
    Fault {
        wait: retry_after(headers).or_else(|| retry_delay(error)),
        ..severity.fault(message.trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn geminis_wait_is_in_the_body() {
        let body = json!([{ "error": { "code": 429, "details": [{}, { "retryDelay": "1.5s" }] } }]);
        let fault = classify(429, &HeaderMap::new(), &body, "KEY");
        assert_eq!(fault.wait, Some(Duration::from_millis(1500)));
    }

    #[test]
    fn only_a_quota_that_comes_back_soon_is_waited_for() {
        let gemini = |id| json!({ "details": [{ "violations": [{ "quotaId": id }] }] });
        for (status, error, severity) in [
            (
                429,
                gemini("GenerateRequestsPerMinutePerModel"),
                Severity::RateLimited,
            ),
            (
                429,
                gemini("GenerateRequestsPerDayPerModel"),
                Severity::Fatal,
            ),
            (
                429,
                json!({ "message": "Quota exceeded, limit: 0, model: m" }),
                Severity::Fatal,
            ),
            (
                402,
                json!({ "metadata": { "reason": "in_flight_budget_exhausted" } }),
                Severity::RateLimited,
            ),
            (402, json!({}), Severity::Fatal),
            (
                403,
                json!({ "metadata": { "patterns": ["card"] } }),
                Severity::Permanent,
            ),
        ] {
            let fault = classify(status, &HeaderMap::new(), &json!({ "error": error }), "KEY");
            assert_eq!(fault.severity, severity, "{error}");
        }
    }

    #[test]
    fn errors_are_sorted_by_what_another_try_would_bring() {
        let cases = [
            (500, None, json!("down"), Severity::Transient),
            (409, None, json!({}), Severity::Transient),
            (529, None, json!({}), Severity::RateLimited),
            (
                200,
                None,
                json!({"error": {"code": 429}}),
                Severity::RateLimited,
            ),
            (
                503,
                None,
                json!({"error": {"message": "The model is overloaded."}}),
                Severity::RateLimited,
            ),
            (
                200,
                None,
                json!({"error": {"type": "overloaded_error"}}),
                Severity::RateLimited,
            ),
            (
                429,
                None,
                json!({"error": {"message": "Request too large for gpt-5"}}),
                Severity::Permanent,
            ),
            (
                400,
                None,
                json!({"error": {"type": "budget_exceeded"}}),
                Severity::Fatal,
            ),
            (404, None, json!({}), Severity::Permanent),
            (500, Some("false"), json!({}), Severity::Permanent),
            (400, Some("true"), json!({}), Severity::Transient),
            (401, None, json!({}), Severity::Fatal),
            (403, None, json!({}), Severity::Fatal),
            (
                403,
                None,
                json!({"error": {"code": 403, "metadata": {"reasons": ["violence"]}}}),
                Severity::Permanent,
            ),
            (
                400,
                None,
                json!([{"error": {"message": "API key not valid."}}]),
                Severity::Fatal,
            ),
            (
                429,
                None,
                json!({"error": {"type": "insufficient_quota"}}),
                Severity::Fatal,
            ),
            (
                429,
                None,
                json!({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}),
                Severity::Fatal,
            ),
        ];
        for (status, should_retry, body, severity) in cases {
            let headers = should_retry
                .map(|value| ("x-should-retry".parse().unwrap(), value.parse().unwrap()));
            assert_eq!(
                classify(status, &headers.into_iter().collect(), &body, "KEY").severity,
                severity,
                "{status} {body}"
            );
        }
    }
}
