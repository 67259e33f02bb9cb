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
        let metric = (METRIC, common.gates.metric().is_some());
        problems.exclusive(metric, (LOWER_IS_BETTER, scorer.lower_is_better));
        problems.exclusive((format!("{SCORE_RANGE} unbounded"), is_unbounded), metric);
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
            (
                MARGIN,
                common.gates.margin().map(crate::options::values::Number),
            ),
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
        self.check_several_models(run);
        self.check_reply_shape();
        self.check_logged_outputs(run);
        if let Some(run) = run {
            self.check_run(run);
        }
    }

    fn check_several_models(&mut self, run: Option<&OptimizeOptions>) {
        let (gates, problems) = (&self.common.gates, &mut self.problems);
        if self.common.runner.other_task_models.is_empty() {
            return;
        }
        let Some(run) = run else {
            return problems.invalid(format!(
                "an eval takes one {TASK_MODEL}. To compare it with another, give {BASELINE_MODEL}."
            ));
        };
        if run.orizu.is_served() || run.compat.compat.is_some() || run.compat.engine.is_some() {
            problems.invalid(format!(
                "several models are compared only in a local run, with no {COMPAT} or {ENGINE}."
            ));
        }
        if run.matching.matched.is_none() && (gates.fail_if.is_some() || gates.margin.is_some()) {
            problems.invalid(format!(
                "{FAIL_IF} and {MARGIN} need a model to compare with. Give {MATCH}."
            ));
        }
        if run.matching.matched.is_some() && gates.margin.is_none() {
            problems.invalid(format!(
                "scores have no fixed range, so {MATCH} needs a {MARGIN} on their scale."
            ));
        }
    }

    fn check_reply_shape(&mut self) {
        let runner = &self.common.runner;
        for (flag, is_given) in [
            (SCHEMA, runner.schema.is_some()),
            (TOOLS, runner.tools.is_some()),
        ] {
            if is_given && runner.task_model.is_none() {
                self.problems.invalid(format!(
                    "{flag} is sent to a {TASK_MODEL}, and there is none. A runner of your own has to send it itself."
                ));
            }
        }
        let settings = runner.task_provider_settings.as_ref();
        let has_own_tools = settings.is_some_and(|settings| settings.value.contains_key("tools"));
        self.problems.exclusive(
            (
                format!("\"tools\" in {TASK_PROVIDER_SETTINGS}"),
                has_own_tools,
            ),
            (TOOLS, runner.tools.is_some()),
        );
    }

    fn check_logged_outputs(&mut self, run: Option<&OptimizeOptions>) {
        let (common, problems) = (self.common, &mut self.problems);
        let (columns, runner) = (&common.columns, &common.runner);
        let output = (OUTPUT_FIELD, columns.output_field.is_some());
        let human = (HUMAN_FIELD, columns.human_field.is_some());
        problems.exclusive(output, (TASK_MODEL, runner.task_model.is_some()));
        problems.exclusive(
            output,
            (CANDIDATE_RUNNER_DIR, runner.candidate_runner_dir.is_some()),
        );
        problems.exclusive(("a runner function", self.objects.runner), output);
        let named = [
            &columns.output_field,
            &columns.human_field,
            &columns.expected_field,
        ];
        let named = Vec::from_iter(named.into_iter().flatten().chain(&columns.reason_fields));
        if let Some(twice) = named
            .iter()
            .find(|name| named.iter().filter(|other| other == name).count() > 1)
        {
            problems.invalid(format!(
                "the column {twice:?} is named twice, among {OUTPUT_FIELD}, {HUMAN_FIELD}, {EXPECTED_FIELD} and {REASON_FIELD}. Give each a column of its own."
            ));
        }
        if !human.1 {
            if output.1 && run.is_some() {
                problems.invalid(format!(
                    "no prompt can change the outputs in {OUTPUT_FIELD}. Grade them with an eval, or give {HUMAN_FIELD} to align a judge."
                ));
            }
            return;
        }
        if !output.1 {
            let message = format!(
                "{HUMAN_FIELD} needs {OUTPUT_FIELD}, the column with the outputs that the person judged."
            );
            problems.missing(&[OUTPUT_FIELD], message);
        }
        if common.scorer.scorer != Some(BuiltInScorer::Judge) {
            problems.invalid(format!(
                "{HUMAN_FIELD} is for checking the judge scorer, so leave out any other."
            ));
        }
        if let Some(run) = run {
            problems.exclusive(
                human,
                (
                    EXAMPLES_FORM,
                    run.editing
                        .examples
                        .is_some_and(|form| form != Examples::None),
                ),
            );
            problems.exclusive(("a run on an Orizu server", run.orizu.is_served()), human);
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
        problems.exclusive((METRIC, self.common.gates.metric().is_some()), compat);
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
