//! What a limit on patience pays for.

use super::*;

/// Every child is new. Only the first, if any, and its descendants are better than the seed.
struct OneGain {
    is_still_to_come: bool,
}

impl World for OneGain {
    fn measure(&mut self, request: &RowRequest) -> Measured {
        let has_gained = request.candidate.texts[0].contains("gain");
        Measured::Scored(if has_gained { 0.8 } else { 0.2 })
    }

    fn reflect(&mut self, request: &ReflectionRequest) -> Result<String, Failure> {
        let parent = &request.parent.candidate.texts[0];
        let gains = std::mem::take(&mut self.is_still_to_come);
        let word = if gains { "gain" } else { "same" };
        Ok(format!("{parent} {word} {:?}", request.round))
    }
}

/// Runs with a patience of 3 and room for 16 iterations at once, in which the first reflection is slow or not.
fn patient_runs(has_gain: bool) -> Vec<Simulation> {
    let mut runs = Vec::new();
    for search in SEARCHES {
        for timing in 0..20 {
            let rules = Rules {
                search,
                reproducible: timing % 4 == 0,
                ..rules()
            };
            let limits = Limits {
                patience: Some(3),
                ..calls(100_000)
            };
            let mut simulation = Simulation::new(rules, limits, 1, 16);
            simulation.world = Box::new(OneGain {
                is_still_to_come: has_gain,
            });
            simulation.timing = timing;
            let is_slow = timing >= 10;
            if is_slow {
                simulation.first_reflection_ms = 1_000_000;
            }
            let mut done = simulation.run();
            assert!(!is_slow || done.now > 10_000);
            assert_eq!(done.finished(), Some(StopReason::Patience));
            runs.push(done);
        }
    }
    runs
}

#[test]
fn patience_pays_for_no_more_iterations_than_its_limit_whatever_the_timing() {
    for done in patient_runs(false) {
        assert_eq!(done.iterations().count(), 3);
    }
}

#[test]
fn a_gain_renews_all_of_the_patience() {
    for done in patient_runs(true) {
        // A race goes by estimates, and may take a descendant of the gain for a second one.
        let is_race = done.state.rules().search == SearchKind::Racing;
        let count = done.iterations().count();
        assert!(
            count == 6 || (is_race && (6..=9).contains(&count)),
            "{count}"
        );
        let best = done.state.frontier().best().unwrap();
        assert!(best.candidate.texts[0].contains("gain"));
    }
}

#[test]
fn a_race_runs_out_of_patience_on_a_plateau() {
    /// Each child learns one more kind of row, of 9 among 12. After that, children differ only in wording.
    struct Plateau;

    impl World for Plateau {
        fn measure(&mut self, request: &RowRequest) -> Measured {
            let learned = request.candidate.texts[0].matches('+').count().min(9);
            Measured::Scored(f64::from(request.cell.row.index % 12 < learned.max(1)))
        }

        fn reflect(&mut self, request: &ReflectionRequest) -> Result<String, Failure> {
            Ok(format!(
                "{}++ {:?}",
                request.parent.candidate.texts[0], request.round
            ))
        }
    }

    let iterations = (0..10).map(|timing| {
        let rules = Rules {
            search: SearchKind::Racing,
            validation_rows: 24,
            ..rules()
        };
        let limits = Limits {
            patience: Some(10),
            ..calls(10_000)
        };
        let mut simulation = Simulation::new(rules, limits, 1, 4);
        (simulation.world, simulation.timing) = (Box::new(Plateau), timing);
        simulation.run().iterations().count()
    });
    let iterations = Vec::from_iter(iterations);
    assert!(iterations.iter().sum::<usize>() < 10 * 50, "{iterations:?}");
}
