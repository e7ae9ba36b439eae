//! Expands the lists and ranges of a model into their Cartesian product.

use std::collections::HashSet;
use std::iter::zip;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::schema_node::SchemaNode;
use crate::formatting::format_unknown_name;
use crate::input::node::{YamlContent, YamlNode};
use crate::input::{Diagnostic, SweepAxis, yaml};

/// Maximum number of combinations per model.
pub const MAX_COMBINATIONS: usize = 100_000;

pub struct Sweep {
    /// The model's keys, with null at each axis.
    fixed_keys: Value,
    /// In source order.
    pub axes: Vec<SweepAxis>,
    /// A JSON pointer for each axis.
    pointers: Vec<String>,
    /// Number of combinations.
    pub size: usize,
}

impl Sweep {
    /// Collects the axes of `model`, and rejects keys that `schema` does not define. `other_keys`
    /// are the top-level keys that the caller removed, used as suggestions for a misspelled key.
    pub fn from_model(
        model: &YamlNode,
        schema: SchemaNode,
        other_keys: &[&str],
    ) -> Result<Self, Diagnostic> {
        let mut sweep = Self {
            fixed_keys: Value::Null,
            axes: Vec::new(),
            pointers: Vec::new(),
            size: 1,
        };
        sweep.fixed_keys = sweep.collect_axes(model, schema, &mut Vec::new(), other_keys)?;
        Ok(sweep)
    }

    /// Yields each combination's value indices and keys. The last axis changes fastest.
    pub fn iter_combinations(&self) -> impl Iterator<Item = (Vec<usize>, Map<String, Value>)> {
        (0..self.size).map(|mut number| {
            let mut keys = self.fixed_keys.clone();
            let mut position = vec![0; self.axes.len()];
            for (index, axis) in self.axes.iter().enumerate().rev() {
                position[index] = number % axis.values.len();
                number /= axis.values.len();
                if let Some(slot) = keys.pointer_mut(&self.pointers[index]) {
                    *slot = axis.values[position[index]].clone();
                }
            }
            match keys {
                Value::Object(keys) => (position, keys),
                _ => (position, Map::new()),
            }
        })
    }

    /// Counts the values in one combination. Every 100 bytes of a string count as one more.
    pub fn count_values(&self) -> usize {
        fn count_json_values(value: &Value) -> usize {
            1 + match value {
                Value::Array(items) => items.iter().map(count_json_values).sum(),
                Value::Object(entries) => entries.values().map(count_json_values).sum(),
                other => other.as_str().map_or(0, |text| text.len() / 100),
            }
        }
        count_json_values(&self.fixed_keys)
    }

    fn collect_axes(
        &mut self,
        node: &YamlNode,
        schema: SchemaNode,
        path: &mut Vec<String>,
        other_keys: &[&str],
    ) -> Result<Value, Diagnostic> {
        let mut descend = |key: String, child: &YamlNode, child_schema| {
            path.push(key);
            let value = self.collect_axes(child, child_schema, path, &[]);
            path.pop();
            value
        };
        match &node.content {
            YamlContent::Map(entries) => {
                let known = schema.list_properties();
                let mut map = Map::new();
                for (key, child) in entries {
                    let child_schema = match known.iter().find(|(name, _)| name == key) {
                        Some(&(_, property)) => property,
                        None if known.is_empty() => schema.get_element_schema(),
                        None => {
                            let message = format_unknown_key(key, &known, other_keys);
                            return Err(Diagnostic::new(child.origin, message));
                        }
                    };
                    if !child.is_null() {
                        map.insert(key.clone(), descend(key.clone(), child, child_schema)?);
                    }
                }
                Ok(Value::Object(map))
            }
            YamlContent::List(items) if schema.allows_type("array") => zip(0usize.., items)
                .map(|(index, item)| descend(index.to_string(), item, schema.get_element_schema()))
                .collect(),
            YamlContent::List(items) => self.add_axis(node, items, schema, path),
            YamlContent::Scalar(_) => self.add_axis(node, std::slice::from_ref(node), schema, path),
        }
    }

    /// Returns the value if `items` has only one, and otherwise adds an axis and returns null.
    fn add_axis(
        &mut self,
        node: &YamlNode,
        items: &[YamlNode],
        schema: SchemaNode,
        path: &[String],
    ) -> Result<Value, Diagnostic> {
        let key = path.join(".");
        let reject = |message: &str| Err(Diagnostic::for_key(node.origin, &key, message));
        let max_values = MAX_COMBINATIONS / self.size;
        let mut values: Vec<Value> = Vec::new();
        for item in items {
            let YamlContent::Scalar(value) = &item.content else {
                return reject("a sweep must list scalars, not lists or mappings");
            };
            let range = value.as_str().and_then(parse_range);
            match range.filter(|_| schema.allows_type("integer")) {
                Some(range) if range.is_empty() => return reject("the range is empty"),
                Some(range) => values.extend(range.take(max_values + 1).map(Value::from)),
                None => values.push(coerce_scalar(value, schema).unwrap_or_else(|| value.clone())),
            }
            if values.len() > max_values {
                let message = format!("the sweep has more than {MAX_COMBINATIONS} combinations");
                return reject(&message);
            }
        }
        let mut seen = HashSet::new();
        values.retain(|value| seen.insert(value.clone()));
        if values.len() <= 1 {
            return values.pop().map_or_else(|| reject("the list is empty"), Ok);
        }
        self.size *= values.len();
        let escaped = |key: &String| format!("/{}", key.replace('~', "~0").replace('/', "~1"));
        self.pointers.push(path.iter().map(escaped).collect());
        self.axes.push(SweepAxis { key, values });
        Ok(Value::Null)
    }
}

/// Converts `value` to the type that `schema` expects, regardless of quoting: `"3"` to an integer,
/// `yes` to a boolean, `1` to a string. Returns `None` if no conversion applies.
fn coerce_scalar(value: &Value, schema: SchemaNode) -> Option<Value> {
    let allows = |json_type| schema.allows_type(json_type);
    Some(match value {
        Value::String(text) if allows("boolean") => yaml::parse_bool(text)?.into(),
        Value::String(text) if allows("integer") => text.parse::<i64>().ok()?.into(),
        Value::Number(_) if allows("string") && !allows("integer") => value.to_string().into(),
        _ => return None,
    })
}

fn parse_range(text: &str) -> Option<RangeInclusive<i64>> {
    let (first, last) = text.split_once("..")?;
    Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
}

fn format_unknown_key(key: &str, known: &[(&str, SchemaNode)], other_keys: &[&str]) -> String {
    let format_nested = |(parent, schema): &(&str, SchemaNode)| {
        schema.find_property(key)?;
        Some(format!("`{parent}.{key}`"))
    };
    let paths = Vec::from_iter(known.iter().filter_map(format_nested));
    if !paths.is_empty() {
        return format!("unknown key `{key}`; did you mean {}?", paths.join(" or "));
    }
    let names = known.iter().map(|&(name, _)| name);
    format_unknown_name("key", key, names.chain(other_keys.iter().copied()))
}
