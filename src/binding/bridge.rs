//! JS functions as [`Callbacks`]. Everything crosses as JSON text, which loses nothing silently. JS answers a call by
//! its id and not with a promise: each promise leaves native finalizers, and running them in bulk holds the event loop.

use crate::host::{Callbacks, Thrown};
use crate::json;
use crate::retry::UsageMeter;
use crate::search::Usage;
use crate::sync::lock;
use async_trait::async_trait;
use napi::Status;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use tokio::sync::oneshot;

/// Takes `[role, argument, id]`, where a notice has no id.
pub type Dispatch = ThreadsafeFunction<String, (), String, Status, false>;

/// The calls that JS has yet to answer.
#[derive(Default)]
pub struct Awaited {
    next_id: AtomicU32,
    replies: Mutex<HashMap<u32, (oneshot::Sender<String>, UsageMeter)>>,
}

impl Awaited {
    pub fn answer(&self, id: u32, reply: String) {
        if let Some((caller, _)) = lock(&self.replies).remove(&id) {
            let _ = caller.send(reply);
        }
    }

    /// It counts at once, so a call that then hangs or throws is still paid for.
    pub fn report(&self, id: u32, usage: Usage) {
        if let Some((_, meter)) = lock(&self.replies).get(&id) {
            meter.add(usage);
        }
    }
}

pub struct Bridge {
    pub dispatch: Dispatch,
    pub awaited: Arc<Awaited>,
}

/// Aborts the call's signal, unless it has been answered.
struct Pending<'a>(&'a Bridge, u32);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let Self(bridge, id) = *self;
        if lock(&bridge.awaited.replies).remove(&id).is_some() {
            bridge.notify("abort", id.into());
        }
    }
}

impl Bridge {
    /// Resolves once JS has had every notice so far.
    pub async fn flush(&self) {
        let _ = self
            .dispatch
            .call_async_catch(r#"["flush",null]"#.into())
            .await;
    }
}

#[async_trait]
impl Callbacks for Bridge {
    async fn call(&self, role: &str, argument: Value, meter: &UsageMeter) -> Result<Value, Thrown> {
        let (id, (caller, reply)) = (
            self.awaited.next_id.fetch_add(1, Relaxed),
            oneshot::channel(),
        );
        lock(&self.awaited.replies).insert(id, (caller, meter.clone()));
        let _pending = Pending(self, id);
        self.dispatch.call(
            format!("[\"{role}\",{argument},{id}]"),
            ThreadsafeFunctionCallMode::NonBlocking,
        );

        let thrown = |message: String| Thrown {
            message,
            ..Thrown::default()
        };
        let reply = json::parse(&reply.await.unwrap_or_default());
        let mut reply = reply.map_err(|cause| thrown(format!("an unusable value: {cause}")))?;
        match reply.get_mut("thrown").map(Value::take) {
            Some(error) => {
                Err(serde_json::from_value(error).unwrap_or_else(|cause| thrown(cause.to_string())))
            }
            None => Ok(reply["value"].take()),
        }
    }

    fn notify(&self, role: &str, argument: Value) {
        self.dispatch.call(
            format!("[\"{role}\",{argument}]"),
            ThreadsafeFunctionCallMode::NonBlocking,
        );
    }
}
