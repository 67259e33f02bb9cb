//! Which values a run keeps out of its logs, its reports and its reflector's prompts.

use super::Context;
use super::inputs::Inputs;
use crate::config::Options;
use crate::env::Env;
use crate::error::{Result, refuse};
use crate::json;
use crate::secrets::{REDACTED, Secrets};
use serde_json::json;

/// Adds the keys in URLs and provider settings. A resume has to be given those again.
pub fn add_from_options(secrets: &mut Secrets, o: &Options) -> Result<()> {
    for url in [
        &o.task_base_url,
        &o.judge_base_url,
        &o.reflection_base_url,
        &o.server,
    ]
    .into_iter()
    .flatten()
    {
        if url.contains(REDACTED) {
            refuse!(
                CannotResume,
                "the journal does not keep the key in {url}. Give that URL again, in full."
            );
        }
        secrets.add_from_url(url);
    }
    let settings = [
        ("--task-provider-settings", &o.task_provider_settings),
        ("--judge-provider-settings", &o.judge_provider_settings),
        (
            "--reflection-provider-settings",
            &o.reflection_provider_settings,
        ),
    ];
    for (flag, text) in settings {
        if text.as_ref().is_some_and(|text| text.contains(REDACTED)) {
            refuse!(
                CannotResume,
                "the journal does not keep the key in {flag}. Give those settings again, in full."
            );
        }
        secrets.add_from_settings(&json::object_option(flag, text.as_deref())?.into());
    }
    // Hiding the name of a model, a column or a file would leave a journal that cannot be resumed.
    let kept = o.for_journal();
    let names = json!([
        [
            &o.task_model,
            &o.judge_model,
            &o.reflection_model,
            &o.baseline_model
        ],
        [
            &o.input_field,
            &o.expected_field,
            &o.group_by,
            &o.cache_key,
            &o.project
        ],
        json::to_value([
            &kept.dataset,
            &kept.trainset,
            &kept.valset,
            &kept.testset,
            &kept.cache_dir
        ]),
        json::to_value([
            &kept.candidate_runner_dir,
            &kept.scorer_runner_dir,
            &kept.reflector_dir
        ]),
    ]);
    secrets.forget_those_in(&names.to_string());
    Ok(())
}

/// Adds what the server gave. `candidates` are the texts of a resumed run.
pub fn for_run(
    context: &Context,
    mut secrets: Secrets,
    inputs: &Inputs,
    candidates: &[String],
) -> Result<Secrets> {
    let (options, is_guarded) = (&context.config.options, context.config.profile.guarded);
    if let Some(client) = &inputs.client {
        secrets.add(&client.token());
    }
    for settings in [
        &inputs.task.prompt.provider_settings,
        &inputs.task.scorer.provider_settings,
    ] {
        if is_guarded {
            secrets.add_from_settings(settings);
        }
    }
    let texts = inputs
        .seed
        .iter()
        .chain(inputs.baseline.iter().flatten())
        .chain(candidates);
    for text in texts {
        if secrets.is_a_key_in(text) && is_guarded && options.resume.is_none() {
            let mut variables = context.host.env.iter();
            let holder = variables.find(|(name, value)| {
                Secrets::of(&Env::default(), [(name.to_string(), value.to_string())])
                    .is_a_key_in(text)
            });
            let holder = holder.map_or("the settings", |(name, _)| name);
            refuse!(
                InvalidOption,
                "the prompt holds the value of a key or a password from {holder}, which would reach the logs and the reflector. Take it out of the prompt, or if it is no secret, unset that variable."
            );
        }
        // A prompt is never edited, so what is in one cannot be hidden.
        secrets.forget_those_in(text);
    }
    Ok(secrets)
}
