//! Runs the search and ends the run. Whatever goes wrong, there is a result.

use super::server_session::Promoted;
use super::start::Session;
use super::{Context, Outcome, result};
use crate::engine::{Engine, Halt};
use crate::error::{Code, Error};
use crate::host::Stop;
use crate::search::{Ending, ErrorSource, SEED_ID, Search, Status, Step, StopReason};
use serde_json::Value;

pub async fn run_to_the_end(context: &Context, mut session: Session) -> Outcome {
    let is_new = session.settled.is_none();
    let (mut ending, mut error) = match session.settled.take() {
        Some(ending) => (ending, None),
        None => {
            let halt = work(&mut session).await;
            (ending_for(context, &halt), halt.error)
        }
    };
    // The result is on disk before anything waits on the server.
    let _ = save(context, &session.engine, &ending, error.as_ref());

    let mut open = false;
    if is_new {
        match promote(context, &session, &ending).await {
            Some(Promoted::Sent(promotion)) => ending.promotion = Some(promotion),
            Some(Promoted::Refused(refusal)) => fail(&mut ending, &mut error, refusal),
            Some(Promoted::NotYet(trouble)) => (open, error) = (true, Some(trouble)),
            None => {}
        }
    }
    let recorded = if is_new && !open {
        session.engine.record(Step::End(ending.clone())).await
    } else {
        Ok(())
    };
    if let Err(unwritten) = recorded.and(session.engine.run.recorder.flush().await) {
        fail(&mut ending, &mut error, unwritten);
    }
    if let Some(server_session) = session.server_session.as_ref().filter(|_| !open)
        && let Err(undelivered) = server_session
            .close(&ending, &session.engine.run.search.snapshot(), is_new)
            .await
    {
        match error.is_some() || ending.reason == StopReason::Interrupted {
            true => context.warnings.add(undelivered.message),
            false => error = Some(undelivered),
        }
    }
    if ending
        .promotion
        .as_ref()
        .is_some_and(|promotion| promotion.prompt_version_id.is_none())
    {
        let message = "it is unknown whether the promotion went through, and it is never sent twice. Look for the new version in the dashboard, and if it is missing, promote the winner there.";
        error.get_or_insert(Code::Server.error(message));
    }

    result::add_warnings(context, &session.engine, &ending);
    let (result, unsaved) = save(context, &session.engine, &ending, error.as_ref());
    let run = &session.engine.run;
    if let Some(folder) = run
        .folder
        .as_ref()
        .filter(|_| context.host.stop_level() < Stop::Now)
    {
        let report = tokio::task::block_in_place(|| crate::report::html(&folder.path));
        if let Err(trouble) = report.and_then(|page| folder.write("report.html", page)) {
            context.warnings.add(trouble.message);
        }
    }
    run.recorder.close();
    let error = error.or(unsaved).map(|error| Error {
        message: run.crew.secrets.scrubbed(error.message),
        cause: error.cause.map(|cause| run.crew.secrets.scrubbed(cause)),
        ..error
    });
    Outcome::Ran {
        result: result::with_details(context, &session.engine, result),
        error,
    }
}

/// The search, and then the test split.
async fn work(session: &mut Session) -> Halt {
    let engine = &mut session.engine;
    if let Some(resumption) = session.resumption.take()
        && let Err(error) = engine.record(resumption).await
    {
        return error.into();
    }
    let halt = engine
        .search()
        .await
        .unwrap_or_else(|| explain(&engine.run.search));
    let best = engine
        .run
        .search
        .frontier()
        .best()
        .map(|best| best.candidate.id.clone());
    let goes_on = !halt.reason.is_failure()
        && halt.reason != StopReason::Interrupted
        && !engine.run.crew.data.test.is_empty();
    match best.filter(|_| goes_on) {
        Some(best) => engine.test([SEED_ID, &best]).await.unwrap_or(halt),
        None => halt,
    }
}

