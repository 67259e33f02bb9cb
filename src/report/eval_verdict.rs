//! An eval's result in words, shared by the terminal and both reports.

use super::{label_words, verdict};
use crate::results::{Conclusion, EvalResult};
use crate::search::{Metrics, Status};
use crate::text::count;

pub fn headline(result: &EvalResult) -> String {
    let headline = match &result.comparison {
        _ if result.status == Status::Failed => "The eval failed",
        _ if result.status != Status::Succeeded => "The eval is unfinished",
        None => return format!("Score: {}", verdict::score(result.score)),
        Some(comparison) => match comparison.verdict {
            Conclusion::Better => "The candidate beats the baseline",
            _ if comparison
                .margin
                .as_ref()
                .is_some_and(|margin| margin.is_proven) =>
            {
                "The candidate is proven to be within the margin of the baseline"
            }
            Conclusion::Worse => "Keep the baseline: the candidate is worse",
            _ if comparison.missing_rows > 0 => {
                "Not proven: the difference from the baseline could be chance, or down to missing rows"
            }
            _ => "Not proven: the difference from the baseline could be chance",
        },
    };
    headline.into()
}

pub fn sentences(result: &EvalResult) -> Vec<String> {
    let mut sentences = Vec::new();
    if let Some(score) = result.score {
        let mut sentence = format!(
            "It scores {score:.3} on {}",
            count(result.scored_rows, "row")
        );
        if let Some([low, high]) = result.interval {
            sentence += &format!(", with a 95% confidence interval of {low:.3} to {high:.3}");
        }
        sentence += if result.higher_is_better {
            "."
        } else {
            ". Lower is better."
        };
        sentences.push(sentence);
        sentences.extend(label_words::metric(&result.breakdown));
    }
    if let Some(reason) = result.stop_reason {
        let rows = count(result.total_rows, "row");
        sentences.push(format!(
            "It stopped short of its {rows}, because {}.",
            verdict::why(reason)
        ));
    }
    if result.skipped_rows > 0 {
        sentences.push(format!(
            "The scorer skipped {}.",
            count(result.skipped_rows, "row")
        ));
    }
    if result.unreadable_outputs > 0 {
        sentences.push(format!(
            "{} scored 0 as unreadable, and not as wrong. {}",
            count(result.unreadable_outputs, "output"),
            verdict::UNREADABLE
        ));
    }
    let mut baseline_metrics = &Metrics::new();
    if let Some(comparison) = &result.comparison {
        baseline_metrics = &comparison.seed_metrics;
        sentences.push(format!(
            "The baseline scores {}. {}",
            verdict::score(comparison.seed_score),
            verdict::gain(comparison)
        ));
    }
    sentences.extend(verdict::metrics(
        baseline_metrics,
        &result.metrics,
        &result.requirements,
    ));
    if !result.requirements.is_empty() && result.unmet_requirements.is_empty() {
        sentences.push(format!("It meets {}.", result.requirements.join(" and ")));
    }
    sentences.extend(result.noise.as_ref().map(verdict::noise));
    if result.breakdown.alignment.is_none() {
        sentences.extend(result.labels.iter().flat_map(label_words::accuracy));
    }
    sentences.extend(label_words::sentences(&result.breakdown));
    sentences.extend(verdict::row_errors(&result.errors));
    sentences
}
