//! Derives a model from a Kubernetes object.

use serde_json::Value;

use crate::input::{InputError, node::YamlNode, parsed_model::ParsedModel};
use crate::kubernetes::object::{Field, Object};

impl ParsedModel {
    /// Creates the model for `object`. `keys` has the format of a model file.
    pub fn from_object(object: &Object, keys: Value) -> Self {
        let model = YamlNode::from_value(keys, object.origin());
        Self {
            object: Some(object.format_title()),
            ..Self::new(&object.file, object.format_title(), model)
        }
    }

    /// Sets the dotted `key` to the scalar value of `field`, if any. Later errors about `key` are
    /// reported with the path and line of `field`.
    pub fn copy_field(&mut self, key: &str, field: &Field) -> Result<(), InputError> {
        let origin = field.get_origin_in(&self.file).unwrap_or(self.model.origin);
        self.source_fields.insert(key, field.create_error(""));
        match field.read_scalar() {
            Ok(None) => {}
            Ok(Some(value)) => self.set_key_with_origin(key, value, origin)?,
            Err(error) => self.deferred_errors.push((key.to_owned(), error)),
        }
        Ok(())
    }

    /// Returns a copy named after `scenario`, with the dotted `keys` added or replaced.
    pub fn with_scenario(&self, scenario: &str, keys: &Value) -> Result<Self, InputError> {
        let mut model = self.clone();
        model.name = format!("{}, {scenario}", self.name);
        for (key, value) in keys.as_object().into_iter().flatten() {
            model.set_key(key, value.clone())?;
        }
        Ok(model)
    }
}
