//! A GEPA prompt optimizer, as a Node addon. `CONTRIBUTING.md` has a map of the modules, whose
//! imports point one way, and `docs/design.md` explains the core.

mod answer;
pub mod binding;
mod cli;
mod copying;
mod data;
mod engine;
mod env;
mod error;
mod evaluate;
mod flag;
mod host;
mod http;
mod json;
mod log;
mod options;
mod orizu;
mod plan;
mod private_folder;
mod process;
mod prompt;
mod provider;
mod record;
mod reflect;
mod regions;
mod report;
mod results;
mod retry;
mod search;
mod secrets;
mod session;
mod sync;
mod task;
mod text;
mod turn;
mod warnings;

/// Rows allocate on one thread and free on another, at which glibc's allocator is slow.
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
