//! A result in words, shared by the terminal and both reports.

use super::cost_words::dollars;
use super::{label_words, model_words};
use crate::results::{Comparison, Conclusion, ErrorCounts, Noise, RunResult};
use crate::search::metrics::{CHARS, COST, LATENCY};
use crate::search::{Metrics, Status, StopReason};
use crate::text::{CHARS_PER_TOKEN, count};

pub const UNREADABLE: &str =
    "Such an output states no single answer. It helps to ask for one, as in \"Answer: …\".";

/// A winner's length is spoken of if it is this many times the seed's, and this many characters more.
const MUCH_LONGER: f64 = 1.5;
const NOTABLE_CHARS: f64 = 400.0;

pub fn score(value: Option<f64>) -> String {
    match value.filter(|score| score.is_finite()) {
        None => "none".into(),
        Some(score) if score != 0.0 && score.abs() < 0.001 => format!("{score:.2e}"),
        Some(score) => format!("{score:.3}"),
    }
}

/// The scorer's metrics, and the built-in ones that are `required`. `before` may be empty.
pub fn metrics(before: &Metrics, after: &Metrics, required: &[String]) -> Option<String> {
    let is_shown = |name: &str| {
        ![CHARS, COST, LATENCY].contains(&name)
            || required.iter().any(|text| text.starts_with(name))
    };
    let mut parts = Vec::new();
    for (name, &value) in after.iter().filter(|(name, _)| is_shown(name)) {
        let figure = |value: f64| {
            if name == CHARS {
                value.to_string()
            } else {
                score(Some(value))
            }
        };
        parts.push(
            match before.get(name).filter(|earlier| **earlier != value) {
                Some(&earlier) => format!("{name} {} (was {})", figure(value), figure(earlier)),
                None => format!("{name} {}", figure(value)),
            },
        );
    }
    (!parts.is_empty()).then(|| format!("Metrics: {}.", parts.join(", ")))
}

pub fn headline(result: &RunResult) -> String {
    let of_models = result
        .decision
        .as_ref()
        .and_then(|decision| model_words::headline(result, decision));
    of_models.unwrap_or(headline_of_prompt(result).into())
}

fn headline_of_prompt(result: &RunResult) -> &'static str {
    match result.test.as_ref().map(|test| test.verdict) {
        _ if result.status == Status::Failed => "The run failed",
        _ if result.status == Status::Running => "The run is unfinished",
        _ if result.stop_reason == Some(StopReason::Interrupted) => {
            "The run is paused, and unfinished"
        }
        _ if result.decision.is_some() => "No answer yet: the limit ran out first",
        _ if result.best_score.is_none() => "No result yet",
        _ if !result.unmet_requirements.is_empty()
            && result.unmet_requirements.len() == result.breakdown.too_few_rows.len() =>
        {
            "Not proven: a requirement rests on too few rows to tell"
        }
        _ if result
            .test
            .as_ref()
            .is_some_and(|test| !test.unmet_requirements.is_empty()) =>
        {
            "The winner misses a requirement on held-out rows"
        }
        _ if !result.unmet_requirements.is_empty() => "No candidate met the requirements",
        _ if !result.is_changed() && result.fixed_tasks => {
            "The solution is unchanged: no candidate beat the seed"
        }
        None if result.fixed_tasks => "The winner is a better solution than the seed",
        _ if !result.is_changed() => "The prompt is unchanged: no candidate beat the seed",
        Some(Conclusion::Better) => "The winner beats the seed on held-out rows",
        Some(Conclusion::Worse) => "Keep the seed: the winner is worse on held-out rows",
        Some(_)
            if result
                .test
                .as_ref()
                .is_some_and(|test| test.missing_rows > 0) =>
        {
            "Not proven: on held-out rows the difference could be chance, or down to missing rows"
        }
        Some(_) => "Not proven: on held-out rows the difference could be chance",
        // A requirement, or 0.3.7's rule of most rows won, can pick such a winner.
        None if !result.has_better_mean() => {
            "The winner scores no better than the seed on validation"
        }
        None => "The winner leads on validation, but is untested on held-out rows",
    }
}

