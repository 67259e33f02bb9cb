//! Runs one part to its end: today's answers, today's score, or the search and the test of one model.

use super::WholeRun;
use crate::engine::Halt;
use crate::error::{Error, Result};
use crate::log::LogFolder;
use crate::record::{Part, PartStart, Purpose, Record, Replay, Start};
use crate::results::models::cost_of_a_row;
use crate::search::metrics::COST;
use crate::search::{
    CandidateId, Ending, ErrorSource, Limits, Requirement, Status, Step, StopReason, Validated,
    join,
};
use crate::session::closing::Closing;
use crate::session::inputs::Inputs;
use crate::session::opening::Opening;
use crate::session::wiring::{self, ActiveRun, Opened};
use crate::session::{Context, roles, scorer_check};
use crate::task::PromptVersion;

/// Beside the best prompt of the last model, which the next starts from, this many more are tried.
const RUNNERS_UP: usize = 2;

impl WholeRun<'_> {
    /// The best prompts so far, best first.
    fn best_prompts(&self) -> Vec<Vec<String>> {
        let last = self.parts.iter().rev().find(|part| part.is_searched());
        let Some(best) = last.and_then(Part::best) else {
            return vec![self.inputs.seed.clone()];
        };
        let ranked = last
            .into_iter()
            .flat_map(|part| part.replay.state.frontier().ranked());
        let mut prompts = vec![best.candidate.texts.clone()];
        for texts in ranked
            .map(|member| &member.candidate.texts)
            .take(RUNNERS_UP)
            .chain([&self.inputs.seed])
        {
            if !prompts.contains(texts) {
                prompts.push(texts.clone());
            }
        }
        prompts
    }

    fn inputs_of(&self, purpose: Purpose, model: &str, seed: Vec<String>) -> Inputs {
        let mut task = self.past.start.task.clone();
        task.prompt = PromptVersion::local(join(&seed), Some(model));
        let (data, labels) = match purpose {
            Purpose::Answers => (Part::rows_to_answer(&self.inputs.data), None),
            Purpose::Today | Purpose::Search => {
                (self.inputs.data.clone(), self.inputs.labels.clone())
            }
        };
        Inputs {
            task,
            seed,
            data,
            labels,
            client: None,
        }
    }

    fn start_of(&self, context: &Context, inputs: &Inputs, limits: Limits) -> Start {
        let (mut rules, pipeline) =
            context
                .plan
                .rules(&inputs.task, &inputs.data, inputs.labels.as_deref());
        rules.carried = self.best_prompts().split_off(1);
        rules.tests_only_the_winner = true;
        // Another model has shown that the setup works.
        rules.seed_may_score_zero |= self.today().is_some() || self.has_a_result();
        if let Some(today) = self.today() {
            // A longer prompt could eat up what the model saves.
            let bound =
                cost_of_a_row(today, &self.parts).filter(|_| context.plan.rows.cache_dir.is_none());
            rules
                .requirements
                .extend(bound.and_then(|bound| Requirement::parse(&format!("{COST}<={bound}"))));
        }
        Start {
            description: self.past.start.description.clone(),
            ..Start::new(
                inputs.task.clone(),
                inputs.seed.clone(),
                rules,
                limits,
                pipeline,
            )
        }
    }

    /// Where its own logs go.
    fn folder_of(&self, place: usize, model: &str) -> Result<Option<LogFolder>> {
        let name = format!("{}-{model}", place + 1);
        self.folder
            .as_ref()
            .map(|folder| folder.inner("models", &name))
            .transpose()
    }

    async fn check_scorer(&mut self, context: &Context, roles: &roles::Roles) -> Result<()> {
        if !std::mem::replace(&mut self.has_checked_scorer, true) {
            for part in self
                .parts
                .iter()
                .filter(|part| part.purpose != Purpose::Answers)
            {
                let inputs =
                    self.inputs_of(part.purpose, &part.model, part.replay.start.seed.clone());
                scorer_check::check(context, &part.replay, &inputs, roles).await?;
            }
        }
        Ok(())
    }

    /// Begins the part, or goes on with it. `None` if the run can go on after it.
    pub(super) async fn run_part(
        &mut self,
        context: &Context,
        purpose: Purpose,
        model: &str,
        models_left: usize,
    ) -> Result<Option<Halt>> {
        let begun = self.place_of(purpose, model);
        let seed = match begun {
            Some(place) => self.parts[place].replay.start.seed.clone(),
            None => self.best_prompts().remove(0),
        };
        let inputs = self.inputs_of(purpose, model, seed);
        let roles = roles::build(
            context,
            &inputs,
            begun.map(|place| &self.parts[place].replay),
        )
        .await?;
        self.check_scorer(context, &roles).await?;
        let place = begun.unwrap_or(self.parts.len());
        let folder = self.folder_of(place, model)?;

        let searches_after_test =
            begun.is_some_and(|place| self.is_ruled_out(context, &self.parts[place]));
        let earlier = begun.map(|place| self.parts.remove(place));
        // Scoring a prompt that is already chosen takes no iteration, and may use all that is left.
        let for_scoring = Limits {
            iterations: Some(0),
            ..self.left()
        };
        let share = (purpose == Purpose::Search).then(|| self.share(models_left));
        let (past, record) = match earlier {
            Some(part) => (part.replay, Record::PartResumed(place)),
            None => {
                let start = self.start_of(context, &inputs, for_scoring.clone());
                let record = PartStart {
                    purpose,
                    model: model.into(),
                    start: start.clone(),
                };
                (Replay::new(start), Record::Part(record.into()))
            }
        };
        let kept = Replay::new(past.start.clone());
        let after_failure = past
            .ending
            .as_ref()
            .is_some_and(|ending| ending.status == Status::Failed);
        let resumption = begun.map(|_| Step::Resume {
            limits: share
                .clone()
                .filter(|_| past.state.frontier().best().is_some())
                .unwrap_or(for_scoring.clone()),
            after_failure,
        });
        self.journal(record)?;
        context.observer.part(&heading(purpose, model));
        let opening = Opening {
            past,
            folder,
            journal: self.journal.take(),
            settled: None,
            resumption,
        };
        let mut active = wiring::start(context, inputs, roles, Opened::Part(opening)).await?;

        let ended = search_and_test(
            context,
            &mut active,
            purpose,
            share,
            for_scoring,
            searches_after_test,
        )
        .await;
        let mut closing = closing_of(ended, purpose);
        active.record_ending(&mut closing).await;
        active.flush_logs(&mut closing).await;
        let replay;
        (replay, self.journal) = active.into_replay(kept, &closing, context);
        self.parts.insert(
            place,
            Part {
                purpose,
                model: model.into(),
                replay,
            },
        );
        let failed = self.parts[place].replay.totals.failed_rows;
        if purpose == Purpose::Today && failed > 0 {
            context.warnings.add(format!(
                "{model} failed on {}. A proof takes it that it would have been right there, so mend the cause if you can.",
                crate::text::count(failed, "row")
            ));
        }
        if let Some(reason) = self.parts[place].dropped_for() {
            context
                .warnings
                .add(format!("{model} has dropped out, since {reason}"));
            return Ok(None);
        }
        self.is_cut_short = !self.parts[place].is_done();
        let naming_the_model = |error: Error| match error.at_fault {
            Some(_) => Error {
                message: format!("{model}: {}", error.message),
                ..error
            },
            None => error,
        };
        Ok(self.is_cut_short.then_some(Halt {
            error: closing.error.map(naming_the_model),
            ..closing.ending.reason.into()
        }))
    }
}

