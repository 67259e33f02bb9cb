//! Keeps a limit in dollars. Every paid call reserves its money here before it starts.
//!
//! A call starts only if the limit covers what it and the calls in flight are likely to cost. Those
//! are estimates, so the calls must also be few enough that the most they could cost would pass the
//! limit by no more than a tenth, or by no more than one call.

use super::cost_model::{CostModel, Quote};
use super::input_sizes::InputSizes;
use super::outage::{FinishedCall, RowCall};
use crate::data::Dataset;
use crate::error::{Code, Error};
use crate::evaluate::SpendLimits;
use crate::flag::{MAX_COST_USD, PRICE};
use crate::record::Totals;
use crate::search::{CandidateId, Cell, Reflection, ReflectionRequest, RoundId, RowRequest, Usage};
use std::collections::HashMap;
use std::sync::Arc;

const MARGIN: f64 = 0.1;
const ROUNDING: f64 = 1e-9;
/// The share of a reservation that earlier tries may use. The rest is for the last one.
const BEFORE_THE_LAST_TRY: f64 = 2.0 / 3.0;
/// A runner that has given this many answers and no cost is taken never to report one.
const ANSWERS_WITH_NO_COST: u32 = 3;
/// The key for calls whose cost does not depend on the candidate.
const ANY_CANDIDATE: CandidateId = CandidateId::SEED;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Call {
    /// A row's call, with its attempt number.
    Row(Cell, u32),
    Reflection(RoundId, usize),
}

struct Reservation {
    quote: Quote,
    bytes: f64,
    /// What is set aside for it.
    usd: f64,
}

#[derive(Default)]
struct RoleCosts {
    model: CostModel,
    calls_with_no_cost: u32,
}

impl RoleCosts {
    fn note(&mut self, candidate: CandidateId, bytes: f64, usage: Usage) {
        match usage.cost_usd {
            Some(usd) if usage.estimated.is_some() && usd > 0.0 => {
                self.model.add_estimate(bytes, usd)
            }
            Some(usd) => self.model.add(candidate, bytes, usd),
            None => self.calls_with_no_cost += 1,
        }
    }
}

pub struct CostLimit {
    data: Arc<Dataset>,
    sizes: InputSizes,
    /// The user gave the runner a price of 0.
    is_runner_free: bool,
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

impl CostLimit {
    pub fn new(data: Arc<Dataset>, sizes: InputSizes, is_runner_free: bool) -> Self {
        Self {
            data,
            sizes,
            is_runner_free,
            reserved: HashMap::new(),
            task: RoleCosts::default(),
            scorer: RoleCosts::default(),
            reflection: RoleCosts::default(),
        }
    }

    /// Gives what the call may have cost before its last try starts, or `None` if it must not start yet.
    fn reserve(
        &mut self,
        call: Call,
        quote: Quote,
        bytes: f64,
        Balance { limit, spent }: Balance,
    ) -> Option<f64> {
        let others = || self.reserved.values();
        let left = limit - spent - others().map(|other| other.quote.likely).sum::<f64>();
        if left <= ROUNDING * limit || quote.likely > left + ROUNDING * limit {
            return None;
        }
        let unreserved = limit - spent - others().map(|other| other.usd).sum::<f64>();
        // One call at a time may start with a reservation below its worst case. No other call then uses the
        // margin.
        let is_one_short = others().any(|other| other.usd < other.quote.most);
        let margin = if is_one_short { 0.0 } else { MARGIN * limit };
        let (usd, spend_limit) = if quote.most <= unreserved + margin {
            (quote.most, quote.most * BEFORE_THE_LAST_TRY)
        } else if !is_one_short && unreserved > 0.0 {
            (unreserved / 2.0, unreserved / 2.0)
        } else {
            return None;
        };
        self.reserved
            .insert(call, Reservation { quote, bytes, usd });
        Some(spend_limit.min(left))
    }

    /// The likely cost of a row's call, and its size in bytes.
    fn quote_row(&self, request: &RowRequest, needs_runner: bool, limit: f64) -> (Quote, f64) {
        let (candidate, bytes) = (
            request.cell.candidate,
            self.sizes.of_call(request, &self.data),
        );
        let scorer = &self.scorer.model;
        let mut quote = scorer.quote(
            if scorer.has_been_paid() {
                candidate
            } else {
                ANY_CANDIDATE
            },
            bytes,
            0.0,
            limit,
        );
        if needs_runner && !self.is_runner_free {
            quote = quote
                + self
                    .task
                    .model
                    .quote(candidate, bytes, self.sizes.row_usd_per_byte, limit);
        }
        (quote, bytes)
    }