/// Why the search ended by itself.
fn explain(search: &Search) -> Halt {
    let Some(reason) = search.finished() else {
        return Code::Internal
            .error("the search stalled. This is a bug in orizu-gepa, and --resume may get past it.")
            .into();
    };
    let (seed, last) = (
        &search.seed_evidence,
        search
            .last_reflection_failure()
            .map_or("", |failure| failure.message.as_str()),
    );
    let error = match reason {
        StopReason::DegenerateSeed => {
            let symptom = match (seed.all_errored(), seed.all_worst()) {
                (true, _) => "had an error on every validation row",
                (_, true) => "got the worst score on every validation row",
                _ => "scored 0 on every validation row, where lower is better",
            };
            let source = if seed.candidate_error.is_some() && seed.scorer_error.is_none() { ErrorSource::Candidate } else { ErrorSource::Scorer };
            return Halt::degenerate_seed(source, symptom, seed.scorer_error.as_deref().or(seed.candidate_error.as_deref()));
        }
        StopReason::ScoresOutOfRange => Code::ScoresOutOfRange.error(
            "every one of the seed's scores is out of range, so clamping leaves nothing to compare. Name the scorer's scale with --score-range MIN,MAX, in a new run.",
        ),
        StopReason::ReflectionFailures => Code::ReflectionFailed.error(format!("reflections keep failing. In the last one, {last}")).caused_by(last),
        StopReason::UnusableReplies => {
            Code::ReflectionFailed.error(format!("the reflector keeps giving replies that cannot be candidates. In the last one, {last}.")).caused_by(last)
        }
        _ => return reason.into(),
    };
    Halt {
        reason,
        error: Some(error),
        seed_fault: None,
    }
}

fn ending_for(Context { config, .. }: &Context, halt: &Halt) -> Ending {
    // Outside a server run, a spent budget is a normal finish.
    let pauses = config.server.is_some() && !config.options.finish_on_budget;
    let status = match halt.reason {
        reason if reason.is_failure() => Status::Failed,
        StopReason::Interrupted => Status::Paused,
        reason if reason.is_spent_budget() && pauses => Status::Paused,
        _ => Status::Succeeded,
    };
    let error = halt.error.as_ref().map(|error| error.message.clone());
    Ending {
        status,
        reason: halt.reason,
        error,
        seed_fault: halt.seed_fault,
        promotion: None,
    }
}

fn fail(ending: &mut Ending, first: &mut Option<Error>, error: Error) {
    if ending.status != Status::Failed {
        (ending.status, ending.reason, ending.error) = (
            Status::Failed,
            StopReason::Error,
            Some(error.message.clone()),
        );
        *first = Some(error);
    }
}

/// The server can promote only a candidate that it has been sent, so this goes by the closed iterations.
async fn promote(context: &Context, session: &Session, ending: &Ending) -> Option<Promoted> {
    let server_session = session
        .server_session
        .as_ref()
        .filter(|_| context.config.options.auto_promote)?;
    let best = session
        .engine
        .run
        .search
        .snapshot()
        .frontier
        .best()?
        .candidate
        .clone();
    if best.id == SEED_ID {
        return None;
    }
    if ending.status == Status::Paused && ending.reason.is_spent_budget() {
        context.warnings.add("promotion was skipped, because the budget ran out and the run is paused. Resume it with --finish-on-budget to promote the winner.");
    }
    if ending.status == Status::Succeeded {
        server_session.promote(&best).await
    } else {
        None
    }
}

fn save(
    context: &Context,
    engine: &Engine,
    ending: &Ending,
    error: Option<&Error>,
) -> (Value, Option<Error>) {
    let result = result::build(context, engine, ending, error);
    let unsaved = engine.run.folder.as_ref().and_then(|folder| {
        folder.release_reserve();
        folder.write_json("result.json", &result).err()
    });
    (result, unsaved)
}
