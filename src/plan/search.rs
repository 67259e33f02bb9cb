//! The search's rules, and the settings of the scheduler that overlaps its iterations.

use super::examples::ExamplePlan;
use super::{PlanBuilder, Profile};
use crate::data::Dataset;
use crate::evaluate::placeholders;
use crate::flag::*;
use crate::options::OptimizeOptions;
use crate::options::reflection::all_frozen;
use crate::options::search::*;
use crate::prompt::{EXAMPLES, Prompt, SYSTEM};
use crate::search::{
    Acceptance, BestRule, ComponentSelector, Direction, Pipeline, Rules, SearchKind, Strategy,
    TargetMode,
};
use crate::task::Task;
use crate::warnings::Warnings;

pub struct SearchPlan {
    /// All but what the task and the rows decide.
    pub(super) rules: Rules,
    pub pipeline: Pipeline,
    pub(super) examples: Option<ExamplePlan>,
}

impl PlanBuilder<'_> {
    pub(super) fn search(&mut self, run: &OptimizeOptions, warnings: &Warnings) -> SearchPlan {
        let (options, profile) = (&run.search, self.profile);
        let pipeline = pipeline(&run.scheduler, &profile);
        warn_of_ignored_settings(&run.scheduler, &pipeline, warnings);
        // Someone who names an option of the paper's rule means that rule.
        let wants_gepa = run.orizu.is_served()
            || options.candidate_selection_strategy.is_some()
            || options.acceptance.is_some()
            || run
                .scheduler
                .max_proposal_jobs
                .is_some_and(|jobs| jobs.0 == 1);
        let search = options.search.unwrap_or(if wants_gepa {
            SearchKind::Gepa
        } else {
            profile.search
        });
        let examples = self.examples(run, search);
        let frozen = fixed_parts_of_chat(&self.prompt);
        let names = self.prompt.chat_names().unwrap_or_default();
        let mut free = (0..names.len())
            .filter(|at| !frozen.contains(at))
            .map(|at| &names[at]);
        if !frozen.is_empty()
            && free.all(|name| run.editing.freeze.contains(name))
            && names.iter().any(|name| !run.editing.freeze.contains(name))
        {
            self.problems.invalid(all_frozen());
        }
        let overlap = pipeline.proposal_jobs > 1;
        let rules = Rules {
            search,
            seed: options.seed.map_or(0, |seed| seed.0),
            minibatch_size: options
                .minibatch_size
                .map_or(DEFAULT_MINIBATCH_SIZE, |size| size.0),
            strategy: options
                .candidate_selection_strategy
                .unwrap_or(Strategy::Pareto),
            epsilon: options
                .epsilon
                .map_or(DEFAULT_EPSILON, |epsilon| epsilon.0.clamp(0.0, 1.0)),
            prune: profile.prune,
            best: profile.best,
            acceptance: options.acceptance.unwrap_or(Acceptance::Strict),
            tolerance: profile.tolerance,
            component_selector: options
                .component_selector
                .or_else(|| self.hosts_component_selector(run))
                .unwrap_or(ComponentSelector::RoundRobin),
            merge: options.merge.unwrap_or(profile.merge),
            frozen,
            cache: !options.disable_evaluation_cache,
            skip_perfect: options.skip_perfect_parent_reflection.unwrap_or(true),
            refuse_duplicates: profile.checks_replies,
            stop_when_stuck: profile.stops_when_stuck,
            show_other_candidates: profile.brief_reflector,
            overlap,
            favour_front_runner: overlap && profile.favour_front_runner,
            reproducible: pipeline.mode == TargetMode::Fixed || !overlap,
            ..Rules::without_search(Direction::Higher, self.common.gates.requirements())
        };
        SearchPlan {
            rules,
            pipeline,
            examples,
        }
    }
}

