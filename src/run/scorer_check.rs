//! A resume goes on only with a scorer that agrees with the scores that the run already has.

use super::Context;
use super::history::History;
use super::inputs::Inputs;
use super::roles::Cast;
use super::specs::ScorerSpec;
use crate::error::{Code, Error, Result, refuse};
use crate::evaluate::{Job, SpendLimits};
use crate::host::Stop;
use crate::log::{Fingerprint, JOURNAL_FILE};
use crate::retry::RateLimiters;
use crate::search::{Measured, Measurement, Usage};
use crate::secrets::sounds_secret;
use crate::text::sha256;
use serde_json::json;
use std::path::PathBuf;
use std::sync::Arc;

/// The parts of a scorer that are not files.
const SOURCE: &str = "its source";
const VARIABLES: &str = "its variables";

const NOT_FREE: &str = "its earlier scores cannot be checked without paying for them again";

/// Keys and addresses may be replaced, and the scorer is still the same.
fn is_setting(name: &str) -> bool {
    !sounds_secret(name) && !name.ends_with("_URL")
}

pub fn fingerprint(context: &Context, spec: &ScorerSpec) -> Result<Fingerprint> {
    let folder = match spec {
        ScorerSpec::Folder(folder) => folder,
        ScorerSpec::Function => {
            return Ok([(SOURCE.into(), sha256(&context.functions.scorer_source))].into());
        }
        // The options that define these cannot change.
        ScorerSpec::Judge { .. } | ScorerSpec::BuiltIn(_) => return Ok(Fingerprint::new()),
    };
    let mut parts = Fingerprint::from_iter(folder.file_hashes()?);
    for (name, hash) in parts
        .iter_mut()
        .filter(|(name, _)| name.starts_with(".env"))
    {
        let text = std::fs::read_to_string(folder.path.join(name)).unwrap_or_default();
        let settings = text
            .lines()
            .filter(|line| is_setting(line.split('=').next().unwrap_or_default().trim()));
        *hash = sha256(settings.collect::<Vec<_>>().join("\n"));
    }
    let mut variables = folder.variables(&context.config.options.runner_env, &context.host.env);
    variables.retain(|(name, _)| is_setting(name));
    parts.insert(VARIABLES.into(), sha256(json!(variables).to_string()));
    Ok(parts)
}

/// Whether a file in the scorer's folder was last written while the run was going, and so by the scorer.
fn is_scorers_output(context: &Context, history: &History, name: &str) -> bool {
    let modified = |path: PathBuf| {
        std::fs::metadata(path)
            .and_then(|file| file.modified())
            .ok()
    };
    let file = (context.config.options.scorer_runner_dir.as_ref())
        .and_then(|folder| modified(folder.join(name)));
    file.is_some() && file <= modified(history.folder.join(JOURNAL_FILE))
}

fn changed(part: &str, evidence: &str) -> Error {
    Code::CannotResume.error(format!(
        "the scorer has changed since the run began ({part}), and {evidence}. Restore it, or start a new run."
    ))
}

fn is_paid(usage: Usage) -> bool {
    usage.cost_usd > Some(0.0) || usage.has_tokens()
}

fn in_words(measurement: &Measurement) -> String {
    match (measurement.measured, &measurement.error) {
        (Measured::Scored(score), _) => measurement.unclamped.unwrap_or(score).to_string(),
        (Measured::Failed(_), Some(error)) => format!("an error ({})", error.message),
        _ => "no score".into(),
    }
}

/// A scorer whose code has changed scores the stored answers again, so that a mended crash loses no work.
pub async fn check(
    context: &Context,
    history: &History,
    inputs: &Inputs,
    cast: &Cast,
) -> Result<()> {
    let (Some(then), false) = (&history.scorer_fingerprint, history.scores.is_empty()) else {
        return Ok(());
    };
    let now = &cast.scorer_fingerprint;
    let mut differing = then
        .keys()
        .chain(now.keys())
        .filter(|part| then.get(*part) != now.get(*part));
    if is_paid(history.totals.scorer.usage) {
        let edited = differing.find(|part| !is_scorers_output(context, history, part));
        return edited.map_or(Ok(()), |part| Err(changed(part, NOT_FREE)));
    }
    let Some(part) = differing.next() else {
        return Ok(());
    };
    let (task, rules, limiters) = (
        Arc::new(inputs.task.clone()),
        context.config.row_rules,
        RateLimiters::default(),
    );
    for (cell, before) in &history.scores {
        let candidate = history.state.view().lineage.candidate(cell.candidate);
        let Some((candidate, answer)) = candidate.zip(history.outputs.answer(*cell)) else {
            continue;
        };
        let job = Job {
            task: task.clone(),
            rules,
            cell: *cell,
            // No cache or queue has a result for this go.
            attempt_number: u32::MAX,
            is_probe: true,
            spend_limit: SpendLimits::default(),
            candidate_name: candidate.name.clone(),
            texts: candidate.texts.clone(),
            row: inputs.data.row(cell.row).clone(),
            answer: Some(Arc::unwrap_or_clone(answer)),
            meters: rules.meters(SpendLimits::default()),
        };
        let now = tokio::select! {
            attempt = cast.evaluator.evaluate(&job, &limiters, &|_| Ok(())) => attempt?.measurement,
            () = context.host.stopped(Stop::Gently) => refuse!(Interrupted, "stopped while checking the changed scorer."),
        };
        if is_paid(now.scorer_usage) {
            return Err(changed(part, NOT_FREE));
        }
        if now.measured != before.measured {
            let evidence = format!(
                "on row {} it gives {} where it gave {}",
                job.row.id,
                in_words(&now),
                in_words(before)
            );
            return Err(cast.secrets.scrubbed_error(changed(part, &evidence)));
        }
    }
    Ok(())
}
