//! A YAML or JSON value with its source location.

use serde_json::Value;

use super::error::{Diagnostic, Origin};

/// For a mapping entry, `origin` is the location of the key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct YamlNode {
    pub origin: Origin,
    pub content: YamlContent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum YamlContent {
    /// Null, a boolean, a number or a string.
    Scalar(Value),
    List(Vec<YamlNode>),
    /// Entries in source order.
    Map(Vec<(String, YamlNode)>),
}

impl Default for YamlContent {
    fn default() -> Self {
        Self::Scalar(Value::Null)
    }
}

/// Implements methods of a serde visitor whose result is a [`YamlContent::Scalar`].
macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: serde::de::Error>(self, value: $type) -> Result<YamlContent, E> {
            Ok(YamlContent::Scalar(value.into()))
        }
    )*};
}
pub(crate) use visit_scalars;

impl YamlNode {
    /// Converts `value`, assigning `origin` to every descendant.
    pub fn from_value(value: Value, origin: Origin) -> Self {
        let convert = |value| Self::from_value(value, origin);
        let convert_entry = |(key, value): (String, Value)| (key, convert(value));
        let content = match value {
            Value::Array(items) => YamlContent::List(items.into_iter().map(convert).collect()),
            Value::Object(map) => YamlContent::Map(map.into_iter().map(convert_entry).collect()),
            scalar => YamlContent::Scalar(scalar),
        };
        Self { origin, content }
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            YamlContent::Scalar(value) => value.clone(),
            YamlContent::List(items) => items.iter().map(Self::to_value).collect(),
            YamlContent::Map(entries) => entries.iter().map(|(k, v)| (k, v.to_value())).collect(),
        }
    }

    /// Empty unless the node is a mapping.
    pub fn entries(&self) -> &[(String, YamlNode)] {
        match &self.content {
            YamlContent::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Empty unless the node is a sequence.
    pub fn items(&self) -> &[YamlNode] {
        match &self.content {
            YamlContent::List(items) => items,
            _ => &[],
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.content {
            YamlContent::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    /// A null value is treated as an unset key.
    pub fn is_null(&self) -> bool {
        matches!(self.content, YamlContent::Scalar(Value::Null))
    }

    /// Returns the non-null child at `key`, which is a mapping key or a list index.
    pub fn get_child(&self, key: &str) -> Option<&YamlNode> {
        let child = match &self.content {
            YamlContent::Map(entries) => &entries.iter().rfind(|(name, _)| name == key)?.1,
            _ => self.items().get(key.parse::<usize>().ok()?)?,
        };
        (!child.is_null()).then_some(child)
    }

    /// Returns the descendant at the dotted `path`.
    pub fn get_path(&self, path: &str) -> Option<&YamlNode> {
        path.split('.').try_fold(self, Self::get_child)
    }

    /// Returns the location of the node at the dotted `path`, or of its nearest existing ancestor.
    pub fn find_origin(&self, path: &str) -> Origin {
        let mut keys = path.split('.');
        let nodes = std::iter::successors(Some(self), |node| node.get_child(keys.next()?));
        nodes.last().unwrap_or(self).origin
    }

    /// Sets the dotted `path` to `value`, creating intermediate mappings.
    pub fn set_path(&mut self, path: &str, value: YamlNode) -> Result<(), Diagnostic> {
        let origin = value.origin;
        let create_error = |message: String| Diagnostic::for_key(origin, path, message);
        let mut node = self;
        for key in path.split('.') {
            if node.is_null() {
                node.content = YamlContent::Map(Vec::new());
            }
            node = match &mut node.content {
                YamlContent::Map(entries) => {
                    let index = entries.iter().position(|(name, _)| name == key);
                    let index = index.unwrap_or_else(|| {
                        entries.push((key.to_owned(), Self::from_value(Value::Null, origin)));
                        entries.len() - 1
                    });
                    &mut entries[index].1
                }
                YamlContent::List(items) => match key.parse::<usize>() {
                    Ok(index) if index < items.len() => &mut items[index],
                    _ => return Err(create_error(format!("the list has no item `{key}`"))),
                },
                YamlContent::Scalar(_) => {
                    return Err(create_error(format!("cannot set key `{key}` on a scalar")));
                }
            };
        }
        *node = value;
        Ok(())
    }

    /// Removes the last entry named `key` from a mapping, and returns it unless it is null.
    pub fn remove_key(&mut self, key: &str) -> Option<YamlNode> {
        let YamlContent::Map(entries) = &mut self.content else {
            return None;
        };
        let index = entries.iter().rposition(|(name, _)| name == key)?;
        Some(entries.remove(index).1).filter(|node| !node.is_null())
    }
}
