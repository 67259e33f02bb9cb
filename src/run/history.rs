//! A run's past, rebuilt by replaying its journal.

use crate::error::{Result, refuse};
use crate::log::{Opened, Outputs, Record, Start, Totals};
use crate::search::{Cell, Ending, Measurement, Promotion, State, Status, Step};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct History {
    pub folder: PathBuf,
    pub journal: Opened,
    pub start: Start,
    /// As the last resume left them.
    pub options: Map<String, Value>,
    /// It still holds the events that the replay gave.
    pub state: State,
    pub outputs: Outputs,
    pub totals: Totals,
    pub scorer_fingerprint: Option<crate::log::Fingerprint>,
    /// Every result that the scorer gave.
    pub scores: Vec<(Cell, Arc<Measurement>)>,
    /// How the run ended, unless it was killed.
    pub ending: Option<Ending>,
    pub server: ServerState,
}

/// What the server is known to have.
#[derive(Clone, Default)]
pub struct ServerState {
    pub delivered: u64,
    pub ever_ended: bool,
    pub closed: bool,
    /// The status of the latest ending has reached it.
    pub knows_ending: bool,
    /// With no version id, the request was sent and its outcome is unknown.
    pub promotion: Option<Promotion>,
}

impl History {
    pub fn open(folder: &Path) -> Result<Self> {
        let mut journal = Opened::new(folder)?;
        let Some((Record::Start(start), _)) = journal.reader.next()? else {
            refuse!(
                CannotResume,
                "the run in {} was stopped before it began, and nothing was spent. Start a new run.",
                folder.display()
            );
        };
        let mut history = Self {
            folder: folder.into(),
            journal,
            options: start.options.clone(),
            state: State::new(
                start.rules.clone(),
                start.limits.clone(),
                start.seed.clone(),
            ),
            start: *start,
            outputs: Outputs::default(),
            totals: Totals::default(),
            scorer_fingerprint: None,
            scores: Vec::new(),
            ending: None,
            server: ServerState::default(),
        };
        while let Some((record, place)) = history.journal.reader.next()? {
            history
                .replay(&record)
                .map_err(|cause| history.journal.reader.damaged(cause))?;
            history.totals.add(&record);
            history.outputs.index(record, Some(place));
        }
        history
            .outputs
            .read_from(&folder.join(crate::log::JOURNAL_FILE));
        Ok(history)
    }

    fn replay(&mut self, record: &Record) -> std::result::Result<(), String> {
        let server = &mut self.server;
        match record {
            Record::Start(_) => return Err("the run starts twice".into()),
            Record::Step(step) => {
                self.ending = if let Step::End(ending) = step {
                    Some(ending.clone())
                } else {
                    None
                };
                server.ever_ended |= self.ending.is_some();
                server.knows_ending = false;
                if let Step::Measured { cell, measurement } = step
                    && !measurement.failed()
                {
                    self.scores.push((*cell, measurement.clone()));
                }
                self.state.apply(step).map_err(|cause| cause.to_string())?;
            }
            Record::Answered { .. } | Record::Noted { .. } | Record::Unscored(_) => {}
            Record::Options(options) => self.options.clone_from(options),
            Record::Scorer(fingerprint) => self.scorer_fingerprint = Some(fingerprint.clone()),
            Record::Delivered(sequence) => server.delivered = *sequence,
            Record::StatusSent(status) => {
                server.closed = *status != Status::Running;
                server.knows_ending = server.closed;
            }
            Record::PromotionIntent(candidate) => {
                server.promotion = Some(Promotion {
                    candidate: candidate.clone(),
                    prompt_version_id: None,
                });
            }
            Record::PromotionRefused => server.promotion = None,
            Record::Promoted(promotion) => server.promotion = Some(promotion.clone()),
        }
        Ok(())
    }
}
