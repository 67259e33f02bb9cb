use super::*;
use crate::search::*;
use serde::de::DeserializeOwned;

/// Every kind of record, with every field set. Lines and fields may be added, and never changed.
const SNAPSHOT: &str = include_str!("snapshot.jsonl");

#[test]
fn every_record_is_read_and_written_back_as_it_was_stored() {
    for line in SNAPSHOT.lines() {
        let record: Record =
            serde_json::from_str(line).unwrap_or_else(|cause| panic!("{cause}: {line}"));
        assert_eq!(serde_json::to_string(&record).unwrap(), line);
    }
}

/// The stored names of an enum's variants, which serde lists when it is given another.
fn stored_names<T: DeserializeOwned>() -> Vec<String> {
    let message = serde_json::from_str::<T>(r#""?""#)
        .err()
        .unwrap()
        .to_string();
    message
        .split('`')
        .skip(3)
        .step_by(2)
        .map(String::from)
        .collect()
}

#[test]
fn the_snapshot_has_every_kind_of_record() {
    let kinds = [
        stored_names::<Record>(),
        stored_names::<Step>(),
        stored_names::<RoundPlan>(),
        stored_names::<Stage>(),
        stored_names::<ExampleForm>(),
        stored_names::<Rows>(),
        stored_names::<Verdict>(),
        stored_names::<Measured>(),
    ];
    assert!(kinds.iter().all(|names| names.len() > 1));
    for name in kinds.concat() {
        assert!(
            SNAPSHOT.contains(&format!("\"{name}\"")),
            "add {name} to snapshot.jsonl"
        );
    }
}

/// These enums have no fields, and are stored as they are declared.
#[test]
fn the_names_of_plain_enums_only_grow() {
    let names = [
        stored_names::<Split>(),
        stored_names::<Status>(),
        stored_names::<StopReason>(),
        stored_names::<ErrorSource>(),
        stored_names::<Blame>(),
        stored_names::<FailureKind>(),
        stored_names::<SearchKind>(),
        stored_names::<Direction>(),
        stored_names::<Strategy>(),
        stored_names::<BestRule>(),
        stored_names::<Acceptance>(),
        stored_names::<ComponentSelector>(),
        stored_names::<TargetMode>(),
    ];
    expect_test::expect![[r#"
        train validation test
        running succeeded paused failed
        completed max_iterations budget_exhausted max_cost max_duration target_score patience perfect_score no_progress interrupted degenerate_seed scores_out_of_range unknown_metric reflection_failures unusable_replies runner_outage error
        candidate scorer
        candidate row scorer unexplained
        call_failed cut_off refused empty only_thinking duplicate too_long missing_variable bad_patch bad_template broken_frame adds_secret unclear_reply copies_row
        racing gepa
        higher lower higher_unbounded lower_unbounded
        pareto current_best epsilon_greedy top_k_pareto
        mean rows_won
        strict or-equal
        round-robin round_robin all
        adaptive fixed"#]].assert_eq(&names.map(|names| names.join(" ")).join("\n"));
}
