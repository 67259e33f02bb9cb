//! Process trees on Linux and macOS: each runner leads a process group. What leaves the group is known by a mark
//! that it inherits in its environment.

use super::escaped;
use crate::sync::lock;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use tokio::process::{Child, Command};
use uuid::Uuid;

pub const ALSO_INHERITED: &[&str] = &[];
const MARK: &str = "ORIZU_RUNNER_MARK";

/// Keeps the list of live groups. Its input closes however we end, kill -9 included, and then it clears up.
/// Its arguments are the scratch folder, and the name and the start of the mark. Where `ps` shows arguments beside
/// the environment, keeping those two apart stops it from matching itself.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
groups=' '
while read -r change id; do
  if [ "$change" = + ]; then groups="$groups$id "; else groups="${groups%% $id *} ${groups#* $id }"; fi
done
for id in $groups; do kill -s KILL -- "-$id"; done
marked() {
  if [ -e /proc/self/environ ]; then
    grep -lsF "$1" /proc/[0-9]*/environ | while IFS=/ read -r _ _ id _; do echo "$id"; done
  else
    ps -axEww -o pid= -o command= | while read -r id rest; do case $rest in *"$1"*) echo "$id"; esac; done
  fi
}
for id in $(marked "$2=$3"); do kill -s KILL -- "-$id"; kill -s KILL "$id"; done
rm -rf -- "$1"
"#;

/// On a system with no shell there is no watchdog, and kill -9 can leave a runner behind.
pub struct Watchdog {
    watchdog: Mutex<Option<std::process::Child>>,
    /// How all of its runners' marks start.
    id: String,
}

impl Watchdog {
    pub fn new(scratch: &Path) -> Self {
        let id = Uuid::new_v4().simple().to_string();
        let mut watchdog = std::process::Command::new("/bin/sh");
        watchdog
            .args(["-c", WATCHDOG, "orizu-gepa-watchdog"])
            .arg(scratch)
            .args([MARK, &id])
            .process_group(0);
        watchdog
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        watchdog
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self {
            watchdog: Mutex::new(watchdog.spawn().ok()),
            id,
        }
    }

    fn tell(&self, change: char, group: i32) {
        if let Some(stdin) = lock(&self.watchdog)
            .as_mut()
            .and_then(|watchdog| watchdog.stdin.as_mut())
        {
            let _ = stdin.write_all(format!("{change} {group}\n").as_bytes());
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(mut watchdog) = lock(&self.watchdog).take() {
            // `wait` closes its input first.
            let _ = watchdog.wait();
        }
    }
}

/// Dropping it kills the group.
pub struct Tree {
    group: i32,
    mark: String,
    watchdog: Arc<Watchdog>,
}

impl Tree {
    /// Also kills what has left the group. That takes a look at every process, too slow to do after each good call.
    pub async fn kill_tree(self) {
        let _ = tokio::task::spawn_blocking(move || {
            escaped::kill(&format!("{MARK}={}", self.mark));
            drop(self);
        })
        .await;
    }
}

pub fn spawn(command: &mut Command, watchdog: &Arc<Watchdog>) -> std::io::Result<(Child, Tree)> {
    let mark = format!("{}-{:x}", watchdog.id, rand::random::<u64>());
    let child = command.env(MARK, &mark).process_group(0).spawn()?;
    let group = child
        .id()
        .and_then(|id| i32::try_from(id).ok())
        .ok_or(std::io::ErrorKind::NotFound)?;
    watchdog.tell('+', group);
    Ok((
        child,
        Tree {
            group,
            mark,
            watchdog: watchdog.clone(),
        },
    ))
}

impl Drop for Tree {
    fn drop(&mut self) {
        // SAFETY: a plain system call, on a group that we made.
        unsafe { libc::killpg(self.group, libc::SIGKILL) };
        self.watchdog.tell('-', self.group);
    }
}

pub fn private<'a, 'b, 'c>(
    folder: &'a mut tempfile::Builder<'b, 'c>,
) -> &'a mut tempfile::Builder<'b, 'c> {
    folder.permissions(std::fs::Permissions::from_mode(0o700))
}

/// The soft limit, unless it is unlimited.
pub fn open_file_limit() -> Option<u64> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` is a valid place for the result.
    let known = unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) } == 0;
    (known && limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}

/// Used so far by this process and by the children that have ended.
pub fn cpu_time() -> std::time::Duration {
    let used = |who| {
        // SAFETY: `usage` is plain data, and a valid place for the result.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime].map(|time| {
            std::time::Duration::from_micros(time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64)
        })
    };
    [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN]
        .into_iter()
        .flat_map(used)
        .sum()
}
