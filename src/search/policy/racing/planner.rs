//! What a race does next: propose a child, run a batch of rows, or validate the leader.

use super::mutation::RaceProposer;
use super::row_batch;
use super::row_budget::{RowBudget, validation_cost};
use super::standings::{CandidateStats, Standings};
use crate::search::policy::{Conditions, admission, proposal, stop};
use crate::search::{Rng, RoundPlan, Split, StopReason, View};

/// A run keeps few enough proposals in flight to have this many generations.
const GENERATIONS: f64 = 6.0;
const BATCHES_PER_CHILD: f64 = 4.0;
/// Batches in flight in a reproducible run, which cannot go by the slots.
const FIXED_BATCHES: usize = 8;
/// The first checkpoint comes after twice this many validations' worth of batches.
const CHECKPOINT_SPACING: f64 = 4.0;
/// The least lead over the seed, in standard deviations, that is worth a validation. A smaller one is mostly
/// luck.
const LEAD_WORTH_VALIDATING: f64 = 0.6;
const FEW_CHILDREN: usize = 3;
/// A candidate this close to the leader, in typical steps from a parent to a child, counts as its equal.
const NEARLY_AS_GOOD: f64 = 0.5;
/// A candidate's own results say something once it has this many.
const TELLING_ROWS: usize = 12;

/// The figures that a race's next decision rests on.
pub struct Planner<'a> {
    view: View<'a>,
    conditions: &'a Conditions,
    standings: &'a Standings,
    budget: RowBudget,
    leader: &'a CandidateStats,
    /// Rounds that may yet give a child.
    proposing: usize,
    /// Each child earns the race `rows_per_child` rows. These are the ones that no batch has used yet.
    credit: f64,
}

impl<'a> Planner<'a> {
    pub fn new(view: View<'a>, conditions: &'a Conditions, standings: &'a Standings) -> Self {
        let budget = RowBudget::new(view, conditions, standings);
        let children = standings.candidates.len() as f64 - 1.0;
        Self {
            view,
            conditions,
            standings,
            leader: standings.leader(),
            proposing: view
                .in_flight()
                .filter(|round| view.is_proposing(round))
                .count(),
            credit: (children * budget.rows_per_child - view.batch_rows() as f64),
            budget,
        }
    }

    /// `reason` is why no further child should be proposed, if there is one.
    pub fn plan(&self, reason: Option<StopReason>) -> Option<RoundPlan> {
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
        if stop::is_out_of_patience(self.view, || self.last_gain().iterations_begun) {
            return Some(StopReason::Patience);
        }
        (!self.affords_a_child())
            .then_some(self.budget.limit)
            .or(self.budget.spent_on_children)
    }

    /// The first candidate that was nearly as good as the leader, since the lead passes back and forth among
    /// equals. Results count beside estimates, which drift apart where every row is always right or always wrong.
    fn last_gain(&self) -> &CandidateStats {
        let bar = self.standings.skill(self.leader).mean
            - NEARLY_AS_GOOD * self.standings.estimator.step_size();
        let telling_rows = TELLING_ROWS.min(self.view.rules.validation_rows);
        let first = (self.standings.candidates.iter()).find(|stats| {
            stats.violations <= self.leader.violations
                && (self.standings.skill(stats).mean >= bar
                    || stats.rows_unbeaten_by(self.leader) >= telling_rows)
        });
        first.unwrap_or(self.leader)
    }

    /// Whether the time left is too short to wait for a reflection that is still running.
    fn is_out_of_time(&self) -> bool {
        self.budget.limit == StopReason::MaxDuration
            && self.budget.rows < self.view.rules.validation_rows as f64
    }

    /// Whether another child can be paid for, with enough left to validate the winner.
    fn affords_a_child(&self) -> bool {
        let RowBudget {
            rows,
            slack,
            reflection,
            rows_per_child,
            ..
        } = self.budget;
        let validation = self.view.rules.validation_rows as f64;
        let mutation_cost = reflection + self.view.rules.trial_rows() as f64;
        if self.view.iterations_begun() == 0 {
            return (rows > 0.0 || self.budget.limit == StopReason::MaxCost)
                && rows + slack >= mutation_cost + validation;
        }
        let owed =
            self.credit.clamp(0.0, 2.0 * rows_per_child) + self.proposing as f64 * rows_per_child;
        rows >= owed + mutation_cost + validation
    }

