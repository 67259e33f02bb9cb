//! A metric of the whole set, and requirements on labels, checked against the labels that the rows have.

use super::{Plan, ScorerSpec};
use crate::data::{Dataset, Rows};
use crate::error::{Result, refuse};
use crate::evaluate::LabelReader;
use crate::flag::{EXPECTED_FIELD, METRIC, REQUIRE, SCORER};
use crate::search::{
    BestRule, LabelCounts, LabelResult, MetricRules, Rate, Requirement, Rules, SetMetric,
};
use crate::task::Task;
use crate::text::excerpt;
use std::sync::Arc;

fn expected(reader: &LabelReader, rows: &Rows) -> Vec<LabelResult> {
    rows.iter().map(|row| reader.expected(row)).collect()
}

/// The labels of each split that gets a score.
fn scored_splits(reader: &LabelReader, data: &Dataset) -> Vec<(String, LabelCounts)> {
    let scored = data
        .named()
        .into_iter()
        .skip(1)
        .filter(|(_, rows)| !rows.is_empty());
    let described = |name| match data.train.is_empty() {
        true => "the dataset".into(),
        false => format!("the {name} split"),
    };
    scored
        .map(|(name, rows)| (described(name), LabelCounts::of(&expected(reader, rows))))
        .collect()
}

fn check_label(asker: &str, label: &str, splits: &[(String, LabelCounts)]) -> Result<()> {
    if let Some((split, counts)) = splits
        .iter()
        .find(|(_, counts)| counts.get(label).hits == 0.0)
    {
        let known = Vec::from_iter(counts.iter().map(|(label, _)| format!("{label:?}")));
        refuse!(
            InvalidData,
            "{asker} names {label:?}, which no row of {split} expects. It has {}. Correct the name, or add rows.",
            excerpt(&known.join(", "), 600)
        );
    }
    Ok(())
}

fn check_metric(metric: &SetMetric, reader: &LabelReader, data: &Dataset) -> Result<()> {
    let (asker, splits) = (format!("{METRIC} {metric}"), scored_splits(reader, data));
    let with_one_label = splits.iter().find(|(_, counts)| counts.iter().count() < 2);
    match (metric, with_one_label) {
        (SetMetric::F1(label), _) => check_label(&asker, label, &splits),
        (SetMetric::Kappa, _) if !reader.has_one_label_a_row() => refuse!(
            InvalidOption,
            "{asker} needs one label for each row, and these rows have several labels or fields. Use macro-f1."
        ),
        (SetMetric::Kappa, Some((split, _))) => refuse!(
            InvalidData,
            "{asker} needs two labels or more, and every row of {split} has the same one. Add rows of another."
        ),
        _ => Ok(()),
    }
}

impl Plan {
    /// `None` unless the answers are labels or JSON fields.
    pub fn label_reader(&self, task: &Task, data: &Dataset) -> Result<Option<LabelReader>> {
        let built_in = match self.rows.scorer {
            ScorerSpec::None => return Ok(None),
            ScorerSpec::BuiltIn(kind) => Some(kind),
            _ => None,
        };
        let column = self.data.columns.expected();
        let reader = self
            .data
            .columns
            .label_reader(data, built_in, task.direction());
        let need_labels = |asker: &str| {
            refuse!(
                InvalidOption,
                "{asker} needs labels, and the column {column:?} does not hold a few short answers that recur. Name the column of labels with {EXPECTED_FIELD}, or give {SCORER} label or json."
            )
        };
        match (self.gates.metric(), &reader) {
            (Some(_), _) if !task.scorer.higher_is_better => refuse!(
                InvalidOption,
                "{METRIC} needs a scorer for which higher is better. Leave it out."
            ),
            (Some(metric), Some(reader)) => check_metric(metric, reader, data)?,
            (Some(metric), None) => need_labels(&format!("{METRIC} {metric}"))?,
            (None, _) => {}
        }
        // A scorer of the user's own may have a metric of such a name.
        let has_own_metrics = matches!(
            self.rows.scorer,
            ScorerSpec::Function(_) | ScorerSpec::Folder(_)
        );
        let mut required_rates = Vec::new();
        for required in self.gates.requirements() {
            let Some((_, label)) = Rate::named(&required.metric) else {
                continue;
            };
            let asker = format!("{REQUIRE} {required}");
            let checked = match &reader {
                Some(reader) => check_label(&asker, label, &scored_splits(reader, data)),
                None => need_labels(&asker),
            };
            match checked {
                Ok(()) if !(0.0..=1.0).contains(&required.bound) => {
                    refuse!(
                        InvalidOption,
                        "{asker} needs a share from 0 to 1, such as 0.9."
                    )
                }
                Ok(()) => required_rates.push(required.metric),
                Err(_) if has_own_metrics => {}
                Err(error) => return Err(error),
            }
        }
        Ok(reader.map(|reader| reader.requiring(required_rates)))
    }

    /// What is known before any call of the requirements that will rest on too few rows.
    pub fn too_few_rows(&self, data: &Dataset, reader: &LabelReader) -> Vec<String> {
        let Some((split, counts)) = scored_splits(reader, data).pop() else {
            return Vec::new();
        };
        let mut required = self.gates.requirements();
        required.retain(|required| reader.required_rates.contains(&required.metric));
        let warning = |required: &Requirement| {
            let (_, label) = Rate::named(&required.metric)?;
            let (rows, needed) = (counts.get(label).hits as usize, required.rows_needed());
            (rows < needed).then(|| format!(
                "it takes {needed} rows of {label:?} to tell whether {required} is met, and {split} has {rows}. Add some, or it will count as unmet."
            ))
        };
        required.iter().filter_map(warning).collect()
    }

    pub(super) fn add_label_rules(&self, rules: &mut Rules, data: &Dataset, reader: &LabelReader) {
        for required in &mut rules.requirements {
            required.is_of_label = reader.required_rates.contains(&required.metric);
        }
        if let Some(metric) = self.gates.metric() {
            let [train, validation] =
                [&data.train, &data.validation].map(|rows| expected(reader, rows));
            let metric = match metric {
                SetMetric::MacroF1 if reader.reads_fields() => SetMetric::MacroF1OfFields,
                other => other.clone(),
            };
            rules.metric = Some(Arc::new(MetricRules::new(metric, &train, &validation)));
            // Counting rows won, and favouring a front runner, go by a mean.
            rules.best = BestRule::Mean;
            rules.favour_front_runner = false;
        }
    }
}
