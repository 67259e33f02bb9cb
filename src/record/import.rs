//! Reads a log folder of orizu 0.3.7, which has no journal, by turning its logs into the steps that a journal would have.

use super::{Record, Replay, Start, rows};
use crate::data::Dataset;
use crate::error::{Code, Result};
use crate::json;
use crate::search::*;
use crate::task::Task;
use serde_json::Value;
use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

/// The lines of a JSON Lines file, without any that a kill has torn.
pub(super) fn lines(folder: &Path, name: &str) -> impl Iterator<Item = Value> + use<> {
    let file = std::fs::File::open(folder.join(name)).into_iter();
    let lines = file.flat_map(|file| {
        BufReader::new(file)
            .lines()
            .map_while(std::result::Result::ok)
    });
    lines.filter_map(|line| json::parse(&json::without_non_numbers(&line)).ok())
}

fn iteration_of(line: &Value) -> u64 {
    line["iteration"].as_u64().unwrap_or(0)
}

pub fn read(folder: &Path) -> Result<(Replay, Dataset)> {
    let data = rows::read(folder)?;
    let Some(replay) = Importer::new(folder, &data).and_then(|importer| importer.run(folder))
    else {
        return Err(Code::LogFolder.error(format!(
            "{} has no journal.jsonl, and no events.jsonl with a run of orizu 0.3.7. Give the log folder of one run, such as logs/<run id>.",
            folder.display()
        )));
    };
    Ok((replay, data))
}

/// Its methods give `None` if the logs are not those of such a run.
struct Importer<'a> {
    replay: Replay,
    data: &'a Dataset,
    /// The lines of `evaluations.jsonl`, by iteration and stage.
    scored: HashMap<(u64, String), Vec<Value>>,
}

impl<'a> Importer<'a> {
    fn new(folder: &Path, data: &'a Dataset) -> Option<Self> {
        let started =
            lines(folder, "events.jsonl").find(|event| event["event_type"] == "run_started")?;
        let prompt_version =
            |name| serde_json::from_slice(&std::fs::read(folder.join(name)).ok()?).ok();
        let task = Task {
            run_id: json::as_text(&started["run_id"]).into(),
            ..Task::plain(
                prompt_version("prompt_context.json")?,
                prompt_version("scorer_context.json")?,
            )
        };
        let rules = Rules {
            train_rows: data.train.len(),
            validation_rows: data.validation.len(),
            best: BestRule::RowsWon,
            cache: started["payload"]["config"]["cache_evaluations"] != false,
            ..Rules::without_search(task.direction(), Vec::new())
        };
        let seed = vec![task.prompt.body.clone()?];
        let mut scored: HashMap<_, Vec<_>> = HashMap::new();
        for line in lines(folder, "evaluations.jsonl") {
            let stage = (iteration_of(&line), json::as_text(&line["stage"]).into());
            scored.entry(stage).or_default().push(line);
        }
        let start = Start::new(task, seed, rules, Limits::default(), Pipeline::default());
        Some(Self {
            replay: Replay::new(start),
            data,
            scored,
        })
    }

    fn run(mut self, folder: &Path) -> Option<Replay> {
        let mut reflections: HashMap<_, _> = lines(folder, "reflections.jsonl")
            .map(|line| (iteration_of(&line), line))
            .collect();
        self.answer(0, "seed_val_set")?;
        self.close(RoundId(0), Verdict::Validated);
        let mut best = None;
        for event in lines(folder, "events.jsonl") {
            let (iteration, payload) = (iteration_of(&event), &event["payload"]);
            let (status, reason) = match event["event_type"].as_str()? {
                "iteration_started" => {
                    self.iteration(iteration, reflections.remove(&iteration))?;
                    continue;
                }
                "run_completed" => (Status::Succeeded, StopReason::MaxIterations),
                "run_paused" => (Status::Paused, StopReason::BudgetExhausted),
                "run_failed" => (Status::Failed, StopReason::Error),
                _ => continue,
            };
            best = json::optional_text(&payload["best_candidate_id"]);
            self.step(Step::End(Ending::new(
                status,
                reason,
                json::optional_text(&payload["error"]),
            )))?;
        }
        // Another optimizer's log could be read this far, and yet have picked its winner by another rule.
        let winner = self
            .replay
            .state
            .frontier()
            .best()
            .map(|best| best.candidate.name.clone());
        (best.is_none() || best == winner).then_some(self.replay)
    }

