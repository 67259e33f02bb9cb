//! What the user sees while a run goes on: a live panel on a terminal, and otherwise one line an iteration.

use super::console::{Console, Style};
use crate::engine::{Observer, Progress};
use crate::report::cost_words::dollars;
use crate::search::{Edit, Event, RoundPlan, RoundReport, Verdict};
use crate::sync::lock;
use crate::text::{clock, count, excerpt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const BAR_WIDTH: usize = 24;

pub struct ProgressDisplay {
    console: Arc<Console>,
    quiet: bool,
    is_eval: bool,
    /// Standard output is kept for the line of JSON.
    is_json_only: bool,
    /// The share that was already done when this process began.
    first_share: Mutex<Option<f64>>,
    has_skipped: AtomicBool,
    has_said_stopping: AtomicBool,
}

impl ProgressDisplay {
    pub fn new(console: Arc<Console>, quiet: bool, is_eval: bool, is_json_only: bool) -> Self {
        Self {
            console,
            quiet,
            is_eval,
            is_json_only,
            first_share: Mutex::default(),
            has_skipped: AtomicBool::new(false),
            has_said_stopping: AtomicBool::new(false),
        }
    }

    fn bar(&self, progress: &Progress) -> String {
        let tested = progress
            .testing
            .map(|(done, all)| ("calls on test rows", done as f64, all as f64));
        let Some((unit, used, limit)) =
            tested.or(progress.budget.binding(Some(progress.elapsed_ms)))
        else {
            return format!(
                "searching · {} · {}",
                count(progress.budget.spent.metric_calls, "call"),
                clock(progress.elapsed_ms)
            );
        };
        let share = (used / limit).min(1.0);
        let gained = share - *lock(&self.first_share).get_or_insert(share);
        let left =
            (gained > 0.03 && share < 1.0 && (tested.is_none() || progress.seed_score.is_none()))
                .then(|| {
                    format!(
                        " · about {} left",
                        clock(progress.session_ms * (1.0 - share) / gained)
                    )
                });
        let (filled, digits) = (
            (share * BAR_WIDTH as f64) as usize,
            if unit == "USD" { 2 } else { 0 },
        );
        let bar = "█".repeat(filled) + &"░".repeat(BAR_WIDTH - filled);
        format!(
            "{bar} {used:.digits$}/{limit:.digits$} {unit} · {}{}",
            clock(progress.elapsed_ms),
            left.unwrap_or_default()
        )
    }
}

impl Observer for ProgressDisplay {
    fn started(&self, run_id: &str, log_folder: Option<&Path>) {
        let kind = if self.is_eval {
            "eval"
        } else {
            "optimization run"
        };
        let mut lines = format!("[orizu-gepa] started {kind} {run_id}");
        lines.extend(
            log_folder.map(|folder| format!("\n[orizu-gepa] local log: {}", folder.display())),
        );
        if !self.is_json_only {
            self.console.out(&lines);
        } else if !self.quiet {
            self.console.say(None, &lines);
        }
    }

    fn chose(&self, choices: &str) {
        if !self.quiet {
            self.console.say(None, choices);
        }
    }

    fn part(&self, heading: &str) {
        lock(&self.first_share).take();
        self.has_said_stopping.store(false, Relaxed);
        if !self.quiet {
            self.console.say(Style::Bold, heading);
        }
    }

    fn event(&self, event: &Event) {
        let (Event::Round(report), false) = (event, self.quiet) else {
            return;
        };
        // There can be hundreds, and they cost next to nothing.
        if report.verdict == Verdict::Skipped && self.has_skipped.swap(true, Relaxed) {
            return;
        }
        let style = match report.work.validation {
            Some(_) if report.is_new_best() && report.work.iteration > 0 => Some(Style::Green),
            Some(_) => None,
            None => Some(Style::Dim),
        };
        if let Some(line) = round_line(report) {
            self.console.say(style, &line);
        }
    }

    fn progress(&self, progress: &Progress) {
        let waiting = progress.rows + progress.reflections;
        if progress.stopping
            && waiting > 0
            && !self.quiet
            && !self.has_said_stopping.swap(true, Relaxed)
        {
            let calls = count(waiting, "call");
            self.console.say(
                None,
                &format!("Stopping, after up to five seconds for {calls} in flight."),
            );
        }
        if self.quiet || self.console.terminal.is_none() {
            return;
        }
        let scores = match progress.best_score.zip(progress.seed_score) {
            Some((best, seed)) => format!("best {best:.3} · seed {seed:.3} ({:+.3})", best - seed),
            None if progress.testing.is_some() => "scoring".into(),
            None => "scoring the seed".into(),
        };
        let spend = progress
            .cost_usd
            .map(|cost| format!(" · {} spent", dollars(cost)))
            .unwrap_or_default();
        let (iterations, reflections) = (
            count(progress.iterations, "iteration"),
            count(progress.reflections, "reflection"),
        );
        let rows = count(progress.rows, "row");
        let flight = if progress.stopping {
            format!("stopping: waiting for {rows} and {reflections}")
        } else if progress.in_outage {
            "rows are failing: waiting to see whether the runners come back".into()
        } else if let Some(role) = progress.held_back {
            format!(
                "held back by the {}'s rate limit: {rows} and {reflections} in line",
                role.name()
            )
        } else {
            format!(
                "in flight: {iterations}, {reflections}, {}/{} rows",
                progress.rows, progress.slots
            )
        };
        self.console.show_panel(&[
            (None, String::new()),
            (None, self.bar(progress)),
            (
                Some(Style::Bold),
                format!("{scores}{spend} · {}", count(progress.errors, "error")),
            ),
            (Some(Style::Dim), flight),
        ]);
    }

    fn warning(&self, message: &str) {
        self.console
            .say_labelled(Style::Yellow, "warning:", message);
    }
}

/// `None` for a batch of rows, of which a race has hundreds.
fn round_line(report: &RoundReport) -> Option<String> {
    let work = &report.work;
    let news = if report.is_new_best() {
        ", a new best"
    } else {
        ""
    };
    let outcome = match (&report.verdict, &work.validation) {
        (_, Some(seed)) if seed.candidate.is_seed() => {
            return Some(format!(
                "seed: {:.3} on {}",
                seed.score(),
                count(seed.rows.len(), "validation row")
            ));
        }
        (_, Some(validation)) => format!("scored {:.3}{news}", validation.score()),
        (Verdict::Skipped, _) => {
            "skipped, as the parent gets these rows right. Further skips are not shown".into()
        }
        (Verdict::Failed(failure), _) => format!(
            "no new candidate, since {}",
            excerpt(&failure.message.replace('\n', " "), 160)
        ),
        (Verdict::Deferred, _) => "accepted, with no budget left to validate it".into(),
        (Verdict::Racing, _) => {
            let made = match work.plan.mutation().map(|mutation| mutation.edit) {
                _ if work
                    .reflections
                    .iter()
                    .any(|(_, reply)| reply.for_component.is_some()) =>
                {
                    "with new examples for"
                }
                Some(Edit::CopiedRows) => "with train rows as examples for",
                Some(_) => "rewritten from",
                None => "made from",
            };
            match work.candidate.as_ref()?.parents.first()?.0 {
                0 => format!("a new candidate, {made} the seed"),
                parent => format!("a new candidate, {made} iteration {parent}'s"),
            }
        }
        _ => "rejected, as it did no better than its parent on a few rows".into(),
    };
    let subject = match &work.plan {
        RoundPlan::RowBatch(_) => return None,
        RoundPlan::Validate(leader) => format!("the leader, from iteration {}:", leader.0),
        RoundPlan::Merge(merge) if merge.parents[0] == merge.parents[1] => {
            format!("iteration {} (another model's prompt):", work.iteration)
        }
        RoundPlan::Merge(_) => format!("iteration {} (a merge):", work.iteration),
        RoundPlan::Mutate(_) | RoundPlan::Revisit(_) => format!("iteration {}:", work.iteration),
    };
    let best = report.after.frontier.best().map_or(0.0, |best| best.score);
    let calls = count(report.after.budget.spent.metric_calls, "call");
    Some(format!("{subject} {outcome} (best {best:.3}, {calls})"))
}
