//! A judge's rubric as the text to improve.

use super::variables;
use crate::evaluate::{JUDGE_MATERIAL, rubric_scale};
use serde_json::Value;

/// What the reflector is told of it. `hidden` are the columns that the judge does not see.
pub fn purpose_of_rubric((lowest, highest): (f64, f64), hidden: &[String]) -> String {
    format!(
        "It is the rubric of a judge, a model that reads an input and an output, and grades the output from {lowest} to {highest}. \
        A grade above {} is a pass. A person has passed or failed each output too, and an example scores 1 if the judge agrees. \
        Work out what this person cares about, from their reasons if they gave any, and write that as criteria. \
        The judge does not see the fields {}, so never refer to them. Keep the scale. The judge is told elsewhere how to reply.",
        (lowest + highest) / 2.0,
        Value::from(hidden)
    )
}

/// Why `--rubric` would not take this text, or would grade by it in another way than the run did.
pub fn problem(text: &str, parent: &str, range: (f64, f64)) -> Option<String> {
    let stated = rubric_scale::stated(text).ok();
    let is_the_runs = stated.is_some_and(|scale| {
        let (lowest, highest) = scale.unwrap_or((0, 1));
        (f64::from(lowest), f64::from(highest)) == range
    });
    if !is_the_runs && stated != rubric_scale::stated(parent).ok() {
        return Some(format!(
            "the reply must state the scale of {} to {}, and no other",
            range.0, range.1
        ));
    }
    let (known, used) = (variables::anywhere(parent), variables::anywhere(text));
    let is_material = |variable: &str| {
        JUDGE_MATERIAL
            .iter()
            .any(|name| variable == format!("{{{{{name}}}}}"))
    };
    let new = used
        .difference(&known)
        .find(|variable| !is_material(variable))?;
    Some(format!(
        "the reply has the template variable {new}, which nothing fills in"
    ))
}
