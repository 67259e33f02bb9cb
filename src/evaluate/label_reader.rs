//! Which labels, or which fields of a JSON answer, an output got right.

use super::json_match::fields_compared;
use super::{BuiltInScorer, members};
use crate::answer::{Labels, stated};
use crate::data::verdicts::{FAIL, PASS};
use crate::data::{Dataset, Row, chat, labels};
use crate::json;
use crate::search::{Blame, Direction, LabelCounts, LabelResult, Measured, Measurement, Rate};
use serde_json::Value;
use std::collections::BTreeSet;

enum Answers {
    Labels(Labels),
    Fields,
    /// A person's. The output is what was judged, so only the score tells the judge's verdict.
    Verdicts,
}

pub struct LabelReader {
    answers: Answers,
    expected_column: String,
    direction: Direction,
    /// Metrics such as `recall[spam]`, which each row then has its part in.
    pub required_rates: Vec<String>,
}

fn expected_in(row: &Row, column: &str) -> Value {
    chat::expected_answer(&row.value, row.value.get(column).map(|_| column))
}

impl LabelReader {
    /// `None` unless the expected answers are labels, or are scored as JSON.
    pub fn new(
        data: &Dataset,
        expected_column: &str,
        scorer: Option<BuiltInScorer>,
        direction: Direction,
    ) -> Option<Self> {
        let rows = data.named().map(|(_, rows)| rows.clone()).concat();
        let answers = match scorer {
            Some(BuiltInScorer::Json) => Answers::Fields,
            _ if scorer == Some(BuiltInScorer::Label)
                || labels(&rows, expected_column).is_some() =>
            {
                let cells = rows
                    .iter()
                    .map(|row| members(&expected_in(row, expected_column)));
                Answers::Labels(Labels::of(&cells.collect()))
            }
            _ => return None,
        };
        Some(Self {
            answers,
            expected_column: expected_column.into(),
            direction,
            required_rates: Vec::new(),
        })
    }

    pub fn of_verdicts(human_field: &str) -> Self {
        Self {
            answers: Answers::Verdicts,
            expected_column: human_field.into(),
            direction: Direction::Higher,
            required_rates: Vec::new(),
        }
    }

    pub fn requiring(self, required_rates: Vec<String>) -> Self {
        Self {
            required_rates,
            ..self
        }
    }

    pub fn reads_fields(&self) -> bool {
        matches!(self.answers, Answers::Fields)
    }

    pub fn has_one_label_a_row(&self) -> bool {
        match &self.answers {
            Answers::Labels(labels) => !labels.are_sets,
            Answers::Fields => false,
            Answers::Verdicts => true,
        }
    }

    /// The result that the row would have, if it were answered rightly.
    pub fn expected(&self, row: &Row) -> LabelResult {
        let [_, best] = self.read(row, Measured::Abstained, || None).extremes();
        best
    }

    /// The scorer has the last word: its best score gives every expected label, and its worst cannot.
    pub fn read(
        &self,
        row: &Row,
        measured: Measured,
        output: impl FnOnce() -> Option<Value>,
    ) -> LabelResult {
        let expected = expected_in(row, &self.expected_column);
        let score = match measured {
            Measured::Scored(score) => Some(score),
            Measured::Failed(_) | Measured::Abstained => None,
        };
        let output = || score.and_then(|_| output());
        let is_right = score == Some(self.direction.perfect());
        let (expected, given) = match &self.answers {
            Answers::Fields => {
                let mut result = fields_compared(output().as_ref(), &expected);
                // For all that is known of a row with no score, each field had a wrong value.
                if matches!(
                    measured,
                    Measured::Abstained | Measured::Failed(Blame::Scorer)
                ) {
                    result.extras.clone_from(&result.misses);
                }
                return result;
            }
            Answers::Verdicts => {
                let judges = if (expected == PASS) == is_right {
                    PASS
                } else {
                    FAIL
                };
                let given = BTreeSet::from_iter(score.map(|_| judges.to_string()));
                (BTreeSet::from_iter(members(&expected)), given)
            }
            Answers::Labels(labels) => {
                let expected = labels.in_cell(&members(&expected));
                let mut given = expected.clone();
                if !is_right {
                    let said = output().map(|output| stated(&json::as_text(&output), labels));
                    given = said.into_iter().flatten().collect();
                    let is_overruled = given == expected && score == Some(self.direction.worst());
                    if is_overruled || (given.len() > 1 && !labels.are_sets) {
                        given.clear();
                    }
                }
                (expected, given)
            }
        };
        LabelResult {
            hits: expected.intersection(&given).cloned().collect(),
            misses: expected.difference(&given).cloned().collect(),
            extras: given.difference(&expected).cloned().collect(),
        }
    }

    /// Adds the row's labels to its measurement, and its part in each rate that is required.
    pub fn annotate(
        &self,
        measurement: &mut Measurement,
        row: &Row,
        output: impl FnOnce() -> Option<Value>,
    ) {
        let result = self.read(row, measurement.measured, output);
        let has_score = !measurement.scorer_failed() && measurement.measured != Measured::Abstained;
        for name in self.required_rates.iter().filter(|_| has_score) {
            let part = Rate::named(name)
                .and_then(|(rate, label)| rate.of(LabelCounts::of([&result]).get(label)));
            if let Some(part) = part {
                measurement.metrics.entry(name.clone()).or_insert(part);
            }
        }
        measurement.labels = Some(result);
    }
}
