//! Field access on Kubernetes objects, with variable substitution and located errors.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::de::{Deserialize, DeserializeOwned};
use serde_json::Value;
use strsim::osa_distance;

use super::Object;
use crate::formatting::{format_unknown_name, rewrite_serde_error};
use crate::input::node::{YamlContent, YamlNode};
use crate::input::{Diagnostic, InputError, Origin, variables, yaml};

/// A node is owned if it results from variable substitution.
type OptionalNode<'a> = Result<Option<Cow<'a, YamlNode>>, InputError>;

/// A path into an object, which may be unset. Navigation never fails: errors along the path are
/// deferred until the value is read. Null counts as unset.
#[derive(Clone)]
pub struct Field<'a> {
    object: &'a Object,
    path: String,
    /// Location of the field, or of its nearest ancestor that is set.
    origin: Origin,
    node: OptionalNode<'a>,
}

impl<'a> Field<'a> {
    pub(super) fn from_object(object: &'a Object) -> Self {
        Self {
            object,
            path: String::new(),
            origin: object.origin(),
            node: Ok(Some(Cow::Borrowed(&object.node))),
        }
    }

    /// Returns the descendant at the dotted `path`.
    pub fn get_path(&self, path: &str) -> Self {
        match path.split_once('.') {
            Some((key, rest)) => self.get_key(key).get_path(rest),
            None => self.get_key(path),
        }
    }

    /// Returns the child named `key`, which may contain dots, as annotation keys do.
    pub fn get_key(&self, key: &str) -> Self {
        let select = |node: Option<_>| select_child(&node?, |node| node.get_child(key));
        self.create_child(key, self.resolve_mapping().map(select))
    }

    pub fn is_set(&self) -> bool {
        !matches!(self.node, Ok(None))
    }

    /// Returns the text of a string, without variable substitution.
    pub fn as_str(&self) -> Option<&str> {
        self.node.as_ref().ok()?.as_ref()?.as_str()
    }

    pub fn read_string(&self) -> Result<Option<String>, InputError> {
        if let Some(text) = self.substitute_variables()? {
            // Templates write an empty default as `${A:=""}`.
            return Ok(Some(text.trim_matches('"').to_owned()));
        }
        match self.node.clone()?.as_deref().map(|node| &node.content) {
            None => Ok(None),
            Some(YamlContent::Scalar(Value::String(text))) => Ok(Some(text.clone())),
            Some(YamlContent::Scalar(other)) => Ok(Some(other.to_string())),
            Some(_) => Err(self.create_type_error("a scalar")),
        }
    }

    /// Reads a name, without substitution if a variable is unset. Empty if the field is unset.
    pub fn read_identifier(&self) -> String {
        let raw_text = |_| self.as_str().map(str::to_owned);
        let text = self.read_string().unwrap_or_else(raw_text);
        text.unwrap_or_default()
    }

    /// Returns the value without variable substitution, or null if the field is unset.
    pub fn to_raw_value(&self) -> Value {
        let node = self.node.as_ref().ok().and_then(Option::as_deref);
        node.map_or(Value::Null, YamlNode::to_value)
    }

    /// Deserializes the value. Variables are substituted in the whole subtree, so read the smallest
    /// field needed. For a string, use [`Field::read_string`]: `${A}` may expand to a number.
    pub fn read_value<T: DeserializeOwned>(&self) -> Result<Option<T>, InputError> {
        let value = self.resolve_value()?;
        let parse_as_bool = || T::deserialize(Value::from(yaml::parse_bool(value.as_str()?)?)).ok();
        let result =
            Option::<T>::deserialize(&value).or_else(|e| parse_as_bool().map(Some).ok_or(e));
        result.map_err(|error| self.create_error(rewrite_serde_error(&error.to_string())))
    }

    pub fn read_or_default<T: DeserializeOwned + Default>(&self) -> Result<T, InputError> {
        Ok(self.read_value()?.unwrap_or_default())
    }

    /// Returns the non-null items of a list.
    pub fn read_items(&self) -> Result<Vec<Self>, InputError> {
        let list = self.resolve_list()?;
        let items = (0..list.items().len()).map(|index| self.create_item(&list, index));
        Ok(items.filter(Self::is_set).collect())
    }

    /// Returns the first item of a list whose `key` is `value`, without variable substitution.
    pub fn find_item<T>(&self, key: &str, value: T) -> Result<Option<Self>, InputError>
    where
        Value: PartialEq<T>,
    {
        let list = self.resolve_list()?;
        let index = list.items().iter().position(|item| {
            let content = item.get_child(key).map(|child| &child.content);
            matches!(content, Some(YamlContent::Scalar(actual)) if *actual == value)
        });
        Ok(index.map(|index| self.create_item(&list, index)))
    }

    /// Returns the entries of a mapping. For a duplicate key, the last entry wins.
    pub fn read_entries(&self) -> Result<BTreeMap<String, Self>, InputError> {
        let mapping = self.resolve_mapping()?.unwrap_or_default();
        let mut entries = BTreeMap::new();
        for (index, (key, _)) in mapping.entries().iter().enumerate() {
            let child = select_child(&mapping, |node| Some(&node.entries()[index].1));
            entries.insert(key.clone(), self.create_child(key, Ok(child)));
        }
        Ok(entries)
    }

    /// Rejects keys outside `known`, since a misspelled key would silently select a default.
    pub fn reject_unknown_keys(&self, known: &[&str]) -> Result<(), InputError> {
        self.reject_keys(known, |_| true)
    }

