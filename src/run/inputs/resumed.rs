//! The rows of a resumed run: its log folder's copy, checked against those that are given again.

use super::{Files, Given};
use crate::config::ServerRun;
use crate::data::{Dataset, Rows};
use crate::error::{Code, Result, refuse};
use crate::log::LogFolder;
use crate::orizu::{self, Client};
use crate::run::history::History;
use crate::task::{self, Task};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::block_in_place;

/// A resume must work while the server is down, so it only takes a quick look for changed rows.
const RESUME_FETCH_TIMEOUT: Duration = Duration::from_secs(3);

impl Files<'_> {
    /// The splits that the run began with. They are never dealt again.
    pub(super) async fn resumed(
        &mut self,
        history: &History,
        server: Option<(&Client, &ServerRun)>,
        task: &mut Task,
    ) -> Result<Dataset> {
        let had_own_test = history.start.options.contains_key("testset");
        if self.context.config.options.testset.is_some()
            && !had_own_test
            && history.start.options.contains_key("dataset")
        {
            refuse!(
                CannotResume,
                "--test cannot be added to a run that split --dataset, since its test rows were settled when it began. Leave it out, or start a new run."
            );
        }
        let start = &history.start;
        let Given {
            mut splits,
            dataset,
        } = block_in_place(|| self.read(&start.seed))?;
        if let Some((client, run)) = server
            && let Ok(Ok(fetched)) = tokio::time::timeout(
                RESUME_FETCH_TIMEOUT,
                orizu::fetch(client, run, Duration::ZERO),
            )
            .await
        {
            (splits[0], splits[1]) = (Some(fetched.train), Some(fetched.validation));
            self.sources[..2].fill("the server".into());
            for (kept, fetched) in [
                (&mut task.prompt, fetched.prompt),
                (&mut task.scorer, fetched.scorer),
            ] {
                if lacks_keys(kept) {
                    kept.provider_settings = fetched.provider_settings;
                }
            }
        }
        if server.is_some() && (lacks_keys(&task.prompt) || lacks_keys(&task.scorer)) {
            refuse!(
                CannotResume,
                "the journal does not keep the key in the prompt's provider settings, and the server did not answer. Resume when it is back."
            );
        }
        let changed = |rows: &str, source: &str| {
            Code::CannotResume.error(format!("the {rows} ({source}) have changed since the run began, so its scores no longer hold. Restore the data, or start a new run."))
        };
        let mut data = block_in_place(|| LogFolder::read_data(&history.folder))?;
        let names = data.named().map(|(name, _)| format!("{name} rows"));
        if let Some(split) = (0..3)
            .zip(data.fingerprint())
            .position(|(split, now)| now != start.data_fingerprint[split])
        {
            return Err(changed(
                &names[split],
                &format!("the copy in {}", history.folder.display()),
            ));
        }

        let mut kept = [&mut data.train, &mut data.validation, &mut data.test];
        if let Some((rows, source)) = dataset {
            // Without a file of their own, the test rows came from here.
            let has_own_test = had_own_test || splits[2].is_some();
            let (dealt, left_out) = if has_own_test {
                (2, 0)
            } else {
                (3, start.left_out_rows)
            };
            if !replace_with_given(&mut kept[..dealt], &rows, left_out) {
                return Err(changed("rows", &source));
            }
        }
        for (split, rows) in splits.iter().enumerate() {
            let left_out = if split == 2 { start.left_out_rows } else { 0 };
            if rows
                .as_ref()
                .is_some_and(|rows| !replace_with_given(&mut kept[split..=split], rows, left_out))
            {
                return Err(changed(&names[split], &self.sources[split]));
            }
        }
        if start.task.fixed_tasks {
            data.validation = data.train.clone();
        }
        data.grouping = self.grouping(&start.seed, data.named().map(|(_, rows)| rows))?;
        data.left_out = start.left_out_rows;
        Ok(data)
    }
}

fn lacks_keys(prompt: &task::PromptVersion) -> bool {
    prompt
        .provider_settings
        .to_string()
        .contains(crate::secrets::REDACTED)
}

/// Puts the caller's own rows in place of the stored copies, since their functions get those very
/// objects back. False unless they are the same rows, with the `left_out` that were never stored.
fn replace_with_given(kept: &mut [&mut Rows], given: &Rows, left_out: usize) -> bool {
    let by_content: HashMap<_, _> = given
        .iter()
        .map(|row| ((row.id.as_str(), row.hash()), row))
        .collect();
    let mut count = left_out;
    for row in kept.iter_mut().flat_map(|rows| rows.iter_mut()) {
        let Some(same) = by_content
            .get(&(row.id.as_str(), row.hash()))
            .map(|same| Arc::clone(same))
        else {
            return false;
        };
        *row = same;
        count += 1;
    }
    count == given.len()
}
