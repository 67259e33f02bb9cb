//! Options that are each valid, and cannot be used together.

use super::PlanBuilder;
use crate::evaluate::BuiltInScorer;
use crate::flag::*;
use crate::options::orizu::Redact;
use crate::options::reflection::Examples;
use crate::options::{OptimizeOptions, prompt_files};
use crate::search::SearchKind;
use crate::search::metrics::{COST, LATENCY};

impl PlanBuilder<'_> {
    pub(super) fn check_together(&mut self, run: Option<&OptimizeOptions>) {
        let (common, is_unbounded) = (self.common, self.is_unbounded());
        let (runner, scorer, problems) = (&common.runner, &common.scorer, &mut self.problems);
        problems.exclusive(
            (TASK_MODEL, runner.task_model.is_some()),
            (CANDIDATE_RUNNER_DIR, runner.candidate_runner_dir.is_some()),
        );
        for (_, location) in common
            .data
            .prompt_files
            .iter()
            .map(|file| prompt_files::split(file))
        {
            if location.is_whole_script()
                && runner.task_model.is_some()
                && common.logs.resume.is_none()
            {
                problems.invalid(format!("{location} is code, which would be sent whole. Name the string in it, as in {location}#NAME."));
            }
        }
        let built_in = (SCORER, scorer.scorer.is_some());
        problems.exclusive(
            built_in,
            (SCORER_RUNNER_DIR, scorer.scorer_runner_dir.is_some()),
        );
        problems.exclusive(built_in, (LOWER_IS_BETTER, scorer.lower_is_better));
        let takes_range = scorer.scorer == Some(BuiltInScorer::Judge) && !is_unbounded;
        problems.exclusive(
            built_in,
            (SCORE_RANGE, scorer.score_range.is_some() && !takes_range),
        );
        for required in common.gates.requirements() {
            if runner.cache_dir.is_some() && [COST, LATENCY].contains(&required.metric.as_str()) {
                problems.invalid(format!(
                    "{REQUIRE} {required} has to measure real calls, so leave out {CACHE_DIR}."
                ));
            }
        }
        let target = run.and_then(|run| run.limits.target_score);
        for (flag, score) in [
            (FAIL_UNDER, common.gates.fail_under),
            (TARGET_SCORE, target),
        ] {
            if let Some(score) = score
                && !is_unbounded
                && !(0.0..=1.0).contains(&score.0)
            {
                problems.invalid(format!(
                    "{flag} must be from 0 to 1, as scores are once rescaled, not {}.",
                    score.0
                ));
            }
        }
        if let Some(run) = run {
            self.check_run(run);
        }
    }

    fn check_run(&mut self, run: &OptimizeOptions) {
        let unbounded = (format!("{SCORE_RANGE} unbounded"), self.is_unbounded());
        let OptimizeOptions {
            reflector,
            editing,
            search,
            orizu,
            ..
        } = run;
        let (compat, problems) = ((COMPAT, run.compat.compat.is_some()), &mut self.problems);
        problems.exclusive(unbounded, compat);
        problems.exclusive((REQUIRE, !self.common.gates.require.is_empty()), compat);
        problems.exclusive((FREEZE, !editing.freeze.is_empty()), compat);
        problems.exclusive((DESCRIBE, !editing.descriptions.is_empty()), compat);
        problems.exclusive((EDIT, editing.edit.is_some()), compat);
        let examples = (
            EXAMPLES_FORM,
            editing.examples.is_some_and(|form| form != Examples::None),
        );
        problems.exclusive(examples, compat);
        problems.exclusive(examples, (ENGINE, run.compat.engine.is_some()));
        problems.exclusive(compat, (ENGINE, run.compat.engine.is_some()));

        let racing = (
            &format!("{SEARCH} racing"),
            search.search == Some(SearchKind::Racing),
        );
        problems.exclusive(racing, compat);
        problems.exclusive(racing, (ACCEPTANCE, search.acceptance.is_some()));
        problems.exclusive(
            racing,
            (
                CANDIDATE_SELECTION_STRATEGY,
                search.candidate_selection_strategy.is_some(),
            ),
        );
        problems.exclusive(
            (REFLECTION_MODEL, reflector.reflection_model.is_some()),
            (REFLECTOR_DIR, reflector.reflector_dir.is_some()),
        );
        problems.exclusive(
            (format!("{REDACT} all"), orizu.redact == Some(Redact::All)),
            (LOG_ROW_SNAPSHOTS, orizu.log_row_snapshots),
        );
    }
}
