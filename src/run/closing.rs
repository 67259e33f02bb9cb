//! Runs the search and ends the run. Whatever goes wrong, there is a result.

use super::server_session::Promoted;
use super::start::Session;
use super::{Context, Outcome, result};
use crate::engine::{Engine, Halt};
use crate::error::{Code, Error};
use crate::host::Stop;
use crate::log::ESTIMATES_FILE;
use crate::report::Conclusion;
use crate::report::RunResult;
use crate::search::{CandidateId, Ending, Estimate, Status, Step, StopReason};
use std::collections::BTreeMap;

/// How the run ends, and the first thing that went wrong.
struct Closing {
    ending: Ending,
    error: Option<Error>,
    /// The server could not be reached for a promotion, so the run stays open for a resume to close.
    left_open: bool,
}

impl Closing {
    fn fail(&mut self, error: Error) {
        if self.ending.status != Status::Failed {
            self.ending.status = Status::Failed;
            self.ending.reason = StopReason::Error;
            self.ending.error = Some(error.message.clone());
            self.error = Some(error);
        }
    }
}

pub async fn run_to_the_end(context: &Context, mut session: Session) -> Outcome {
    let is_new = session.settled.is_none();
    let (ending, error) = match session.settled.take() {
        Some(ending) => (ending, None),
        None => {
            let halt = work(context, &mut session).await;
            (ending_for(context, &halt), halt.error)
        }
    };
    let mut closing = Closing {
        ending,
        error,
        left_open: false,
    };
    let estimates = result::estimates(&session.engine);
    // The result is on disk before anything waits on the server.
    let _ = save(context, &session.engine, &estimates, &closing);
    if is_new {
        end(context, &mut session, &mut closing).await;
    }
    let recorder = session.engine.sinks.recorder.clone();
    recorder.publish(session.engine.state().unfinished()).await;
    if let Err(unwritten) = recorder.flush().await {
        closing.fail(unwritten);
    }
    tell_server(context, &session, &mut closing, is_new).await;

    let engine = &session.engine;
    let (result, unsaved) = save(context, engine, &estimates, &closing);
    result::add_warnings(context, engine, &result);
    write_estimates(engine, &estimates);
    write_report(context, engine);
    recorder.close();
    let secrets = &engine.roles.secrets;
    let error = closing
        .error
        .or(unsaved)
        .map(|error| secrets.scrubbed_error(error));
    let finished = result::with_details(context, engine, &estimates, result, session.threads);
    Outcome::Ran {
        finished: Box::new(finished),
        error,
    }
}

