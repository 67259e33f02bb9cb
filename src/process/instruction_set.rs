//! Orizu's instruction sets: a prompt as several named files, which a runner gets in a folder.

use crate::error::{Result, refuse};
use crate::json;
use crate::text::sha256;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::path::Path;

const RESOLVED_FROM: &str = "exact_profile_version";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstructionSet {
    pub name: String,
    pub model_config: Value,
    pub shape: Vec<String>,
    pub profile_version_id: Value,
    pub version_number: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_config_settings_version_id: Option<String>,
    pub prompt_component_key: Option<String>,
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
            model_config_settings_version_id: json::optional_text(
                &given["modelConfigSettingsVersionId"],
            ),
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

    /// Every component's text, in the shape's order. An error is the key of one that has none.
    pub fn texts(&self) -> std::result::Result<Vec<String>, &String> {
        let text = |key| {
            self.components
                .get(key)
                .and_then(Value::as_str)
                .filter(|_| !self.pinned_components.contains_key(key))
        };
        self.shape
            .iter()
            .map(|key| text(key).map(String::from).ok_or(key))
            .collect()
    }

    pub fn with_candidate(&self, text: &str) -> Self {
        let mut set = self.clone();
        if let Some(key) = &self.prompt_component_key {
            set.components.insert(key.clone(), text.into());
            set.pinned_components.shift_remove(key);
        }
        set
    }

    /// `texts` are in the shape's order.
    pub fn with_components(&self, texts: &[String]) -> Self {
        let texts = texts.iter().map(|text| Value::from(text.as_str()));
        Self {
            components: self.shape.iter().cloned().zip(texts).collect(),
            ..self.clone()
        }
    }

    pub fn runner_input(&self) -> Value {
        let mut input =
            json!({ "name": self.name, "model_config": self.model_config, "shape": self.shape });
        for (field, value) in [
            ("prompt_component_key", &self.prompt_component_key),
            (
                "model_config_settings_version_id",
                &self.model_config_settings_version_id,
            ),
        ] {
            if let Some(value) = value {
                input[field] = value.as_str().into();
            }
        }
        input["components"] = self.components.clone().into();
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
        let mut listed = Vec::new();
        let mut write_profile = |path: &str, about: Value| -> std::io::Result<Value> {
            std::fs::create_dir_all(root.join(path))?;
            let (mut files, mut hashes) = (Map::new(), Map::new());
            for (key, text) in BTreeMap::from_iter(&self.components) {
                let (file, text) = (format!("{path}/{key}.md"), json::as_text(text));
                std::fs::write(root.join(&file), text.as_bytes())?;
                let hash = sha256(text.as_bytes());
                listed.push(json::merged(
                    json!({ "key": key, "path": file, "syncedContentSha256": hash }),
                    about.clone(),
                ));
                files.insert(key.clone(), file.into());
                hashes.insert(key.clone(), hash.into());
            }
            let material = json!({
                "profileVersionId": self.profile_version_id,
                "versionNumber": self.version_number,
                "modelConfigIdentity": identity,
                "resolvedFrom": RESOLVED_FROM,
                "files": files,
                "syncedContentSha256": hashes,
            });
            Ok(self.with_pins(material, "pinnedComponents"))
        };
        let default = write_profile("default", json!({}))?;
        let production = write_profile(
            &format!("profiles/{slug}"),
            json!({ "modelConfig": identity }),
        )?;
        let manifest = json!({
            "manifestVersion": 1,
            "name": self.name,
            "shape": self.shape,
            "default": default,
            "profiles": [{ "modelConfigIdentity": identity, "slug": slug, "resolvedFrom": RESOLVED_FROM, "production": production }],
            "components": listed,
        });
        std::fs::write(root.join("manifest.json"), format!("{manifest:#}\n"))
    }
}

fn in_alphabet(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}
