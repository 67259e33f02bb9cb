//! The command line. It returns an exit code and never exits, so a host CLI can call it.

mod args;
mod console;
mod display;
mod init;
mod summary;
mod worker;

use crate::env::Secrets;
use crate::error::{Code, Error, Result};
use crate::host::{Host, Links, Stop, Warnings};
use crate::log::LogFolder;
use crate::report;
use crate::run::{self, Outcome, Request};
use args::{Command, RunArgs};
use console::{Console, Style, Terminal};
use display::Display;
use serde::Deserialize;
use std::path::Path;
use std::sync::Arc;

const ORIZU_COMMAND: &str = "orizu optimizations run-gepa";
const USAGE_ERROR: i32 = 2;
/// The host turns this into 143 if the signal was SIGTERM.
const INTERRUPTED: i32 = 130;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Invocation {
    argv: Vec<String>,
    /// The arguments are those after `orizu optimizations run-gepa`.
    as_orizu: bool,
    terminal: Option<Terminal>,
}

pub async fn main(invocation: Invocation, host: Host, links: &Links) -> i32 {
    let Invocation { argv, as_orizu, terminal } = invocation;
    let console = Arc::new(Console::new(host.callbacks.clone(), terminal, &host.env));
    let command = match args::parse(
        &argv,
        as_orizu.then_some(ORIZU_COMMAND),
        console.terminal.map(|terminal| terminal.columns),
    ) {
        Ok(command) => command,
        Err(help) if !help.use_stderr() => {
            console.out(help.to_string().trim_end());
            return 0;
        }
        Err(misuse) => {
            // A mistyped flag can leave a URL with a password as a stray argument.
            let secrets = Secrets::of(&host.env, argv.iter().map(|word| (String::new(), word.clone())));
            console.say(None, secrets.scrubbed(misuse.to_string()).trim_end());
            return USAGE_ERROR;
        }
    };
    let quiet = matches!(&command, Command::Run(args) if args.is_quiet());
    let display = Arc::new(Display::new(console.clone(), quiet));
    let warnings = links.warnings(display.clone());
    let done = match command {
        Command::Run(args) => optimize(*args, as_orizu, &host, &console, display, warnings).await,
        Command::Init { folder } => init::init(&folder, &console).map(|()| 0),
        Command::Report { folder, markdown } => write_report(&folder, markdown, &console).map(|()| 0),
        Command::Worker(args) => worker::serve(args, &host, &console, &warnings, &links.worker).await.map(|()| 0),
    };
    done.unwrap_or_else(|mut error| {
        Secrets::of(&host.env, []).scrub(&mut error.message);
        match complain(&console, &error) {
            Code::InvalidOption => USAGE_ERROR,
            Code::Interrupted => INTERRUPTED,
            _ => 1,
        }
    })
}

fn complain(console: &Console, error: &Error) -> Code {
    console.say_labelled(Style::Red, "error:", &error.message);
    error.code
}

async fn optimize(
    args: RunArgs,
    as_orizu: bool,
    host: &Host,
    console: &Console,
    display: Arc<Display>,
    warnings: Warnings,
) -> Result<i32> {
    let quiet = args.is_quiet();
    let request = Request { options: args.into_options()?, rows: Default::default(), functions: Default::default() };
    let outcome = run::run(request, host.clone(), display, warnings).await;
    console.show_panel(&[]);
    let (result, error) = match outcome? {
        Outcome::Ran { result, error } => (result, error),
        Outcome::Dry(dry_run) => {
            summary::show_dry_run(console, &dry_run.findings);
            console.out_json(&dry_run.findings);
            return dry_run.error.map_or(Ok(0), Err);
        }
    };
    if !quiet {
        summary::show(console, &result);
    }
    let failed = error.map(|error| complain(console, &error)).is_some();
    summary::show_resume_command(console, &result, if as_orizu { ORIZU_COMMAND } else { "npx orizu-gepa run" });
    let interrupted = result["stop_reason"] == "interrupted" || (failed && host.stop_level() > Stop::No);
    console.out_json(&summary::last_line(result));
    Ok(if interrupted { INTERRUPTED } else { failed.into() })
}

fn write_report(folder: &Path, markdown: bool, console: &Console) -> Result<()> {
    if markdown {
        console.out(report::markdown(folder)?.trim_end());
    } else {
        LogFolder { path: folder.into(), secrets: Secrets::default() }.write("report.html", report::html(folder)?)?;
        console.out(&folder.join("report.html").to_string_lossy());
    }
    Ok(())
}
