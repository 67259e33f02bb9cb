//! Options that are wrong on their face, alone or together.

use super::Options;
use crate::error::{Result, refuse};

const LONGEST_WAIT_SECONDS: f64 = 1e7;

pub fn check(o: &Options) -> Result<()> {
    let size = |count: Option<usize>| count.map(|count| count as u64);
    let counts = [
        ("--max-iterations", o.max_iterations),
        ("--max-metric-calls", o.max_metric_calls),
        ("--max-full-evals", o.max_full_evals),
        ("--max-candidate-proposals", o.max_candidate_proposals),
        ("--patience", o.patience),
        ("--repeats", o.repeats.map(u64::from)),
        ("--reflection-max-tokens", o.reflection_max_tokens),
        ("--task-max-tokens", o.task_max_tokens),
        ("--judge-max-tokens", o.judge_max_tokens),
        (
            "--reflection-retry-attempts",
            o.reflection_retry_attempts.map(u64::from),
        ),
        ("--minibatch-size", size(o.minibatch_size)),
        ("--max-candidate-chars", size(o.max_candidate_chars)),
        ("--max-threads", size(o.max_threads)),
        ("--max-proposal-jobs", size(o.max_proposal_jobs)),
        ("--max-evaluation-jobs", size(o.max_evaluation_jobs)),
        ("--max-db-workers", size(o.max_db_workers)),
        (
            "--proposal-target-min-samples",
            size(o.proposal_target_min_samples),
        ),
        (
            "--proposal-target-hard-cap",
            size(o.proposal_target_hard_cap),
        ),
    ];
    if let Some((flag, _)) = counts.into_iter().find(|(_, count)| *count == Some(0)) {
        refuse!(InvalidOption, "{flag} must be at least 1.");
    }

    let above_zero = f64::MIN_POSITIVE;
    let wait = || {
        (
            above_zero..=LONGEST_WAIT_SECONDS,
            "above 0, and at most 10 million",
        )
    };
    let score = || match o.is_unbounded() {
        true => (f64::MIN..=f64::MAX, "a number"),
        false => (0.0..=1.0, "from 0 to 1, as scores are once rescaled"),
    };
    let numbers = [
        ("--runner-timeout-seconds", o.runner_timeout_seconds, wait()),
        (
            "--reflection-http-timeout-seconds",
            o.reflection_http_timeout_seconds,
            wait(),
        ),
        ("--server-wait-seconds", o.server_wait_seconds, wait()),
        (
            "--max-cost-usd",
            o.max_cost_usd,
            (above_zero..=f64::MAX, "above 0"),
        ),
        ("--target-score", o.target_score, score()),
        ("--fail-under", o.fail_under, score()),
        (
            "--repeats",
            o.repeats.map(f64::from),
            (0.0..=1000.0, "at most 1000"),
        ),
        ("--epsilon", o.epsilon, (f64::MIN..=f64::MAX, "a number")),
        (
            "--reflection-temperature",
            o.reflection_temperature,
            (0.0..=f64::MAX, "0 or more"),
        ),
        (
            "--proposal-target-ratio-cap",
            o.proposal_target_ratio_cap,
            (1.0..=f64::MAX, "at least 1"),
        ),
        (
            "--proposal-target-ewma-alpha",
            o.proposal_target_ewma_alpha,
            (above_zero..=1.0, "above 0 and at most 1"),
        ),
    ];
    for (flag, number, (range, rule)) in numbers {
        if let Some(number) = number.filter(|number| !range.contains(number)) {
            refuse!(InvalidOption, "{flag} must be {rule}, not {number}.");
        }
    }

    let newer = [
        ("--score-range unbounded", o.is_unbounded()),
        ("--require", !o.require.is_empty()),
        ("--freeze", !o.freeze.is_empty()),
        ("--describe", !o.descriptions.is_empty()),
        ("--edit", o.edit.is_some()),
    ];
    if let Some((flag, _)) = newer
        .into_iter()
        .find(|(_, is_given)| *is_given && o.compat.is_some())
    {
        refuse!(
            InvalidOption,
            "{flag} and --compat cannot be used together. Leave one out."
        );
    }

    let is_racing = o.search == Some(crate::search::SearchKind::Racing);
    let rivals = [
        (
            "--task-model",
            "--candidate-runner-dir",
            o.task_model.is_some() && o.candidate_runner_dir.is_some(),
        ),
        (
            "--scorer",
            "--scorer-runner-dir",
            o.scorer.is_some() && o.scorer_runner_dir.is_some(),
        ),
        (
            "--reflection-model",
            "--reflector-dir",
            o.reflection_model.is_some() && o.reflector_dir.is_some(),
        ),
        (
            "--redact all",
            "--log-row-snapshots",
            o.redact == Some(super::Redact::All) && o.log_row_snapshots,
        ),
        (
            "--search racing",
            "--compat",
            is_racing && o.compat.is_some(),
        ),
        (
            "--search racing",
            "--acceptance",
            is_racing && o.acceptance.is_some(),
        ),
        (
            "--search racing",
            "--candidate-selection-strategy",
            is_racing && o.candidate_selection_strategy.is_some(),
        ),
        (
            "--compat",
            "--engine",
            o.compat.is_some() && o.engine.is_some(),
        ),
        (
            "--resume",
            "--no-local-log",
            o.resume.is_some() && o.no_local_log,
        ),
        (
            "--scorer",
            "--lower-is-better",
            o.scorer.is_some() && o.lower_is_better,
        ),
        (
            "--scorer",
            "--score-range",
            o.scorer.is_some() && o.score_range.is_some(),
        ),
    ];
    if let Some((one, other, _)) = rivals.into_iter().find(|(.., both)| *both) {
        refuse!(
            InvalidOption,
            "{one} and {other} cannot be used together. Leave one out."
        );
    }
    o.redis.as_deref().map_or(Ok(()), check_redis_url)
}

/// The message leaves the URL out, as it may hold a password.
pub fn check_redis_url(url: &str) -> Result<()> {
    if !reqwest::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "redis" | "rediss")) {
        refuse!(
            InvalidOption,
            "--redis takes a URL such as redis://localhost:6379. Percent-encode any symbols in a password."
        );
    }
    Ok(())
}
