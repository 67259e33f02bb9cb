mod patience;

use super::simulation::{Simulation, Topics, World, rules};
use super::*;
use std::collections::{HashMap, HashSet};

const SEARCHES: [SearchKind; 2] = [SearchKind::Gepa, SearchKind::Racing];

pub fn calls(limit: u64) -> Limits {
    Limits {
        metric_calls: Some(limit),
        ..Limits::default()
    }
}

fn iterations(limit: u64) -> Limits {
    Limits {
        iterations: Some(limit),
        ..Limits::default()
    }
}

/// Small data and every feature, so that calls are shared, replies collide and budgets run out
/// mid-flight. Even cases use the paper's rule, and odd ones race.
fn any_search(case: i128, reproducible: bool, timing: u64) -> Simulation {
    let mut rng = Rng::new(case);
    let components = 1 + rng.index(3);
    let rules = Rules {
        search: SEARCHES[case as usize % 2],
        seed: case,
        train_rows: 1 + rng.index(14),
        validation_rows: 2 + rng.index(20),
        minibatch_size: 1 + rng.index(4),
        direction: Direction::of(rng.index(2) == 0),
        strategy: [
            Strategy::Pareto,
            Strategy::Pareto,
            Strategy::EpsilonGreedy,
            Strategy::TopKPareto,
        ][rng.index(4)],
        component_selector: [ComponentSelector::RoundRobin, ComponentSelector::All][rng.index(2)],
        merge: components > 1,
        cache: rng.index(4) > 0,
        examples: (case % 3 == 0).then(|| ExampleRules {
            place: ExamplePlace {
                form: ExampleForm::Text,
                component: 0,
            },
            rows_have_answers: case % 9 == 0,
            copied: vec![(
                0,
                WorkedExample {
                    input: "1".into(),
                    output: "2".into(),
                },
            )],
        }),
        reproducible,
        ..rules()
    };
    let limits = Limits {
        allow_degenerate_seed: true,
        ..calls(10 + rng.index(200) as u64)
    };
    let world = Topics {
        direction: rules.direction,
        failure_rate: (rng.index(2) == 0).then_some(9),
    };
    let mut simulation = Simulation::new(rules, limits, components, 1 + rng.index(12));
    simulation.timing = timing;
    simulation.world = Box::new(world);
    simulation
}

#[test]
fn no_run_overspends_by_an_iterations_worst_case_and_every_call_is_charged_once() {
    for case in 0..600 {
        let mut done = any_search(case, case % 4 < 2, 0).run();
        let Budget { limits, spent, .. } = done.state.snapshot().budget;
        let most = limits.metric_calls.unwrap() + done.state.rules().worst_iteration();
        assert!(spent.metric_units() < most, "case {case}");
        assert_eq!(spent.metric_calls, done.paid_rows, "case {case}");
        assert!(done.finished().is_some(), "case {case}");
    }
}

#[test]
fn a_reproducible_run_ignores_timing() {
    for case in 0..300 {
        let stories = [1, 2].map(|timing| any_search(case, true, timing).run().outline());
        let difference = stories[0].iter().zip(&stories[1]).find(|(a, b)| a != b);
        assert!(stories[0] == stories[1], "case {case}: {difference:#?}");
    }
}

#[test]
fn iterations_are_reported_in_order_and_never_with_an_unseen_parent() {
    for case in 0..200 {
        let done = any_search(case, false, 0).run();
        let mut seen = vec![SEED_ID];
        for (RoundReport { work, after, .. }, number) in done.iterations().zip(1..) {
            assert_eq!(work.iteration, number);
            assert!(seen.contains(&work.parent_name().unwrap()), "case {case}");
            seen.extend(work.candidate.as_ref().map(|child| child.name.as_str()));
            assert!(
                after
                    .frontier
                    .members()
                    .iter()
                    .all(|member| member.candidate.id.0 <= number)
            );
        }
    }
}

#[test]
fn replaying_any_prefix_of_the_steps_repays_nothing_and_ends_the_same() {
    for case in 0..8 {
        let whole = any_search(case, true, 1).run();
        for cut in (0..whole.steps.len()).step_by(5) {
            let mut resumed = any_search(case, true, 2);
            whole.steps[..cut]
                .iter()
                .for_each(|step| resumed.apply(step.clone()));
            let resumed = resumed.run();
            let kept = whole.steps[..cut]
                .iter()
                .filter(|step| matches!(step, Step::Measured { .. }));
            assert!(
                resumed.outline() == whole.outline(),
                "case {case}, cut {cut}"
            );
            assert_eq!(resumed.paid_rows + kept.count() as u64, whole.paid_rows);
        }
    }
}

