//! The result of a run over several models, in words and as a table.

use super::cost_words::dollars;
use super::label_words;
use super::verdict::score;
use crate::results::RunResult;
use crate::results::models::{Decision, ModelAnswer, ModelResult, ModelStatus};
use crate::text::{count, excerpt};

const REASON_CHARS: usize = 400;

fn today(result: &RunResult) -> Option<&ModelResult> {
    result
        .models
        .iter()
        .flatten()
        .find(|one| one.status == ModelStatus::Today)
}

fn why_not_proven(result: &RunResult, decision: &Decision) -> &'static str {
    let gain = result
        .test
        .as_ref()
        .and_then(|test| test.interval.and(test.gain));
    match gain
        .zip(decision.margin)
        .filter(|_| decision.rows_to_settle.is_none())
    {
        Some((gain, margin)) if gain + margin <= 1e-9 => "but it scores right at the margin",
        Some(_) => "but failed calls leave that open",
        None => "and the test rows are too few to tell",
    }
}

/// `None` while there is no answer.
pub fn headline(result: &RunResult, decision: &Decision) -> Option<String> {
    let (model, today) = (
        decision.model.as_deref()?,
        today(result).map_or("", |today| &today.model),
    );
    Some(match decision.answer? {
        ModelAnswer::Switch => format!("Switch to {model}: it is proven good enough"),
        ModelAnswer::NotProven => {
            format!(
                "Not proven: {model} may be good enough, {}",
                why_not_proven(result, decision)
            )
        }
        ModelAnswer::Stay => format!("Stay with {today}: no cheaper model was found good enough"),
        ModelAnswer::Best => format!("The best model on the validation rows is {model}"),
    })
}

/// With its heading.
pub fn table(models: &[ModelResult]) -> Vec<[String; 6]> {
    let heading = [
        "Model",
        "Test score",
        "95% interval",
        "Validation",
        "Latency",
        "1,000 rows",
    ]
    .map(String::from);
    let line = |one: &ModelResult| {
        let status = match one.status {
            ModelStatus::Today => " (today)",
            ModelStatus::Tested => "",
            ModelStatus::Unfinished => " (unfinished)",
            ModelStatus::Dropped => " (dropped out)",
            ModelStatus::NotTried => " (not tried)",
        };
        [
            Some(format!("{}{status}", one.model)),
            one.score.map(|test| score(Some(test))),
            one.interval
                .map(|[low, high]| format!("{low:.3} to {high:.3}")),
            one.validation_score
                .map(|validation| score(Some(validation))),
            one.latency_ms.map(|ms| format!("{ms:.0} ms")),
            one.cost_per_1000_rows_usd.map(dollars),
        ]
        .map(|cell| cell.unwrap_or("-".into()))
    };
    [heading]
        .into_iter()
        .chain(models.iter().map(line))
        .collect()
}

fn against_today(result: &RunResult, decision: &Decision) -> Option<String> {
    let (test, model) = (result.test.as_ref()?, decision.model.as_ref()?);
    Some(format!(
        "Test ({}): today {}, and {model} with its best prompt {}. {}",
        count(test.rows, "row"),
        score(test.seed_score),
        score(test.best_score),
        super::verdict::gain(test)
    ))
}

pub fn sentences(result: &RunResult, decision: &Decision) -> Vec<String> {
    let mut sentences = Vec::from_iter(against_today(result, decision));
    if let Some(saving) = decision.saving_per_1000_rows_usd {
        let paid = decision.rows_to_pay_off.map(|rows| {
            format!(
                ", so this run has paid for itself after {}",
                count(rows, "row")
            )
        });
        sentences.push(format!(
            "Switching saves {} on every 1,000 rows{}.",
            dollars(saving),
            paid.unwrap_or_default()
        ));
    }
    if let (true, Some(today)) = (decision.measures_agreement, today(result)) {
        sentences.push(format!(
            "The expected answers are those that {} gave, so a score measures agreement with it, and not truth.",
            today.model
        ));
    }
    sentences.extend(label_words::metric(&result.breakdown));
    if !result.unmet_requirements.is_empty() {
        sentences.push(format!(
            "Its best prompt is not shown to meet {}.",
            result.unmet_requirements.join(" and ")
        ));
    }
    if result.usage.task.estimated_calls > 0 {
        sentences
            .push("Some replies had no token counts, so these costs are partly estimates.".into());
    }
    for one in result.models.iter().flatten() {
        let verb = match one.status {
            ModelStatus::Dropped => "dropped out",
            ModelStatus::NotTried => "was not tried",
            _ => "is ruled out",
        };
        let reason = one
            .reason
            .as_ref()
            .map(|reason| excerpt(reason.trim_end_matches('.'), REASON_CHARS));
        sentences.extend(reason.map(|reason| format!("{} {verb}, since {reason}.", one.model)));
    }
    sentences
}
