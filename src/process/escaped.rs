//! Finds what a runner started outside its process group, as Puppeteer and Playwright do with a browser.

use std::collections::HashSet;
use std::ffi::OsStr;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// A process may start another between being seen and being killed.
const MOST_ROUNDS: usize = 3;

/// Kills every process that has `mark`, a `NAME=value`, in its environment, and all of their descendants.
pub fn kill(mark: &str) {
    // By default sysinfo keeps a file open for each process, and runners need the descriptors.
    sysinfo::set_open_files_limit(0);
    for _ in 0..MOST_ROUNDS {
        let mut system = System::new();
        let wanted = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let found = marked_families(&system, mark.as_ref());
        if found.is_empty() {
            return;
        }
        for process in found.into_iter().filter_map(|pid| system.process(pid)) {
            process.kill();
        }
    }
}

fn marked_families(system: &System, mark: &OsStr) -> HashSet<Pid> {
    let all = system.processes();
    let marked = all
        .values()
        .filter(|process| process.environ().iter().any(|variable| variable == mark));
    let mut unvisited: Vec<Pid> = marked.map(|process| process.pid()).collect();
    let mut found = HashSet::new();
    while let Some(pid) = unvisited.pop() {
        if found.insert(pid) {
            unvisited.extend(
                all.values()
                    .filter(|child| child.parent() == Some(pid))
                    .map(|child| child.pid()),
            );
        }
    }
    found
}
