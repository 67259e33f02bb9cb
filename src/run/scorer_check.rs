//! A resume goes on only with a scorer that agrees with the scores that the run already has.

use super::Context;
use super::history::History;
use super::inputs::Inputs;
use super::roles::Cast;
use super::specs::ScorerSpec;
use crate::error::{Code, Error, Result, refuse};
use crate::evaluate::{Allowance, Job};
use crate::host::Stop;
use crate::retry::Traffic;
use crate::search::{Measured, Measurement, Usage};
use crate::secrets::sounds_secret;
use crate::text::sha256;
use serde_json::json;
use std::sync::Arc;

/// It changes if the scorer's code does. A key may be replaced without that.
pub fn fingerprint(context: &Context, spec: &ScorerSpec) -> Result<String> {
    let identity = match spec {
        ScorerSpec::Function => json!(context.functions.scorer_source),
        ScorerSpec::Folder(folder) => {
            let mut variables =
                folder.variables(&context.config.options.runner_env, &context.host.env);
            variables.retain(|(name, _)| !sounds_secret(name) && !name.ends_with("_URL"));
            json!([folder.content_hash()?, variables])
        }
        // The options that define these cannot change.
        ScorerSpec::Judge { .. } | ScorerSpec::BuiltIn(_) => json!("built in"),
    };
    Ok(sha256(identity.to_string()))
}

fn changed(evidence: &str) -> Error {
    Code::CannotResume.error(format!(
        "the scorer has changed since the run began, and {evidence}. Restore it, or start a new run."
    ))
}

fn require_free(usage: Usage) -> Result<()> {
    if usage.cost_usd > Some(0.0) || usage.has_tokens() {
        return Err(changed(
            "its earlier scores cannot be checked without paying for them again",
        ));
    }
    Ok(())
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
    if history
        .scorer_fingerprint
        .as_ref()
        .is_none_or(|earlier| *earlier == cast.scorer_fingerprint)
        || history.scores.is_empty()
    {
        return Ok(());
    }
    require_free(history.totals.scorer.usage)?;
    let (task, rules, traffic) = (
        Arc::new(inputs.task.clone()),
        context.config.row_rules,
        Traffic::default(),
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
            go: u32::MAX,
            is_probe: true,
            allowance: Allowance::default(),
            candidate_name: candidate.name.clone(),
            texts: candidate.texts.clone(),
            row: inputs.data.row(cell.row).clone(),
            answer: Some(Arc::unwrap_or_clone(answer)),
            tabs: rules.tabs(Allowance::default()),
        };
        let now = tokio::select! {
            attempt = cast.evaluator.evaluate(&job, &traffic, &|_| Ok(())) => attempt?.measurement,
            () = context.host.stopped(Stop::Gently) => refuse!(Interrupted, "stopped while checking the changed scorer."),
        };
        require_free(now.scorer_usage)?;
        if now.measured != before.measured {
            let evidence = format!(
                "on row {} it gives {} where it gave {}",
                job.row.id,
                in_words(&now),
                in_words(before)
            );
            return Err(cast.secrets.scrubbed_error(changed(&evidence)));
        }
    }
    Ok(())
}
