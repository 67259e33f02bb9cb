//! `orizu-gepa apply`: writes a run's winner into the files that its prompt came from.

use super::console::{Console, Style};
use crate::data::ExactText;
use crate::error::{Code, Result, refuse};
use crate::options::prompt_files;
use crate::prompt::{Prompt, PromptFile};
use crate::record::SavedRun;
use crate::report::verdict;
use crate::results::RunResult;
use crate::results::models::ModelRun;
use crate::search::State;
use std::collections::BTreeMap;
use std::path::Path;

/// The winner's texts, unless it should not be shipped.
fn winner(state: &State, result: &RunResult) -> Result<Vec<String>> {
    if result.recommended == Some(None) {
        refuse!(
            CannotApply,
            "the run recommends no model, so nothing was written."
        );
    }
    // A model may be a little worse, and still within its margin.
    if result.is_proven_worse() && result.recommended.is_none() {
        refuse!(
            CannotApply,
            "the winner was proven worse than the seed on the test rows, so nothing was written."
        );
    }
    if let Some(too_few) = result.breakdown.too_few_rows.first() {
        refuse!(CannotApply, "{}, so nothing was written.", too_few.reason());
    }
    if !result.unmet_requirements.is_empty() {
        refuse!(
            CannotApply,
            "the winner misses {}, so nothing was written.",
            result.unmet_requirements.join(" and ")
        );
    }
    if result.test_pending {
        refuse!(
            CannotApply,
            "the run has not tested its winner, so nothing was written. Finish it with --resume."
        );
    }
    let best = state
        .candidates()
        .find(|candidate| candidate.name == result.best_candidate_id);
    Ok(best.unwrap_or(state.seed()).texts.clone())
}

pub fn apply(saved: &SavedRun, console: &Console) -> Result<()> {
    let (record, sources) = (saved.record(), &saved.options.common.data.prompt_files);
    if saved.options.is_eval() {
        refuse!(
            CannotApply,
            "{} is an eval, which has no winner. Name a run's folder.",
            saved.folder.display()
        );
    }
    if sources.is_empty() {
        refuse!(
            CannotApply,
            "the run has no record of a prompt file. Its winner is in {}.",
            saved.folder.join("best.txt").display()
        );
    }
    let (result, state) = match ModelRun::of_saved(saved) {
        Some(models) => (models.result(&[]), models.shown().state),
        None => (RunResult::of(&record, &[]), record.state),
    };
    console.say(
        Style::Bold,
        &format!("{}: {}", saved.folder.display(), verdict::headline(&result)),
    );
    let (seed, winner) = (&record.state.seed().texts, winner(state, &result)?);

    // Every file is checked before any is written. Several components may be in one.
    let mut files = BTreeMap::new();
    for (nth, source) in sources.iter().enumerate() {
        let (name, mut location) = prompt_files::split(source);
        location.path = saved.relocated(&location.path);
        let part_of = |texts: &[String]| match name {
            Some(_) => Prompt::plain(texts[nth].clone()),
            None => record.task.prompt_with(texts),
        };
        let (seed, winner) = (part_of(seed), part_of(&winner));
        let original = ExactText::read(&location.path, Code::CannotApply)?;
        let (_, changed) = files
            .entry(location.path.clone())
            .or_insert_with(|| (original.text.clone(), original));
        let file = PromptFile::parse(location.clone(), changed.text.clone())?;
        if file.prompt.reads_as(&winner) {
            continue;
        }
        if !file.prompt.reads_as(&seed) {
            refuse!(
                CannotApply,
                "the prompt in {location} has changed since the run began, so nothing was written. Merge the two by hand, or run again."
            );
        }
        if !file.prompt.is_chat && !winner.examples().is_empty() {
            refuse!(
                CannotApply,
                "the winner is a chat with examples as earlier turns, and {location} holds one text, so nothing was written. Have your application send the messages in {}.",
                saved.folder.join("best.txt").display()
            );
        }
        changed.text = file.with_prompt(&winner)?;
    }
    files.retain(|_, (before, after)| *before != after.text);
    if files.is_empty() {
        console.say(
            None,
            "The prompt is the winner already, so there is nothing to write.",
        );
    }
    for (path, (before, after)) in files {
        std::fs::write(&path, after.bytes()).map_err(|cause| {
            Code::CannotApply.cannot("write", &path, cause, "Check its permissions.")
        })?;
        let here = std::env::current_dir().unwrap_or_default();
        show_diff(
            path.strip_prefix(here).unwrap_or(&path),
            &before,
            &after.text,
            console,
        );
    }
    if let Some(Some(model)) = &result.recommended {
        console.say(
            None,
            &format!("That prompt is for {model}, so have your application call that model."),
        );
    }
    Ok(())
}

fn show_diff(path: &Path, before: &str, after: &str, console: &Console) {
    let (name, diff) = (
        path.to_string_lossy(),
        similar::TextDiff::from_lines(before, after),
    );
    console.out(
        diff.unified_diff()
            .header(&name, &name)
            .to_string()
            .trim_end(),
    );
    console.say(None, &format!("Wrote {name}."));
}
