//! The command line. It returns an exit code and never exits, so a host CLI can call it.

mod args;
mod console;
mod display;
mod dry_summary;
mod eval_summary;
mod handles;
mod help;
mod hyphens;
mod init;
mod summary;
mod worker;

pub use handles::HostHandles;

use crate::config::Options;
use crate::error::{Code, Error, Result};
use crate::host::{Host, Stop};
use crate::log::LogFolder;
use crate::report::{self, Gate};
use crate::run::{self, Outcome, Request};
use crate::search::StopReason;
use crate::secrets::Secrets;
use crate::warnings::Warnings;
use args::Command;
use console::{Console, Style, Terminal};
use display::Display;
use serde::Deserialize;
use std::path::Path;
use std::sync::Arc;

const ORIZU_COMMAND: &str = "orizu optimizations run-gepa";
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

/// How a run presents itself.
#[derive(Clone, Copy)]
struct OutputMode {
    /// What to type to run it again. The Orizu CLI needs all of its arguments each time, and has changed them.
    command: Option<&'static str>,
    quiet: bool,
    json: bool,
    /// `--json` itself was given.
    asked_for_json: bool,
}

pub async fn main(invocation: Invocation, host: Host, handles: &HostHandles) -> i32 {
    let Invocation {
        argv,
        as_orizu,
        terminal,
        stdout_is_terminal,
    } = invocation;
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
            let secrets = Secrets::of(
                &host.env,
                argv.iter().map(|word| (String::new(), word.clone())),
            );
            console.say(None, secrets.scrubbed(misuse.to_string()).trim_end());
            return USAGE_ERROR;
        }
    };
    let (quiet, asked_for_json) = match &command {
        Command::Run(args) | Command::Eval(args) => (args.quiet, args.json),
        _ => (false, false),
    };
    let manner = OutputMode {
        command: match as_orizu {
            true if crate::process::are_verified(&host.env) => None,
            true => Some(ORIZU_COMMAND),
            false => Some(report::resuming::RUN_COMMAND),
        },
        quiet,
        // Orizu's contract always has the line of JSON. Otherwise a person at a terminal is spared it.
        json: as_orizu || !stdout_is_terminal || asked_for_json || quiet,
        asked_for_json,
    };
    let evaluating = matches!(command, Command::Eval(_));
    let display = Arc::new(Display::new(console.clone(), manner.quiet, evaluating));
    let warnings = handles.warnings(display.clone());
    let done = match command {
        Command::Run(args) | Command::Eval(args) => {
            optimize(
                args.into_options(evaluating),
                manner,
                &host,
                &console,
                display,
                warnings,
            )
            .await
        }
        Command::Init { folder } => init::init(&folder, &console).map(|()| 0),
        Command::Report { folder, markdown } => {
            write_report(&folder, markdown, &console).map(|()| 0)
        }
        Command::Worker(args) => worker::serve(args, &host, &console, &warnings, &handles.worker)
            .await
            .map(|()| 0),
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
    options: Result<Options>,
    manner: OutputMode,
    host: &Host,
    console: &Console,
    display: Arc<Display>,
    warnings: Warnings,
) -> Result<i32> {
    let outcome = async {
        let request = Request {
            options: options?,
            rows: Default::default(),
            functions: Default::default(),
        };
        run::run(request, host.clone(), display, warnings).await
    }
    .await;
    console.show_panel(&[]);
    // The Orizu CLI prints no JSON of its own after a failure, so a reader of `--json` would get none.
    if let (Err(error), true) = (&outcome, manner.asked_for_json) {
        let message = Secrets::of(&host.env, []).scrubbed(&error.message);
        console.out_json(&serde_json::json!({ "status": "failed", "error": message }));
    }
    let (finished, error) = match outcome? {
        Outcome::Ran { finished, error } => (finished, error),
        Outcome::Evaluated { evaluated, error } => {
            if manner.json {
                console.out_json(&eval_summary::last_line(&evaluated, manner.asked_for_json));
            }
            if !manner.quiet {
                eval_summary::show(console, &evaluated);
            }
            let failed = error.map(|error| complain(console, &error)).is_some();
            let result = &evaluated.result;
            return Ok(exit_code(
                console,
                host,
                result.stop_reason,
                failed,
                result.gate.as_ref(),
            ));
        }
        Outcome::Dry(dry_run) => {
            if manner.json {
                console.out_json(&dry_run.findings);
            }
            dry_summary::show(console, &dry_run);
            return dry_run.error.map_or(Ok(0), Err);
        }
    };
    // Before the summary, which then stays in sight when both streams go to one screen.
    if manner.json {
        console.out_json(&summary::last_line(&finished));
    }
    if !manner.quiet {
        summary::show(console, &finished);
    }
    let failed = error.map(|error| complain(console, &error)).is_some();
    summary::show_resume_command(console, &finished, manner.command);
    Ok(exit_code(
        console,
        host,
        finished.result.stop_reason,
        failed,
        finished.result.gate.as_ref(),
    ))
}

fn exit_code(
    console: &Console,
    host: &Host,
    reason: Option<StopReason>,
    failed: bool,
    gate: Option<&Gate>,
) -> i32 {
    if reason == Some(StopReason::Interrupted) || (failed && host.stop_level() > Stop::No) {
        return INTERRUPTED;
    }
    match gate {
        Some(gate) if !failed && !gate.passed => {
            console.say_labelled(
                Style::Red,
                "gate failed:",
                &format!("{}.", gate.reasons.join(", and ")),
            );
            GATE_FAILED
        }
        _ => failed.into(),
    }
}

fn write_report(folder: &Path, markdown: bool, console: &Console) -> Result<()> {
    if markdown {
        console.out(report::markdown(folder)?.trim_end());
    } else {
        LogFolder {
            path: folder.into(),
            secrets: Secrets::default(),
        }
        .write("report.html", report::html(folder)?)?;
        console.out(&folder.join("report.html").to_string_lossy());
    }
    Ok(())
}