#[test]
fn reporting_out_of_turn_at_a_pause_changes_no_plan() {
    let mut early = 0;
    for case in 0..60 {
        let whole = any_search(case, true, 1).run();
        let mut paused = any_search(case, true, 2);
        whole.steps[..whole.steps.len() / 2]
            .iter()
            .for_each(|step| paused.apply(step.clone()));
        for round in paused.state.unreported() {
            paused.apply(Step::Report(round));
            early += 1;
        }
        let best = |frontier: &Frontier| frontier.best().map(|best| best.candidate.id);
        assert_eq!(
            best(&paused.state.snapshot().frontier),
            best(paused.state.frontier())
        );
        let resumed = paused.run();
        assert_eq!(
            resumed.rounds().count(),
            whole.rounds().count(),
            "case {case}"
        );
        assert_eq!(
            resumed.state.snapshot().budget.spent.metric_calls,
            whole.paid_rows
        );
    }
    assert!(early > 10);
}

#[test]
fn a_limit_in_dollars_is_kept_to_within_a_tenth_with_a_winner_to_show() {
    for case in 0..80 {
        let limit = 0.06 + f64::from(case) * 0.003;
        let rules = Rules {
            search: SEARCHES[case as usize % 2],
            reproducible: case % 4 < 2,
            validation_rows: 20,
            ..rules()
        };
        let done = Simulation::new(
            rules,
            Limits {
                cost_usd: Some(limit),
                ..Limits::default()
            },
            1,
            6,
        )
        .run();
        assert!(done.cost_usd <= 1.1 * limit, "case {case}");
        assert!(done.state.frontier().members().len() > 1, "case {case}");
    }
}

#[test]
fn overlap_takes_less_time_than_the_sequential_loop() {
    let time = |iterations_at_once, overlap| {
        Simulation::new(
            Rules { overlap, ..rules() },
            iterations(12),
            1,
            iterations_at_once,
        )
        .run()
        .now
    };
    assert!(2 * time(4, true) < time(1, false));
}

#[test]
fn the_first_iteration_overlaps_the_seed_only_once_it_is_known_not_to_be_degenerate() {
    let mut simulation = Simulation::new(rules(), iterations(5), 1, 4);
    let requests = simulation.state.take_requests().0;
    for (request, (score, may_start)) in
        requests
            .iter()
            .zip([(0.0, false), (0.0, false), (0.5, true)])
    {
        let measurement = Measurement::from(Measured::Scored(score)).into();
        simulation.apply(Step::Measured {
            cell: request.cell,
            measurement,
        });
        assert_eq!(simulation.next_step().is_some(), may_start);
    }
}

#[test]
fn a_deferred_child_is_validated_first_when_the_budget_is_raised() {
    let mut runs =
        (0..200).map(|seed| Simulation::new(Rules { seed, ..rules() }, calls(70), 1, 12).run());
    let has_deferred = |done: &Simulation| !done.state.view().population.deferred.is_empty();
    let mut done = runs
        .find(has_deferred)
        .expect("some run defers a validation");
    let (waiting, before) = (
        done.state.view().population.deferred[0],
        done.iterations().count(),
    );
    done.apply(Step::Resume {
        limits: calls(300),
        after_failure: false,
    });
    let done = done.run();
    let next = done.iterations().nth(before).unwrap();
    assert_eq!(next.work.validation.as_ref().unwrap().candidate.id, waiting);
}

#[test]
fn round_robin_moves_the_parents_cursor_and_the_child_inherits_it() {
    let done = Simulation::new(
        Rules {
            overlap: false,
            ..rules()
        },
        iterations(30),
        3,
        1,
    )
    .run();
    let mut cursors = HashMap::from([(CandidateId::SEED, 0)]);
    for RoundReport { work, .. } in done.iterations() {
        let mutation = work.plan.mutation().unwrap();
        assert_eq!(mutation.components, [cursors[&mutation.parent]]);
        let next = (mutation.components[0] + 1) % 3;
        cursors.insert(mutation.parent, next);
        cursors.extend(work.candidate.as_ref().map(|child| (child.id, next)));
    }
    assert!(cursors.len() > 3);
}

