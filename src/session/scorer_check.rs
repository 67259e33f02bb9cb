//! A resume goes on only with a scorer that agrees with the scores that the run already has.

use super::Context;
use super::inputs::Inputs;
use super::roles::Roles;
use crate::error::{Code, Error, Result, refuse};
use crate::evaluate::Job;
use crate::host::Stop;
use crate::plan::ScorerSpec;
use crate::record::{Fingerprint, JOURNAL_FILE, Replay};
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

pub fn fingerprint(context: &Context) -> Result<Fingerprint> {
    let folder = match &context.plan.rows.scorer {
        ScorerSpec::Folder(folder) => folder,
        ScorerSpec::Function(source) => return Ok([(SOURCE.into(), sha256(source))].into()),
        // The options that define these cannot change.
        ScorerSpec::Judge { .. } | ScorerSpec::BuiltIn(_) | ScorerSpec::None => {
            return Ok(Fingerprint::new());
        }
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
    let mut variables = folder.variables(&context.plan.rows.passed.names, &context.host.env);
    variables.retain(|(name, _)| is_setting(name));
    parts.insert(VARIABLES.into(), sha256(json!(variables).to_string()));
    Ok(parts)
}

/// Whether a file in the scorer's folder was last written while the run was going, and so by the scorer.
fn is_scorers_output(Context { plan, .. }: &Context, name: &str) -> bool {
    let (ScorerSpec::Folder(scorer), Some(log)) = (&plan.rows.scorer, &plan.logs.resume) else {
        return false;
    };
    let modified = |path: PathBuf| path.metadata().and_then(|file| file.modified()).ok();
    let file = modified(scorer.path.join(name));
    file.is_some() && file <= modified(log.join(JOURNAL_FILE))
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
pub async fn check(context: &Context, past: &Replay, inputs: &Inputs, roles: &Roles) -> Result<()> {
    let (Some(then), false) = (&past.scorer_fingerprint, past.scores.is_empty()) else {
        return Ok(());
    };
    let now = &roles.scorer_fingerprint;
    let mut differing = then
        .keys()
        .chain(now.keys())
        .filter(|part| then.get(*part) != now.get(*part));
    if is_paid(past.totals.scorer.usage) {
        let edited = differing.find(|part| !is_scorers_output(context, part));
        return edited.map_or(Ok(()), |part| Err(changed(part, NOT_FREE)));
    }
    let Some(part) = differing.next() else {
        return Ok(());
    };
    let (task, rules, limiters) = (
        Arc::new(inputs.task.clone()),
        context.plan.rows.rules,
        RateLimiters::default(),
    );
    for (cell, before) in &past.scores {
        let candidate = past.state.view().lineage.candidate(cell.candidate);
        let Some((candidate, answer)) = candidate.zip(past.outputs.answer(*cell)) else {
            continue;
        };
        let job = Job {
            // No cache or queue has a result for this attempt.
            attempt_number: u32::MAX,
            is_probe: true,
            answer: Some(Arc::unwrap_or_clone(answer)),
            ..Job::new(
                task.clone(),
                rules,
                *cell,
                candidate,
                inputs.data.row(cell.row).clone(),
            )
        };
        let now = tokio::select! {
            attempt = roles.evaluator.evaluate(&job, &limiters, &|_| Ok(())) => attempt?.measurement,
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
            return Err(roles.secrets.scrubbed_error(changed(part, &evidence)));
        }
    }
    Ok(())
}
