//! The command line. It returns an exit code and never exits, so a host CLI can call it.

mod apply;
mod args;
mod config_file;
mod console;
mod dry_run_summary;
mod eval_summary;
mod handles;
mod help;
mod init;
mod progress;
mod run;
mod run_summary;
mod runs;
mod words;
mod worker;

pub use handles::HostHandles;

use crate::error::{Code, Result};
use crate::host::Host;
use crate::log::LogFolder;
use crate::record::SavedRun;
use crate::record::folders::Kind;
use crate::report;
use crate::secrets::Secrets;
use args::Command;
use console::{Console, Style, Terminal};
use progress::ProgressDisplay;
use serde::Deserialize;
use std::path::Path;
use std::sync::Arc;

const USAGE_ERROR: i32 = 2;
const GATE_FAILED: i32 = 3;
/// The host turns this into 143 if the signal was SIGTERM.
const INTERRUPTED: i32 = 130;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Invocation {
    argv: Vec<String>,
    /// The arguments are those after `orizu optimizations run-gepa`.
    as_orizu: bool,
    terminal: Option<Terminal>,
    stdout_is_terminal: bool,
}

/// What every command is given.
struct Cli<'a> {
    host: Host,
    handles: &'a HostHandles,
    console: Arc<Console>,
    /// Of the environment and the arguments, where a mistyped flag can leave a URL with a password.
    secrets: Secrets,
    stdout_is_terminal: bool,
}

pub async fn main(invocation: Invocation, host: Host, handles: &HostHandles) -> i32 {
    let Invocation {
        argv,
        as_orizu,
        terminal,
        stdout_is_terminal,
    } = invocation;
    let mut cli = Cli {
        console: Arc::new(Console::new(host.callbacks.clone(), terminal, &host.env)),
        secrets: Secrets::of(
            &host.env,
            argv.iter().map(|word| (String::new(), word.clone())),
        ),
        host,
        handles,
        stdout_is_terminal,
    };
    for settings in argv
        .iter()
        .filter_map(|word| crate::json::parse(&word[word.find('{')?..]).ok())
    {
        cli.secrets.add_from_settings(&settings);
    }
    let done = match argv.split_first() {
        _ if as_orizu => cli.run_or_eval(&argv, help::Kind::OrizuRun).await,
        Some((name, flags)) if name == "run" => cli.run_or_eval(flags, help::Kind::Run).await,
        Some((name, flags)) if name == "eval" => cli.run_or_eval(flags, help::Kind::Eval).await,
        Some((name, flags)) if name == "align" => cli.run_or_eval(flags, help::Kind::Align).await,
        _ => cli.other_command(&argv).await,
    };
    done.unwrap_or_else(|error| {
        cli.console
            .say_labelled(Style::Red, "error:", &cli.secrets.scrubbed(error.message));
        match error.code {
            Code::InvalidOption => USAGE_ERROR,
            Code::Interrupted => INTERRUPTED,
            _ => 1,
        }
    })
}

impl Cli<'_> {
    fn columns(&self) -> usize {
        self.console
            .terminal
            .map_or(100, |terminal| terminal.columns.min(130))
    }

    /// Shows the help that clap gives as an error, or the mistake that it has found.
    fn show_usage(&self, usage: clap::Error) -> i32 {
        let text = self.secrets.scrubbed(usage.to_string());
        if usage.use_stderr() {
            self.console.say(None, text.trim_end());
            return USAGE_ERROR;
        }
        self.console.out(text.trim_end());
        0
    }

    async fn other_command(&self, argv: &[String]) -> Result<i32> {
        let command = match args::parse_command(argv, self.columns()) {
            Ok(command) => command,
            Err(usage) => return Ok(self.show_usage(usage)),
        };
        match command {
            Command::Init { folder } => init::init(&folder, &self.console)?,
            Command::Apply { folder } => {
                let folder = self.log_folder(&folder, Some(Kind::Run)).await?;
                apply::apply(&SavedRun::read(&folder, &self.secrets)?, &self.console)?;
            }
            Command::Runs { log_dir, json } => {
                let root = match log_dir {
                    Some(root) => root,
                    None => self.log_root(None).await?,
                };
                runs::list(&root, json, &self.secrets, &self.console);
            }
            Command::Report { folder, markdown } => {
                self.write_report(&self.log_folder(&folder, None).await?, markdown)?
            }
            Command::Worker(args) => {
                let warnings = self.handles.warnings(Arc::new(ProgressDisplay::new(
                    self.console.clone(),
                    false,
                    false,
                    false,
                )));
                worker::serve(
                    args,
                    &self.host,
                    &self.console,
                    &warnings,
                    &self.handles.worker,
                )
                .await?;
            }
            Command::Help { topic } => self
                .console
                .out(help::of_topic(topic, self.columns()).trim_end()),
            // `main` has taken these, so that it can report all of their mistakes.
            Command::Run | Command::Eval | Command::Align => return Ok(USAGE_ERROR),
        }
        Ok(0)
    }

    fn write_report(&self, folder: &Path, markdown: bool) -> Result<()> {
        if markdown {
            self.console
                .out(report::markdown(folder, &self.secrets)?.trim_end());
        } else {
            let page = report::html(folder, &self.secrets)?;
            LogFolder {
                path: folder.into(),
                secrets: Secrets::default(),
            }
            .write("report.html", page)?;
            self.console
                .out(&folder.join("report.html").to_string_lossy());
        }
        Ok(())
    }
}
