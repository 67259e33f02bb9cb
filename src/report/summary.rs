//! The top of a report: the verdict, the figures beside it, and how to go on if it is unfinished.

use super::overview::{AnyResult, Entry, Overview};
use super::{cost_words, eval_verdict, resuming, verdict};
use crate::results::{EvalResult, Gate, RunResult};
use crate::search::{self, Status};
use crate::text::{clock, count};
use serde::Serialize;
use ts_rs::TS;

const KILLED: &str = "It was killed, or it is still going. What it has paid for is kept, and the latest calls may be missing here.";

#[derive(Serialize, TS)]
pub struct Summary {
    pub headline: String,
    pub unfinished: Option<Unfinished>,
    pub figures: Vec<Figure>,
    pub sentences: Vec<String>,
    pub error: Option<String>,
    pub usage: Vec<String>,
}

#[derive(Serialize, TS)]
pub struct Unfinished {
    pub why: String,
    pub instruction: String,
    pub command: Option<String>,
}

#[derive(Serialize, TS)]
pub struct Figure {
    pub name: &'static str,
    pub value: String,
    pub note: String,
}

impl Summary {
    pub fn of(overview: &Overview) -> Self {
        let (mut summary, gate) = match &overview.result {
            AnyResult::Run(result) => (of_run(overview, result), &result.gate),
            AnyResult::Eval(result) => (of_eval(overview, result), &result.gate),
        };
        if let Some(Gate { reasons, .. }) = gate
            && overview.record.ending.is_some()
        {
            summary.sentences.extend(
                reasons
                    .iter()
                    .map(|reason| format!("The gate fails: {reason}.")),
            );
        }
        summary.usage = cost_words::usage_lines(overview.usage());
        summary.figures.extend(
            [cost(overview)]
                .into_iter()
                .chain(time(overview))
                .chain(length(overview)),
        );
        summary
    }
}

fn change(before: Option<f64>, after: Option<f64>) -> String {
    match before {
        Some(_) => format!("{} → {}", verdict::score(before), verdict::score(after)),
        None => verdict::score(after),
    }
}

fn of_run(overview: &Overview, result: &RunResult) -> Summary {
    let of_seed = |score: Option<f64>| score.filter(|_| overview.before.is_some());
    let mut figures = Vec::new();
    if let Some(test) = &result.test {
        let value = change(of_seed(test.seed_score), test.best_score);
        let note = format!("on {} that the search never saw", count(test.rows, "row"));
        figures.push(Figure {
            name: "Test score",
            value,
            note,
        });
    }
    if result.best_score.is_some() {
        let (name, note) = match (result.fixed_tasks, overview.before.is_some()) {
            (true, _) => ("Score", "on the tasks themselves"),
            (_, true) => ("Validation score", "on the rows that picked the winner"),
            (_, false) => ("Validation score", "of the seed"),
        };
        let value = change(of_seed(result.seed_score), result.best_score);
        figures.push(Figure {
            name,
            value,
            note: note.into(),
        });
    }
    let why = match result.stop_reason {
        Some(reason) => format!("It stopped because {}.", verdict::why(reason)),
        None => KILLED.into(),
    };
    let mut sentences = verdict::sentences(result);
    if resuming::run_condition(result).is_some() {
        sentences.splice(0..0, standing(overview));
    }
    Summary {
        headline: verdict::headline(result),
        unfinished: resuming::run_condition(result).map(|condition| {
            unfinished(
                overview,
                format!("This run is unfinished. {why}"),
                condition,
            )
        }),
        figures,
        sentences,
        error: result.error.clone(),
        usage: Vec::new(),
    }
}

/// Where an unfinished run stands, which its validated candidates alone do not show.
fn standing(overview: &Overview) -> Vec<String> {
    let best = &overview.candidates[overview.after];
    let mut sentences = Vec::new();
    if best.score.is_some() && best.candidate.is_seed() {
        sentences.push("The seed is still the best candidate that has been validated.".into());
    }
    let goodness = |entry: &Entry| {
        entry
            .estimate
            .map_or(f64::MIN, |score| overview.direction.normalized(score))
    };
    let in_the_race = overview
        .candidates
        .iter()
        .filter(|entry| entry.score.is_none() && entry.rejection.is_none());
    let leader = in_the_race.max_by(|a, b| goodness(a).total_cmp(&goodness(b)));
    if let Some(leader) = leader.filter(|leader| goodness(leader) > goodness(best)) {
        sentences.push(format!(
            "Candidate {} leads on estimates, at about {}, and has not been validated.",
            leader.candidate.name,
            verdict::score(leader.estimate)
        ));
    }
    sentences
}

