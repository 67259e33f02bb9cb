//! The prompt, the scorer and the rows, from the server.

use super::{Client, profile};
use crate::data::{Row, Rows};
use crate::error::{Code, Result, refuse};
use crate::flag::{CANDIDATE_VERSION_ID, SERVER};
use crate::json;
use crate::plan::{Seed, ServerRun};
use crate::process::InstructionSet;
use crate::task::{PromptVersion, Task};
use serde_json::{Value, json};
use std::time::Duration;

pub struct Fetched {
    pub prompt: PromptVersion,
    pub seed: Vec<String>,
    pub scorer: PromptVersion,
    pub train: Rows,
    pub validation: Rows,
}

/// `stored` is the task of the run that is being resumed.
pub async fn fetch(
    client: &Client,
    run: &ServerRun,
    stored: Option<&Task>,
    patience: Duration,
) -> Result<Fetched> {
    let id = match &run.seed {
        Seed::PromptVersion(id) | Seed::ProfileVersion(id, _) => id.clone(),
        Seed::Named(named) => profile::resolve(client, &run.project, named, patience).await?,
        Seed::Stored => {
            let set = stored.and_then(|task| task.prompt.instruction_set.as_ref());
            set.and_then(|set| json::optional_text(&set.profile_version_id))
                .unwrap_or_default()
        }
    };
    let is_profile = !matches!(run.seed, Seed::PromptVersion(_));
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
        (
            if is_profile {
                "instructionSetProfileVersionId"
            } else {
                "promptVersion"
            },
            id.as_str(),
        ),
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
    let seed = if is_profile {
        profile::seed(&mut prompt, &id)?
    } else {
        vec![body(&mut prompt, &id)?]
    };
    if let (Seed::ProfileVersion(_, Some(named)), Some(set)) = (&run.seed, &prompt.instruction_set)
    {
        profile::check_is_named(set, named)?;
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
        seed,
        scorer,
        train: rows(&mut train),
        validation: rows(&mut validation),
    })
}

/// A prompt version's text, which may be only in its instruction set.
fn body(prompt: &mut PromptVersion, id: &str) -> Result<String> {
    let in_set = prompt
        .instruction_set
        .as_ref()
        .and_then(InstructionSet::prompt_text);
    let Some(body) = prompt.body.as_deref().or(in_set).map(String::from) else {
        refuse!(
            Server,
            "the server gave no text for {CANDIDATE_VERSION_ID} {id}. Choose a version that has a body."
        );
    };
    prompt.body = Some(body.clone());
    Ok(body)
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
