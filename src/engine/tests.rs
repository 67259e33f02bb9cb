//! The dispatcher on a fake clock, where every call takes 10 ms.

use super::dispatcher::Input;
use super::outage::{FinishedCall, RowCall};
use super::*;
use crate::data::{Dataset, Row};
use crate::evaluate::Attempt;
use crate::record::{Record, Totals};
use crate::search::simulation::rules;
use crate::search::*;
use crate::warnings::Warnings;

const CALL_MS: f64 = 10.0;

pub fn down() -> Measured {
    Measured::Failed(Blame::Unexplained)
}

pub fn result(call: RowCall, measured: Measured, start_ms: f64) -> FinishedCall {
    let error = RowError {
        source: ErrorSource::Candidate,
        message: "it is down".into(),
    };
    let measurement = Measurement {
        error: (measured == down()).then_some(error),
        task_usage: Usage {
            cost_usd: Some(0.001),
            ..Usage::default()
        },
        span: Span {
            start_ms,
            duration_ms: CALL_MS,
            slot: 0,
        },
        ..measured.into()
    };
    let attempt = Attempt {
        timed_out: measured == down(),
        ..Attempt::new(measurement, Notes::default())
    };
    FinishedCall {
        call,
        attempt,
        ran_runner: true,
    }
}

struct Run {
    dispatcher: Dispatcher,
    warnings: Warnings,
    calls: Vec<Cell>,
    failures: Vec<(Cell, Blame)>,
    totals: Totals,
    halt: Option<Halt>,
}

/// `world` gives a row's result from its cell and the time. Each child is a little better than the last.
fn run(limits: Limits, stop_at_ms: f64, world: impl Fn(Cell, f64) -> Option<Measured>) -> Run {
    let rows = |count| {
        (0..count)
            .map(|n: usize| Row::new(n.to_string(), n.into(), None))
            .collect()
    };
    let data = Arc::new(Dataset {
        train: rows(30),
        validation: rows(12),
        ..Dataset::default()
    });
    let pipeline = serde_json::from_value(json!({
        "enabled": true, "mode": "adaptive", "proposal_jobs": 1, "min_samples": 1, "ratio_cap": 2, "buffer": 2, "alpha": 0.3,
    }));
    let warnings = Warnings::default();
    let settings = Settings {
        labels: None,
        data,
        warnings: warnings.clone(),
        score_range: (0.0, 1.0),
        clamps_scores: false,
        failure_ends_run: false,
        is_runner_free: false,
        has_cache: false,
        test_weight: 0.0,
        is_eval: false,
    };
    let concurrency = Concurrency::new(pipeline.unwrap(), Slots::new(4, None, false));
    let dispatcher = Dispatcher::new(
        State::new(rules(), limits, vec!["seed".into()]),
        concurrency,
        InputSizes::default(),
        settings,
    );
    let mut run = Run {
        dispatcher,
        warnings,
        calls: Vec::new(),
        failures: Vec::new(),
        totals: Totals::default(),
        halt: None,
    };
    for now_ms in (0..10_000).map(|turn| f64::from(turn) * CALL_MS) {
        if now_ms >= stop_at_ms {
            run.dispatcher
                .handle_event(Input::Stop(Stop::Gently), now_ms);
        }
        let response = run.dispatcher.poll(now_ms, run.totals.clone());
        for record in &response.records {
            run.totals.add(record);
            if let Record::Step(Step::Measured { cell, measurement }) = record
                && let Measured::Failed(blame) = measurement.measured
            {
                run.failures.push((*cell, blame));
            }
        }
        if response.is_over {
            run.halt = run.dispatcher.end_phase();
            return run;
        }
        for call in response.rows {
            let cell = call.request.cell;
            run.calls.push(cell);
            let usual = Measured::Scored(0.2 + f64::from(cell.candidate.0) / 15.0);
            let result = result(call, world(cell, now_ms).unwrap_or(usual), now_ms);
            if !result.attempt.measurement.failed() {
                let answer = Box::new(Answer {
                    usage: result.attempt.measurement.task_usage,
                    ..Answer::default()
                });
                run.totals.add(&Record::Answered { cell, answer });
            }
            run.dispatcher
                .handle_event(Input::Row(Box::new(result)), now_ms + CALL_MS);
        }
        for (
            ReflectionRequest {
                round, component, ..
            },
            _,
        ) in response.reflections
        {
            let (prompt, response, span) = Default::default();
            let usage = Usage {
                cost_usd: Some(0.0),
                ..Usage::NONE
            };
            let reflection = Box::new(Reflection {
                for_component: None,
                refused_rows: Vec::new(),
                prompt,
                response,
                proposal: Ok(format!("{round:?}")),
                usage,
                span,
            });
            run.dispatcher.handle_event(
                Input::Reflection {
                    round,
                    component,
                    reflection,
                },
                now_ms + CALL_MS,
            );
        }
    }
    panic!("the run never ended");
}