fn of_eval(overview: &Overview, result: &EvalResult) -> Summary {
    let score = Figure {
        name: "Score",
        value: change(
            result
                .comparison
                .as_ref()
                .and_then(|comparison| comparison.seed_score),
            result.score,
        ),
        note: format!("on {}", count(result.scored_rows, "row")),
    };
    let why = if result.status == Status::Running {
        KILLED
    } else {
        ""
    };
    Summary {
        headline: eval_verdict::headline(result),
        unfinished: resuming::eval_condition(result).map(|condition| {
            unfinished(
                overview,
                format!("This eval is unfinished. {why}").trim_end().into(),
                condition,
            )
        }),
        figures: vec![score],
        sentences: eval_verdict::sentences(result),
        error: result.error.clone(),
        usage: Vec::new(),
    }
}

fn unfinished(overview: &Overview, why: String, condition: &str) -> Unfinished {
    let saved = overview.saved;
    if !saved.has_journal {
        let instruction = "It has no journal, so it cannot be resumed.".into();
        return Unfinished {
            why,
            instruction,
            command: None,
        };
    }
    let (runner, scorer) = (&saved.options.common.runner, &saved.options.common.scorer);
    let has_functions = (runner.task_model.is_none() && runner.candidate_runner_dir.is_none())
        || (scorer.scorer.is_none() && scorer.scorer_runner_dir.is_none())
        || saved.reflector_is_function;
    let folder = saved.folder.to_string_lossy();
    let (instruction, command) = if has_functions && saved.options.common.logs.config.is_none() {
        let words =
            format!("To continue{condition}, make the same call again with this option added:");
        (words, format!("resume: {}", serde_json::json!(folder)))
    } else {
        let command = match overview.run() {
            _ if saved.is_from_orizu_cli => None,
            Some(_) => Some(resuming::RUN_COMMAND),
            None => Some(resuming::EVAL_COMMAND),
        };
        resuming::instruction(condition, command, &folder)
    };
    Unfinished {
        why,
        instruction,
        command: Some(command),
    }
}

fn cost(overview: &Overview) -> Figure {
    let usage = overview.usage();
    let mut calls = count(usage.metric_calls(), "metric call");
    if overview.run().is_some() {
        calls += &format!(" and {}", count(usage.reflection.calls, "reflection"));
    }
    let known = usage
        .cost_usd
        .filter(|cost| *cost > 0.0 || usage.unpriced.is_empty());
    let (value, note) = match known {
        Some(cost) => (
            cost_words::dollars(cost),
            format!(
                "for {calls}{}",
                cost_words::left_out_of_total(&usage.unpriced)
            ),
        ),
        None => ("unknown".into(), format!("{calls}, with no price")),
    };
    Figure {
        name: "Cost",
        value,
        note,
    }
}

fn time(overview: &Overview) -> Option<Figure> {
    let note = match overview.candidates.len() - 1 {
        children if overview.run().is_some_and(|result| result.models.is_none()) => {
            format!("to try {}", count(children, "new candidate"))
        }
        _ => "of running time".into(),
    };
    let elapsed_ms = overview.record.totals.elapsed_ms;
    (elapsed_ms > 0.0).then(|| Figure {
        name: "Time",
        value: clock(elapsed_ms),
        note,
    })
}

/// `None` if the outputs were in the data.
fn length(overview: &Overview) -> Option<Figure> {
    let chars = |candidate: usize| search::chars(overview.texts(candidate));
    let (value, note) = match (overview.before.map(chars), chars(overview.after)) {
        (Some(before), after) if before > 0 && before != after => {
            let growth = 100.0 * (after as f64 / before as f64 - 1.0);
            (
                format!("{before} → {after}"),
                format!("characters, {growth:+.0}%"),
            )
        }
        (None, 0) => return None,
        (_, after) => (after.to_string(), "characters".into()),
    };
    Some(Figure {
        name: "Length",
        value,
        note,
    })
}
