//! Compiles a model's `invariants` key.

use std::sync::Arc;

use serde_json::Value;

use crate::checker::Invariant;
use crate::harness::plugin::SystemPlugin;
use crate::input::Diagnostic;
use crate::input::node::{YamlContent, YamlNode};

pub fn compile_invariants(
    node: &YamlNode,
    system: &SystemPlugin,
) -> Result<Vec<Arc<Invariant>>, Diagnostic> {
    let YamlContent::Map(entries) = &node.content else {
        let message = "expected entries such as `one-at-a-time: deleting <= 1`";
        return Err(Diagnostic::for_key(node.origin, "invariants", message));
    };
    let mut names = Vec::from_iter(system.properties.iter().map(|property| property.name));
    let mut invariants = Vec::new();
    for (index, (name, node)) in entries.iter().enumerate() {
        let invariant = match &node.content {
            _ if name.is_empty() || names.contains(&name.as_str()) => {
                Err("the name must be non-empty and differ from all other property names".into())
            }
            YamlContent::Scalar(Value::String(text)) => Invariant::new(index, name, text),
            YamlContent::Scalar(other) => Invariant::new(index, name, &other.to_string()),
            _ => Err("expected an expression; quote one that starts with `[` or `{`".into()),
        };
        let key = format!("invariants.{name}");
        let invariant = invariant.map_err(|error| Diagnostic::for_key(node.origin, &key, error))?;
        invariants.push(Arc::new(invariant));
        names.push(name);
    }
    Ok(invariants)
}
