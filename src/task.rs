//! What is being optimized, and what runners are told about it. A local run has the same shape with null ids.

use crate::process::InstructionSet;
use crate::prompt::{EXAMPLES, Prompt};
use crate::search::{Direction, join};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The name of the one component of a plain text.
pub const PLAIN_TEXT: &str = "prompt";

/// A prompt as the server describes it. This is also the format of `prompt_context.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PromptVersion {
    pub body: Option<String>,
    pub body_kind: String,
    pub provider_settings: Value,
    pub prompt_version_id: Option<String>,
    pub runner_version_id: Option<String>,
    pub prompt_id: Option<String>,
    pub scorer_version_id: Option<String>,
    pub metric_key: Option<String>,
    pub higher_is_better: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instruction_set: Option<InstructionSet>,
}

impl PromptVersion {
    pub fn local(body: String, model: Option<&str>) -> Self {
        Self {
            body: Some(body),
            body_kind: "text".into(),
            provider_settings: model.map_or(json!({}), |model| json!({ "model": model })),
            prompt_version_id: None,
            runner_version_id: None,
            prompt_id: None,
            scorer_version_id: None,
            metric_key: None,
            higher_is_better: true,
            instruction_set: None,
        }
    }

    pub fn model(&self) -> &Value {
        &self.provider_settings["model"]
    }
}

#[derive(Clone, Debug)]
pub struct Task {
    pub run_id: String,
    pub prompt: PromptVersion,
    pub scorer: PromptVersion,
    /// The components' names, unless the candidate is a plain text.
    pub components: Option<Vec<String>>,
    /// The components are those of a chat.
    pub is_chat: bool,
    /// A system turn that all conversations share gives way to the candidate.
    pub replaces_old_prompt: bool,
    /// Under the `flat_row` contract, the field of the scorer's row that holds the output.
    pub flat_row_field: Option<String>,
    /// Scores are kept as the scorer gives them.
    pub unbounded: bool,
    /// The train rows are the validation rows: the aim is to solve those, and not others like them.
    pub fixed_tasks: bool,
    /// The seed is a profile of `prompt`'s instruction set.
    pub is_profile: bool,
}

impl Task {
    /// A plain text, with scores from 0 to 1, and no id yet.
    pub fn plain(prompt: PromptVersion, scorer: PromptVersion) -> Self {
        Self {
            run_id: String::new(),
            prompt,
            scorer,
            components: None,
            is_chat: false,
            replaces_old_prompt: true,
            flat_row_field: None,
            unbounded: false,
            fixed_tasks: false,
            is_profile: false,
        }
    }

    pub fn direction(&self) -> Direction {
        Direction::new(self.scorer.higher_is_better, self.unbounded)
    }

    pub fn component_name(&self, component: usize) -> &str {
        self.components
            .as_ref()
            .and_then(|names| names.get(component))
            .map_or(PLAIN_TEXT, String::as_str)
    }

    /// A plain text keeps its name when it is made a chat.
    pub fn place_of(&self, name: &str) -> Option<usize> {
        let Some(names) = &self.components else {
            let key = self
                .prompt
                .instruction_set
                .as_ref()
                .and_then(|set| set.prompt_component_key.as_deref());
            return (name == PLAIN_TEXT || Some(name) == key).then_some(0);
        };
        let is_plain_text =
            |known: &String| self.is_chat && name == PLAIN_TEXT && known != EXAMPLES;
        names
            .iter()
            .position(|known| known == name || is_plain_text(known))
    }

    /// The candidate is all of an instruction set's components, and they are several.
    pub fn is_whole_set(&self) -> bool {
        self.is_profile && self.components.is_some()
    }

    /// The instruction set as this candidate makes it.
    pub fn instruction_set_with(&self, texts: &[String]) -> Option<InstructionSet> {
        let set = self.prompt.instruction_set.as_ref()?;
        Some(if self.is_whole_set() {
            set.with_components(texts)
        } else {
            set.with_candidate(&join(texts))
        })
    }

    /// The places of the components that a runner says it ran. An error is the rest of a sentence about the runner.
    pub fn components_named(&self, names: &Value) -> Result<Vec<usize>, String> {
        let known = Vec::from_iter(
            (0..self.components.as_ref().map_or(1, Vec::len)).map(|at| self.component_name(at)),
        );
        let place = |name: &Value| {
            let place = known.iter().position(|known| name == known);
            place.ok_or(format!(
                "says that it ran {name}, which is not a component. They are: {}",
                known.join(", ")
            ))
        };
        match names {
            Value::Null => Ok(Vec::new()),
            Value::Array(names) => names.iter().map(place).collect(),
            only => place(only).map(|place| vec![place]),
        }
    }

    pub fn named_texts(&self, texts: &[String]) -> Option<Value> {
        Some(
            self.components
                .as_ref()?
                .iter()
                .cloned()
                .zip(texts.iter().cloned())
                .collect(),
        )
    }

    pub fn prompt_with(&self, texts: &[String]) -> Prompt {
        Prompt {
            names: self.components.clone(),
            texts: texts.into(),
            is_chat: self.is_chat,
            expressions: Vec::new(),
        }
    }

    /// A candidate as one text, which works as a `--prompt`.
    pub fn candidate_text(&self, texts: &[String]) -> String {
        if self.is_chat {
            format!("{:#}", self.candidate_value(texts))
        } else {
            join(texts)
        }
    }

    /// A candidate in the form that the seed was given in.
    pub fn candidate_value(&self, texts: &[String]) -> Value {
        if let Some(names) = self.components.as_ref().filter(|_| self.is_chat) {
            return crate::json::to_value(crate::prompt::turns(names, texts));
        }
        self.named_texts(texts)
            .unwrap_or_else(|| join(texts).into())
    }
}
