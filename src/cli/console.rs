//! Standard output and error, with a live panel that stays below everything else on a terminal.

use crate::host::Callbacks;
use crate::sync::lock;
use crate::text::printable;
use serde::Deserialize;
use std::sync::{Arc, Mutex};
use unicode_width::UnicodeWidthChar;

/// Standard error, if it is a terminal.
#[derive(Clone, Copy, Deserialize)]
pub struct Terminal {
    pub columns: usize,
}

#[derive(Clone, Copy)]
pub enum Style {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

pub struct Console {
    callbacks: Arc<dyn Callbacks>,
    pub terminal: Option<Terminal>,
    colour: bool,
    panel: Mutex<Vec<String>>,
}

impl Console {
    pub fn new(
        callbacks: Arc<dyn Callbacks>,
        terminal: Option<Terminal>,
        env: &crate::env::Env,
    ) -> Self {
        let terminal = terminal.filter(|_| env.get("TERM") != Some("dumb"));
        Self {
            callbacks,
            terminal,
            colour: terminal.is_some() && env.get("NO_COLOR").is_none(),
            panel: Mutex::default(),
        }
    }

    /// Every text passes through here, so none of a user's control characters reach the terminal.
    fn paint(&self, style: Option<Style>, text: &str) -> String {
        match style.filter(|_| self.colour) {
            Some(style) => format!("\x1b[{}m{}\x1b[0m", style as u8, printable(text)),
            None => printable(text),
        }
    }

    pub fn out(&self, text: &str) {
        self.above_panel("stdout", format!("{}\n", printable(text)));
    }

    /// Control characters in JSON are escaped and not replaced, so the value stays the same.
    pub fn out_json(&self, value: &serde_json::Value) {
        self.out(&crate::json::ascii(&value.to_string()));
    }

    pub fn say(&self, style: impl Into<Option<Style>>, text: &str) {
        self.above_panel("stderr", self.paint(style.into(), text) + "\n");
    }

    pub fn say_labelled(&self, style: Style, label: &str, text: &str) {
        self.above_panel(
            "stderr",
            format!("{} {}\n", self.paint(Some(style), label), printable(text)),
        );
    }

    fn above_panel(&self, stream: &str, text: String) {
        let panel = lock(&self.panel);
        self.write("stderr", erase(&panel));
        self.write(stream, text);
        self.write("stderr", panel.concat());
    }

    /// Replaces the panel. Lines are cut to the terminal's width, since one that wrapped could not be erased.
    pub fn show_panel(&self, lines: &[(Option<Style>, String)]) {
        let Some(Terminal { columns }) = self.terminal else {
            return;
        };
        let fit = |(style, line): &(Option<Style>, String)| {
            let mut width = 0;
            let fits = |c: &char| {
                width += c.width().unwrap_or(1);
                width < columns
            };
            self.paint(*style, &line.chars().take_while(fits).collect::<String>()) + "\n"
        };
        let (lines, mut panel) = (lines.iter().map(fit).collect::<Vec<_>>(), lock(&self.panel));
        if *panel != lines {
            self.write("stderr", erase(&panel) + &lines.concat());
            *panel = lines;
        }
    }

    fn write(&self, stream: &str, text: String) {
        if !text.is_empty() {
            self.callbacks.notify(stream, text.into());
        }
    }
}

fn erase(panel: &[String]) -> String {
    if panel.is_empty() {
        String::new()
    } else {
        format!("\r\x1b[{}A\x1b[J", panel.len())
    }
}
