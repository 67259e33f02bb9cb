//! What `-h` and `--help` show.

use crate::config::{applies, defaults};
use clap::{Arg, Command};

/// The flags that `-h` shows for a run, and for an eval.
const COMMON_TO_RUNS: &str = "prompt dataset task-model scorer expected-field candidate-runner-dir \
    reflection-model budget max-cost-usd price dry-run resume";
const COMMON_TO_EVALS: &str = "prompt dataset task-model scorer expected-field candidate-runner-dir \
    baseline fail-under fail-if repeats cache-dir dry-run";

const RUN_EXAMPLE: &str = "Example:
  orizu-gepa run --prompt prompt.md --dataset tickets.csv --task-model openai/gpt-5-mini \\
    --scorer exact --expected-field category --reflection-model openai/gpt-5 --budget light";
const EVAL_EXAMPLE: &str = "Example:
  orizu-gepa eval --prompt new.md --baseline old.md --dataset tickets.csv --task-model openai/gpt-5-mini \\
    --scorer exact --expected-field category --fail-if worse";
const MORE: &str = "These are the flags that most people need, and --help shows them all.
New here? `orizu-gepa init demo` writes a project that runs with no key.";
const EXIT_CODES: &str = "Exit codes: 0 finished or paused on its budget, 1 failed, 2 bad usage, 3 a gate failed, 129, 130 or 143 interrupted.";

#[derive(Clone, Copy)]
pub struct Help {
    pub is_eval: bool,
    /// It was asked for with `-h`.
    pub is_brief: bool,
}

impl Help {
    pub fn add_to(self, command: Command) -> Command {
        let example = if self.is_eval {
            EVAL_EXAMPLE
        } else {
            RUN_EXAMPLE
        };
        let ending = if self.is_brief { MORE } else { EXIT_CODES };
        let shown = defaults::shown();
        command
            .after_help(format!("{example}\n\n{ending}"))
            .mut_args(|arg| {
                let default = shown.iter().find(|(id, _)| arg.get_id() == id);
                let arg = match (default, arg.get_help().cloned()) {
                    (Some((_, value)), Some(help)) => {
                        arg.help(format!("{help} [default: {value}]"))
                    }
                    _ => arg,
                };
                match (self.shows(&arg), self.is_brief) {
                    (false, _) => arg.hide(true),
                    (true, true) => arg.help_heading(None),
                    (true, false) => arg,
                }
            })
    }

    fn shows(self, arg: &Arg) -> bool {
        let name = arg.get_long().unwrap_or_default();
        let common = if self.is_eval {
            COMMON_TO_EVALS
        } else {
            COMMON_TO_RUNS
        };
        applies(&format!("--{name}"), arg.get_help_heading(), self.is_eval)
            && (!self.is_brief || common.split_whitespace().any(|other| other == name))
    }
}