    /// Rejects unknown keys within edit distance 2 of a `known` key, and allows all others.
    pub fn reject_misspelled_keys(&self, known: &[&str]) -> Result<(), InputError> {
        let distance = |a: &str, b: &str| osa_distance(&a.to_lowercase(), &b.to_lowercase());
        let is_misspelled = |key: &str| known.iter().any(|name| distance(key, name) <= 2);
        self.reject_keys(known, is_misspelled)
    }

    fn reject_keys(&self, known: &[&str], filter: impl Fn(&str) -> bool) -> Result<(), InputError> {
        for (key, child) in self.read_entries()? {
            if !known.contains(&key.as_str()) && filter(&key) {
                let message = format_unknown_name("key", &key, known.iter().copied());
                let diagnostic = Diagnostic::for_key(child.origin, &self.path, message);
                return Err(diagnostic.with_file(&self.object.file));
            }
        }
        Ok(())
    }

    pub fn create_error(&self, message: impl fmt::Display) -> InputError {
        Diagnostic::for_key(self.origin, &self.path, message).with_file(&self.object.file)
    }

    pub fn get_origin_in(&self, file: &str) -> Option<Origin> {
        (self.object.file == file).then_some(self.origin)
    }

    /// Reads a scalar. Rejects lists and ranges, which a model would interpret as a sweep.
    pub fn read_scalar(&self) -> Result<Option<Value>, InputError> {
        match self.read_value()? {
            Some(Value::Array(_) | Value::Object(_)) => Err(self.create_type_error("a scalar")),
            Some(Value::String(text)) if text.contains("..") => {
                Err(self.create_error(format!("expected a scalar, found the range `{text}`")))
            }
            value => Ok(value),
        }
    }

    fn resolve_value(&self) -> Result<Value, InputError> {
        let (Some(node), Ok(Some(raw_node))) = (self.resolve_node()?, &self.node) else {
            return Ok(Value::Null);
        };
        match raw_node.content {
            YamlContent::Scalar(_) => Ok(node.to_value()),
            YamlContent::List(_) => self.read_items()?.iter().map(Self::resolve_value).collect(),
            YamlContent::Map(_) => {
                let resolve = |(key, field): (String, Self)| Ok((key, field.resolve_value()?));
                self.read_entries()?.into_iter().map(resolve).collect()
            }
        }
    }

    /// Returns `None` unless the value is a string with variables.
    fn substitute_variables(&self) -> Result<Option<String>, InputError> {
        let has_variables = |text: &&str| self.object.has_variables && text.contains("${");
        let text = self.as_str().filter(has_variables);
        let result = text.map(variables::substitute_variables).transpose();
        result.map_err(|message| self.create_error(message))
    }

    /// Returns the node. A string with variables is substituted and then parsed as YAML.
    fn resolve_node(&self) -> OptionalNode<'a> {
        let Some(text) = self.substitute_variables()? else {
            return self.node.clone();
        };
        let value = match yaml::parse_documents(text.as_bytes()).as_deref() {
            Ok([]) => return Ok(None),
            Ok([node]) => node.to_value(),
            _ => text.into(),
        };
        Ok(Some(Cow::Owned(YamlNode::from_value(value, self.origin))))
    }

    fn resolve_mapping(&self) -> OptionalNode<'a> {
        let is_mapping = |node: &YamlNode| matches!(node.content, YamlContent::Map(_));
        match self.resolve_node()? {
            Some(node) if !is_mapping(&node) => Err(self.create_type_error("a mapping")),
            node => Ok(node),
        }
    }

    /// Returns a node without items if the field is unset.
    fn resolve_list(&self) -> Result<Cow<'a, YamlNode>, InputError> {
        let is_list = |node: &YamlNode| matches!(node.content, YamlContent::List(_));
        match self.resolve_node()? {
            Some(node) if !is_list(&node) => Err(self.create_type_error("a list")),
            node => Ok(node.unwrap_or_default()),
        }
    }

    fn create_item(&self, list: &Cow<'a, YamlNode>, index: usize) -> Self {
        let item = select_child(list, |node| node.items().get(index));
        self.create_child(&index.to_string(), Ok(item))
    }

    fn create_child(&self, key: &str, node: OptionalNode<'a>) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        let child = node.as_ref().ok().and_then(Option::as_deref);
        Self {
            object: self.object,
            path: [&self.path, dot, key].concat(),
            origin: child.map_or(self.origin, |child| child.origin),
            node,
        }
    }

    fn create_type_error(&self, expected: &str) -> InputError {
        // `{{ .Values.replicas }}` parses as a mapping whose key is a mapping.
        let is_template = |node: &YamlNode| node.entries().iter().any(|(k, _)| k.starts_with('{'));
        let template_message = "unrendered Helm template; check the output of `helm template`";
        match &self.node {
            Ok(Some(node)) if is_template(node) => self.create_error(template_message),
            _ => self.create_error(format!("expected {expected}")),
        }
    }
}

/// Returns the child that `select` chooses, unless it is null. It is borrowed if `parent` is.
fn select_child<'a>(
    parent: &Cow<'a, YamlNode>,
    select: impl Fn(&YamlNode) -> Option<&YamlNode>,
) -> Option<Cow<'a, YamlNode>> {
    let child = match parent {
        Cow::Borrowed(node) => Cow::Borrowed(select(node)?),
        Cow::Owned(node) => Cow::Owned(select(node)?.clone()),
    };
    (!child.is_null()).then_some(child)
}
