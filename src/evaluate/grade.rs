//! Reading a score out of what a scorer gave.

use crate::retry::{Fault, Severity};
use crate::search::{Metrics, Usage};
use crate::{json, text};
use serde_json::Value;

/// The field of a built-in scorer's response that marks an unreadable output.
pub const UNREADABLE: &str = "unreadable_output";

/// What a scorer gave for one output, on its own scale.
#[derive(Debug, Default)]
pub struct Grade {
    pub score: f64,
    /// The scorer chose to give no score.
    pub abstains: bool,
    pub feedback: Option<String>,
    pub response: Value,
    pub metrics: Metrics,
    pub error: Option<String>,
    pub usage: Usage,
}

impl Grade {
    pub(super) fn right() -> Self {
        Self {
            score: 1.0,
            ..Self::wrong("Correct.".into())
        }
    }

    pub(super) fn wrong(feedback: String) -> Self {
        Self {
            feedback: Some(feedback),
            ..Self::default()
        }
    }

    /// For an output that gives no single answer. Results count those apart from wrong ones.
    pub(super) fn unreadable(detail: &str) -> Self {
        Self {
            response: serde_json::json!({ UNREADABLE: true }),
            ..Self::wrong(format!(
                "The output is unreadable: it states no single answer. {detail}."
            ))
        }
    }

    /// `output` has `score` and `feedback`, at the top or inside an object `model_response`.
    pub fn read(output: &Value) -> Result<Self, Fault> {
        let response = &output["model_response"];
        let holder = if output["score"].is_null() {
            response
        } else {
            output
        };
        let score = match &holder["score"] {
            Value::Bool(right) => Some(f64::from(*right)),
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        let error = reported_error(output);
        let Some(score) = score.filter(|score: &f64| score.is_finite()) else {
            let gave = error.unwrap_or_else(|| output.to_string());
            return Err(Severity::Transient.fault(format!(
                "gave no finite number as its \"score\": {}",
                text::excerpt(&gave, 1000)
            )));
        };
        let feedback = [
            &holder["feedback"],
            &response["feedback"],
            &response["reasoning"],
            &output["feedback"],
        ];
        let feedback = feedback.into_iter().find_map(json::optional_text);
        Ok(Self {
            score,
            feedback,
            response: response.clone(),
            metrics: metrics(if holder["metrics"].is_object() {
                holder
            } else {
                output
            }),
            error,
            ..Self::default()
        })
    }
}

/// Whatever else a scorer keeps under that name is not a metric, and no fault.
fn metrics(holder: &Value) -> Metrics {
    let number = |(name, value): (&String, &Value)| {
        let number = value.as_bool().map(f64::from).or(value.as_f64())?;
        number.is_finite().then(|| (name.clone(), number))
    };
    holder["metrics"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(number)
        .collect()
}

pub fn reported_error(output: &Value) -> Option<String> {
    json::optional_text(&output["error"])
        .filter(|error| !error.is_empty() && output["error"] != false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn finds_the_score_and_feedback_wherever_they_may_be() {
        let cases = [
            (
                json!({"score": 0.5, "feedback": "a", "model_response": {"score": 1, "feedback": "b"}}),
                0.5,
                Some("a"),
            ),
            (
                json!({"score": " 0.25 ", "model_response": {"reasoning": "c"}}),
                0.25,
                Some("c"),
            ),
            (
                json!({"model_response": {"score": true, "feedback": "d"}}),
                1.0,
                Some("d"),
            ),
            (json!({"score": false, "model_response": "text"}), 0.0, None),
        ];
        for (output, score, feedback) in cases {
            let grade = Grade::read(&output).unwrap();
            assert_eq!((grade.score, grade.feedback.as_deref()), (score, feedback));
        }
    }

    #[test]
    fn a_score_must_be_a_finite_number() {
        for output in [
            json!({}),
            json!({"score": "NaN"}),
            json!({"score": "inf"}),
            json!({"score": [1]}),
        ] {
            assert!(Grade::read(&output).is_err());
        }
    }
}
