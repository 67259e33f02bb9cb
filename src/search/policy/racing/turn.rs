//! What a race does next: propose a child, run a heat, or validate the leader.

use super::allowance::{Allowance, validation_cost};
use super::standings::{Entrant, Standings};
use super::{heat, lesson};
use crate::search::policy::{Conditions, admission, stop};
use crate::search::{Plan, Rng, Split, StopReason, View};

/// A run keeps few enough proposals in flight to have this many generations.
const GENERATIONS: f64 = 6.0;
const HEATS_PER_CHILD: f64 = 4.0;
/// Heats in flight in a reproducible run, which cannot go by the slots.
const FIXED_HEATS: usize = 8;
/// The first checkpoint comes after twice this many validations' worth of heats.
const CHECKPOINT_SPACING: f64 = 4.0;
/// In standard deviations over the seed. Below it, a validation would mostly crown luck.
const LEAD_WORTH_VALIDATING: f64 = 0.6;
const FEW_CHILDREN: usize = 3;
/// In steps behind the leader.
const NEARLY_AS_GOOD: f64 = 0.5;

/// What one decision goes by.
pub struct Turn<'a> {
    view: View<'a>,
    conditions: &'a Conditions,
    standings: &'a Standings,
    allowance: Allowance,
    leader: &'a Entrant,
    /// Rounds that may yet give a child.
    proposing: usize,
    /// Rows that the children so far have brought, and that no heat has taken.
    credit: f64,
}

impl<'a> Turn<'a> {
    pub fn new(view: View<'a>, conditions: &'a Conditions, standings: &'a Standings) -> Self {
        let allowance = Allowance::new(view, conditions, standings);
        let children = standings.entrants.len() as f64 - 1.0;
        Self {
            view,
            conditions,
            standings,
            leader: standings.leader(),
            proposing: view
                .in_flight()
                .filter(|round| view.is_proposing(round))
                .count(),
            credit: (children * allowance.rows_per_child - view.heat_rows() as f64),
            allowance,
        }
    }

    /// `reason` is why no further child should be proposed, if there is one.
    pub fn plan(&self, reason: Option<StopReason>) -> Option<Plan> {
        let may_propose = reason.is_none() && admission::within_counts(self.view);
        if may_propose || (self.proposing > 0 && !self.is_out_of_time()) {
            self.explore(may_propose)
        } else {
            self.settle(reason)
        }
    }

    pub fn reason_to_stop(&self) -> Option<StopReason> {
        if let Some(reason) = stop::reason(self.view) {
            return Some(reason);
        }
        if self
            .view
            .limits
            .patience
            .is_some_and(|patience| self.iterations_since_a_gain() >= patience)
        {
            return Some(StopReason::Patience);
        }
        (!self.affords_a_child())
            .then_some(self.allowance.limit)
            .or(self.allowance.spent_on_children)
    }

    /// The lead passes back and forth among equals, so it goes by the first that was nearly as good.
    fn iterations_since_a_gain(&self) -> u64 {
        let bar = self.standings.skill(self.leader).mean
            - NEARLY_AS_GOOD * self.standings.estimator.step_size();
        let first = (self.standings.entrants.iter()).find(|entrant| {
            entrant.flaws <= self.leader.flaws && self.standings.skill(entrant).mean >= bar
        });
        self.view
            .population
            .spent
            .iterations
            .saturating_sub(first.unwrap_or(self.leader).id.0.into())
    }

    /// A reflection that is still running is no longer waited for.
    fn is_out_of_time(&self) -> bool {
        self.allowance.limit == StopReason::MaxDuration
            && self.allowance.rows < self.view.rules.validation_rows as f64
    }

    /// The end of the budget is kept to settle the winner.
    fn affords_a_child(&self) -> bool {
        let Allowance {
            rows,
            slack,
            reflection,
            rows_per_child,
            ..
        } = self.allowance;
        let validation = self.view.rules.validation_rows as f64;
        let lesson = reflection + self.view.rules.trial_rows() as f64;
        if self.view.iterations_begun() == 0 {
            return (rows > 0.0 || self.allowance.limit == StopReason::MaxCost)
                && rows + slack >= lesson + validation;
        }
        let owed =
            self.credit.clamp(0.0, 2.0 * rows_per_child) + self.proposing as f64 * rows_per_child;
        rows >= owed + lesson + validation
    }

