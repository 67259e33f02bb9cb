//! Sends events in the background, one at a time and in order. They wait on the disk, so an outage costs no
//! memory and never holds up the search.

use super::Client;
use super::client::CallError;
use crate::error::{Code, Error};
use crate::flag::RESUME;
use crate::log::Recorder;
use crate::record::Record;
use crate::search::Status;
use crate::sync::lock;
use crate::warnings::Warnings;
use crate::{json, text};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::watch;
use tokio::task::JoinSet;

const SHORT_TEXT_CHARS: usize = 200;
/// One refusal may be of an odd event, or of one that was sent twice. This many in a row are of the run.
const REFUSALS_THAT_STOP_A_RUN: u32 = 5;
const AFTER_A_REFUSAL: Duration = Duration::from_millis(250);
/// The server may promote a candidate from these, so they go whole or not at all.
const CANDIDATE_TEXTS: [&str; 5] = [
    "components",
    "seed_components",
    "seed_candidate_text",
    "prompt_body",
    "body",
];

pub struct Delivery {
    /// Bytes of the event log that are written, and that are dealt with.
    written: watch::Receiver<u64>,
    done: watch::Receiver<u64>,
    sender: Arc<Sender>,
    /// Dropping it ends the sender.
    _task: JoinSet<()>,
}

/// The event log, and how far the server got with it.
pub struct Outbox {
    pub run_id: String,
    pub log: PathBuf,
    pub written: watch::Receiver<u64>,
    /// Events up to this sequence number are passed over.
    pub delivered: u64,
    /// The run has ended before, so it is set to `running` first.
    pub reopen: bool,
    /// The server is known to have closed it, so a refusal to reopen is final.
    pub closed: bool,
}

struct Sender {
    client: Arc<Client>,
    recorder: Arc<Recorder>,
    warnings: Warnings,
    problem: Mutex<String>,
    shut_out: AtomicBool,
    /// How many requests in a row were refused, and whether the last was as a conflict.
    refusals: AtomicU32,
    is_in_conflict: AtomicBool,
    cancellation: Arc<OnceLock<Error>>,
}

impl Delivery {
    pub fn start(
        client: Arc<Client>,
        recorder: Arc<Recorder>,
        warnings: Warnings,
        outbox: Outbox,
    ) -> Self {
        let problem = Mutex::new("it is slow to answer".into());
        let sender = Arc::new(Sender {
            client,
            recorder,
            warnings,
            problem,
            shut_out: AtomicBool::new(false),
            refusals: AtomicU32::new(0),
            is_in_conflict: AtomicBool::new(false),
            cancellation: Arc::default(),
        });
        let ((progress, done), written, running, mut task) = (
            watch::channel(0),
            outbox.written.clone(),
            sender.clone(),
            JoinSet::new(),
        );
        task.spawn(crate::flag::Spelling::current().apply(async move {
            if outbox.reopen {
                running.reopen(&outbox).await;
            }
            if let Err(cause) = running.follow(outbox, &progress).await {
                *lock(&running.problem) = format!("the event log is unreadable: {cause}");
            }
        }));
        Self {
            written,
            done,
            sender,
            _task: task,
        }
    }

    /// The server would not reopen the run, which goes on locally.
    pub fn is_shut_out(&self) -> bool {
        self.sender.shut_out.load(Relaxed)
    }

    pub fn may_be_cancelled(&self) -> bool {
        self.sender.is_in_conflict.load(Relaxed)
    }

    /// Is set once the server refuses event after event.
    pub fn cancellation(&self) -> Arc<OnceLock<Error>> {
        self.sender.cancellation.clone()
    }

    /// Waits for all that is written so far, unless `patience` passes with no progress.
    pub async fn flush(&self, patience: Duration) -> Result<(), String> {
        let (goal, mut done) = (*self.written.borrow(), self.done.clone());
        while *done.borrow_and_update() < goal {
            if !matches!(
                tokio::time::timeout(patience, done.changed()).await,
                Ok(Ok(()))
            ) {
                return Err(lock(&self.sender.problem).clone());
            }
        }
        Ok(())
    }
}

impl Sender {
    async fn reopen(&self, outbox: &Outbox) {
        let running = json!({ "status": Status::Running });
        match Client::persist(Duration::MAX, true, || {
            self.client.patch_run(&outbox.run_id, &running)
        })
        .await
        {
            Ok(_) => drop(
                self.recorder
                    .journal(vec![Record::StatusSent(Status::Running)]),
            ),
            Err(cause) if outbox.closed => {
                self.shut_out.store(true, Relaxed);
                self.warnings.add(format!(
                    "the server will not reopen this run, so it goes on locally and nothing more is sent: {cause}."
                ));
            }
            Err(_) => {}
        }
    }

