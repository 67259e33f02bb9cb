//! Where the rows come from, and how they become splits.

use super::PlanBuilder;
use crate::data::Shares;
use crate::error::Code;
use crate::flag::{DATASET, Flag, PROMPT, TEST, TRAIN, VAL};
use crate::options::values::value;
use crate::options::{Columns, OptimizeOptions};
use std::path::PathBuf;

/// Verdicts are few, and a rubric takes fewer of them to write than to prove.
const SHARES_FOR_VERDICTS: [f64; 3] = [30.0, 30.0, 40.0];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// `dataset` is dealt into splits.
    Dealt,
    /// Train and validation rows are each given.
    Splits,
    /// The train rows are the tasks to solve, and also the validation rows. With none, there is one task.
    FixedTasks,
    /// An eval's rows are all test rows. With none, there is one task.
    TestRows,
    /// Train and validation rows come from the server.
    Served,
    /// A resume has its log folder's copy, and only checks the sources against that.
    Stored,
}

/// The rows of one option.
pub struct Source {
    pub flag: Flag<'static>,
    /// `None` if the API was given an array.
    pub file: Option<PathBuf>,
}

pub struct DataPlan {
    pub shape: Shape,
    pub dataset: Option<Source>,
    /// Train, validation and test.
    pub splits: [Option<Source>; 3],
    pub sheet: Option<String>,
    pub columns: Columns,
    pub shares: Shares,
    /// Decides which rows are dealt to which split.
    pub seed: i128,
}

impl PlanBuilder<'_> {
    fn source(&mut self, flag: Flag<'static>, file: &Option<PathBuf>) -> Option<Source> {
        if self.objects.arrays.iter().any(|name| name == flag.0) {
            return Some(Source { flag, file: None });
        }
        let path = file.as_ref()?;
        if let (Err(cause), None) = (path.metadata(), &self.common.logs.resume) {
            self.problems
                .add(Code::InvalidData.cannot("read", path, cause, "Check the path."));
        }
        Some(Source {
            flag,
            file: file.clone(),
        })
    }

    pub(super) fn data(&mut self, run: Option<&OptimizeOptions>, is_served: bool) -> DataPlan {
        let common = self.common;
        if !is_served && common.data.seed_candidate.is_none() {
            let served = if run.is_some() {
                " for a local run, or the server's ids (see `orizu-gepa help orizu`)"
            } else {
                ""
            };
            let message = format!("there is no prompt. Give {PROMPT} and {DATASET}{served}.");
            self.problems.missing(&[PROMPT], message);
        }
        let mut dataset = self.source(DATASET, &common.data.dataset);
        let splits = match run {
            Some(OptimizeOptions { splits, .. }) => [
                self.source(TRAIN, &splits.trainset),
                self.source(VAL, &splits.valset),
                self.source(TEST, &splits.testset),
            ],
            None => [None, None, dataset.take()],
        };
        if dataset.is_some() && splits[..2].iter().any(Option::is_some) {
            self.problems.invalid(format!(
                "{DATASET} is split for you, so leave out {TRAIN} and {VAL}, or give only those."
            ));
        }
        let shape = if common.logs.resume.is_some() {
            Shape::Stored
        } else if is_served {
            Shape::Served
        } else {
            self.local_shape(run.is_none(), dataset.is_some(), &splits)
        };
        DataPlan {
            shape,
            dataset,
            splits,
            sheet: common.data.sheet.clone(),
            columns: common.columns.clone(),
            shares: run
                .and_then(|run| value(&run.splits.split))
                .or(common
                    .columns
                    .human_field
                    .as_ref()
                    .and(Shares::new(&SHARES_FOR_VERDICTS)))
                .unwrap_or_default(),
            seed: run.and_then(|run| run.search.seed).map_or(0, |seed| seed.0),
        }
    }

    fn local_shape(
        &mut self,
        is_eval: bool,
        has_dataset: bool,
        splits: &[Option<Source>; 3],
    ) -> Shape {
        let common = self.common;
        let prompt = common
            .data
            .seed_candidate
            .as_ref()
            .filter(|_| common.runner.task_model.is_some());
        let needs_rows = !common
            .columns
            .wanted(prompt.map(|prompt| &prompt.texts[..]))
            .is_empty();
        if is_eval {
            if needs_rows && splits[2].is_none() {
                self.problems
                    .invalid(format!("an eval needs rows. Give {DATASET}."));
            }
            return Shape::TestRows;
        }
        match splits {
            _ if has_dataset => return Shape::Dealt,
            [Some(_), Some(_), _] => return Shape::Splits,
            [Some(_), None, _] if self.profile.allows_fixed_tasks => {}
            [None, None, None] if self.profile.allows_fixed_tasks && !needs_rows => {}
            _ => self.problems.invalid(format!(
                "a local run needs rows. Give {DATASET}, or both {TRAIN} and {VAL}."
            )),
        }
        Shape::FixedTasks
    }
}
