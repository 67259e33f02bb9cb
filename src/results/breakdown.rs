//! What a run's result and an eval's both say of labels.

use super::alignment::Alignment;
use super::by_label::{LabelScores, label_scores};
use super::labels::labelled;
use super::requirements::TooFewRows;
use crate::record::RunRecord;
use crate::search::Evaluation;
use serde::Serialize;
use ts_rs::TS;

#[derive(Debug, Default, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct Breakdown {
    /// What every score means: `mean`, or a metric of the whole set, such as `macro-f1`.
    pub metric: String,
    /// If the answers are labels, lowest F1 first. A run gives them for its test rows, or else its validation rows.
    pub by_label: Option<Vec<LabelScores>>,
    /// The same for each field, under the `json` scorer.
    pub by_field: Option<Vec<LabelScores>>,
    /// These also count as unmet.
    pub too_few_rows: Vec<TooFewRows>,
    /// Present if the rows have a person's verdicts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub alignment: Option<Alignment>,
    /// The results that all this is of: the seed's or the baseline's, and the winner's or the candidate's.
    #[serde(skip)]
    pub results: [Option<Evaluation>; 2],
}

impl Breakdown {
    pub(super) fn of(
        record: &RunRecord,
        old: Option<&Evaluation>,
        new: Option<&Evaluation>,
    ) -> Self {
        let rules = record.state.rules();
        let metric = rules.metric.as_ref();
        let mut breakdown = Self {
            metric: metric.map_or("mean".into(), |rules| rules.metric.to_string()),
            results: [old.cloned(), new.cloned()],
            ..Self::default()
        };
        let (Some(reader), Some(new)) = (record.labels, new) else {
            return breakdown;
        };
        let (before, after) = (old.map(|old| labelled(record, old)), labelled(record, new));
        let scores = Some(label_scores(before.as_deref(), &after));
        if reader.reads_fields() {
            breakdown.by_field = scores;
        } else {
            breakdown.by_label = scores;
        }
        breakdown.too_few_rows = TooFewRows::among(&rules.requirements, &after);
        breakdown.alignment = Alignment::of(record, old, new);
        breakdown
    }

    pub fn scores(&self) -> &[LabelScores] {
        (self.by_label.as_deref().or(self.by_field.as_deref())).unwrap_or_default()
    }

    /// Why a requirement cannot be told, if it cannot.
    pub fn too_few(&self, requirement: &str) -> Option<String> {
        let found = self
            .too_few_rows
            .iter()
            .find(|one| one.requirement == requirement);
        found.map(TooFewRows::reason)
    }
}
