//! Controlled oversubscription, after ShinkaEvolve: how many iterations to keep in flight.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// A run may overlap one iteration for this many that it has, since those in flight cannot build on each
/// other.
const ITERATIONS_PER_OVERLAP: f64 = 6.0;
/// An accepted child can be built on while it is validated, so it is those still on trial that cost the most quality.
const ITERATIONS_PER_OVERLAPPED_TRIAL: f64 = 8.5;

/// The most iterations in flight, and the most of them whose child is not yet accepted.
#[derive(Clone, Copy, Debug)]
pub struct IterationsAtOnce {
    pub in_flight: usize,
    pub on_trial: usize,
}

impl From<usize> for IterationsAtOnce {
    fn from(in_flight: usize) -> Self {
        Self {
            in_flight,
            on_trial: in_flight,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ValueEnum, TS)]
#[serde(rename_all = "snake_case")]
pub enum TargetMode {
    #[default]
    Adaptive,
    Fixed,
}

#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub enabled: bool,
    pub mode: TargetMode,
    /// The most validations at once. Without it, enough to fill the slots.
    pub evaluation_jobs: Option<usize>,
    /// The most iterations in flight.
    pub proposal_jobs: usize,
    /// The timings needed before their ratio is trusted.
    pub min_samples: usize,
    /// The cap on the ratio of making a proposal to evaluating it.
    pub ratio_cap: f64,
    /// The most iterations in flight beyond the evaluation jobs.
    pub buffer: usize,
    /// A further ceiling on iterations in flight.
    pub hard_cap: Option<usize>,
    /// The weight of the newest timing.
    pub alpha: f64,
}

impl Pipeline {
    pub fn evaluation_jobs(&self, slots: usize, validation_rows: usize) -> usize {
        // The spare ones take the slots that a validation's last rows leave idle.
        let filling = || {
            (slots.div_ceil(validation_rows.max(1)) + 2).min(self.hard_cap.unwrap_or(usize::MAX))
        };
        self.evaluation_jobs
            .unwrap_or_else(filling)
            .min(self.proposal_jobs)
    }
}

#[derive(Debug)]
pub struct Controller {
    pub pipeline: Pipeline,
    pub pairs: usize,
    /// S and V: the smoothed seconds that a proposal takes to make and to evaluate.
    pub seconds: Option<(f64, f64)>,
}

impl Controller {
    pub fn new(pipeline: Pipeline) -> Self {
        Self {
            pipeline,
            pairs: 0,
            seconds: None,
        }
    }

    pub fn observe(&mut self, making: f64, evaluating: f64) {
        if making <= 0.0 || evaluating <= 0.0 {
            return;
        }
        let smooth =
            |old: f64, new: f64| self.pipeline.alpha * new + (1.0 - self.pipeline.alpha) * old;
        self.seconds = Some(match self.seconds {
            Some((s, v)) => (smooth(s, making), smooth(v, evaluating)),
            None => (making, evaluating),
        });
        self.pairs += 1;
    }

    pub fn target(&self, jobs: usize) -> usize {
        let Pipeline {
            enabled,
            mode,
            proposal_jobs,
            min_samples,
            ratio_cap,
            buffer,
            hard_cap,
            ..
        } = self.pipeline;
        let widest = jobs.saturating_add(buffer);
        let raw = match self.seconds {
            _ if !enabled => jobs,
            _ if mode == TargetMode::Fixed => widest,
            Some((s, v)) if self.pairs >= min_samples => {
                (jobs as f64 * (s / v).min(ratio_cap)).ceil() as usize
            }
            _ => jobs + buffer.min(1),
        };
        let hard_cap = hard_cap.filter(|cap| *cap >= jobs).unwrap_or(usize::MAX);
        raw.min(widest).min(proposal_jobs).min(hard_cap).max(jobs)
    }

    /// The most proposals that a race may keep in flight. It chooses its own number below that.
    pub fn ceiling(&self, jobs: usize) -> IterationsAtOnce {
        let fixed = Pipeline {
            mode: TargetMode::Fixed,
            ..self.pipeline.clone()
        };
        Self::new(fixed).target(jobs).max(1).into()
    }

