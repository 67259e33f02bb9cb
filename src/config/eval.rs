//! The options that belong to only one of a run and an eval.

use super::Options;
use super::names::flags;
use super::options::{COMPAT, ORIZU, REFLECTION, SEARCH};
use crate::error::{Result, refuse};

const EVAL_ONLY: [&str; 2] = ["--baseline", "--baseline-model"];
const RUN_ONLY: &str = "--split --train --val --test --allow-degenerate-seed --budget --max-metric-calls \
    --max-full-evals --max-candidate-proposals --max-iterations --target-score --patience --max-proposal-jobs \
    --max-evaluation-jobs --controlled-oversubscription --no-controlled-oversubscription --proposal-buffer-max";

/// Whether a flag under this heading of the help means anything to an eval, or to a run.
pub fn applies(flag: &str, heading: Option<&str>, to_eval: bool) -> bool {
    if !to_eval {
        return !EVAL_ONLY.contains(&flag);
    }
    let is_for_runs = RUN_ONLY.split_whitespace().any(|other| other == flag)
        || flag.starts_with("--proposal-target")
        || heading.is_some_and(|heading| [REFLECTION, SEARCH, ORIZU, COMPAT].contains(&heading));
    !is_for_runs
}

pub fn check(o: &Options) -> Result<()> {
    let named = o.named();
    for known in flags()
        .into_iter()
        .filter(|known| named.contains_key(&known.field))
    {
        if !applies(&known.flag, known.heading.as_deref(), o.evaluating) {
            let owner = if o.evaluating {
                "an optimization run, and an eval has no search"
            } else {
                "an eval, and a run compares its winner with its seed"
            };
            refuse!(
                InvalidOption,
                "{} is for {owner}. Leave it out.",
                known.flag
            );
        }
    }
    if o.baseline_model.is_some() && o.task_model.is_none() {
        refuse!(
            InvalidOption,
            "--baseline-model is compared with --task-model, so give both."
        );
    }
    if o.evaluating && o.fail_if.is_some() && o.baseline.is_none() && o.baseline_model.is_none() {
        refuse!(
            InvalidOption,
            "--fail-if needs something to compare with. Give --baseline or --baseline-model."
        );
    }
    Ok(())
}
