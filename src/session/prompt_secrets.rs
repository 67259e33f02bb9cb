//! Secrets that only show once the prompt is known: the server's, and any in the prompt itself.

use super::Context;
use super::inputs::Inputs;
use crate::env::Env;
use crate::error::{Result, refuse};
use crate::record::Replay;
use crate::secrets::Secrets;

/// All that the run keeps out of its logs, its reports and its reflector's prompts.
pub fn for_run(
    Context { plan, host, .. }: &Context,
    inputs: &Inputs,
    past: Option<&Replay>,
) -> Result<Secrets> {
    let mut secrets = plan.secrets.clone();
    if let Some(client) = &inputs.client {
        secrets.add(&client.token());
    }
    if plan.profile.guards_prompt_secrets {
        secrets.add_from_settings(&inputs.task.prompt.provider_settings);
        secrets.add_from_settings(&inputs.task.scorer.provider_settings);
    }
    let baseline = plan
        .baseline()
        .into_iter()
        .flat_map(|baseline| &baseline.texts);
    let candidates = past
        .into_iter()
        .flat_map(|past| past.state.candidates())
        .flat_map(|candidate| &candidate.texts);
    for text in inputs.seed.iter().chain(baseline).chain(candidates) {
        if plan.profile.guards_prompt_secrets && past.is_none() && secrets.is_a_key_in(text) {
            let holder = host.env.iter().find(|(name, value)| {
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
