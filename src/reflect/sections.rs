//! The parts of a reflection prompt that tell of the run so far. Each is empty if there is nothing
//! to tell.

use super::Subject;
use crate::search::{CandidateId, Requirement};
use crate::text::excerpt;
use similar::TextDiff;
use std::time::Duration;

const COMMON_ERRORS: usize = 5;
const ERROR_CHARS: usize = 300;
const DIFF_CHARS: usize = 1500;
/// Texts that take longer than this to compare get a coarser diff.
const DIFF_TIME: Duration = Duration::from_secs(1);

fn section(lead: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        format!("\n{lead}\n{body}")
    }
}

pub fn score_of(subject: &Subject, id: CandidateId) -> Option<String> {
    let (_, score) = subject
        .request
        .scores
        .iter()
        .find(|(other, _)| *other == id)?;
    Some(if subject.task.unbounded || subject.task.fixed_tasks {
        score.to_string()
    } else {
        format!("{score:.2}")
    })
}

pub fn other_candidates(subject: &Subject) -> String {
    let mut shown = vec![subject.current()];
    let mut body = String::new();
    for other in &subject.request.others {
        let text = other.texts[subject.request.component].as_str();
        if !shown.contains(&text) {
            shown.push(text);
            let score =
                score_of(subject, other.id).map(|score| format!("This one scores {score}:\n"));
            body += &format!("\n{}<other>\n{text}\n</other>\n", score.unwrap_or_default());
        }
    }
    section(
        "These other versions also did well. Take from them whatever is useful and missing from the current one.",
        body,
    )
}

fn description_of(component: usize, descriptions: &[(usize, String)]) -> Option<&str> {
    let (_, text) = descriptions
        .iter()
        .find(|(described, _)| *described == component)?;
    Some(text)
}

pub fn description(subject: &Subject, descriptions: &[(usize, String)]) -> String {
    let text = description_of(subject.request.component, descriptions);
    section(
        "What this text is for:",
        text.map(|text| format!("{text}\n")).unwrap_or_default(),
    )
}

pub fn requirements(requirements: &[Requirement]) -> String {
    let lead = "Only a version whose mean metrics meet all of these can win, whatever its score. Meet them first:";
    section(
        lead,
        requirements
            .iter()
            .map(|requirement| format!("- {requirement}\n"))
            .collect(),
    )
}

pub fn other_components(subject: &Subject, descriptions: &[(usize, String)]) -> String {
    let (task, edited) = (&subject.task, subject.request.component);
    let mut body = String::new();
    for (component, text) in subject.parent().texts.iter().enumerate() {
        if component != edited {
            let purpose =
                description_of(component, descriptions).map(|text| format!(" purpose={text:?}"));
            body += &format!(
                "\n<part name={:?}{}>\n{text}\n</part>\n",
                task.component_name(component),
                purpose.unwrap_or_default()
            );
        }
    }
    let name = task.component_name(edited);
    let lead = format!(
        "The text is the part named {name:?} of a larger system. These other parts stay as they are, so do not repeat them."
    );
    section(&lead, body)
}

/// Feedback as a JSON string, so that it cannot pass for a part of the prompt.
fn quoted(remark: &str) -> String {
    serde_json::Value::from(excerpt(remark.trim(), ERROR_CHARS)).to_string()
}

pub fn common_errors(subject: &Subject) -> String {
    let mut counts: Vec<(String, usize)> = Vec::new();
    for remark in subject.feedback.iter().rev().map(|remark| quoted(remark)) {
        match counts.iter_mut().find(|(known, _)| *known == remark) {
            Some((_, count)) => *count += 1,
            None => counts.push((remark, 1)),
        }
    }
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let line = |(remark, count): &(String, usize)| match count {
        1 => format!("- {remark}\n"),
        _ => format!("- {remark} ({count} times)\n"),
    };
    let body = counts.iter().take(COMMON_ERRORS).map(line).collect();
    section(
        "On other examples, the commonest feedback on the current version's mistakes was:",
        body,
    )
}

pub fn failed_attempts(subject: &Subject) -> String {
    let mut body = String::new();
    for ((attempt, _), feedback) in subject
        .request
        .attempts
        .iter()
        .zip(&subject.attempt_feedback)
    {
        let before = format!("{}\n", subject.current());
        let after = format!("{}\n", attempt.texts[subject.request.component]);
        if before == after {
            continue;
        }
        let diff = TextDiff::configure()
            .timeout(DIFF_TIME)
            .diff_lines(&before, &after);
        // What was added comes first, in case the rest is cut.
        let mut changes: Vec<_> = diff
            .iter_all_changes()
            .filter(|change| change.tag() != similar::ChangeTag::Equal)
            .collect();
        changes.sort_by_key(|change| change.tag() == similar::ChangeTag::Delete);
        let changes: String = changes
            .iter()
            .map(|change| format!("{} {}", change.tag(), change.value()))
            .collect();
        body += &format!(
            "\n<attempt>\n{}\n</attempt>\n",
            excerpt(changes.trim_end(), DIFF_CHARS)
        );
        for remark in feedback {
            body += &format!("- {}\n", quoted(remark));
        }
    }
    let lead = "These edits were tried lately and did not help, so try something else. Each shows the lines added (+) and removed (-), and then feedback that it got.";
    section(lead, body)
}

pub fn visible_fields(fields: &[String]) -> String {
    if fields.is_empty() {
        return String::new();
    }
    let names = serde_json::Value::from(fields);
    format!(
        "\nOf each input, the system sees only these fields: {names}. Do not refer to any other.\n"
    )
}
