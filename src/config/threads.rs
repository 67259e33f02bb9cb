//! How many rows to run at once.

use crate::env::Env;
use crate::error::{Result, refuse};
use crate::process::open_file_limit;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MIB: u64 = 1 << 20;
const WORKER_MEMORY_MIB: u64 = 512;

/// How far `auto` may go.
#[derive(Clone, Copy, Debug)]
pub struct AutoRule {
    per_cpu: u64,
    hard_cap: u64,
}

impl AutoRule {
    pub const USUAL: Self = Self {
        per_cpu: 1,
        hard_cap: 8,
    };
    pub const NEWER_ORIZU: Self = Self {
        per_cpu: 2,
        hard_cap: 64,
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threads {
    Auto,
    Adaptive,
    Count(u64),
}

impl Threads {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(
            match (text.trim().to_lowercase().as_str(), text.trim().parse()) {
                ("auto", _) => Self::Auto,
                ("adaptive", _) => Self::Adaptive,
                (_, Ok(count @ 1..)) => Self::Count(count),
                _ => {
                    refuse!(
                        InvalidOption,
                        "--num-threads takes auto, adaptive or a positive whole number, not \"{text}\"."
                    )
                }
            },
        )
    }

    pub fn requested(self) -> Value {
        match self {
            Self::Auto => "auto".into(),
            Self::Adaptive => "adaptive".into(),
            Self::Count(count) => count.into(),
        }
    }
}

/// What the plan is made from. Whatever is left out is measured.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Facts {
    pub minibatch_size: Option<u64>,
    pub validation_count: Option<u64>,
    pub cpu_count: Option<u64>,
    pub available_memory_bytes: Option<u64>,
    pub total_memory_bytes: Option<u64>,
    pub fd_limit: Option<u64>,
    pub hard_cap: Option<u64>,
    pub worker_memory_bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ThreadPlan {
    pub requested: Value,
    pub resolved: u64,
    pub row_bound: u64,
    pub cpu_bound: Option<u64>,
    pub memory_bound: Option<u64>,
    pub fd_bound: Option<u64>,
    pub hard_cap: u64,
    pub worker_memory_bytes: u64,
    pub available_memory_bytes: Option<u64>,
    pub total_memory_bytes: Option<u64>,
    pub memory_reserve_bytes: u64,
    pub limiting_factor: &'static str,
}

/// Available and total bytes, within a container's limit if there is one.
pub fn memory(system: &mut sysinfo::System) -> Option<(u64, u64)> {
    system.refresh_memory();
    let (available, total) = (system.available_memory(), system.total_memory());
    if total == 0 {
        return None;
    }
    Some(
        match system
            .cgroup_limits()
            .filter(|limits| limits.total_memory < total)
        {
            // The container's page cache counts as used, but is given back on demand.
            Some(limits) => (
                available.min(limits.total_memory.saturating_sub(limits.rss)),
                limits.total_memory,
            ),
            None => (available, total),
        },
    )
}

/// Within a container's CPU quota and the process's affinity.
pub fn cpu_count() -> Option<u64> {
    std::thread::available_parallelism()
        .ok()
        .map(|count| count.get() as u64)
}

impl ThreadPlan {
    pub fn slots(&self) -> usize {
        self.resolved.min(1 << 20) as usize
    }

    pub fn new(threads: Threads, rule: AutoRule, facts: &Facts, env: &Env) -> Self {
        let measured = memory(&mut sysinfo::System::new());
        let available = facts
            .available_memory_bytes
            .or(measured.map(|(available, _)| available));
        let total = facts
            .total_memory_bytes
            .or(measured.map(|(_, total)| total));
        let reserve = (total.unwrap_or(0) / 4).max(1024 * MIB);
        let worker_mib = env
            .positive("ORIZU_GEPA_WORKER_MEMORY_MB")
            .unwrap_or(WORKER_MEMORY_MIB);
        let worker = facts
            .worker_memory_bytes
            .unwrap_or(worker_mib.saturating_mul(MIB))
            .max(1);
        let minibatch = facts
            .minibatch_size
            .unwrap_or(super::defaults::MINIBATCH_SIZE as u64);

        let rows = minibatch.max(facts.validation_count.unwrap_or(0)).max(1);
        let cpu = facts
            .cpu_count
            .or_else(cpu_count)
            .map(|count| count.max(1).saturating_mul(rule.per_cpu));
        let memory = available.map(|bytes| (bytes.saturating_sub(reserve) / worker).max(1));
        let files = facts
            .fd_limit
            .or_else(open_file_limit)
            .map(|limit| (limit.saturating_sub(64) / 16).max(1));
        let cap = facts
            .hard_cap
            .or_else(|| env.positive("ORIZU_GEPA_AUTO_THREADS_MAX"))
            .unwrap_or(rule.hard_cap)
            .max(1);
        let bounds = [
            ("rows", Some(rows)),
            ("cpu", cpu),
            ("memory", memory),
            ("file_descriptors", files),
            ("hard_cap", Some(cap)),
        ];
        let least = bounds
            .into_iter()
            .filter_map(|(factor, bound)| Some((factor, bound?)))
            .min_by_key(|bound| bound.1);
        let (limiting_factor, resolved) = match threads {
            Threads::Count(count) => ("explicit", count),
            Threads::Auto | Threads::Adaptive => least.unwrap_or(("rows", rows)),
        };
        Self {
            requested: threads.requested(),
            resolved,
            row_bound: rows,
            cpu_bound: cpu,
            memory_bound: memory,
            fd_bound: files,
            hard_cap: cap,
            worker_memory_bytes: worker,
            available_memory_bytes: available,
            total_memory_bytes: total,
            memory_reserve_bytes: reserve,
            limiting_factor,
        }
    }
}
