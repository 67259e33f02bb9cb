//! The only code that knows of Node. It converts, calls the core, and converts back; `js/` is the typed facade.

mod api;
mod bridge;
#[cfg(test)]
mod declarations;

use crate::cli::HostHandles;
use crate::error::Code;
use crate::host::{Host, Stop};
use crate::search::Usage;
use crate::sync::lock;
use api::Chunk;
use bridge::{Awaited, Bridge, Dispatch};
use napi_derive::napi;

use std::sync::{Arc, Mutex, Weak};
use tokio::sync::watch;

/// Ends every run of one JS thread when that thread ends, as on `worker.terminate()`.
#[derive(Default)]
struct LiveRuns(Vec<Weak<watch::Sender<Stop>>>);

fn raise(stop: &watch::Sender<Stop>, level: Stop) {
    stop.send_if_modified(|current| *current < level && std::mem::replace(current, level) < level);
}

/// One call of `optimize` or of the command line.
#[napi]
pub struct Session {
    env: crate::env::Env,
    stop: Arc<watch::Sender<Stop>>,
    chunks: Mutex<Vec<Chunk>>,
    awaited: Arc<Awaited>,
    handles: HostHandles,
}

#[napi]
impl Session {
    #[napi(constructor, catch_unwind)]
    pub fn new(node: napi::Env, env: String) -> napi::Result<Self> {
        if node.get_instance_data::<LiveRuns>()?.is_none() {
            node.set_instance_data(LiveRuns::default(), (), |runs| {
                runs.value
                    .0
                    .iter()
                    .filter_map(Weak::upgrade)
                    .for_each(|stop| raise(&stop, Stop::Now));
            })?;
        }
        let stop = Arc::new(watch::Sender::new(Stop::No));
        if let Some(LiveRuns(runs)) = node.get_instance_data::<LiveRuns>()? {
            runs.retain(|run| run.strong_count() > 0);
            runs.push(Arc::downgrade(&stop));
        }
        let env = api::read(&env).map_err(|error| napi::Error::from_reason(error.message))?;
        Ok(Self {
            env,
            stop,
            chunks: Mutex::default(),
            awaited: Arc::default(),
            handles: HostHandles::default(),
        })
    }

    /// Rows come in slices, so that JS never holds its event loop to serialize them.
    #[napi(catch_unwind)]
    pub fn add_rows(&self, option: String, first_origin: u32, rows: String) {
        lock(&self.chunks).push(Chunk {
            option,
            first_origin: first_origin as usize,
            rows,
        });
    }

    #[napi(catch_unwind)]
    pub fn answer(&self, id: u32, reply: String) {
        self.awaited.answer(id, reply);
    }

    /// What the call with this id says that it has cost. The facade has checked the numbers.
    #[napi(catch_unwind)]
    pub fn report(
        &self,
        id: u32,
        cost_usd: Option<f64>,
        input_tokens: Option<f64>,
        output_tokens: Option<f64>,
    ) {
        let count = |tokens: Option<f64>| tokens.map(|tokens| tokens.round() as u64);
        let usage = Usage {
            cost_usd,
            token_in: count(input_tokens),
            token_out: count(output_tokens),
            ..Usage::default()
        };
        self.awaited.report(id, usage);
    }

    #[napi(catch_unwind)]
    pub fn stop(&self, at_once: bool) {
        raise(&self.stop, if at_once { Stop::Now } else { Stop::Gently });
    }

    #[napi(catch_unwind)]
    pub fn warn(&self, message: String) {
        self.handles.warn(message);
    }

    #[napi(ts_args_type = "options: string, objects: string, dispatch: (message: string) => void")]
    pub async fn optimize(&self, options: String, objects: String, dispatch: Dispatch) -> String {
        let (bridge, chunks) = (
            self.bridge(dispatch),
            std::mem::take(&mut *lock(&self.chunks)),
        );
        let reply = api::optimize(
            &options,
            &objects,
            chunks,
            self.host(&bridge),
            &self.handles,
        )
        .await;
        self.finish(&bridge).await;
        reply
    }

    #[napi(ts_args_type = "invocation: string, dispatch: (message: string) => void")]
    pub async fn command_line(&self, invocation: String, dispatch: Dispatch) -> napi::Result<i32> {
        let bridge = self.bridge(dispatch);
        let invocation =
            api::read(&invocation).map_err(|error| napi::Error::from_reason(error.message))?;
        let code = crate::cli::main(invocation, self.host(&bridge), &self.handles).await;
        self.finish(&bridge).await;
        Ok(code)
    }

    /// One row from the queue, for `orizu-gepa worker`. It is dropped if the worker stops first.
    #[napi]
    pub async fn evaluate_job(&self, job: String) -> String {
        let mut serving = self.handles.worker.subscribe();
        let worker = serving.borrow().clone();
        let outcome = tokio::select! {
            Some(outcome) = async { Some(worker?.evaluate(&job).await) } => outcome,
            _ = serving.wait_for(Option::is_none) => Err(Code::Interrupted.error("the worker has stopped.")),
        };
        api::reply_with(outcome.map(Into::into))
    }

    fn bridge(&self, dispatch: Dispatch) -> Arc<Bridge> {
        Arc::new(Bridge {
            dispatch,
            awaited: self.awaited.clone(),
        })
    }

    fn host(&self, bridge: &Arc<Bridge>) -> Host {
        Host {
            env: self.env.clone(),
            callbacks: bridge.clone(),
            stop: self.stop.subscribe(),
        }
    }

    /// A callback that is still held would keep Node alive.
    async fn finish(&self, bridge: &Bridge) {
        self.handles.release();
        bridge.flush().await;
    }
}

#[napi]
pub async fn resolve_num_threads(requested: String, facts: String, env: String) -> String {
    api::reply_with(api::resolve_num_threads(&requested, &facts, &env))
}

#[napi]
pub async fn render_report(folder: String, markdown: bool, env: String) -> String {
    api::reply_with(tokio::task::block_in_place(|| {
        api::render_report(&folder, markdown, &env)
    }))
}
