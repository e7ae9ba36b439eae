//! Parses and validates a model's `expect` key.

use std::collections::BTreeMap;

use super::{Combination, SchemaNode};
use crate::formatting::format_unknown_name;
use crate::harness::plugin::SystemPlugin;
use crate::input::Diagnostic;
use crate::input::node::{YamlContent, YamlNode};
use crate::model::{Property, PropertyKind, Verdict};

pub fn list_allowed_verdicts(property: &Property) -> [Verdict; 2] {
    match property.kind {
        PropertyKind::Witness => [Verdict::Reached, Verdict::Unreached],
        _ => [Verdict::Holds, Verdict::Violated],
    }
}

pub fn parse_expectations(
    node: &YamlNode,
    properties: &[Property],
) -> Result<BTreeMap<String, Verdict>, Diagnostic> {
    let YamlContent::Map(entries) = &node.content else {
        let message = "expected entries such as `surge-bound: violated`";
        return Err(Diagnostic::for_key(node.origin, "expect", message));
    };
    let parse_entry = |(name, node): &(String, YamlNode)| {
        let create_error = |message| Diagnostic::for_key(node.origin, "expect", message);
        let Some(property) = properties.iter().find(|property| property.name == name) else {
            let known = properties.iter().map(|property| property.name);
            return Err(create_error(format_unknown_name("property", name, known)));
        };
        let allowed @ [positive, negative] = list_allowed_verdicts(property);
        let matches_node = |verdict: &Verdict| node.as_str() == Some(&verdict.to_string());
        let message = format!("{name} must be `{positive}` or `{negative}`");
        let verdict = allowed.into_iter().find(matches_node);
        Ok((name.clone(), verdict.ok_or_else(|| create_error(message))?))
    };
    entries.iter().map(parse_entry).collect()
}

/// Rejects an expectation on a property that no combination checks, since it could never fail.
pub fn reject_unchecked_properties(
    expect: &YamlNode,
    combinations: &[Combination],
) -> Result<(), Diagnostic> {
    let properties = combinations
        .iter()
        .flat_map(|entry| entry.configured.get_properties());
    let is_checked = |name| properties.clone().any(|property| property.name == name);
    if let Some((name, node)) = expect.entries().iter().find(|(name, _)| !is_checked(name)) {
        let message = format!("`expect` lists {name}, but no combination checks that property");
        return Err(Diagnostic::new(node.origin, message));
    }
    Ok(())
}

/// Enables each optional property in `expect`, unless `promises` sets it explicitly.
pub fn enable_expected_properties(
    expect: &YamlNode,
    model: &mut YamlNode,
    system: &SystemPlugin,
) -> Result<(), Diagnostic> {
    let schema = (system.schema)();
    for (name, node) in expect.entries() {
        let key = format!("promises.{name}");
        if SchemaNode(&schema).has_path(&key) && model.get_path(&key).is_none() {
            model.set_path(&key, YamlNode::from_value(true.into(), node.origin))?;
        }
    }
    Ok(())
}
