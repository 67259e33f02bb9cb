//! The options that shape the search, as its rules and its pipeline.

use super::{Config, Options, Profile, defaults};
use crate::data::Dataset;
use crate::error::Result;
use crate::search::{
    Acceptance, ComponentSelector, Pipeline, Rules, SearchKind, Strategy, TargetMode,
};
use crate::task::Task;
use crate::warnings::Warnings;

impl Config {
    /// Someone who names an option of the paper's rule means that rule. On fixed tasks nothing is held
    /// out, so a race has nothing to estimate.
    fn search(&self, task: &Task) -> SearchKind {
        if task.fixed_tasks {
            return SearchKind::Gepa;
        }
        let o = &self.options;
        let wants_gepa = self.server.is_some()
            || o.candidate_selection_strategy.is_some()
            || o.acceptance.is_some()
            || o.max_proposal_jobs == Some(1);
        o.search.unwrap_or(if wants_gepa {
            SearchKind::Gepa
        } else {
            self.profile.search
        })
    }

    pub fn rules(&self, data: &Dataset, components: usize, task: &Task) -> Result<Rules> {
        let (o, profile) = (&self.options, &self.profile);
        let overlap = self.pipeline.proposal_jobs > 1;
        let (search, frozen) = (self.search(task), self.frozen(task)?);
        // The other ways to rank and to choose go by scores from 0 to 1 alone.
        let is_plain = !task.unbounded && self.requirements.is_empty();
        Ok(Rules {
            search,
            fixed_tasks: task.fixed_tasks,
            requirements: self.requirements.clone(),
            seed: self.seed(),
            train_rows: data.train.len(),
            validation_rows: data.validation.len(),
            minibatch_size: o.minibatch_size.unwrap_or(defaults::MINIBATCH_SIZE),
            direction: task.direction(),
            strategy: o.candidate_selection_strategy.unwrap_or(Strategy::Pareto),
            epsilon: o.epsilon.unwrap_or(defaults::EPSILON).clamp(0.0, 1.0),
            prune: profile.prune,
            best: if search == SearchKind::Racing || !is_plain {
                crate::search::BestRule::Mean
            } else {
                profile.best
            },
            acceptance: o.acceptance.unwrap_or(Acceptance::Strict),
            tolerance: if task.unbounded {
                0.0
            } else {
                profile.tolerance
            },
            component_selector: o
                .component_selector
                .unwrap_or(ComponentSelector::RoundRobin),
            merge: o.merge.unwrap_or(profile.merge) && components > 1 + frozen.len(),
            frozen,
            cache: !o.disable_evaluation_cache,
            skip_perfect: o.skip_perfect_parent_reflection.unwrap_or(true),
            refuse_duplicates: profile.guarded,
            stop_when_stuck: profile.guarded,
            show_other_candidates: profile.brief_reflector,
            overlap,
            favour_front_runner: overlap && is_plain && profile.favour_front_runner,
            reproducible: self.pipeline.mode == TargetMode::Fixed || !overlap,
        })
    }
}

pub fn pipeline(o: &Options, profile: &Profile, warnings: &Warnings) -> Pipeline {
    let mode = o.proposal_target_mode.unwrap_or(TargetMode::Adaptive);
    let mut proposal_jobs = profile.proposal_jobs;
    if proposal_jobs > 1 {
        proposal_jobs = proposal_jobs.max(o.max_evaluation_jobs.unwrap_or(0));
    }
    let proposal_jobs = o.max_proposal_jobs.unwrap_or(proposal_jobs);
    let hard_cap = o.proposal_target_hard_cap.unwrap_or(usize::MAX);
    if let Some(jobs) = o.max_evaluation_jobs {
        if jobs > proposal_jobs {
            warnings.add(format!(
                "--max-evaluation-jobs is above --max-proposal-jobs, so it was lowered to {proposal_jobs}."
            ));
        }
        if hard_cap < jobs.min(proposal_jobs) {
            warnings.add(
                "--proposal-target-hard-cap is below --max-evaluation-jobs, so it is ignored.",
            );
        }
    }
    let (usual_jobs, usual_buffer) = match mode {
        TargetMode::Fixed => (
            Some(defaults::FIXED_EVALUATION_JOBS.min(hard_cap)),
            defaults::FIXED_BUFFER,
        ),
        TargetMode::Adaptive => (None, defaults::BUFFER),
    };
    Pipeline {
        enabled: o.enable_controlled_oversubscription.unwrap_or(true),
        mode,
        evaluation_jobs: o.max_evaluation_jobs.or(usual_jobs),
        proposal_jobs,
        min_samples: o
            .proposal_target_min_samples
            .unwrap_or(defaults::MIN_SAMPLES),
        ratio_cap: o.proposal_target_ratio_cap.unwrap_or(defaults::RATIO_CAP),
        buffer: o.proposal_buffer_max.unwrap_or(usual_buffer),
        hard_cap: o.proposal_target_hard_cap,
        alpha: o.proposal_target_ewma_alpha.unwrap_or(defaults::EWMA_ALPHA),
    }
}
