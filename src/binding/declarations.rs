//! Generates the TypeScript declarations of the results and of the report's data. `npm run generate` writes them.

use crate::report::page::data::Page;
use crate::results::EvalRow;
use crate::results::candidates::{PartialCandidate, ValidatedCandidate};
use crate::search::{BudgetSummary, NewerBudgetFields};
use crate::session::{DryRunResult, FinishedEval, FinishedRun};
use std::collections::BTreeMap;
use ts_rs::{Config, TS, TypeVisitor};

const NOTICE: &str = "// Generated from the Rust types by `npm run generate`. Do not edit it.";

/// The types that hold the user's candidate, rows or outputs, with their type parameters.
const PARAMETERS: [(&str, &str); 5] = [
    ("OptimizeResult", "<C = string>"),
    ("ValidatedCandidate", "<C = string>"),
    ("PartialCandidate", "<C = string>"),
    (
        "EvaluateResult",
        "<Row = Record<string, any>, Output = any>",
    ),
    ("EvaluatedRow", "<Row, Output>"),
];

/// Each visited type and all that it uses, by name.
#[derive(Default)]
struct Declarations(BTreeMap<String, String>);

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        let config = Config::new().with_large_int("number");
        if T::output_path().is_none() {
            return;
        }
        let name = T::ident(&config);
        let parameters = PARAMETERS
            .iter()
            .find(|(generic, _)| *generic == name)
            .map_or("", |(_, parameters)| parameters);
        let declaration = T::decl(&config).replacen(&name, &format!("{name}{parameters}"), 1);
        if self
            .0
            .insert(
                name,
                format!("{}export {declaration}\n\n", T::docs().unwrap_or_default()),
            )
            .is_none()
        {
            T::visit_dependencies(self);
        }
    }
}

impl Declarations {
    fn write(self, path: &str, preamble: &str) {
        let text = format!(
            "{NOTICE}\n\n{preamble}\n\n{}",
            String::from_iter(self.0.into_values())
        );
        std::fs::write(path, text).unwrap();
    }
}

#[test]
#[ignore = "it writes to the source tree"]
fn write_declarations() {
    let mut results = Declarations::default();
    results.visit::<FinishedRun>();
    results.visit::<ValidatedCandidate>();
    results.visit::<PartialCandidate>();
    results.visit::<FinishedEval>();
    results.visit::<EvalRow>();
    results.visit::<DryRunResult>();
    results.visit::<BudgetSummary>();
    results.visit::<NewerBudgetFields>();
    results.write("types/results.d.ts", "import type { Candidate, Jsonified, Metrics } from './calls.js'\n\nexport type Budget = BudgetSummary & Partial<NewerBudgetFields>");

    let mut page = Declarations::default();
    page.visit::<Page>();
    page.write("web/data.d.ts", "");
}
