//! Writes the journal at once, and feeds the event sinks on threads of their own. Each file stays on
//! one thread, and so in order.

use crate::error::{Code, Error, Result};
use crate::flag::Spelling;
use crate::record::{Journal, Outputs, Record, Totals, unwritable};
use crate::search::Event;
use crate::sync::lock;
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::sync::{mpsc, oneshot};

/// When a queue is full the search waits, so a slow disk cannot fill the memory.
const QUEUE: usize = 256;

type WriteTask = Box<dyn FnOnce() + Send>;

pub trait EventSink: Send {
    fn write(&mut self, event: &Event) -> Result<()>;
}

pub struct Recorder {
    threads: Vec<mpsc::Sender<WriteTask>>,
    journal: Mutex<Option<Journal>>,
    pub outputs: Arc<Outputs>,
    totals: Mutex<Totals>,
    sinks: Vec<Arc<Mutex<Box<dyn EventSink>>>>,
    failure: Arc<Mutex<Option<Error>>>,
}

fn start_thread() -> Result<mpsc::Sender<WriteTask>> {
    let (sender, mut receiver) = mpsc::channel::<WriteTask>(QUEUE);
    let spelling = Spelling::current();
    let work = move || {
        while let Some(work) = receiver.blocking_recv() {
            spelling.apply_now(work);
        }
    };
    match std::thread::Builder::new()
        .name("orizu-gepa-log".into())
        .spawn(work)
    {
        Ok(_) => Ok(sender),
        Err(cause) => Err(Code::Internal.error(format!("cannot start a thread: {cause}."))),
    }
}

impl Recorder {
    pub fn new(
        journal: Option<Journal>,
        outputs: Arc<Outputs>,
        totals: Totals,
        sinks: Vec<Box<dyn EventSink>>,
        workers: usize,
    ) -> Result<Self> {
        if let Some(journal) = &journal {
            outputs.read_from(journal.path());
        }
        let threads = (0..workers.min(sinks.len())).map(|_| start_thread());
        Ok(Self {
            threads: threads.collect::<Result<_>>()?,
            journal: Mutex::new(journal),
            outputs,
            totals: Mutex::new(totals),
            sinks: sinks
                .into_iter()
                .map(|sink| Arc::new(Mutex::new(sink)))
                .collect(),
            failure: Arc::default(),
        })
    }

    /// Returns once the records are written. What they cost is counted even if they could not be.
    pub fn journal(&self, records: Vec<Record>) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let written = lock(&self.journal)
            .as_mut()
            .map(|journal| journal.append(&records));
        let places = written.as_ref().and_then(|places| places.as_deref().ok());
        let mut totals = self.totals();
        for (position, record) in records.into_iter().enumerate() {
            totals.add(&record);
            self.outputs
                .index(record, places.map(|places| places[position]));
        }
        written.transpose().map(drop)
    }

    pub fn totals(&self) -> MutexGuard<'_, Totals> {
        lock(&self.totals)
    }

    /// Makes the journal safe from a power cut too, without holding up the search.
    pub async fn sync(&self) {
        let handle = lock(&self.journal)
            .as_ref()
            .map(|journal| (journal.handle(), journal.path().to_owned()));
        if let Some((file, path)) = handle {
            self.later(move || file?.sync_data().map_err(|cause| unwritable(&path, cause)))
                .await;
        }
    }

    pub async fn publish(&self, event: Event) {
        let event = Arc::new(event);
        for (index, sink) in self.sinks.iter().enumerate() {
            let (sink, event) = (sink.clone(), event.clone());
            self.queue(index, move || lock(&sink).write(&event)).await;
        }
    }

    /// Other writing that the search need not wait for.
    pub async fn later(&self, work: impl FnOnce() -> Result<()> + Send + 'static) {
        self.queue(1, work).await;
    }

    async fn queue(&self, index: usize, work: impl FnOnce() -> Result<()> + Send + 'static) {
        let Some(thread) = index.checked_rem(self.threads.len()) else {
            return;
        };
        let failure = self.failure.clone();
        let guarded = move || {
            // A log that has lost a line must not go on after the gap.
            if lock(&failure).is_none()
                && let Err(error) = work()
            {
                *lock(&failure) = Some(error);
            }
        };
        if self.threads[thread].send(Box::new(guarded)).await.is_err() {
            *lock(&self.failure) = Some(thread_died());
        }
    }

    pub fn check(&self) -> Result<()> {
        let failure = lock(&self.failure).clone();
        failure
            .or_else(|| self.outputs.failure())
            .map_or(Ok(()), Err)
    }

    pub async fn flush(&self) -> Result<()> {
        for thread in &self.threads {
            let (done, flushed) = oneshot::channel();
            let _ = thread
                .send(Box::new(move || done.send(()).unwrap_or_default()))
                .await;
            flushed.await.map_err(|_| thread_died())?;
        }
        self.check()
    }

    /// Frees the folder at once for a resume, whoever still holds this recorder.
    pub fn close(&self) -> Option<Journal> {
        lock(&self.journal).take()
    }
}

fn thread_died() -> Error {
    Code::Internal.error("a thread that writes the logs has died. This is a bug in orizu-gepa.")
}
