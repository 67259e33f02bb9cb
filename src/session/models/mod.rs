//! A run over several models: today's first, and then each of the others from the cheapest up, until one is likely
//! to be good enough.

mod dry_run;
mod part;
mod plans;
mod shares;

use super::inputs::Inputs;
use super::opening::Opening;
use super::optimize::PipelineState;
use super::{
    Context, Finished, FinishedRun, GivenRows, Outcome, choosing_for_match, roles, wiring,
};
use crate::data::Dataset;
use crate::engine::Halt;
use crate::error::{Code, Result};
use crate::flag::MATCH;
use crate::host::Stop;
use crate::log::LogFolder;
use crate::record::{Journal, LockedJournal, Part, Purpose, Record, Replay, RunRecord, used_by};
use crate::results::candidates::CandidateLists;
use crate::results::models::ModelRun;
use crate::search::{Ending, Limits, Policy, Status, StopReason};
use crate::secrets::Secrets;
pub(super) use plans::Plans;
use std::sync::Arc;

/// The run as a whole, between its parts.
struct WholeRun<'a> {
    plans: Plans<'a>,
    inputs: Inputs,
    /// It has no steps of its own.
    past: Replay,
    parts: Vec<Part>,
    limits: Limits,
    folder: Option<LogFolder>,
    /// A part has it while it runs.
    journal: Option<Journal>,
    secrets: Secrets,
    /// The scorer of a resume is checked once, against the scores that it gave before.
    has_checked_scorer: bool,
    /// A limit could not pay for the next model.
    is_barred: bool,
    /// The part that ran last is unfinished, and ended the run.
    is_cut_short: bool,
}

pub(super) async fn run(
    plans: Plans<'_>,
    rows: GivenRows,
    resumed: Option<(Replay, LockedJournal)>,
) -> Result<Outcome> {
    let context = plans.of_whole_run().await?;
    let inputs = Inputs::load(&context, rows, resumed.as_ref().map(|(past, _)| past)).await?;
    plans.check_rows(&inputs)?;
    let secrets = roles::build(&context, &inputs, resumed.as_ref().map(|(past, _)| past))
        .await?
        .secrets;
    if context.plan.logs.dry_run {
        return dry_run::try_each_model(&plans, inputs).await;
    }
    let threads = context.plan.slots.resolve(&inputs.data, &context.host.env);
    let Opening {
        mut past,
        folder,
        journal,
        ..
    } = match resumed {
        Some(resumed) => Opening::reopen(&context, &inputs, resumed, &secrets)?,
        None => Opening::begin(&context, &inputs, &threads, &secrets, None).await?,
    };
    let path = folder.as_ref().map(|folder| folder.path.as_path());
    context.observer.started(&past.start.task.run_id, path);
    folder.iter().for_each(LogFolder::hold_reserve);
    let mut run = WholeRun {
        limits: context.plan.limits.resolve(&inputs.task, &inputs.data),
        is_barred: false,
        is_cut_short: false,
        has_checked_scorer: !context.plan.is_resume(),
        parts: std::mem::take(&mut past.parts),
        plans,
        inputs,
        past,
        folder,
        journal,
        secrets,
    };
    let halt = run
        .try_the_models(&context)
        .await
        .unwrap_or_else(Halt::from);
    let pipeline = wiring::concurrency(&context.plan, run.past.start.pipeline.clone(), &threads);
    let pipeline = PipelineState {
        concurrency: pipeline.state(&run.past.state),
        suggest_adaptive_threads: false,
    };
    Ok(run.close(&context, halt, pipeline))
}