impl SearchPlan {
    pub(super) fn rules(&self, task: &Task, data: &Dataset, freeze: &[String]) -> Rules {
        let mut rules = Rules {
            direction: task.direction(),
            fixed_tasks: task.fixed_tasks,
            train_rows: data.train.len(),
            validation_rows: data.validation.len(),
            ..self.rules.clone()
        };
        rules
            .frozen
            .extend(freeze.iter().filter_map(|name| task.place_of(name)));
        rules.frozen.sort_unstable();
        rules.frozen.dedup();
        let components = task.components.as_ref().map_or(1, Vec::len);
        rules.merge &= components > 1 + rules.frozen.len() || self.examples.is_some();
        // On fixed tasks nothing is held out, so a race has nothing to estimate.
        if task.fixed_tasks {
            rules.search = SearchKind::Gepa;
        }
        if task.unbounded {
            rules.tolerance = 0.0;
        }
        // Counting rows won, and favouring a front runner, go by scores from 0 to 1 alone.
        if task.unbounded || !rules.requirements.is_empty() {
            rules.best = BestRule::Mean;
            rules.favour_front_runner = false;
        }
        if rules.search == SearchKind::Racing {
            rules.best = BestRule::Mean;
        }
        rules
    }
}

pub(super) fn pipeline(options: &SchedulerOptions, profile: &Profile) -> Pipeline {
    let mode = options.proposal_target_mode.unwrap_or(TargetMode::Adaptive);
    let evaluation_jobs = options.max_evaluation_jobs.map(|jobs| jobs.0);
    let hard_cap = options.proposal_target_hard_cap.map(|cap| cap.0);
    let usual_proposal_jobs = match profile.proposal_jobs {
        1 => 1,
        jobs => jobs.max(evaluation_jobs.unwrap_or(0)),
    };
    let (usual_evaluation_jobs, usual_buffer) = match mode {
        TargetMode::Fixed => (
            Some(FIXED_EVALUATION_JOBS.min(hard_cap.unwrap_or(usize::MAX))),
            FIXED_BUFFER,
        ),
        TargetMode::Adaptive => (None, DEFAULT_BUFFER),
    };
    Pipeline {
        enabled: options.enable_controlled_oversubscription.unwrap_or(true),
        mode,
        evaluation_jobs: evaluation_jobs.or(usual_evaluation_jobs),
        proposal_jobs: options
            .max_proposal_jobs
            .map_or(usual_proposal_jobs, |jobs| jobs.0),
        min_samples: options
            .proposal_target_min_samples
            .map_or(DEFAULT_MIN_SAMPLES, |samples| samples.0),
        ratio_cap: options
            .proposal_target_ratio_cap
            .map_or(DEFAULT_RATIO_CAP, |cap| cap.0),
        buffer: options
            .proposal_buffer_max
            .map_or(usual_buffer, |buffer| buffer.0 as usize),
        hard_cap,
        alpha: options
            .proposal_target_ewma_alpha
            .map_or(DEFAULT_EWMA_ALPHA, |alpha| alpha.0),
    }
}

fn warn_of_ignored_settings(options: &SchedulerOptions, pipeline: &Pipeline, warnings: &Warnings) {
    let Some(jobs) = options.max_evaluation_jobs else {
        return;
    };
    let most = pipeline.proposal_jobs;
    if jobs.0 > most {
        warnings.add(format!(
            "{MAX_EVALUATION_JOBS} is above {MAX_PROPOSAL_JOBS}, so it was lowered to {most}."
        ));
    }
    if pipeline.hard_cap.is_some_and(|cap| cap < jobs.0.min(most)) {
        warnings.add(format!(
            "{PROPOSAL_TARGET_HARD_CAP} is below {MAX_EVALUATION_JOBS}, so it is ignored."
        ));
    }
}

/// A chat's examples have edits of their own, and are not rewritten. Nor is a user message that is only a placeholder, beside a system message.
fn fixed_parts_of_chat(prompt: &Prompt) -> Vec<usize> {
    let names = prompt.chat_names().unwrap_or_default();
    let is_placeholder =
        |text: &str| placeholders(text).any(|(place, _)| place.len() == text.len());
    let is_fixed = |at: &usize| {
        names[*at] == EXAMPLES
            || (*at > 0 && names[0] == SYSTEM && is_placeholder(&prompt.texts[*at]))
    };
    (0..names.len()).filter(is_fixed).collect()
}
