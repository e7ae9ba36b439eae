//! Generates the JSON Schema of model files from the systems' `Config` types.

use serde_json::{Map, Value, json};

use super::{SchemaNode, expect};
use crate::harness::{Registry, SystemPlugin};

impl Registry {
    /// Returns the schema for editors. Every scalar also accepts a sweep.
    pub fn build_model_schema(&self) -> Value {
        let names: Vec<_> = self.systems.iter().map(|system| system.name).collect();
        let build_case = |system: &SystemPlugin| {
            json!({
                "if": {"required": ["system"], "properties": {"system": {"const": system.name}}},
                "then": build_system_schema(system),
            })
        };
        json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "rollcheck model",
            "type": "object",
            "required": ["system"],
            "properties": {"system": {"description": "The system to check.", "enum": names}},
            "allOf": self.systems.iter().map(build_case).collect::<Vec<_>>(),
            "definitions": {
                "range": {
                    "description": "An inclusive integer range, such as 1..6.",
                    "type": "string",
                    "pattern": r"^ *[0-9]+ *\.\. *[0-9]+ *$",
                },
            },
        })
    }

    /// Returns the top-level model keys of each system, in registry order.
    pub fn get_keys_by_system(&self) -> &[Vec<String>] {
        let list_keys = |system| {
            let schema = build_system_schema(system);
            let keys = SchemaNode(&schema).list_properties().into_iter();
            keys.map(|(key, _)| key.to_owned()).collect()
        };
        let collect_keys = || self.systems.iter().map(list_keys).collect();
        self.model_keys.get_or_init(collect_keys)
    }
}

fn build_system_schema(system: &SystemPlugin) -> Value {
    let mut schema = (system.schema)();
    let planners = system.list_primary_planners();
    if let Some(default) = planners.first() {
        let description = "The built-in planner to check.";
        schema["properties"]["planner"] =
            json!({"description": description, "default": default, "enum": planners});
    }
    allow_sweeps(&mut schema);
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("$schema");
        keywords.insert("title".to_owned(), system.name.into());
    }

    let verdicts = system.properties.iter().map(|property| {
        let verdicts = expect::list_allowed_verdicts(property);
        let schema = json!({"description": property.description, "enum": verdicts});
        (property.name.to_owned(), schema)
    });
    let keys = &mut schema["properties"];
    keys["system"] = json!({"description": system.description, "const": system.name});
    keys["name"] = json!({"description": "The model's name in reports.", "type": "string"});
    keys["invariants"] = json!({
        "description": "Custom invariants: a name, and an expression that must hold in every state.",
        "type": "object",
        "additionalProperties": {"type": "string"},
    });
    keys["expect"] = json!({
        "description": "Expected verdicts over the whole sweep. Unlisted properties must hold.",
        "type": "object",
        "properties": verdicts.collect::<Map<_, _>>(),
        "additionalProperties": {"enum": ["holds", "violated"]},
    });
    schema
}

fn allow_sweeps(schema: &mut Value) {
    let node = SchemaNode(schema);
    let is_container = node.allows_type("object") || node.allows_type("array");
    let is_integer = node.allows_type("integer");
    let Value::Object(keywords) = schema else {
        return;
    };
    if is_container {
        for (keyword, inner) in keywords {
            match (keyword.as_str(), inner) {
                ("properties", Value::Object(keys)) => keys.values_mut().for_each(allow_sweeps),
                ("anyOf" | "oneOf" | "allOf", Value::Array(choices)) => {
                    choices.iter_mut().for_each(allow_sweeps);
                }
                ("items" | "additionalProperties", inner) => allow_sweeps(inner),
                _ => {}
            }
        }
        return;
    }
    // Strict validators reject Rust's integer `format` values, such as `uint16`.
    keywords.shift_remove("format");
    let annotations = ["description", "default"].map(|key| keywords.shift_remove_entry(key));
    let mut swept = Map::from_iter(annotations.into_iter().flatten());
    let mut choices = vec![schema.take()];
    choices.extend(is_integer.then(|| json!({"$ref": "#/definitions/range"})));
    choices.push(json!({"type": "array", "minItems": 1, "items": {"anyOf": choices}}));
    swept.insert("anyOf".to_owned(), choices.into());
    *schema = swept.into();
}
