//! `orizu-gepa init`: the keyword-rules example as a project of the user's own, which needs nothing installed.

use super::console::Console;
use crate::error::{Code, Result, refuse};
use crate::text::shell_word;
use std::path::Path;

macro_rules! example {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../examples/keyword-rules/", $name)))),*]
    };
}

const EXAMPLE: [(&str, &str); 8] = example!(
    "prompt.txt",
    "data.csv",
    "candidate/manifest.json",
    "candidate/run.mjs",
    "scorer/manifest.json",
    "scorer/run.mjs",
    "reflector/manifest.json",
    "reflector/run.mjs"
);
const HELPER: &str = include_str!("../../js/runner.js");
const CONFIG: &str =
    "// The options of `orizu-gepa run` and `orizu-gepa eval`. Flags overrule them.
/** @type {import('orizu-gepa').Config} */
export default {
  prompt: 'prompt.txt',
  dataset: 'data.csv',
  runner: { dir: 'candidate' },
  scorer: { dir: 'scorer' },
  reflector: { dir: 'reflector' },
  budget: 'light',
}
";

fn files() -> Vec<(String, String)> {
    // Each runner gets its own copy of the helper, so that its folder is complete wherever it is sent.
    let example = EXAMPLE.map(|(name, text)| {
        (
            name.into(),
            text.replace("'orizu-gepa/runner'", "'./serve.cjs'"),
        )
    });
    let helpers = ["candidate", "scorer", "reflector"]
        .map(|folder| (format!("{folder}/serve.cjs"), HELPER.into()));
    example
        .into_iter()
        .chain(helpers)
        .chain([("orizu-gepa.config.mjs".into(), CONFIG.into())])
        .collect()
}

pub fn init(folder: &Path, console: &Console) -> Result<()> {
    let files = files();
    if let Some(taken) = files
        .iter()
        .map(|(name, _)| folder.join(name))
        .find(|path| path.symlink_metadata().is_ok())
    {
        refuse!(
            InvalidOption,
            "{} already exists, so nothing was written. Name a new folder: orizu-gepa init my-project",
            taken.display()
        );
    }
    for (name, text) in files {
        let path = folder.join(name);
        let written = path
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::write(&path, text));
        written.map_err(|cause| {
            Code::LogFolder.cannot(
                "write",
                &path,
                cause,
                "Choose a folder that you can write to.",
            )
        })?;
    }
    let enter = if folder == Path::new(".") {
        String::new()
    } else {
        format!("  cd {}\n", shell_word(&folder.to_string_lossy()))
    };
    console.out(&format!(
        "Wrote a project that runs with no key:\n\n{enter}  npx orizu-gepa run\n\n\
         To make it yours, put your prompt in prompt.txt and your rows in data.csv, call your model in\n\
         candidate/run.mjs, and judge its output in scorer/run.mjs. The reflector folder only stands in for a\n\
         language model: in orizu-gepa.config.mjs, set reflector to, say, 'openai/gpt-5.5'. Check it with --dry-run."
    ));
    Ok(())
}