    /// How many iterations to run at once. They cannot build on each other, so a short run gets few.
    fn iterations_at_once(&self) -> f64 {
        let (view, budget) = (self.view, &self.budget);
        let ceiling = self.conditions.iterations_at_once.in_flight as f64;
        if view.rules.reproducible {
            return ceiling;
        }
        let each = budget.rows_per_child + view.rules.trial_rows() as f64;
        let by_rows = f64::from(view.iterations_begun()) + budget.rows / (each + budget.reflection);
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

    fn explore(&self, may_propose: bool) -> Option<RoundPlan> {
        if self.is_worth_a_checkpoint() {
            return Some(RoundPlan::Validate(self.leader.id));
        }
        let mut unraced = 0.0;
        if self.credit >= 1.0 {
            if !self.has_room_for_a_batch() {
                unraced = self.credit / self.budget.rows_per_child;
            } else if let Some(batch) = self.batch(&[Split::Validation, Split::Train], self.credit)
            {
                return Some(batch);
            }
        }
        // A child still counts as in flight until about half of its rows are in.
        let batches = self.view.watched().filter_map(|round| match &round.plan {
            RoundPlan::RowBatch(batch) => Some(
                self.view
                    .table
                    .missing(round.trial.as_ref()?)
                    .min(batch.rows.len()),
            ),
            _ => None,
        });
        unraced += batches.sum::<usize>() as f64 / self.budget.rows_per_child;
        let has_room = self.proposing < self.conditions.iterations_at_once.in_flight
            && self.proposing as f64 + unraced + 0.5 <= self.iterations_at_once();
        (may_propose && has_room && self.budget.may_reflect).then(|| {
            proposal::plan(
                self.view,
                &RaceProposer {
                    standings: self.standings,
                    is_overdue: false,
                    rows_left: self.budget.rows,
                },
            )
        })
    }

    /// Races the last rivals on validation rows, which also count towards the winner's validation.
    fn settle(&self, reason: Option<StopReason>) -> Option<RoundPlan> {
        let credit = match reason {
            Some(StopReason::BudgetExhausted | StopReason::MaxCost) => self.budget.rows,
            _ => self.budget.rows_per_child + 0.1 * self.view.batch_rows() as f64,
        };
        let credit = credit
            .min(self.view.rules.validation_rows as f64 + 0.3 * self.view.batch_rows() as f64)
            + self.credit;
        if credit >= 1.0
            && self.has_room_for_a_batch()
            && let Some(batch) = self.batch(&[Split::Validation], credit)
        {
            return Some(batch);
        }
        // The last rows of a batch could be stragglers, and would hardly change the choice.
        let is_validating = self
            .view
            .in_flight()
            .any(|round| matches!(round.plan, RoundPlan::Validate(_)));
        let is_racing = match self.view.rules.reproducible {
            true => self.view.in_flight().next().is_some(),
            false => self.view.table.waiting() > self.conditions.slots as u64 / 8,
        };
        if is_validating || is_racing {
            return None;
        }
        let most = self.budget.rows + self.budget.slack;
        let best_affordable = |with_test| {
            let ranked = self.standings.ranked().into_iter();
            ranked
                .filter(|stats| !self.is_too_untried(stats))
                .find(|stats| self.budget.affords_winner(self.view, stats, with_test))
        };
        // A winner whose test has to wait for a resume is worth more than a test of the seed alone.
        let finalist = best_affordable(true)
            .filter(|stats| stats.parent.is_some())
            .or_else(|| best_affordable(false))?;
        // With rows to spare, or too few children for luck to pick among, one gets the benefit of the doubt.
        let is_short_run = most.is_infinite()
            || reason == Some(StopReason::MaxIterations)
            || self.standings.candidates.len() <= 1 + FEW_CHILDREN;
        let frontier = &self.view.population.frontier;
        if frontier.get(finalist.id).is_none() {
            let is_worth_it =
                is_short_run || self.standings.lead_over_seed(finalist) > LEAD_WORTH_VALIDATING;
            return is_worth_it.then_some(RoundPlan::Validate(finalist.id));
        }

        let child = self
            .standings
            .ranked()
            .into_iter()
            .find(|stats| stats.parent.is_some())?;
        let (skill, lead) = (self.standings.skill(child), self.standings.skill(finalist));
        let is_in_doubt = skill.mean + skill.variance.sqrt() / 2.0 > lead.mean;
        let is_affordable = self.budget.affords_winner(self.view, child, true);
        (is_short_run && is_affordable && frontier.members().len() == 1 && is_in_doubt)
            .then_some(RoundPlan::Validate(child.id))
    }

    /// A child with next to no rows has only its parent's estimate. It must not take the last validation from that parent.
    fn is_too_untried(&self, stats: &CandidateStats) -> bool {
        let Some(parent) = stats.parent.map(|place| &self.standings.candidates[place]) else {
            return false;
        };
        let validation = self.view.rules.validation_rows;
        stats.scores.len() < TELLING_ROWS.min(validation / 2)
            && self.view.population.frontier.get(parent.id).is_none()
            && parent.parent.is_some()
            && stats.violations >= parent.violations
    }

    fn has_room_for_a_batch(&self) -> bool {
        if self.view.rules.reproducible {
            let batches = self
                .view
                .in_flight()
                .filter(|round| matches!(round.plan, RoundPlan::RowBatch(_)));
            return batches.count() < FIXED_BATCHES;
        }
        self.view.table.waiting() < self.conditions.slots as u64 + 1
    }

    fn batch(&self, splits: &[Split], most_rows: f64) -> Option<RoundPlan> {
        let (view, budget) = (self.view, &self.budget);
        let size = (budget.rows_per_child / BATCHES_PER_CHILD)
            .min(most_rows)
            .ceil();
        let mut rng = Rng::new(
            view.rules
                .seed
                .wrapping_add(i128::from(view.next_round().0) << 32),
        );
        for stats in row_batch::contenders(view, self.standings) {
            // Whichever of the two leads afterwards must still be validated.
            let own = validation_cost(view, stats) as f64;
            let leaders = if stats.place == self.leader.place {
                0.0
            } else {
                validation_cost(view, self.leader) as f64
            };
            let spare = budget.rows - size;
            let splits = if spare >= own {
                splits
            } else {
                &[Split::Validation]
            };
            let needed = leaders.max(if view.rules.cache { own - size } else { own });
            if spare >= needed.max(0.0)
                && let Some(batch) = row_batch::choose_rows(
                    view,
                    self.standings,
                    stats,
                    splits,
                    size as usize,
                    &mut rng,
                )
            {
                return Some(RoundPlan::RowBatch(batch));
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
            .any(|round| matches!(round.plan, RoundPlan::Validate(_)));
        let is_raced =
            leader.scores.len() as f64 >= (self.budget.rows_per_child / 2.0).min(validation - 1.0);
        if is_busy
            || !is_raced
            || frontier.get(leader.id).is_some()
            || self.budget.rows < 2.0 * validation
        {
            return false;
        }
        let direction = view.rules.direction;
        let perfect = direction.normalized(direction.perfect());
        let goal = view
            .limits
            .target_score
            .map_or(perfect, |goal| direction.normalized(goal));
        let is_near_goal = (self.standings.seen_score(leader)).is_some_and(|seen| seen >= goal)
            || (goal < perfect
                && self
                    .standings
                    .likely_mean(leader)
                    .is_some_and(|mean| mean >= goal));
        let due_after =
            CHECKPOINT_SPACING * validation * 2f64.powi(frontier.members().len() as i32);
        // A few perfect rows do not make a perfect score likely.
        let is_telling = goal < perfect || leader.validation_rows as f64 >= validation / 2.0;
        let is_due = view.batch_rows() as f64 >= due_after
            && self.standings.lead_over_seed(leader) > 2.0 * LEAD_WORTH_VALIDATING;
        (is_near_goal && is_telling) || is_due
    }
}
