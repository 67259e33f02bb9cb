//! The commands and their arguments.

use super::help::Help;
use super::hyphens::join_values;
use crate::config::{Options, defaults};
use crate::error::{Result, refuse};
use clap::{Args, CommandFactory, FromArgMatches, Parser};
use std::path::PathBuf;

const LOCAL_SERVER: &str = "http://localhost:3000";

/// Improves a prompt by running it on examples and reflecting on the failures (GEPA)
#[derive(Parser)]
#[command(name = "orizu-gepa", version)]
pub enum Command {
    /// Optimize a prompt
    Run(Box<RunArgs>),
    /// Score a prompt on a dataset, or compare it with another
    Eval(Box<RunArgs>),
    /// Write a working project, with a JS runner and scorer
    Init {
        /// Where to write it
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Make a run's report.html again
    Report {
        /// The run's log folder, ours or orizu 0.3.7's
        folder: PathBuf,
        /// Print Markdown instead, for `orizu optimizations finish --report-file`
        #[arg(long)]
        markdown: bool,
    },
    /// Take rows from the queue of runs that were given --redis
    Worker(WorkerArgs),
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct RunArgs {
    #[command(flatten)]
    options: Options,
    /// Show no progress or summary, only warnings and errors
    #[arg(long, short, help_heading = "Logs, output and resuming")]
    pub quiet: bool,
    /// Turn off --merge
    #[arg(long, overrides_with = "merge", help_heading = "Search")]
    no_merge: bool,
    /// Reflect even on a perfect minibatch
    #[arg(
        long,
        overrides_with = "skip_perfect_parent_reflection",
        help_heading = "Search"
    )]
    no_skip_perfect_parent_reflection: bool,
    /// Keep only --max-evaluation-jobs iterations in flight
    #[arg(
        long,
        overrides_with = "enable_controlled_oversubscription",
        help_heading = "Concurrency"
    )]
    no_controlled_oversubscription: bool,
    /// Use the server at http://localhost:3000
    #[arg(long, conflicts_with = "server", help_heading = "Reporting to Orizu")]
    local: bool,
    /// End standard output with a line of JSON even on a terminal. When piped, it always does
    #[arg(long, help_heading = "Logs, output and resuming")]
    pub json: bool,
    /// Ignored: no Python is needed
    #[arg(long, value_name = "PATH", help_heading = "Compatibility")]
    python: Option<String>,
    #[arg(long, hide = true)]
    candidate_proposer: Option<String>,
    #[arg(long, hide = true)]
    proposal_max_calls: Option<String>,
    #[arg(long, hide = true)]
    proposal_max_tokens: Option<String>,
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
    pub num_threads: String,
    /// Pass this environment variable to runners too. Repeatable
    #[arg(long, value_name = "NAME")]
    pub runner_env: Vec<String>,
    /// The most rows that all the workers together start in a minute
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_rows_per_minute: Option<u32>,
}

/// `run_as` is the name that `run` goes by, when the arguments are that command's alone.
pub fn parse(
    argv: &[String],
    run_as: Option<&'static str>,
    columns: Option<usize>,
) -> std::result::Result<Command, clap::Error> {
    let is_brief = argv.iter().any(|word| word == "-h");
    let help = |is_eval| move |command| Help { is_eval, is_brief }.add_to(command);
    let width = columns.unwrap_or(100).min(130);
    let Some(name) = run_as else {
        let command = Command::command()
            .no_binary_name(true)
            .term_width(width)
            .mut_subcommand("run", help(false))
            .mut_subcommand("eval", help(true));
        let argv = join_values(argv, &command);
        return Command::from_arg_matches(
            &command.bin_name("orizu-gepa").try_get_matches_from(argv)?,
        );
    };
    let command = RunArgs::augment_args(clap::Command::new(name))
        .about("Optimize a prompt with GEPA")
        .long_about(None);
    let argv = join_values(argv, &command);
    let matches = help(false)(command)
        .no_binary_name(true)
        .term_width(width)
        .try_get_matches_from(argv)?;
    RunArgs::from_arg_matches(&matches).map(|args| Command::Run(args.into()))
}

impl RunArgs {
    pub fn into_options(self, evaluating: bool) -> Result<Options> {
        let needs_dspy = [
            ("--candidate-proposer", &self.candidate_proposer),
            ("--proposal-max-calls", &self.proposal_max_calls),
            ("--proposal-max-tokens", &self.proposal_max_tokens),
        ];
        if let Some((flag, _)) = needs_dspy.into_iter().find(|(_, value)| value.is_some()) {
            refuse!(
                InvalidOption,
                "{flag} needs DSPy, which this optimizer does not have. Leave it out, or use --reflector-dir for a proposer of your own."
            );
        }
        let mut options = Options {
            evaluating,
            ..self.options
        };
        let unless = |negated: bool, value: Option<bool>| if negated { Some(false) } else { value };
        options.merge = unless(self.no_merge, options.merge);
        options.skip_perfect_parent_reflection = unless(
            self.no_skip_perfect_parent_reflection,
            options.skip_perfect_parent_reflection,
        );
        options.enable_controlled_oversubscription = unless(
            self.no_controlled_oversubscription,
            options.enable_controlled_oversubscription,
        );
        options.server = options.server.or(self.local.then(|| LOCAL_SERVER.into()));
        options.log_dir.get_or_insert(defaults::LOG_DIR.into());
        Ok(options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(line: &str) -> Options {
        let argv: Vec<String> = line.split(' ').map(String::from).collect();
        let Ok(Command::Run(args)) = parse(&argv, Some("run"), None) else {
            panic!("{line} does not parse")
        };
        args.into_options(false).unwrap()
    }

    #[test]
    fn the_last_of_a_repeated_or_negated_flag_wins() {
        let given = options(
            "--seed 1 --seed=-9 --no-merge --merge --controlled-oversubscription --no-controlled-oversubscription",
        );
        assert_eq!(
            (
                given.seed,
                given.merge,
                given.enable_controlled_oversubscription
            ),
            (Some(-9), Some(true), Some(false))
        );
        assert_eq!(given.skip_perfect_parent_reflection, None);
    }

    #[test]
    fn every_shown_flag_has_help_and_a_group_and_every_default_a_flag() {
        let command = RunArgs::augment_args(clap::Command::new("run"));
        for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
            assert!(
                arg.get_help().is_some() && arg.get_help_heading().is_some(),
                "{arg}"
            );
        }
        assert!(
            defaults::shown()
                .iter()
                .all(|(id, _)| command.get_arguments().any(|arg| arg.get_id() == id))
        );
    }
}
