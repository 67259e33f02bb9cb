//! Thinking that a model writes into its reply.

const THINKING_TAGS: [(&str, &str); 8] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
];
/// Bedrock's. Prompts use this tag too, so it is thinking only where the prompt does not have it.
const REASONING: (&str, &str) = ("<reasoning>", "</reasoning>");
/// What some models put around the answer that follows their thinking.
const ANSWER_MARKS: [&str; 4] = [
    "<|begin_of_solution|>",
    "<|end_of_solution|>",
    "<|return|>",
    "<|end|>",
];

/// `None` if there is nothing but thinking. A text that only speaks of the tags keeps them.
pub fn without_thinking<'a>(reply: &'a str, prompt: &str) -> Option<&'a str> {
    let reply = reply.trim();
    let is_unasked = reply.starts_with(REASONING.0) && !prompt.contains(REASONING.0);
    for (open, close) in is_unasked
        .then_some(REASONING)
        .into_iter()
        .chain(THINKING_TAGS)
    {
        let splits = || {
            reply
                .match_indices(close)
                .map(|(at, _)| (&reply[..at], &reply[at + close.len()..]))
                .filter(|(before, after)| !is_quoted(before, after))
        };
        let ending = splits().find(|(before, _)| !is_mid_sentence(before));
        let answer = match ending {
            _ if reply.starts_with(open) => ending.or_else(|| splits().next())?.1,
            // Some servers put the opening tag in the prompt, so that the reply has only the closing one.
            Some((thought, answer)) if !thought.contains(open) => answer,
            _ => continue,
        };
        let answer = ANSWER_MARKS.iter().fold(answer.trim(), |answer, mark| {
            answer
                .trim_start_matches(mark)
                .trim_end_matches(mark)
                .trim()
        });
        return Some(answer).filter(|answer| !answer.is_empty());
    }
    Some(reply)
}

fn is_quoted(before: &str, after: &str) -> bool {
    let quotes = [('`', '`'), ('"', '"'), ('\'', '\''), ('“', '”'), ('(', ')')];
    quotes
        .iter()
        .any(|&(open, close)| before.ends_with(open) && after.starts_with(close))
}

fn is_mid_sentence(before: &str) -> bool {
    before
        .strip_suffix(' ')
        .is_some_and(|before| before.ends_with(|c: char| c.is_alphanumeric() || ",:".contains(c)))
}