    /// The target, lowered for a run that has only `iterations` to spend.
    pub fn iterations_at_once(&self, jobs: usize, iterations: Option<u64>) -> IterationsAtOnce {
        let (target, adapts) = (
            self.target(jobs),
            self.pipeline.enabled && self.pipeline.mode == TargetMode::Adaptive,
        );
        let Some(count) = iterations.filter(|_| adapts) else {
            return target.max(1).into();
        };
        let within_target = |lanes: f64| target.min(lanes as usize).max(1);
        IterationsAtOnce {
            in_flight: within_target((count as f64 / ITERATIONS_PER_OVERLAP).round()),
            on_trial: within_target((count as f64 / ITERATIONS_PER_OVERLAPPED_TRIAL).ceil()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shinka(proposal_jobs: usize) -> Pipeline {
        Pipeline {
            enabled: true,
            mode: TargetMode::Adaptive,
            evaluation_jobs: None,
            proposal_jobs,
            min_samples: 5,
            ratio_cap: 2.0,
            buffer: 2,
            hard_cap: None,
            alpha: 0.3,
        }
    }

    #[test]
    fn targets_are_the_known_ones() {
        let wide = Pipeline {
            buffer: 10,
            ..shinka(20)
        };
        let known = [
            (4, shinka(6), 4, 3.0, 5),
            (
                4,
                Pipeline {
                    buffer: 0,
                    ..shinka(6)
                },
                0,
                1.0,
                4,
            ),
            (4, shinka(6), 5, 0.5, 4),
            (4, shinka(6), 5, 1.01, 5),
            (4, shinka(6), 5, 3.0, 6),
            (4, wide.clone(), 5, 3.0, 8),
            (
                4,
                Pipeline {
                    hard_cap: Some(7),
                    ..wide.clone()
                },
                5,
                3.0,
                7,
            ),
            (
                4,
                Pipeline {
                    hard_cap: Some(3),
                    ..wide.clone()
                },
                5,
                3.0,
                8,
            ),
            (
                4,
                Pipeline {
                    enabled: false,
                    ..wide
                },
                5,
                3.0,
                4,
            ),
            (
                4,
                Pipeline {
                    mode: TargetMode::Fixed,
                    buffer: 3,
                    ..shinka(20)
                },
                0,
                1.0,
                7,
            ),
            (
                20,
                Pipeline {
                    buffer: 6,
                    ratio_cap: 1.75,
                    hard_cap: Some(26),
                    ..shinka(26)
                },
                8,
                1.2,
                24,
            ),
        ];
        for (jobs, pipeline, pairs, ratio, target) in known {
            let mut controller = Controller::new(pipeline);
            (0..pairs).for_each(|_| controller.observe(ratio * 10.0, 10.0));
            assert_eq!(controller.target(jobs), target, "{controller:?}");
        }
    }

    #[test]
    fn timings_are_smoothed_and_empty_ones_dropped() {
        let mut controller = Controller::new(Pipeline {
            buffer: 10,
            min_samples: 2,
            ..shinka(20)
        });
        let targets = [
            (10.0, 10.0),
            (20.0, 10.0),
            (0.0, 5.0),
            (40.0, 5.0),
            (2.0, 30.0),
        ]
        .map(|(s, v)| {
            controller.observe(s, v);
            controller.target(4)
        });
        assert_eq!(targets, [5, 6, 6, 8, 5]);
        let (s, v) = controller.seconds.unwrap();
        assert!((s - 15.37).abs() < 1e-9 && (v - 14.95).abs() < 1e-9);
    }

    #[test]
    fn a_short_run_stays_narrow_unless_the_mode_is_fixed() {
        let adaptive = Controller::new(shinka(6));
        let widths = [Some(2), Some(12), Some(30), Some(600), None]
            .map(|count| adaptive.iterations_at_once(4, count));
        assert_eq!(
            widths.map(|iterations_at_once| (
                iterations_at_once.in_flight,
                iterations_at_once.on_trial
            )),
            [(1, 1), (2, 2), (5, 4), (5, 5), (5, 5)]
        );
        let fixed = Controller::new(Pipeline {
            mode: TargetMode::Fixed,
            ..shinka(6)
        })
        .iterations_at_once(4, Some(3));
        assert_eq!((fixed.in_flight, fixed.on_trial), (6, 6));
    }
}