fn heading(purpose: Purpose, model: &str) -> String {
    match purpose {
        Purpose::Answers => format!("Getting the answers of {model}"),
        Purpose::Today => format!("Scoring {model}, as it runs today"),
        Purpose::Search => format!("Searching on {model}"),
    }
}

fn paid_for_a_row(best: &Validated) -> f64 {
    let rows = &best.evaluation.rows;
    let usages = rows
        .iter()
        .map(|row| row.measurement.task_usage + row.measurement.scorer_usage);
    usages.filter_map(|usage| usage.cost_usd).sum::<f64>() / rows.len() as f64
}

/// The search, and then the test of its best prompt. An error is why that is unfinished.
async fn search_and_test(
    context: &Context,
    active: &mut ActiveRun,
    purpose: Purpose,
    share: Option<Limits>,
    for_scoring: Limits,
    searches_after_test: bool,
) -> std::result::Result<StopReason, Halt> {
    let (test_rows, engine) = (active.engine.maker.data.test.len(), &mut active.engine);
    engine
        .record(Vec::from_iter(active.resumption.take()))
        .await?;
    if purpose == Purpose::Answers {
        return engine
            .test(&[CandidateId::SEED], 1)
            .await
            .map_or(Ok(StopReason::Completed), Err);
    }
    let unless_cut_short =
        |halt: Halt| match halt.reason.is_failure() || halt.reason == StopReason::Interrupted {
            true => Err(halt),
            false => Ok(halt.reason),
        };
    let best = |state: &crate::search::State| state.frontier().best().map(|best| best.candidate.id);
    let within = |limits| {
        vec![Step::Resume {
            limits,
            after_failure: false,
        }]
    };
    let mut reason = StopReason::BudgetExhausted;
    // The first prompt is validated whatever the share, or the model would have no result.
    if best(engine.state()).is_none() {
        reason = unless_cut_short(engine.search().await)?;
        best(engine.state()).ok_or(reason)?;
        engine
            .record(share.clone().map(within).unwrap_or_default())
            .await?;
    }
    // Once test rows have been seen, the choice is made.
    let is_chosen = !searches_after_test
        && best(engine.state()).is_some_and(|best| engine.state().is_tested(best));
    if share.is_some() && !is_chosen {
        reason = unless_cut_short(engine.search().await)?;
    }
    let (best, repeats) = (
        best(engine.state()).ok_or(reason)?,
        context.plan.gates.repeats(),
    );
    // A test that cannot be finished is not begun, so that a resume can still search.
    let spent = engine.sinks.recorder.totals().cost_usd().unwrap_or(0.0);
    let calls = (test_rows * repeats as usize) as f64;
    let needed = engine
        .state()
        .frontier()
        .best()
        .map_or(0.0, |best| calls * paid_for_a_row(best));
    if !engine.state().is_tested(best)
        && for_scoring
            .cost_usd
            .is_some_and(|limit| spent + needed > limit)
    {
        return Err(StopReason::MaxCost.into());
    }
    engine.record(within(for_scoring)).await?;
    engine.test(&[best], repeats).await.map_or(Ok(reason), Err)
}

fn closing_of(ended: std::result::Result<StopReason, Halt>, purpose: Purpose) -> Closing {
    let halt = match ended {
        Ok(reason) => {
            return Closing {
                ending: Ending::new(Status::Succeeded, reason, None),
                error: None,
            };
        }
        Err(halt) => halt,
    };
    let at_fault = halt.error.as_ref().and_then(|error| error.at_fault);
    let is_the_models = at_fault == Some(ErrorSource::Candidate);
    let status = if halt.reason.is_failure() {
        Status::Failed
    } else {
        Status::Paused
    };
    // The advice for a run that has stopped is not for a model that the run goes on without.
    let briefly = |error: Error| match &error.cause {
        Some(cause)
            if is_the_models && purpose == Purpose::Search && halt.reason != StopReason::Error =>
        {
            error
                .code
                .error(format!("its calls kept failing. For example, {cause}"))
        }
        _ => error,
    };
    Closing {
        ending: Ending {
            seed_fault: is_the_models.then_some(ErrorSource::Candidate),
            ..Ending::new(status, halt.reason, None)
        },
        error: halt.error.map(briefly),
    }
}
