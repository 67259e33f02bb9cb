//! The shape of a scorer folder's input.

use super::{Options, defaults};
use crate::error::refuse;
use crate::json;
use serde_json::Value;

/// The scorer's contract, from the flags or else its manifest. `None` is the `gepa` contract.
pub fn flat_row_field(options: &Options, manifest: &Value) -> crate::error::Result<Option<String>> {
    let given = |flag: &Option<String>, key: &str| {
        flag.clone().or_else(|| json::optional_text(&manifest[key]))
    };
    let contract = given(&options.scorer_input_contract, "scorer_input_contract");
    let field = given(&options.scorer_candidate_field, "candidate_output_field");
    let source = "--scorer-candidate-field (or candidate_output_field in the scorer's manifest)";
    match (
        contract.as_deref().unwrap_or("gepa"),
        field.as_deref().map(str::trim),
    ) {
        ("gepa", None) => Ok(None),
        ("gepa", Some(_)) => refuse!(
            InvalidOption,
            "{source} applies only to flat_row. Leave it out, or set --scorer-input-contract flat_row."
        ),
        ("flat_row", Some("" | "candidate_error")) => {
            refuse!(
                InvalidOption,
                "{source} cannot be blank or candidate_error. Choose another name."
            )
        }
        ("flat_row", field) => Ok(Some(
            field.unwrap_or(defaults::SCORER_CANDIDATE_FIELD).into(),
        )),
        (other, _) => refuse!(
            InvalidOption,
            "--scorer-input-contract (or scorer_input_contract in the manifest) is \"{other}\". Use gepa or flat_row."
        ),
    }
}