pub fn why(reason: StopReason) -> &'static str {
    match reason {
        StopReason::Completed => "every row was scored",
        StopReason::MaxIterations => "the iteration limit was reached",
        StopReason::BudgetExhausted => "the budget is spent",
        StopReason::MaxCost => "the cost limit would pay for no more",
        StopReason::MaxDuration => "the time limit was reached",
        StopReason::TargetScore => "the target score was reached",
        StopReason::Patience => "patience ran out with no new best",
        StopReason::PerfectScore => "the validation score is perfect, so nothing can beat it",
        StopReason::NoProgress => {
            "nothing new is left to try: the train rows are all right, or the reflector repeats itself"
        }
        StopReason::Interrupted => "it was interrupted",
        StopReason::DegenerateSeed => "the seed's scores are degenerate",
        StopReason::ScoresOutOfRange => "the scores are out of range",
        StopReason::UnknownMetric => "a required metric is missing",
        StopReason::ReflectionFailures => "reflections keep failing",
        StopReason::UnusableReplies => "the reflector's replies are unusable",
        StopReason::RunnerOutage => "the runners are down",
        StopReason::Error => "of an error",
    }
}

fn scores(result: &RunResult, seed: Option<f64>, best: Option<f64>) -> String {
    if result.is_changed() {
        format!("seed {}, winner {}", score(seed), score(best))
    } else {
        format!("seed {}", score(seed))
    }
}

/// The gain, how sure it is, and what would settle it.
pub fn gain(comparison: &Comparison) -> String {
    let Some(gain) = comparison.gain else {
        return "No row can be compared: each lacks a score, or is one that the search could learn from.".into();
    };
    let mut words = format!("The gain is {gain:+.3}");
    if let Some([low, high]) = comparison.interval {
        words += &format!(", with a 95% paired confidence interval of {low:+.3} to {high:+.3}");
    }
    words += ".";
    if comparison.left_out > 0 {
        let rows = count(comparison.left_out, "row");
        words +=
            &format!(" That leaves out {rows} with no score, or that the search could learn from.");
    }
    if comparison.missing_rows > 0 {
        let rows = count(comparison.missing_rows, "row");
        words += &format!(
            " The verdict allows for {rows} with no usable score, which could have gone either way."
        );
    }
    if let Some(margin) = &comparison.margin {
        words += &match comparison.interval {
            _ if margin.is_proven => {
                format!(" It is proven to be no more than {} worse", margin.size)
            }
            Some([_, high]) if high < -margin.size => {
                format!(" It is more than {} worse", margin.size)
            }
            _ => format!(" It may be more than {} worse", margin.size),
        };
        if let Some(least) = margin
            .least_gain
            .filter(|least| comparison.interval.is_some_and(|[low, _]| low != *least))
        {
            words += &format!(
                ". Allowing for the number of models, and for any failed calls, the gain could be {least:+.3}"
            );
        }
        words += ".";
        words.extend(
            margin
                .rows_to_settle
                .map(|rows| format!(" About {rows} test rows would settle it.")),
        );
    } else if let Some(rows) = comparison.rows_to_settle {
        words += &format!(" If the difference is real, about {rows} rows would settle it.");
    }
    words
}

pub fn noise(noise: &Noise) -> String {
    format!(
        "Over {} repeats, the score changed on {:.0}% of the rows, with a standard deviation of {:.3} within a row.",
        noise.repeats,
        100.0 * noise.varying_share,
        noise.deviation
    )
}

pub fn row_errors(errors: &ErrorCounts) -> Option<String> {
    let (rows, failed) = (count(errors.rows, "row error"), errors.failed_rows);
    if errors.rows == 0 {
        return None;
    }
    Some(match errors.scorer_failures {
        0 => format!("It had {rows} ({failed} with no whole answer, and so the worst score)."),
        unscored => format!(
            "It had {rows} ({} with no whole answer, and so the worst score, and {unscored} on which the scorer failed, and so no score).",
            failed - unscored
        ),
    })
}

fn test_sentences(result: &RunResult, test: &Comparison) -> Vec<String> {
    let scores = scores(result, test.seed_score, test.best_score);
    let gain = if result.is_changed() {
        format!(" {}", gain(test))
    } else {
        String::new()
    };
    let mut sentences = vec![format!(
        "Test ({}): {scores}.{gain}",
        count(test.rows, "row")
    )];
    if test.reused {
        sentences.push(
            "These test rows were used before, for an earlier winner of this run. The more often they are, the less they prove.".into(),
        );
    }
    // The length is the same on any rows.
    let mut on_test_rows = test.best_metrics.clone();
    on_test_rows.remove(CHARS);
    let on_test_rows = metrics(&test.seed_metrics, &on_test_rows, &result.requirements);
    sentences.extend(on_test_rows.map(|metrics| metrics.replacen("Metrics", "Test metrics", 1)));
    if !test.unmet_requirements.is_empty() {
        sentences.push(format!(
            "On the test rows it misses {}, or could on the rows that have no score.",
            test.unmet_requirements.join(" and ")
        ));
    }
    sentences.extend(test.noise.as_ref().map(noise));
    if result.breakdown.alignment.is_none() {
        sentences.extend(test.labels.iter().flat_map(label_words::accuracy));
    }
    sentences
}

