//! Orizu's instruction sets: a prompt that is one of several named files, which a runner gets in a folder.

use crate::error::{Result, refuse};
use crate::json;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::path::Path;

const RESOLVED_FROM: &str = "exact_profile_version";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstructionSet {
    name: String,
    model_config: Value,
    shape: Vec<String>,
    profile_version_id: Value,
    version_number: Value,
    prompt_component_key: Option<String>,
    components: Map<String, Value>,
    pinned_components: Map<String, Value>,
}

impl InstructionSet {
    /// From the server's JSON.
    pub fn parse(given: &Value) -> Result<Self> {
        let entries = |field: &str| given[field].as_object().cloned().unwrap_or_default();
        let mut set = Self {
            name: given["name"].as_str().unwrap_or_default().into(),
            model_config: given["modelConfig"].clone(),
            shape: given["shape"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|key| json::as_text(key).into())
                .collect(),
            profile_version_id: given["profileVersionId"].clone(),
            version_number: given["versionNumber"].clone(),
            prompt_component_key: given["promptComponentKey"].as_str().map(String::from),
            components: Map::new(),
            pinned_components: entries("pinnedComponents"),
        };
        for (key, component) in entries("components") {
            match component.as_str().or(component["body"].as_str()) {
                Some(text) => set.components.insert(key, text.into()),
                None if component["repoPath"].is_string() => {
                    set.pinned_components.insert(key, component)
                }
                None => None,
            };
        }
        set.check().map(|()| set)
    }

    /// Every name that becomes part of a path must stay inside its folder.
    pub fn check(&self) -> Result<()> {
        let slug = self.slug();
        let keys = self
            .shape
            .iter()
            .chain(self.components.keys())
            .chain(self.pinned_components.keys());
        let is_safe = |name: &str| {
            !name.is_empty() && !name.starts_with('.') && name.chars().all(in_alphabet)
        };
        if let Some(name) = keys
            .chain(&self.prompt_component_key)
            .chain([&self.name, &slug])
            .find(|name| !is_safe(name))
        {
            refuse!(
                Server,
                "the instruction set has the name, key or model {name:?}, which is not a safe file name. Use only A-Z, a-z, 0-9, '.', '_' and '-', with no leading dot."
            );
        }
        let has = |key: &String| {
            self.components.contains_key(key) || self.pinned_components.contains_key(key)
        };
        if let Some(key) = self.shape.iter().find(|key| !has(key)) {
            refuse!(
                Server,
                "the instruction set {} has no component for its key \"{key}\". Add one to the profile.",
                self.name
            );
        }
        Ok(())
    }

    fn slug(&self) -> String {
        let identity = self.model_config["identity"].as_str().unwrap_or_default();
        identity
            .replace('/', "__")
            .replace(|c| !in_alphabet(c), "_")
    }

    /// The text under the prompt's own key.
    pub fn prompt_text(&self) -> Option<&str> {
        self.components
            .get(self.prompt_component_key.as_ref()?)?
            .as_str()
    }

    pub fn with_candidate(&self, text: &str) -> Self {
        let mut set = self.clone();
        if let Some(key) = &self.prompt_component_key {
            set.components.insert(key.clone(), text.into());
            set.pinned_components.shift_remove(key);
        }
        set
    }

    pub fn runner_input(&self) -> Value {
        let input = json!({
            "name": self.name,
            "model_config": self.model_config,
            "shape": self.shape,
            "prompt_component_key": self.prompt_component_key,
            "components": self.components,
        });
        self.with_pins(input, "pinned_components")
    }

    fn with_pins(&self, mut object: Value, field: &str) -> Value {
        if !self.pinned_components.is_empty() {
            object[field] = self.pinned_components.clone().into();
        }
        object
    }

    pub(super) fn write(&self, folder: &Path) -> std::io::Result<()> {
        let (root, slug, identity) = (
            folder.join(&self.name),
            self.slug(),
            &self.model_config["identity"],
        );
        let write_profile = |path: &str| -> std::io::Result<Value> {
            std::fs::create_dir_all(root.join(path))?;
            let mut files = Map::new();
            for (key, text) in &self.components {
                let file = format!("{path}/{key}.md");
                std::fs::write(root.join(&file), json::as_text(text).as_bytes())?;
                files.insert(key.clone(), file.into());
            }
            let material = json!({
                "profileVersionId": self.profile_version_id,
                "versionNumber": self.version_number,
                "modelConfigIdentity": identity,
                "resolvedFrom": RESOLVED_FROM,
                "files": files,
            });
            Ok(self.with_pins(material, "pinnedComponents"))
        };
        let manifest = json!({
            "manifestVersion": 1,
            "name": self.name,
            "shape": self.shape,
            "default": write_profile("default")?,
            "profiles": [{
                "modelConfigIdentity": identity,
                "slug": slug,
                "resolvedFrom": RESOLVED_FROM,
                "production": write_profile(&format!("profiles/{slug}"))?,
            }],
        });
        std::fs::write(root.join("manifest.json"), format!("{manifest:#}\n"))
    }
}

fn in_alphabet(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}
