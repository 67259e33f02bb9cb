//! The prompt, the scorer and the rows, from the server.

use super::Client;
use crate::data::{Row, Rows};
use crate::error::{Code, Result, refuse};
use crate::flag::{CANDIDATE_VERSION_ID, SERVER};
use crate::json;
use crate::plan::ServerRun;
use crate::process::InstructionSet;
use crate::task::PromptVersion;
use serde_json::{Value, json};
use std::time::Duration;

pub struct Fetched {
    pub prompt: PromptVersion,
    pub scorer: PromptVersion,
    pub train: Rows,
    pub validation: Rows,
}

pub async fn fetch(client: &Client, run: &ServerRun, patience: Duration) -> Result<Fetched> {
    let get = async |ids: [(&str, &str); 2], split: &str| {
        let data = [
            ("datasetVersion", run.dataset_version_id.as_str()),
            ("splitSet", &run.split_set_id),
            ("split", split),
        ];
        let query = [ids.as_slice(), &data].concat();
        Client::persist(patience, true, || client.exec_context(&query)).await.map_err(|cause| {
            Code::Server
                .error(format!(
                    "cannot fetch the split \"{split}\": {cause}. Check the server, the ids and the split's name."
                ))
                .caused_by(cause)
        })
    };
    let prompt_ids = [
        ("promptVersion", run.candidate_version_id.as_str()),
        ("runnerVersion", &run.runner_version_id),
    ];
    let scorer_ids = [
        ("scorerVersion", run.scorer_version_id.as_str()),
        ("runnerVersion", &run.scorer_runner_version_id),
    ];
    let (mut train, mut validation, judged) = tokio::try_join!(
        get(prompt_ids, &run.train_split),
        get(prompt_ids, &run.val_split),
        get(scorer_ids, &run.val_split)
    )?;

    let mut prompt = context(&train)?;
    prompt.body = prompt.body.or_else(|| {
        prompt
            .instruction_set
            .as_ref()?
            .prompt_text()
            .map(String::from)
    });
    if prompt.body.is_none() {
        refuse!(
            Server,
            "the server gave no text for {CANDIDATE_VERSION_ID} {}. Choose a version that has a body.",
            run.candidate_version_id
        );
    }
    let either = |camel: &str, snake: &str| {
        [camel, snake]
            .map(|key| &judged["scorer"][key])
            .into_iter()
            .find(|value| !value.is_null())
    };
    let scorer = PromptVersion {
        scorer_version_id: either("versionId", "version_id")
            .and_then(json::optional_text)
            .or(Some(run.scorer_version_id.clone())),
        metric_key: either("metricKey", "metric_key")
            .and_then(json::optional_text)
            .or(Some("score".into())),
        higher_is_better: either("higherIsBetter", "higher_is_better")
            .and_then(Value::as_bool)
            .unwrap_or(true),
        ..context(&judged)?
    };
    Ok(Fetched {
        prompt,
        scorer,
        train: rows(&mut train),
        validation: rows(&mut validation),
    })
}

fn context(reply: &Value) -> Result<PromptVersion> {
    let Some(prompt) = reply.get("prompt").filter(|prompt| prompt.is_object()) else {
        refuse!(
            Server,
            "the server's reply has no prompt. Check that {SERVER} or ORIZU_API_URL names an Orizu server."
        );
    };
    let text = |key: &str| json::optional_text(&prompt[key]);
    let set = [&reply["instructionSet"], &prompt["instructionSet"]]
        .into_iter()
        .find(|set| !set.is_null());
    Ok(PromptVersion {
        body: text("body"),
        body_kind: text("bodyKind").unwrap_or("text".into()),
        provider_settings: prompt
            .get("providerSettings")
            .filter(|settings| !settings.is_null())
            .cloned()
            .unwrap_or(json!({})),
        prompt_version_id: text("promptVersionId"),
        runner_version_id: text("runnerVersionId"),
        prompt_id: text("promptId"),
        instruction_set: set.map(InstructionSet::parse).transpose()?,
        ..PromptVersion::local(String::new(), None)
    })
}

fn rows(reply: &mut Value) -> Rows {
    let row = |(position, item): (usize, &mut Value)| {
        let id = json::optional_text(&item["id"]).unwrap_or_else(|| position.to_string());
        Row::new(
            id,
            item.get_mut("row").map(Value::take).unwrap_or_default(),
            None,
        )
    };
    reply
        .get_mut("rows")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .enumerate()
        .map(row)
        .collect()
}
