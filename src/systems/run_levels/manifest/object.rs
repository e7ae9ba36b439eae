//! Extracts the fields of a Kubernetes object that affect payload order.

use std::collections::BTreeMap;

use crate::input::Diagnostic;
use crate::input::node::{YamlContent, YamlNode};
use crate::systems::run_levels::config::ManifestObject;

const DELETE_ANNOTATION: &str = "release.openshift.io/delete";
const FILTER_PREFIXES: [&str; 7] = [
    "include.release.openshift.io/",
    "exclude.release.openshift.io/",
    "release.openshift.io/feature-set",
    "release.openshift.io/feature-gate",
    "release.openshift.io/major-version",
    DELETE_ANNOTATION,
    "capability.openshift.io/name",
];

pub fn parse_manifest(file: String, node: &YamlNode) -> Result<ManifestObject, Diagnostic> {
    let field = |path| {
        let text = node.get_path(path).map(|node| read_string(path, node));
        text.transpose()
    };
    let kind = field("kind")?.unwrap_or_default();
    let defines = match kind == "CustomResourceDefinition" {
        true => field("spec.names.kind")?.zip(field("spec.group")?),
        false => None,
    };
    let entries = |path| {
        let entries = node.get_path(path).map_or(&[][..], YamlNode::entries);
        entries.iter().filter(|(_, value)| !value.is_null())
    };
    for (key, value) in entries("metadata.labels") {
        read_string(key, value)?;
    }
    let mut filters = BTreeMap::new();
    for (key, node) in entries("metadata.annotations") {
        let value = read_string(key, node)?;
        if key == DELETE_ANNOTATION && value != "true" {
            let message = format!("{key}: must be \"true\"; any other value fails every sync");
            return Err(Diagnostic::new(node.origin, message));
        }
        if FILTER_PREFIXES.iter().any(|filter| key.starts_with(filter)) {
            filters.insert(key.clone(), value);
        }
    }
    let api_version = field("apiVersion")?;
    if api_version.is_none() {
        let message = "the object has no `apiVersion`, so every sync fails on it";
        return Err(Diagnostic::new(node.origin, message));
    }
    Ok(ManifestObject {
        file,
        no_versions: kind == "ClusterOperator" && node.get_path("status.versions.0").is_none(),
        kind,
        api_version,
        name: field("metadata.name")?,
        namespace: field("metadata.namespace")?,
        defines: defines.map(|(kind, group)| format!("{kind}.{group}")),
        annotations: Some(filters),
    })
}

/// Upstream drops all annotations if one is not a string, which silently excludes the manifest.
fn read_string(key: &str, node: &YamlNode) -> Result<String, Diagnostic> {
    let message = match (node.as_str(), &node.content) {
        (Some(text), _) => return Ok(text.to_owned()),
        (_, YamlContent::Scalar(value)) => format!("expected a string; put {value} in quotes"),
        _ => "expected a string".to_owned(),
    };
    Err(Diagnostic::new(node.origin, format!("{key}: {message}")))
}