impl WholeRun<'_> {
    fn place_of(&self, purpose: Purpose, model: &str) -> Option<usize> {
        (self.parts.iter()).position(|part| part.purpose == purpose && part.model == model)
    }

    fn find(&self, purpose: Purpose, model: &str) -> Option<&Part> {
        Some(&self.parts[self.place_of(purpose, model)?])
    }

    fn today(&self) -> Option<&Part> {
        self.parts
            .iter()
            .find(|part| part.purpose == Purpose::Today)
    }

    fn record<'a>(&'a self, context: &'a Context, ending: Option<&'a Ending>) -> RunRecord<'a> {
        let (past, plan) = (&self.past, &context.plan);
        RunRecord {
            task: &past.start.task,
            data: &self.inputs.data,
            state: &past.state,
            outputs: &past.outputs,
            totals: used_by(&self.parts).0,
            ending,
            gates: &plan.gates,
            labels: self.inputs.labels.as_deref(),
            columns: &plan.data.columns,
            prices_date: plan.prices_date.as_deref(),
            newer_events: plan.profile.newer_events,
        }
    }

    fn journal(&mut self, record: Record) -> Result<()> {
        let written = self
            .journal
            .as_mut()
            .map(|journal| journal.append(&[record]));
        written.transpose().map(drop)
    }

    fn is_switch(&self, context: &Context) -> bool {
        let (whole, options) = (self.record(context, None), &self.plans.options);
        ModelRun::new(&whole, &self.parts, options, self.limits.clone()).is_switch()
    }

    async fn try_the_models(&mut self, whole: &Context) -> Result<Halt> {
        if let Some(today) = self.plans.today().map(String::from)
            && let Some(halt) = self.score_today(&today).await?
        {
            return Ok(halt);
        }
        let mut models = self.plans.cheapest_first().await?;
        // Prices may have changed since the run began.
        models.sort_by_key(|model| self.place_of(Purpose::Search, model).unwrap_or(usize::MAX));
        // A proof allows for how many models could pass, so bringing more of them back could undo it.
        let is_proven = self.is_switch(whole);
        let mut reason = None;
        for (nth, model) in models.iter().enumerate() {
            let context = self.plans.of_part(Purpose::Search, model).await?;
            let (begun, models_left) = (self.find(Purpose::Search, model), models.len() - nth);
            let bar = self.limit_that_bars(&context, begun);
            let may_return = !is_proven && bar.is_none();
            let is_due = match begun {
                Some(part) if part.is_done() => {
                    may_return
                        && self.is_ruled_out(&context, part)
                        && self.has_more_to_spend(part, models_left)
                }
                Some(part) if part.dropped_for().is_some() => may_return,
                _ => true,
            };
            if is_due && self.is_worth_trying(&context) {
                if let (None, Some(limit)) = (begun, bar) {
                    self.is_barred = true;
                    return Ok(limit.into());
                }
                if let Some(halt) = self
                    .run_part(&context, Purpose::Search, model, models_left)
                    .await?
                {
                    return Ok(halt);
                }
            }
            let done = self
                .find(Purpose::Search, model)
                .filter(|part| part.is_done());
            let ending = done.and_then(|part| part.replay.ending.as_ref());
            reason = ending.map(|ending| ending.reason).or(reason);
        }
        Ok(reason.map_or_else(|| self.all_dropped(), Halt::from))
    }

    /// `None` if that is done.
    async fn score_today(&mut self, today: &str) -> Result<Option<Halt>> {
        for purpose in [Purpose::Answers, Purpose::Today] {
            if purpose == Purpose::Answers && !self.plans.measures_agreement() {
                continue;
            }
            if !self.find(purpose, today).is_some_and(Part::is_done) {
                let context = self.plans.of_part(purpose, today).await?;
                if let Some(halt) = self.run_part(&context, purpose, today, 1).await? {
                    return Ok(Some(halt));
                }
            }
            if let Some(answers) = self
                .find(purpose, today)
                .filter(|_| purpose == Purpose::Answers)
            {
                let data = answers.with_answers(&self.inputs.data);
                self.take_as_expected(data, today).await?;
            }
        }
        Ok(None)
    }

    /// Goes on with the rows that have today's outputs as their expected answers, and with a scorer for those.
    async fn take_as_expected(&mut self, data: Dataset, today: &str) -> Result<()> {
        let lost = self.inputs.data.all_rows().count() - data.all_rows().count();
        if lost > 0 {
            let rows = crate::text::count(lost, "row");
            self.plans.warnings.add(format!(
                "{today} gave no answer on {rows}, which the run leaves out."
            ));
        }
        data.check(&[(); 3].map(|()| format!("as {today} answered it")))?;
        if let Some(chosen) = choosing_for_match::scorer_for_answers(
            &mut self.plans.options,
            self.plans.objects,
            &data,
        )? {
            self.plans.observer.chose(&chosen);
            let options = self.plans.of_whole_run().await?;
            self.journal(Record::Options(super::opening::journaled_options(
                &options,
                &self.secrets,
            )))?;
        }
        let context = self.plans.of_part(Purpose::Today, today).await?;
        self.inputs.labels = context
            .plan
            .label_reader(&self.inputs.task, &data)?
            .map(Arc::new);
        self.inputs.data = data;
        Ok(())
    }

    fn has_a_result(&self) -> bool {
        (self.parts.iter()).any(|part| part.is_searched())
    }

    fn all_dropped(&self) -> Halt {
        let reasons = self
            .parts
            .iter()
            .filter_map(|part| Some(format!("\n- {}: {}", part.model, part.dropped_for()?)));
        let message = format!("every model has dropped out:{}", String::from_iter(reasons));
        Halt::failure(StopReason::RunnerOutage, Code::RunnerFailed.error(message))
    }

    fn close(mut self, context: &Context, halt: Halt, pipeline: PipelineState) -> Outcome {
        let mut error = halt.error.map(|error| self.secrets.scrubbed_error(error));
        let is_switch = || self.is_switch(context);
        let is_cut_short = self.is_cut_short || (self.is_barred && !is_switch());
        let status = match halt.reason {
            reason if reason.is_failure() => Status::Failed,
            StopReason::Interrupted => Status::Paused,
            _ if is_cut_short || !self.has_a_result() => Status::Paused,
            _ => Status::Succeeded,
        };
        // No part has run, or it would have checked the scorer.
        if !self.has_checked_scorer && status == Status::Succeeded && !is_switch() {
            let advice = format!(
                "no model was searched again. That takes a much higher limit, and a model that was ruled out against {MATCH}. Otherwise, start a new run."
            );
            context.warnings.add(advice);
        }
        let ending = Ending::new(
            status,
            halt.reason,
            error.as_ref().map(|error| error.message.clone()),
        );
        self.folder.iter().for_each(LogFolder::release_reserve);
        error = error.or(self.journal(Record::PartsEnded(ending.clone())).err());

        let record = self.record(context, Some(&ending));
        let run = ModelRun::new(
            &record,
            &self.parts,
            &self.plans.options,
            self.limits.clone(),
        );
        let shown = run.shown();
        let estimates = Policy::estimates(shown.state.view());
        let result = run.result(&estimates);
        if let Some(folder) = &self.folder {
            let components = Some(result.best_candidate.clone()).filter(|value| !value.is_string());
            let written = folder.write_best(&result.best_candidate_text, components);
            error = error.or(written
                .and_then(|()| folder.write_json("result.json", &result))
                .err());
            if context.host.stop_level() < Stop::Now {
                super::closing::write_report(folder, &self.secrets, &context.warnings);
            }
        }
        super::optimize::add_warnings(&context.warnings, &shown, &result);
        let finished = FinishedRun {
            local_log_dir: self
                .folder
                .as_ref()
                .map(|folder| folder.path.to_string_lossy().into()),
            pipeline,
            candidates: CandidateLists::of(&shown, &estimates),
            warnings: context.warnings.all(),
            remote_runner: None,
            elapsed_ms: record.totals.elapsed_ms,
            result,
        };
        Outcome {
            finished: Finished::Run(finished.into()),
            error,
        }
    }
}
