//! The top of a report: the verdict, the figures beside it, and how to go on if it is unfinished.

use super::reading::{Log, Outcome};
use super::{EvalResult, RunResult, resuming, verdict};
use crate::search::{self, Status};
use crate::text::{clock, count};
use serde::Serialize;

const KILLED: &str = "It was killed, or it is still going. What it has paid for is kept, and the latest calls may be missing here.";

#[derive(Default, Serialize)]
pub struct Summary {
    pub headline: String,
    pub unfinished: Option<Unfinished>,
    pub figures: Vec<Figure>,
    pub sentences: Vec<String>,
    pub error: Option<String>,
    pub usage: Vec<String>,
}

#[derive(Serialize)]
pub struct Unfinished {
    pub why: String,
    pub instruction: String,
    pub command: Option<String>,
}

#[derive(Serialize)]
pub struct Figure {
    pub name: &'static str,
    pub value: String,
    pub note: String,
}

impl Summary {
    pub fn of(log: &Log) -> Self {
        let mut summary = match &log.outcome {
            Outcome::Run(result) => of_run(log, result),
            Outcome::Eval(Some(result)) => of_eval(log, result),
            Outcome::Eval(None) => Self {
                headline: "The eval is unfinished".into(),
                unfinished: Some(unfinished(
                    log,
                    format!("This eval is unfinished. {KILLED}"),
                    "",
                )),
                sentences: vec!["Its score is worked out when it ends.".into()],
                ..Self::default()
            },
        };
        summary.usage = log.usage.iter().flat_map(verdict::usage_lines).collect();
        summary.figures.extend(
            [cost(log)]
                .into_iter()
                .chain(time(log))
                .chain([length(log)]),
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

fn of_run(log: &Log, result: &RunResult) -> Summary {
    let of_seed = |score: Option<f64>| score.filter(|_| result.is_changed());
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
        let (name, note) = match (result.fixed_tasks, result.is_changed()) {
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
    let why = match (result.status, result.stop_reason) {
        (Some(Status::Running), _) => KILLED.into(),
        (_, Some(reason)) => format!("It stopped because {}.", verdict::why(reason)),
        _ => "It stopped early.".into(),
    };
    Summary {
        headline: verdict::headline(result).into(),
        unfinished: resuming::run_condition(result)
            .map(|condition| unfinished(log, format!("This run is unfinished. {why}"), condition)),
        figures,
        sentences: [
            verdict::sentences(result),
            gate_sentences(result.gate.as_ref()),
        ]
        .concat(),
        error: result.error.clone(),
        usage: Vec::new(),
    }
}

fn of_eval(log: &Log, result: &EvalResult) -> Summary {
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
    Summary {
        headline: result.headline(),
        unfinished: resuming::eval_condition(result)
            .map(|condition| unfinished(log, "This eval is unfinished.".into(), condition)),
        figures: vec![score],
        sentences: [result.sentences(), gate_sentences(result.gate.as_ref())].concat(),
        error: result.error.clone(),
        usage: Vec::new(),
    }
}

fn gate_sentences(gate: Option<&super::Gate>) -> Vec<String> {
    let reasons = gate.iter().flat_map(|gate| &gate.reasons);
    reasons
        .map(|reason| format!("The gate fails: {reason}."))
        .collect()
}

fn unfinished(log: &Log, why: String, condition: &str) -> Unfinished {
    if log.start.is_null() {
        let instruction = "It has no journal, so it cannot be resumed.".into();
        return Unfinished {
            why,
            instruction,
            command: None,
        };
    }
    let has = |names: [&str; 2]| {
        names
            .iter()
            .any(|name| !log.start["options"][name].is_null())
    };
    let has_functions = !has(["taskModel", "candidateRunnerDir"])
        || !has(["scorer", "scorerRunnerDir"])
        || log.metadata["reflection_lm"] == "function";
    let folder = log.folder.to_string_lossy();
    let (instruction, command) = if has_functions {
        let words =
            format!("To continue{condition}, make the same call again with this option added:");
        (words, format!("resume: {}", serde_json::json!(folder)))
    } else {
        let command = match log.run() {
            _ if log.metadata["runners_verified"] == true => None,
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

fn cost(log: &Log) -> Figure {
    let (value, note) = match (&log.usage, log.scores.cost_usd) {
        (Some(usage), _) => {
            let mut note = count(usage.task.calls + usage.task.cache_hits, "row call");
            if log.run().is_some() {
                note += &format!(" and {}", count(usage.reflection.calls, "reflection"));
            }
            match usage.cost_usd {
                Some(cost) => (
                    verdict::dollars(cost),
                    format!("for {note}{}", verdict::left_out_of_total(&usage.unpriced)),
                ),
                None => ("unknown".into(), format!("{note}, with no --price")),
            }
        }
        (None, Some(cost)) => (
            format!("at least {}", verdict::dollars(cost)),
            "for the rows in this log, without reflections".into(),
        ),
        (None, None) => ("unknown".into(), "this log has no costs".into()),
    };
    Figure {
        name: "Cost",
        value,
        note,
    }
}

fn time(log: &Log) -> Option<Figure> {
    let note = match log.candidates.len() - 1 {
        children if log.run().is_some() => format!("to try {}", count(children, "new candidate")),
        _ => "of running time".into(),
    };
    Some(Figure {
        name: "Time",
        value: clock(log.elapsed_ms?),
        note,
    })
}

fn length(log: &Log) -> Figure {
    let chars = |candidate: usize| search::chars(&log.candidates[candidate].texts);
    let (value, note) = match (log.before.map(chars), chars(log.after)) {
        (Some(before), after) if before > 0 && before != after => {
            let growth = 100.0 * (after as f64 / before as f64 - 1.0);
            (
                format!("{before} → {after}"),
                format!("characters, {growth:+.0}%"),
            )
        }
        (_, after) => (after.to_string(), "characters".into()),
    };
    Figure {
        name: "Length",
        value,
        note,
    }
}
