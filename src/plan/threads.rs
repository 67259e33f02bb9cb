//! How many rows to run at once.

use super::{PlanBuilder, RowPlan, Workload};
use crate::data::Dataset;
use crate::env::Env;
use crate::options::OptimizeOptions;
use crate::options::rows::{DEFAULT_DB_WORKERS, DEFAULT_MAX_THREADS};
use crate::options::search::DEFAULT_MINIBATCH_SIZE;
use crate::options::values::{Threads, value};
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

/// Where calls to a task model start, before their number adapts. A local server can queue this many.
const FIRST_MODEL_THREADS: usize = 8;

/// How many rows run at once, short of what only the rows and the machine can settle.
pub struct SlotPlan {
    pub threads: Threads,
    /// The most that `Threads::Adaptive` grows to.
    pub most: usize,
    /// Threads that write the logs.
    pub db_workers: usize,
    workload: Workload,
    rule: AutoRule,
    minibatch_size: Option<u64>,
}

impl PlanBuilder<'_> {
    pub(super) fn slots(&self, run: Option<&OptimizeOptions>, rows: Option<&RowPlan>) -> SlotPlan {
        let options = &self.common.concurrency;
        let most = options
            .max_threads
            .map_or(DEFAULT_MAX_THREADS, |most| most.0);
        let workload = rows.map_or(Workload::Programs, |rows| rows.workload);
        SlotPlan {
            // Rows on a queue take nothing from this machine, and neither do calls to a model.
            threads: match (value(&options.num_threads), workload) {
                (None | Some(Threads::Auto), Workload::Queue) => Threads::Count(most as u64),
                (None, Workload::Models) if self.profile.adapts_to_models => Threads::Adaptive,
                (given, _) => given.unwrap_or(Threads::Auto),
            },
            most,
            db_workers: options
                .max_db_workers
                .map_or(DEFAULT_DB_WORKERS, |workers| workers.0),
            workload,
            rule: self.profile.auto_threads,
            minibatch_size: run
                .and_then(|run| run.search.minibatch_size)
                .map(|size| size.0 as u64),
        }
    }
}

impl SlotPlan {
    /// How many to start with. An eval has no validation rows, and goes by its test rows.
    pub fn resolve(&self, data: &Dataset, env: &Env) -> ThreadPlan {
        let rows = if data.validation.is_empty() {
            &data.test
        } else {
            &data.validation
        };
        let facts = Facts {
            minibatch_size: self.minibatch_size,
            validation_count: Some(rows.len() as u64),
            ..Facts::default()
        };
        let mut plan = ThreadPlan::new(self.threads, self.rule, &facts, env);
        if self.threads == Threads::Adaptive && self.workload == Workload::Models {
            plan.resolved = FIRST_MODEL_THREADS.min(self.most) as u64;
            plan.limiting_factor = "server";
        }
        plan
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
            .unwrap_or(DEFAULT_MINIBATCH_SIZE as u64);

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
            requested: match threads {
                Threads::Auto => "auto".into(),
                Threads::Adaptive => "adaptive".into(),
                Threads::Count(count) => count.into(),
            },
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
