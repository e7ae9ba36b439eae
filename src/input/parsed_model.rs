//! A parsed model whose combinations are not built yet.

use std::collections::HashMap;

use serde_json::Value;

use super::{Diagnostic, InputError, Origin, node::YamlNode};

type Finalizer = fn(&mut ParsedModel) -> Result<(), InputError>;

/// A model from a model file, or derived from a manifest.
#[derive(Clone, Default)]
pub struct ParsedModel {
    /// The file that the lines in `model` refer to.
    pub file: String,
    /// Name in reports, unless the model has a `name` key.
    pub name: String,
    pub model: YamlNode,
    /// Title of the source object, for a derived model.
    pub object: Option<String>,
    /// An unchecked input could change the verdicts.
    pub blocks_pass: bool,
    /// Report notes: assumptions, omissions and how to override them.
    pub notes: Vec<String>,
    /// Pairs of another system's `--set` key and the equivalent key of this model.
    pub aliases: Vec<(&'static str, String)>,
    /// Returns whether to ignore a `--set` key and value that are meant for another system.
    pub ignores_setting: Option<fn(&str, &Value) -> bool>,
    /// Sets the keys that depend on the values after overrides.
    pub finalizer: Option<Finalizer>,
    /// Keys whose values could not be read. Each is an error unless `--set` supplies the key.
    pub deferred_errors: Vec<(String, InputError)>,
    pub source_fields: SourceFields,
}

/// The object field that each model key was copied from.
#[derive(Clone, Default)]
pub struct SourceFields(HashMap<String, FieldLocation>);

#[derive(Clone)]
struct FieldLocation {
    file: String,
    origin: Origin,
    path: String,
}

impl SourceFields {
    /// Records the location of `error` as the source of `key`.
    pub fn insert(&mut self, key: &str, error: InputError) {
        let InputError { file, diagnostic } = error;
        let (origin, path) = (diagnostic.origin, diagnostic.key.unwrap_or_default());
        let location = FieldLocation { file, origin, path };
        self.0.insert(key.to_owned(), location);
    }
}

impl ParsedModel {
    pub fn new(file: &str, name: String, model: YamlNode) -> Self {
        Self {
            file: file.to_owned(),
            name,
            model,
            ..Self::default()
        }
    }

    /// Wraps the `models` of one file, named `file#N` if there are several.
    pub fn from_documents(file: &str, models: Vec<YamlNode>) -> impl Iterator<Item = Self> {
        let has_multiple = models.len() > 1;
        let name = move |number| match has_multiple {
            true => format!("{file}#{number}"),
            false => file.to_owned(),
        };
        let numbered = (1..).zip(models);
        numbered.map(move |(number, model)| Self::new(file, name(number), model))
    }

    pub fn set_key(&mut self, key: &str, value: impl Into<Value>) -> Result<(), InputError> {
        self.set_key_with_origin(key, value.into(), self.model.origin)
    }

    /// Maps an error about a model key to the field and line in the user's file.
    pub fn locate_error(&self, diagnostic: Diagnostic) -> InputError {
        let is_derived = self.object.is_some() && diagnostic.origin != Origin::Flag;
        let Some(key) = diagnostic.key.as_ref().filter(|_| is_derived) else {
            return diagnostic.with_file(&self.file);
        };
        let message = diagnostic.message;
        if let Some(FieldLocation { file, origin, path }) = self.source_fields.0.get(key) {
            return Diagnostic::for_key(*origin, path, message).with_file(file);
        }
        let message = format!("cannot model this object: {message} (model key `{key}`)");
        InputError::new(&self.file, diagnostic.origin, message)
    }

    pub fn set_key_with_origin(
        &mut self,
        key: &str,
        value: Value,
        origin: Origin,
    ) -> Result<(), InputError> {
        let node = YamlNode::from_value(value, origin);
        let result = self.model.set_path(key, node);
        result.map_err(|error| error.with_file(&self.file))
    }
}
