//! Fields inside fields, named as `a.b[0]`.

use serde_json::Value;

fn steps(path: &str) -> impl Iterator<Item = &str> {
    let steps = path
        .split(['.', '['])
        .map(|step| step.trim().trim_end_matches(']'));
    steps.map(|step| step.trim_matches(['"', '\'']))
}

/// A column with that very name goes first.
pub fn lookup<'a>(row: &'a Value, path: &str) -> Option<&'a Value> {
    let descend = |value: &'a Value, step: &str| {
        value
            .get(step)
            .or_else(|| value.get(step.parse::<usize>().ok()?))
    };
    row.get(path).or_else(|| steps(path).try_fold(row, descend))
}

/// Blanks a field, under its own name and where it is nested.
pub fn blank(row: &mut Value, path: &str) {
    let escaped = |step: &str| format!("/{}", step.replace('~', "~0").replace('/', "~1"));
    for pointer in [escaped(path), steps(path).map(escaped).collect()] {
        row.pointer_mut(&pointer).map(Value::take);
    }
}
