//! A runner folder and its `manifest.json`.

use crate::data::read_text;
use crate::env::Env;
use crate::error::{Code, Result, refuse};
use crate::flag::{CANDIDATE_RUNNER_DIR, Flag};
use crate::{json, text};
use serde_json::Value;
use std::path::{Path, PathBuf};

const SCRIPT_EXTENSIONS: [&str; 7] = ["js", "mjs", "cjs", "ts", "py", "sh", "rb"];
/// Installed or generated on each machine, so they differ between copies of one runner.
const NOT_CONTENT: [&str; 3] = ["node_modules", "__pycache__", "venv"];

const VERIFIED: &str = "ORIZU_VERIFIED_RUNNER_DIRS";

#[derive(Clone)]
pub struct Folder {
    pub path: PathBuf,
    /// Empty if it is remote.
    pub command: Vec<String>,
    pub persistent: bool,
    /// Names to pass on, each perhaps with a value of its own.
    env: Vec<(String, Option<String>)>,
    pub manifest: Value,
}

impl Folder {
    /// For a candidate runner or a scorer, whose results are credited to a version on the server.
    pub fn read_verified(flag: Flag, given: &Path, env: &Env) -> Result<Self> {
        let folder = Self::read(flag, given)?;
        check_verified(flag, &folder.path, env)?;
        Ok(folder)
    }

    pub fn read(flag: Flag, given: &Path) -> Result<Self> {
        let path = std::path::absolute(given).unwrap_or_else(|_| given.into());
        let file = given.join("manifest.json");
        let example = r#"{"command": ["node", "run.mjs"]}"#;
        if !file.is_file() {
            refuse!(
                InvalidRunner,
                "{flag}: there is no {}. A runner folder needs one, such as {example}.",
                file.display()
            );
        }

        let invalid = |cause: &str| {
            Code::InvalidRunner.cannot(
                "use",
                &file,
                cause,
                &format!("It should look like {example}."),
            )
        };
        let manifest = json::parse(&read_text(&file, Code::InvalidRunner)?)
            .map_err(|cause| invalid(&cause))?;
        let strings = |value: &Value| serde_json::from_value::<Vec<String>>(value.clone()).ok();
        let command = match manifest["kind"].as_str() {
            Some("remote") if flag == CANDIDATE_RUNNER_DIR => Some(Vec::new()),
            Some("remote") => return Err(invalid("only a candidate runner may be remote")),
            _ => strings(&manifest["command"])
                .filter(|words| words.first().is_some_and(|word| !word.is_empty())),
        };
        let env = match &manifest["env"] {
            Value::Null => Some(Vec::new()),
            Value::Object(values) => Some(
                values
                    .iter()
                    .map(|(name, value)| (name.clone(), json::optional_text(value)))
                    .collect(),
            ),
            names => {
                strings(names).map(|names| names.into_iter().map(|name| (name, None)).collect())
            }
        };
        let persistent = &manifest["persistent"];
        Ok(Self {
            path,
            command: command.ok_or_else(|| invalid("\"command\" is not an array of strings"))?,
            env: env.ok_or_else(|| invalid("\"env\" is not an array of variable names"))?,
            persistent: (persistent
                .as_bool()
                .or(persistent.is_null().then_some(false)))
            .ok_or_else(|| invalid("\"persistent\" is not true or false"))?,
            manifest,
        })
    }

    pub fn is_remote(&self) -> bool {
        self.command.is_empty()
    }

    /// The variables that `--runner-env` and the manifest ask for, and their values if they have any.
    pub fn variables(&self, passed: &[String], env: &Env) -> Vec<(String, Option<String>)> {
        let asked = passed
            .iter()
            .map(|name| (name, &None))
            .chain(self.env.iter().map(|(name, fixed)| (name, fixed)));
        asked
            .map(|(name, fixed)| {
                (
                    name.clone(),
                    fixed.as_deref().or(env.raw(name)).map(String::from),
                )
            })
            .collect()
    }

