//! How many rows run at once.

use super::Context;
use super::roles::Workload;
use crate::config::defaults;
use crate::config::threads::{Facts, ThreadPlan, Threads};
use crate::data::Dataset;
use crate::engine::{AdaptiveSlots, Slots};

pub struct RowWidth {
    pub threads: Threads,
    pub plan: ThreadPlan,
    workload: Workload,
}

impl RowWidth {
    pub fn new(Context { config, host, .. }: &Context, data: &Dataset, workload: Workload) -> Self {
        let threads = match (config.threads, workload) {
            // Rows on a queue take nothing from this machine, and neither do calls to a model.
            (None | Some(Threads::Auto), Workload::Queue) => {
                Threads::Count(config.max_threads as u64)
            }
            (None, Workload::Models) if config.profile.patient => Threads::Adaptive,
            (given, _) => given.unwrap_or(Threads::Auto),
        };
        let facts = Facts {
            minibatch_size: config.options.minibatch_size.map(|size| size as u64),
            validation_count: Some(if config.options.evaluating {
                data.test.len()
            } else {
                data.validation.len()
            } as u64),
            ..Facts::default()
        };
        let mut plan = ThreadPlan::new(threads, config.profile.auto_threads, &facts, &host.env);
        if threads == Threads::Adaptive && workload == Workload::Models {
            plan.resolved = defaults::FIRST_MODEL_THREADS.min(config.max_threads) as u64;
            plan.limiting_factor = "server";
        }
        Self {
            threads,
            plan,
            workload,
        }
    }

    /// The fewest and the most rows that will run at once.
    pub fn range(&self, context: &Context) -> [usize; 2] {
        let grows = self.threads == Threads::Adaptive;
        [
            self.plan.slots(),
            if grows {
                context.config.max_threads
            } else {
                self.plan.slots()
            },
        ]
    }

    pub fn slots(&self, Context { config, .. }: &Context) -> Slots {
        let most = config.max_threads;
        if self.threads != Threads::Adaptive {
            return Slots::new(self.plan.slots(), None, self.threads == Threads::Auto);
        }
        let growth = match self.workload {
            Workload::Models => AdaptiveSlots::within_server(most, config.model_timeout),
            Workload::Programs | Workload::Queue => AdaptiveSlots::within_machine(most, &self.plan),
        };
        Slots::new(self.plan.slots().min(most), Some(growth), false)
    }
}