fn untested_sentence(result: &RunResult) -> String {
    let mut sentence =
        "The validation gain is optimistic, because the winner was picked on those rows."
            .to_string();
    if let Some(gain) = result.estimated_gain {
        sentence += &format!(" Allowing for that, expect about {gain:+.3}.");
    }
    sentence
        + if result.test_pending {
            " The run ended before its test split was scored, and a resume scores it."
        } else {
            " A test split would measure it."
        }
}

/// What a much longer winner adds to the cost of a row.
fn growth(result: &RunResult) -> Option<String> {
    let of_both = |name| {
        result
            .seed_metrics
            .get(name)
            .zip(result.best_metrics.get(name))
    };
    let (&before, &after) = of_both(CHARS)?;
    if result.fixed_tasks || after < (MUCH_LONGER * before).max(before + NOTABLE_CHARS) {
        return None;
    }
    let price = match of_both(COST).filter(|(before, _)| **before > 0.0) {
        Some((before, after)) => format!(
            "1,000 rows cost {} in place of {}",
            dollars(1000.0 * after),
            dollars(1000.0 * before)
        ),
        None => format!(
            "each row pays for about {:.0} more input tokens",
            (after - before) / CHARS_PER_TOKEN
        ),
    };
    Some(format!(
        "The winner has {after} characters against the seed's {before}, so {price}."
    ))
}

/// How the winner did against the seed.
fn against_the_seed(result: &RunResult) -> Vec<String> {
    let mut sentences = Vec::new();
    if result.best_score.is_some() {
        let direction = if result.higher_is_better {
            ""
        } else {
            " Lower is better."
        };
        let scores = scores(result, result.seed_score, result.best_score);
        let name = if result.fixed_tasks {
            "Score"
        } else {
            "Validation"
        };
        sentences.push(format!(
            "{name}: {scores}.{direction} The seed is the text that you started with."
        ));
        sentences.extend(label_words::metric(&result.breakdown));
        sentences.extend(metrics(
            &result.seed_metrics,
            &result.best_metrics,
            &result.requirements,
        ));
        let (of_seed, of_best) = (
            result.seed_unreadable_outputs,
            result.best_unreadable_outputs,
        );
        if of_seed + of_best > 0 {
            let winner = if result.is_changed() {
                format!(", and {of_best} of the winner's")
            } else {
                String::new()
            };
            sentences.push(format!(
                "Unreadable, and so scored 0: {of_seed} of the seed's outputs{winner}. {UNREADABLE}"
            ));
        }
        let unmet = &result.unmet_on_validation;
        if !unmet.is_empty() {
            sentences.push(format!(
                "The winner comes nearest, but misses {}.",
                unmet.join(" and ")
            ));
        } else if !result.requirements.is_empty() {
            sentences.push(format!(
                "On these rows the winner meets {}.",
                result.requirements.join(" and ")
            ));
        }
    }
    if let Some(test) = &result.test {
        sentences.extend(test_sentences(result, test));
    } else if result.is_changed() && !result.fixed_tasks {
        sentences.push(untested_sentence(result));
    }
    sentences
}

pub fn sentences(result: &RunResult) -> Vec<String> {
    let mut sentences = match &result.decision {
        Some(decision) => model_words::sentences(result, decision),
        None => against_the_seed(result),
    };
    sentences.extend(label_words::sentences(&result.breakdown));
    sentences.extend(growth(result));
    if let Some(shorter) = &result.shorter_alternative {
        let chars = result.best_metrics.get(CHARS).copied().unwrap_or_default();
        sentences.push(format!("Candidate {} has {} characters against the winner's {chars}, and at {} it is as good within the noise. Its text is in the report.", shorter.id, shorter.chars, score(Some(shorter.score))));
    }
    if let Some(reason) = result.stop_reason {
        let all = result.usage.metric_calls();
        sentences.push(format!(
            "The run stopped after {} (each scores one prompt on one row), because {}.",
            count(all, "metric call"),
            why(reason)
        ));
        let outside = all.saturating_sub(result.budget.used_metric_calls);
        if outside > 0 {
            let test = if result.test.is_some() || result.models.is_some() {
                "the test, and "
            } else {
                ""
            };
            sentences.push(format!(
                "The budget does not count {outside} of those, as it leaves out {test}any call that was tried again or cut short."
            ));
        }
    }
    let errors = &result.errors;
    sentences.extend(row_errors(errors));
    if errors.reflections > 0 {
        sentences.push(format!(
            "{} gave no new version of the text.",
            count(errors.reflections, "reflection")
        ));
    }
    if result.copied_passage.is_some() {
        sentences.push("The winner copies a long passage from a training row.".into());
    }
    sentences
}
