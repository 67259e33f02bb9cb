//! `orizu-gepa run` and `orizu-gepa eval`: from their flags to what they print, and their exit code.

use super::args::{self, Flags};
use super::console::Style;
use super::help::{ALIGN_COMMAND, Kind, ORIZU_COMMAND};
use super::progress::ProgressDisplay;
use super::{Cli, GATE_FAILED, INTERRUPTED, dry_run_summary, eval_summary, run_summary};
use crate::error::{Result, refuse};
use crate::flag::HUMAN_FIELD;
use crate::host::Stop;
use crate::json;
use crate::options::logs::DEFAULT_LOG_DIR;
use crate::report::{
    self,
    resuming::{EVAL_COMMAND, RUN_COMMAND},
};
use crate::results::Gate;
use crate::search::StopReason;
use crate::session::{self, Finished, Outcome, Request};
use crate::text::shell_word;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;

impl Cli<'_> {
    pub(super) async fn run_or_eval(&self, argv: &[String], kind: Kind) -> Result<i32> {
        let Flags {
            options,
            output,
            problems,
        } = match args::parse_flags(argv, kind, self.columns()) {
            Ok(flags) => flags,
            Err(usage) => return Ok(self.show_usage(usage)),
        };
        let console = &self.console;
        let is_json_only = output.json && kind != Kind::OrizuRun;
        let display = Arc::new(ProgressDisplay::new(
            console.clone(),
            output.quiet,
            kind == Kind::Eval,
            is_json_only,
        ));
        let name = match kind {
            Kind::Run => RUN_COMMAND,
            Kind::OrizuRun => ORIZU_COMMAND,
            Kind::Eval => EVAL_COMMAND,
            Kind::Align => ALIGN_COMMAND,
        };
        let words = argv.iter().map(|word| format!(" {}", shell_word(word)));
        let mut request = Request {
            options,
            problems,
            rows: Default::default(),
            objects: Default::default(),
            command: Some(name.to_string() + &String::from_iter(words)),
        };
        let outcome = async {
            self.add_config(&mut request, kind != Kind::OrizuRun, is_json_only)
                .await?;
            let common = &mut request.options.common;
            common.logs.log_dir.get_or_insert(DEFAULT_LOG_DIR.into());
            if kind == Kind::Align && common.columns.human_field.is_none() && common.logs.resume.is_none() {
                refuse!(
                    InvalidOption,
                    "align needs {HUMAN_FIELD}, the column with a person's verdicts. See `{ALIGN_COMMAND} -h`."
                );
            }
            session::run(
                request,
                self.host.clone(),
                display.clone(),
                self.handles.warnings(display),
            )
            .await
        }
        .await;
        console.show_panel(&[]);
        // The Orizu CLI prints no JSON of its own after a failure, so a reader of `--json` would get none.
        if let Err(error) = &outcome
            && output.json
        {
            console.out_json(&serde_json::json!({ "status": "failed", "error": self.secrets.scrubbed(&error.message) }));
        }
        let Outcome { finished, error } = outcome?;

        // Orizu's contract always has the line of JSON. Otherwise a person at a terminal is spared it.
        // It goes before the summary, which then stays in sight when both streams go to one screen.
        if kind == Kind::OrizuRun || !self.stdout_is_terminal || output.json || output.quiet {
            console.out_json(&match &finished {
                Finished::Run(run) => run_summary::last_line(run),
                Finished::Eval(eval) => eval_summary::last_line(eval, output.json),
                Finished::DryRun(dry_run) => json::to_value(dry_run),
            });
        }
        let (reason, gate, folder) = match &finished {
            Finished::DryRun(dry_run) => {
                dry_run_summary::show(console, dry_run, kind == Kind::Eval);
                return error.map_or(Ok(0), Err);
            }
            Finished::Run(run) => (run.result.stop_reason, &run.result.gate, &run.local_log_dir),
            Finished::Eval(eval) => (
                eval.result.stop_reason,
                &eval.result.gate,
                &eval.local_log_dir,
            ),
        };
        if let Some(folder) = folder {
            self.add_to_job_summary(folder);
        }
        match &finished {
            Finished::Run(run) if !output.quiet => run_summary::show(console, run),
            Finished::Eval(eval) if !output.quiet => eval_summary::show(console, eval),
            _ => {}
        }
        if let Some(error) = &error {
            console.say_labelled(Style::Red, "error:", &error.message);
        }
        if let Finished::Run(run) = &finished {
            run_summary::show_resume_command(console, run, self.resume_command(kind));
        }
        Ok(self.exit_code(reason, error.is_some(), gate.as_ref()))
    }

    /// GitHub Actions shows this file on the job's page.
    fn add_to_job_summary(&self, folder: &str) {
        let Some(path) = self.host.env.get("GITHUB_STEP_SUMMARY") else {
            return;
        };
        let page = report::short_markdown(folder.as_ref(), &self.secrets)
            .map_err(|error| std::io::Error::other(error.message));
        let written = page.and_then(|page| {
            File::options()
                .create(true)
                .append(true)
                .open(path)?
                .write_all(page.as_bytes())
        });
        if let Err(cause) = written {
            self.console.say_labelled(
                Style::Yellow,
                "warning:",
                &format!("the job's summary was not written: {cause}"),
            );
        }
    }

    /// What to type to run it again. The Orizu CLI needs all of its arguments each time, and has changed them.
    fn resume_command(&self, kind: Kind) -> Option<&'static str> {
        match kind {
            Kind::OrizuRun if crate::process::are_verified(&self.host.env) => None,
            Kind::OrizuRun => Some(ORIZU_COMMAND),
            _ => Some(RUN_COMMAND),
        }
    }

    fn exit_code(&self, reason: Option<StopReason>, failed: bool, gate: Option<&Gate>) -> i32 {
        if reason == Some(StopReason::Interrupted) || (failed && self.host.stop_level() > Stop::No)
        {
            return INTERRUPTED;
        }
        match gate {
            Some(gate) if !failed && !gate.passed => {
                self.console.say_labelled(
                    Style::Red,
                    "gate failed:",
                    &format!("{}.", gate.reasons.join(", and ")),
                );
                GATE_FAILED
            }
            _ => failed.into(),
        }
    }
}
