//! The train, validation and test rows of a run.

use super::{Row, Rows};
use crate::error::{Result, refuse};
use crate::search::{Rng, RowId, Split};
use crate::text::count;
use crate::warnings::Warnings;
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

const ONE_TASK: &str = "task";

/// The relative sizes of train, validation and test.
#[derive(Clone, Copy, Debug)]
pub struct Shares([f64; 3]);

impl Shares {
    pub fn parse(text: &str) -> Result<Self> {
        let parts = text
            .split([',', '/', ':'])
            .map(|part| part.trim().trim_end_matches('%').parse::<f64>().ok());
        let parts: Option<Vec<f64>> = parts
            .map(|share| share.filter(|share| (0.0..1e12).contains(share)))
            .collect();
        match *parts.unwrap_or_default() {
            [train, validation] if train > 0.0 && validation > 0.0 => {
                Ok(Self([train, validation, 0.0]))
            }
            [train, validation, test] if train > 0.0 && validation > 0.0 => {
                Ok(Self([train, validation, test]))
            }
            _ => refuse!(
                InvalidOption,
                "--split takes the shares of train, validation and test, such as 60,20,20, not \"{text}\"."
            ),
        }
    }

    pub fn without_test(self) -> Self {
        Self([self.0[0], self.0[1], 0.0])
    }
}

/// The same for rows that differ only in their id, or in the order of their fields.
fn content_hash(row: &Row, hasher: &RandomState) -> u64 {
    match &row.value {
        Value::Object(fields) if fields.len() > 1 => {
            let others = fields.iter().filter(|(name, _)| *name != "id");
            others.fold(0, |sum, field| sum.wrapping_add(hasher.hash_one(field)))
        }
        other => hasher.hash_one(other),
    }
}

#[derive(Default)]
pub struct Dataset {
    pub train: Rows,
    pub validation: Rows,
    pub test: Rows,
}

impl Dataset {
    /// Stratified, if `label_field` holds labels.
    pub fn dealt(
        rows: Rows,
        Shares(shares): Shares,
        seed: i128,
        label_field: &str,
    ) -> Result<Self> {
        let mut seen = HashSet::new();
        if let Some(row) = rows.iter().find(|row| !seen.insert(&row.id)) {
            refuse!(
                InvalidData,
                "two rows of --dataset have the id \"{}\". Give each its own id.",
                row.id
            );
        }
        let one_label = || vec![String::new(); rows.len()];
        let fills_all =
            |dealt: &Vec<usize>| (0..3).all(|split| shares[split] == 0.0 || dealt.contains(&split));
        let labelings = super::labels(&rows, label_field)
            .into_iter()
            .chain([one_label()]);
        let Some(dealt) = labelings
            .map(|labels| super::deal::deal(&labels, shares, seed))
            .find(fills_all)
        else {
            refuse!(
                InvalidData,
                "--dataset has {}, too few to split. Add rows, or change --split.",
                count(rows.len(), "row")
            );
        };
        let mut splits: [Rows; 3] = Default::default();
        rows.into_iter()
            .zip(dealt)
            .for_each(|(row, split)| splits[split].push(row));
        let [train, validation, test] = splits;
        Ok(Self {
            train,
            validation,
            test,
        })
    }

    /// The split of `--compat`, and of runs that began with a version 1 journal.
    pub fn shuffled(mut rows: Rows, Shares(shares): Shares, seed: i128) -> Result<Self> {
        let size = |share: f64| {
            ((rows.len() as f64 * share / shares.iter().sum::<f64>()).round() as usize).max(1)
        };
        let (validation, test) = (
            size(shares[1]),
            if shares[2] > 0.0 { size(shares[2]) } else { 0 },
        );
        if rows.len() <= validation + test {
            refuse!(
                InvalidData,
                "--dataset has {}, too few to split. Add rows, or change --split.",
                count(rows.len(), "row")
            );
        }
        Rng::new(seed).shuffle(&mut rows);
        let test = rows.split_off(rows.len() - test);
        let validation = rows.split_off(rows.len() - validation);
        Ok(Self {
            train: rows,
            validation,
            test,
        })
    }

    /// What stands in for the rows when there are none.
    pub fn one_task() -> Rows {
        vec![Row::new(
            ONE_TASK.into(),
            Value::Object(Default::default()),
            None,
        )]
    }

    pub fn is_one_task(&self) -> bool {
        let rows = if self.train.is_empty() {
            &self.test
        } else {
            &self.train
        };
        matches!(&rows[..], [row] if row.id == ONE_TASK && row.value.as_object().is_some_and(|fields| fields.is_empty()))
    }

    pub fn rows(&self, split: Split) -> &Rows {
        match split {
            Split::Train => &self.train,
            Split::Validation => &self.validation,
            Split::Test => &self.test,
        }
    }

    pub fn row(&self, row: RowId) -> &Arc<Row> {
        &self.rows(row.split)[row.index]
    }

    pub fn named(&self) -> [(&'static str, &Rows); 3] {
        [
            ("train", &self.train),
            ("validation", &self.validation),
            ("test", &self.test),
        ]
    }

    /// `sources` says where each split came from, as a flag or a file.
    pub fn check(&self, sources: &[String; 3]) -> Result<()> {
        for ((name, rows), source) in self.named().into_iter().zip(sources) {
            if rows.is_empty() && !source.is_empty() {
                refuse!(
                    InvalidData,
                    "the {name} split ({source}) has no rows. Add some, or choose another."
                );
            }
            let mut seen = HashSet::new();
            if let Some(row) = rows.iter().find(|row| !seen.insert(&row.id)) {
                refuse!(
                    InvalidData,
                    "two rows of the {name} split ({source}) have the id \"{}\". Give each its own id.",
                    row.id
                );
            }
        }
        Ok(())
    }

    /// A row in two splits makes the later split's score look better than it is.
    pub fn warn_of_shared_rows(&self, warnings: &Warnings) {
        let hasher = RandomState::new();
        let content = |row: &Row| content_hash(row, &hasher);
        let mut earlier: Vec<(&str, HashMap<u64, &str>)> = Vec::new();
        for (name, rows) in self.named() {
            let contents: HashMap<u64, &str> = rows
                .iter()
                .map(|row| (content(row), row.id.as_str()))
                .collect();
            for (other, seen) in &earlier {
                let shared = || {
                    contents
                        .iter()
                        .filter(|(content, _)| seen.contains_key(content))
                        .map(|(_, id)| id)
                };
                if let Some(id) = shared().min() {
                    let rows = count(shared().count(), "row");
                    warnings.add(format!(
                        "the {other} and {name} splits share {rows} (such as {name} row {id}), which flatters the {name} score."
                    ));
                }
            }
            earlier.push((name, contents));
        }
    }

    /// For each test row, the first one with the same content.
    pub fn test_originals(&self) -> Vec<usize> {
        let (hasher, mut first) = (RandomState::new(), HashMap::new());
        let rows = self.test.iter().enumerate();
        rows.map(|(index, row)| *first.entry(content_hash(row, &hasher)).or_insert(index))
            .collect()
    }

    /// Changes if any row, id or order does.
    pub fn fingerprint(&self) -> [String; 3] {
        self.named().map(|(_, rows)| {
            let mut hash = Sha256::new();
            rows.iter()
                .for_each(|row| hash.update(serde_json::to_vec(row).unwrap_or_default()));
            hex::encode(hash.finalize())
        })
    }
}
