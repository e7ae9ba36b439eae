//! Classifies YAML documents as models, Kubernetes objects or neither.

use std::collections::HashSet;

use super::Registry;
use crate::formatting::find_nearest_name;
use crate::input::node::{YamlContent, YamlNode};
use crate::input::{Diagnostic, Origin, yaml};

/// The documents of one file, grouped by type.
#[derive(Default)]
pub struct ClassifiedDocuments {
    /// Documents with a `system` key.
    pub models: Vec<YamlNode>,
    /// Documents with a `kind` key, with Lists flattened.
    pub objects: Vec<YamlNode>,
    /// Number of remaining documents, such as Helm values.
    pub other_count: usize,
    /// Location of each flattened List.
    pub list_origins: Vec<Origin>,
    pub errors: Vec<Diagnostic>,
}

impl ClassifiedDocuments {
    pub fn parse(bytes: &[u8], registry: &Registry) -> Self {
        let (documents, errors) = yaml::parse_with_recovery(bytes);
        let mut classified = Self::default();
        classified.errors.extend(errors);
        classified.add_documents(documents, registry);
        classified
    }

    fn add_documents(&mut self, documents: Vec<YamlNode>, registry: &Registry) {
        for document in documents {
            let result = self.add_document(document, registry);
            self.errors.extend(result.err());
        }
    }

    fn add_document(&mut self, mut node: YamlNode, registry: &Registry) -> Result<(), Diagnostic> {
        if let YamlContent::List(items) = node.content {
            self.add_documents(items, registry);
            return Ok(());
        }
        reject_missing_separator(&node)?;
        let kind = node.get_child("kind").and_then(YamlNode::as_str);
        let has_key = |key| node.get_child(key).is_some();
        let resources = node.get_child("resources");
        match kind.map(str::to_owned) {
            _ if node.is_null() => {}
            // An object may have any key, including `system`.
            kind if has_key("system") && !(kind.is_some() && has_key("apiVersion")) => {
                reject_duplicate_keys(&node)?;
                self.models.push(node);
            }
            Some(kind) => match kind.strip_suffix("List") {
                Some(item_kind) if item_kind.is_empty() || has_key("items") => {
                    if let Some(items) = take_list_items(&mut node, item_kind)? {
                        self.list_origins.push(node.origin);
                        self.add_documents(items, registry);
                    }
                }
                _ => self.objects.push(node),
            },
            // kustomize does not require `kind`.
            None if resources.is_some_and(|list| !list.items().is_empty()) => {
                let kind = YamlNode::from_value("Kustomization".into(), node.origin);
                node.set_path("kind", kind)?;
                self.objects.push(node);
            }
            None => {
                reject_unclassified_document(&node, registry)?;
                self.other_count += 1;
            }
        }
        Ok(())
    }
}

/// The API omits the `kind` and `apiVersion` of the items of a typed list, such as a `PodList`.
fn take_list_items(list: &mut YamlNode, kind: &str) -> Result<Option<Vec<YamlNode>>, Diagnostic> {
    let Some(YamlNode { origin, content }) = list.remove_key("items") else {
        return Ok(None);
    };
    let YamlContent::List(mut items) = content else {
        return Err(Diagnostic::for_key(origin, "items", "expected a list"));
    };
    let version = list.get_child("apiVersion").map(YamlNode::to_value);
    for item in &mut items {
        if !kind.is_empty() && !item.entries().is_empty() && item.get_child("kind").is_none() {
            let version = YamlNode::from_value(version.clone().into(), item.origin);
            item.set_path("kind", YamlNode::from_value(kind.into(), item.origin))?;
            item.set_path("apiVersion", version)?;
        }
    }
    Ok(Some(items))
}

/// Without a valid `---` separator, two objects parse as one, and the second overrides the first.
fn reject_missing_separator(document: &YamlNode) -> Result<(), Diagnostic> {
    let entries = document.entries();
    let find_duplicate = |key: &str| entries.iter().filter(|(name, _)| name == key).nth(1);
    let malformed_separator = entries.iter().find(|(key, _)| key.starts_with("---"));
    let entry = malformed_separator.or(find_duplicate("metadata").and(find_duplicate("kind")));
    let message = "missing document separator: put `---` on its own line before this object";
    entry.map_or(Ok(()), |(_, node)| {
        Err(Diagnostic::new(node.origin, message))
    })
}

/// For models only. In manifests, kubectl uses the last duplicate and charts rely on that.
fn reject_duplicate_keys(node: &YamlNode) -> Result<(), Diagnostic> {
    let mut seen = HashSet::new();
    for (key, child) in node.entries() {
        if !seen.insert(key) {
            let message = format!("duplicate key `{key}`; separate two models with `---`");
            return Err(Diagnostic::new(child.origin, message));
        }
        reject_duplicate_keys(child)?;
    }
    node.items().iter().try_for_each(reject_duplicate_keys)
}

/// Rejects a document that resembles a model or a manifest, so that it is not silently skipped.
fn reject_unclassified_document(node: &YamlNode, registry: &Registry) -> Result<(), Diagnostic> {
    let keys = || node.entries().iter().map(|(key, _)| key);
    let has_key = |name: &str| keys().any(|key| key.eq_ignore_ascii_case(name));
    if has_key("apiVersion") && (has_key("metadata") || has_key("spec") || has_key("items")) {
        return Err(Diagnostic::new(node.origin, "the object has no `kind`"));
    }
    for (key, value) in node.entries() {
        let system = value.as_str().and_then(|name| registry.find_system(name));
        if system.is_some() && find_nearest_name(key, ["system"]).is_some() {
            let message = format!("unknown key `{key}`; did you mean `system`?");
            return Err(Diagnostic::new(value.origin, message));
        }
    }
    let count_matches = |known: &Vec<String>| keys().filter(|key| known.contains(key)).count();
    let match_counts = registry.get_keys_by_system().iter().map(count_matches);
    let max_matches = match_counts.clone().max().unwrap_or(0);
    if max_matches * 2 > node.entries().len() {
        let candidates = std::iter::zip(&registry.systems, match_counts)
            .filter(|&(_, count)| count == max_matches)
            .map(|(system, _)| format!("`system: {}`", system.name));
        let candidates = match &Vec::from_iter(candidates)[..] {
            [only] => only.clone(),
            several => format!("one of {}", several.join(", ")),
        };
        let message = format!("the model has no `system`; add {candidates}");
        return Err(Diagnostic::new(node.origin, message));
    }
    Ok(())
}
