//! A running runner, and everything that it starts.

use super::{ProcessScope, Program, platform};
use crate::retry::{Fault, Severity};
use crate::sync::lock;
use crate::text;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio::time::timeout;

const KEPT_BYTES: usize = 8192;
const QUOTED_CHARS: usize = 1000;
const POLL: Duration = Duration::from_millis(100);

/// The end of a stream.
#[derive(Clone, Default)]
pub struct Tail(Arc<Mutex<Vec<u8>>>);

impl Tail {
    pub fn push(&self, bytes: &[u8]) {
        let mut kept = lock(&self.0);
        kept.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }

    async fn follow(self, mut stream: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 32 << 10];
        while let Ok(count @ 1..) = stream.read(&mut buffer).await {
            self.push(&buffer[..count]);
        }
    }
}

/// Dropping it kills the whole tree.
pub struct Running {
    pub child: Option<Child>,
    tree: Option<platform::Tree>,
    pub stdout: Tail,
    stderr: Tail,
    readers: JoinSet<()>,
    scope: Arc<ProcessScope>,
}

impl Running {
    /// With `talk`, the caller takes the child's stdin and stdout.
    pub fn spawn(
        program: &Program,
        variables: &[(&str, &std::ffi::OsStr)],
        talk: bool,
    ) -> Result<Self, Fault> {
        let mut command = Command::new(&program.executable);
        command
            .args(&program.folder.command[1..])
            .current_dir(&program.folder.path)
            .env_clear();
        command
            .envs(program.env.iter().map(|(name, value)| (name, value)))
            .envs(variables.iter().copied());
        command
            .stdin(if talk { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let spawned = platform::spawn(&mut command, &program.scope.watchdog);
        let (mut child, tree) = spawned
            .map_err(|cause| Severity::Transient.fault(format!("could not start: {cause}")))?;
        let (stdout, stderr, mut readers) = (Tail::default(), Tail::default(), JoinSet::new());
        if let Some(stream) = child.stderr.take() {
            readers.spawn(stderr.clone().follow(stream));
        }
        if let Some(stream) = child.stdout.take_if(|_| !talk) {
            readers.spawn(stdout.clone().follow(stream));
        }
        Ok(Self {
            child: Some(child),
            tree: Some(tree),
            stdout,
            stderr,
            readers,
            scope: program.scope.clone(),
        })
    }

    pub async fn exited(&mut self) -> std::io::Result<ExitStatus> {
        wait(self.child.as_mut().ok_or(std::io::ErrorKind::NotFound)?).await
    }

    pub fn forget_output(&self) {
        [&self.stdout, &self.stderr]
            .iter()
            .for_each(|tail| lock(&tail.0).clear());
    }

    /// Kills the process tree, and adds the end of its output to `fault`.
    pub async fn explain(&mut self, fault: Fault) -> Fault {
        if let Some(tree) = self.tree.take() {
            tree.kill_tree().await;
        }
        // A grandchild that left no trace of its parent can hold the pipes open for good.
        let _ = timeout(POLL, async {
            while self.readers.join_next().await.is_some() {}
        })
        .await;
        let said = |tail: &Tail| {
            self.scope
                .secrets
                .scrubbed(String::from_utf8_lossy(&lock(&tail.0)).trim())
        };
        let streams = [
            ("stderr", said(&self.stderr)),
            ("stdout", said(&self.stdout)),
        ];
        let Some((name, said)) = streams.into_iter().find(|(_, said)| !said.is_empty()) else {
            return fault;
        };
        let message = format!(
            "{}. Its {name} ends: {}",
            fault.message,
            text::tail(&said, QUOTED_CHARS)
        );
        if fault.severity == Severity::Transient {
            Fault::from_text(message)
        } else {
            Fault { message, ..fault }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.tree = None;
        let Some(mut child) = self.child.take() else {
            return;
        };
        if let (Ok(None), Ok(runtime)) = (child.try_wait(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { wait(&mut child).await });
        }
    }
}

/// Where there is no pidfd, tokio relies on SIGCHLD, which libuv takes over once Node has run a child.
async fn wait(child: &mut Child) -> std::io::Result<ExitStatus> {
    loop {
        if let Ok(status) = timeout(POLL, child.wait()).await {
            return status;
        }
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
    }
}

pub fn describe_exit(status: std::io::Result<ExitStatus>) -> Fault {
    Severity::Transient.fault(match status {
        Ok(status) => status
            .code()
            .map_or(format!("was ended by {status}"), |code| {
                format!("exited with code {code}")
            }),
        Err(cause) => format!("could not be waited for: {cause}"),
    })
}