    async fn follow(
        &self,
        Outbox {
            log,
            mut written,
            delivered,
            ..
        }: Outbox,
        done: &watch::Sender<u64>,
    ) -> std::io::Result<()> {
        let (mut reader, mut position) = (BufReader::new(tokio::fs::File::open(log).await?), 0);

        while written.wait_for(|bytes| *bytes > position).await.is_ok() {
            let mut line = String::new();
            position += reader.read_line(&mut line).await? as u64;
            let line: Value = serde_json::from_str(&line)?;
            let sequence = line["sequence"].as_u64().unwrap_or(0);
            if sequence > delivered
                && line["event_layer"] != "system"
                && !self.shut_out.load(Relaxed)
                && self.send(line).await
            {
                // If this record is lost, the event is sent again under the same id.
                let _ = self.recorder.journal(vec![Record::Delivered(sequence)]);
            }
            done.send_replace(position);
        }
        Ok(())
    }

    /// Stops the run, if this refusal is one too many.
    fn count_refusal(&self, error: &CallError) {
        if self.refusals.fetch_add(1, Relaxed) + 1 < REFUSALS_THAT_STOP_A_RUN {
            return;
        }
        self.shut_out.store(true, Relaxed);
        self.is_in_conflict
            .store(error.status == Some(409), Relaxed);
        // As if we had closed it ourselves: a resume asks to reopen it, and takes a refusal as final.
        let _ = self
            .recorder
            .journal(vec![Record::StatusSent(Status::Failed)]);
        let message = format!(
            "the server refused events {REFUSALS_THAT_STOP_A_RUN} times in a row ({error}), so the run may have been cancelled there. It has stopped spending, and promotes nothing. The result so far is safe here. {RESUME} asks the server to reopen the run, and otherwise goes on locally."
        );
        self.cancellation
            .get_or_init(|| Code::Server.error(message));
    }

    /// False if the event was refused.
    async fn send(&self, mut line: Value) -> bool {
        let run_id = json::as_text(&line["run_id"]).into_owned();
        let mut event = json!({
            "eventId": format!("orizu-gepa-{run_id}-{}", line["sequence"]),
            "sequence": line["sequence"],
            "eventType": line["event_type"],
            "eventLayer": line["event_layer"],
            "optimizerFamily": line["optimizer_family"],
            "iteration": line["iteration"],
            "candidateId": line["candidate_id"],
            "parentCandidateId": line["parent_candidate_id"],
            "childCandidateId": line["child_candidate_id"],
        });
        event["payload"] = line["payload"].take();
        let mut reductions = [shorten_texts, drop_lists, drop_candidate_texts].into_iter();
        let mut failures = 0;
        while let Err(error) = self.client.post_event(&run_id, &event).await {
            if error.status == Some(413)
                && let Some(reduce) = reductions.next()
            {
                reduce(&mut event["payload"]);
                event["payload"]["payload_truncated"] = true.into();
                continue;
            }
            if error.is_refusal() {
                self.count_refusal(&error);
            }
            if self.shut_out.load(Relaxed) {
                return false;
            }
            // The server will never take this one, and those behind it should not wait for ever.
            if matches!(error.status, Some(400 | 409 | 413 | 422)) {
                self.warnings.add(format!(
                    "an event was refused, and is only in the local log: {error}."
                ));
                self.warn_if_proposal(&event);
                return false;
            }
            if failures == 2 && !error.is_refusal() {
                self.warnings.add("the Orizu server is not taking events. The search goes on, and they wait on disk.");
            }
            *lock(&self.problem) = error.to_string();
            // The run is still spending, so a refusal is soon put to the test again.
            let wait = if error.is_refusal() {
                AFTER_A_REFUSAL
            } else {
                error.wait(failures)
            };
            tokio::time::sleep(wait).await;
            failures += 1;
        }
        if reductions.len() == 0 {
            self.warn_if_proposal(&event);
        }
        self.refusals.store(0, Relaxed);
        true
    }

    fn warn_if_proposal(&self, event: &Value) {
        if event["eventType"] == "candidate_proposed" && self.refusals.load(Relaxed) <= 1 {
            self.warnings.add(format!(
                "the server did not take the texts of candidate {}, so it cannot be promoted from there. They are in the log folder.",
                json::as_text(&event["candidateId"])
            ));
        }
    }
}

fn other_fields(payload: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = payload.as_object_mut().into_iter().flatten();
    fields
        .filter(|(name, _)| !CANDIDATE_TEXTS.contains(&name.as_str()))
        .map(|(_, field)| field)
}

fn shorten_texts(payload: &mut Value) {
    for field in other_fields(payload) {
        json::for_each_string(field, &mut |long| {
            *long = text::excerpt(long, SHORT_TEXT_CHARS)
        });
    }
}

fn drop_lists(payload: &mut Value) {
    for field in other_fields(payload) {
        match field {
            _ if field.to_string().len() < 5 * SHORT_TEXT_CHARS => {}
            Value::Array(items) => items.clear(),
            Value::Object(fields) => fields.clear(),
            _ => {}
        }
    }
}

fn drop_candidate_texts(payload: &mut Value) {
    if let Some(fields) = payload.as_object_mut() {
        fields.retain(|name, _| !CANDIDATE_TEXTS.contains(&name.as_str()));
    }
}