    /// Proposals in flight cannot build on each other, so a short run stays narrow.
    fn lanes(&self) -> f64 {
        let (view, allowance) = (self.view, &self.allowance);
        let ceiling = self.conditions.width.in_flight as f64;
        if view.rules.reproducible {
            return ceiling;
        }
        let each = allowance.rows_per_child + view.rules.trial_rows() as f64;
        let by_rows =
            f64::from(view.iterations_begun()) + allowance.rows / (each + allowance.reflection);
        let counts = [view.limits.iterations, view.limits.proposals];
        let planned = counts
            .into_iter()
            .flatten()
            .fold(by_rows, |least, limit| least.min(limit as f64));
        let row_ms = view.evidence.rows.mean_ms().unwrap_or(0.0).max(0.01);
        let reflection_ms = view.evidence.reflections.mean_ms().unwrap_or(10.0 * row_ms);
        let filling = self.conditions.slots as f64 * (reflection_ms / row_ms + 2.0) / each;
        (planned / GENERATIONS)
            .min(filling + 1.0)
            .min(ceiling)
            .max(1.0)
    }

    fn explore(&self, may_propose: bool) -> Option<Plan> {
        if self.is_worth_a_checkpoint() {
            return Some(Plan::Validate(self.leader.id));
        }
        let mut unraced = 0.0;
        if self.credit >= 1.0 {
            if !self.has_room_for_a_heat() {
                unraced = self.credit / self.allowance.rows_per_child;
            } else if let Some(heat) = self.heat(&[Split::Validation, Split::Train], self.credit) {
                return Some(heat);
            }
        }
        // A child is still in its lane until about half of its rows are in.
        let heats = self.view.watched().filter_map(|round| match &round.plan {
            Plan::Heat(heat) => Some(
                self.view
                    .table
                    .missing(round.trial.as_ref()?)
                    .min(heat.rows.len()),
            ),
            _ => None,
        });
        unraced += heats.sum::<usize>() as f64 / self.allowance.rows_per_child;
        let has_lane = self.proposing < self.conditions.width.in_flight
            && self.proposing as f64 + unraced + 0.5 <= self.lanes();
        (may_propose && has_lane && self.allowance.may_reflect)
            .then(|| lesson::plan(self.view, self.standings))
    }

    /// Races the last rivals on validation rows, which also count towards the winner's validation.
    fn settle(&self, reason: Option<StopReason>) -> Option<Plan> {
        let credit = match reason {
            Some(StopReason::BudgetExhausted | StopReason::MaxCost) => self.allowance.rows,
            _ => self.allowance.rows_per_child + 0.1 * self.view.heat_rows() as f64,
        };
        let credit = credit
            .min(self.view.rules.validation_rows as f64 + 0.3 * self.view.heat_rows() as f64)
            + self.credit;
        if credit >= 1.0
            && self.has_room_for_a_heat()
            && let Some(heat) = self.heat(&[Split::Validation], credit)
        {
            return Some(heat);
        }
        // The last rows of a heat could be stragglers, and would hardly change the choice.
        let is_validating = self
            .view
            .in_flight()
            .any(|round| matches!(round.plan, Plan::Validate(_)));
        let is_racing = match self.view.rules.reproducible {
            true => self.view.in_flight().next().is_some(),
            false => self.view.table.waiting() > self.conditions.slots as u64 / 8,
        };
        if is_validating || is_racing {
            return None;
        }
        let most = self.allowance.rows + self.allowance.slack;
        let best_affordable = |with_test| {
            let mut ranked = self.standings.ranked().into_iter();
            ranked.find(|entrant| self.allowance.affords_winner(self.view, entrant, with_test))
        };
        // A winner whose test has to wait for a resume is worth more than a test of the seed alone.
        let finalist = best_affordable(true)
            .filter(|entrant| entrant.parent.is_some())
            .or_else(|| best_affordable(false))?;
        // With rows to spare, or too few children for luck to pick among, one gets the benefit of the doubt.
        let is_short_run = most.is_infinite()
            || reason == Some(StopReason::MaxIterations)
            || self.standings.entrants.len() <= 1 + FEW_CHILDREN;
        let frontier = &self.view.population.frontier;
        if frontier.get(finalist.id).is_none() {
            let is_worth_it =
                is_short_run || self.standings.lead_over_seed(finalist) > LEAD_WORTH_VALIDATING;
            return is_worth_it.then_some(Plan::Validate(finalist.id));
        }

        let child = self
            .standings
            .ranked()
            .into_iter()
            .find(|entrant| entrant.parent.is_some())?;
        let (skill, lead) = (self.standings.skill(child), self.standings.skill(finalist));
        let is_in_doubt = skill.mean + skill.variance.sqrt() / 2.0 > lead.mean;
        let is_affordable = self.allowance.affords_winner(self.view, child, true);
        (is_short_run && is_affordable && frontier.members().len() == 1 && is_in_doubt)
            .then_some(Plan::Validate(child.id))
    }

