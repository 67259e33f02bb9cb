//! `orizu-gepa worker`: runs rows that the host takes from the queue.

use super::args::WorkerArgs;
use super::console::Console;
use crate::error::{Code, Result, refuse};
use crate::evaluate::Pair;
use crate::evaluate::queue::{Worker, queue_name};
use crate::flag::{CANDIDATE_RUNNER_DIR, REDIS, SCORER_RUNNER_DIR};
use crate::host::{Host, Stop};
use crate::options::values::{Parse, Threads};
use crate::plan::threads::{AutoRule, Facts, ThreadPlan};
use crate::process::{self, Folder, Passed, ProcessScope, Program};
use crate::retry::UsageMeter;
use crate::text::count;
use crate::warnings::Warnings;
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
    // It is checked here because clap would quote it, password and all.
    if let Err(cause) = <reqwest::Url as Parse>::parse(&args.redis) {
        refuse!(InvalidOption, "{REDIS} {cause}.");
    }
    let env = &host.env;
    let candidate = Folder::read_verified(CANDIDATE_RUNNER_DIR, &args.candidate_runner_dir, env)?;
    let scorer = Folder::read_verified(SCORER_RUNNER_DIR, &args.scorer_runner_dir, env)?;
    let threads = args.num_threads.value;
    if threads == Threads::Adaptive {
        refuse!(
            InvalidOption,
            "a worker's --num-threads is auto or a count, not adaptive."
        );
    }
    let slots = ThreadPlan::new(
        threads,
        AutoRule::USUAL,
        &Facts {
            validation_count: Some(u64::MAX),
            ..Facts::default()
        },
        env,
    )
    .slots();
    let queue = queue_name(&candidate, &scorer)?;
    let secrets = process::secrets([&candidate, &scorer], &args.runner_env, env);
    let scope = ProcessScope::new(secrets.clone())?;
    let passed = Passed {
        names: args.runner_env.clone(),
        inherited: crate::process::Inherited::Usual,
    };
    let program =
        |folder| Program::new(folder, env, &passed, scope.clone(), warnings).map(Arc::new);
    let pair = Pair {
        runner: program(candidate)?,
        scorer: program(scorer)?,
    };
    serving.send_replace(Some(Arc::new(Worker::new(pair, slots, secrets))));

    let settings = json!({ "redis": args.redis, "queue": queue, "slots": slots, "rowsPerMinute": args.max_rows_per_minute });
    let meter = UsageMeter::default();
    let served = async {
        host.callbacks.call("serve", settings, &meter).await?;
        console.say(
            None,
            &format!("Serving queue {queue} with {}.", count(slots, "slot")),
        );
        // This call ends only if Redis refuses something that it will go on refusing.
        let mut refused = host.callbacks.call("watch", Value::Null, &meter);
        tokio::select! {
            outcome = &mut refused => return outcome,
            () = host.stopped(Stop::Gently) => {}
        }
        console.say(
            None,
            "Finishing the rows in flight. A second signal leaves them to other workers.",
        );
        tokio::select! {
            outcome = refused => outcome,
            outcome = host.callbacks.call("drain", Value::Null, &meter) => outcome,
            () = host.stopped(Stop::Now) => Ok(Value::Null),
        }
    }
    .await;
    serving.send_replace(None);
    served
        .map(drop)
        .map_err(|thrown| Code::Queue.error(thrown.message))
}
