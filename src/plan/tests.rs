use super::*;
use crate::flag::Spelling;

use crate::json::merged;
use crate::search::SearchKind;
use crate::task::PromptVersion;
use expect_test::expect;
use serde_json::{Value, json};

fn object(value: Value) -> JsonObject {
    serde_json::from_value(value).unwrap()
}

fn task() -> Task {
    let prompt = PromptVersion::local("Answer.".into(), None);
    Task::plain(prompt.clone(), prompt)
}

fn options(given: Value) -> Options {
    Options::from_journal(object(given)).unwrap()
}

/// The plan for these options, with functions in every role and rows in arrays.
async fn plan(more: Value) -> Result<Plan> {
    let is_eval = more["evaluating"] == true;
    let objects = HostObjects {
        runner: true,
        scorer: true,
        reflector: !is_eval,
        arrays: if is_eval {
            vec!["dataset".into()]
        } else {
            vec!["trainset".into(), "valset".into()]
        },
        ..HostObjects::default()
    };
    let mut problems = Problems::default();
    let given = object(merged(json!({ "seedCandidate": "Answer." }), more));
    let options = Options::from_json(given, &mut problems);
    let host = Host::answering(Default::default(), |_, _| Value::Null);
    Plan::new(&options, &objects, &host, &Warnings::default(), problems).await
}

#[tokio::test]
async fn limits_follow_from_those_that_are_named() {
    let rows = |count| {
        Vec::from_iter((0..count).map(|id: usize| Row::new(id.to_string(), json!({}), None)))
    };
    let data = Dataset {
        train: rows(60),
        validation: rows(40),
        ..Dataset::default()
    };
    let cases = [
        (json!({}), Some(540), Some(3)),
        (json!({ "budget": "high" }), Some(1315), None),
        (json!({ "maxIterations": 50 }), None, Some(50)),
        (json!({ "maxFullEvals": 2 }), Some(200), None),
        (json!({ "targetScore": 0.9 }), Some(540), None),
        (json!({ "engine": "official" }), Some(890), None),
        (
            json!({ "compat": "0.3.7", "budget": "heavy" }),
            Some(1315),
            Some(3),
        ),
    ];
    for (given, calls, iterations) in cases {
        let limits = plan(given.clone())
            .await
            .unwrap()
            .limits
            .resolve(&task(), &data);
        assert_eq!(
            (limits.metric_calls, limits.iterations),
            (calls, iterations),
            "{given}"
        );
    }
}

#[tokio::test]
async fn the_search_is_racing_unless_an_option_belongs_to_the_other() {
    let cases = [
        (json!({}), SearchKind::Racing),
        (json!({ "acceptance": "strict" }), SearchKind::Gepa),
        (json!({ "engine": "official" }), SearchKind::Gepa),
        (json!({ "compat": "0.3.7" }), SearchKind::Gepa),
    ];
    for (given, search) in cases {
        let (rules, _) =
            plan(given.clone())
                .await
                .unwrap()
                .rules(&task(), &Dataset::default(), None);
        assert_eq!(rules.search, search, "{given}");
    }
}

#[tokio::test]
async fn an_eval_has_no_search_and_keeps_its_requirements() {
    let plan = plan(json!({ "evaluating": true, "require": ["chars<=9"], "baseline": "Old." }))
        .await
        .unwrap();
    assert!(plan.optimize().is_none());
    assert_eq!(plan.baseline().unwrap().texts, ["Old."]);
    let (rules, _) = plan.rules(&task(), &Dataset::default(), None);
    assert_eq!(
        Vec::from_iter(rules.requirements.iter().map(ToString::to_string)),
        ["chars<=9"]
    );
}

#[tokio::test]
async fn all_problems_come_at_once_in_the_readers_spelling_with_the_users_words_untouched() {
    let given = json!({ "maxIterations": 0, "failUnder": 80, "freeze": ["--max-iterations"], "maxCots": 1 });
    let message = async |spelling: Spelling| {
        spelling
            .apply(plan(given.clone()))
            .await
            .err()
            .unwrap()
            .message
    };
    expect![[r#"
        there are 4 problems:
        - --max-iterations must be a whole number of at least 1, not 0.
        - there is no option `maxCots`. See types/options.d.ts for the list.
        - --fail-under must be from 0 to 1, as scores are once rescaled, not 80.
        - --freeze names "--max-iterations", which is not a component. They are: prompt."#]]
    .assert_eq(&message(Spelling::CommandLine).await);
    expect![[r#"
        there are 4 problems:
        - `maxIterations` must be a whole number of at least 1, not 0.
        - there is no option `maxCots`. See types/options.d.ts for the list.
        - `failUnder` must be from 0 to 1, as scores are once rescaled, not 80.
        - `freeze` names "--max-iterations", which is not a component. They are: prompt."#]]
    .assert_eq(&message(Spelling::Optimize).await);
}

#[test]
fn a_resume_replaces_the_budget_obeys_false_and_keeps_the_rest() {
    let stored =
        object(json!({ "budget": "light", "seed": 4, "autoPromote": true, "maxCostUsd": 2.0 }));
    let given = options(json!({ "maxMetricCalls": 900, "autoPromote": false, "seed": 4 }));
    assert_eq!(
        json!(
            given
                .on_top_of(&stored, SearchKind::Racing, &mut Problems::default())
                .unwrap()
                .to_json()
        ),
        json!({ "maxMetricCalls": 900, "seed": 4, "maxCostUsd": 2.0 })
    );
}

#[test]
fn a_resume_refuses_what_would_change_the_meaning_of_its_scores() {
    let stored = object(json!({ "seed": 4, "lowerIsBetter": true }));
    for (given, flag) in [
        (json!({ "seed": 5 }), "--seed"),
        (json!({ "lowerIsBetter": false }), "--lower-is-better"),
    ] {
        let error = options(given)
            .on_top_of(&stored, SearchKind::Racing, &mut Problems::default())
            .unwrap_err();
        assert!(
            error.message.starts_with(&format!("{flag} differs")),
            "{error}"
        );
    }
}

#[test]
fn the_journal_gets_no_redis_password() {
    let stored =
        options(json!({ "redis": "redis://me:hunter2@localhost:6379/1?password=hunter2" }))
            .for_journal();
    assert_eq!(stored["redis"], "redis://me@localhost:6379/1");
}