    fn has_room_for_a_heat(&self) -> bool {
        if self.view.rules.reproducible {
            let heats = self
                .view
                .in_flight()
                .filter(|round| matches!(round.plan, Plan::Heat(_)));
            return heats.count() < FIXED_HEATS;
        }
        self.view.table.waiting() < self.conditions.slots as u64 + 1
    }

    fn heat(&self, splits: &[Split], most_rows: f64) -> Option<Plan> {
        let (view, allowance) = (self.view, &self.allowance);
        let size = (allowance.rows_per_child / HEATS_PER_CHILD)
            .min(most_rows)
            .ceil();
        let mut rng = Rng::new(
            view.rules
                .seed
                .wrapping_add(i128::from(view.next_round().0) << 32),
        );
        for entrant in heat::contenders(view, self.standings) {
            // Whichever of the two leads afterwards must still be validated.
            let own = validation_cost(view, entrant) as f64;
            let leaders = if entrant.place == self.leader.place {
                0.0
            } else {
                validation_cost(view, self.leader) as f64
            };
            let spare = allowance.rows - size;
            let splits = if spare >= own {
                splits
            } else {
                &[Split::Validation]
            };
            let needed = leaders.max(if view.rules.cache { own - size } else { own });
            if spare >= needed.max(0.0)
                && let Some(heat) = heat::choose_rows(
                    view,
                    self.standings,
                    entrant,
                    splits,
                    size as usize,
                    &mut rng,
                )
            {
                return Some(Plan::Heat(heat));
            }
        }
        None
    }

    /// A run that is cut short has only its validated candidates to show, so leaders are validated
    /// on the way, each time that the run has doubled in length. So is one that may meet the goal.
    fn is_worth_a_checkpoint(&self) -> bool {
        let (view, leader) = (self.view, self.leader);
        let frontier = &view.population.frontier;
        let validation = view.rules.validation_rows as f64;
        let is_busy = view
            .in_flight()
            .any(|round| matches!(round.plan, Plan::Validate(_)));
        let is_raced = leader.scores.len() as f64
            >= (self.allowance.rows_per_child / 2.0).min(validation - 1.0);
        if is_busy
            || !is_raced
            || frontier.get(leader.id).is_some()
            || self.allowance.rows < 2.0 * validation
        {
            return false;
        }
        let direction = view.rules.direction;
        let perfect = direction.normalized(direction.perfect());
        let goal = view
            .limits
            .target_score
            .map_or(perfect, |goal| direction.normalized(goal));
        let seen = leader.validation_total / leader.validation_counted as f64;
        let is_near_goal = seen >= goal
            || (goal < perfect
                && self
                    .standings
                    .likely_mean(leader)
                    .is_some_and(|mean| mean >= goal));
        let due_after =
            CHECKPOINT_SPACING * validation * 2f64.powi(frontier.members().len() as i32);
        // A few perfect rows do not make a perfect score likely.
        let is_telling = goal < perfect || leader.validation_rows as f64 >= validation / 2.0;
        let is_due = view.heat_rows() as f64 >= due_after
            && self.standings.lead_over_seed(leader) > 2.0 * LEAD_WORTH_VALIDATING;
        (is_near_goal && is_telling) || is_due
    }
}