    /// An iteration that was cut short stays open.
    fn iteration(&mut self, iteration: u64, reflection: Option<Value>) -> Option<()> {
        let Some(tried) = self.scored.get(&(iteration, "parent_minibatch".into())) else {
            return Some(());
        };
        let place = |line: &Value| {
            self.data
                .train
                .iter()
                .position(|row| row.id == json::as_text(&line["row_id"]))
        };
        let rows: Vec<_> = tried.iter().map(place).collect::<Option<_>>()?;
        let parent = self
            .replay
            .state
            .candidates()
            .find(|candidate| tried[0]["candidate_id"] == candidate.name)?
            .id;
        let round = self.replay.state.view().next_round();
        let mutation = Mutation {
            edit: Edit::Mistakes,
            sample: Vec::new(),
            parent,
            others: Vec::new(),
            components: vec![0],
            rows: rows.clone(),
            briefing: Briefing::default(),
        };
        self.step(Step::Begin(RoundPlan::Mutate(mutation)))?;
        self.step(Step::evaluate(round, Stage::Parent, Split::Train, &rows))?;
        self.answer(iteration, "parent_minibatch")?;
        let Some(line) = reflection else {
            self.close(round, Verdict::Skipped);
            return Some(());
        };
        let text = |field: &str| json::optional_text(&line[field]).unwrap_or_default();
        let reflection = Arc::new(Reflection {
            for_component: None,
            prompt: text("prompt"),
            response: text("response"),
            proposal: Ok(text("candidate_text")),
            refused_rows: Vec::new(),
            usage: Usage::NONE,
            span: Span::default(),
        });
        self.step(Step::Reflect {
            round,
            examples: rows.clone(),
        })?;
        self.step(Step::Replied {
            round,
            component: 0,
            reflection,
        })?;
        self.step(Step::Propose {
            round,
            texts: vec![text("candidate_text")],
        })?;
        self.step(Step::evaluate(round, Stage::Trial, Split::Train, &rows))?;
        self.answer(iteration, "child_minibatch")?;
        if self
            .scored
            .contains_key(&(iteration, "child_val_set".into()))
        {
            self.step(Step::validate(round))?;
            self.answer(iteration, "child_val_set")?;
            self.close(round, Verdict::Validated);
        } else if !self.is_accepted(round) {
            self.close(round, Verdict::Rejected);
        }
        Some(())
    }

    fn is_accepted(&self, round: RoundId) -> bool {
        let view = self.replay.state.view();
        let total = |batch: &Option<_>| Some(view.table.so_far(batch.as_ref()?).total());
        let round = self.replay.state.round(round);
        let totals = round.and_then(|round| total(&round.parent_trial).zip(total(&round.trial)));
        totals.is_some_and(|(parent, child)| view.rules.direction.gain(parent, child) > 0.0)
    }

    /// Gives the calls that are due their results, as far as this stage's lines have them.
    fn answer(&mut self, iteration: u64, stage: &str) -> Option<()> {
        let lines = self
            .scored
            .remove(&(iteration, stage.into()))
            .unwrap_or_default();
        let by_row: HashMap<_, _> = lines
            .iter()
            .map(|line| (json::as_text(&line["row_id"]), line))
            .collect();
        for RowRequest { cell, .. } in self.replay.state.take_requests().0 {
            let Some(line) = by_row.get(self.data.row(cell.row).id.as_str()) else {
                continue;
            };
            let usage = Usage {
                token_in: line["token_in"].as_u64(),
                token_out: line["token_out"].as_u64(),
                cost_usd: line["cost_usd"].as_f64(),
                latency_ms: line["latency_ms"].as_u64(),
                ..Usage::NONE
            };
            let answer = Box::new(Answer {
                output: line["output"].clone(),
                usage,
                ..Answer::default()
            });
            let notes = Notes {
                feedback: json::optional_text(&line["feedback"]),
                ..Notes::default()
            };
            let error = json::optional_text(&line["error"]).map(|message| RowError {
                source: ErrorSource::Candidate,
                message,
            });
            let measurement = Arc::new(Measurement {
                error,
                task_usage: usage,
                ..Measured::Scored(line["score"].as_f64()?).into()
            });
            self.replay
                .apply(Record::Answered { cell, answer }, None)
                .ok()?;
            self.replay
                .apply(Record::Noted { cell, notes }, None)
                .ok()?;
            self.step(Step::Measured { cell, measurement })?;
        }
        Some(())
    }

    /// A round that lacks some of its rows cannot be decided, and stays open.
    fn close(&mut self, round: RoundId, verdict: Verdict) {
        if self.step(Step::decide(round, verdict)).is_some() {
            self.step(Step::Close(round));
        }
    }

    fn step(&mut self, step: Step) -> Option<()> {
        self.replay.apply(Record::Step(step), None).ok()
    }
}
