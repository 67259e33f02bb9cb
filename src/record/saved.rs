//! A log folder, read for its report.

use super::{JOURNAL_FILE, Part, Purpose, Replay, RunRecord, import, rows};
use crate::data::Dataset;
use crate::error::{Code, Error, Result};
use crate::evaluate::LabelReader;
use crate::options::Options;
use crate::plan::Profile;
use crate::search::{Event, State};
use crate::secrets::Secrets;
use std::path::{Path, PathBuf};

pub struct SavedRun {
    pub folder: PathBuf,
    pub options: Options,
    /// What happened, in order. The last has the calls of work that was never finished.
    pub events: Vec<Event>,
    /// The same for each part, in a run over several models.
    pub events_of_parts: Vec<Vec<Event>>,
    /// A log of orizu 0.3.7 has none, and so cannot be resumed.
    pub has_journal: bool,
    /// The Orizu CLI launched it, with its own copies of the runner folders.
    pub is_from_orizu_cli: bool,
    pub reflector_is_function: bool,
    replay: Replay,
    data: Dataset,
    labels: Option<LabelReader>,
}

impl SavedRun {
    /// The folder's rows are exactly as the user gave them, so the run's secrets and `secrets` are taken out of them here.
    pub fn read(folder: &Path, secrets: &Secrets) -> Result<Self> {
        Self::read_rows_and_journal(folder, secrets).map_err(|error| Error {
            code: Code::LogFolder,
            ..error
        })
    }

    fn read_rows_and_journal(folder: &Path, secrets: &Secrets) -> Result<Self> {
        let has_journal = folder.join(JOURNAL_FILE).exists();
        let (mut replay, mut data) = if has_journal {
            let replay = Replay::read(folder)?;
            let data = rows::read_checked(folder, &replay.start)?;
            (replay, data)
        } else {
            import::read(folder)?
        };
        let hidden_then = replay
            .start
            .redacted_rows
            .take()
            .unwrap_or_else(|| rows::redacted_in_log(folder, &data));
        rows::replace(&mut data, hidden_then);
        let hidden_now = rows::redacted(&data, secrets);
        rows::replace(&mut data, hidden_now);
        let options = Options::from_journal(replay.options.clone())?;
        let template = options
            .common
            .runner
            .task_model
            .as_ref()
            .map(|_| &replay.start.seed[..]);
        data.grouping = options.common.columns.grouping(
            template,
            &Vec::from_iter(data.all_rows().map(|(_, row)| row)),
        );
        if let Some(answers) = replay
            .parts
            .iter()
            .find(|part| part.purpose == Purpose::Answers && part.is_done())
        {
            data = answers.with_answers(&data);
        }
        let events_of = |state: &mut State| {
            let mut events = state.take_events();
            events.push(state.unfinished());
            events
        };
        let events = events_of(&mut replay.state);
        let events_of_parts = (replay.parts.iter_mut())
            .map(|part| events_of(&mut part.replay.state))
            .collect();
        let settings = std::fs::read_to_string(folder.join("run.json")).unwrap_or_default();
        let settings = crate::json::parse(&settings).unwrap_or_default();
        let (common, direction) = (&options.common, replay.start.task.direction());
        Ok(Self {
            labels: common
                .columns
                .label_reader(&data, common.scorer.scorer, direction),
            folder: folder.into(),
            is_from_orizu_cli: settings["metadata"]["runners_verified"] == true,
            reflector_is_function: replay.start.description["config"]["reflection_model"]
                == "function",
            options,
            events,
            events_of_parts,
            has_journal,
            replay,
            data,
        })
    }

    /// Where a file of the run's is now. If the log folder has been moved or copied, the project went with it.
    pub fn relocated(&self, file: &Path) -> PathBuf {
        let moved = || {
            let (then, now) = (
                Path::new(self.replay.start.folder.as_ref()?),
                std::path::absolute(&self.folder).ok()?,
            );
            let (depth, base) = then
                .ancestors()
                .enumerate()
                .find(|(_, base)| file.starts_with(base))?;
            let is_same_place = then
                .canonicalize()
                .is_ok_and(|then| now.canonicalize().is_ok_and(|now| now == then));
            Some(
                now.ancestors()
                    .nth(depth)?
                    .join(file.strip_prefix(base).ok()?),
            )
            .filter(|_| !is_same_place)
        };
        moved().unwrap_or(file.into())
    }

    pub fn parts(&self) -> &[Part] {
        &self.replay.parts
    }

    pub fn record(&self) -> RunRecord<'_> {
        let (replay, common) = (&self.replay, &self.options.common);
        RunRecord {
            task: &replay.start.task,
            data: &self.data,
            state: &replay.state,
            outputs: &replay.outputs,
            totals: replay.totals.clone(),
            ending: replay.outcome.as_ref().or(replay.ending.as_ref()),
            gates: &common.gates,
            columns: &common.columns,
            labels: self.labels.as_ref(),
            prices_date: replay.prices_date.as_deref(),
            newer_events: Profile::of(&self.options).newer_events,
        }
    }
}
