//! A run's past, rebuilt by replaying its journal.

use crate::engine::Totals;
use crate::error::{Result, refuse};
use crate::log::journal::{Journal, Record, Start, damaged};
use crate::search::{Ending, Event, Promotion, Search, Status, Step};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

pub struct History {
    pub folder: PathBuf,
    pub journal: Journal,
    pub start: Start,
    /// As the last resume left them.
    pub options: Map<String, Value>,
    pub search: Search,
    pub events: Vec<Event>,
    pub totals: Totals,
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
        let (journal, records) = tokio::task::block_in_place(|| Journal::open(folder))?;
        let mut records = records.into_iter();
        let Some(Record::Start(start)) = records.next() else {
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
            search: Search::new(
                start.rules.clone(),
                start.limits.clone(),
                start.seed.clone(),
            ),
            start: *start,
            events: Vec::new(),
            totals: Totals::default(),
            ending: None,
            server: ServerState::default(),
        };
        for (record, line) in records.zip(3..) {
            history
                .replay(record)
                .map_err(|cause| damaged(folder, line, &cause))?;
        }
        history.events = history.search.take_events();
        Ok(history)
    }

    fn replay(&mut self, record: Record) -> std::result::Result<(), String> {
        let server = &mut self.server;
        match record {
            Record::Start(_) => return Err("the run starts twice".into()),
            Record::Step(step) => {
                self.ending = if let Step::End(ending) = &step {
                    Some(ending.clone())
                } else {
                    None
                };
                server.ever_ended |= self.ending.is_some();
                server.knows_ending = false;
                self.totals.add(&step);
                self.search.apply(step).map_err(|cause| cause.to_string())?;
            }
            Record::Options(options) => self.options = options,
            Record::Unscored(outcome) => self.totals.add_usage(&outcome),
            Record::Delivered(sequence) => server.delivered = sequence,
            Record::StatusSent(status) => {
                (server.closed, server.knows_ending) =
                    (status != Status::Running, status != Status::Running)
            }
            Record::PromotionIntent(candidate) => {
                server.promotion = Some(Promotion {
                    candidate,
                    prompt_version_id: None,
                })
            }
            Record::PromotionRefused => server.promotion = None,
            Record::Promoted(promotion) => server.promotion = Some(promotion),
        }
        Ok(())
    }
}
