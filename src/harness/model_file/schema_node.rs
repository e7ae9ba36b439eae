//! Navigates a system's JSON Schema.

use serde_json::Value;

#[derive(Clone, Copy)]
pub struct SchemaNode<'a>(pub &'a Value);

impl<'a> SchemaNode<'a> {
    /// Flattens `anyOf`, `oneOf` and `allOf`. Returns the schema itself if it has none of them.
    fn list_alternatives(self) -> Vec<&'a Value> {
        let choices = ["anyOf", "oneOf", "allOf"].map(|key| self.0[key].as_array());
        let flatten = |choice| Self(choice).list_alternatives();
        match choices.into_iter().flatten().next() {
            Some(choices) => choices.iter().flat_map(flatten).collect(),
            None => vec![self.0],
        }
    }

    pub fn allows_type(self, json_type: &str) -> bool {
        let mut choices = self.list_alternatives().into_iter();
        choices.any(|choice| match &choice["type"] {
            Value::Array(types) => types.iter().any(|name| name == json_type),
            single => single == json_type,
        })
    }

    /// Returns the schema's `properties`, which are empty for a mapping with arbitrary keys.
    pub fn list_properties(self) -> Vec<(&'a str, Self)> {
        let choices = self.list_alternatives().into_iter();
        let maps = choices.filter_map(|choice| choice["properties"].as_object());
        Vec::from_iter(maps.flatten().map(|(key, child)| (&**key, Self(child))))
    }

    pub fn find_property(self, key: &str) -> Option<Self> {
        let mut choices = self.list_alternatives().into_iter();
        choices.find_map(|choice| choice["properties"].get(key).map(Self))
    }

    /// Whether the schema defines the dotted `path`.
    pub fn has_path(self, path: &str) -> bool {
        let find_child = |schema: Self, key: &str| match schema.allows_type("array") {
            true => Some(schema.get_element_schema()),
            false => schema.find_property(key),
        };
        path.split('.').try_fold(self, find_child).is_some()
    }

    pub fn get_element_schema(self) -> Self {
        let choices = self.list_alternatives().into_iter();
        let mut elements = choices.flat_map(|c| [&c["items"], &c["additionalProperties"]]);
        let element = elements.find(|schema| schema.is_object());
        Self(element.unwrap_or(&Value::Null))
    }
}