#[test]
fn merges_are_never_repeated_and_the_papers_rule_accepts_at_most_five() {
    for search in SEARCHES {
        let mut total = 0;
        for seed in 0..20 {
            let rules = Rules {
                search,
                seed,
                merge: true,
                train_rows: 90,
                validation_rows: 60,
                ..rules()
            };
            let done = Simulation::new(rules, iterations(60), 3, 4).run();
            let merges: Vec<_> = done
                .iterations()
                .filter(|report| matches!(report.work.plan, RoundPlan::Merge(_)))
                .collect();
            assert!(
                merges
                    .iter()
                    .all(|report| report.work.reflections.is_empty())
            );
            assert!(
                merges
                    .iter()
                    .filter(|report| report.verdict == Verdict::Validated)
                    .count()
                    <= 5
            );
            let texts: HashSet<_> = merges
                .iter()
                .map(|report| report.work.candidate.as_ref().unwrap().digest)
                .collect();
            assert_eq!(texts.len(), merges.len());
            total += merges.len();
        }
        assert!(total > 20, "{search:?}: {total}");
    }
}

#[test]
fn a_run_that_cannot_spend_or_improve_ends_and_says_why() {
    for search in SEARCHES {
        let end = |train_rows, limits| {
            Simulation::new(
                Rules {
                    search,
                    train_rows,
                    ..rules()
                },
                limits,
                1,
                3,
            )
            .run()
            .finished()
        };
        assert_eq!(end(2, calls(1_000_000)), Some(StopReason::NoProgress));
        assert_eq!(end(200, calls(1_000_000)), Some(StopReason::PerfectScore));
        assert_eq!(
            end(
                30,
                Limits {
                    target_score: Some(0.7),
                    ..calls(1000)
                }
            ),
            Some(StopReason::TargetScore)
        );
        assert_eq!(
            end(
                2,
                Limits {
                    patience: Some(3),
                    ..calls(1000)
                }
            ),
            Some(StopReason::Patience)
        );
    }
}

#[test]
fn a_race_validates_its_winner_at_every_kind_of_limit() {
    let limits = [
        calls(150),
        iterations(5),
        Limits {
            proposals: Some(5),
            ..Limits::default()
        },
        Limits {
            duration_ms: Some(500),
            ..Limits::default()
        },
    ];
    for limits in limits {
        let rules = Rules {
            search: SearchKind::Racing,
            validation_rows: 40,
            ..rules()
        };
        let done = Simulation::new(rules, limits.clone(), 1, 8).run();
        let frontier = done.state.frontier();
        assert!(
            frontier.best().unwrap().score > frontier.members()[0].score,
            "{limits:?}"
        );
        assert!(done.now <= limits.duration_ms.unwrap_or(u64::MAX));
        assert!(done.paid_rows <= limits.metric_calls.map_or(u64::MAX, |limit| limit + 10));
    }
}

#[test]
fn only_train_rows_are_ever_shown_to_the_reflector() {
    let mut briefed = 0;
    for case in 0..100 {
        for RoundReport { work, .. } in any_search(case, false, 0).run().iterations() {
            let Some(Mutation { briefing, .. }) = work.plan.mutation() else {
                continue;
            };
            let attempts = briefing.failed_attempts.iter().flat_map(|(_, cells)| cells);
            let shown = work
                .parent_trial
                .iter()
                .flat_map(|trial| &trial.rows)
                .map(|row| &row.cell);
            assert!(
                briefing
                    .mistakes
                    .iter()
                    .chain(attempts)
                    .chain(shown)
                    .all(|cell| cell.row.split == Split::Train)
            );
            briefed += briefing.mistakes.len();
        }
    }
    assert!(briefed > 100);
}

#[test]
fn a_step_that_nothing_asked_for_is_refused() {
    let mut state = State::new(rules(), calls(10), vec!["seed".into()]);
    let cell = Cell {
        candidate: CandidateId::SEED,
        row: Split::Train.row(99),
        sample: 0,
    };
    for step in [
        Step::Measured {
            cell,
            measurement: Measurement::from(Measured::Scored(1.0)).into(),
        },
        Step::Close(RoundId(0)),
        Step::Close(RoundId(1)),
        Step::decide(RoundId(0), Verdict::Validated),
        Step::Propose {
            round: RoundId(0),
            texts: Vec::new(),
        },
        Step::Begin(RoundPlan::Revisit(CandidateId(7))),
    ] {
        assert!(state.apply(&step).is_err(), "{step:?}");
    }
}
