//! A GEPA prompt optimizer, as a Node addon.
//!
//! ```text
//! cli ─────┐                          ┌─ evaluate ─ process | JS function | provider | queue
//!          ├─ config ─ run ─ engine ──┼─ reflect ── process | JS function | provider
//! binding ─┘                   │      └─ events ─── log ─ orizu | report
//!                            search
//! ```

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
mod process;
mod provider;
mod reflect;
mod report;
mod retry;
mod run;
mod search;
mod task;
mod text;
