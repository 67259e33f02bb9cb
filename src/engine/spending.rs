//! Keeps a limit in dollars. Every paid call reserves its money here before it starts.
//!
//! A call starts only if the limit covers what it and the calls in flight are likely to cost. Those
//! are estimates, so the calls must also be few enough that the most they could cost would pass the
//! limit by no more than a tenth, or by no more than one call.

use super::cost_model::{CostModel, Quote};
use super::outage::{RowCall, RowResult};
use super::sizes::Sizes;
use crate::data::Dataset;
use crate::error::{Code, Error};
use crate::evaluate::Allowance;
use crate::log::Totals;
use crate::search::{CandidateId, Cell, Reflection, ReflectionRequest, RoundId, Usage};
use std::collections::HashMap;
use std::sync::Arc;

const MARGIN: f64 = 0.1;
const ROUNDING: f64 = 1e-9;
/// A runner that has given this many answers and no cost is taken never to report one.
const ANSWERS_WITH_NO_COST: u32 = 3;
/// Reflections are priced by their size alone, so they are all filed under one candidate.
const ANY_PARENT: CandidateId = CandidateId::SEED;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Call {
    /// With its `go`.
    Row(Cell, u32),
    Reflection(RoundId, usize),
}

struct Reservation {
    quote: Quote,
    bytes: f64,
}

#[derive(Default)]
struct RoleCosts {
    model: CostModel,
    /// Its latest result took no call, because a cache or the journal had it.
    was_stored: bool,

    replies_with_no_cost: u32,
}

impl RoleCosts {
    fn note_reply(&mut self, candidate: CandidateId, bytes: f64, usage: Usage) {
        match usage.cost_usd {
            Some(usd) if usage.estimated.is_some() => self.model.add_estimate(bytes, usd),
            Some(usd) => self.model.add(candidate, bytes, usd),
            None => self.replies_with_no_cost += 1,
        }
    }

    /// `None` while only stored results have been seen. The row is then tried with no call allowed,
    /// so that stored results need not come one at a time.
    fn quote(&self, candidate: CandidateId, bytes: f64, usd_per_byte: f64) -> Option<Quote> {
        (!(self.was_stored && self.model.is_empty()))
            .then(|| self.model.quote(candidate, bytes, usd_per_byte))
    }
}

pub struct Spending {
    data: Arc<Dataset>,
    sizes: Sizes,
    reserved: HashMap<Call, Reservation>,
    task: RoleCosts,
    scorer: RoleCosts,
    reflection: RoleCosts,
}

/// A limit, and how much of it is gone.
#[derive(Clone, Copy)]
pub struct Balance {
    pub limit: f64,
    pub spent: f64,
}

impl Spending {
    pub fn new(data: Arc<Dataset>, sizes: Sizes) -> Self {
        Self {
            data,
            sizes,
            reserved: HashMap::new(),
            task: RoleCosts::default(),
            scorer: RoleCosts::default(),
            reflection: RoleCosts::default(),
        }
    }

    /// Gives what the limit leaves for this call beside the others, or `None` if it must not start yet.
    fn reserve(
        &mut self,
        call: Call,
        reservation: Reservation,
        Balance { limit, spent }: Balance,
    ) -> Option<f64> {
        let quote = reservation.quote;
        let others = || self.reserved.values().map(|reserved| reserved.quote);
        let left = limit - spent - others().map(|other| other.likely).sum::<f64>();
        let is_covered = quote.most == 0.0
            || (left > ROUNDING * limit && quote.likely <= left + ROUNDING * limit);

        let mut worst: Vec<_> = others().chain([quote]).map(|quote| quote.most).collect();
        worst.sort_by(f64::total_cmp);
        let dearest = worst.pop().unwrap_or(0.0);
        let all_but_one = spent + worst.iter().sum::<f64>();
        let is_safe = quote.most == 0.0
            || all_but_one <= limit
            || all_but_one + dearest <= limit * (1.0 + MARGIN);
        if !(is_covered && is_safe) {
            return None;
        }
        self.reserved.insert(call, reservation);
        Some(left)
    }

