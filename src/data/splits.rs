//! The train, validation and test rows of a run.

use super::groups::{Grouping, Key};
use super::{Row, Rows};
use crate::error::{Result, refuse};
use crate::flag::{DATASET, GROUP_BY, INPUT_FIELD, SPLIT};
use crate::search::{RowId, Split};
use crate::text::count;
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

const ONE_TASK: &str = "task";

/// The relative sizes of train, validation and test.
#[derive(Clone, Copy, Debug)]
pub struct Shares([f64; 3]);

impl Default for Shares {
    fn default() -> Self {
        Self([60.0, 20.0, 20.0])
    }
}

impl std::fmt::Display for Shares {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0.map(|share| share.to_string()).join(","))
    }
}

impl Shares {
    /// `None` unless there are two or three, and train and validation get some.
    pub fn new(shares: &[f64]) -> Option<Self> {
        let shares = match *shares {
            [train, validation] => [train, validation, 0.0],
            _ => shares.try_into().ok()?,
        };
        let are_valid = shares.iter().all(|share| (0.0..1e12).contains(share));
        (are_valid && shares[0] > 0.0 && shares[1] > 0.0).then_some(Self(shares))
    }

    pub fn without_test(self) -> Self {
        Self([self.0[0], self.0[1], 0.0])
    }
}

#[derive(Clone, Default)]
pub struct Dataset {
    pub train: Rows,
    pub validation: Rows,
    pub test: Rows,
    pub grouping: Grouping,
    /// How many rows were taken out of `test`, because the search could learn from them.
    pub left_out: usize,
    /// Test rows that have no expected answer, since the model that was to give it failed.
    pub unanswered: usize,
}

impl Dataset {
    /// Stratified, if `label_field` holds labels.
    pub fn deal(
        rows: Rows,
        Shares(shares): Shares,
        seed: i128,
        label_field: &str,
        grouping: &Grouping,
    ) -> Result<[Rows; 3]> {
        let mut seen = HashSet::new();
        if let Some(row) = rows.iter().find(|row| !seen.insert(&row.id)) {
            refuse!(
                InvalidData,
                "two rows of {DATASET} have the id \"{}\". Give each its own id.",
                row.id
            );
        }
        let groups = grouping.dealing_keys(&rows);
        if let Some(column) = grouping
            .doubtful_column(&rows, &groups)
            .filter(|_| shares[2] > 0.0)
        {
            refuse!(
                InvalidData,
                "many rows of {DATASET} have the same \"{column}\" and differ in other columns, so it is unclear which rows are copies. Name the column that is the input with {INPUT_FIELD}, or one whose rows belong together with {GROUP_BY}."
            );
        }
        let one_label = || vec![String::new(); rows.len()];
        let fills_all =
            |dealt: &Vec<usize>| (0..3).all(|split| shares[split] == 0.0 || dealt.contains(&split));
        let labelings = super::labels(&rows, label_field)
            .into_iter()
            .chain([one_label()]);
        let Some(dealt) = labelings
            .map(|labels| super::deal::deal(&groups, &labels, shares, seed))
            .find(fills_all)
        else {
            let groups = groups.iter().collect::<HashSet<_>>().len();
            if groups == rows.len() {
                refuse!(
                    InvalidData,
                    "{DATASET} has {}, too few to split. Add rows, or change {SPLIT}.",
                    count(groups, "row")
                );
            }
            refuse!(
                InvalidData,
                "rows with the same {} stay in one split, and the {} rows have only {} ({}). Add rows that differ, or name another column with {INPUT_FIELD} or {GROUP_BY}.",
                grouping.described(),
                rows.len(),
                count(groups, "value"),
                grouping.example(&rows[0])
            );
        };
        let mut splits: [Rows; 3] = Default::default();
        rows.into_iter()
            .zip(dealt)
            .for_each(|(row, split)| splits[split].push(row));
        Ok(splits)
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

    /// Every row, with the name of its split.
    pub fn all_rows(&self) -> impl Iterator<Item = (&'static str, &Row)> {
        self.named()
            .into_iter()
            .flat_map(|(split, rows)| rows.iter().map(move |row| (split, &**row)))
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

    /// The inputs and the groups of these rows.
    fn keys<'a>(&self, rows: impl IntoIterator<Item = &'a Arc<Row>>) -> HashSet<Key> {
        let both = |row: &Arc<Row>| [self.grouping.input(row), self.grouping.group(row)];
        rows.into_iter().flat_map(both).collect()
    }

    fn is_among(&self, row: &Row, keys: &HashSet<Key>) -> bool {
        keys.contains(&self.grouping.input(row)) || keys.contains(&self.grouping.group(row))
    }

    /// The validation rows that the reflector may see as train rows.
    pub fn validation_rows_in_train(&self) -> Vec<&Row> {
        let train = self.keys(&self.train);
        let rows = self.validation.iter().map(|row| &**row);
        rows.filter(|row| self.is_among(row, &train)).collect()
    }

    /// For each row of a split, the first one of its group.
    pub fn groups(&self, split: Split) -> Vec<usize> {
        let mut first = HashMap::new();
        let group = |(index, row): (usize, &Arc<Row>)| {
            *first.entry(self.grouping.group(row)).or_insert(index)
        };
        self.rows(split).iter().enumerate().map(group).collect()
    }

    /// For each test row, the first one of its group. `None` if train or validation has its input or
    /// its group, so that it proves nothing.
    pub fn test_groups(&self) -> Vec<Option<usize>> {
        if self.test.is_empty() {
            return Vec::new();
        }
        let searched = self.keys(self.train.iter().chain(&self.validation));
        let rows = self.test.iter().zip(self.groups(Split::Test));
        rows.map(|(row, group)| (!self.is_among(row, &searched)).then_some(group))
            .collect()
    }

    /// Takes out the test rows that prove nothing, so that they are not paid for, and gives them.
    pub fn leave_out_seen_test_rows(&mut self) -> Rows {
        let mut groups = self.test_groups().into_iter();
        let seen: Rows = self
            .test
            .extract_if(.., |_| groups.next() == Some(None))
            .collect();
        self.left_out = seen.len();
        seen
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
