//! Thinking that a model writes into its reply.

const THINKING_TAGS: [(&str, &str); 2] = [("<think>", "</think>"), ("<thinking>", "</thinking>")];

/// `None` if there is nothing but thinking. A prompt that only speaks of the tags keeps them.
pub fn without_thinking(reply: &str) -> Option<&str> {
    let reply = reply.trim();
    for (open, close) in THINKING_TAGS {
        // Some servers put the opening tag in the prompt, so that the reply has only the closing one.
        let answer = match split_at_unquoted(reply, close) {
            None if reply.starts_with(open) => return None,
            Some((thought, answer)) if reply.starts_with(open) || !thought.contains(open) => answer,
            _ => continue,
        };
        return Some(answer.trim()).filter(|answer| !answer.is_empty());
    }
    Some(reply)
}

fn split_at_unquoted<'a>(text: &'a str, tag: &str) -> Option<(&'a str, &'a str)> {
    let mut splits = text
        .match_indices(tag)
        .map(|(at, _)| (&text[..at], &text[at + tag.len()..]));
    splits.find(|(before, after)| {
        !['`', '"', '\'']
            .iter()
            .any(|&quote| before.ends_with(quote) && after.starts_with(quote))
    })
}
