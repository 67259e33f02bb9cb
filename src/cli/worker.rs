//! `orizu-gepa worker`: runs rows that the host takes from the queue.

use super::args::WorkerArgs;
use super::console::Console;
use crate::config::{Options, check_redis_url};
use crate::error::{Code, Result};
use crate::evaluate::queue::Worker;
use crate::host::{Host, Stop, Warnings};
use crate::text::count;
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::watch;

/// Until it is asked to stop. The host finds the worker in `serving`.
pub async fn serve(
    args: WorkerArgs,
    host: &Host,
    console: &Console,
    warnings: &Warnings,
    serving: &watch::Sender<Option<Arc<Worker>>>,
) -> Result<()> {
    check_redis_url(&args.redis)?;
    let options = Options {
        candidate_runner_dir: Some(args.candidate_runner_dir),
        scorer_runner_dir: Some(args.scorer_runner_dir),
        num_threads: Some(args.num_threads),
        runner_env: args.runner_env,
        ..Options::default()
    };
    let worker = Arc::new(Worker::new(&options, &host.env, warnings)?);
    serving.send_replace(Some(worker.clone()));
    let settings = json!({ "redis": args.redis, "queue": worker.queue, "slots": worker.slots, "rowsPerMinute": args.max_rows_per_minute });
    let served = host.callbacks.call("serve", settings).await;
    if served.is_ok() {
        console.say(
            None,
            &format!(
                "Serving queue {} with {}.",
                worker.queue,
                count(worker.slots, "slot")
            ),
        );
        host.stopped(Stop::Gently).await;
        console.say(
            None,
            "Finishing the rows in flight. A second signal leaves them to other workers.",
        );
        tokio::select! {
            _ = host.callbacks.call("drain", Value::Null) => {}
            () = host.stopped(Stop::Now) => {}
        }
    }
    serving.send_replace(None);
    served
        .map(drop)
        .map_err(|thrown| Code::Queue.error(thrown.message))
}
