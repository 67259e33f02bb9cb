//! Where a run's events go: the log files, the `onEvent` callback, and the file that the server is
//! fed from.

use super::Context;
use crate::data::Dataset;
use crate::error::{Code, Result};
use crate::host::Callbacks;
use crate::log::{EvaluationLog, EventSink, LogFile, LogFolder, ReflectionLog, TimelineLog};
use crate::orizu::Encoder;
use crate::record::Outputs;
use crate::search::Event;
use crate::secrets::Secrets;
use crate::task::Task;
use std::path::PathBuf;
use std::sync::Arc;
use tempfile::TempDir;
use tokio::sync::watch;

/// `events.jsonl`: the server's stream, in the server's order. Delivery reads it from the disk.
struct EventLog {
    file: LogFile,
    encoder: Encoder,
    written: watch::Sender<u64>,
}

impl EventSink for EventLog {
    fn write(&mut self, event: &Event) -> Result<()> {
        self.file.append(self.encoder.encode(event))?;
        self.written.send_replace(self.file.bytes()?);
        Ok(())
    }
}

struct Listener {
    callbacks: Arc<dyn Callbacks>,
    encoder: Encoder,
    secrets: Secrets,
    /// Events that a resume replays, which the listener had in an earlier run.
    replayed: usize,
}

impl EventSink for Listener {
    fn write(&mut self, event: &Event) -> Result<()> {
        let lines = self.encoder.encode(event);
        if self.replayed > 0 {
            self.replayed -= 1;
            return Ok(());
        }
        for mut line in lines {
            self.secrets.scrub_value(&mut line);
            self.callbacks.notify("event", line);
        }
        Ok(())
    }
}

/// What every sink draws on.
pub struct Sources<'a> {
    pub encoder: &'a Encoder,
    pub task: &'a Arc<Task>,
    pub data: &'a Arc<Dataset>,
    pub outputs: &'a Arc<Outputs>,
    pub secrets: &'a Secrets,
}

#[derive(Default)]
pub struct EventSinks {
    pub sinks: Vec<Box<dyn EventSink>>,
    /// The event log, and how many of its bytes are written.
    pub event_log: Option<(PathBuf, watch::Receiver<u64>)>,
    /// Holds the events of a run with no log folder until the server has them.
    pub spool: Option<TempDir>,
}

impl EventSinks {
    pub fn open(
        context: &Context,
        sources: &Sources,
        folder: Option<&LogFolder>,
        replayed: usize,
    ) -> Result<Self> {
        let Sources {
            encoder,
            task,
            data,
            outputs,
            secrets,
        } = *sources;
        let mut all = Self::default();
        if let Some(folder) = folder {
            folder.hold_reserve();
            if context.plan.optimize().is_some() {
                all.add_event_log(folder, encoder)?;
            }
            all.add(EvaluationLog {
                file: folder.start_file("evaluations.jsonl")?,
                data: data.clone(),
                outputs: outputs.clone(),
            });
            all.add(TimelineLog(folder.start_file("timeline.jsonl")?));
            all.add(ReflectionLog {
                file: folder.start_file("reflections.jsonl")?,
                data: data.clone(),
                task: task.clone(),
            });
        } else if context.plan.server().is_some() {
            let spool = tempfile::tempdir().map_err(|cause| {
                Code::LogFolder.cannot(
                    "make a folder in",
                    &std::env::temp_dir(),
                    cause,
                    "Check TMPDIR.",
                )
            })?;
            all.add_event_log(
                &LogFolder {
                    path: spool.path().into(),
                    secrets: secrets.clone(),
                },
                encoder,
            )?;
            all.spool = Some(spool);
        }
        if context.has_listener && context.plan.optimize().is_some() {
            all.add(Listener {
                callbacks: context.host.callbacks.clone(),
                encoder: encoder.clone(),
                secrets: secrets.clone(),
                replayed,
            });
        }
        Ok(all)
    }

    fn add(&mut self, sink: impl EventSink + 'static) {
        self.sinks.push(Box::new(sink));
    }

    fn add_event_log(&mut self, folder: &LogFolder, encoder: &Encoder) -> Result<()> {
        let file = folder.start_file("events.jsonl")?;
        let (written, progress) = watch::channel(0);
        self.event_log = Some((file.path.clone(), progress));
        self.add(EventLog {
            file,
            encoder: encoder.clone(),
            written,
        });
        Ok(())
    }
}
