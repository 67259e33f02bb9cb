//! A GEPA prompt optimizer, as a Node addon. `CONTRIBUTING.md` has a map of the modules, whose
//! imports point one way, and `docs/design.md` explains the core.

pub mod binding;
mod cli;
mod config;
mod data;
mod engine;
mod env;
mod error;
mod evaluate;
mod host;
mod http;
mod json;
mod log;
mod orizu;
mod private_folder;
mod process;
mod provider;
mod reflect;
mod report;
mod retry;
mod run;
mod search;
mod secrets;
mod sync;
mod task;
mod text;
mod warnings;

/// Rows allocate on one thread and free on another, at which glibc's allocator is slow.
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
