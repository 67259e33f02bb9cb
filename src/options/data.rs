//! The options that name the prompt, the rows and their columns.

use super::values::Parsed;
use super::{CHANGEABLE, heading};
use crate::data::groups::{Grouping, likely_input_columns};
use crate::data::path::lookup;
use crate::data::{Dataset, Row, Shares, USUAL_EXPECTED_FIELD};
use crate::evaluate::{BuiltInScorer, LabelReader, PromptTemplate, placeholders};
use crate::prompt::Prompt;
use crate::search::{Direction, join};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::DATA)]
pub struct DataOptions {
    /// Your prompt: a text, a chat file, or FILE.ts#NAME for a string in code. Repeat it as NAME=FILE for several texts that work together
    #[arg(long = "prompt", value_name = "[NAME=]FILE")]
    pub prompt_files: Vec<String>,
    #[arg(skip)]
    pub seed_candidate: Option<Prompt>,
    /// The rows, as CSV, TSV, xlsx, JSON Lines or JSON. A run splits them three ways
    #[arg(long, value_name = "FILE", group = CHANGEABLE)]
    pub dataset: Option<PathBuf>,
    /// The sheet to read, if a workbook has several
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::DATA)]
pub struct SplitOptions {
    #[arg(long, value_name = "T,V,T",
        help = format!("The shares of --dataset for train, validation and test [default: {}]", Shares::default()))]
    pub split: Option<Parsed<Shares>>,
    /// Rows that the reflector learns from
    #[arg(long = "train", value_name = "FILE", group = CHANGEABLE)]
    pub trainset: Option<PathBuf>,
    /// Rows that candidates are ranked on
    #[arg(long = "val", value_name = "FILE", group = CHANGEABLE)]
    pub valset: Option<PathBuf>,
    /// Rows that the seed and the winner are compared on at the end, outside the budget
    #[arg(long = "test", value_name = "FILE", group = CHANGEABLE)]
    pub testset: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = heading::DATA)]
pub struct Columns {
    /// The column sent as the user's message, when the prompt has no {{field}}
    #[arg(long, value_name = "COLUMN")]
    pub input_field: Option<String>,
    /// The column with the right answer. The task model never sees it
    #[arg(long, value_name = "COLUMN")]
    pub expected_field: Option<String>,
    /// A column with the paths of image files, which are sent as images. Repeatable
    #[arg(long = "image-field", value_name = "COLUMN")]
    pub image_fields: Vec<String>,
    /// Keep the rows that share this column's value in one split, such as a customer's or a conversation's
    #[arg(long, value_name = "COLUMN")]
    pub group_by: Option<String>,
    /// Do not take a conversation's final assistant turn as the expected answer. No model then sees that turn
    #[arg(long)]
    pub ignore_final_turns: bool,
    /// The column with outputs that you already have. They are graded as they are, with no task model
    #[arg(long, value_name = "COLUMN")]
    pub output_field: Option<String>,
    /// The column with a person's verdict on each of those: yes or no, or a rating. The judge is scored against it
    #[arg(long, value_name = "COLUMN")]
    pub human_field: Option<String>,
    /// A column with that person's reasons, which the reflector sees and the judge does not. Repeatable
    #[arg(long = "reason-field", value_name = "COLUMN")]
    pub reason_fields: Vec<String>,
}

impl Columns {
    /// The column with the right answer, named or not.
    pub fn expected(&self) -> &str {
        let named = self.human_field.as_ref().or(self.expected_field.as_ref());
        named.map_or(USUAL_EXPECTED_FIELD, String::as_str)
    }

    /// The columns that a person filled in.
    pub fn persons(&self) -> Vec<String> {
        self.human_field
            .iter()
            .chain(&self.reason_fields)
            .cloned()
            .collect()
    }

    /// `None` unless the answers are labels or JSON fields.
    pub fn label_reader(
        &self,
        data: &Dataset,
        scorer: Option<BuiltInScorer>,
        direction: Direction,
    ) -> Option<LabelReader> {
        match &self.human_field {
            Some(field) => Some(LabelReader::of_verdicts(field)),
            None => LabelReader::new(data, self.expected(), scorer, direction),
        }
    }

    /// The columns that the options name, and those that `template`, the prompt of a task model, names.
    pub fn wanted(&self, template: Option<&[String]>) -> Vec<String> {
        let named = [
            &self.expected_field,
            &self.input_field,
            &self.group_by,
            &self.output_field,
            &self.human_field,
        ];
        let mut wanted = Vec::from_iter(
            named
                .into_iter()
                .flatten()
                .chain(&self.image_fields)
                .chain(&self.reason_fields)
                .cloned(),
        );
        if let Some(text) = template.map(join)
            && !text.contains("{%")
        {
            wanted.extend(placeholders(&text).map(|(_, name)| name.into()));
        }
        wanted
    }

    /// Which rows count as one. A row's input is what the options name, and what `template`, the
    /// prompt of a task model, is filled with.
    pub fn grouping(&self, template: Option<&[String]>, rows: &[&Row]) -> Grouping {
        let mut input_columns = Vec::from_iter(self.input_field.clone());
        if let Some(texts) = template {
            let has = |column: &str| rows.iter().any(|row| lookup(&row.value, column).is_some());
            input_columns.extend(PromptTemplate::of(&join(texts), has).0.fields);
        }
        let is_guessed = input_columns.is_empty();
        if is_guessed {
            input_columns = likely_input_columns(rows, self.expected());
            input_columns.retain(|column| !self.reason_fields.contains(column));
            // Logs repeat stock replies, and have several replies to one input.
            if input_columns.len() > 1 {
                input_columns.retain(|column| self.output_field.as_ref() != Some(column));
            }
        }
        input_columns.extend(self.image_fields.iter().cloned());
        input_columns.sort();
        input_columns.dedup();
        Grouping {
            input_columns,
            is_guessed: is_guessed && template.is_none(),
            group_by: self.group_by.clone(),
        }
    }
}
