//! Orizu's control plane: who we are to it, what we fetch, and the events we send.

mod client;
mod context;
mod credentials;
mod delivery;
mod launch;
mod profile;
mod wire;

pub use client::Client;
pub use context::{Fetched, fetch};
pub use delivery::{Delivery, Outbox};
pub use launch::create_run;
pub use wire::{Dialect, Encoder};
