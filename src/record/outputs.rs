//! Runners' answers and scorers' notes, by cell. Long ones are not held in memory if the journal
//! has them.

use super::Record;
use super::lines::{Place, unreadable};
use crate::error::Error;
use crate::search::{Answer, Cell, Notes};
use crate::sync::lock;
use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

/// Below this, reading a record back would cost more than keeping it.
const LONG_BYTES: usize = 512;

#[derive(Clone)]
enum Kept<T> {
    Here(Arc<T>),
    InJournal(Place),
}

impl<T> Kept<T> {
    fn new(value: T, place: Option<Place>) -> Self {
        match place {
            Some(place) if place.length >= LONG_BYTES => Self::InJournal(place),
            _ => Self::Here(Arc::new(value)),
        }
    }
}

#[derive(Default)]
pub struct Outputs {
    answers: Mutex<HashMap<Cell, Kept<Answer>>>,
    notes: Mutex<HashMap<Cell, Kept<Notes>>>,
    journal: OnceLock<PathBuf>,
    file: Mutex<Option<File>>,
    failure: OnceLock<Error>,
}

impl Outputs {
    pub fn read_from(&self, journal: &Path) {
        self.journal.get_or_init(|| journal.into());
    }

    /// Takes what is its own from any record. `place` is where the journal has it.
    pub fn index(&self, record: Record, place: Option<Place>) {
        match record {
            Record::Answered { cell, answer } => {
                drop(lock(&self.answers).insert(cell, Kept::new(*answer, place)))
            }
            Record::Noted { cell, notes } => {
                drop(lock(&self.notes).insert(cell, Kept::new(notes, place)))
            }
            _ => {}
        }
    }

    /// `None` if the runner has given none.
    pub fn answer(&self, cell: Cell) -> Option<Arc<Answer>> {
        let kept = lock(&self.answers).get(&cell)?.clone();
        match kept {
            Kept::Here(answer) => Some(answer),
            Kept::InJournal(place) => match self.read(place)? {
                Record::Answered { answer, .. } => Some(answer.into()),
                _ => None,
            },
        }
    }

    pub fn notes(&self, cell: Cell) -> Arc<Notes> {
        let kept = lock(&self.notes).get(&cell).cloned();
        match kept {
            Some(Kept::Here(notes)) => notes,
            Some(Kept::InJournal(place)) => match self.read(place) {
                Some(Record::Noted { notes, .. }) => Arc::new(notes),
                _ => Arc::default(),
            },
            None => Arc::default(),
        }
    }

    fn read(&self, place: Place) -> Option<Record> {
        let path = self.journal.get()?;
        let read = || {
            let mut body = vec![0; place.length];
            let mut slot = lock(&self.file);
            let file = match &mut *slot {
                Some(file) => file,
                empty => empty.insert(File::open(path)?),
            };
            file.seek(SeekFrom::Start(place.offset))?;
            file.read_exact(&mut body)?;
            drop(slot);
            Ok(serde_json::from_slice(&body)?)
        };
        read()
            .map_err(|cause| self.failure.get_or_init(|| unreadable(path, cause)))
            .ok()
    }

    /// A record that could not be read back, which has to stop the run.
    pub fn failure(&self) -> Option<Error> {
        self.failure.get().cloned()
    }
}
