//! A text as edits to an earlier one. That is its diff, and far shorter than the text itself.

use serde::Serialize;
use similar::{ChangeTag, TextDiff};
use std::time::Duration;
use ts_rs::TS;

#[derive(Debug, PartialEq, Serialize, TS)]
#[serde(untagged)]
pub enum Edit {
    /// Keeps this many UTF-16 units, as JS counts them, or drops them if it is negative.
    Span(isize),
    Insert(String),
}

/// For each component. After `patience` a diff settles for a coarser one.
pub fn between(old: &[String], new: &[String], patience: Duration) -> Vec<Vec<Edit>> {
    let old_of = |component: usize| old.get(component).map_or("", String::as_str);
    new.iter()
        .enumerate()
        .map(|(component, text)| of_text(old_of(component), text, patience))
        .collect()
}

fn of_text(old: &str, new: &str, patience: Duration) -> Vec<Edit> {
    let mut edits = Vec::new();
    let diff = TextDiff::configure()
        .timeout(patience)
        .diff_unicode_words(old, new);
    for change in diff.iter_all_changes() {
        let units = change.value().encode_utf16().count() as isize;
        match (change.tag(), edits.last_mut()) {
            (ChangeTag::Equal, Some(Edit::Span(kept))) if *kept > 0 => *kept += units,
            (ChangeTag::Equal, _) => edits.push(Edit::Span(units)),
            (ChangeTag::Delete, Some(Edit::Span(dropped))) if *dropped < 0 => *dropped -= units,
            (ChangeTag::Delete, _) => edits.push(Edit::Span(-units)),
            (ChangeTag::Insert, Some(Edit::Insert(text))) => *text += change.value(),
            (ChangeTag::Insert, _) => edits.push(Edit::Insert(change.value().into())),
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Rng;

    #[test]
    fn the_edits_give_the_new_text_exactly() {
        let (mut rng, pieces) = (
            Rng::new(0),
            ["a", "word", " ", "\r\n", "😀", "é", "問", ".\t"],
        );
        let mut text = || -> String { (0..rng.index(30)).map(|_| pieces[rng.index(8)]).collect() };
        for patience in [Duration::ZERO, Duration::from_secs(1)].repeat(200) {
            let (old, new) = (text(), text());
            let (mut units, mut rebuilt) = (old.encode_utf16(), Vec::new());
            for edit in of_text(&old, &new, patience) {
                match edit {
                    Edit::Span(kept @ 0..) => rebuilt.extend(units.by_ref().take(kept as usize)),
                    Edit::Span(dropped) => drop(units.nth(dropped.unsigned_abs() - 1)),
                    Edit::Insert(text) => rebuilt.extend(text.encode_utf16()),
                }
            }
            assert_eq!(String::from_utf16(&rebuilt).unwrap(), new);
        }
    }
}
