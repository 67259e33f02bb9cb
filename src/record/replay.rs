//! A run's past, rebuilt by replaying its journal.

use super::lines::{Place, Reader, VERSION};
use super::{
    Fingerprint, JOURNAL_FILE, LockedJournal, Outputs, Part, PartStart, Record, Start, Totals,
    upgrade,
};
use crate::error::{Code, Error, Result};
use crate::options::values::JsonObject;
use crate::search::{Cell, Ending, Measurement, Promotion, State, Status, Step};
use std::path::Path;
use std::sync::Arc;

pub struct Replay {
    pub start: Start,
    /// As the last resume left them.
    pub options: JsonObject,
    /// It still holds the events that the replay gave.
    pub state: State,
    pub outputs: Arc<Outputs>,
    pub totals: Totals,
    pub scorer_fingerprint: Option<Fingerprint>,
    pub prices_date: Option<String>,
    /// Every result that the scorer gave.
    pub scores: Vec<(Cell, Arc<Measurement>)>,
    /// How the search ended, unless it was killed.
    pub ending: Option<Ending>,
    /// The same as its user saw it, if something went wrong after that.
    pub outcome: Option<Ending>,
    pub server: ServerState,
    /// A run over several models has these, and no steps of its own.
    pub parts: Vec<Part>,
    pub current_part: usize,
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

fn never_began(folder: &Path) -> Error {
    Code::CannotResume.error(format!(
        "the run in {} was stopped before it began, and nothing was spent. Start a new run.",
        folder.display()
    ))
}

impl Replay {
    /// Of a run that has yet to do anything.
    pub fn new(start: Start) -> Self {
        Self {
            options: start.options.clone(),
            state: State::new(
                start.rules.clone(),
                start.limits.clone(),
                start.seed.clone(),
            ),
            start,
            outputs: Arc::default(),
            parts: Vec::new(),
            current_part: 0,
            totals: Totals::default(),
            scorer_fingerprint: None,
            prices_date: None,
            scores: Vec::new(),
            ending: None,
            outcome: None,
            server: ServerState::default(),
        }
    }

    /// For a resume, which also gets the journal to go on with.
    pub fn lock(folder: &Path) -> Result<(Self, LockedJournal)> {
        let mut journal = LockedJournal::new(folder)?;
        Ok((Self::of_lines(&mut journal.reader, folder)?, journal))
    }

    /// The options that a run began with, without replaying it. Empty for a journal that cannot be read as it is.
    pub fn first_options(folder: &Path) -> JsonObject {
        match Reader::open(&folder.join(JOURNAL_FILE)).and_then(|mut reader| reader.next()) {
            Ok(Some((Record::Start(start), _))) => start.options,
            _ => JsonObject::new(),
        }
    }

    /// It takes no lock and changes nothing, so the run may still be going.
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(JOURNAL_FILE);
        let mut reader = Reader::open(&path)?;
        if reader.version == VERSION {
            return Self::of_lines(&mut reader, folder);
        }
        let mut replay: Option<Self> = None;
        upgrade::translate(&path, |record| {
            match (&mut replay, record) {
                (None, Record::Start(start)) => replay = Some(Self::new(*start)),
                (None, _) => return Err(never_began(folder)),
                (Some(replay), record) => replay
                    .apply(record, None)
                    .map_err(|cause| reader.damaged(cause))?,
            }
            Ok(())
        })?;
        replay.ok_or_else(|| never_began(folder))
    }

    fn of_lines(reader: &mut Reader, folder: &Path) -> Result<Self> {
        let Some((Record::Start(start), _)) = reader.next()? else {
            return Err(never_began(folder));
        };
        let mut replay = Self::new(*start);
        while let Some((record, place)) = reader.next()? {
            replay
                .apply(record, Some(place))
                .map_err(|cause| reader.damaged(cause))?;
        }
        for one in replay
            .parts
            .iter()
            .map(|part| &part.replay)
            .chain([&replay])
        {
            one.outputs.read_from(&folder.join(JOURNAL_FILE));
        }
        Ok(replay)
    }

    /// `place` is where the journal has the record, so that a long output need not stay in memory.
    pub(super) fn apply(
        &mut self,
        record: Record,
        place: Option<Place>,
    ) -> std::result::Result<(), String> {
        match record {
            Record::Part(part) => {
                let PartStart {
                    purpose,
                    model,
                    start,
                } = *part;
                (self.current_part, self.ending) = (self.parts.len(), None);
                self.parts.push(Part {
                    purpose,
                    model,
                    replay: Self::new(start),
                });
            }
            Record::PartResumed(place) => (self.current_part, self.ending) = (place, None),
            Record::PartsEnded(ending) => self.ending = Some(ending),
            Record::Options(options) => self.options = options,
            own => {
                let part = self.parts.get_mut(self.current_part);
                return match part {
                    Some(part) => part.replay.apply_own(own, place),
                    None => self.apply_own(own, place),
                };
            }
        }
        self.outcome = None;
        Ok(())
    }

    fn apply_own(
        &mut self,
        record: Record,
        place: Option<Place>,
    ) -> std::result::Result<(), String> {
        let server = &mut self.server;
        self.outcome = None;
        match &record {
            Record::Start(_) => return Err("the run starts twice".into()),
            Record::Step(step) => {
                self.ending = None;
                server.knows_ending = false;
                match step {
                    Step::End(ending) => {
                        self.ending = Some(ending.clone());
                        server.ever_ended = true;
                    }
                    Step::Measured { cell, measurement } if !measurement.failed() => {
                        self.scores.push((*cell, measurement.clone()))
                    }
                    _ => {}
                }
                self.state.apply(step).map_err(|cause| cause.to_string())?;
            }
            Record::Answered { .. } | Record::Noted { .. } | Record::Unscored(_) => {}
            Record::Options(_)
            | Record::Part(_)
            | Record::PartResumed(_)
            | Record::PartsEnded(_) => {}
            Record::Scorer(fingerprint) => self.scorer_fingerprint = Some(fingerprint.clone()),
            Record::PriceList(date) => self.prices_date.clone_from(date),
            Record::Outcome(ending) => self.outcome = Some(ending.clone()),
            Record::Delivered(sequence) => server.delivered = *sequence,
            Record::StatusSent(status) => {
                server.closed = *status != Status::Running;
                // A run whose events are refused is closed as failed, however it ends here.
                server.knows_ending = self
                    .ending
                    .as_ref()
                    .is_some_and(|ending| ending.status == *status);
            }
            Record::PromotionIntent(candidate) => {
                server.promotion = Some(Promotion::unconfirmed(candidate));
            }
            Record::PromotionRefused => server.promotion = None,
            Record::Promoted(promotion) => server.promotion = Some(promotion.clone()),
        }
        self.totals.add(&record);
        self.outputs.index(record, place);
        Ok(())
    }
}
