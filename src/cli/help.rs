//! What `-h`, `--help` and `orizu-gepa help TOPIC` show.

use super::args::{self, EvalArgs, RunArgs};
use crate::options::heading;
use clap::{Args, Command, CommandFactory, ValueEnum};

/// The flags that `-h` shows for a run, and for an eval.
const COMMON_TO_RUNS: &str = "prompt dataset task-model scorer expected-field candidate-runner-dir \
    reflection-model budget max-cost-usd price dry-run resume";
const COMMON_TO_EVALS: &str = "prompt dataset task-model scorer expected-field candidate-runner-dir \
    baseline fail-under fail-if repeats cache-dir dry-run";

const COMMON_TO_ALIGN: &str = "dataset output-field human-field reason-field judge-model rubric \
    reflection-model budget max-cost-usd price dry-run resume";
/// The flags that only `align` and `eval` show, and the starts of those that `align` does not.
const OF_LOGS: [&str; 3] = ["output-field", "human-field", "reason-field"];
const NOT_OF_ALIGN: &str = "prompt task- schema tools candidate-runner scorer lower-is runner-env redis examples \
    match freeze merge no-merge component-";

const ALIGN_EXAMPLE: &str = "Example:
  orizu-gepa align --dataset logs.csv --output-field reply --human-field thumbs \\
    --judge-model openai/gpt-5-mini --rubric @rubric.md --max-cost-usd 2";
const RUN_EXAMPLE: &str = "Example:
  orizu-gepa run --prompt prompt.md --dataset tickets.csv --task-model openai/gpt-5-mini --max-cost-usd 2";
const EVAL_EXAMPLE: &str = "Example:
  orizu-gepa eval --prompt new.md --baseline old.md --dataset tickets.csv \\
    --task-model openai/gpt-5-mini --scorer exact --expected-field category --fail-if worse";
const MORE: &str = "These are the flags that most people need, and --help shows more.
New here? `orizu-gepa init demo` writes a project that runs with no key.";
const TOPICS: &str = "More flags: `orizu-gepa help scheduler`, `orizu-gepa help orizu` and `orizu-gepa help compat`.";
const EXIT_CODES: &str = "Exit codes: 0 finished or paused on its budget, 1 failed, 2 bad usage, 3 a gate failed, 129, 130 or 143 interrupted.";
pub const ALIGN_COMMAND: &str = "orizu-gepa align";
pub const ORIZU_COMMAND: &str = "orizu optimizations run-gepa";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Run,
    /// A run, under the name that Orizu gives it.
    OrizuRun,
    /// A run whose prompt is a judge's rubric.
    Align,
    Eval,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Topic {
    Run,
    Eval,
    Align,
    Init,
    Apply,
    Runs,
    Report,
    Worker,
    Scheduler,
    Orizu,
    Compat,
}

fn suits(kind: Kind, flag: &str) -> bool {
    match kind {
        Kind::Run | Kind::OrizuRun => !OF_LOGS.contains(&flag),
        Kind::Align => !NOT_OF_ALIGN
            .split_whitespace()
            .any(|start| flag.starts_with(start)),
        Kind::Eval => true,
    }
}

/// The command with its help. `is_brief` is for `-h`.
pub fn command(kind: Kind, is_brief: bool) -> Command {
    let (command, example, common) = match kind {
        Kind::Eval => (
            EvalArgs::augment_args(Command::new("eval"))
                .bin_name("orizu-gepa eval")
                .about("Score a prompt on a dataset, or compare it with another"),
            EVAL_EXAMPLE,
            COMMON_TO_EVALS,
        ),
        Kind::Align => (
            RunArgs::augment_args(Command::new("align"))
                .bin_name(ALIGN_COMMAND)
                .about("Improve a judge's rubric until it agrees with a person's verdicts"),
            ALIGN_EXAMPLE,
            COMMON_TO_ALIGN,
        ),
        Kind::Run | Kind::OrizuRun => {
            let name = if kind == Kind::Run {
                "orizu-gepa run"
            } else {
                ORIZU_COMMAND
            };
            (
                RunArgs::augment_args(Command::new("run"))
                    .bin_name(name)
                    .about("Optimize a prompt with GEPA"),
                RUN_EXAMPLE,
                COMMON_TO_RUNS,
            )
        }
    };
    let ending = match kind {
        _ if is_brief => MORE.into(),
        Kind::Eval | Kind::Align => EXIT_CODES.into(),
        Kind::Run | Kind::OrizuRun => format!("{TOPICS}\n{EXIT_CODES}"),
    };
    let command = command
        .long_about(None)
        .no_binary_name(true)
        .args_override_self(true);
    command
        .after_help(format!("{example}\n\n{ending}"))
        .mut_args(|arg| {
            let is_shown = match arg.get_help_heading() {
                _ if is_brief => common
                    .split_whitespace()
                    .any(|name| arg.get_long() == Some(name)),
                Some(heading::SCHEDULER | heading::COMPAT) => false,
                // Orizu's own command is of little use without them.
                Some(heading::ORIZU) => kind == Kind::OrizuRun,
                _ => !arg.is_hide_set() && suits(kind, arg.get_long().unwrap_or_default()),
            };
            if is_brief {
                arg.help_heading(None)
            } else {
                arg
            }
            .hide(!is_shown)
        })
}

/// With no topic, the list of commands.
pub fn of_topic(topic: Option<Topic>, columns: usize) -> String {
    let mut all = args::Command::command().bin_name("orizu-gepa");
    all.build();
    let subcommand = |name| all.find_subcommand(name).unwrap_or(&all).clone();
    let command = match topic {
        None => all.clone(),
        Some(Topic::Run) => command(Kind::Run, false),
        Some(Topic::Eval) => command(Kind::Eval, false),
        Some(Topic::Align) => command(Kind::Align, false),
        Some(Topic::Init) => subcommand("init"),
        Some(Topic::Apply) => subcommand("apply"),
        Some(Topic::Runs) => subcommand("runs"),
        Some(Topic::Report) => subcommand("report"),
        Some(Topic::Worker) => subcommand("worker"),
        Some(Topic::Scheduler) => section(heading::SCHEDULER),
        Some(Topic::Orizu) => section(heading::ORIZU),
        Some(Topic::Compat) => section(heading::COMPAT),
    };
    command.term_width(columns).render_help().to_string()
}

/// One of the sections that the help of `run` leaves out.
fn section(heading: &str) -> Command {
    let command = RunArgs::augment_args(Command::new("run")).mut_args(|arg| {
        let is_shown = arg.get_help_heading() == Some(heading) && !arg.is_hide_set();
        arg.hide(!is_shown)
    });
    command
        .disable_help_flag(true)
        .help_template("More flags of `orizu-gepa run`.\n\n{all-args}")
}
