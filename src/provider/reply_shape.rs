//! A JSON schema and tools for a task model: read in any API's form, and sent in that of its own.

use super::service::Api;
use super::{Model, Transport};
use crate::json;
use serde_json::{Map, Value, json};

#[derive(Clone, Debug)]
pub struct Schema {
    pub value: Value,
    /// Its wrapper says `"strict": false`.
    is_lax: bool,
}

const TYPES: [&str; 7] = [
    "object", "array", "string", "number", "integer", "boolean", "null",
];

/// Each has a `name` and `parameters`, and perhaps a `description` and `strict`.
#[derive(Clone, Debug)]
pub struct Tools(pub Vec<Value>);

impl Schema {
    /// It may be inside a request's `response_format`. An error is the rest of a sentence about the option.
    pub fn new(mut value: Value) -> Result<Self, String> {
        let mut is_lax = false;
        for wrapper in ["response_format", "format", "json_schema", "schema"] {
            if value[wrapper].is_object() {
                is_lax |= value["strict"] == false;
                value = value[wrapper].take();
            }
        }
        let keywords = [
            "type",
            "properties",
            "$ref",
            "anyOf",
            "oneOf",
            "allOf",
            "enum",
        ];
        if let Some(kind) = value["type"].as_str().filter(|kind| !TYPES.contains(kind)) {
            return Err(format!(
                "must be a JSON schema, and no schema has the type {kind:?}. The usual one is \"object\""
            ));
        }
        if keywords.iter().all(|keyword| value.get(keyword).is_none()) {
            return Err(r#"must be a JSON schema, such as {"type": "object", "properties": {…}}, and not an example of a reply"#.into());
        }
        Ok(Self { value, is_lax })
    }
}

impl Tools {
    /// As OpenAI, Anthropic or MCP lists them. An error is the rest of a sentence about the option.
    pub fn new(value: Value) -> Result<Self, String> {
        let listed = value.get("tools").unwrap_or(&value);
        let listed = listed
            .as_array()
            .map_or(std::slice::from_ref(listed), Vec::as_slice);
        let mut tools: Vec<Value> = Vec::new();
        for (nth, given) in (1..).zip(listed) {
            let function = given.get("function").unwrap_or(given);
            let is_function = given
                .get("type")
                .is_none_or(|kind| kind == "function" || kind == "custom");
            let Some(name) = function["name"].as_str().filter(|_| is_function) else {
                return Err(format!(
                    "must list functions, each with a \"name\", and number {nth} is none"
                ));
            };
            if tools.iter().any(|earlier| earlier["name"] == name) {
                return Err(format!("has two tools with the name {name:?}"));
            }
            let none = json!({ "type": "object", "properties": {} });
            let mut parameters = ["parameters", "input_schema", "inputSchema"]
                .iter()
                .filter_map(|key| function.get(key));
            let mut tool =
                json!({ "name": name, "parameters": parameters.next().unwrap_or(&none) });
            for key in ["description", "strict"] {
                if let Some(value) = function.get(key) {
                    tool[key] = value.clone();
                }
            }
            tools.push(tool);
        }
        if tools.is_empty() {
            return Err("lists no tool".into());
        }
        Ok(Self(tools))
    }
}

/// Calls `visit` on every schema of an object, however deep.
fn for_each_object(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(keywords) = schema else {
        return;
    };
    if keywords.get("type").is_some_and(|kind| kind == "object")
        || keywords.contains_key("properties")
    {
        visit(keywords);
    }
    for (keyword, value) in keywords {
        let inner = match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().collect()
            }
            ("items", one) => vec![one],
            _ => Vec::new(),
        };
        inner
            .into_iter()
            .for_each(|inner| for_each_object(inner, visit));
    }
}

/// OpenAI refuses to be strict unless it is an object, and every object requires all of its fields and allows no others.
fn can_be_strict(schema: &Value) -> bool {
    let mut can = schema["type"] == "object";
    for_each_object(&mut schema.clone(), &mut |object| {
        let object = Value::Object(object.clone());
        let is_required = |name: &String| {
            object["required"]
                .as_array()
                .is_some_and(|all| all.contains(&json!(name)))
        };
        let mut names = object["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys);
        can &= object["additionalProperties"] == false && names.all(is_required);
    });
    can
}

/// Anthropic requires each object to say that it has no other fields. One that names none would then have to be empty.
fn closed(schema: &Value) -> Value {
    let mut schema = schema.clone();
    for_each_object(&mut schema, &mut |object| {
        if object.contains_key("properties") {
            object.entry("additionalProperties").or_insert(false.into());
        }
    });
    schema
}

fn with_parameters_as(name: &str, tool: &Value) -> Value {
    let mut tool = tool.clone();
    tool[name] = tool
        .as_object_mut()
        .and_then(|fields| fields.shift_remove("parameters"))
        .into();
    tool
}

impl Model {
    /// `None` for a model object.
    fn api(&self) -> Option<Api> {
        match &self.transport {
            Transport::Http(service) => Some(service.api),
            Transport::Hosted(_) => None,
        }
    }

    /// Its settings, with a request for a reply that follows `schema`.
    pub(super) fn settings_with(&self, schema: &Value, is_lax: bool) -> Map<String, Value> {
        let strict = !is_lax && can_be_strict(schema);
        let named = json!({ "name": "reply", "strict": strict, "schema": schema });
        let (field, format) = match self.api() {
            None => (
                "responseFormat",
                json!({ "type": "json", "schema": schema }),
            ),
            Some(Api::Messages) => (
                "output_config",
                json!({ "format": { "type": "json_schema", "schema": closed(schema) } }),
            ),
            Some(Api::Responses) => (
                "text",
                json!({ "format": json::merged(json!({ "type": "json_schema" }), named) }),
            ),
            Some(Api::Chat | Api::Ollama) => (
                "response_format",
                json!({ "type": "json_schema", "json_schema": named }),
            ),
        };
        // The field may have the user's settings too, such as an effort, and those win.
        let mut settings = self.settings.clone();
        let given = settings.shift_remove(field).unwrap_or_default();
        settings.insert(field.into(), json::merged(format, given));
        settings
    }

    /// The same model, which sends these with every request.
    pub fn shaped(mut self, schema: Option<&Schema>, tools: Option<&Tools>) -> Self {
        if let Some(schema) = schema {
            self.settings = self.settings_with(&schema.value, schema.is_lax);
        }
        let function = || json!({ "type": "function" });
        let in_own_form = |tool: &Value| match self.api() {
            None => json::merged(function(), with_parameters_as("inputSchema", tool)),
            Some(Api::Messages) => with_parameters_as("input_schema", tool),
            // This API is strict unless it is told otherwise.
            Some(Api::Responses) => {
                json::merged(json!({ "type": "function", "strict": false }), tool.clone())
            }
            Some(Api::Chat | Api::Ollama) => json::merged(function(), json!({ "function": tool })),
        };
        if let Some(Tools(tools)) = tools {
            let tools = tools.iter().map(in_own_form).collect();
            self.settings.insert("tools".into(), tools);
        }
        self
    }
}