    pub fn reserve_row(&mut self, call: &RowCall, balance: Balance) -> Option<Allowance> {
        let (cell, bytes) = (
            call.request.cell,
            self.sizes.of_call(&call.request, &self.data),
        );
        let task = self
            .task
            .quote(cell.candidate, bytes, self.sizes.row_usd_per_byte);
        let scorer = if self.is_scorer_free() {
            Some(Quote::default())
        } else {
            self.scorer.quote(cell.candidate, bytes, 0.0)
        };
        let quote = task.unwrap_or_default() + scorer.unwrap_or_default();
        let left = self.reserve(
            Call::Row(cell, call.go),
            Reservation { quote, bytes },
            balance,
        )?;
        let allowance = |quote: Option<Quote>| match quote {
            Some(free) if free.most == 0.0 => None,
            Some(_) => Some(left),
            None => Some(0.0),
        };
        Some(Allowance {
            task: allowance(task),
            scorer: allowance(scorer),
        })
    }

    /// A scorer that gives scores and no costs is taken to be code.
    fn is_scorer_free(&self) -> bool {
        self.scorer.replies_with_no_cost > 0 && self.scorer.model.is_empty()
    }

    pub fn reserve_reflection(
        &mut self,
        request: &ReflectionRequest,
        balance: Balance,
    ) -> Option<f64> {
        let bytes = self.sizes.of_reflection(request, &self.data);
        let quote =
            self.reflection
                .model
                .quote(ANY_PARENT, bytes, self.sizes.reflection_usd_per_byte);
        let left = self.reserve(
            Call::Reflection(request.round, request.component),
            Reservation { quote, bytes },
            balance,
        )?;
        Some(if quote.most == 0.0 {
            f64::INFINITY
        } else {
            left
        })
    }

    /// Frees a row's reservation, and learns from what it cost.
    pub fn on_row(
        &mut self,
        RowResult {
            call,
            attempt,
            ran_runner,
        }: &RowResult,
    ) {
        let (cell, measurement) = (call.request.cell, &attempt.measurement);
        let Some(Reservation { bytes, .. }) = self.reserved.remove(&Call::Row(cell, call.go))
        else {
            return;
        };
        self.task.was_stored = !ran_runner;
        if measurement.is_unanswered() {
            return;
        }
        if *ran_runner {
            self.task
                .note_reply(cell.candidate, bytes, measurement.task_usage);
        }
        self.scorer.was_stored = measurement.scorer_usage.cache_hits.is_some();
        if !self.scorer.was_stored
            && (!measurement.failed() || measurement.scorer_usage.cost_usd.is_some())
        {
            self.scorer
                .note_reply(cell.candidate, bytes, measurement.scorer_usage);
        }
    }

    pub fn on_reflection(&mut self, round: RoundId, component: usize, reflection: &Reflection) {
        let reserved = self.reserved.remove(&Call::Reflection(round, component));
        if let (Some(Reservation { bytes, .. }), true) = (reserved, reflection.was_answered()) {
            self.reflection
                .note_reply(ANY_PARENT, bytes, reflection.usage);
        }
    }

    /// For when no call is in flight any more.
    pub fn release_all(&mut self) {
        self.reserved.clear();
    }

    /// A limit cannot be kept while a role's calls have no cost to go by.
    pub fn check_costs(&self, totals: &Totals) -> Result<(), Error> {
        let roles = [
            (
                "task",
                "runner",
                &self.task,
                totals.task,
                ANSWERS_WITH_NO_COST,
            ),
            ("scorer", "scorer", &self.scorer, totals.scorer, u32::MAX),
            (
                "reflection",
                "reflector",
                &self.reflection,
                totals.reflection,
                1,
            ),
        ];
        for (role, name, costs, total, patience) in roles {
            let patience = if total.usage.has_tokens() {
                1
            } else {
                patience
            };
            if total.is_unpriced() && costs.replies_with_no_cost >= patience {
                return Err(Code::InvalidOption.error(format!(
                    "--max-cost-usd cannot be kept, because the {name} reports no cost, and no tokens that have a price. Report one (cost_usd from a folder, or report() in a function), or give --price for the role \"{role}\": the dollars for a million input and output tokens, which are 0,0 if it is free."
                )));
            }
        }
        Ok(())
    }
}
