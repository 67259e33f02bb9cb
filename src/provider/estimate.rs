//! Token counts for a reply that came without them.

use super::Message;
use crate::search::Usage;

/// Most text has about four. The estimate errs on the dear side, since a limit rests on it.
const BYTES_PER_TOKEN: usize = 3;
const IMAGE_TOKENS: usize = 1600;
/// What a model is taken to have written before its call timed out.
pub const TIMED_OUT_TOKENS: u64 = 1000;

pub fn fill_in_tokens(messages: &[Message], reply: &str, usage: &mut Usage) {
    // Some servers send zeros in place of counts.
    let input = usage.token_in.filter(|tokens| *tokens > 0);
    if usage.cost_usd.is_some() || (input.is_some() && usage.token_out.is_some()) {
        return;
    }
    let tokens = |text: &str| text.len().div_ceil(BYTES_PER_TOKEN);
    let sent: usize = messages
        .iter()
        .map(|message| tokens(&message.text) + IMAGE_TOKENS * message.images.len())
        .sum();
    usage.token_in = input.or(Some(sent as u64));
    usage.token_out = usage
        .token_out
        .filter(|tokens| *tokens > 0)
        .or(Some(tokens(reply) as u64));
    usage.estimated = Some(1);
}
