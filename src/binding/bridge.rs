//! JS functions as [`Callbacks`]. Everything crosses as JSON text, which loses nothing silently.

use crate::host::{Callbacks, Thrown};
use crate::json;
use async_trait::async_trait;
use napi::Status;
use napi::bindgen_prelude::Promise;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use serde_json::Value;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub type Call = ThreadsafeFunction<String, Promise<String>, String, Status, false>;
pub type Notify = ThreadsafeFunction<String, (), String, Status, false>;

pub struct Bridge {
    call: Call,
    notify: Notify,
    next_id: AtomicU64,
}

/// Aborts the call's signal, unless it has been answered.
struct Pending<'a>(Option<(&'a Bridge, u64)>);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some((bridge, id)) = self.0 {
            bridge.notify("abort", id.into());
        }
    }
}

impl Bridge {
    pub fn new(call: Call, notify: Notify) -> Self {
        Self { call, notify, next_id: AtomicU64::new(0) }
    }

    /// Resolves once JS has had every notice so far.
    pub async fn flush(&self) {
        let _ = self.notify.call_async_catch(r#"["flush",null]"#.into()).await;
    }
}

#[async_trait]
impl Callbacks for Bridge {
    async fn call(&self, role: &str, argument: Value) -> Result<Value, Thrown> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let mut pending = Pending(Some((self, id)));
        let reply = async { self.call.call_async_catch(format!("[\"{role}\",{argument},{id}]")).await?.await }.await;
        pending.0 = None;
        let thrown = |message: String| Thrown { message, status: None };
        let reply = reply.map_err(|error| thrown(error.reason.clone()))?;
        let mut reply = json::parse(&reply).map_err(|cause| thrown(format!("an unusable value: {cause}")))?;
        match reply.get_mut("thrown").map(Value::take) {
            Some(error) => Err(serde_json::from_value(error).unwrap_or_else(|cause| thrown(cause.to_string()))),
            None => Ok(reply["value"].take()),
        }
    }

    fn notify(&self, role: &str, argument: Value) {
        self.notify.call(format!("[\"{role}\",{argument}]"), ThreadsafeFunctionCallMode::NonBlocking);
    }
}
