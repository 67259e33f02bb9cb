//! What a run and an eval both do as they end. Whatever goes wrong, there is a result.

use super::Context;
use super::wiring::ActiveRun;
use crate::error::Error;
use crate::host::Stop;
use crate::log::LogFolder;
use crate::record::{Journal, Record, Replay, RunRecord};
use crate::search::{Ending, Status, Step, StopReason};
use crate::secrets::Secrets;
use crate::warnings::Warnings;
use serde::Serialize;

/// How the run ends, and the first thing that went wrong.
pub struct Closing {
    /// As the journal's last step has it, or will.
    pub ending: Ending,
    pub error: Option<Error>,
}

impl Closing {
    pub fn fail(&mut self, error: Error) {
        if self.ending.status != Status::Failed {
            self.ending.status = Status::Failed;
            self.ending.reason = StopReason::Error;
            self.ending.error = Some(error.message.clone());
            self.error = Some(error);
        }
    }
}

/// From the folder's journal.
pub fn write_report(folder: &LogFolder, secrets: &Secrets, warnings: &Warnings) {
    let page = tokio::task::block_in_place(|| crate::report::html(&folder.path, secrets));
    if let Err(error) = page.and_then(|page| folder.write("report.html", page)) {
        warnings.add(error.message);
    }
}

impl ActiveRun {
    /// What a replay of this part would give, from one of its start. The journal goes on to the next part.
    pub fn into_replay(
        self,
        start: Replay,
        closing: &Closing,
        context: &Context,
    ) -> (Replay, Option<Journal>) {
        let (ending, sinks) = (self.outcome(closing), &self.engine.sinks);
        sinks.folder.iter().for_each(LogFolder::release_reserve);
        let (totals, journal) = (sinks.recorder.totals().clone(), sinks.recorder.close());
        let replay = Replay {
            outputs: sinks.recorder.outputs.clone(),
            totals,
            ending: Some(ending),
            prices_date: context.plan.prices_date.clone(),
            state: self.engine.dispatcher.into_state(),
            ..start
        };
        (replay, journal)
    }

    pub fn record<'a>(
        &'a self,
        Context { plan, .. }: &'a Context,
        ending: &'a Ending,
    ) -> RunRecord<'a> {
        let (maker, recorder) = (&self.engine.maker, &self.engine.sinks.recorder);
        RunRecord {
            task: &maker.task,
            data: &maker.data,
            state: self.engine.state(),
            outputs: &recorder.outputs,
            totals: recorder.totals().clone(),
            ending: Some(ending),
            gates: &plan.gates,
            labels: self.engine.maker.labels.as_deref(),
            columns: &plan.data.columns,
            prices_date: plan.prices_date.as_deref(),
            newer_events: plan.profile.newer_events,
        }
    }

    /// The ending with its error, which may have come after the last step, and with no secret in it.
    pub fn outcome(&self, closing: &Closing) -> Ending {
        let error = closing
            .error
            .as_ref()
            .map(|error| self.engine.maker.secrets.scrubbed(&error.message));
        Ending {
            error,
            ..closing.ending.clone()
        }
    }

    pub async fn record_ending(&mut self, closing: &mut Closing) {
        let ending = self.outcome(closing);
        self.recorded = Some(ending.clone());
        if let Err(unwritten) = self.engine.record(vec![Step::End(ending)]).await {
            closing.fail(unwritten);
        }
    }

    /// Writes out the logs, with the calls of the work that was cut short.
    pub async fn flush_logs(&self, closing: &mut Closing) {
        let recorder = &self.engine.sinks.recorder;
        recorder.publish(self.engine.state().unfinished()).await;
        if let Err(unwritten) = recorder.flush().await {
            closing.fail(unwritten);
        }
    }

    pub fn save_result(&self, result: &impl Serialize) -> Option<Error> {
        let folder = self.engine.sinks.folder.as_ref()?;
        folder.release_reserve();
        folder.write_json("result.json", result).err()
    }

    /// Writes the report from the journal, frees the folder, and gives its path.
    pub fn close_folder(&self, context: &Context, outcome: &Ending) -> Option<String> {
        let (sinks, secrets) = (&self.engine.sinks, &self.engine.maker.secrets);
        if self.recorded.as_ref() != Some(outcome) {
            // A journal that has failed has been reported already.
            let _ = sinks
                .recorder
                .journal(vec![Record::Outcome(outcome.clone())]);
        }
        if let Some(folder) = &sinks.folder
            && context.host.stop_level() < Stop::Now
        {
            write_report(folder, secrets, &context.warnings);
        }
        sinks.recorder.close();
        Some(sinks.folder.as_ref()?.path.to_string_lossy().into())
    }
}