fn iterations(count: u64) -> Limits {
    Limits {
        iterations: Some(count),
        ..Limits::default()
    }
}

impl Run {
    fn means(&self) -> Vec<f64> {
        self.dispatcher
            .state()
            .frontier()
            .members()
            .iter()
            .map(|member| member.score)
            .collect()
    }
}

#[test]
fn a_short_outage_at_any_moment_leaves_no_mark_on_the_scores() {
    let clean = run(iterations(3), f64::MAX, |_, _| None);
    for from in (0..20).map(|turn| f64::from(turn) * CALL_MS) {
        let hit = run(iterations(3), f64::MAX, |_, now| {
            (from..from + 1000.0).contains(&now).then(down)
        });
        assert!(hit.halt.is_none() && hit.failures.is_empty(), "from {from}");
        assert_eq!(hit.means(), clean.means());
    }
}

#[test]
fn a_long_outage_stops_the_run_with_nothing_scored_as_failed() {
    let hit = run(iterations(3), f64::MAX, |_, now| (now >= 50.0).then(down));
    assert_eq!(hit.halt.unwrap().reason, StopReason::RunnerOutage);
    assert!(hit.failures.is_empty());
    assert_eq!(hit.totals.rows, hit.calls.len() as u64);
}

#[test]
fn a_child_that_keeps_failing_while_others_work_loses() {
    let hit = run(iterations(2), f64::MAX, |cell, _| {
        (cell.candidate.0 == 1).then(down)
    });
    assert_eq!(
        hit.failures
            .iter()
            .map(|(_, blame)| *blame)
            .collect::<Vec<_>>(),
        [Blame::Candidate; 3]
    );
    assert!(
        hit.dispatcher
            .state()
            .frontier()
            .get(CandidateId(1))
            .is_none()
    );
    assert_eq!(hit.means().len(), 2);
}

#[test]
fn a_row_that_hangs_for_everyone_is_set_aside_and_run_no_more() {
    let bad = Split::Validation.row(5);
    let hit = run(iterations(6), f64::MAX, |cell, _| {
        (cell.row == bad).then(down)
    });
    assert_eq!(hit.calls.iter().filter(|cell| cell.row == bad).count(), 4);
    assert_eq!(
        hit.failures
            .iter()
            .filter(|(_, blame)| *blame == Blame::Row)
            .count(),
        5
    );
    assert!(hit.warnings.all()[0].starts_with("row 5 has failed for every candidate"));
}

#[test]
fn a_stop_starts_nothing_new_and_keeps_what_was_in_flight() {
    let stopped = run(iterations(9), 20.0, |_, _| None);
    assert_eq!(stopped.halt.unwrap().reason, StopReason::Interrupted);
    assert_eq!((stopped.calls.len(), stopped.totals.rows), (8, 8));
}

#[test]
fn a_dollar_limit_holds_and_one_that_is_too_low_is_called_so() {
    for limit in [0.004, 0.02, 0.05, 0.1] {
        let done = run(
            Limits {
                cost_usd: Some(limit),
                ..Limits::default()
            },
            f64::MAX,
            |_, _| None,
        );
        assert!(done.totals.cost_usd().unwrap() <= 1.1 * limit, "{limit}");
        let warned = done
            .warnings
            .all()
            .concat()
            .contains("cannot pay for the seed and one child");
        assert_eq!(
            (warned, done.means().len() > 1),
            (limit < 0.03, limit > 0.03),
            "{limit}"
        );
    }
}
