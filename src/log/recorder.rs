//! Writes the journal and feeds the event sinks on threads of their own. Each file stays on one thread, and so in order.

use super::journal::{Journal, Record};
use crate::error::{Code, Error, Result};
use crate::host::lock;
use crate::search::Event;
use std::sync::{Arc, Mutex};
use tokio::sync::{mpsc, oneshot};

/// When a queue is full the search waits, so a slow disk cannot fill the memory.
const QUEUE: usize = 256;

type Work = Box<dyn FnOnce() + Send>;

pub trait EventSink: Send {
    fn write(&mut self, event: &Event) -> Result<()>;
}

pub struct Recorder {
    threads: Vec<mpsc::Sender<Work>>,
    journal: Option<Arc<Mutex<Option<Journal>>>>,
    sinks: Vec<Arc<Mutex<Box<dyn EventSink>>>>,
    failure: Arc<Mutex<Option<Error>>>,
}

impl Recorder {
    pub fn new(
        journal: Option<Journal>,
        sinks: Vec<Box<dyn EventSink>>,
        workers: usize,
    ) -> Result<Self> {
        let start = |_| {
            let (sender, mut receiver) = mpsc::channel::<Work>(QUEUE);
            let work =
                move || std::iter::from_fn(|| receiver.blocking_recv()).for_each(|work| work());
            let thread = std::thread::Builder::new()
                .name("orizu-gepa-log".into())
                .spawn(work);
            thread
                .map(|_| sender)
                .map_err(|cause| Code::Internal.error(format!("cannot start a thread: {cause}.")))
        };
        Ok(Self {
            threads: (0..workers.min(usize::from(journal.is_some()) + sinks.len()))
                .map(start)
                .collect::<Result<_>>()?,
            journal: journal.map(|journal| Arc::new(Mutex::new(Some(journal)))),
            sinks: sinks
                .into_iter()
                .map(|sink| Arc::new(Mutex::new(sink)))
                .collect(),
            failure: Arc::default(),
        })
    }

    /// Returns once the records are written. The journal has the first thread to itself if there are two.
    pub async fn journal(&self, records: Vec<Record>) -> Result<()> {
        let Some(journal) = self.journal.clone().filter(|_| !records.is_empty()) else {
            return Ok(());
        };
        self.finish(0, move || {
            lock(&journal)
                .as_mut()
                .map_or(Ok(()), |journal| journal.append(&records))
        })
        .await?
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
        self.queue(0, work).await;
    }

    async fn queue(&self, index: usize, work: impl FnOnce() -> Result<()> + Send + 'static) {
        let spare = self.threads.len().saturating_sub(1);
        let Some(thread) = self
            .threads
            .get(index.checked_rem(spare).map_or(0, |lane| lane + 1))
        else {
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
        if thread.send(Box::new(guarded)).await.is_err() {
            *lock(&self.failure) = Some(thread_died());
        }
    }

    async fn finish<T: Send + 'static>(
        &self,
        thread: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let (done, result) = oneshot::channel();
        let _ = self.threads[thread]
            .send(Box::new(move || drop(done.send(work()))))
            .await;
        result.await.map_err(|_| thread_died())
    }

    pub fn failure(&self) -> Option<Error> {
        lock(&self.failure).clone()
    }

    pub async fn flush(&self) -> Result<()> {
        for thread in 0..self.threads.len() {
            self.finish(thread, || ()).await?;
        }
        self.failure().map_or(Ok(()), Err)
    }

    /// Frees the folder at once for a resume, whoever still holds this recorder.
    pub fn close(&self) {
        if let Some(journal) = &self.journal {
            lock(journal).take();
        }
    }
}

fn thread_died() -> Error {
    Code::Internal.error("a thread that writes the logs has died. This is a bug in orizu-gepa.")
}
