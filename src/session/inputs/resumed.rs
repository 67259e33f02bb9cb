//! The rows of a resumed run: its log folder's copy, checked against those that are given again.

use super::{Given, Inputs, name_of};
use crate::data::Rows;
use crate::error::{Result, refuse};
use crate::flag::{DATASET, TEST};
use crate::orizu::{self, Client};
use crate::plan::ServerRun;
use crate::record::{Replay, rows};
use crate::session::{Context, splitting};
use crate::task::PromptVersion;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::block_in_place;

/// A resume must work while the server is down, so it only takes a quick look for changed rows.
const RESUME_FETCH_TIMEOUT: Duration = Duration::from_secs(3);

/// The splits that the run began with. They are never dealt again.
pub(super) async fn load(
    context: &Context,
    mut given: Given,
    past: &Replay,
    server: Option<(&Client, &ServerRun)>,
) -> Result<Inputs> {
    let (plan, start, mut task) = (&context.plan, &past.start, past.start.task.clone());
    let had_own_test = start.options.contains_key(TEST.0);
    let has_test_file = plan.data.splits[2]
        .as_ref()
        .is_some_and(|source| source.flag == TEST && source.file.is_some());
    if has_test_file && !had_own_test && start.options.contains_key(DATASET.0) {
        refuse!(
            CannotResume,
            "{TEST} cannot be added to a run that split {DATASET}, since its test rows were settled when it began. Leave it out, or start a new run."
        );
    }
    if let Some((client, server)) = server {
        let fetch = tokio::time::timeout(
            RESUME_FETCH_TIMEOUT,
            orizu::fetch(client, server, Some(&start.task), Duration::ZERO),
        );
        if let Ok(Ok(fetched)) = fetch.await {
            given.splits[0] = Some(fetched.train);
            given.splits[1] = Some(fetched.validation);
            given.names[..2].fill("the server".into());
            for (kept, fetched) in [
                (&mut task.prompt, fetched.prompt),
                (&mut task.scorer, fetched.scorer),
            ] {
                if lacks_keys(kept) {
                    kept.provider_settings = fetched.provider_settings;
                }
            }
        }
        if lacks_keys(&task.prompt) || lacks_keys(&task.scorer) {
            refuse!(
                CannotResume,
                "the journal does not keep the key in the prompt's provider settings, and the server did not answer. Resume when it is back."
            );
        }
    }
    let folder = plan.logs.resume.clone().unwrap_or_default();
    let mut data = block_in_place(|| rows::read_checked(&folder, start))?;
    let names = data.named().map(|(name, _)| format!("{name} rows"));
    let mut kept = [&mut data.train, &mut data.validation, &mut data.test];
    if let Some(rows) = &given.dataset {
        // Without a source of their own, the test rows came from here.
        let has_own_test = had_own_test || given.splits[2].is_some();
        let (dealt, left_out) = if has_own_test {
            (2, 0)
        } else {
            (3, start.left_out_rows)
        };
        if !replace_with_given(&mut kept[..dealt], rows, left_out) {
            return Err(rows::changed("rows", &name_of(&plan.data.dataset)));
        }
    }
    for (split, rows) in given.splits.iter().enumerate() {
        let left_out = if split == 2 { start.left_out_rows } else { 0 };
        if let Some(rows) = rows
            && !replace_with_given(&mut kept[split..=split], rows, left_out)
        {
            return Err(rows::changed(&names[split], &given.names[split]));
        }
    }
    if task.fixed_tasks {
        data.validation = data.train.clone();
    }
    data.grouping = splitting::grouping(context, &start.seed, data.named().map(|(_, rows)| rows))?;
    Ok(Inputs {
        task,
        seed: start.seed.clone(),
        data,
        client: None,
        labels: None,
    })
}

fn lacks_keys(prompt: &PromptVersion) -> bool {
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
