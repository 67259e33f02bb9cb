//! What a result says of labels, fields and a judge's agreement, in words.

use super::verdict::score;
use crate::results::{Agreement, Alignment, Breakdown, LabelBreakdown, LabelScores, Measure};
use crate::text::{count, excerpt};

const LABELS_SHOWN: usize = 8;
const CONFUSIONS_SHOWN: usize = 5;
const DISAGREEMENTS_SHOWN: usize = 20;
const ID_CHARS: usize = 40;

pub fn percent(share: Option<f64>) -> String {
    share.map_or("none".into(), |share| format!("{:.0}%", 100.0 * share))
}

/// The first few, and how many more there are.
fn listed(mut parts: Vec<String>, most: usize) -> String {
    if parts.len() > most {
        let more = format!("and {} more", parts.len() - most);
        parts.splice(most.., [more]);
    }
    parts.join(", ")
}

pub fn accuracy(labels: &LabelBreakdown) -> Vec<String> {
    if labels.accuracy.is_empty() {
        return Vec::new();
    }
    let accuracy = labels.accuracy.iter();
    let parts = accuracy.map(|one| {
        format!(
            "{} {} of {}",
            one.label,
            percent(Some(one.accuracy)),
            one.rows
        )
    });
    let mut lines = vec![format!(
        "Accuracy by label, worst first: {}.",
        listed(parts.collect(), LABELS_SHOWN)
    )];
    let shown = labels.confusions.iter().take(CONFUSIONS_SHOWN);
    let parts = Vec::from_iter(
        shown.map(|one| format!("{} as {:?} ({})", one.expected, one.got, one.count)),
    );
    if !parts.is_empty() {
        lines.push(format!("Commonest confusions: {}.", parts.join(", ")));
    }
    lines
}

pub fn metric(breakdown: &Breakdown) -> Option<String> {
    (breakdown.metric != "mean").then(|| {
        format!(
            "Each score is {}, over all of its rows together.",
            breakdown.metric
        )
    })
}

fn loss(label: &LabelScores) -> Option<String> {
    let (rate, seed, name) = (label.worse?, label.seed?, &label.name);
    let (before, after) = match rate {
        "recall" => (seed.recall, label.best.recall),
        _ => (seed.precision, label.best.precision),
    };
    Some(match before {
        Some(_) => format!(
            "the {rate} of {name:?} fell from {} to {}",
            percent(before),
            percent(after)
        ),
        None => format!("{name:?} is now given wrongly"),
    })
}

fn f1(label: &LabelScores) -> String {
    let before = label
        .seed
        .and_then(|seed| seed.f1)
        .filter(|f1| Some(*f1) != label.best.f1);
    let before = before.map_or(String::new(), |f1| format!(" (was {f1:.2})"));
    format!("{} {:.2}{before}", label.name, label.best.f1.unwrap_or(0.0))
}

pub fn sentences(breakdown: &Breakdown) -> Vec<String> {
    let mut sentences = Vec::from_iter(
        breakdown
            .too_few_rows
            .iter()
            .map(|one| format!("The requirement {}.", one.reason())),
    );
    if let Some(alignment) = &breakdown.alignment {
        sentences.extend(of_alignment(alignment));
        return sentences;
    }
    let losses = Vec::from_iter(breakdown.scores().iter().filter_map(loss));
    if !losses.is_empty() {
        sentences.push(format!("Clearly worse: {}.", losses.join("; ")));
    }
    let present = breakdown
        .scores()
        .iter()
        .filter(|label| label.best.f1.is_some());
    let (expected, invented): (Vec<_>, Vec<_>) = present.partition(|label| label.rows > 0);
    let noun = if breakdown.by_field.is_some() {
        "field"
    } else {
        "label"
    };
    if !expected.is_empty() && (breakdown.by_field.is_some() || breakdown.metric != "mean") {
        let parts = expected.into_iter().map(f1).collect();
        sentences.push(format!(
            "F1 by {noun}, worst first: {}.",
            listed(parts, LABELS_SHOWN)
        ));
    }
    if !invented.is_empty() && breakdown.by_field.is_some() {
        let names = invented
            .iter()
            .map(|field| format!("{:?}", field.name))
            .collect();
        sentences.push(format!(
            "Invented fields, which no row expects: {}.",
            listed(names, LABELS_SHOWN)
        ));
    }
    sentences
}

fn with_interval(measure: &Measure, written: fn(Option<f64>) -> String) -> String {
    let interval = measure
        .interval
        .map(|ends| ends.map(|end| written(Some(end))));
    let interval = interval.map_or(String::new(), |[low, high]| format!(" ({low} to {high})"));
    format!("{}{interval}", written(measure.value))
}

fn of_agreement(lead: &str, agreement: &Agreement) -> String {
    format!(
        "{lead}: kappa {}. The judge passes {} of the {} that the person failed, and fails {} of the {} that the person passed.",
        with_interval(&agreement.kappa, score),
        with_interval(&agreement.false_passes, percent),
        count(agreement.false_passes.rows, "output"),
        with_interval(&agreement.false_fails, percent),
        agreement.false_fails.rows,
    )
}

fn of_alignment(alignment: &Alignment) -> Vec<String> {
    let Alignment {
        seed,
        best,
        disagreements,
        ..
    } = alignment;
    let mut sentences = Vec::from_iter(seed.iter().map(|seed| of_agreement("Before", seed)));
    sentences.push(of_agreement(
        if seed.is_some() { "After" } else { "Agreement" },
        best,
    ));
    let rows = count(best.kappa.rows, "row");
    sentences.push(match best.kappa.interval {
        _ if !alignment.held_out => format!("Those figures are from the {rows} that picked the rubric, and so prove nothing."),
        Some([low, _]) if low > 0.0 => "The ranges are 95% confidence intervals.".into(),
        _ => format!("These {rows} do not prove that the judge agrees with the person any more than by chance."),
    });
    let row = |one: &crate::results::Disagreement| {
        format!("{} (the person: {})", excerpt(&one.id, ID_CHARS), one.human)
    };
    if !disagreements.is_empty() {
        sentences.push(format!(
            "Judge and person still disagree on {}: {}.",
            count(disagreements.len(), "row"),
            listed(disagreements.iter().map(row).collect(), DISAGREEMENTS_SHOWN)
        ));
    }
    sentences
}
