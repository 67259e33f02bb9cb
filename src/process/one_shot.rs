//! A process for each call, with its input and output in files.

use super::child::{Running, describe_exit};
use super::{MAX_OUTPUT_BYTES, Program, scratch_fault};
use crate::json;
use crate::retry::{Fault, Severity, within};
use serde_json::Value;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

pub async fn call(
    program: &Program,
    input: &Value,
    set: Option<&Path>,
    timeout: Duration,
) -> Result<Value, Fault> {
    let folder = program.scope.folder()?;
    let (input_path, output_path) = (
        folder.path().join("input.json"),
        folder.path().join("output.json"),
    );
    // ASCII reads the same in whatever encoding the runner assumes.
    std::fs::write(&input_path, json::ascii(&input.to_string()).as_bytes())
        .map_err(scratch_fault)?;
    let mut variables = vec![
        ("ORIZU_RUNNER_INPUT_PATH", input_path.as_os_str()),
        ("ORIZU_RUNNER_OUTPUT_PATH", output_path.as_os_str()),
    ];
    variables.extend(set.map(|path| ("ORIZU_INSTRUCTION_SET_DIR", path.as_os_str())));

    let mut running = Running::spawn(program, &variables, false)?;
    let output = within(timeout, async {
        match running.exited().await {
            Ok(status) if status.success() => {
                read_output(&output_path).map_err(|cause| Severity::Transient.fault(cause))
            }
            other => Err(describe_exit(other)),
        }
    });
    match output.await {
        Ok(output) => Ok(output),
        Err(fault) => Err(running.explain(fault).await),
    }
}

fn read_output(path: &Path) -> Result<Value, String> {
    let size = path
        .metadata()
        .ok()
        .filter(std::fs::Metadata::is_file)
        .map(|file| file.len());
    if size.ok_or("wrote nothing to ORIZU_RUNNER_OUTPUT_PATH")? > MAX_OUTPUT_BYTES as u64 {
        return Err(format!(
            "wrote an output over the limit of {} MiB",
            MAX_OUTPUT_BYTES >> 20
        ));
    }
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_OUTPUT_BYTES as u64).read_to_end(&mut bytes));
    read.map_err(|cause| format!("wrote an unreadable output: {cause}"))?;
    // Windows PowerShell writes UTF-16, with a byte order mark.
    match json::parse(&encoding_rs::UTF_8.decode(&bytes).0) {
        Ok(output) if output.is_object() => Ok(output),
        Ok(_) => Err("wrote an output that is not a JSON object".into()),
        Err(cause) => Err(format!("wrote an output that is not JSON: {cause}")),
    }
}