    pub fn likely_cost(&self, request: &RowRequest, limit: f64) -> f64 {
        self.quote_row(request, true, limit).0.likely
    }

    pub fn reserve_row(&mut self, call: &RowCall, balance: Balance) -> Option<SpendLimits> {
        let (quote, bytes) = self.quote_row(&call.request, !call.is_answered, balance.limit);
        let usd = self.reserve(
            Call::Row(call.request.cell, call.attempt_number),
            quote,
            bytes,
            balance,
        )?;
        Some(self.spend_limit(usd))
    }

    /// The spend limits of a row. A free scorer has none, so that a paid answer is always scored.
    pub fn spend_limit(&self, usd: f64) -> SpendLimits {
        SpendLimits {
            task: Some(usd),
            scorer: (!self.scorer.model.has_only_been_free()).then_some(usd),
        }
    }

    pub fn reserve_reflection(
        &mut self,
        request: &ReflectionRequest,
        balance: Balance,
    ) -> Option<f64> {
        let bytes = self.sizes.of_reflection(request, &self.data);
        let quote = self.reflection.model.quote(
            ANY_CANDIDATE,
            bytes,
            self.sizes.reflection_usd_per_byte,
            balance.limit,
        );
        self.reserve(
            Call::Reflection(request.round, request.component),
            quote,
            bytes,
            balance,
        )
    }

    /// Frees a row's reservation, and learns from what it cost, with all of its tries.
    pub fn on_row(
        &mut self,
        FinishedCall {
            call,
            attempt,
            ran_runner,
        }: &FinishedCall,
    ) {
        let (cell, measurement) = (call.request.cell, &attempt.measurement);
        let Some(Reservation { bytes, .. }) =
            self.reserved.remove(&Call::Row(cell, call.attempt_number))
        else {
            return;
        };
        let (task, scorer) = (measurement.task_usage, measurement.scorer_usage);
        let was_paid = task.cost_usd > Some(0.0) || task.unreported.is_some();
        if *ran_runner && (was_paid || !measurement.is_unanswered()) {
            self.task.note(cell.candidate, bytes, task);
        }
        if scorer.cost_usd > Some(0.0) {
            self.scorer.note(cell.candidate, bytes, scorer);
        } else if !measurement.failed() && scorer.cache_hits.is_none() {
            // A scorer that gives scores and no costs is taken to be code.
            self.scorer.model.add(ANY_CANDIDATE, bytes, 0.0);
            self.scorer.calls_with_no_cost += u32::from(scorer.cost_usd.is_none());
        }
    }

    pub fn on_reflection(&mut self, round: RoundId, component: usize, reflection: &Reflection) {
        let reserved = self.reserved.remove(&Call::Reflection(round, component));
        let was_paid = reflection.was_answered() || reflection.usage.cost_usd > Some(0.0);
        if let (Some(Reservation { bytes, .. }), true) = (reserved, was_paid) {
            self.reflection.note(ANY_CANDIDATE, bytes, reflection.usage);
        }
    }

    /// For when no call is in flight any more.
    pub fn release_all(&mut self) {
        self.reserved.clear();
    }

    /// A limit cannot be kept while a role's calls have no cost to go by.
    pub fn check_costs(&self, totals: &Totals) -> Result<(), Error> {
        let maker = [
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
        for (role, name, costs, total, patience) in maker {
            let patience = if total.usage.has_tokens() {
                1
            } else {
                patience
            };
            if total.costed_calls == 0 && costs.calls_with_no_cost >= patience {
                return Err(Code::InvalidOption.error(format!(
                    "{MAX_COST_USD} cannot be kept, because the {name} reports no cost, and no tokens that have a price. Report one (cost_usd from a folder, or report() in a function, with 0 for a call that was free), or give {PRICE} for the role \"{role}\": the dollars for a million input and output tokens, which are 0,0 if it is free."
                )));
            }
        }
        Ok(())
    }
}
