//! A long-lived runner: one JSON line in and one out for each call. Other lines on its stdout are only logs.

use super::child::{Running, describe_exit};
use super::{MAX_OUTPUT_BYTES, Program};
use crate::json;
use crate::retry::{Fault, Severity, within};
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};

/// How long a reply may trail the exit of the process that wrote it.
const REPLY_AFTER_EXIT: Duration = Duration::from_millis(100);

pub struct Worker {
    running: Running,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    calls: u64,
}

impl Worker {
    pub fn start(program: &Program) -> Result<Self, Fault> {
        let mut running = Running::spawn(
            program,
            &[("ORIZU_RUNNER_PROTOCOL", "jsonl".as_ref())],
            true,
        )?;
        let pipes = running
            .child
            .as_mut()
            .and_then(|child| child.stdin.take().zip(child.stdout.take()));
        let (stdin, stdout) =
            pipes.ok_or_else(|| Severity::Transient.fault("could not be connected to"))?;
        Ok(Self {
            running,
            stdin,
            stdout: BufReader::new(stdout),
            calls: 0,
        })
    }

    pub fn if_alive(mut self) -> Option<Self> {
        matches!(self.running.child.as_mut()?.try_wait(), Ok(None)).then_some(self)
    }

    pub async fn call(
        &mut self,
        input: &Value,
        set: Option<&Path>,
        timeout: Duration,
    ) -> Result<Value, Fault> {
        self.calls += 1;
        self.running.forget_output();
        let Self {
            running,
            stdin,
            stdout,
            calls,
        } = self;
        let request = format!(
            "{{\"id\":{calls},\"input\":{input},\"instruction_set_dir\":{}}}\n",
            json!(set.and_then(Path::to_str))
        );
        // Some line readers, Node's among them, also split at U+2028.
        let request = json::ascii(&request);
        let log = running.stdout.clone();
        // Writing and reading go together: a runner may print more than a pipe holds before it reads.
        let send = async {
            let _ = stdin.write_all(request.as_bytes()).await;
            std::future::pending().await
        };
        let exit = async {
            let status = running.exited().await;
            tokio::time::sleep(REPLY_AFTER_EXIT).await;
            Err(describe_exit(status))
        };
        let reply = async {
            tokio::select! {
                biased;
                never = send => never,
                Some(reply) = read_reply(stdout, *calls, |line| log.push(line)) => reply,
                fault = exit => fault,
            }
        };
        match within(timeout, reply).await {
            Ok(output) => Ok(output),
            Err(fault) => Err(self.running.explain(fault).await),
        }
    }
}

/// `None` at the end of the stream.
async fn read_reply(
    stdout: &mut BufReader<ChildStdout>,
    id: u64,
    log: impl Fn(&[u8]),
) -> Option<Result<Value, Fault>> {
    const MARK: &str = "{\"id\":";
    let mut line = Vec::new();
    loop {
        line.clear();
        let count = (&mut *stdout)
            .take(MAX_OUTPUT_BYTES as u64)
            .read_until(b'\n', &mut line)
            .await
            .ok()
            .filter(|n| *n > 0)?;
        if count == MAX_OUTPUT_BYTES && line.starts_with(MARK.as_bytes()) {
            return Some(Err(Severity::Transient.fault(format!(
                "wrote a line over the limit of {} MiB",
                MAX_OUTPUT_BYTES >> 20
            ))));
        }
        let text = String::from_utf8_lossy(&line);
        // A log with no newline may stand before the reply.
        let reply = json::parse(&text).or_else(|cause| {
            text.find(MARK)
                .ok_or(cause)
                .and_then(|at| json::parse(&text[at..]))
        });
        match reply {
            Ok(mut reply) if reply["id"] == id && reply["output"].is_object() => {
                return Some(Ok(reply["output"].take()));
            }
            Ok(reply) if reply["id"] == id && reply.get("output").is_some() => {
                return Some(Err(
                    Severity::Transient.fault("replied with an output that is not a JSON object")
                ));
            }
            Err(cause) if text.starts_with(MARK) && text.contains("\"output\":") => {
                return Some(Err(Severity::Transient
                    .fault(format!("replied with a line that is not JSON: {cause}"))));
            }
            _ => log(&line),
        }
    }
}
