//! The engine's side of the limits. The search plans within them, and this is the backstop: it says
//! early when a limit is too low to be of use, and starts no row that would break one.

use crate::error::{Code, Error};
use crate::log::Totals;
use crate::search::{Limits, Rules};
use crate::warnings::Warnings;

/// A limit in dollars is kept to within this share.
pub const MARGIN: f64 = 0.1;
/// The rows whose mean cost is trusted to foretell the rest.
const SAMPLE: u64 = 3;

pub struct Spending {
    rules: Rules,
    test_rows: usize,
    reflector_may_cost: bool,
    warnings: Warnings,
    has_forecast: bool,
}

fn row_cost(totals: &Totals) -> Option<f64> {
    let mean = |cost: Option<f64>, calls: u64| cost.unwrap_or(0.0) / calls.max(1) as f64;
    (totals.rows > totals.task.cache_hits.unwrap_or(0)).then(|| {
        mean(totals.task.cost_usd, totals.runner_calls) + mean(totals.scorer.cost_usd, totals.rows)
    })
}

impl Spending {
    pub fn new(
        rules: Rules,
        test_rows: usize,
        reflector_may_cost: bool,
        warnings: Warnings,
    ) -> Self {
        Self {
            rules,
            test_rows,
            reflector_may_cost,
            warnings,
            has_forecast: false,
        }
    }

    /// Whether another row may start beside `running` others. The first goes alone, to show the price.
    pub fn allows_a_row(&self, limits: &Limits, totals: &Totals, running: usize) -> bool {
        let Some(limit) = limits.cost_usd else {
            return true;
        };
        let Some(each) = row_cost(totals) else {
            return running == 0;
        };
        let spent = totals.cost_usd().unwrap_or(0.0);
        // The fewer rows the mean rests on, the more room is left for those in flight to cost more.
        let doubt = 1.0 + 3.0 / totals.rows as f64;
        spent + each * (1.0 + doubt * running as f64) <= limit * (1.0 + MARGIN)
    }

    /// True if the limit cannot even pay for the seed's validation, which is then not worth going on with.
    pub fn forecast(&mut self, limits: &Limits, totals: &Totals) -> bool {
        let (Some(limit), Some(each)) = (limits.cost_usd, row_cost(totals)) else {
            return false;
        };
        let validation = self.rules.validation_rows as u64;
        if self.has_forecast || totals.reflections > 0 || totals.rows < SAMPLE.min(validation) {
            return false;
        }
        self.has_forecast = true;
        let rows = validation + self.rules.worst_iteration() + 2 * self.test_rows as u64;
        let needed = each * rows as f64;
        if needed > limit * (1.0 + MARGIN / 2.0) {
            let test = if self.test_rows > 0 {
                ", with the test split"
            } else {
                ""
            };
            self.warnings.add(format!(
                "--max-cost-usd {limit} cannot pay for the seed and one child{test}. At ${each:.4} a row those take ${needed:.4}, and a reflection more. Resume with a higher limit, or use fewer rows."
            ));
        }
        each * validation as f64 > limit * (1.0 + MARGIN)
    }

    /// A limit in dollars is only as good as the costs behind it.
    pub fn check_costs(&self, limits: &Limits, totals: &Totals) -> Result<(), Error> {
        let has_uncosted_rows = totals.rows
            > totals.errored_rows + totals.task.cache_hits.unwrap_or(0)
            && (totals.task + totals.scorer).cost_usd.is_none();
        if limits.cost_usd.is_none() || !has_uncosted_rows {
            return Ok(());
        }
        let cause = "the runners report no cost, and no tokens that have a price. Report one (cost_usd from a folder, or report() in a function), or give --price.";
        if totals.reflection.cost_usd.is_some() {
            self.warnings
                .add(format!("--max-cost-usd counts only reflections: {cause}"));
        } else if !self.reflector_may_cost || totals.reflections > 0 {
            return Err(Code::InvalidOption.error(format!(
                "--max-cost-usd cannot be kept, with no costs to go by: {cause}"
            )));
        }
        Ok(())
    }
}
