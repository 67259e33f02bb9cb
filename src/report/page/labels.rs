//! The table of labels, and each side's confusion matrix.

use super::data::{MatrixCell, PageLabels};
use crate::report::overview::Overview;
use crate::results::{confusion_of, labelled};
use crate::search::Evaluation;
use std::collections::{BTreeMap, BTreeSet};

const MOST_LABELS: usize = 200;

fn matrix(
    overview: &Overview,
    evaluation: &Evaluation,
    places: &[Option<usize>],
) -> Vec<MatrixCell> {
    let mut cells = BTreeMap::<[String; 2], (usize, BTreeSet<usize>)>::new();
    for one in labelled(&overview.record, evaluation) {
        let (count, rows) = cells.entry(confusion_of(&one.result)).or_default();
        *count += 1;
        rows.extend(
            overview
                .scores
                .place(one.row.cell.row)
                .and_then(|row| places[row]),
        );
    }
    let cell =
        |([expected, got], (count, rows)): ([String; 2], (usize, BTreeSet<usize>))| MatrixCell {
            expected,
            got,
            count,
            rows: rows.into_iter().collect(),
        };
    cells.into_iter().map(cell).collect()
}

pub fn of(overview: &Overview, places: &[Option<usize>]) -> PageLabels {
    let (scores, results) = (overview.breakdown().scores(), &overview.breakdown().results);
    let sides = [overview.before, Some(overview.after)]
        .into_iter()
        .zip(results);
    let sides = Vec::from_iter(sides.filter_map(|(side, results)| side.zip(results.as_ref())));
    let are_fields = overview.breakdown().by_field.is_some();
    let mut matrices = Vec::from_iter(
        sides
            .iter()
            .map(|(side, results)| (*side, matrix(overview, results, places))),
    );
    let cells = matrices.iter().flat_map(|(_, cells)| cells);
    let names = BTreeSet::from_iter(cells.flat_map(|cell| [&cell.expected, &cell.got])).len();
    let no_matrix = match overview.record.labels {
        None => {
            Some("the rows have no column of a few labels that is named as the expected answer")
        }
        Some(reader) if reader.reads_fields() => Some("the answers are fields, and not labels"),
        Some(_) if names == 0 => Some("no candidate has been scored on all of a split yet"),
        Some(_) if names > MOST_LABELS => Some("there are too many different answers to draw"),
        Some(_) => None,
    };
    if no_matrix.is_some() {
        matrices.clear();
    }
    PageLabels {
        are_fields,
        scores: scores.iter().take(MOST_LABELS).cloned().collect(),
        split: sides.first().map(|(_, results)| results.split),
        matrices,
        no_matrix,
    }
}
