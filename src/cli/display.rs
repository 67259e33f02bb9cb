//! What the user sees while a run goes on: a live panel on a terminal, and otherwise one line an iteration.

use super::console::{Console, Style};
use crate::engine::Progress;
use crate::host::{Observer, lock};
use crate::report::verdict::dollars;
use crate::search::{Event, IterationReport, Plan, Verdict};
use crate::text::{count, excerpt};
use std::path::Path;
use std::sync::{Arc, Mutex};

const BAR_WIDTH: usize = 24;

pub struct Display {
    console: Arc<Console>,
    quiet: bool,
    /// The share that was already done when this process began.
    first_share: Mutex<Option<f64>>,
}

impl Display {
    pub fn new(console: Arc<Console>, quiet: bool) -> Self {
        Self {
            console,
            quiet,
            first_share: Mutex::default(),
        }
    }

    fn bar(&self, progress: &Progress) -> String {
        let Some((unit, used, limit)) = progress
            .budget
            .binding(Some(progress.elapsed_ms))
            .filter(|_| !progress.testing)
        else {
            let stage = if progress.testing {
                "scoring the test split"
            } else {
                "searching"
            };
            return format!(
                "{stage} · {} · {}",
                count(progress.budget.spent.metric_calls, "call"),
                clock(progress.elapsed_ms)
            );
        };
        let share = (used / limit).min(1.0);
        let gained = share - *lock(&self.first_share).get_or_insert(share);
        let left = (gained > 0.03 && share < 1.0).then(|| {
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

impl Observer for Display {
    fn started(&self, run_id: &str, log_folder: Option<&Path>) {
        self.console
            .out(&format!("[orizu-gepa] started optimization run {run_id}"));
        if let Some(folder) = log_folder {
            self.console
                .out(&format!("[orizu-gepa] local log: {}", folder.display()));
        }
    }

    fn event(&self, event: &Event) {
        match event {
            _ if self.quiet => {}
            Event::SeedValidated(seed, _) => {
                self.console.say(
                    None,
                    &format!(
                        "seed: {:.3} on {}",
                        seed.mean(),
                        count(seed.rows.len(), "validation row")
                    ),
                );
            }
            Event::Iteration(report) => {
                let style = if report.is_new_best() {
                    Some(Style::Green)
                } else {
                    (!report.verdict.accepted()).then_some(Style::Dim)
                };
                self.console.say(style, &iteration_line(report));
            }
            _ => {}
        }
    }

    fn progress(&self, progress: &Progress) {
        if self.quiet || self.console.terminal.is_none() {
            return;
        }
        let scores = match progress.best_score.zip(progress.seed_score) {
            Some((best, seed)) => format!("best {best:.3} · seed {seed:.3} ({:+.3})", best - seed),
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
        let flight = match progress.stopping {
            true => format!(
                "stopping: waiting for {} and {reflections}",
                count(progress.rows, "row")
            ),
            false => format!(
                "in flight: {iterations}, {reflections}, {}/{} rows",
                progress.rows, progress.slots
            ),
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

fn iteration_line(report: &IterationReport) -> String {
    let outcome = match &report.verdict {
        Verdict::Skipped => "skipped, the parent is perfect on these rows".into(),
        Verdict::Failed(failure) => format!(
            "no child, {}",
            excerpt(&failure.message.replace('\n', " "), 160)
        ),
        Verdict::Rejected => "rejected on the minibatch".into(),
        Verdict::Deferred(_) => "accepted, with no budget left to validate it".into(),
        Verdict::Validated(child) => {
            format!(
                "scored {:.3}{}",
                child.mean,
                if report.is_new_best() {
                    ", a new best"
                } else {
                    ""
                }
            )
        }
    };
    let kind = if matches!(report.plan, Plan::Merge(_)) {
        "merge "
    } else {
        ""
    };
    let best = report.after.frontier.best().map_or(0.0, |best| best.mean);
    format!(
        "iteration {}: {kind}{outcome} (best {best:.3}, {})",
        report.number,
        count(report.after.budget.spent.metric_calls, "call")
    )
}

fn clock(milliseconds: f64) -> String {
    match (milliseconds / 1000.0) as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