    /// An absolute path lets the system spawn without forking the Node heap. On Windows this tries PATHEXT too.
    pub(super) fn locate_program(&self, env: &Env) -> Result<PathBuf> {
        let manifest = self.path.join("manifest.json");
        if self.is_remote() {
            refuse!(
                InvalidRunner,
                "{} is of a remote runner, which a worker cannot run. Run without a queue.",
                manifest.display()
            );
        }
        let missing = |name: &str, fix| {
            Code::InvalidRunner.error(format!(
                "{} runs \"{name}\", which {fix}.",
                manifest.display()
            ))
        };
        let is_script = |word: &&String| {
            let extension = Path::new(word)
                .extension()
                .and_then(|extension| extension.to_str())
                .unwrap_or_default();
            SCRIPT_EXTENSIONS.contains(&extension) && !word.starts_with('-') && !word.contains(' ')
        };
        if let Some(script) = self
            .command
            .get(1)
            .filter(is_script)
            .filter(|script| !self.path.join(script).exists())
        {
            return Err(missing(
                script,
                "is not in that folder. Add it, or correct \"command\"",
            ));
        }
        let (name, path) = (
            &self.command[0],
            env.raw("PATH")
                .map(Into::into)
                .or_else(|| std::env::var_os("PATH")),
        );
        which::which_in(name, path, &self.path).map_err(|cause| {
            missing(
                name,
                "is not an executable file or on PATH. Install it, or correct \"command\"",
            )
            .caused_by(cause)
        })
    }

    /// A hash of each of its own files, by its path inside the folder.
    pub fn file_hashes(&self) -> Result<Vec<(String, String)>> {
        let mut hashes = Vec::new();
        hash_folder(&self.path, "", &mut hashes).map_err(|cause| {
            Code::InvalidRunner.cannot("read", &self.path, cause, "Check its files and links.")
        })?;
        Ok(hashes)
    }

    /// The same for two copies of a runner, wherever they are. Dot files hold each machine's own settings.
    pub fn content_hash(&self) -> Result<String> {
        let mut hashes = self.file_hashes()?;
        hashes.retain(|(path, _)| !path.split('/').any(|name| name.starts_with('.')));
        Ok(text::sha256(json::to_value(hashes).to_string()))
    }
}

fn hash_folder(
    folder: &Path,
    prefix: &str,
    hashes: &mut Vec<(String, String)>,
) -> std::io::Result<()> {
    let mut entries = std::fs::read_dir(folder)?.collect::<std::io::Result<Vec<_>>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let (name, path) = (
            entry.file_name().to_string_lossy().into_owned(),
            entry.path(),
        );
        // Dot folders are tools' own, such as .git and .venv.
        let is_tools = path.is_dir() && name.starts_with('.');
        if is_tools
            || NOT_CONTENT.contains(&name.as_str())
            || crate::private_folder::is_marked(&path)
        {
            continue;
        }
        if path.is_dir() {
            hash_folder(&path, &format!("{prefix}{name}/"), hashes)?;
        } else if path.is_file() {
            hashes.push((
                format!("{prefix}{name}"),
                text::sha256(std::fs::read(path)?),
            ));
        }
    }
    Ok(())
}

/// Whether the Orizu CLI launched us, and checked the runner folders against the server.
pub fn are_verified(env: &Env) -> bool {
    env.get(VERIFIED).is_some()
}

/// The Orizu CLI lists the folders that it has checked against the server.
fn check_verified(flag: Flag, path: &Path, env: &Env) -> Result<()> {
    let Some(list) = env.get(VERIFIED) else {
        return Ok(());
    };
    let Ok(verified) = serde_json::from_str::<Vec<PathBuf>>(list) else {
        refuse!(
            InvalidRunner,
            "{VERIFIED} is not a JSON array of folders. Launch the run through the Orizu CLI, or unset it."
        );
    };
    let real = path.canonicalize().ok();
    if !verified
        .iter()
        .any(|folder| real.is_some() && folder.canonicalize().ok() == real)
    {
        refuse!(
            InvalidRunner,
            "{flag} {} is not among the verified folders in {VERIFIED}. Use the folder that the Orizu CLI checked.",
            path.display()
        );
    }
    Ok(())
}
