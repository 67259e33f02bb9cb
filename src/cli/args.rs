//! The commands and their arguments.

use super::help::{self, Topic};
use super::words;
use crate::flag::{REFLECTOR_DIR, SERVER};

use crate::options::values::{Count, Parsed, Threads};
use crate::options::{
    CommonOptions, EvalOptions, ModeOptions, OptimizeOptions, Options, Problems, heading,
};
use crate::record::folders::LATEST;
use clap::{Args, CommandFactory, FromArgMatches, Parser};
use std::path::PathBuf;

const LOCAL_SERVER: &str = "http://localhost:3000";

/// Improves a prompt by running it on examples and reflecting on the failures (GEPA)
#[derive(Parser)]
#[command(name = "orizu-gepa", version, disable_help_subcommand = true)]
pub enum Command {
    /// Optimize a prompt
    Run,
    /// Score a prompt on a dataset, or compare it with another
    Eval,
    /// Improve a judge's rubric until it agrees with a person's verdicts
    Align,
    /// Write a working project, with a JS runner and scorer
    Init {
        /// Where to write it
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Write a run's winner into the file that its prompt came from
    Apply {
        /// The run's log folder
        #[arg(default_value = LATEST)]
        folder: PathBuf,
    },
    /// List past runs and evals
    Runs {
        /// Where the log folders are [default: logs]
        #[arg(long, value_name = "DIR")]
        log_dir: Option<PathBuf>,
        /// Print a JSON list instead
        #[arg(long)]
        json: bool,
    },
    /// Make a run's report.html again
    Report {
        /// The run's log folder, ours or orizu 0.3.7's, or latest
        folder: PathBuf,
        /// Print Markdown instead, for `orizu optimizations finish --report-file`
        #[arg(long)]
        markdown: bool,
    },
    /// Take rows from the queue of runs that were given --redis
    Worker(WorkerArgs),
    /// Show a command's flags, or those of a topic: scheduler, orizu or compat
    Help { topic: Option<Topic> },
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct WorkerArgs {
    /// The Redis or Valkey server. A password may be in the URL or in REDIS_PASSWORD
    #[arg(long, value_name = "URL")]
    pub redis: String,
    /// The runner folder that runs a candidate on a row
    #[arg(long, value_name = "DIR")]
    pub candidate_runner_dir: PathBuf,
    /// The runner folder that scores the output
    #[arg(long, value_name = "DIR")]
    pub scorer_runner_dir: PathBuf,
    /// Rows at once on this machine
    #[arg(long, value_name = "N|auto", default_value = "auto")]
    pub num_threads: Parsed<Threads>,
    /// Pass this environment variable to runners too. Repeatable
    #[arg(long, value_name = "NAME")]
    pub runner_env: Vec<String>,
    /// The most rows that all the workers together start in a minute
    #[arg(long, value_name = "N")]
    pub max_rows_per_minute: Option<Count>,
}

#[derive(Args, Clone, Copy, Default)]
#[command(next_help_heading = heading::OUTPUT)]
pub struct OutputArgs {
    /// Show no progress or summary, only warnings and errors
    #[arg(long, short)]
    pub quiet: bool,
    /// Print nothing but one line of JSON on standard output
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct EvalArgs {
    #[command(flatten)]
    common: CommonOptions,
    #[command(flatten)]
    eval: EvalOptions,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    common: CommonOptions,
    #[command(flatten)]
    run: OptimizeOptions,
    #[command(flatten)]
    output: OutputArgs,
    /// Turn off --merge
    #[arg(long, overrides_with = "merge", help_heading = heading::SEARCH)]
    no_merge: bool,
    /// Reflect even on a perfect minibatch
    #[arg(long, overrides_with = "skip_perfect_parent_reflection", help_heading = heading::SEARCH)]
    no_skip_perfect_parent_reflection: bool,
    /// Keep only --max-evaluation-jobs iterations in flight
    #[arg(long, overrides_with = "enable_controlled_oversubscription", help_heading = heading::SCHEDULER)]
    no_controlled_oversubscription: bool,
    /// Use the server at http://localhost:3000
    #[arg(long, help_heading = heading::ORIZU)]
    local: bool,
    /// Ignored: no Python is needed
    #[arg(long, value_name = "PATH", help_heading = heading::COMPAT)]
    python: Option<String>,
    #[arg(long, hide = true)]
    candidate_proposer: Option<String>,
    #[arg(long, hide = true)]
    candidate_proposer_config: Option<String>,
    #[arg(long, hide = true)]
    proposal_max_calls: Option<String>,
    #[arg(long, hide = true)]
    proposal_max_tokens: Option<String>,
}

/// The flags of `run` or `eval`, and what is wrong with them.
pub struct Flags {
    pub options: Options,
    pub output: OutputArgs,
    pub problems: Problems,
}

/// An error is a mistake, or the help if that was asked for.
pub fn parse_command(argv: &[String], columns: usize) -> Result<Command, clap::Error> {
    let command = Command::command()
        .no_binary_name(true)
        .bin_name("orizu-gepa")
        .term_width(columns);
    Command::from_arg_matches(&command.try_get_matches_from(argv)?)
}

/// The words after `run` or `eval`. An error is the help.
pub fn parse_flags(
    argv: &[String],
    kind: help::Kind,
    columns: usize,
) -> Result<Flags, clap::Error> {
    let is_eval = kind == help::Kind::Eval;
    let is_brief = argv.iter().any(|word| word == "-h");
    let mut command = help::command(kind, is_brief).term_width(columns);
    let other = help::command(
        if is_eval {
            help::Kind::Run
        } else {
            help::Kind::Eval
        },
        false,
    );
    let mut problems = Problems::default();
    let matches = words::parse(argv, &mut command, &other, &mut problems)?;
    let (common, mode, output) = if is_eval {
        let EvalArgs {
            common,
            eval,
            output,
        } = EvalArgs::from_arg_matches(&matches)?;
        (common, ModeOptions::Eval(eval), output)
    } else {
        let mut args = RunArgs::from_arg_matches(&matches)?;
        args.apply_own_flags(&mut problems);
        (
            args.common,
            ModeOptions::Optimize(args.run.into()),
            args.output,
        )
    };

    Ok(Flags {
        options: Options::new(common, mode),
        output,
        problems,
    })
}

impl RunArgs {
    /// Turns the flags that only the command line has into options.
    fn apply_own_flags(&mut self, problems: &mut Problems) {
        let OptimizeOptions {
            search,
            scheduler,
            orizu,
            ..
        } = &mut self.run;
        for (is_negated, option) in [
            (self.no_merge, &mut search.merge),
            (
                self.no_skip_perfect_parent_reflection,
                &mut search.skip_perfect_parent_reflection,
            ),
            (
                self.no_controlled_oversubscription,
                &mut scheduler.enable_controlled_oversubscription,
            ),
        ] {
            if is_negated {
                *option = Some(false);
            }
        }
        problems.exclusive(("--local", self.local), (SERVER, orizu.server.is_some()));
        if self.local {
            orizu.server = Some(LOCAL_SERVER.into());
        }
        for (flag, value) in [
            ("--candidate-proposer", &self.candidate_proposer),
            (
                "--candidate-proposer-config",
                &self.candidate_proposer_config,
            ),
            ("--proposal-max-calls", &self.proposal_max_calls),
            ("--proposal-max-tokens", &self.proposal_max_tokens),
        ] {
            if value.is_some() {
                problems.invalid(format!("{flag} needs DSPy, which this optimizer does not have. Leave it out, or use {REFLECTOR_DIR} for a proposer of your own."));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flag::NAMED_IN_MESSAGES;
    use serde_json::json;

    fn flags(kind: help::Kind, line: &str) -> Flags {
        parse_flags(
            &Vec::from_iter(line.split(' ').map(String::from)),
            kind,
            100,
        )
        .unwrap()
    }

    #[test]
    fn the_last_of_a_repeated_or_negated_flag_wins() {
        let line = "--seed 1 --seed -9 --no-merge --merge --controlled-oversubscription --no-controlled-oversubscription";
        assert_eq!(
            json!(flags(help::Kind::Run, line).options.to_json()),
            json!({ "seed": -9, "merge": true, "enableControlledOversubscription": false})
        );
    }

    #[test]
    fn every_bad_word_is_reported_and_the_good_ones_are_kept() {
        let line = "--repeats 0 --scorer exatc --budget light --sheet two words --max-cots-usd 2 --fail-under";
        let Flags {
            options,
            mut problems,
            ..
        } = flags(help::Kind::Eval, line);
        assert_eq!(options.common.data.sheet.as_deref(), Some("two"));
        expect_test::expect![[r#"
            there are 6 problems:
            - --repeats must be a whole number of at least 1, and at most 1000, not 0.
            - --scorer takes one of exact, contains, label, number, json, judge, not "exatc".
            - --budget is for an optimization run, and an eval has no search. Leave it out.
            - "words" follows no flag that takes a value. If it is part of one, put the whole value in quotes.
            - there is no flag --max-cots-usd. Did you mean --max-cost-usd?
            - --fail-under takes a value, and was given none."#]].assert_eq(&problems.finish().unwrap_err().message);
    }

    #[test]
    fn every_flag_has_help_and_a_section_and_every_flag_in_a_message_exists() {
        let command = EvalOptions::augment_args(RunArgs::augment_args(clap::Command::new("")));
        for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
            assert!(
                arg.get_help().is_some() && arg.get_help_heading().is_some(),
                "{arg}"
            );
        }
        for flag in NAMED_IN_MESSAGES {
            assert!(
                command
                    .get_arguments()
                    .any(|arg| arg.get_long() == Some(&flag.long_name())),
                "{flag}"
            );
        }
    }
}
