//! A run over several models is a series of parts in one journal. Each part is a run of its own, on one model.

use super::{Purpose, Replay, RunRecord, Totals};
use crate::data::{Dataset, Row, Rows, USUAL_EXPECTED_FIELD};
use crate::json;
use crate::search::{CandidateId, Ending, Evaluation, Spent, Status, Validated};
use std::sync::Arc;

pub struct Part {
    pub purpose: Purpose,
    pub model: String,
    pub replay: Replay,
}

impl Part {
    /// `whole` is the record of the run that it is a part of.
    pub fn record<'a>(&'a self, whole: &RunRecord<'a>) -> RunRecord<'a> {
        let replay = &self.replay;
        RunRecord {
            task: &replay.start.task,
            state: &replay.state,
            outputs: &replay.outputs,
            totals: replay.totals.clone(),
            ending: replay.ending.as_ref(),
            prices_date: replay.prices_date.as_deref(),
            ..*whole
        }
    }

    fn ending(&self, status: Status) -> Option<&Ending> {
        self.replay
            .ending
            .as_ref()
            .filter(|ending| ending.status == status)
    }

    pub fn is_done(&self) -> bool {
        self.ending(Status::Succeeded).is_some()
    }

    /// A model whose search and test are both done.
    pub fn is_searched(&self) -> bool {
        self.purpose == Purpose::Search && self.is_done()
    }

    /// Why it failed, if it was the model's calls that did.
    pub fn dropped_for(&self) -> Option<&str> {
        let ending = self
            .ending(Status::Failed)
            .filter(|_| self.purpose == Purpose::Search)?;
        ending
            .error
            .as_deref()
            .filter(|_| ending.seed_fault == Some(crate::search::ErrorSource::Candidate))
    }

    pub fn best(&self) -> Option<&Arc<Validated>> {
        self.replay.state.frontier().best()
    }

    /// Of its best prompt.
    pub fn test(&self) -> Option<&Evaluation> {
        let best = self
            .best()
            .map_or(CandidateId::SEED, |best| best.candidate.id);
        self.replay.state.test_result(best)
    }

    /// What today's model is asked for its answers: every row, as the test rows of an eval.
    pub fn rows_to_answer(data: &Dataset) -> Dataset {
        Dataset {
            test: data.named().map(|(_, rows)| rows.clone()).concat(),
            grouping: data.grouping.clone(),
            ..Dataset::default()
        }
    }

    /// The rows with this part's outputs as their expected answers. A row that got none is left out.
    pub fn with_answers(&self, data: &Dataset) -> Dataset {
        let mut results = self.test().into_iter().flat_map(|test| &test.rows);
        let mut answered = |row: &Arc<Row>| {
            let result = results
                .next()
                .filter(|result| result.measurement.error.is_none())?;
            let output = json::optional_text(&self.replay.outputs.answer(result.cell)?.output)?;
            let expected = serde_json::json!({ USUAL_EXPECTED_FIELD: output.trim() });
            (!output.trim().is_empty()).then(|| {
                Row::new(
                    row.id.clone(),
                    json::merged(row.value.clone(), expected),
                    row.origin,
                )
            })
        };
        let [train, validation, test]: [Rows; 3] = data
            .named()
            .map(|(_, rows)| rows.iter().filter_map(&mut answered).collect());
        Dataset {
            unanswered: data.test.len() - test.len(),
            train,
            validation,
            test,
            ..data.clone()
        }
    }
}

/// What these parts have used together.
pub fn used_by<'a>(parts: impl IntoIterator<Item = &'a Part>) -> (Totals, Spent) {
    let (mut totals, mut spent, mut has_answers) = (Totals::default(), Spent::default(), false);
    for Part {
        purpose, replay, ..
    } in parts
    {
        let mut own = replay.totals.clone();
        // Scoring today's answers calls no model again.
        if has_answers && *purpose == Purpose::Today {
            totals.unscored_rows -= own.rows.min(totals.unscored_rows);
            (own.task, own.rows) = Default::default();
        }
        if *purpose == Purpose::Answers {
            (own.scorer, totals.unscored_rows) = (Default::default(), own.rows);
        }
        has_answers |= *purpose == Purpose::Answers;
        totals.add_part(&own);
        spent.add(replay.state.budget().spent);
    }
    (totals, spent)
}
