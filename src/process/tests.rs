//! Runner folders, as shell scripts.

use super::*;
use crate::flag::CANDIDATE_RUNNER_DIR;
use serde_json::json;

const AMPLE_TIME: Duration = Duration::from_secs(60);

fn folder(manifest: Value, script: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("manifest.json"), manifest.to_string()).unwrap();
    std::fs::write(folder.path().join("run.sh"), script).unwrap();
    folder
}

fn open(folder: &TempDir) -> Result<Program> {
    let env = Env::from([
        ("PATH", "/usr/bin:/bin"),
        ("OPENAI_API_KEY", "sk-0123456789abcdefghij"),
        ("ORIZU_TOKEN", "orizu-0123456789"),
        ("ASKED", "yes"),
        ("NOT_ASKED", "no"),
    ]);
    let folder = Folder::read(CANDIDATE_RUNNER_DIR, folder.path())?;
    let passed = Passed {
        names: vec!["ASKED".into(), "ORIZU_TOKEN".into()],
        inherited: Inherited::Usual,
    };
    let scope = ProcessScope::new(secrets([&folder], &passed.names, &env))?;
    Program::new(folder, &env, &passed, scope, &Warnings::default())
}

async fn call_once(
    script: &str,
    input: Value,
    timeout: Duration,
) -> std::result::Result<Value, Fault> {
    let folder = folder(json!({ "command": ["sh", "run.sh"] }), script);
    open(&folder).unwrap().call(&input, None, timeout).await
}

#[tokio::test]
async fn any_text_reaches_a_runner_and_comes_back() {
    let input = json!({ "text": "naïve 🦀 $(date) \"quoted\"\n" });
    let script = r#"cp "$ORIZU_RUNNER_INPUT_PATH" "$ORIZU_RUNNER_OUTPUT_PATH""#;
    assert_eq!(
        call_once(script, input.clone(), AMPLE_TIME).await.unwrap(),
        input
    );
}

#[tokio::test]
async fn a_runner_gets_the_variables_asked_for_and_never_the_orizu_token() {
    let script =
        r#"echo "{\"got\": \"$ASKED,$NOT_ASKED,$ORIZU_TOKEN\"}" > "$ORIZU_RUNNER_OUTPUT_PATH""#;
    assert_eq!(
        call_once(script, json!({}), AMPLE_TIME).await.unwrap()["got"],
        "yes,,"
    );
}

#[tokio::test]
async fn a_failure_says_what_the_runner_did() {
    let cases = [
        ("true", "wrote nothing"),
        (
            r#"echo '[1]' > "$ORIZU_RUNNER_OUTPUT_PATH""#,
            "not a JSON object",
        ),
        (r#"echo '{' > "$ORIZU_RUNNER_OUTPUT_PATH""#, "not JSON"),
        ("echo 'no such model' >&2; exit 3", "no such model"),
    ];
    for (script, words) in cases {
        let message = call_once(script, json!({}), AMPLE_TIME)
            .await
            .unwrap_err()
            .message;
        assert!(message.contains(words), "{script}: {message}");
    }
}

#[tokio::test]
async fn a_runner_that_never_ends_times_out() {
    let fault = call_once("sleep 600", json!({}), Duration::from_millis(20))
        .await
        .unwrap_err();
    assert!(fault.message.contains("timed out"), "{}", fault.message);
}

#[tokio::test]
async fn a_persistent_runner_is_kept_between_calls_and_replaced_when_it_dies() {
    let script = r#"
        id=0
        while read -r line; do
            case "$line" in *crash*) exit 1;; esac
            id=$((id + 1))
            echo "a log line"
            echo "{\"id\":$id,\"output\":{\"call\":$id}}"
        done"#;
    let folder = folder(
        json!({ "command": ["sh", "run.sh"], "persistent": true }),
        script,
    );
    let program = open(&folder).unwrap();
    let mut calls = Vec::new();
    for word in ["first", "second", "crash", "again"] {
        let output = program
            .call(&json!({ "word": word }), None, AMPLE_TIME)
            .await;
        calls.push(output.ok().and_then(|output| output["call"].as_u64()));
    }
    assert_eq!(calls, [Some(1), Some(2), None, Some(1)]);
}

#[test]
fn a_bad_manifest_is_refused_with_its_cause() {
    let cases = [
        (
            json!({ "command": "sh run.sh" }),
            "\"command\" is not an array",
        ),
        (
            json!({ "command": ["sh", "run.sh"], "persistent": "yes" }),
            "\"persistent\" is not",
        ),
        (
            json!({ "command": ["sh", "gone.sh"] }),
            "not in that folder",
        ),
        (
            json!({ "command": ["no-such-program"] }),
            "not an executable file or on PATH",
        ),
    ];
    for (manifest, words) in cases {
        let error = open(&folder(manifest, "")).err().unwrap();
        assert!(
            error.code == Code::InvalidRunner && error.message.contains(words),
            "{error}"
        );
    }
}

#[test]
fn a_folders_hash_follows_its_code_and_not_what_is_installed_in_it() {
    let runner = folder(json!({ "command": ["sh", "run.sh"] }), "true");
    let hash = || open(&runner).unwrap().folder.content_hash().unwrap();
    let before = hash();
    std::fs::create_dir(runner.path().join("node_modules")).unwrap();
    std::fs::write(runner.path().join("node_modules/a.js"), "1").unwrap();
    assert_eq!(hash(), before);
    std::fs::write(runner.path().join("run.sh"), "false").unwrap();
    assert_ne!(hash(), before);
}