/// The search, and then the test split.
async fn work(context: &Context, session: &mut Session) -> Halt {
    let engine = &mut session.engine;
    if let Err(error) = engine
        .record(session.resumption.take().into_iter().collect())
        .await
    {
        return error.into();
    }
    let halt = engine.search().await;
    let goes_on = !halt.reason.is_failure() && halt.reason != StopReason::Interrupted;
    let best = engine
        .state()
        .frontier()
        .best()
        .map(|best| best.candidate.id);
    let (Some(best), true) = (best, goes_on && !engine.roles.data.test.is_empty()) else {
        return halt;
    };
    match engine
        .test(&[CandidateId::SEED, best], context.config.repeats())
        .await
    {
        Some(cut_short) if cut_short.reason == StopReason::MaxCost => {
            context.warnings.add("--max-cost-usd could not pay for the test split. A resume with a higher limit scores it.");
            cut_short
        }
        cut_short => cut_short.unwrap_or(halt),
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
    Ending {
        status,
        reason: halt.reason,
        error: halt.error.as_ref().map(|error| error.message.clone()),
        seed_fault: halt.seed_fault,
        promotion: None,
    }
}

/// Rounds that are decided are reported first, even behind one that hangs, so that the events and
/// the promotion have the same winner as the result.
async fn end(context: &Context, session: &mut Session, closing: &mut Closing) {
    let reports = session
        .engine
        .state()
        .unreported()
        .into_iter()
        .map(Step::Report);
    if let Err(unwritten) = session.engine.record(reports.collect()).await {
        closing.fail(unwritten);
    }
    match promote(context, session, &closing.ending).await {
        Some(Promoted::Sent(promotion)) => closing.ending.promotion = Some(promotion),
        Some(Promoted::Refused(refusal)) => closing.fail(refusal),
        Some(Promoted::NotYet(trouble)) => {
            closing.left_open = true;
            closing.error = Some(trouble);
            return;
        }
        None => {}
    }
    let mut ending = closing.ending.clone();
    ending
        .error
        .iter_mut()
        .for_each(|error| session.engine.roles.secrets.scrub(error));
    if let Err(unwritten) = session.engine.record(vec![Step::End(ending)]).await {
        closing.fail(unwritten);
    }
}

async fn promote(context: &Context, session: &Session, ending: &Ending) -> Option<Promoted> {
    let server = session.server.as_ref()?;
    let best = session.engine.state().frontier().best()?;
    let (best, falls_short) = (&best.candidate, best.violations.shortfall > 0.0);
    if !context.config.options.auto_promote || best.is_seed() || falls_short {
        return None;
    }
    let test = result::compare(context, &session.engine, CandidateId::SEED, best.id);
    if test.is_some_and(|test| {
        test.verdict == Conclusion::Worse || !test.unmet_requirements.is_empty()
    }) {
        context.warnings.add("promotion was skipped, because on the test rows the winner is worse than the seed, or misses a requirement.");
        return None;
    }
    if ending.status == Status::Paused && ending.reason.is_spent_budget() {
        context.warnings.add(
            "promotion was skipped, because the budget ran out and the run is paused. Resume it with --finish-on-budget to promote the winner.",
        );
    }
    if ending.status == Status::Succeeded {
        server.promote(best).await
    } else {
        None
    }
}

async fn tell_server(context: &Context, session: &Session, closing: &mut Closing, is_new: bool) {
    let Closing {
        ending,
        error,
        left_open,
    } = closing;
    if let (Some(server), false) = (&session.server, *left_open)
        && let Err(undelivered) = server
            .close(ending, &session.engine.state().snapshot(), is_new)
            .await
    {
        // A cancellation may be what ended the run, and is then told already.
        let is_told = error
            .as_ref()
            .is_some_and(|error| error.message == undelivered.message);
        if error.is_none() && ending.reason != StopReason::Interrupted {
            *error = Some(undelivered);
        } else if !is_told {
            context.warnings.add(undelivered.message);
        }
    }
    if ending
        .promotion
        .as_ref()
        .is_some_and(|promotion| promotion.prompt_version_id.is_none())
    {
        error.get_or_insert(Code::Server.error(
            "it is unknown whether the promotion went through, and it is never sent twice. Look for the new version in the dashboard, and if it is missing, promote the winner there.",
        ));
    }
}

fn save(
    context: &Context,
    engine: &Engine,
    estimates: &[Estimate],
    closing: &Closing,
) -> (RunResult, Option<Error>) {
    let result = result::build(
        context,
        engine,
        estimates,
        &closing.ending,
        closing.error.as_ref(),
    );
    let Some(folder) = &engine.sinks.folder else {
        return (result, None);
    };
    folder.release_reserve();
    let unsaved = folder.write_json("result.json", &result).err();
    (result, unsaved)
}

/// Only the report reads them, and it can do without.
fn write_estimates(engine: &Engine, estimates: &[Estimate]) {
    if let Some(folder) = &engine.sinks.folder {
        let by_name: BTreeMap<_, _> = estimates
            .iter()
            .map(|estimate| (&estimate.candidate.name, estimate.score))
            .collect();
        let _ = folder.write_json(ESTIMATES_FILE, by_name);
    }
}

pub fn write_report(context: &Context, engine: &Engine) {
    if let (Some(folder), true) = (&engine.sinks.folder, context.host.stop_level() < Stop::Now) {
        let page = tokio::task::block_in_place(|| crate::report::html(&folder.path));
        if let Err(trouble) = page.and_then(|page| folder.write("report.html", page)) {
            context.warnings.add(trouble.message);
        }
    }
}
