//! The rows that worked examples come from, in either search.

use super::iteration_rng;
use crate::search::{CandidateId, Edit, Mutation, View, label_count};

/// The train rows that a reflector reads for a first set of examples: this many, or so many of each label.
const SAMPLE_ROWS: usize = 48;
const ROWS_PER_LABEL: usize = 3;
const MOST_SAMPLE_ROWS: usize = 150;
/// A later edit goes by these many of the parent's mistakes, and a smaller sample.
const MISTAKES: usize = 12;
const LATER_SHARE: usize = 3;

fn has_examples(view: View, candidate: CandidateId) -> bool {
    let found = view
        .rules
        .example_place()
        .zip(view.lineage.candidate(candidate));
    found.is_some_and(|(place, candidate)| {
        !place.split(&candidate.texts[place.component]).1.is_empty()
    })
}

/// Whether there are train rows to try as they are.
pub fn may_copy_rows(view: View) -> bool {
    view.rules
        .examples
        .as_ref()
        .is_some_and(|rules| !rules.copied.is_empty())
}

/// The parent's latest mistakes come first, and then rows of every label.
pub fn sample(view: View, parent: CandidateId, edit: Edit) -> Vec<usize> {
    let rules = match (edit, &view.rules.examples) {
        (Edit::CopiedRows, Some(rules)) => {
            return rules.copied.iter().map(|(row, _)| *row).collect();
        }
        (Edit::Examples, Some(rules)) if rules.rows_have_answers => view.rules,
        _ => return Vec::new(),
    };
    let labels = label_count(&rules.train_labels);
    let mut size = (ROWS_PER_LABEL * labels).clamp(SAMPLE_ROWS, MOST_SAMPLE_ROWS);
    if has_examples(view, parent) {
        size /= LATER_SHARE;
    }
    let mistakes = view.evidence.mistakes(parent).iter().rev().take(MISTAKES);
    let mut sample = Vec::from_iter(mistakes.map(|cell| cell.row.index));
    let mut rows = Vec::from_iter((0..rules.train_rows).filter(|row| !sample.contains(row)));
    iteration_rng(view).shuffle(&mut rows);
    sample.extend(rules.across_labels(rows).into_iter().take(size));
    sample.retain(|row| !view.evidence.refused_rows.contains(row));
    sample
}

/// The child's texts, if the edit is to copy rows.
pub fn with_copied_rows(view: View, mutation: &Mutation) -> Option<Vec<String>> {
    let rules = view
        .rules
        .examples
        .as_ref()
        .filter(|_| mutation.edit == Edit::CopiedRows)?;
    let (place, parent) = (rules.place, view.lineage.candidate(mutation.parent)?);
    let (mut texts, _) = place.take(&parent.texts);
    let examples = Vec::from_iter(rules.copied.iter().map(|(_, example)| example.clone()));
    texts[place.component] = place.join(&texts[place.component], &examples);
    Some(texts)
}
