use super::simulation::{Simulation, rules};
use super::*;

fn calls(limit: u64) -> Limits {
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

/// Small data and every feature, so that calls are shared, replies collide and budgets run out mid-flight.
fn any_search(case: i128, reproducible: bool, timing: u64) -> Simulation {
    let mut rng = Rng::new(case);
    let components = 1 + rng.index(3);
    let rules = Rules {
        seed: case,
        train_rows: 1 + rng.index(14),
        validation_rows: 2 + rng.index(20),
        minibatch_size: 1 + rng.index(4),
        strategy: [
            Strategy::Pareto,
            Strategy::Pareto,
            Strategy::EpsilonGreedy,
            Strategy::TopKPareto,
        ][rng.index(4)],
        component_selector: [ComponentSelector::RoundRobin, ComponentSelector::All][rng.index(2)],
        merge: components > 1,
        cache: rng.index(4) > 0,
        reproducible,
        ..rules()
    };
    let limits = Limits {
        allow_degenerate_seed: true,
        ..calls(10 + rng.index(200) as u64)
    };
    let mut simulation = Simulation::new(rules, limits, components, 1 + rng.index(12));
    (simulation.timing, simulation.failure_rate) = (timing, (rng.index(2) == 0).then_some(9));
    simulation
}

#[test]
fn no_run_overspends_by_an_iterations_worst_case_and_every_call_is_charged_once() {
    for case in 0..400 {
        let done = any_search(case, case % 2 == 0, 0).run();
        let Budget { limits, spent } = done.search.snapshot().budget;
        assert!(
            spent.metric_units()
                < limits.metric_calls.unwrap() + done.search.rules.worst_iteration(),
            "case {case}"
        );
        assert_eq!(spent.metric_calls, done.paid_rows, "case {case}");
        assert!(done.search.finished().is_some(), "case {case}");
    }
}

#[test]
fn a_reproducible_run_ignores_timing() {
    for case in 0..150 {
        let stories = [1, 2].map(|timing| any_search(case, true, timing).run().story());
        assert!(stories[0] == stories[1], "case {case}");
    }
}

#[test]
fn iterations_are_reported_in_order_and_never_with_an_unseen_parent() {
    for case in 0..100 {
        let done = any_search(case, false, 0).run();
        let mut seen = vec![SEED_ID];
        for (report, number) in done.iterations().zip(1..) {
            assert_eq!(report.number, number);
            assert!(seen.contains(&report.parent_id().unwrap()), "case {case}");
            seen.extend(report.child().map(|child| child.id.as_str()));
            assert!(
                report
                    .after
                    .frontier
                    .members()
                    .iter()
                    .all(|member| member.candidate.iteration <= number)
            );
        }
    }
}

#[test]
fn replaying_any_prefix_of_the_steps_repays_nothing_and_ends_the_same() {
    for case in 0..6 {
        let whole = any_search(case, true, 1).run();
        for cut in (0..whole.steps.len()).step_by(3) {
            let mut resumed = any_search(case, true, 2);
            whole.steps[..cut]
                .iter()
                .for_each(|step| resumed.apply(step.clone()));
            let (resumed, kept) = (
                resumed.run(),
                whole.steps[..cut]
                    .iter()
                    .filter(|step| matches!(step, Step::Row(..)))
                    .count(),
            );
            assert!(resumed.story() == whole.story(), "case {case}, cut {cut}");
            assert_eq!(resumed.paid_rows + kept as u64, whole.paid_rows);
        }
    }
}

#[test]
fn overlap_takes_less_time_than_the_sequential_loop() {
    let time = |width, overlap| {
        Simulation::new(Rules { overlap, ..rules() }, iterations(12), 1, width)
            .run()
            .now
    };
    assert!(2 * time(4, true) < time(1, false));
}

#[test]
fn the_first_iteration_overlaps_the_seed_only_once_it_is_known_not_to_be_degenerate() {
    let mut search = Search::new(rules(), iterations(5), vec!["seed".into()]);
    let mut rows = search.take_requests().0.into_iter();
    for (score, may_start) in [(0.0, false), (0.0, false), (0.5, true)] {
        search
            .apply(Step::Row(
                rows.next().unwrap().key,
                RowOutcome {
                    score,
                    ..RowOutcome::default()
                }
                .into(),
            ))
            .unwrap();
        assert_eq!(search.next_step(4.into()).is_some(), may_start);
    }
}

#[test]
fn a_deferred_child_is_validated_first_when_the_budget_is_raised() {
    let mut runs =
        (0..200).map(|seed| Simulation::new(Rules { seed, ..rules() }, calls(70), 1, 12).run());
    let mut done = runs
        .find(|done| done.search.deferred() > 0)
        .expect("some run defers a validation");
    let waiting = done
        .iterations()
        .find(|report| matches!(report.verdict, Verdict::Deferred(_)))
        .unwrap();
    let (waiting, before) = (
        waiting.child().unwrap().id.clone(),
        done.iterations().count(),
    );
    done.apply(Step::Resume {
        limits: calls(300),
        after_failure: false,
    });
    let done = done.run();
    let next = done.iterations().nth(before).unwrap();
    assert!(matches!(&next.verdict, Verdict::Validated(child) if child.candidate.id == waiting));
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
    let mut cursors = std::collections::HashMap::from([(SEED_ID.to_string(), 0)]);
    for report in done.iterations() {
        let Plan::Mutate(mutation) = &report.plan else {
            panic!("merge is off")
        };
        assert_eq!(mutation.components, [cursors[&mutation.parent]]);
        let next = (mutation.components[0] + 1) % 3;
        cursors.extend(
            [&mutation.parent]
                .into_iter()
                .chain(report.child().map(|child| &child.id))
                .map(|id| (id.clone(), next)),
        );
    }
    assert!(cursors.len() > 3);
}

#[test]
fn merges_are_never_repeated_and_at_most_five_are_accepted() {
    let mut total = 0;
    for seed in 0..30 {
        let rules = Rules {
            seed,
            merge: true,
            train_rows: 90,
            validation_rows: 60,
            ..rules()
        };
        let done = Simulation::new(rules, iterations(60), 3, 4).run();
        let merges: Vec<_> = done
            .iterations()
            .filter(|report| matches!(report.plan, Plan::Merge(_)))
            .collect();
        assert!(merges.iter().all(|report| report.reflections.is_empty()));
        assert!(
            merges
                .iter()
                .filter(|report| report.verdict.accepted())
                .count()
                <= 5
        );
        assert_eq!(
            merges
                .iter()
                .map(|report| report.child().unwrap().digest)
                .collect::<HashSet<_>>()
                .len(),
            merges.len()
        );
        total += merges.len();
    }
    assert!(total > 30);
}

/// One iteration with the given minibatch scores, where `None` is a row that failed.
fn accepts(acceptance: Acceptance, parent: [Option<f64>; 3], child: [f64; 3]) -> bool {
    let limits = Limits {
        allow_degenerate_seed: true,
        ..iterations(1)
    };
    let mut search = Search::new(
        Rules {
            acceptance,
            ..rules()
        },
        limits,
        vec!["seed".into()],
    );
    search.take_requests();
    search.apply(search.next_step(1.into()).unwrap()).unwrap();
    let answer = |search: &mut Search, scores: [Option<f64>; 3]| {
        for (row, score) in search.take_requests().0.into_iter().zip(scores) {
            let outcome = RowOutcome {
                score: score.unwrap_or(0.0),
                failed: score.is_none(),
                ..RowOutcome::default()
            };
            search.apply(Step::Row(row.key, outcome.into())).unwrap();
        }
    };
    answer(&mut search, parent);
    let (prompt, response, usage, span) = Default::default();
    let reflection = Reflection {
        prompt,
        response,
        proposal: Ok("child".into()),
        usage,
        span,
    }
    .into();
    search
        .apply(Step::Reflection {
            iteration: 1,
            component: 0,
            reflection,
        })
        .unwrap();
    answer(&mut search, child.map(Some));
    !search.take_requests().0.is_empty()
}

#[test]
fn acceptance_ignores_float_noise_and_rows_that_the_parent_failed_on() {
    assert!(accepts(
        Acceptance::Strict,
        [Some(0.0), Some(0.5), Some(0.5)],
        [1.0, 0.5, 0.5]
    ));
    assert!(!accepts(
        Acceptance::Strict,
        [None, Some(0.5), Some(0.5)],
        [1.0, 0.5, 0.5]
    ));
    assert!(!accepts(
        Acceptance::Strict,
        [Some(0.3), Some(0.2), Some(0.1)],
        [0.1, 0.2, 0.3]
    ));
    assert!(accepts(
        Acceptance::OrEqual,
        [Some(0.1), Some(0.2), Some(0.3)],
        [0.3, 0.2, 0.1]
    ));
    assert!(!accepts(Acceptance::OrEqual, [None; 3], [1.0; 3]));
}

#[test]
fn a_run_that_cannot_spend_or_improve_ends_and_says_why() {
    let end = |rules, limits| Simulation::new(rules, limits, 1, 3).run().search.finished();
    assert_eq!(
        end(
            Rules {
                train_rows: 2,
                ..rules()
            },
            calls(1_000_000)
        ),
        Some(StopReason::NoProgress)
    );
    assert_eq!(
        end(
            Rules {
                train_rows: 200,
                ..rules()
            },
            calls(1_000_000)
        ),
        Some(StopReason::PerfectScore)
    );
    assert_eq!(
        end(
            rules(),
            Limits {
                target_score: Some(0.5),
                ..calls(1000)
            }
        ),
        Some(StopReason::TargetScore)
    );
    assert_eq!(
        end(
            Rules {
                train_rows: 2,
                ..rules()
            },
            Limits {
                patience: Some(3),
                ..calls(1000)
            }
        ),
        Some(StopReason::Patience)
    );
}

#[test]
fn a_step_that_nothing_asked_for_is_refused() {
    let mut search = Search::new(rules(), calls(10), vec!["seed".into()]);
    let key = RowKey {
        iteration: 7,
        candidate: SEED_ID.into(),
        split: Split::Train,
        row: 99,
    };
    for step in [
        Step::Row(key, Arc::default()),
        Step::Close(0),
        Step::Close(1),
        Step::Plan(Plan::Validate("nobody".into())),
    ] {
        assert!(search.apply(step).is_err());
    }
}
