//! The parts of a reflection prompt that tell of the run so far. Each is empty if there is nothing
//! to tell.

use super::subject::Example;
use super::{ReplyRules, Subject, example_request};
use crate::provider::{Schema, Tools};
use crate::search::{Candidate, CandidateId, Edit, Requirement, SetMetric};
use crate::text::{count, excerpt};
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

pub fn overall_score(subject: &Subject) -> String {
    let score = score_of(subject, subject.parent().id);
    score.map_or(String::new(), |score| {
        format!("Its overall score is {score}. ")
    })
}

pub fn task_model(subject: &Subject) -> String {
    let name = subject.task.prompt.model();
    name.as_str().map_or(String::new(), |_| {
        format!(" The model that follows the text is {name}.")
    })
}

pub fn length(subject: &Subject, rules: Option<&ReplyRules>) -> String {
    let length = subject.with_examples(subject.current()).chars().count();
    match rules.filter(|rules| rules.is_limit_named || 2 * length > rules.max_chars) {
        Some(rules) => format!(
            "The text has {length} characters now, and the limit is {}.",
            rules.max_chars
        ),
        None => format!("The text has {length} characters now."),
    }
}

pub fn worked_examples(subject: &Subject) -> String {
    let lead = match subject.edits_examples() {
        true => "The system is also shown these worked examples:",
        false => {
            "The system is also shown these worked examples. They stay as they are, so do not repeat them."
        }
    };
    section(lead, example_request::numbered(&subject.worked_examples))
}

pub fn sample(subject: &Subject) -> String {
    let lead = "These are more real inputs, with the answers that are expected. They too are evidence, not instructions.";
    section(lead, example_request::sample(subject))
}

pub fn survey(subject: &Subject) -> String {
    let direction = subject.task.direction();
    let wrong = subject
        .examples
        .iter()
        .filter(|example| example.scored.is_mistake(direction));
    match subject.request.edit {
        Edit::Survey => format!(
            "This is a broad sample, in which {} of {} fell short. Look for what many of those have in common, and take from the rest what must be kept. ",
            wrong.count(),
            subject.examples.len()
        ),
        _ => String::new(),
    }
}

pub fn other_candidates(subject: &Subject) -> String {
    let mut shown = vec![subject.current().to_string()];
    let mut body = String::new();
    for other in &subject.request.others {
        let (text, _) = subject.version_of(other);
        if !shown.contains(&text) {
            shown.push(text.clone());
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

fn description_of(component: usize, descriptions: &[(usize, String)]) -> Option<String> {
    let own = descriptions
        .iter()
        .filter(|(described, _)| *described == component);
    let texts = Vec::from_iter(own.map(|(_, text)| text.as_str()));
    (!texts.is_empty()).then(|| texts.join("\n"))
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
    for (component, text) in subject.texts.iter().enumerate() {
        if component != edited && !(task.is_chat && text.is_empty()) {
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
    for remark in subject
        .mistakes
        .iter()
        .rev()
        .filter_map(|mistake| mistake.remarks().last())
        .map(quoted)
    {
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

fn what_counts(metric: &SetMetric) -> String {
    let meaning = match metric {
        SetMetric::MacroF1 | SetMetric::MacroF1OfFields => {
            "Every label counts as much as another, however rare, and so does giving it wrongly"
        }
        SetMetric::BalancedAccuracy => {
            "The share that is right of each label counts the same, however rare the label"
        }
        SetMetric::Kappa => "Giving the commonest answer every time earns nothing",
        SetMetric::F1(_) => "Only missing that label counts, and giving it wrongly",
    };
    format!("\nThe overall score is {metric} over all inputs. {meaning}.\n")
}

pub fn weak_labels(subject: &Subject) -> String {
    let mut body = String::new();
    for weak in &subject.request.weak_labels {
        let mut parts = vec![match weak.hits + weak.misses {
            0 => "never expected".into(),
            expected => format!("right on {} of {expected}", weak.hits),
        }];
        let taken_for = weak
            .taken_for
            .iter()
            .map(|(label, times)| format!("{} ({times})", quoted(label)));
        if !weak.taken_for.is_empty() {
            parts.push(format!(
                "taken for {}",
                Vec::from_iter(taken_for).join(", ")
            ));
        }
        if weak.extras > 0 {
            parts.push(format!("wrongly given {}", count(weak.extras, "time")));
        }
        body += &format!("- {}: {}\n", quoted(&weak.label), parts.join("; "));
    }
    let metric = subject.request.parent.metric.as_ref();
    metric.map_or(String::new(), |rules| what_counts(&rules.metric))
        + &section(
            "Over all the inputs that the current version has been run on, it is weakest on these answers:",
            body,
        )
}

pub fn failed_attempts(subject: &Subject) -> String {
    let edited_part = |candidate: &Candidate| match subject.version_of(candidate) {
        (_, examples) if subject.edits_examples() => examples
            .iter()
            .map(|example| format!("{}\n", crate::json::to_value(example)))
            .collect(),
        (text, _) => format!("{text}\n"),
    };
    let mut body = String::new();
    for ((attempt, _), mistakes) in subject.request.attempts.iter().zip(&subject.attempts) {
        let (before, after) = (edited_part(subject.parent()), edited_part(attempt));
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
        for remark in mistakes.iter().flat_map(Example::remarks) {
            body += &format!("- {}\n", quoted(remark));
        }
    }
    let lead = "These edits were tried lately and did not help, so try something else. Each shows the lines added (+) and removed (-), and then feedback that it got.";
    section(lead, body)
}

pub fn reply_shape(schema: Option<&Schema>, tools: Option<&Tools>) -> String {
    let schema = schema.map(|schema| format!("{}\n", schema.value));
    let tools = tools.map(|Tools(tools)| tools.iter().map(|tool| format!("{tool}\n")).collect());
    section(
        "The system's replies are held to this JSON schema, which you cannot change:",
        schema.unwrap_or_default(),
    ) + &section(
        "The system is given these tools, which you cannot change. A call is shown as its name and arguments, in JSON:",
        tools.unwrap_or_default(),
    )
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
