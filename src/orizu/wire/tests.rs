use super::*;
use crate::data::Row;
use crate::search::simulation::{Simulation, rules};
use crate::search::{Acceptance, Limits, Rules, SearchKind};
use crate::task::PromptVersion;

const TODAY: Dialect = Dialect {
    redaction: Redaction::Rows,
    newer_events: true,
};

fn encode(rules: Rules, iterations: u64, dialect: Dialect) -> Vec<Value> {
    let rows = |count| {
        (0..count)
            .map(|n| Row::new(format!("row-{n}"), "private".into(), None))
            .collect()
    };
    let data = Dataset {
        train: rows(rules.train_rows),
        validation: rows(rules.validation_rows),
        ..Dataset::default()
    };
    let context = PromptVersion::local("0".into(), None);
    let task = Task {
        run_id: "run".into(),
        ..Task::plain(context.clone(), context)
    };
    let mut encoder = Encoder::new(task.into(), data.into(), Arc::default(), json!({}), dialect);
    let limits = Limits {
        iterations: Some(iterations),
        ..Limits::default()
    };
    let events = Simulation::new(rules, limits, 1, 1).run().events;
    events
        .iter()
        .flat_map(|event| encoder.encode(event))
        .collect()
}

fn of_type<'a>(lines: &'a [Value], kind: &'a str) -> impl DoubleEndedIterator<Item = &'a Value> {
    lines.iter().filter(move |line| line["event_type"] == kind)
}

#[test]
fn an_accepted_child_gives_orizus_events_in_orizus_order() {
    let lines = encode(rules(), 1, TODAY);
    let types: Vec<_> = lines
        .iter()
        .map(|line| line["event_type"].as_str().unwrap())
        .collect();
    let expected = "run_started seed_val_set_started seed_val_set_completed pareto_front_updated budget_updated \
        iteration_started parent_candidate_selected parent_minibatch_started parent_minibatch_completed \
        reflection_started reflection_completed child_candidate_created candidate_proposed child_minibatch_started \
        child_minibatch_completed acceptance_decision_made child_val_set_started child_val_set_completed \
        candidate_scored pareto_front_updated candidate_recommended budget_updated iteration_completed \
        optimization_progress";
    assert_eq!(types.join(" "), expected);
    assert!(
        lines
            .iter()
            .zip(1..)
            .all(|(line, sequence)| line["sequence"] == sequence)
    );
}

#[test]
fn rows_are_sent_only_if_asked_for() {
    let has_rows = |redaction| {
        json!(encode(rules(), 2, Dialect { redaction, ..TODAY }))
            .to_string()
            .contains("private")
    };
    assert_eq!(
        [Redaction::None, Redaction::Rows, Redaction::All].map(has_rows),
        [true, false, false]
    );
}

#[test]
fn a_race_sends_only_orizus_events_and_only_whole_validations() {
    let known = encode(rules(), 30, TODAY);
    let raced = encode(
        Rules {
            search: SearchKind::Racing,
            ..rules()
        },
        12,
        TODAY,
    );
    for line in raced.iter().filter(|line| line["event_layer"] != "system") {
        assert!(
            known
                .iter()
                .any(|other| other["event_type"] == line["event_type"]),
            "{line}"
        );
    }
    let scored: Vec<_> = of_type(&raced, "candidate_scored").collect();
    assert!(!scored.is_empty() && of_type(&raced, "candidate_raced").count() > scored.len());
    assert!(
        scored
            .iter()
            .all(|line| line["payload"]["per_row_scores"].as_array().unwrap().len() == 12)
    );
}

#[test]
fn the_frontiers_event_stops_growing_and_says_so() {
    let rules = Rules {
        acceptance: Acceptance::OrEqual,
        refuse_duplicates: false,
        skip_perfect: false,
        ..rules()
    };
    let last = |iterations, dialect| {
        let lines = encode(rules.clone(), iterations, dialect);
        of_type(&lines, "pareto_front_updated").next_back().unwrap()["payload"].clone()
    };
    let (short, long) = (last(40, TODAY), last(160, TODAY));
    assert!(
        long["frontier_truncated"] == true
            && long.to_string().len() < short.to_string().len() * 11 / 10
    );
    let whole = last(
        40,
        Dialect {
            newer_events: false,
            ..TODAY
        },
    );
    assert_eq!(whole["candidate_scores"].as_object().unwrap().len(), 40);
}
